from hypothesis import given, settings
from hypothesis import strategies as st

from errandry.formats.json_limits import json_diagnostic
from errandry.tools import Outcome
from errandry.tools.results import cleaned

SECRET = "ΩΨΦΞΠΣΔ"


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from([SECRET, "a", "b" * 47, "\x00", "\ud800"]), max_size=40).map("".join))
def test_no_part_of_a_secret_survives_wherever_the_cut_falls(text):
    result = cleaned(Outcome("succeeded", text), [SECRET], 100).result
    assert len(result) <= 100
    assert not set(result) & set(SECRET)
    assert json_diagnostic(result) is None


def test_text_is_marked_only_if_it_was_cut():
    assert cleaned(Outcome("succeeded", "é" * 100), [], 100).result == "é" * 100
    assert cleaned(Outcome("succeeded", "é" * 101), [], 100).result.endswith("é\n[The rest was cut.]")


def test_sources_are_links_that_run_no_script():
    urls = ["https://example.org/?k=" + SECRET, "javascript:alert(1)", "//example.org", "data:text/html,x", "/v1/x"]
    outcome = Outcome("succeeded", "", [{"title": "a\x00", "url": url} for url in urls])
    assert cleaned(outcome, [SECRET], 100).sources == [
        {"title": "a\ufffd", "url": "https://example.org/?k=[secret]"},
        {"title": "a\ufffd", "url": "/v1/x"},
    ]
