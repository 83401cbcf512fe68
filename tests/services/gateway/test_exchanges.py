"""A conversation read from its end."""

from errandry.testing import Gate, Reply
from tests.support.scripts import trigger


def test_exchanges_hold_every_message_and_turn_and_lead_back_to_a_running_attempt(stack):
    stack.model.on(first := trigger(), "Hello.")
    stack.model.on(last := trigger(), Reply("<ask_user_primary_info>So far", gate := Gate()))
    conversation = stack.conversation(stack.add_task())
    path = f"/v1/conversations/{conversation}"
    assert stack.get(f"{path}/exchanges") == {"items": [], "next": None}
    ended = stack.say(conversation, first)
    stack.send(conversation, "I am here", role="agent")
    running = stack.send(conversation, last)["turn_id"]
    gate.wait()

    latest = stack.get(f"{path}/exchanges", limit=2)
    rest = stack.get(f"{path}/exchanges", limit=2, after=latest["next"])
    exchanges = (latest["items"] + rest["items"])[::-1]
    assert rest["next"] is None
    assert [message for one in exchanges for message in one["messages"]] == stack.get(f"{path}/messages")["items"]
    assert [[turn["id"] for turn in one["turns"]] for one in exchanges] == [[ended["id"]], [], [running]]
    assert [one["number"] for one in stack.get(f"{path}/exchanges", first=2)["items"]] == [3, 2]

    assert exchanges[0]["cursor"] is None
    with stack.events(conversation, after=exchanges[-1]["cursor"]) as events:
        assert [frame.event for frame in events.until("message.delta")] == ["turn.started", "message.delta"]
    stack.post(f"/v1/turns/{running}/cancel")
