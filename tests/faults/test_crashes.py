"""A process dies, or is paused past its lease, on either side of each commit.

Each role's fixture crashes its victims one after another while upkeep is paused, so that each gets only its own
work. Then a healthy process takes over, and all their claims expire together.
"""

import signal
import uuid
from contextlib import ExitStack, contextmanager

import httpx
import psutil
import pytest

from errandry.testing import Gate, Reply
from tests.faults.talks import Talk, api_of, as_stored, check_stream, paused, shown, until_shown
from tests.support.recorder import Answer, Recorder
from tests.support.waiting import WAIT_TIMEOUT_S, wait_until

ONE_ATTEMPT = ["turn.started", "message.completed", "turn.completed"]
TWO_ATTEMPTS = ["turn.started", "turn.reset", "message.completed", "turn.completed"]


@pytest.fixture(scope="module")
def site(new_stack, plain_tasks):
    with new_stack(tasks=plain_tasks) as stack, Recorder() as receiver:
        stack.receiver = receiver
        stack.tool = stack.add_tool(url=receiver.on("/book", Answer("table 7")))
        yield stack


@contextmanager
def out_of_service(site, role):
    with ExitStack() as exits:
        if role != "upkeep":
            exits.enter_context(paused(site["upkeep"]))
        site[role].kill()
        exits.callback(site[role].start)
        yield


def start_victim(site, role, point):
    """With its one slot taken, a paused worker takes no other victim's wakeup."""
    return site.start(role, *([] if role == "gateway" else ["--slots", "1"]), env={"ERRANDRY_CRASH_AT": point})


def crash_at(site, role, point):
    victim = start_victim(site, role, point)
    if point.startswith("pause "):
        wait_until(lambda: psutil.Process(victim.pid).status() == psutil.STATUS_STOPPED, f"a pause {point}")
    else:
        assert victim.wait(WAIT_TIMEOUT_S) == -signal.SIGKILL, victim.output
    return victim


def calls(talk):
    return [call for call in talk.stack.receiver.requests if call.headers["idempotency-key"] == talk.approval["id"]]


def wake_and_see_no_change(talk):
    def state():
        attempts = talk.stack.get(f"/v1/turns/{talk.turn_id}/attempts")
        approvals = talk.stack.get("/v1/approvals", conversation_id=talk.id)
        return talk.stored(), talk.messages(), attempts, approvals, talk.rule.count, len(talk.stack.receiver.requests)

    before = state()
    talk.victim.terminate()
    talk.victim.resume()
    assert talk.victim.wait(WAIT_TIMEOUT_S) == 0
    assert state() == before


@contextmanager
def followed(talk):
    """Its `stream` is open from before the crash, and is read afterwards."""
    with talk.stack.events(talk.id) as talk.stream:
        yield talk


def ended_stream(talk):
    talk.stream.until_end(talk.turn_id)
    check_stream(talk.stream.frames)
    assert as_stored(talk.stream.frames) == talk.stored()
    return talk.types()


# point: (stored events, model calls)
LLM = {
    "before claim_turn": (ONE_ATTEMPT, 1),
    "after claim_turn": (TWO_ATTEMPTS, 1),
    "before end_attempt": (TWO_ATTEMPTS, 2),
    "after end_attempt": (ONE_ATTEMPT, 1),
    "pause after claim_turn": (TWO_ATTEMPTS, 1),
    "pause before end_attempt": (TWO_ATTEMPTS, 2),
}


@pytest.fixture(scope="module")
def llm_crashes(site):
    with ExitStack() as streams:
        talks = {point: streams.enter_context(followed(Talk(site, "First", "Second"))) for point in LLM}
        with out_of_service(site, "llm"):
            for point, talk in talks.items():
                talk.send()
                talk.victim = crash_at(site, "llm", point)
        yield talks


@pytest.mark.parametrize("point", LLM)
def test_llm(llm_crashes, point):
    talk, (events, model_calls) = llm_crashes[point], LLM[point]
    assert (ended_stream(talk), talk.rule.count) == (events, model_calls)
    assert talk.messages() == [talk.text, ["First", "Second"][model_calls - 1]]
    if point.startswith("pause "):
        wake_and_see_no_change(talk)


# point: (the model's replies, stored events)
PARSER = {
    "before complete_turn": (["Hello"], ONE_ATTEMPT),
    "after complete_turn": (["Hello"], ONE_ATTEMPT),
    "before reject_reply": (["<execution>", "Hello"], TWO_ATTEMPTS),
    "after reject_reply": (["<execution>", "Hello"], TWO_ATTEMPTS),
    "pause before complete_turn": (["Hello"], ONE_ATTEMPT),
}


@pytest.fixture(scope="module")
def parser_crashes(site):
    with ExitStack() as streams:
        talks = {point: streams.enter_context(followed(Talk(site, *PARSER[point][0]))) for point in PARSER}
        gates = Gate(), Gate()
        live = streams.enter_context(followed(Talk(site, Reply("Dear", gates[0], " old team", gates[1]))))
        with out_of_service(site, "parser"):
            for point, talk in talks.items():
                talk.send()
                talk.victim = crash_at(site, "parser", point)
            live.send()
            live.gates = gates
            victim = start_victim(site, "parser", "")
            until_shown(live.stream, "Dear")
            victim.kill()
        yield talks | {"streaming": live}


def test_deltas_go_on_after_their_parser_is_killed(parser_crashes):
    talk = parser_crashes["streaming"]
    talk.gates[0].open()
    until_shown(talk.stream, "Dear old team")
    talk.gates[1].open()
    assert (ended_stream(talk), talk.rule.count) == (ONE_ATTEMPT, 1)


@pytest.mark.parametrize("point", PARSER)
def test_parser(parser_crashes, point):
    talk, (replies, events) = parser_crashes[point], PARSER[point]
    assert (ended_stream(talk), talk.rule.count) == (events, len(replies))
    assert talk.messages() == [talk.text, "Hello"]
    if point.startswith("pause "):
        wake_and_see_no_change(talk)


# (point, idempotent): (the approval's status, calls that the tool got)
TOOLS = {
    ("before claim_call", False): ("succeeded", 1),
    ("after claim_call", False): ("unknown", 0),
    ("before finish_call", False): ("unknown", 1),
    ("before finish_call", True): ("succeeded", 2),
    ("after finish_call", False): ("succeeded", 1),
    ("pause after claim_call", False): ("unknown", 0),
    ("pause before finish_call", False): ("unknown", 1),
}


@pytest.fixture(scope="module")
def tools_crashes(site):
    tools = {False: site.tool, True: site.add_tool(url=site.receiver.url, idempotent=True)}
    with ExitStack() as streams:
        talks = {case: streams.enter_context(followed(Talk.proposing(site, tools[case[1]]))) for case in TOOLS}
        with out_of_service(site, "tools"):
            # The victims' calls stay claimed, and a tool may take only a share of the slots that are known.
            site.sql(
                "INSERT INTO workers (id, role, slots, busy, alive_until) VALUES ('spare', 'tools', 32, 0, 'infinity')"
            )
            for (point, _), talk in talks.items():
                talk.approve()
                talk.victim = crash_at(site, "tools", point)
            site.sql("DELETE FROM workers WHERE id = 'spare'")
        for talk in talks.values():
            talk.end()
        yield talks


@pytest.mark.parametrize("case", TOOLS, ids=lambda case: case[0] + ", idempotent" * case[1])
def test_tools(tools_crashes, case):
    talk = tools_crashes[case]
    assert (talk.final_approval()["status"], len(calls(talk))) == TOOLS[case]
    assert ended_stream(talk)[4:] == ["approval.resolved", "tool.started", "tool.finished", *ONE_ATTEMPT]
    if case[0].startswith("pause "):
        wake_and_see_no_change(talk)


def test_an_llm_worker_is_killed_in_mid_reply_and_upkeep_dies_at_each_step_of_its_work(site):
    brief, gate = site.add_tool(url=site.receiver.url, approval_ttl_s=0.1), Gate()
    with followed(Talk(site, Reply("Dear te", Gate()), Reply("Hello all", gate))) as talk:
        until_shown(talk.send().stream, "Dear te")
        with out_of_service(site, "upkeep"):
            unanswered = Talk.proposing(site, brief)
            site["llm"].start()  # It kills the one that runs.
            wait_until(lambda: site.sql("SELECT 1 FROM jobs WHERE subject = %s AND due_at < now()", talk.turn_id))
            for point in ("before reclaim_job", "after reclaim_job", "before expire_approval", "after expire_approval"):
                crash_at(site, "upkeep", point)
        until_shown(talk.stream, "Hello all")
        gate.open()
        assert ended_stream(talk) == TWO_ATTEMPTS
    assert shown(talk.stream.frames) == talk.end()["message"] == "Hello all"
    assert site.get(unanswered.approval_path)["status"] == "expired"
    assert unanswered.types().count("approval.resolved") == 1


GATEWAY = [
    f"{side} {change}"
    for change in ("accept_message", "decide_approval", "cancel_turn")
    for side in ("before", "after")
]


@pytest.fixture(scope="module")
def gateways(site):
    return {point: start_victim(site, "gateway", point) for point in GATEWAY}


def post_and_crash(site, gateway, path, body=None):
    """Returns the same request, to be sent again to a healthy gateway."""
    request = {"url": path, "json": body, "headers": {"Idempotency-Key": uuid.uuid4().hex}}
    with api_of(site, gateway) as api, pytest.raises(httpx.TransportError):
        api.http.post(**request)
    assert gateway.wait(WAIT_TIMEOUT_S) == -signal.SIGKILL
    return request


@pytest.mark.parametrize("side", ["before", "after"])
def test_a_gateway_dies_with_a_message(site, gateways, side):
    with followed(Talk(site, "Hello")) as talk:
        request = post_and_crash(site, gateways[f"{side} accept_message"], f"{talk.path}/messages", {"text": talk.text})
        assert len(site.get("/v1/turns", conversation_id=talk.id)["items"]) == (side == "after")
        talk.turn_id = site.http.post(**request).json()["turn_id"]
        assert ended_stream(talk) == ONE_ATTEMPT
    assert talk.messages() == [talk.text, "Hello"]


@pytest.mark.parametrize("side", ["before", "after"])
def test_a_gateway_dies_with_a_decision(site, gateways, side):
    with followed(Talk.proposing(site, site.tool)) as talk:
        gateway = gateways[f"{side} decide_approval"]
        request = post_and_crash(site, gateway, f"{talk.approval_path}/decision", {"decision": "approve"})
        assert (site.get(talk.approval_path)["status"] == "pending") == (side == "before")
        talk.turn_id = site.http.post(**request).json()["next_turn_id"]
        assert ended_stream(talk).count("approval.resolved") == 1
    assert (talk.final_approval()["status"], len(calls(talk))) == ("succeeded", 1)


@pytest.mark.parametrize("side", ["before", "after"])
def test_a_gateway_dies_with_a_cancel(site, gateways, side):
    with followed(Talk(site, Reply("Dear te", Gate()))) as talk:
        until_shown(talk.send().stream, "Dear te")
        request = post_and_crash(site, gateways[f"{side} cancel_turn"], f"/v1/turns/{talk.turn_id}/cancel")
        assert site.get(f"/v1/turns/{talk.turn_id}")["status"] == {"before": "running", "after": "cancelled"}[side]
        assert site.http.post(**request).json()["partial"]["message"] == "Dear te"
        assert ended_stream(talk) == ["turn.started", "turn.cancelled"]
    talk.rule.wait_until_idle()


def test_a_turn_that_outlasts_the_drain_is_handed_back_at_no_cost(site):
    cut = Reply("Cut", cut=True)
    with followed(Talk(site, Reply("Dear te", Gate()), cut, cut, "Hello")) as talk:
        with out_of_service(site, "llm"):
            worker = site.start("llm", env={"ERRANDRY_WORKERS__DRAIN_S": "0.1"})
            until_shown(talk.send().stream, "Dear te")
            worker.terminate()
            assert worker.wait(WAIT_TIMEOUT_S) == 0
        assert ended_stream(talk).count("turn.reset") == 3
    assert talk.end()["message"] == "Hello"
