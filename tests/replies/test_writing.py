import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from errandry.replies.tags import parse
from errandry.replies.tags.writing import TagWriter, escape
from tests.support.chunkings import PIECES, cut

TEXTS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(["question", "message"]), TEXTS, TEXTS, TEXTS, st.lists(st.integers(0, 200), max_size=20))
def test_streamed_text_stays_in_its_field_to_the_letter(kind, message, title, draft, places):
    parts = []
    writer = TagWriter(parts.append)
    for field, text in ((getattr(writer, kind), message), (writer.title, title), (writer.draft, draft)):
        with field() as write:
            for chunk in cut(text, places):
                write(chunk)
    reply = parse("".join(parts))
    assert (reply.message, reply.title, reply.draft) == (message.strip(), title.strip(), draft.strip())
    assert (reply.complete, reply.tool, reply.flags, reply.language) == (True, None, {}, None)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.dictionaries(TEXTS, TEXTS, max_size=2), TEXTS)
def test_a_call_reads_back(arguments, explanation):
    parts = []
    TagWriter(parts.append).tool("search", arguments, explanation)
    reply = parse("".join(parts))
    assert (reply.tool, reply.arguments, reply.message) == ("search", arguments, explanation.strip())


def test_flags_are_summed_up():
    parts = []
    writer = TagWriter(parts.append)
    writer.language("fr")
    writer.flags({"day": True, "place": False})
    reply = parse("".join(parts))
    assert reply.language == "fr"
    assert reply.flags == {"missing_day": "yes", "missing_place": "no", "missing_primary_info": "yes"}


def test_a_field_that_breaks_off_is_left_open():
    parts = []
    with pytest.raises(ConnectionError), TagWriter(parts.append).draft() as write:
        write("Dear te</execution>")
        raise ConnectionError
    assert not parse("".join(parts)).complete


def test_harmless_brackets_are_left_alone():
    assert escape("x < 3, <b>bold</b> </draft>") == "x < 3, <b>bold</b> <lt/>/draft>"
