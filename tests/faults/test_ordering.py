"""Messages that race, cancellation and Idempotency-Key, across two gateways and two llm workers."""

import uuid

import pytest

from errandry.testing import Gate, Refusal, Reply
from tests.faults.talks import TASK, Talk, at_once, check_stream, refusal, until_shown
from tests.support.waiting import wait_until


def echo(call):
    return f"Re: {call.last_user}"


def rush(pair, talk, if_busy):
    bodies = [{"text": f"{talk.text} {number}", "if_busy": if_busy} for number in range(8)]
    return at_once(pair, [(f"{talk.path}/messages", body) for body in bodies])


def test_queued_messages_are_all_answered_one_at_a_time_in_the_order_accepted(pair):
    talk = Talk(pair, echo)
    with pair.gateways[1].events(talk.id) as stream:
        answers = rush(pair, talk, "queue")
        for _ in answers:
            stream.until_end()
    check_stream(stream.frames)
    turns = sorted((pair.wait_turn(answer.json()["turn_id"]) for answer in answers), key=lambda turn: turn["id"])
    assert [frame.data["turn_id"] for frame in stream.frames if frame.event == "turn.completed"] == [
        turn["id"] for turn in turns
    ]
    texts = talk.messages()
    assert texts[1::2] == [f"Re: {text}" for text in texts[::2]] == [turn["message"] for turn in turns]
    assert [call.text.count(talk.text) for call in talk.rule.requests] == list(range(1, 16, 2))


def test_of_messages_that_reject_one_is_accepted(pair):
    gate = Gate()
    talk = Talk(pair, Reply(gate, "Hello"))
    answers = rush(pair, talk, "reject")
    gate.open()
    assert sorted(map(refusal, answers)) == [(202, None)] + [(409, "conversation_busy")] * 7
    pair.wait_turn(next(answer for answer in answers if answer.is_success).json()["turn_id"])
    assert len(talk.messages()) == 2


def test_of_messages_that_interrupt_the_last_is_answered(pair):
    gate = Gate()
    talk = Talk(pair, Reply("Dear te", Gate()), Reply(gate, "Hello"))
    with pair.events(talk.id) as stream:
        talk.send()
        until_shown(stream, "Dear te")
        queued = pair.send(talk.id, "Also")["turn_id"]
        *others, last = sorted(answer.json()["turn_id"] for answer in rush(pair, talk, "interrupt"))
        gate.open()
        stream.until_end(last)
    check_stream(stream.frames)
    assert pair.wait_turn(last)["message"] == "Hello"
    assert {pair.wait_turn(turn_id)["status"] for turn_id in [talk.turn_id, queued, *others]} == {"cancelled"}
    assert talk.end()["partial"]["message"] == "Dear te"
    talk.rule.wait_until_idle()


def test_cancelling_closes_the_model_call_keeps_the_text_and_lets_the_next_turn_run(pair):
    talk = Talk(pair, Reply("Here. <execution><title>Hi</title><draft>Dear te", Gate()), "Next")
    with pair.events(talk.id) as stream:
        talk.send()
        until_shown(stream, "Here.HiDear te")
        queued = pair.send(talk.id, "Also")["turn_id"]
        first, again = (gateway.post(f"/v1/turns/{talk.turn_id}/cancel") for gateway in pair.gateways)
        ending = stream.until_end()[-1]
    later = {"usage": None, "model": None}  # The worker records these once it has closed the call.
    assert first | later == again | later
    assert (ending.event, first["status"], first["draft"]) == ("turn.cancelled", "cancelled", None)
    assert ending.data["partial"] == first["partial"] == {"message": "Here.", "title": "Hi", "text": "Dear te"}
    wait_until(lambda: talk.rule.requests[0].hung_up)
    assert pair.wait_turn(queued)["message"] == "Next"


def test_a_waiting_turn_can_be_cancelled(pair):
    talk = Talk(pair, Refusal.busy(retry_after=600), "Next").send()
    wait_until(lambda: "turn.waiting" in talk.types())
    assert pair.post(f"/v1/turns/{talk.turn_id}/cancel")["status"] == "cancelled"
    assert pair.say(talk.id, "Again")["message"] == "Next"


def test_of_a_cancel_and_a_reply_that_race_the_first_wins_whole(pair):
    for number in range(12):
        talk = Talk(pair, Reply("Hello", first_token_s=0.002 * number)).send()
        talk.rule.wait_for_requests()
        turn = pair.post(f"/v1/turns/{talk.turn_id}/cancel")
        talk.rule.wait_until_idle()
        assert (turn["status"], talk.types()[1:], talk.messages()[1:]) in [
            ("cancelled", ["turn.cancelled"], []),
            ("completed", ["message.completed", "turn.completed"], ["Hello"]),
        ]


def keyed():
    return {"Idempotency-Key": uuid.uuid4().hex}


def test_one_post_sent_many_times_is_one_turn(pair):
    talk, key = Talk(pair, "Hello"), keyed()
    path, body = f"{talk.path}/messages", {"text": talk.text, "if_busy": "reject"}
    answers = at_once(pair, [(path, body, key)] * 8)
    [(status, _)] = {(answer.status_code, answer.text) for answer in answers}
    pair.wait_turn(answers[0].json()["turn_id"])

    assert status == 202
    assert pair.http.post(path, json=dict(reversed(body.items())), headers=key).text == answers[0].text
    assert refusal(pair.http.post(path, json={"text": "Other"}, headers=key)) == (422, "idempotency_key_reused")
    assert talk.messages() == [talk.text, "Hello"]


def test_a_key_is_for_one_path_is_not_spent_on_a_refusal_and_expires(pair):
    talks, key = [Talk(pair, "Hello"), Talk(pair, "Hello")], keyed()

    def edit(talk, base_version):
        return pair.http.post(f"{talk.path}/drafts", json={"base_version": base_version, "text": "A"}, headers=key)

    assert refusal(edit(talks[0], 5)) == (409, "stale_draft")
    assert [edit(talk, 0).status_code for talk in talks] == [201, 201]
    assert refusal(edit(talks[0], 1)) == (422, "idempotency_key_reused")
    pair.sql(
        "UPDATE idempotency_keys SET expires_at = expires_at - '24 h'::interval WHERE conversation_id = %s", talks[0].id
    )
    assert edit(talks[0], 1).json()["version"] == 2


@pytest.mark.parametrize("route", ["conversations", "messages", "import", "tasks", "tokens", "drafts"])
def test_a_repeat_gets_the_first_answer_whatever_the_route(pair, route):
    talk, name, key = Talk(pair, "Hello"), uuid.uuid4().hex, keyed()
    path, body = {
        "conversations": ("/v1/conversations", {"task": TASK, "external_id": name}),
        "messages": ("/v1/messages", {"task": TASK, "external_id": name, "text": talk.text}),
        "import": ("/v1/conversations/import", pair.get(f"{talk.path}/export")),
        "tasks": ("/v1/tasks", {"name_for_system": name, "definition_for_system": "A", "final_instruction": "B"}),
        "tokens": (f"{talk.path}/tokens", {"access": "read"}),
        "drafts": (f"{talk.path}/drafts", {"base_version": 0, "text": "A"}),
    }[route]
    first, *repeats = at_once(pair, [(path, body, key)] * 4)
    assert first.is_success
    assert [(one.status_code, one.json()) for one in repeats] == [(first.status_code, first.json())] * 3
