"""The reader: what counts of a model's answer."""

from datetime import UTC, datetime

import pytest

from errandry.conversation.calls import Completion
from errandry.conversation.context import Entry, TurnContext
from errandry.errors import ErrandryError
from errandry.strategies import phrases
from errandry.strategies.reading.checks import Reading
from errandry.strategies.reading.facts import read_facts
from errandry.strategies.reading.intents import read_intent
from errandry.strategies.reading.quotes import find_quote
from errandry.strategies.voice import Voice
from errandry.tasks.facts import task_facts
from tests.support.talks import FakeModel, make_task

NOW = datetime(2031, 3, 5, 9, 30, tzinfo=UTC)  # A Wednesday.


async def read(model, text, fact=None, language="en"):
    task, talk = make_task({"it": fact or {}}), [Entry("user", text)]
    return (await read_facts(model, TurnContext(task, talk, NOW, ""), task_facts(task, ()), talk, language)).get("it")


def answering(raw):
    model = FakeModel()
    model.raw = raw
    return model


@pytest.mark.parametrize(
    ("quote", "text", "found"),
    [
        ("U.S.", "I live in the U.S. now", "U.S."),
        ("12th March", "on the 12th of March, please", "12th of March"),
        ("cafe du nord", "at the Café du Nord", "Café du Nord"),
        ("+49 30 1234", "call +49 30 1234.", "+49 30 1234"),
        ("東京", "明日東京へ行く", "東京"),
        (
            "It leaks ... very loud",
            "Hi. It leaks, it shakes and it is very loud. Bye",
            "It leaks, it shakes and it is very loud",
        ),
        ("Christopher Li", "for Christopher Lee, please", "Christopher Lee"),
        ("Atlanta, GA", "to Atlanta going by bus", "Atlanta"),
        ("maria.gonzalez@example.com", "to maria.gonzalez@example.de now", "maria.gonzalez@example.de"),
        ("Ann", "the annual one", None),
        ("parking", "by the parks", None),
        ("printing", "a print, please", None),
        ("2", "we are 25", None),
        ("13th March", "on the 12th of March", None),
        ("New York", "something new", None),
        ("", "anything", None),
    ],
)
def test_a_quote_is_found_in_the_user_s_spelling(quote, text, found):
    assert find_quote(quote, [text]) == found


@pytest.mark.parametrize(
    ("text", "language", "raw", "value"),
    [
        ("La cuenta es de 1.200 euros", "es", "1200", 1200),
        ("La cuenta es de 1.200 euros", "es", "1.200", 1200),
        ("La cuenta es de 1.200 euros", "es", '"1.200 €"', 1200),
        ("It cost $2 million", "en", "2000000", 2_000_000),
        ("quatre-vingt-dix", "fr", "90", 90),
    ],
)
async def test_a_number_counts_where_the_library_reads_it_too(text, language, raw, value):
    assert await read(answering(f'{{"it": {raw}}}'), text, {"type": "number"}, language) == Reading(value)


@pytest.mark.parametrize(
    ("text", "language", "wrong", "offered"),
    [
        ("1.200 euros", "es", 1.2, 1200),
        ("$2 million", "en", 2, 2_000_000),
        ("quatre-vingt-dix", "fr", 34, 90),
        ("3 hours", "en", 180, 180),
    ],
)
async def test_a_number_that_the_library_reads_differently_is_never_sure(text, language, wrong, offered):
    reading = await read(FakeModel(it=wrong), text, {"type": "number"}, language)
    assert reading == Reading(offered, "doubtful", is_disputed=offered != wrong * 1000 and offered != wrong * 1_000_000)


@pytest.mark.parametrize(
    ("kind", "text", "meaning", "reading"),
    [
        ("date", "two weeks from Friday", "Friday + 2 weeks", Reading("2031-03-21")),
        ("date", "two weeks from Friday", "Friday", Reading("2031-03-07", "doubtful", is_disputed=True)),
        ("date", "Friday", None, Reading("Friday", "unfit")),
        ("time", "2 at night", "02:00", Reading("02:00")),
        ("time", "2 at night", "22:00", Reading("02:00", "doubtful", is_disputed=True)),
        ("time", "at 7", "20:00", Reading("20:00", "doubtful", is_disputed=True)),
        ("time", "half past ten at night", "22:30", Reading("22:30", "doubtful", is_disputed=True)),
    ],
)
async def test_code_works_out_a_date_or_a_time_from_its_meaning(kind, text, meaning, reading):
    assert await read(FakeModel(it=text, day=meaning, time=meaning), text, {"type": kind}) == reading


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("Please come two weeks from Friday", "doubtful"),
        ("I need it the day before Friday", "doubtful"),
        ("Friday in three weeks would do", "doubtful"),
        ("It has leaked for weeks. Come Friday", "sure"),
        ("Come on Friday, since it has leaked for weeks", "sure"),
    ],
)
async def test_a_day_is_confirmed_if_the_model_may_have_left_out_a_period_beside_it(text, status):
    reading = await read(FakeModel(it="Friday", day="Friday"), text, {"type": "date"})
    assert (reading.value, reading.status) == ("2031-03-07", status)


@pytest.mark.parametrize(
    ("text", "claim", "reading"),
    [
        ("me and 3 friends", 4, Reading(4, "doubtful")),
        ("3 tickets", 4, Reading(4, "doubtful")),
        ("2 adults and 3 children", 5, Reading(5, "doubtful")),
        ("a table, please", 1, None),
    ],
)
async def test_a_count_may_be_a_sum_that_the_user_confirms_but_is_never_made_up(text, claim, reading):
    assert await read(FakeModel(it=claim), text, {"type": "integer"}) == reading


async def test_a_number_that_is_part_of_another_value_is_not_taken_twice():
    task, talk = make_task({"time": {}, "people": {"type": "integer"}}), [Entry("user", "Is 6:15 free?")]
    model, context = FakeModel(time="6:15", people=6), TurnContext(task, talk, NOW, "")
    assert await read_facts(model, context, task_facts(task, ()), talk, "en") == {"time": Reading("6:15")}


@pytest.mark.parametrize(
    "raw", ['Sure!\n```json\n{"it": "ramen"}\n```', "{'it': 'Ramen',}", '{"it": "ramen", "other": "no']
)
async def test_answers_that_ignore_the_schema_are_read(raw):
    assert await read(answering(raw), "I fancy ramen") == Reading("ramen")


@pytest.mark.parametrize(
    "raw", ["[1, 2]", "{{{{", '{"it": {"a": []}}', "I cannot help.", "{" + "[" * 5000, '{"it": true}', '{"it": "ram']
)
async def test_answers_that_make_no_sense_give_nothing(raw):
    assert await read(answering(raw), "I fancy ramen") is None


class Reasoner(FakeModel):
    needs = 500

    async def __call__(self, request, on_text=None):
        return (
            await super().__call__(request) if (request.max_tokens or 1000) > self.needs else Completion("", "length")
        )


async def test_a_model_that_reasons_first_gets_more_room():
    model = Reasoner(it="ramen")
    assert await read(model, "I fancy ramen") == Reading("ramen")
    model.needs = 2000
    with pytest.raises(ErrandryError, match="output limit"):
        await read(model, "I fancy ramen")


@pytest.mark.parametrize(
    ("message", "answer", "intent", "calls"),
    [("Ok!", None, "accept", 0), ("ok?", "accept", "question", 1), ("Fine", "maybe", "other", 1)],
)
async def test_only_a_clear_yes_is_acceptance(message, answer, intent, calls):
    model = FakeModel(intent=answer)
    assert (await read_intent(model, "Is this right?", message), len(model.requests)) == (intent, calls)


@pytest.mark.parametrize(
    ("translation", "said"),
    [
        ("Ik wil {tool} gebruiken.", "Ik wil {x} gebruiken."),
        ("Ik wil {gereedschap} gebruiken.", "I would like to use {x}."),
        ("{tool.__class__} {", "I would like to use {x}."),
    ],
)
async def test_a_translation_must_keep_its_placeholders(translation, said):
    assert await Voice(FakeModel(translation=translation), "nl").say(phrases.PROPOSAL, tool="{x}") == said
