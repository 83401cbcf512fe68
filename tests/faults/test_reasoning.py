"""Reasoning that shows as such only at its end, since the server's template opened it."""

import pytest

from errandry.testing import Gate, Reply
from tests.faults.talks import Talk, check_stream, new_task, until_shown
from tests.support.scripts import trigger

THOUGHT = "I should use <draft> tags.\n"
SHOWN = "I should usetags."


@pytest.fixture(scope="module")
def site(new_stack, plain_tasks):
    """A stack of its own, since its worker learns that the model reasons."""
    with new_stack(tasks=plain_tasks) as stack:
        yield stack


@pytest.fixture
def forgetful(site):
    """A reply with no reasoning makes the worker stream again."""
    assert Talk(site, "Hello").send().end()["message"] == "Hello"
    return site


def test_it_is_withdrawn_with_no_second_call_and_a_cancel_keeps_only_the_answer(forgetful):
    thought = Gate()
    talk = Talk(forgetful, Reply(THOUGHT, thought, "</think>\n<title>Hi</title><draft>Dear te", Gate()))
    with forgetful.events(talk.id) as stream:
        talk.send()
        until_shown(stream, SHOWN)
        thought.open()
        until_shown(stream, "HiDear te")
        cancelled = forgetful.post(f"/v1/turns/{talk.turn_id}/cancel")
        stream.until_end()
    check_stream(stream.frames)
    assert cancelled["partial"] == {"message": None, "title": "Hi", "text": "Dear te"}
    assert (talk.types(), talk.rule.count) == (["turn.started", "turn.reset", "turn.cancelled"], 1)


def test_the_next_reply_shows_none_of_it(forgetful):
    reply = THOUGHT + "</think>\n<title>Hi</title><draft>Dear Ana</draft>"
    assert Talk(forgetful, reply).send().end()["draft"]["text"] == "Dear Ana"
    talk = Talk(forgetful, reply).send()
    assert (talk.end()["draft"]["text"], talk.end()["message"]) == ("Dear Ana", None)
    assert "turn.reset" not in talk.types()


def test_a_second_parser_goes_on_after_the_withdrawal(forgetful):
    thought, replaced, end = Gate(), Gate(), Gate()
    talk = Talk(forgetful, Reply(THOUGHT, thought, "</think>\nWhich", replaced, " day?", end))
    with forgetful.events(talk.id) as stream:
        talk.send()
        until_shown(stream, SHOWN)
        thought.open()
        until_shown(stream, "Which")
        forgetful["parser"].kill()
        forgetful.start("parser")
        replaced.open()
        until_shown(stream, "Which day?")
        end.open()
        stream.until_end()
    check_stream(stream.frames)
    assert (talk.end()["message"], talk.types().count("turn.reset")) == ("Which day?", 1)


def test_a_tree_keeps_only_the_answers(forgetful):
    prompt = trigger()
    forgetful.model.on(prompt, THOUGHT + "</think>\n\nThe plan")
    nodes = {"intro": {"type": "message", "text": "First."}, "plan": {"type": "draft", "prompt": prompt}}
    tree = {"start": "intro", "nodes": nodes, "edges": [{"from": "intro", "to": "plan"}]}
    conversation = forgetful.conversation(new_task(forgetful, tree=tree))
    turn = forgetful.say(conversation, "go")
    assert (turn["message"], turn["draft"]["text"]) == ("First.", "The plan")
    assert forgetful.get(f"/v1/conversations/{conversation}")["path"][-1]["answer"] == "The plan"
