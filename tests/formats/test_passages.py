from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from errandry.formats.passages import MAX_SIZE, Page, Passage, split

SENTENCE = "The office is open on every working day of the week. "
PARAGRAPH = (SENTENCE * 12).strip()


def texts(text):
    return [passage.text for passage in split([Page(text)])]


def test_a_usual_paragraph_stays_whole_and_short_ones_join():
    assert texts(f"{PARAGRAPH}\r\n \r\nNote:\n\n\n{PARAGRAPH}") == [PARAGRAPH, f"Note:\n\n{PARAGRAPH}"]


def test_a_passage_stays_on_its_page_and_its_heading_goes_on():
    pages = [Page("# Hours\nMondays", 1), Page("Tuesdays\n## Keys", 2), Page("", 3), Page("At the desk", 4)]
    assert split(pages) == [
        Passage("# Hours\n\nMondays", 1),
        Passage("# Hours\n\nTuesdays", 2),
        Passage("## Keys\n\nAt the desk", 4),
    ]


def test_a_heading_with_no_text_of_its_own_joins_the_next():
    found = texts(f"# Handbook\n## Hours\n{PARAGRAPH}\n\n{PARAGRAPH}\n## End")
    assert found == [f"# Handbook\n\n## Hours\n\n{PARAGRAPH}", f"## Hours\n\n{PARAGRAPH}", "## End"]


def test_a_comment_in_code_is_no_heading():
    assert texts(f"# Setup\n```sh\n# as root\n```\n{PARAGRAPH}\n\nDone.")[-1] == "# Setup\n\nDone."


@pytest.mark.parametrize(
    ("sentence", "longest"),
    [
        (SENTENCE, 1500),
        (SENTENCE.replace("every ", "every\n"), 1500),
        ("办公室每个工作日都开放。", 500),
        ("दफ़्तर खुला है। ", 1200),
    ],
)
def test_a_long_paragraph_is_cut_between_sentences(sentence, longest):
    found = texts(sentence * 200)
    assert len(found) > 1
    assert all(longest / 4 < len(text) <= longest and text.endswith(sentence.strip()) for text in found)


def test_a_cut_table_repeats_its_header_and_keeps_its_rows_whole():
    header, rows = "| Item | Price |\n| --- | ---: |", [f"| Part no. {n}. Blue | {n}.50 |" for n in range(300)]
    found = texts("\n".join(["## Prices", header, *rows]))
    assert len(found) > 1
    assert all(text.startswith(f"## Prices\n\n{header}\n") for text in found)
    assert [row for text in found for row in text.splitlines()[4:]] == rows


PIECES = ["# ", "#", "\n", "\n\n", " ", "|", "|-|\n", "```\n", ". ", "word", "語", "1", "\u0301", "\r", "a|b\n-|-\n"]


@settings(deadline=None)
@given(
    st.lists(st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from([1, 1, 1, 60, 900])), max_size=15), max_size=3)
)
def test_no_text_is_lost_and_no_passage_is_empty_or_too_long(pages):
    pages = [Page("".join(piece * times for piece, times in page), number) for number, page in enumerate(pages, 1)]
    found = [passage.text for passage in split(pages)]
    assert all(0 < len(text) <= MAX_SIZE for text in found)
    assert Counter("".join("".join(page.text for page in pages).split())) <= Counter("".join(found))


def test_what_postgres_cannot_store_is_replaced():
    assert texts("a\x00b\ud800") == ["a\ufffdb\ufffd"]
