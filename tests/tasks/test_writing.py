"""A task that came as JSON, written out for an editor."""

from decimal import Decimal

from hypothesis import example, given, settings
from hypothesis import strategies as st

from errandry.formats import jsontext
from errandry.tasks.documents.reading import parse_text
from errandry.tasks.documents.writing import as_text

TEXTS = st.lists(st.sampled_from([*"a1 \n\t#:-'\"{}[],&*!|>\\é😀\x85\u2028", "no", "null", "<<", "long " * 30])).map(
    "".join
)
VALUES = st.recursive(
    TEXTS | st.none() | st.booleans() | st.integers(-9, 9) | st.just(1.5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=6,
)


@given(VALUES)
@example([1e21, 10**30, Decimal("0.10000000000000000000001")])
@settings(deadline=None)
def test_any_value_reads_back_the_same(value):
    again = parse_text(as_text({"key": value}), 10**6)
    assert (jsontext.dumps(again.value), again.diagnostics) == (jsontext.dumps({"key": value}), [])


def test_it_is_yaml_that_a_person_would_write():
    task = {
        "greeting": "Hello, 你好",
        "steps": [{"prompt": "One\nTwo", "limit": 2}],
        "choices": ["no", "007", "Desk #4"],
    }
    assert as_text(task).splitlines() == [
        "greeting: Hello, 你好",
        "steps:",
        "  - prompt: |-",
        "      One",
        "      Two",
        "    limit: 2",
        "choices:",
        '  - "no"',
        '  - "007"',
        '  - "Desk #4"',
    ]
