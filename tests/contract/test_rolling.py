"""Each revision keeps the release before it running."""

import pytest

from errandry.store.migration import upgrade
from errandry.store.schema import OLDEST_SERVED, REVISIONS
from tests.contract import dumps, rolling

SERVED_SINCE = "0002"
NOTIFY = "CREATE FUNCTION delete_task({}) RETURNS {} LANGUAGE sql AS 'SELECT NULL::json';"
DROP = "DROP FUNCTION delete_task;"


def test_the_migration_keeps_each_release_that_it_says_it_serves(databases):
    assert max(REVISIONS[-2], SERVED_SINCE) >= OLDEST_SERVED, "The release before this one must go on running."
    for revision in REVISIONS[REVISIONS.index(OLDEST_SERVED) : -1]:
        sample = dumps.Restored(databases, revision, dumps.RECEIVER)
        with sample.unmigrated() as url:
            assert rolling.diagnostics(url, upgrade, sample.record["called"]) == []


@pytest.fixture(scope="module")
def diagnostics(databases):
    with databases.fresh() as url:
        called = rolling.called_routines()
        yield lambda sql: rolling.diagnostics(url, lambda to: to.exec_driver_sql(sql) if sql else upgrade(to), called)


@pytest.mark.parametrize(
    "sql",
    [
        "",
        "ALTER TABLE turns ADD mood text, ADD score int NOT NULL DEFAULT 0, ADD CHECK (score >= 0) NOT VALID",
        "CREATE TABLE moods (name text NOT NULL, turn uuid REFERENCES turns); CREATE INDEX ON moods (name)",
        DROP + NOTIFY.format("_tenant text, _name text, _mood text DEFAULT NULL", "json"),
        "DROP FUNCTION advance",
    ],
)
def test_a_revision_may_add(diagnostics, sql):
    assert diagnostics(sql) == []


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("DROP TABLE counters", "counters is gone"),
        ("DROP INDEX turns_by_rating", "turns_by_rating is gone"),
        ("ALTER TABLE turns RENAME rating TO score", "turns.rating is gone"),
        ("ALTER TABLE workers ALTER busy TYPE bigint", "workers.busy is gone"),
        ("ALTER TABLE workers ADD zone text NOT NULL", "workers.zone needs a default"),
        ("ALTER TABLE turns ALTER rating SET NOT NULL", "turns.rating needs a default"),
        ("ALTER TABLE turns ADD lot float DEFAULT random()", "turns is read whole"),
        ("ALTER TABLE turns ADD CHECK (step >= 0)", "turns is read whole"),
        ("CREATE INDEX ON turns (step)", "turns is read whole"),
        ("UPDATE events SET data = data || '{}'", "events is read whole"),
        (DROP, "delete_task(_tenant text, _name text) is gone"),
        (
            DROP + NOTIFY.format("_tenant text, _name text, _mood text", "json"),
            "delete_task(_tenant text, _name text) is gone",
        ),
        (DROP + NOTIFY.format("_tenant text, _task text", "json"), "delete_task(_tenant text, _name text) is gone"),
        (DROP + NOTIFY.format("_tenant text, _name text", "text"), "delete_task(_tenant text, _name text) is gone"),
        (NOTIFY.format("_tenant text, _name text, _mood text DEFAULT NULL", "json"), "delete_task has two copies"),
    ],
)
def test_a_revision_that_breaks_a_rule_is_found(diagnostics, sql, said):
    assert any(diagnostic.startswith(said) for diagnostic in diagnostics(sql))
