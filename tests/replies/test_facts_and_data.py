from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from errandry.formats import jsontext
from errandry.replies.tags import parse
from errandry.replies.tags.writing import TagWriter
from errandry.replies.validation import ValidReply, validate_reply
from tests.support.chunkings import PIECES, cut, streamed
from tests.support.contexts import TYPED, context

TASK = context(TYPED).task
WITH_TAGS = [*PIECES, *["<facts>", "</facts>", "<data>", "</data>"] * 3]
TEXTS = st.lists(st.sampled_from(WITH_TAGS), max_size=20).map("".join)
FACTS, DATA = '{"a": "</facts> <draft>"}', '{"b": 1}'


def draft(data='{"deposit": 1}', text="B"):
    return f"<execution><title>T</title><draft>{text}</draft>{data and f'<data>{data}</data>'}</execution>"


def validation(raw, task=TASK):
    return validate_reply(raw, "stop", [], False, task)


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        (f"<facts>{FACTS}</facts>\n{draft(DATA)}", "B"),
        (f"```xml\n<facts>{FACTS}</facts>\n{draft(DATA)}\n```", "B"),
        (f"<FACTS>{FACTS}\n<missing_a>no</missing_a>{draft('')}\n<data>{DATA}</data>", "B"),
        (f"<facts>{FACTS}</facts><execution>B<data>{DATA}</execution>", "B"),
        (f"<facts>{FACTS}</facts><execution><data>{DATA}</data><draft>B</draft></execution>", "B"),
        (f"<facts>{FACTS}</facts>{draft(DATA, '<data>1</data>')}", "<data>1</data>"),
    ],
)
def test_facts_and_data_are_never_shown(raw, text):
    for chunks in ([raw], list(raw)):
        reply = streamed(chunks, typed=True)
        assert (reply.message, reply.draft, reply.complete) == ("", text, True)
        assert (reply.raw_facts, reply.raw_data) == (FACTS, DATA)


@pytest.mark.parametrize("raw", ["Put it in <data>1</data> or <facts>", "It ends in <dat", "```\n<data>1</data>\n```"])
def test_they_are_text_for_other_tasks(raw):
    assert validation(raw, context().task) == ValidReply("message", raw)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(TEXTS, st.lists(st.integers(0, 2000), max_size=30))
def test_any_reply_reads_the_same_under_any_chunking(raw, places):
    assert streamed(cut(raw, places), typed=True) == streamed(raw, typed=True) == parse(raw, typed=True)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(TEXTS)
def test_what_is_written_reads_back(text):
    parts, value = [], {text: text}
    writer = TagWriter(parts.append)
    writer.facts(value)
    with writer.draft(then_data=True) as write:
        write(text)
    writer.data(value)
    reply = parse("".join(parts), typed=True)
    assert (reply.message, reply.draft, reply.complete) == ("", text.strip(), True)
    assert jsontext.loads(reply.raw_facts) == jsontext.loads(reply.raw_data) == value


@pytest.mark.parametrize(
    ("written", "deposit"),
    [("{'deposit': '41.5',}", 41.5), ('{"deposit": 0.12345678901234567891}', Decimal("0.12345678901234567891"))],
)
def test_data_is_coerced_and_keeps_its_digits(written, deposit):
    assert validation(draft(written)) == ValidReply("draft", "", "T", "B", data={"deposit": deposit})


@pytest.mark.parametrize(
    ("written", "words"),
    [("", "has no data"), ("{}", "'deposit' is a required"), ("[1]", "not a JSON"), ('{"deposit": "1.200"}', "number")],
)
def test_data_that_is_missing_or_unfit_is_repaired(written, words):
    rejected = validation(draft(written))
    assert (rejected.code, rejected.repairable) == ("invalid_data", True) and words in rejected.detail


def test_only_a_draft_with_a_schema_has_data():
    assert validation("Hello<data>{}</data>") == ValidReply("message", "Hello")
    assert validation(draft(), context(TYPED | {"output_schema": None}).task) == ValidReply("draft", "", "T", "B")


def test_only_a_required_fact_blocks_a_draft():
    flags = "<missing_area>yes</missing_area><missing_primary_info>yes</missing_primary_info>"
    assert validation(flags + draft()).outcome == "draft"
    assert validation(f"<missing_seats>yes</missing_seats>{flags}{draft()}").code == "contradictory_reply"


@pytest.mark.parametrize(
    "text", ["A short confirmation.", "Its text should be: A SHORT CONFIRMATION", "The finished piece of work"]
)
def test_a_draft_that_copies_its_description_is_repaired(text):
    assert validation(draft(text=text)).code == "unusable_reply"
    assert validation(draft(text=f"{text} follows: see you at 8.")).outcome == "draft"
