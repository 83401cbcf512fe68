"""What is taken out of a draft as it streams, and what never is."""

import pytest

from errandry.strategies.guided.polish import Circling, Polisher

SOURCES = "Met Priya Nair at Northwind on Monday. Send the [draft] plan."


def polished(text: str, step: int, author: str | None = "Sam", mark: bool = False, language: str = "en") -> str:
    parts: list[str] = []
    polisher = Polisher(parts.append, SOURCES, author, mark, language)
    for start in range(0, len(text), step):
        polisher.feed(text[start : start + step])
    polisher.close()
    return "".join(parts)


@pytest.mark.parametrize("step", [1, 4, 1000])
@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ("Sure! Here is the email:\n\nSubject: Plan. Part 2\n\nHi Priya,", "Hi Priya,"),
        ("Dear [Recipient's Name],\n\nThanks.", "Hello,\n\nThanks."),
        ("Dear John,\n\nThanks.", "Hello,\n\nThanks."),
        ("Dear you,\n\nThanks.", "Hello,\n\nThanks."),
        ('"""\nHi Priya,\n"""', "Hi Priya,"),
        ("Dear [Priya Nair],", "Dear Priya Nair,"),
        ("See you on [date] at the mill.", "See you at the mill."),
        ("Thanks.\n\nBest,\n[Your Name]\n[Your Company]", "Thanks.\n\nBest,\nSam"),
        ("Thanks.\n\nBest,\nJane Doe", "Thanks.\n\nBest,\nSam"),
        ("Hi,\n\nI hope this email finds you well. Thanks. I've attached it. Bye.", "Hello,\n\nThanks. Bye."),
        ("Hi Priya,\n\nI will send her a quote.", "Hi Priya,\n\nI will send you a quote."),
        ('Karim will call"', "Karim will call"),
        ("We met today at 2pm.", "We met today."),
        ("Thanks for our meeting last week.", "Thanks for our meeting."),
        ("Thanks.\n\nNote: I have rewritten it. It is shorter.", "Thanks."),
    ],
)
def test_mistakes_are_removed_however_the_text_is_chunked(raw, clean, step):
    assert polished(raw, step) == clean


@pytest.mark.parametrize("step", [1, 1000])
@pytest.mark.parametrize(
    "text",
    [
        "Dear Ms. Nair,\n\nThanks for our meeting on Monday. It cost $3.50!\n\nBest regards,\nSam",
        "Steps:\n1. Call\n2. Write\n    - soon\n\n[ ] Send the [draft] plan, see [the site](https://example.org)",
        "Thanks.\n\nBest,\nSam\n\nP.S. Bring Oreos.",
        "Hi Priya,\n\nThanks for naming Ana. I will send her a quote.\n\nI will call her team.",
        "I will send her a quote.",
        'He said "soon"',
        'The screen is 27"',
        "Here is why we won. Roses are red.",
        " ".join(map(str, range(400))),
    ],
)
def test_correct_text_passes_unchanged(text, step):
    assert polished(text, step) == text


def test_without_a_name_the_signature_is_left_out():
    assert polished("Thanks.\n\nBest,\n[Your Name]", 3, author=None) == "Thanks.\n\nBest,"


@pytest.mark.parametrize(
    ("language", "raw", "clean"),
    [("fr", "Dear Priya,", "Bonjour Priya,"), ("es", "Hola Sam,", "Hola,"), ("fr", "Cher Jean,", "Bonjour,")],
)
def test_a_greeting_is_in_the_user_s_language_and_not_to_the_author(language, raw, clean):
    assert polished(raw, 3, author="Sam Ortiz", language=language) == clean


def test_proper_nouns_are_marked_once():
    marked = polished("Priya Nair of *Northwind* met us. Send it.", 2, mark=True)
    assert marked == "*Priya Nair* of *Northwind* met us. Send it."


def test_a_model_that_repeats_itself_is_stopped():
    parts: list[str] = []
    with pytest.raises(Circling):
        Polisher(parts.append, "", None, False, "en").feed("We look forward to working with you. " * 9)
    assert parts == ["We look forward to working with you."]
