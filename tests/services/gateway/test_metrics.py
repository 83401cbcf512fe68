"""The metrics that /metrics serves."""

import asyncio
import re
import time

import httpx
import psycopg
from prometheus_client.parser import text_string_to_metric_families

from errandry.bus import Bus
from errandry.runtime.roles import ROLES
from errandry.store import Database, metrics
from errandry.store.health import Health
from errandry.testing import Gate, Refusal, Reply
from errandry_services.gateway.metrics import Metrics
from errandry_services.launcher.ports import free_port
from tests.docs.pages import page_at
from tests.support.paths import ROOT
from tests.support.recorder import Answer
from tests.support.scripts import draft, proposal, question, trigger
from tests.support.tool_turns import ToolConversation
from tests.support.waiting import wait_until

OLD_USAGE = """
INSERT INTO tenants (name) VALUES ('other');
INSERT INTO usage SELECT name, today() - days, 'task', model, 1, 100000000, 7
FROM tenants, generate_series(0, 999) days, unnest(ARRAY['big', 'small']) model;
ANALYZE
"""


def samples(text):
    """By name without its prefix, then the label's value: `backlog llm`."""
    return {
        " ".join([sample.name.removeprefix("errandry_"), *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def scrape(stack):
    return samples(stack.http.get("/metrics").raise_for_status().text)


def test_the_metrics_match_the_turns(new_stack, recorder):
    with new_stack(config='workers.llm_slots = 1\nwebhook_networks = ["127.0.0.1/32"]') as stack:
        tool = stack.add_tool(url=recorder.on("/tool", Answer()))
        hook = recorder.on("/hook", Answer(status=500))
        stack.post("/v1/webhooks", {"url": hook, "types": ["approval.requested"]})
        errand = ToolConversation(stack, [tool])
        errand.run(proposal(tool))
        errand.say(proposal("no_such_tool"), Reply(question("Which?"), first_token_s=0.3))
        code = errand.say(Refusal.no_quota())["error"]["code"]
        errand.propose(proposal(tool))
        task, held, gate = stack.add_task(), trigger(), Gate()
        stack.model.on(held, Reply(gate, draft("A", "B")))
        stack.send(stack.conversation(task), held)
        gate.wait()
        waiting, sent_at = stack.conversation(task), time.monotonic()
        stack.send(waiting, held)
        stack.send(waiting, held)
        stack.post(f"/v1/turns/{stack.send(waiting, held)['turn_id']}/cancel")

        found = wait_until(lambda: (now := scrape(stack))["slots_busy llm"] and now["backlog parser"] == 0 and now)
        assert 0 < found["backlog_oldest_seconds llm"] < time.monotonic() - sent_at < found["webhook_oldest_seconds"]
        served = re.findall(r"^# TYPE (\w+)", stack.http.get("/metrics").text, re.MULTILINE)
        assert set(served) == set(re.findall(r"`(errandry_\w+)`", page_at(ROOT / "docs/monitoring.md").text))
        turns = stack.get("/v1/turns")["items"]
        [seconds] = stack.sql("SELECT sum(extract(epoch FROM ended_at - created_at))::float AS total FROM turns")
    expected = {
        "store_up postgres": 1,
        "store_up redis": 1,
        "workers llm": 1,
        "slots llm": 1,
        "slots_busy llm": 1,
        "backlog llm": 1,
        "backlog tools": 0,
        "backlog_oldest_seconds tools": 0,
        "queued_turns": 2,
        "turns_total completed": 4,
        "turns_total failed": 1,
        "turns_total cancelled": 1,
        "outcomes_total approval": 2,
        "outcomes_total message": 0,
        f"failures_total {code}": 1,
        "setbacks_total repair": 1,
        "approvals_total succeeded": 1,
        "pending_approvals": 1,
        "webhook_pending": 2,
        "model_calls_total default": 6,
        "input_tokens_total default": sum(turn["usage"]["input_tokens"] for turn in turns if turn["usage"]),
        "output_tokens_total default": sum(turn["usage"]["output_tokens"] for turn in turns if turn["usage"]),
        "first_token_seconds_count": 4,
        "turn_seconds_count": 6,
        "turn_seconds_bucket 900.0": 6,
    }
    assert {name: found[name] for name in expected} == expected
    assert found["turn_seconds_bucket 0.25"] < 6
    assert abs(found["turn_seconds_sum"] - seconds["total"]) < 0.001


def test_only_the_operator_may_scrape_and_can_while_postgres_is_down(new_stack):
    narrow = "a-key-for-prometheus"
    roles = dict.fromkeys(ROLES, 0)
    with new_stack(databases=None, roles=roles, env={"ERRANDRY_METRICS_KEY": f"{narrow}\n"}) as stack:

        def get(key, path="/metrics"):
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            return httpx.get(stack.url + path, headers=headers, trust_env=False, timeout=30)

        def new_key(*options):
            return stack.cli("keys", "create", *options).stdout.strip()

        conversation = stack.conversation("follow_up_email")
        token = stack.post(f"/v1/conversations/{conversation}/tokens", {"access": "use"})["token"]
        expected = {
            None: 401,
            "a-guess": 401,
            token: 403,
            new_key("--scope", "use", "--scope", "tasks"): 403,
            new_key("--scope", "admin", "--tenant", "acme"): 403,
            new_key("--scope", "admin"): 200,
            stack.key: 200,
            narrow: 200,
        }
        assert {key: get(key).status_code for key in expected} == expected
        assert get(narrow, "/v1/tasks").status_code == 401
        stack.crash_postgres()
        assert get(None).status_code == 401
        for key in (stack.key, narrow):
            found = samples(get(key).text)
            assert [name for name, value in found.items() if value] == [
                "store_up redis",
                "store_fault postgres_unreachable",
            ]


async def test_old_usage_is_counted_once_and_is_not_read_again(database_url):
    db = Database(database_url)
    with psycopg.connect(database_url, autocommit=True) as connection:
        connection.execute(OLD_USAGE)
        before = await metrics.read(db)
        await asyncio.gather(*(metrics.fold_usage(db) for _ in range(4)))
        assert await metrics.read(db) == before
        assert {"name": "input_tokens", "label": "big", "count": 2000 * 10**8, "total": 0} in before["counters"]
        await db.close()
    with psycopg.connect(database_url) as connection:
        connection.execute("SELECT metrics()")
        read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'usage'"
        assert connection.execute(read).fetchone() == (8,)  # Two days of two tenants and two models.


async def test_stores_that_are_down_are_a_metric_too():
    nowhere = f"127.0.0.1:{free_port()}"
    db, bus = Database(f"postgresql://{nowhere}/errandry"), Bus(f"redis://{nowhere}")
    await (health := Health(db, bus, lease_s=6)).check()
    found = samples((await Metrics(db, health).text()).decode())
    assert (found["store_up postgres"], found["store_up redis"]) == (0, 0)
    assert {name for name in found if found[name]} == {
        "store_fault postgres_unreachable",
        "store_fault redis_unreachable",
    }
    await bus.close()
    await db.close()
