"""Reading what models and users write."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from errandry.strategies.plain_text import untagged
from errandry.strategies.tree.choices import read_choice, stated
from errandry.tasks.templates import fill, literal, variables_in

CHOICES = ["yes", "no", "urgent", "not urgent", "C++", 'say "hi"']


@pytest.mark.parametrize(
    ("reply", "choice"),
    [
        *((stated(choice), choice) for choice in CHOICES),
        ('```json\n{"answer":"Urgent"}\n```', "urgent"),
        ("{'answer': 'no'}", "no"),
        ('{"why": "not urgent", "answer": "yes"}', "yes"),
        ('{"answer": "yes"', "yes"),
        ("**Yes.**", "yes"),
        ("No, it is urgent", "no"),
        ("Not urgent: it can wait", "not urgent"),
        ("c++", "C++"),
        ("To nie jest urgent", None),
        ("This isn't urgent", None),
        ("yes or no", None),
        ("I know nothing", None),
        ('{"answer": "maybe", "or": "yes"}', None),
        ("", None),
    ],
)
def test_a_choice_is_read_only_where_it_is_beyond_doubt(reply, choice):
    assert read_choice(reply, CHOICES) == choice


@pytest.mark.parametrize(
    ("answer", "text", "remark"),
    [
        ("<execution><title>T</title><draft>Dear Bo,\n\nBye</draft></execution>", "Dear Bo,\n\nBye", ""),
        ("<user_language>en</user_language>\n<need_tool>no</need_tool>\n<draft>Hi</draft>", "Hi", ""),
        ("<assistant_message>Done.</assistant_message><execution><draft>Hi</draft></execution>", "Hi", "Done."),
        ("Sure:\n<draft>Take two.</draft>\nNote: no alcohol.", "Take two.", "Sure:\nNote: no alcohol."),
        ("Sure: <draft>Hi</draft>", "Hi", "Sure:"),
        ("```xml\n<execution>\n<draft>Hi</draft>\n</execution>\n```", "Hi", ""),
        ('<execution><draft>Hi</draft><data>{"a": 1}</data></execution>', "Hi", ""),
        ("<draft><title>Shop</title><p>1 < 2</p></draft>", "<title>Shop</title><p>1 < 2</p>", ""),
        ("<assistant_message>Hi</assistant_message>", "Hi", ""),
        ("<title>Charged twice</title>", "Charged twice", ""),
        ("<title>Refund</title>\nDear Bo", "Refund\n\nDear Bo", ""),
        ("<DRAFT>Hi", "Hi", ""),
        ("Hi</draft></execution>", "Hi", ""),
    ],
)
def test_a_text_is_taken_out_of_its_tags(answer, text, remark):
    written = untagged(answer)
    assert (written.text, written.remark.split()) == (text, remark.split())


@pytest.mark.parametrize(
    "answer",
    [
        "Put the text between <draft> and </draft>",
        "Use `<draft>` for it.",
        "Tags: <draft>, <title> and more.",
        "<html>\n<title>Shop</title>\n</html>",
        "<title>Shop</title>\n<p>Open</p>",
        "Put this in the head:\n<title>Shop</title>",
        "<post>\n<draft>true</draft>\n</post>",
        "<execution>\n<id>build</id>\n</execution>",
        "<data>7</data>",
        "Write to <ada@example.com> if 1 < 2",
    ],
)
def test_markup_that_belongs_to_a_text_stays(answer):
    assert untagged(answer) == (answer, "")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("{}a -", max_size=12))
def test_any_text_can_be_written_as_a_template(text):
    assert fill(literal(text), {"a": "filled"}) == text
    assert variables_in(literal(text)) == []
