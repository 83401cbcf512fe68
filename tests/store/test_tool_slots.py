"""How many of the tools workers' slots one tool, and one tenant, can take."""

import pytest

from errandry.store import jobs

SLOTS = 32


@pytest.fixture
def hang(store):
    """Queues 64 calls that never end, and returns how many of them start."""

    def sql(statement, **values):
        return store.run(store.db.value(f"WITH done AS ({statement} RETURNING 1) SELECT count(*) FROM done", **values))

    def calls(tenant, tool):
        sql(
            """INSERT INTO jobs (tenant, role, subject, kind, queue, exclusive)
            SELECT %(tenant)s, 'tools', gen_random_uuid(), 'call', %(tool)s, false FROM generate_series(1, 64)""",
            tenant=tenant,
            tool=f"tool {tool}",
        )
        started = 0
        while True:
            store.run(jobs.notify_waiting(store.db, tenant))
            if not (claimed := sql("UPDATE jobs SET stage = 'claimed' WHERE stage = 'notified'")):
                return started
            started += claimed

    store.run(jobs.heartbeat(store.db, "tools", "tools", SLOTS, 0, 600, {}))
    yield calls
    sql("DELETE FROM jobs")


def test_a_tenants_tools_leave_slots_for_each_other_and_for_other_tenants(hang):
    assert [hang("a", tool) for tool in range(4)] == [16, 8, 4, 0]
    assert hang("b", "quick") == 2


def test_a_tool_that_many_tenants_call_leaves_slots_for_other_tools(hang):
    assert [hang(tenant, "shared") for tenant in "abcd"] == [16, 8, 4, 0]
    assert hang("d", "quick") == 2


def test_a_tool_that_is_at_its_limit_still_gives_each_tenant_a_turn(store, hang):
    assert [hang(tenant, "shared") for tenant in "abcd"] == [16, 8, 4, 0]
    one = "SELECT subject FROM jobs WHERE stage = 'claimed' AND tenant = 'c' LIMIT 1"
    store.run(store.db.value(f"DELETE FROM jobs WHERE subject = ({one}) RETURNING 1"))
    assert [hang(tenant, "shared") for tenant in "cd"] == [0, 1]
