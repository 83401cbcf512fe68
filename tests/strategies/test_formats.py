"""Strategies that build arguments in code put the user's words in a schema's `format`."""

import pytest

from tests.support.talks import FakeModel, Talk, make_task, make_tool
from tests.support.walks import Conversation, Replies, tree_task


@pytest.mark.parametrize(
    ("name", "said", "replies", "value"),
    [
        ("date", "tomorrow", ['{"value": "tomorrow"}', '{"day": "today + 1 day"}'], "2030-05-07"),
        ("date", "tomorrow", ['{"value": "tomorrow"}', '{"day": "today + 3 days"}'], None),
        ("email", "it is ana@example.org", ['{"value": "ana@example.org"}'], "ana@example.org"),
        ("email", "my sister", ['{"value": "bo@example.org"}'], None),
        ("duration", "2 hours", ['{"value": "PT2H"}'], "PT2H"),
    ],
)
async def test_a_tree_has_the_model_convert_an_answer(name, said, replies, value):
    book = {"type": "tool", "tool": "book", "arguments": {"value": "{message}"}}
    nodes = {"book": book, "sorry": {"type": "message", "text": "Sorry"}}
    task = tree_task(nodes, ("book", "sorry", {"status": "failed"}))
    tool = make_tool("book", {"value": {"type": "string", "format": name}})
    reply = await Conversation(task, Replies(*replies), [tool]).say(said)
    assert reply.arguments == ({"value": value} if value else None)


@pytest.mark.parametrize("name", ["length", "time"])
async def test_guided_has_the_model_write_a_duration(name):
    tool = make_tool("book", {name: {"type": "string", "format": "duration"}})
    talk = Talk(make_task({}, [tool]), FakeModel(), [tool])
    await talk.say("Book it")
    await talk.say("2 hours", {name: "PT2H"})
    assert talk.context.history[-1].call.arguments == {name: "PT2H"}
