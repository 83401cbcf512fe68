"""Reading what models and users write."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from errandry.strategies.intents import plain_intent
from errandry.strategies.tree.choices import read_choice, stated
from errandry.tasks.trees.templates import fill, literal, variables_in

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
        ("I would call this not urgent at all", "not urgent"),
        ("It is written in c++ I think", "C++"),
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
    ("intent", "texts"),
    [
        ("accept", ["OK", "Looks good to me!", "👍🏽", "go ahead", "D’accord", "Ça me va", "Sí, está bien", "Passt"]),
        ("accept", ["No changes", "That will do nicely", "Rien à redire", "Sin cambios, gracias", "はい"]),
        ("refuse", ["No.", "not good", "I don't love it", "Non merci", "c'est pas bon", "no me gusta", "👎"]),
        ("change", ["ok but shorter", "Too long", "oui, mais ajoute la date", "Cambia el título", "vale, más corto"]),
        (None, ["", "please", "ok?", "don't change it", "yes, Tuesday", "ok 👿", "Can you add a date?"]),
    ],
)
def test_plain_feedback_needs_no_model(intent, texts):
    assert {feedback: plain_intent(feedback) for feedback in texts} == dict.fromkeys(texts, intent)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("{}a -", max_size=12))
def test_any_text_can_be_written_as_a_template(text):
    assert fill(literal(text), {"a": "filled"}) == text
    assert variables_in(literal(text)) == []
