"""What stays in the database, who can read it, and how long a token lasts."""

import uuid

import psycopg
import pytest

from tests.support.api import Api
from tests.support.routes import TASK
from tests.support.stores import migrate
from tests.support.tenants import add_tenant


def tables_that_hold(stack, text):
    tables = [row["tablename"] for row in stack.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
    return [table for table in tables if stack.sql(f"SELECT 1 FROM {table} t WHERE strpos(t::text, %s) > 0", text)]


def twice(api, path, body):
    first, second = (api.http.post(path, json=body, headers={"Idempotency-Key": "once"}).json() for _ in range(2))
    assert first == second
    return first


def test_a_repeated_request_gets_its_secret_again_though_no_copy_is_stored(stack):
    api = add_tenant(stack)
    path = f"/v1/conversations/{api.conversation('meeting_recap')}"
    token = twice(api, f"{path}/tokens", {})["token"]
    assert Api(stack.url, token).http.get(path).is_success
    assert tables_that_hold(stack, token[-20:]) == []

    webhook = twice(api, "/v1/webhooks", {"url": "http://localhost:9/", "types": ["tool.settled"]})
    assert tables_that_hold(stack, webhook["secret"][-20:]) == ["webhooks"]
    api.http.delete(f"/v1/webhooks/{webhook['id']}")
    assert tables_that_hold(stack, webhook["secret"][-20:]) == []


def test_a_deleted_task_leaves_no_text_once_its_last_conversation_is_gone(stack):
    api, first, second = add_tenant(stack), uuid.uuid4().hex, uuid.uuid4().hex
    twice(api, "/v1/tasks", TASK | {"final_instruction": first})
    conversation = api.conversation("private_task")
    api.http.put("/v1/tasks/private_task", json=TASK | {"final_instruction": second}).raise_for_status()

    api.http.delete("/v1/tasks/private_task").raise_for_status()
    assert (tables_that_hold(stack, first), tables_that_hold(stack, second)) == (["task_versions"], [])
    api.http.delete(f"/v1/conversations/{conversation}").raise_for_status()
    assert tables_that_hold(stack, first) == []


def test_replacing_the_operators_key_ends_its_tokens(stack):
    path = f"/v1/conversations/{stack.conversation('meeting_recap')}"
    token = stack.post(f"{path}/tokens")["token"]
    statuses = []
    for key in (stack.key, "another-key-of-some-length"):
        with stack.extra_gateway(ERRANDRY_API_KEY=key) as url:
            statuses.append(Api(url, token).http.get(path).status_code)
    assert statuses == [200, 401]


def test_a_role_that_is_granted_every_new_table_reads_none_of_errandrys(databases):
    role = f"anon_{uuid.uuid4().hex}"
    with databases.fresh(migrated=False) as url, psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {role}")
        for kind in ("TABLES", "SEQUENCES", "FUNCTIONS"):
            connection.execute(f"ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON {kind} TO {role}")
        connection.execute("CREATE TABLE another_programs (id int)")
        migrate(url)
        readable = connection.execute(
            """SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind <> 'i'
            AND has_table_privilege(%s, oid, 'SELECT, INSERT, UPDATE, DELETE')""",
            [role],
        )
        assert readable.fetchall() == [("another_programs",)]
        connection.execute(f"SET ROLE {role}")
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            connection.execute("SELECT events_after('default', gen_random_uuid(), 0, 1)")
