"""Facts that code extracts when the model finds none, and the model's answers that code rejects."""

from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from errandry.formats.languages import detect
from errandry.strategies.guided.dates import resolve_date, resolve_time
from errandry.strategies.guided.slots import make_slot
from errandry.strategies.numbers import number_in
from tests.support.talks import FakeModel, Talk, make_task, make_tool

FERRY = {
    "from_port": "Town where the crossing starts",
    "to_port": "Town where the crossing ends",
    "outward": "Date of departure",
    "back": "Date of return",
    "hour": "Time of departure",
    "cabins": "Number of cabins",
    "passengers": "Number of passengers",
    "vehicle": "Type of vehicle",
}


async def facts(*texts: str, **copied: str) -> dict[str, str]:
    talk = Talk(make_task(FERRY), FakeModel(**copied))
    for index, text in enumerate(texts):
        talk.add("assistant" if index % 2 else "user", text)
    await talk.answer()
    return talk.context.state["guided"].get("facts", {})


@pytest.mark.parametrize(
    ("texts", "found"),
    [
        (["From Hull to Rotterdam"], {"from_port": "Hull", "to_port": "Rotterdam"}),
        (["to Portland, ME on the 3rd"], {"to_port": "Portland, ME", "outward": "the 3rd"}),
        (["Back on 9 May, leaving 2 May at 6:30 pm"], {"back": "9 May", "outward": "2 May", "hour": "6:30 pm"}),
        (["Friday. Sorry, make that Sunday"], {"outward": "Sunday"}),
        (["Go on the 2nd of May and return it on 9 May"], {"outward": "the 2nd of May", "back": "9 May"}),
        (["A crossing", "What time?", "Let's say 7"], {"hour": "7"}),
        (["from 25 Mill Road"], {"from_port": "25 Mill Road"}),
        (["two cabins for the five of us"], {"cabins": "two", "passengers": "five"}),
        (["a one way crossing with 3 dogs"], {}),
        (["A crossing", "Until when?", "next Friday"], {"back": "next Friday"}),
        (["A crossing", "How many passengers?", "I need six"], {"passengers": "six"}),
        (["A crossing", "What kind of vehicle?", "It is a camper van"], {"vehicle": "camper van"}),
        (["Je pars de Calais le 3 mai à 14h30"], {"from_port": "Calais", "outward": "3 mai", "hour": "14h30"}),
        (["Quiero ir a Palma mañana a las 9"], {"to_port": "Palma", "outward": "mañana", "hour": "las 9"}),
        (["I may go once the weather is good"], {}),
    ],
)
async def test_code_finds_what_it_can_be_sure_of(texts, found):
    assert await facts(*texts) == found


@pytest.mark.parametrize(
    ("text", "copied", "found"),
    [
        ("with my old motorbike", {"vehicle": "a motorbike"}, {"vehicle": "motorbike"}),
        ("with a big vehicle", {"vehicle": "vehicle"}, {}),
        ("a crossing on Friday, cheaply", {"vehicle": "Friday", "to_port": "Friday"}, {"outward": "Friday"}),
        ("a crossing from hull", {"to_port": "Hull"}, {"from_port": "hull"}),
        ("with 3 dogs", {"cabins": "3"}, {}),
    ],
)
async def test_a_model_s_answer_is_checked_against_the_user_s_words(text, copied, found):
    assert await facts(text, **copied) == found


@pytest.mark.parametrize(
    ("name", "description", "kind"),
    [
        ("dob", "Date of birth", "date"),
        ("phone", "The user's phone number", "text"),
        ("order", "The number of the order", "text"),
        ("range", "The price range", "text"),
        ("pickupTime", "", "time"),
        ("place", "Name of the city", "place"),
        ("slot", "When the user is free", "moment"),
        ("call_to_action", "The follow-up that the user expects", "plan"),
        ("convives", "Nombre de personnes", "count"),
    ],
)
def test_kinds(name, description, kind):
    assert make_slot(name, description).kind == kind


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("Wednesday", "2031-03-12"),
        ("Friday next week", "2031-03-14"),
        ("the 2nd", "2031-04-02"),
        ("March 5th, 2033", "2033-03-05"),
        ("1er avril", "2031-04-01"),
        ("pasado mañana", "2031-03-07"),
        ("in two weeks", "2031-03-19"),
        ("25/12", "2031-12-25"),
        ("31 February", "None"),
        ("next month", "None"),
    ],
)
def test_dates(text, day):
    assert str(resolve_date(text, date(2031, 3, 5), month_first=True)) == day


@pytest.mark.parametrize(
    ("text", "hour"),
    [
        ("12 am", "00:00"),
        ("half past 4 in the afternoon", "16:30"),
        ("9h05", "09:05"),
        ("noon", "12:00"),
        ("31:00", None),
    ],
)
def test_times(text, hour):
    found = resolve_time(text)
    assert (found and f"{found:%H:%M}") == hour


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("1 200,50 €", 1200.5),
        ("12k", 12000),
        ("two hundred and five", 205),
        ("dix-sept", 17),
        ("-4", -4),
        ("many", None),
    ],
)
def test_numbers(text, number):
    assert number_in(text) == number


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Los Angeles", None),
        ("Ride a bus to Los Angeles or LA", "en"),
        ("42", None),
        ("Vorrei scrivere una mail per il capo", "it"),
        ("メールを書いて", "ja"),
    ],
)
def test_languages(text, language):
    assert detect(text) == language


PIECES = [
    "from",
    "to",
    "Hull",
    "the 31st",
    "99:99",
    "one",
    "no",
    "İß",
    "?",
    "\n",
    ",",
    "<draft>",
    "{{x}}",
    "à",
    "la",
    "0/0",
]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=8).map(" ".join), max_size=5))
async def test_any_text_gets_a_reply_that_passes_validation(texts):
    tool = make_tool("book", {"outward": {"type": "string", "format": "date"}, "cabins": {"type": "integer"}})
    talk = Talk(make_task(FERRY, [tool]), FakeModel(**dict.fromkeys(FERRY, " ".join(texts)[:20])), [tool])
    for text in texts:
        assert (await talk.say(text)).outcome in ("question", "approval", "message", "draft")


def test_the_letters_in_an_id_do_not_choose_the_language():
    assert detect("The export crashes 4de1d27a9") is None
