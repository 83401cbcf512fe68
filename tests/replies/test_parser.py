import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from errandry.replies.tags import Delta, TagParser, parse
from tests.support.chunkings import PIECES, cut, records, streamed

CASES = records("tag-cases.jsonl")
CUTS = st.lists(st.integers(0, 2000), max_size=30)
CONTROL = re.compile(
    r"</?(missing_|user_language|ask_user|need_tool|tool_|execution|title|draft|think)|\{(if |else|endif)", re.I
)
LONG = "A sentence of the draft. " * 5


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_known_cases_whole_by_character_and_cut_anywhere(case):
    raw = case["reply"]
    expected = {key: value for key, value in case.items() if key not in ("name", "reply")}
    for chunks in ([raw], list(raw), *(cut(raw, [place]) for place in range(len(raw)))):
        reply = streamed(chunks)
        assert {key: getattr(reply, key) for key in expected} == expected


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(CASES), CUTS)
def test_known_cases_under_any_chunking(case, places):
    assert streamed(cut(case["reply"], places)) == parse(case["reply"])


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), CUTS)
def test_any_reply_reads_the_same_under_any_chunking(raw, places):
    assert streamed(cut(raw, places)) == streamed(raw) == streamed([raw])


def test_small_models_leak_no_control_tag_wherever_they_are_cut_off():
    recorded = records("small-model-replies.jsonl")
    assert len(recorded) == 58
    for record in recorded:
        chunks = [record["prefill"] or "", *record["chunks"]]
        assert streamed(chunks) == streamed("".join(chunks))
        for end in range(len(chunks), 0, -3):
            reply = parse("".join(chunks[:end]))
            assert not CONTROL.search(f"{reply.message}\n{reply.title}\n{reply.draft}"), chunks[:end]


@pytest.mark.parametrize(
    ("raw", "message", "title", "draft", "complete"),
    [
        ("<execution><title>T</title><draft>B</execution>\n", "", "T", "B", True),
        ("<draft>Close with </execution> at the end</draft>", "", None, "Close with </execution> at the end", True),
        ("<draft>B</dra", "", None, "B", False),
        ("<draft><title>Page</title></draft>", "", None, "<title>Page</title>", True),
        ("<draft>B</draft><title>T</title>", "", "T", "B", True),
        ("<execution>Here:<title>T</title><draft>B</draft></execution>", "Here:", "T", "B", True),
        ("<execution><title>T</title>\nBody\n</execution>", "", "T", "Body", True),
        ("<execution>Type <need_tool> there</execution>", "", None, "Type <need_tool> there", True),
        ("<execution><think>hm</think>Body</execution>", "", None, "Body", True),
        ("<execution>Dear te", "", None, "Dear te", False),
        (f"<execution>{LONG}</execution>Bye", "Bye", None, LONG.strip(), True),
        ("Hi.\n<need_tool>no</need_tool>\n\n<draft>B</draft>\n\nBye.", "Hi.\n\nBye.", None, "B", True),
        ("Sure. <ask_user_primary_info>Who?</ask_user_primary_info>", "Sure. Who?", None, None, True),
        ("Sure.<ask_user_primary_info>Who?</ask_user_primary_info>", "Sure.\n\nWho?", None, None, True),
        ("<missing_a>yes\n<ask_user_primary_info>Who?</ask_user_primary_info>", "Who?", None, None, True),
        ("<missing_date of-é>no</missing_date of-é>Hi", "Hi", None, None, True),
        ("```sh\nls\n```", "```sh\nls\n```", None, None, True),
        ("```sh\nls\n```\n<draft>B</draft>", "```sh\nls\n```", None, "B", True),
        ("Here:\n```\n<draft>B</draft>\n```", "Here:", None, "B", True),
        ("Use {name}, `x` or {if a}", "Use {name}, `x` or {if a}", None, None, True),
        ("a\n\n\n\n b\r\n", "a\n\n\n\n b", None, None, True),
        ("<think>Who? <draft>A", "", None, None, False),
        ("Done.<tool_to", "Done.", None, None, False),
        ("if a <t", "if a <t", None, None, True),
    ],
)
def test_slips_and_look_alikes(raw, message, title, draft, complete):
    for reply in (streamed([raw]), streamed(raw)):
        assert (reply.message, reply.title, reply.draft, reply.complete) == (message, title, draft, complete)


def test_escaped_quotes_do_not_end_a_json_string():
    raw = r'<tool_to_use>s</tool_to_use><tool_arguments>{"q": "\"</tool_arguments>\\"}</tool_arguments>'
    assert streamed(raw).arguments == {"q": '"</tool_arguments>\\'}


def test_text_is_given_out_as_soon_as_it_is_certain():
    parser = TagParser()
    assert parser.feed("<execution><title> A") == [Delta("title", "A")]
    assert parser.feed("</title><draft>Dear ") == [Delta("text", "Dear")]
    assert parser.feed("<") == []
    assert parser.feed("b>") == [Delta("text", " <b>")]
    assert parser.feed("!</draft>Bye") == [Delta("text", "!"), Delta("message", "Bye")]


def test_a_long_draft_with_no_draft_tag_streams():
    assert TagParser().feed(f"<execution>{LONG}") == [Delta("text", LONG.strip())]


@pytest.mark.parametrize("opening", ["<missing_", "<draft", "{if missing_a", "```xml", "<draft>a</execution>"])
@pytest.mark.parametrize("filler", ["a", " "])
def test_no_opening_holds_text_back_without_bound(opening, filler):
    parser = TagParser()
    shown = "".join(delta.text for chunk in (opening, *filler * 300, "end") for delta in parser.feed(chunk))
    assert shown.endswith("end")
