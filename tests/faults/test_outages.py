"""Stores and gateways go away under load, and no role is restarted by hand."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from errandry.runtime.roles import ROLES
from errandry.settings.limits import WorkerSettings
from errandry.testing import Gate, Reply
from tests.faults.load import Load
from tests.faults.talks import Talk, check_stream, frozen, paused, refusal, second_gateway, until_shown
from tests.support.recorder import Answer, Recorder
from tests.support.waiting import WAIT_TIMEOUT_S, wait_until

UNAVAILABLE = (503, "database_unavailable")


@pytest.fixture(scope="module")
def site(new_stack, plain_tasks):
    with (
        new_stack(databases=None, roles={"gateway": 2}, tasks=plain_tasks) as stack,
        second_gateway(stack) as second,
        Recorder() as receiver,
    ):
        stack.gateways, stack.receiver = [stack, second], receiver
        stack.tool = stack.add_tool(url=receiver.url)
        yield stack


def test_redis_is_killed_and_comes_back_empty(site):
    late, cancelled = Talk(site, "Hello"), Talk(site, Reply("Dear", Gate())).send()
    cancelled.rule.wait_for_requests()
    with Load(site) as load:
        site.kill_redis()
        late.send()
        wait_until(lambda: site.status()["stores"] == {"postgres": True, "redis": False})
        probed = site.http.get("/readyz")
        assert (probed.status_code, probed.json()["faults"][0]["code"]) == (200, "redis_unreachable")
        with site.events(cancelled.id) as stream:
            site.post(f"/v1/turns/{cancelled.turn_id}/cancel")
            assert stream.until_end()[-1].event == "turn.cancelled"
        cancelled.rule.wait_until_idle()
        site.redis.start()
        load.goes_on()
    assert late.end()["message"] == "Hello"
    assert load.count("turn.reset") == load.count("tool.finished", status="unknown") == 0


def test_postgres_crashes_and_is_started_again(site):
    talk = Talk(site, "Hello")
    with Load(site) as load:
        site.crash_postgres()
        refused = site.http.post(f"{talk.path}/messages", json={"text": talk.text})
        assert (refusal(refused), refused.headers["retry-after"]) == (UNAVAILABLE, "1")
        wait_until(lambda: [site.http.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503])
        site.postgres.start()
        load.goes_on()
    assert talk.messages() == []


def test_a_frozen_postgres_gets_503_and_costs_no_claim(site):
    gate, answered = Gate(), threading.Event()
    tool = site.add_tool(url=site.receiver.on("/slow", Answer(gate=answered)), timeout_s=120)
    calling, talk = Talk.proposing(site, tool).approve(), Talk(site, Reply("Dear", gate, " team"))
    unanswered = Talk.proposing(site, tool)
    site.receiver.wait("/slow")
    with Load(site) as load, site.events(talk.id) as stream:
        talk.send()
        until_shown(stream, "Dear")
        expires_at = time.time() + WorkerSettings().lease_s
        with paused(site["llm"]), paused(site["tools"]):
            with frozen(site), ThreadPoolExecutor(24) as pool:
                answers = pool.map(lambda _: site.http.get(talk.path), range(24))
                assert set(map(refusal, answers)) == {UNAVAILABLE}
                assert refusal(site.http.post(f"{talk.path}/messages", json={"text": "Hello?"})) == UNAVAILABLE
                wait_until(lambda: site.http.get("/readyz").status_code == 503)
                wait_until(lambda: time.time() > expires_at)
            # The workers lose the race: upkeep has done a whole round before their next heartbeat.
            site.sql("UPDATE approvals SET expires_at = now() WHERE id = %s", unanswered.approval["id"])
            wait_until(lambda: "approval.resolved" in unanswered.types())
        for gateway in site.gateways:
            wait_until(lambda gateway=gateway: gateway.http.get("/readyz").is_success)
        load.goes_on()
        gate.open()
        answered.set()
        stream.until_end()
    check_stream(stream.frames)
    assert (talk.end()["attempt"], talk.messages()) == (1, [talk.text, "Dear team"])
    assert calling.final_approval()["status"] == "succeeded"


def test_a_slow_statement_is_not_taken_for_a_frozen_server(site):
    talk = Talk(site, "Hello")
    with psycopg.connect(site.database_url) as rival, ThreadPoolExecutor(1) as pool:
        rival.execute("LOCK TABLE messages IN SHARE MODE")
        sending = pool.submit(talk.send)
        rival.execute("SELECT pg_sleep(3.5)")
        rival.commit()
        assert sending.result().end()["message"] == "Hello"


def test_postgres_turns_read_only_for_a_while(site):
    def set_read_only(value):
        site.sql(f"ALTER SYSTEM SET default_transaction_read_only = {value}")
        site.sql("SELECT pg_reload_conf()")
        wait_until(lambda: site.http.get("/readyz").is_success == (value == "off"))

    talk = Talk(site, "Hello")
    with Load(site) as load:
        set_read_only("on")
        try:
            assert refusal(site.http.post(f"{talk.path}/messages", json={"text": talk.text})) == UNAVAILABLE
        finally:
            set_read_only("off")
        load.goes_on()


def test_a_gateway_is_killed(site):
    with Load(site) as load:
        site.processes["gateway"][1].start()  # It kills the one that runs.
        load.goes_on()
    site.wait_ready()
    assert load.count("turn.reset") == 0


def test_a_rolling_restart_of_every_role_costs_nothing(site):
    with Load(site) as load:
        old = [site[role] for role in ROLES]
        for role in ROLES:
            site.start(role)
        site.wait_ready()
        for process in (*old, site["gateway"]):
            process.terminate()
            assert process.wait(WAIT_TIMEOUT_S) == 0
            load.goes_on()
        site["gateway"].start()
        site.wait_ready()
    assert load.count("turn.reset") == load.count("tool.finished", status="unknown") == 0
