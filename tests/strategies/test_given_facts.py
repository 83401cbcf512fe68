"""Facts that come with a message as exact values, in each strategy."""

from decimal import Decimal

import pytest

from errandry.conversation.context import Entry, TurnContext
from errandry.conversation.given_facts import with_lines, without_lines
from errandry.strategies import answer
from tests.support.contexts import Pieces
from tests.support.scripts import draft, facts
from tests.support.talks import NOW, FakeModel, Talk, make_task, make_tool
from tests.support.walks import Conversation, Replies, tree_task

AMOUNT = Decimal("1200.000000000000000001")
FACTS = {"amount": {"type": "number"}, "day": {"type": "date"}, "note": "What happened"}
NOTE = "no\nday: 2000-01-01"


def give(talk, text="", /, **values):
    return talk.say(with_lines(text, values), facts=values)


@pytest.mark.parametrize("words", ["", "Hello", "day: soon\n\n"])
def test_a_message_keeps_its_own_words_apart(words):
    values = {"note": NOTE, "list": ["a\nb"], "yes": True}
    assert without_lines(Entry("user", with_lines(words, values), facts=values)).text == words


async def test_single_keeps_the_values_whatever_the_model_claims():
    values = {"amount": AMOUNT, "day": "2031-04-05", "note": NOTE}
    history = [Entry("user", with_lines("It was 7", values), facts=values)]
    model = Replies(facts(amount=7, day="Friday") + draft("Claim", "Paid"))
    ending = await answer(TurnContext(make_task(FACTS), history, NOW, "Pip"), "single", model, Pieces())
    assert ending.facts == values
    assert f'<facts>{{"amount": {AMOUNT}, ' in model.prompts[0]


async def test_guided_asks_only_for_the_rest_and_reads_nothing():
    talk = Talk(make_task(FACTS), FakeModel(), language="en")
    assert (await give(talk, amount=AMOUNT, day="2031-04-05")).message
    assert talk.context.state["guided"]["waiting_for"] == ["note"]
    assert (await give(talk, note=NOTE)).draft
    assert talk.context.facts == {"amount": AMOUNT, "day": "2031-04-05", "note": NOTE}
    assert [request for request in talk.model.requests if {"intent", *FACTS} & set(request.schema["properties"])] == []


async def test_guided_prefers_a_value_to_the_words_and_revises_its_draft():
    talk = Talk(make_task({"amount": FACTS["amount"]}), FakeModel(amount=7, intent="accept"), language="en")
    assert (await give(talk, "It was 7 euros", amount=8)).draft
    assert talk.context.facts == {"amount": 8}
    talk.model.fields["text"] = "Nine."
    assert (await give(talk, "Thanks", amount=9)).draft == "Nine."
    assert talk.context.facts == {"amount": 9}


async def test_guided_proposes_again_with_a_changed_value():
    pay = make_tool("pay", {"amount": {"type": "number"}})
    talk = Talk(make_task({"amount": "How much"}, [pay]), FakeModel(), [pay], language="en")
    assert (await give(talk, amount=AMOUNT)).arguments == {"amount": AMOUNT}
    assert (await give(talk, amount=5)).arguments == {"amount": 5}


def claim(**options):
    nodes = {
        "name": {"type": "question", "text": "Who?"},
        "amount": {"type": "question", "text": "How much?", "expects": {"type": "number"}},
        "day": {"type": "question", "text": "When?", "expects": {"type": "date"}},
        "letter": {"type": "draft", "text": "{name}: {amount} on {day}"},
    }
    edges = [("name", "amount"), ("amount", "day", {"limit": 1}), ("day", "letter")]
    return Conversation(tree_task(nodes, *edges), Replies(), language="en", **options)


@pytest.mark.parametrize("crashes", [False, True])
async def test_a_tree_keeps_each_value_for_its_question(crashes):
    talk = claim(crashes=crashes)
    assert (await give(talk, day="2031-04-05")).message == "Who?"
    assert (await give(talk, day="2031-04-06")).message == "Who?"
    assert (await give(talk, "Ana", amount=AMOUNT)).draft == f"Ana: {AMOUNT} on 2031-04-06"
    assert talk.facts == {"amount": AMOUNT, "day": "2031-04-06"}


async def test_a_changed_value_takes_a_tree_back_to_its_question():
    talk = claim()
    await talk.say("Hello")
    assert (await talk.say("Ana")).message == "How much?"
    assert (await give(talk, amount=5)).message == "When?"
    assert (await give(talk, amount=6)).message == "When?"
    assert (await give(talk, amount=6, day="2031-04-05")).draft == "Ana: 6 on 2031-04-05"
    assert (await give(talk, amount=7)).draft == "Ana: 7 on 2031-04-05"
    assert [node for node, _ in talk.path] == ["name", "amount", "day", "letter"]


async def test_a_value_answers_one_round_of_a_cycle():
    nodes = {
        "count": {"type": "question", "text": "How many?", "expects": {"type": "integer"}},
        "done": {"type": "draft", "text": "{count.all}"},
    }
    edges = [("count", "count", {"when": "count > 0", "limit": 5}), ("count", "done")]
    talk = Conversation(tree_task(nodes, *edges), Replies(), language="en")
    for count in (2, 2, 3):
        assert (await give(talk, count=count)).message == "How many?"
    assert (await give(talk, count=0)).draft.split() == ["2", "2", "3", "0"]


HOW_MUCH = {"type": "question", "text": "How much?", "expects": {"type": "number"}}


async def test_a_number_that_is_written_another_way_makes_no_call_again():
    pay = {"type": "tool", "tool": "pay", "arguments": {"amount": "{amount}"}}
    nodes = {"amount": HOW_MUCH, "pay": pay, "note": {"type": "question", "text": "Note?"}}
    task = tree_task(nodes | {"receipt": {"type": "draft", "text": "{note}"}})
    talk = Conversation(task, Replies(), [make_tool("pay", {"amount": {"type": "number"}})], language="en")
    assert (await give(talk, amount=Decimal("5.0"))).tool == "pay"
    await talk.decide("succeeded", "paid")
    reply = await give(talk, amount=5, note="Thanks")
    assert (reply.tool, reply.draft) == (None, "Thanks")


async def test_a_confirmation_is_asked_for_again_after_its_value_has_changed():
    nodes = {"amount": HOW_MUCH, "sure": {"type": "question", "text": "Do you accept {amount}?"}}
    talk = Conversation(tree_task(nodes | {"note": {"type": "draft", "text": "{sure}"}}), Replies(), language="en")
    await give(talk, amount=5)
    await talk.say("yes")
    assert (await give(talk, amount=5000)).message == "Do you accept 5000?"
