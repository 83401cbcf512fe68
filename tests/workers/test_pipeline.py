"""One message from its POST to its events, and one approval to its result, through every role."""

import json

import redis

from errandry import resources
from errandry.events import EVENT_TYPES
from errandry.testing import Gate, Reply
from tests.support.recorder import Answer
from tests.support.scripts import draft, proposal, trigger

QUESTION = "<user_language>fr</user_language><ask_user_primary_info>Quel jour ?</ask_user_primary_info>"


def test_a_question_then_a_draft_then_an_edit(stack):
    first, second, third = trigger(), trigger(), trigger()
    stack.model.on(first, QUESTION)
    later = stack.model.on(second, draft("Jeudi", "Bonjour"))
    stack.model.on(third, "Voici.<execution><draft>Salut</draft></execution>")
    conversation = stack.conversation("follow_up_email", user={"name": "Sam", "timezone": "Asia/Tokyo"})

    turns = [resources.Turn.model_validate(stack.say(conversation, text)) for text in (first, second, third)]

    assert [(turn.outcome, turn.message) for turn in turns] == [
        ("question", "Quel jour ?"),
        ("draft", None),
        ("draft", "Voici."),
    ]
    assert all(turn.usage.output_tokens > 0 for turn in turns)
    shown = resources.Conversation.model_validate(stack.get(f"/v1/conversations/{conversation}"))
    assert (shown.language, shown.draft.version, shown.draft.title, shown.draft.text) == ("fr", 2, "Jeudi", "Salut")
    assert "Quel jour ?" in later.requests[0].text
    messages = resources.Page[resources.Message].model_validate(stack.get(f"/v1/conversations/{conversation}/messages"))
    assert [message.text for message in messages.items] == [first, "Quel jour ?", second, "", third, "Voici."]


def test_deltas_stream_before_the_reply_ends_and_also_reach_pub_sub(stack):
    text, gate = trigger(), Gate()
    stack.model.on(text, Reply("<execution><title>Hi</title><draft>Dear", gate, " team</draft></execution>"))
    conversation = stack.conversation("follow_up_email")
    with (
        redis.Redis.from_url(stack.redis_url) as client,
        client.pubsub() as channel,
        stack.events(conversation) as stream,
    ):
        channel.subscribe(f"errandry:events:{conversation}")
        assert channel.get_message(timeout=30)["type"] == "subscribe"
        stack.send(conversation, text)
        stream.until(lambda frame: frame.data.get("field") == "text")
        gate.open()
        stream.until_end()
        published = [json.loads(channel.get_message(timeout=30)["data"]) for _ in stream.frames]

    events = [frame.data for frame in stream.frames]
    assert published == events
    assert [EVENT_TYPES[event["type"]].model_validate(event).model_extra for event in events] == [{}] * len(events)
    assert "".join(event["text"] for event in events if event.get("field") == "text") == "Dear team"
    assert [event["type"] for event in events if "sequence" in event] == [
        "turn.started",
        "draft.completed",
        "turn.completed",
    ]


def test_an_approved_call_runs_and_its_result_reaches_the_model(stack, recorder):
    tool = stack.add_tool(url=recorder.on("/book", Answer(body="table 7")))
    text = trigger()
    rule = stack.model.on(text, proposal(tool, seats=2), draft("Booked", "Table 7"))
    conversation = stack.conversation(stack.add_task(tools=[{"tool_name": tool}]))

    proposed = resources.Approval.model_validate(stack.say(conversation, text)["approval"])
    decided = stack.decide(proposed.id, arguments={"seats": 3})
    follow_up = stack.wait_turn(decided["next_turn_id"])

    assert (proposed.status, proposed.arguments, proposed.explanation) == ("pending", {"seats": 2}, "Shall I?")
    assert follow_up["draft"]["text"] == "Table 7"
    [call] = recorder.wait("/book")
    assert (json.loads(call.body), call.headers["idempotency-key"]) == ({"seats": 3}, proposed.id)
    assert rule.requests[1].messages[-1]["role"] == "tool"
    assert "table 7" in rule.requests[1].messages[-1]["content"]
    with stack.events(conversation) as stream:
        assert [frame.event for frame in stream.until_end(follow_up["id"])] == [
            "turn.started",
            "message.completed",
            "approval.requested",
            "turn.completed",
            "approval.resolved",
            "tool.started",
            "tool.finished",
            "turn.started",
            "draft.completed",
            "turn.completed",
        ]
