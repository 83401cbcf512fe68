"""The second calls about a value that is in doubt."""

import pytest

from errandry.conversation.context import Entry, TurnContext
from errandry.strategies.reading.checks import Reading
from errandry.strategies.reading.facts import read_facts
from errandry.tasks.facts import task_facts
from tests.support.talks import NOW, FakeModel, Talk, make_task, make_tool

COUNT = {"type": "integer"}


async def read(facts, text, model, language="en"):
    task, talk = make_task(facts), [Entry("user", text)]
    return await read_facts(model, TurnContext(task, talk, NOW, ""), task_facts(task, ()), talk, language)


@pytest.mark.parametrize(
    ("field", "kept"), [("hens", {"hens"}), ("ducks", {"ducks"}), ("other", set()), (None, {"hens", "ducks"})]
)
async def test_a_number_that_was_said_once_fills_one_fact(field, kept):
    model = FakeModel(hens=4, ducks=4, field=field)
    assert await read({"hens": COUNT, "ducks": COUNT}, "I keep four hens", model) == dict.fromkeys(kept, Reading(4))


async def test_a_number_that_was_said_twice_fills_two_with_no_second_call():
    model = FakeModel(hens=4, ducks=4, field="hens")
    found = await read({"hens": COUNT, "ducks": COUNT}, "4 hens and four ducks", model)
    assert (found, len(model.requests)) == ({"hens": Reading(4), "ducks": Reading(4)}, 1)


async def test_a_passage_may_hold_another_fact():
    model = FakeModel(who="Ana", fault="Ana says that the pump leaks", field="who")
    found = await read({"who": {}, "fault": {}}, "Well, Ana says that the pump leaks", model)
    assert (set(found), len(model.requests)) == ({"who", "fault"}, 1)


@pytest.mark.parametrize(("field", "kept"), [("other", set()), ("town", {"town"})])
async def test_a_copy_of_the_whole_request_is_checked(field, kept):
    model = FakeModel(town="I need a plumber", field=field)
    assert set(await read({"town": {}, "hour": {}}, "I need a plumber.", model)) == kept


@pytest.mark.parametrize(
    ("claim", "words", "field", "reading"),
    [
        ("crowns", "Kronen", "it", Reading("Kronen")),
        ("SEK", "Kronen", "it", Reading("SEK", "doubtful")),
        ("crowns", "Kronen", "other", None),
        ("crowns", "Dukaten", "it", None),
        ("crowns", None, "it", None),
    ],
)
async def test_a_translated_value_is_traced_to_the_user_s_words(claim, words, field, reading):
    model = FakeModel(it=claim, words=words, field=field)
    assert (await read({"it": {}}, "Ich zahle in Kronen.", model, "de")).get("it") == reading
    assert {"Kronen", "in Kronen", None} <= set(model.requests[1].schema["properties"]["words"]["enum"])


@pytest.mark.parametrize(("fact", "value"), [({}, "domani"), ({"type": "date"}, "2031-03-06")])
async def test_a_day_that_was_said_in_passing_is_offered(fact, value):
    model = FakeModel(field="when", day="today + 1 day")
    assert await read({"when": fact}, "Siete aperti domani?", model, "it") == {"when": Reading(value, "doubtful")}
    assert await read({"when": fact}, "Siete aperti domani?", FakeModel(field="other"), "it") == {}
    assert await read({"when": fact}, "Non domani", FakeModel(field="when", day=None), "it") == {}


@pytest.mark.parametrize(
    ("text", "reads", "value"),
    [
        ("Are you open tomorrow?", {"field": "it", "day": "today + 1 day"}, "tomorrow"),
        ("It is for me and 3 friends", {"it": 4}, "4"),
    ],
)
async def test_an_offered_text_becomes_a_fact_once_the_user_agrees(text, reads, value):
    talk = Talk(make_task({"it": {}}), FakeModel())
    assert (await talk.say(text, reads)).message.endswith(f"Do you mean {value}?") and talk.context.facts == {}
    assert (await talk.say("yes", {"intent": "accept"})).outcome == "draft" and talk.context.facts == {"it": value}


@pytest.mark.parametrize(
    ("description", "value"),
    [
        ("The day, as YYYY-MM-DD.", "2031-03-07"),
        ("The day (dd/mm/yyyy)", "07/03/2031"),
        ("In the format 'YYYY-MM-DDTHH:MM:SS'", "2031-03-07T16:00:00"),
        ("As YYYY-MM-DD HH:mm", "2031-03-07 16:00"),
        ("As YYYY-MM-DDTHH:MM:SSZ", "Friday at 4pm"),
        ("As YYYY-MM-DD or DD.MM.YYYY", "Friday at 4pm"),
    ],
)
async def test_a_date_takes_the_layout_that_its_description_gives(description, value):
    model = FakeModel(it="Friday at 4pm", day="Friday", time="16:00")
    tool = make_tool("book", {"it": {"type": "string", "description": description}})
    assert (await Talk(make_task({}, [tool]), model, [tool]).say("Come on Friday at 4pm")).arguments == {"it": value}


@pytest.mark.parametrize(("answer", "language"), [("German", "de"), ("Polish", None), ("unclear", None)])
async def test_a_short_opening_has_the_language_that_the_library_and_the_model_both_name(answer, language):
    talk = Talk(make_task({"it": {}}), FakeModel(language=answer))
    assert (await talk.say("Wie spät?")).language == language
