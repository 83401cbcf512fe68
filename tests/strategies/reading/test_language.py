import pytest

from errandry.conversation.context import Entry, User
from errandry.strategies.reading.language import user_language
from tests.support.contexts import context

GERMAN = "Ich brauche morgen einen Tisch für zwei"
ENGLISH = "Could we do this in English, please?"


@pytest.mark.parametrize(
    ("messages", "current", "language"),
    [
        (["ok"], None, None),
        (["ok", GERMAN], None, "de"),
        (["ok", GERMAN], "en", "de"),
        ([GERMAN, "ok"], None, "de"),
        ([GERMAN, ENGLISH], "de", "en"),
        ([GERMAN, ENGLISH, "42"], "de", "en"),
        (["jan de vries"], "de", "de"),
        ([GERMAN, "la casa del sol"], "de", "de"),
        ([GERMAN, "yes, thank you"], "de", "de"),
        ([GERMAN], "de-CH", "de-CH"),
    ],
)
def test_the_latest_clear_message_decides(messages, current, language):
    assert user_language(context(history=[Entry("user", text) for text in messages], language=current)) == language


def test_the_callers_choice_comes_first():
    assert user_language(context(history=[Entry("user", GERMAN)], user=User(language="fr"))) == "fr"


def test_only_what_the_user_wrote_counts():
    history = [Entry("user", GERMAN), Entry("assistant", ENGLISH), Entry("user", ENGLISH, action="shorten")]
    assert user_language(context(history=history)) == "de"


def test_the_form_counts_until_a_message_is_clear():
    inputs = {"notes": GERMAN, "seats": 2}
    assert user_language(context(history=[Entry("user", "", action="start")], inputs=inputs)) == "de"
    assert user_language(context(history=[Entry("user", ENGLISH)], inputs=inputs)) == "en"
