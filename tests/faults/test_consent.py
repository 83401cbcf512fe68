"""A tool runs on a stored approval only, with the arguments shown, at most once."""

import threading
import time
import uuid
from datetime import datetime

import pytest

from errandry.testing import Gate, Refusal, Reply
from tests.faults.talks import Talk, at_once, new_task, paused, refusal
from tests.support.recorder import Answer, Recorder
from tests.support.scripts import proposal
from tests.support.waiting import wait_until

APPROVE, DENY = {"decision": "approve"}, {"decision": "deny"}


@pytest.fixture(scope="module")
def receiver():
    with Recorder() as server:
        yield server


@pytest.fixture(scope="module")
def tool(pair, receiver):
    return pair.add_tool(url=receiver.on("/book", Answer("table 7")))


def calls(receiver, talk):
    return [call.json for call in receiver.requests if call.headers["idempotency-key"] == talk.approval["id"]]


def decide(talk, body):
    return talk.stack.http.post(f"{talk.approval_path}/decision", json=body)


def test_ten_approvals_at_once_run_the_tool_once(pair, receiver, tool):
    for _ in range(5):
        talk = Talk.proposing(pair, tool)
        answers = at_once(pair, [(f"{talk.approval_path}/decision", APPROVE)] * 10)
        assert {answer.status_code for answer in answers} == {200}
        [talk.turn_id] = {answer.json()["next_turn_id"] for answer in answers}
        assert talk.final_approval()["status"] == "succeeded"
        assert (calls(receiver, talk), talk.rule.count) == ([{"seats": 2}], 2)


def test_of_rival_decisions_one_wins_and_the_others_are_told_which(pair, receiver, tool):
    rivals = [DENY, APPROVE, APPROVE | {"arguments": {"seats": 9}}]
    for first in range(6):
        talk, bodies = Talk.proposing(pair, tool), [rivals[(first + n) % 3] for n in range(3)]
        answers = at_once(pair, [(f"{talk.approval_path}/decision", body) for body in bodies])
        [(winner, won)] = [(body, one.json()) for body, one in zip(bodies, answers, strict=True) if one.is_success]
        for lost in (answer for answer in answers if not answer.is_success):
            counted = lost.json()["approval"]
            assert refusal(lost) == (409, "already_decided")
            assert (counted["status"] == "denied", counted["arguments"]) == (winner == DENY, won["arguments"])
        pair.wait_turn(won["next_turn_id"])
        assert calls(receiver, talk) == ([] if winner == DENY else [winner.get("arguments", {"seats": 2})])


def test_a_message_that_races_an_approval_either_supersedes_it_or_follows_it(pair, receiver, tool):
    for _ in range(6):
        talk = Talk.proposing(pair, tool)
        decided, sent = at_once(
            pair, [(f"{talk.approval_path}/decision", APPROVE), (f"{talk.path}/messages", {"text": "Wait"})]
        )
        assert pair.wait_turn(sent.json()["turn_id"])["status"] == "completed"
        result = (decided.status_code, pair.get(talk.approval_path)["status"], len(calls(receiver, talk)))
        assert result in [(200, "succeeded", 1), (409, "superseded", 0)]
        assert talk.messages()[-2:] == ["Wait", "Done."]


def test_no_model_is_asked_between_consent_and_the_call_and_a_resent_decision_touches_no_other(pair, recorder):
    gate = threading.Event()
    tool = pair.add_tool(url=recorder.on("/book", Answer(gate=gate)))
    talk = Talk.proposing(pair, tool, proposal(tool, seats=99)).approve()
    [call] = recorder.wait("/book")
    assert (call.json, talk.rule.count) == ({"seats": 2}, 1)
    gate.set()
    later = talk.end()["approval"]

    assert decide(talk, APPROVE).json()["status"] == "succeeded"
    assert refusal(decide(talk, DENY)) == (409, "already_decided")
    assert pair.get(f"/v1/approvals/{later['id']}")["status"] == "pending"
    assert len(recorder.requests) == 1


def test_an_approval_expires_with_upkeep_or_without_and_starts_no_turn(pair, recorder):
    tool = pair.add_tool(url=recorder.url, approval_ttl_s=0.2)
    with paused(pair["upkeep"]):
        late, unanswered = Talk.proposing(pair, tool), Talk.proposing(pair, tool)
        wait_until(lambda: time.time() > datetime.fromisoformat(late.approval["expires_at"]).timestamp())
        refused = decide(late, APPROVE)
    assert (*refusal(refused), refused.json()["approval"]["status"]) == (409, "approval_expired", "expired")
    wait_until(lambda: pair.get(unanswered.approval_path)["status"] == "expired")
    for talk in (late, unanswered):
        assert talk.types()[-2:] == ["turn.completed", "approval.resolved"]
        assert len(pair.get("/v1/turns", conversation_id=talk.id)["items"]) == 1
    assert not recorder.requests


def test_a_tool_that_changed_or_went_during_the_pause_is_not_run(pair, recorder):
    changed, removed = pair.add_tool(url=recorder.url), pair.add_tool(url=recorder.url)
    talks = [Talk.proposing(pair, tool) for tool in (changed, removed)]
    pair.add_tool(name=changed, url=f"{recorder.url}/elsewhere")
    (pair.tasks_dir / "tools" / f"{removed}.json").unlink()
    for talk in talks:
        talk.approve().end()
        assert pair.get(talk.approval_path)["status"] == "failed"
    assert not recorder.requests


def test_a_typed_yes_supersedes_and_the_model_is_told_that_nothing_ran(pair, receiver, tool):
    talk = Talk.proposing(pair, tool)
    assert pair.say(talk.id, "yes")["status"] == "completed"
    [report] = [message for message in talk.rule.requests[1].messages if message["role"] == "tool"]
    assert "not run" in report["content"].lower()
    assert refusal(decide(talk, APPROVE)) == (409, "approval_superseded")
    assert not calls(receiver, talk)


def test_a_message_that_is_already_queued_supersedes_a_proposal(pair, tool):
    gate = Gate()
    talk = Talk(pair, Reply(gate, proposal(tool)), "Done.", task=new_task(pair, tool)).send()
    queued = pair.send(talk.id, "Never mind")
    gate.open()
    assert pair.wait_turn(queued["turn_id"])["message"] == "Done."
    assert talk.end()["approval"]["status"] == "superseded"


def test_when_the_model_fails_after_the_call_only_the_model_is_asked_again(pair, receiver, tool):
    talk = Talk.proposing(pair, tool, Reply("Boo", cut=True), Refusal.no_quota(), "Booked").approve()
    assert talk.end()["status"] == "failed"
    assert pair.get(talk.approval_path)["result"] == "table 7"
    assert pair.wait_turn(pair.post(f"/v1/turns/{talk.turn_id}/retry")["turn_id"])["message"] == "Booked"
    assert "table 7" in talk.rule.requests[-1].text
    assert len(calls(receiver, talk)) == 1


@pytest.mark.parametrize("if_busy", ["queue", "interrupt"])
def test_later_messages_wait_for_an_approved_tool_and_cannot_cancel_it(pair, recorder, if_busy):
    gate = threading.Event()
    talk = Talk.proposing(pair, pair.add_tool(url=recorder.on("/book", Answer("table 7", gate=gate)))).approve()
    recorder.wait("/book")
    refused = pair.http.post(f"{talk.path}/messages", json={"text": "Now?", "if_busy": "reject"})
    later = pair.send(talk.id, "And then?", if_busy=if_busy)["turn_id"]
    gate.set()
    pair.wait_turn(later)

    assert refusal(refused) == (409, "conversation_busy")
    assert pair.get(talk.approval_path)["status"] == "succeeded"
    steps = [
        (event["type"], event["turn_id"]) for event in talk.stored() if event["type"].endswith(("started", "finished"))
    ]
    follow_up = [("turn.started", talk.turn_id)] if if_busy == "queue" else []
    assert steps[2:] == [("tool.finished", talk.turn_id), *follow_up, ("turn.started", later)]
    assert "table 7" in talk.rule.requests[-1].text


def test_only_an_idempotent_tool_is_sent_again_with_the_same_key_three_times_at_most(pair, recorder):
    broken, refused, slow = Answer(hang_up=True), Answer(status=400), Answer(gate=threading.Event())
    cases = [
        ({}, [broken], "unknown", 1),
        ({}, [Answer(status=500)], "unknown", 1),
        ({"timeout_s": 2}, [slow], "unknown", 1),
        ({}, [refused], "failed", 1),
        ({"idempotent": True}, [refused], "failed", 1),
        ({"idempotent": True}, [broken, Answer(status=503), Answer()], "succeeded", 3),
        ({"idempotent": True}, [broken], "unknown", 3),
        ({"idempotent": True}, [broken, refused], "unknown", 3),
    ]
    talks = []
    for fields, answers, *_ in cases:
        url = recorder.on(f"/{uuid.uuid4().hex}", *answers)
        talks.append(Talk.proposing(pair, pair.add_tool(url=url, **fields)).approve())
    assert [(talk.final_approval()["status"], len(calls(recorder, talk))) for talk in talks] == [
        case[2:] for case in cases
    ]
    assert len(recorder.requests) == sum(case[3] for case in cases)
