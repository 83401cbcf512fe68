"""Values that are in doubt, corrected or refused, over several turns."""

import pytest

from errandry.conversation.calls import Completion
from errandry.conversation.context import User
from tests.support.talks import FakeModel, Talk, make_task, make_tool

COUNT, AMOUNT = {"type": "integer"}, {"type": "number"}


async def asked_after_a_draft():
    talk = Talk(make_task({"people": COUNT}), FakeModel())
    await talk.say("A table for 2 people please", {"people": 2})
    reply = await talk.say("Make it me and 3 friends, outside", {"people": 4, "intent": "change"})
    assert reply.message.endswith("Do you mean 4?")
    return talk


async def test_a_correction_that_is_confirmed_changes_the_draft():
    talk = await asked_after_a_draft()
    assert (await talk.say("yes", {"intent": "accept"})).outcome == "draft" and talk.context.facts == {"people": 4}
    assert "Make it me and 3 friends, outside\nPeople: 4" in talk.model.prompt


async def test_a_correction_that_is_refused_is_asked_for():
    talk = await asked_after_a_draft()
    assert (await talk.say("no", {"intent": "refuse"})).outcome == "question"
    assert (await talk.say("5", {"people": 5})).outcome == "draft" and talk.context.facts == {"people": 5}


@pytest.mark.parametrize(
    ("text", "reads", "offered"),
    [("It is just me now", {"people": 1}, 1), ("Make both 6", {"people": 6, "dogs": 6, "field": "dogs"}, 6)],
)
async def test_a_correction_that_cannot_be_checked_does_not_leave_the_old_value(text, reads, offered):
    talk = Talk(make_task({"people": COUNT, "dogs": COUNT, "name": {}}), FakeModel())
    await talk.say("We are 4 people with 2 dogs", {"people": 4, "dogs": 2})
    assert (await talk.say(text, reads)).message.endswith(f"Do you mean {offered}?")
    assert "people" not in talk.context.facts


async def test_an_optional_argument_can_be_corrected_to_its_default():
    tool = make_tool("ship", {"town": {"type": "string"}}, {"insured": {"type": "boolean", "default": False}})
    talk = Talk(make_task({"town": {}}, [tool]), FakeModel(), [tool])
    await talk.say("Ship it insured to Leeds", {"town": "Leeds", "insured": True})
    reply = await talk.say("To York, and it should never be insured", {"town": "York", "insured": False})
    assert reply.arguments == {"town": "York", "insured": False}


@pytest.mark.parametrize("fact", [{"pattern": "^[0-9]+$"}, {"type": "date"}])
async def test_a_typed_fact_can_be_declined_in_words_that_the_model_copies(fact):
    talk = Talk(make_task({"it": fact}), FakeModel())
    await talk.say("I need a repair in my home")
    assert (await talk.say("I don't know", {"it": "I don't know", "intent": "skip"})).outcome == "draft"


async def test_a_refused_value_is_not_offered_again():
    talk = Talk(make_task({"trade": {"choices": ["plumber", "joiner"]}}), FakeModel(trade="plumber", intent="refuse"))
    assert (await talk.say("Something is broken in my kitchen")).message.endswith("Do you mean plumber?")
    assert (await talk.say("no")).message.endswith("The choices are: plumber, joiner.")


async def test_an_answer_to_the_last_question_is_still_offered():
    talk = Talk(make_task({"people": COUNT}), FakeModel())
    await talk.say("I would like a table please")
    await talk.say("hmm")
    assert (await talk.say("me and 3 friends", {"people": 4})).message.endswith("Do you mean 4?")


@pytest.mark.parametrize(
    ("fact", "text", "read", "offered"),
    [
        (AMOUNT, "1.200 euros", 1.2, 1200),
        (AMOUNT, "It was minus five degrees outside", "minus five", 5),
        (AMOUNT, "It costs 3 grand in all I think", "3 grand", 3),
        ({"choices": ["Plan A", "Plan B"]}, "Which plan should I take then", "Plan B", "Plan B"),
    ],
)
async def test_a_value_that_the_words_do_not_settle_is_not_stored(fact, text, read, offered):
    talk = Talk(make_task({"it": fact}), FakeModel(it=read))
    assert (await talk.say(text)).message.endswith(f"Do you mean {offered}?") and talk.context.facts == {}


class Copier(FakeModel):
    """Copies the user's words wherever the schema lets it."""

    async def __call__(self, request, on_text=None):
        may_copy = "string" in request.schema["properties"]["it"]["type"]
        return Completion('{"it": "two dozen"}' if may_copy else '{"it": 24}', "stop")


async def test_a_number_that_is_copied_with_other_words_is_asked_for_in_digits():
    reply = await Talk(make_task({"it": COUNT}), Copier()).say("I would like two dozen of them")
    assert reply.message.endswith("Do you mean 24?")


@pytest.mark.parametrize(("fact", "number"), [(COUNT, "1e999"), (AMOUNT, "12e4567"), ({}, "9" * 5000)], ids=range(3))
async def test_a_number_of_any_size_gets_a_question(fact, number):
    talk = Talk(make_task({"it": fact}), FakeModel())
    talk.model.raw = f'{{"it": {number}}}'
    assert (await talk.say("I want 3 of them")).outcome == "question"


@pytest.mark.parametrize(("lines", "read"), [(60, str.lower), (600, lambda _: "First the pump broke ... we went home")])
async def test_a_long_passage_is_kept_whole(lines, read):
    text = f"First the pump broke. {' '.join(f'Line {n} of the log shows a leak.' for n in range(lines))} We went home"
    talk = Talk(make_task({"fault": {}}), FakeModel(fault=read(text)))
    await talk.say(text)
    assert talk.context.facts == {"fault": text}


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({"format": "date-time"}, "7 March 2031 at 3pm EST", "2031-03-07T15:00:00-05:00"),
        ({"format": "date-time"}, "7 March 2031 at 3pm", "2031-03-07T15:00:00+01:00"),
        ({"description": "As DD/MM/YYYY"}, "03/07/2031", "03/07/2031"),
    ],
)
async def test_a_stated_zone_or_layout_wins_over_the_user_s_own(schema, text, value):
    tool, user = (
        make_tool("book", {"at": {"type": "string", **schema}}),
        User(timezone="Europe/Berlin", language="en-US"),
    )
    talk = Talk(make_task({}, [tool]), FakeModel(at=text, day="2031-03-07", time="15:00"), [tool], user=user)
    assert (await talk.say(f"Book the call for {text} please")).arguments == {"at": value}


@pytest.mark.parametrize(
    ("language", "question"),
    [("en", "Do you mean Thursday, March 6, 2031?"), ("de", "Meinen Sie Donnerstag, 6. März 2031?")],
)
async def test_a_day_is_offered_with_its_weekday_and_stored_as_a_date(language, question):
    talk = Talk(make_task({"when": {"type": "date"}}), FakeModel(), language=language)
    assert (await talk.say("asap", {"when": "asap", "day": "today + 1 day"})).message.endswith(question)
    await talk.say("ok")
    assert talk.context.facts == {"when": "2031-03-06"}
