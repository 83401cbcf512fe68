"""Answers from a task's knowledge."""

import pytest

from errandry.conversation.context import Excerpt, User
from tests.support.talks import FakeModel, Talk, make_task

ENGLISH = "The pool opens at 7 in the morning on every day of the week."
GERMAN = "Das Bad öffnet an jedem Tag der Woche um 7 Uhr morgens."
PASSAGE = Excerpt(name="pool.md", text=ENGLISH, source={"title": "pool.md"})


@pytest.mark.parametrize(("written", "calls"), [(ENGLISH, 3), (GERMAN, 2)])
async def test_an_answer_is_in_the_users_language_and_is_checked_as_it_is_shown(written, calls):
    model = FakeModel(quote=ENGLISH, is_enough=True, answer=written, translation=GERMAN, claim="stated")
    talk = Talk(make_task({}, knowledge=["pool"]), model, user=User(language="de"), excerpts=[PASSAGE])
    assert (await talk.say("Wann öffnet das Bad?")).message == GERMAN
    assert len(model.requests) == calls and f"Claim: {GERMAN}" in model.prompt
