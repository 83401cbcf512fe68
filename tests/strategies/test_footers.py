"""A footer that has several languages, in each strategy."""

import pytest

from errandry.conversation.context import Entry, TurnContext, User
from errandry.replies.validation import validate_reply
from errandry.strategies import answer
from tests.support.contexts import Pieces
from tests.support.scripts import draft
from tests.support.talks import NOW, FakeModel, make_task
from tests.support.walks import Replies

TASK = make_task({}, footer={"en": "Regulated.", "fr": "Réglementé.", "de": "Reguliert."})
GERMAN = "Bitte schreiben Sie mir einen kurzen Brief, weil die Heizung seit gestern nicht mehr funktioniert."


@pytest.mark.parametrize("strategy", ["single", "guided"])
@pytest.mark.parametrize(
    ("text", "known", "footer"),
    [
        ("12", {"language": "fr"}, "Réglementé."),
        ("12", {"language": "fr", "user": User(language="fr")}, "Réglementé."),
        (GERMAN, {"language": "fr"}, "Reguliert."),
        ("12", {}, "Regulated."),
    ],
    ids=["found earlier", "set by the caller", "changed", "unknown"],
)
async def test_the_footer_is_in_the_users_language(strategy, text, known, footer):
    model = Replies(draft("Title", "The text.")) if strategy == "single" else FakeModel()
    await answer(TurnContext(TASK, [Entry("user", text)], NOW, "Pip", **known), strategy, model, written := Pieces())
    assert validate_reply("".join(written), "stop", (), False, TASK).draft == f"The text.\n\n{footer}"
