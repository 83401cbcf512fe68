"""Deletion is a cascade, so a table that hangs on no conversation must be known to hold nothing of one."""

import psycopg

OTHERS = {
    "errandry_revision": "the deployment's",
    "counters": "the deployment's",
    "folder_copies": "the deployment's",
    "folder_versions": "the deployment's",
    "link_key": "the deployment's",
    "probes": "the deployment's",
    "tools": "the deployment's",
    "workers": "the deployment's",
    "tenants": "a tenant's own",
    "api_keys": "a tenant's own",
    "case_runs": "a tenant's own; the results, which may quote a user, go with their cases",
    "collections": "a tenant's own",
    "tasks": "a tenant's own",
    "task_history": "a tenant's own",
    "task_versions": "a tenant's own",
    "usage": "a tenant's own",
    "webhooks": "a tenant's own",
    "erasures": "kept after a deletion, with no words or ids",
    "erased_approvals": "kept after a deletion, with no words or ids",
}
UNOWNED = """
    WITH RECURSIVE owned (id) AS (
        SELECT 'conversations'::regclass::oid
        UNION SELECT conrelid FROM pg_constraint JOIN owned ON confrelid = id WHERE confdeltype = 'c')
    SELECT relname FROM pg_class
    WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace AND oid NOT IN (TABLE owned)"""


def test_every_table_goes_with_its_conversation_or_is_listed(database_url):
    with psycopg.connect(database_url) as connection:
        assert {name for (name,) in connection.execute(UNOWNED)} == set(OTHERS)
