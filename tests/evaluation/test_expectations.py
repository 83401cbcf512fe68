"""What a case may expect of facts, data and language."""

import pytest

from errandry.errors import ErrandryError
from errandry.evaluation.cases import load_cases
from errandry.evaluation.checks import checks
from errandry.replies.validation import ValidReply
from errandry.tasks.loading import parse_task
from tests.support.contexts import BOOK_TABLE, TYPED

FACTS = {"seats": 2, "Day of visit": "2031-03-05"}
GERMAN = "Wir haben den Tisch für Sie reserviert und freuen uns auf Ihren Besuch."


@pytest.fixture
def expectation(tmp_path):
    def load(written, task=BOOK_TABLE | TYPED):
        path = tmp_path / "cases.yaml"
        path.write_text(f"- id: it\n  messages: [{{role: user, text: Hi}}]\n  expect:\n    {written}\n")
        return load_cases(path, parse_task(task))[0].expect

    return load


@pytest.mark.parametrize(
    ("written", "passed"),
    [
        ("facts: {seats: 2, Day of visit: 2031-03-05, area: null}", [True, True, True]),
        ("facts: {seats: 3, Day of visit: null, area: inside}", [False, False, False]),
        ("facts: {seats: {any_of: [two, 2]}, area: {any_of: [inside, null]}}", [True, True]),
        ("data: {deposit: 12.50}", [True]),
        ("data: {deposit: {any_of: [12, 13]}}", [False]),
        ("language: de-AT", [True]),
        ("language: no", [False]),
    ],
)
def test_checks(expectation, written, passed):
    reply = ValidReply("draft", "Here is the text that you asked for.", draft=GERMAN, data={"deposit": 12.5})
    assert [check.passed for check in checks(expectation(written), reply, [], FACTS)] == passed


def test_a_text_too_short_to_tell_is_not_counted(expectation):
    assert list(checks(expectation("language: de"), ValidReply("question", "Where?"), [], {})) == []


@pytest.mark.parametrize("written", ["language: de", "facts: {area: null}", "data: {deposit: 1}"])
def test_a_failed_turn_fails_them(expectation, written):
    assert [check.passed for check in checks(expectation(written), None, [], {})] == [False]


@pytest.mark.parametrize(
    ("written", "place", "words"),
    [
        ("facts: {seat: 2}", "facts.seat", "Did you mean 'seats'?"),
        ("facts: {seats: '2'}", "facts.seats", "is not of type 'integer'"),
        ("facts: {seats: 9}", "facts.seats", "greater than the maximum"),
        ("facts: {Day of visit: Friday}", "Day of visit", "can never hold"),
        ("facts: {area: {any_of: [roof, cellar]}}", "facts.area", "is not one of"),
        ("facts: {area: {any_of: []}}", "facts.area", "any_of is empty"),
        ("{facts: {seats: 2}, missing: [seats]}", "facts.seats", "also expected to be missing"),
        ("data: {deposti: 1}", "data.deposti", "Did you mean 'deposit'?"),
        ("data: {deposit: much}", "data.deposit", "is not of type 'number'"),
        ("data: {deposit: null}", "data.deposit", "can never hold"),
        ("{data: {deposit: 1}, outcome: question}", "data", "comes with a draft"),
        ("language: German", "language", "is not a language code"),
        ("language: nb", "language", "not a language that can be detected"),
    ],
)
def test_what_can_never_hold_is_refused_with_its_place(expectation, written, place, words):
    with pytest.raises(ErrandryError) as refusal:
        expectation(written)
    assert all(part in refusal.value.detail for part in ("cases.yaml:4: ", place, words))


def test_data_needs_a_schema_which_may_allow_other_fields(expectation):
    with pytest.raises(ErrandryError, match="needs a task with an output_schema"):
        expectation("data: {deposit: 1}", BOOK_TABLE)
    schema = TYPED["output_schema"] | {"additionalProperties": True}
    assert expectation("data: {tip: 1}", BOOK_TABLE | {"output_schema": schema}).data == {"tip": 1}
