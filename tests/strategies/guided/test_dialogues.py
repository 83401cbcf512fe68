"""Whole conversations: what is asked, and what is remembered."""

import pytest

from errandry.conversation.context import User
from errandry.replies.tags import parse
from errandry.settings.root import bundled_tasks
from errandry.tasks.loading import load_task
from tests.support.talks import FakeModel, Talk, make_task

LETTER = make_task({"reader": "The reader's name", "topic": "What it is about", "step": "What happens next"})
NOTES = "Met Priya Nair. We went through the warehouse rollout, and the scanners keep dropping wifi."
READ = {"reader": "Priya Nair", "topic": "the warehouse rollout ... dropping wifi"}
ASKS_FOR_STEP = "Could you tell me the following?\n- What happens next"


def missing(talk):
    flags = parse("".join(talk.parts)).flags
    return {name.removeprefix("missing_") for name, value in flags.items() if value == "yes"} - {"primary_info"}


async def waiting_for_step(model=None):
    talk = Talk(LETTER, model or FakeModel())
    assert (await talk.say(NOTES, READ)).message == ASKS_FOR_STEP
    return talk


async def test_notes_then_the_missing_fact_then_a_draft():
    talk = await waiting_for_step()
    assert missing(talk) == {"step"} and len(talk.model.requests) == 1
    reply = await talk.say("a quote, on Tuesday", {"step": "a quote, on Tuesday"})
    assert (reply.title, reply.draft) == ("Boiler mended", "The text.")
    assert NOTES in talk.model.prompt and "Step: a quote, on Tuesday" in talk.model.prompt
    assert talk.context.facts == {
        "reader": "Priya Nair",
        "topic": "the warehouse rollout, and the scanners keep dropping wifi",
        "step": "a quote, on Tuesday",
    }


async def test_a_value_that_the_user_never_said_does_not_count():
    talk = Talk(LETTER, FakeModel(reader="John Smith", topic="the meeting", step="unknown"))
    assert (await talk.say("Write a letter, quickly")).outcome == "question"
    assert missing(talk) == {"reader", "topic", "step"} and talk.context.facts == {}


@pytest.mark.parametrize("intent", ["skip", "refuse"])
async def test_a_declined_fact_is_not_asked_for_again(intent):
    talk = await waiting_for_step()
    assert (await talk.say("There is none", {"intent": intent})).outcome == "draft"
    assert "nothing to say on: What happens next" in talk.model.prompt and "step" not in talk.context.facts


async def test_a_refusal_that_the_model_copies_is_not_a_value():
    talk = await waiting_for_step()
    assert (await talk.say("There is none", {"step": "There is none", "intent": "skip"})).outcome == "draft"
    assert "step" not in talk.context.facts


async def test_the_model_s_own_idea_is_neither_taken_nor_offered():
    talk = Talk(LETTER, FakeModel())
    assert (await talk.say(NOTES, READ | {"step": "Discuss possible prices with Priya"})).message == ASKS_FOR_STEP


async def test_a_part_of_a_text_can_be_corrected():
    talk = Talk(make_task({"step": {}, "reader": {}}), FakeModel())
    await talk.say("I will send the plan on Tuesday", {"step": "send the plan on Tuesday"})
    await talk.say("Make that Thursday", {"step": "send the plan on Thursday"})
    assert talk.context.facts == {"step": "send the plan on Thursday"}


async def test_a_fact_is_asked_for_twice_at_most():
    talk = await waiting_for_step()
    assert (await talk.say("hmm")).message == f"Sorry, I did not catch that.\n\n{ASKS_FOR_STEP}"
    assert (await talk.say("hmm")).outcome == "draft"


async def test_a_question_from_the_user_is_answered_and_does_not_use_up_the_fact():
    talk = await waiting_for_step(FakeModel(intent="question", reply="It closes the letter."))
    for _ in range(3):
        assert (await talk.say("Why does that matter?")).message == f"It closes the letter.\n\n{ASKS_FOR_STEP}"


async def test_an_optional_fact_is_kept_but_never_asked_for():
    task = make_task({"city": {}, "budget": {"type": "number", "required": False}})
    assert (await Talk(task, FakeModel(city="Porto")).say("Porto")).outcome == "draft"
    talk = Talk(task, FakeModel(city="Porto", budget=41.5))
    await talk.say("Porto, for 41.50 at most")
    assert talk.context.facts == {"city": "Porto", "budget": 41.5}


@pytest.mark.parametrize(
    ("fact", "text", "read", "needs"),
    [
        (
            {"type": "integer", "minimum": 1, "maximum": 8},
            "40 of us",
            40,
            "I need a whole number. It must be ≥ 1, ≤ 8.",
        ),
        ({"type": "integer"}, "2.5 I think", 2.5, "I need a whole number."),
        ({"type": "number"}, "quite a lot", "quite a lot", "I need a number."),
        ({"pattern": "^[0-9]+[A-F]$"}, "flat 12Z", "12Z", "It must have this form: ^[0-9]+[A-F]$"),
        ({"choices": ["plumber", "electrician"]}, "a roofer", "roofer", "The choices are: plumber, electrician."),
        ({"type": "date"}, "any day except Friday", "Friday", "I need one exact day."),
    ],
)
async def test_a_value_that_does_not_fit_gets_a_question_that_says_what_is_needed(fact, text, read, needs):
    talk = Talk(make_task({"it": fact}), FakeModel(it=read))
    for _ in range(3):
        reply = await talk.say(text)
        assert reply.outcome == "question" and reply.message.startswith(f'I cannot use "{read}".')
        assert needs in reply.message and talk.context.facts == {}


@pytest.mark.parametrize(("intent", "facts"), [("accept", {"people": 4}), ("refuse", {})])
async def test_where_the_model_and_the_library_disagree_the_user_decides(intent, facts):
    talk = Talk(make_task({"people": {"type": "integer"}}), FakeModel())
    question = await talk.say("2 couples", {"people": 4})
    assert question.message.endswith("Do you mean 4?") and talk.context.facts == {}
    reply = await talk.say("well", {"intent": intent})
    assert (reply.outcome, talk.context.facts) == ("draft" if facts else "question", facts)


async def test_a_correction_replaces_the_value_and_reaches_the_draft():
    talk = Talk(make_task({"day": {}, "reader": {}}), FakeModel())
    await talk.say("I will visit on Tuesday", {"day": "Tuesday"})
    await talk.say("Mrs Okafor. Sorry, make that Thursday.", {"day": "Thursday", "reader": "Mrs Okafor"})
    assert talk.context.facts["day"] == "Thursday" and "day is Thursday, not Tuesday" in talk.model.prompt


async def test_a_correction_that_does_not_fit_does_not_leave_the_old_value():
    talk = Talk(make_task({"seats": {"type": "integer", "maximum": 8}}), FakeModel())
    await talk.say("4 seats", {"seats": 4})
    assert (await talk.say("Make that 40", {"seats": 40, "intent": "change"})).outcome == "question"
    assert talk.context.facts == {}
    assert (await talk.say("8 then", {"seats": 8})).outcome == "draft"
    assert talk.context.facts == {"seats": 8}


async def test_facts_and_notes_outlive_the_window():
    talk = Talk(make_task({"city": {}, "day": {}, "guests": {}}, max_history_entries=1), FakeModel())
    for text, reads in (("It is in Porto", {"city": "Porto"}), ("on 3 May", {"day": "3 May"}), ("hello", {})):
        assert (await talk.say(text, reads)).outcome == "question"
    assert (await talk.say("12", {"guests": 12})).outcome == "draft"
    assert all("Porto" not in entry.text for entry in talk.context.history)
    assert "Porto" in talk.model.prompt and talk.context.facts == {"city": "Porto", "day": "3 May", "guests": "12"}


async def test_the_message_of_a_failed_turn_is_read_with_the_next():
    talk = Talk(LETTER, FakeModel())
    await talk.say("Hello")
    talk.add("user", NOTES)
    await talk.say("Are you there", READ)
    assert missing(talk) == {"step"}


async def test_imported_history_is_read_whole():
    talk = Talk(make_task({"origin": {}, "destination": {}}), FakeModel(origin="Oslo", destination="Bergen"))
    talk.add("user", "I need to get to Bergen")
    talk.add("assistant", "Where are you leaving from?")
    assert (await talk.say("Oslo")).outcome == "draft"
    assert "Assistant: Where are you leaving from?" in talk.model.requests[0].messages[-1].content


async def test_state_of_another_shape_is_read_again_from_the_history():
    talk = Talk(LETTER, FakeModel(), state={"guided": {"facts": 7}, "other": 1})
    await talk.say(NOTES, READ)
    assert missing(talk) == {"step"} and talk.context.state["other"] == 1


async def test_the_words_that_the_first_release_stored_become_typed_values():
    task = make_task({"total": {"type": "number"}, "people": {"type": "integer"}})
    stored = {"read_up_to": 1, "facts": {"total": "120 euros"}, "waiting_for": ["people"]}
    talk = Talk(task, FakeModel(), state={"guided": stored})
    talk.add("user", "The bill was 120 euros")
    await talk.say("four", {"people": 4, "total": 120})
    assert talk.context.facts == {"total": 120, "people": 4}


async def test_form_fields_settle_facts_without_a_call():
    task = load_task(bundled_tasks() / "linkedin_post.yaml")
    talk = Talk(task, FakeModel(), inputs={"news": "A prize", "audience": "Customers", "tone": "friendly"})
    assert (await talk.say("", action="start")).outcome == "draft"
    assert len(talk.model.requests) == 1
    assert "Audience: Customers" in talk.model.prompt and "Tone: friendly" in talk.model.prompt


async def test_a_form_s_text_takes_the_fact_s_type():
    task = make_task({"total": {"type": "number"}, "people": {"type": "integer", "minimum": 1}})
    talk = Talk(task, FakeModel(), inputs={"total": "1.200,50", "people": "0"}, user=User(language="de"))
    assert "„0“ kann ich nicht verwenden." in (await talk.say("", action="start")).message
    assert talk.context.facts == {"total": 1200.5}


async def test_the_task_s_own_question_is_asked_in_the_language_of_a_user_who_changes():
    talk = Talk(make_task({"flat": {"question": {"en": "Which flat?", "de": "Welche Wohnung?"}}}), FakeModel())
    first = await talk.say("ok")
    assert (first.language, first.message) == (None, "Which flat?")
    second = await talk.say("Bei mir tropft seit gestern der Wasserhahn in der Küche")
    assert second.language == "de" and second.message.endswith("Welche Wohnung?")


@pytest.mark.parametrize(
    ("written", "asked"),
    [("Welke artiest?", "Welke artiest?"), ("De artiest is Queen.", "Kunt u dit zeggen?\n- The name of the artist")],
)
async def test_the_model_asks_in_other_languages_but_may_not_answer(written, asked):
    model = FakeModel(question=written, translation="Kunt u dit zeggen?")
    talk = Talk(make_task({"artist": "The name of the artist"}), model, user=User(language="nl"))
    assert (await talk.say("Speel wat muziek")).message == asked


@pytest.mark.parametrize("unit", ["a", " ", "1 2 ", "0f", "[a", "Ab, "])
async def test_a_long_and_monotonous_message_is_answered(unit):
    """A pattern that backtracks would not end before the suite's time limit."""
    task = make_task({"topic": {}, "count": {"type": "integer"}}, tag_proper_nouns=True)
    talk = Talk(task, FakeModel(topic=unit * 50 + "z", count=7))
    assert (await talk.say(f"x{unit * 20_000}x")).outcome == "question"


async def test_a_task_with_no_facts_does_not_draft_from_a_greeting():
    talk = Talk(make_task({}), FakeModel())
    assert (await talk.say("Hi there", {"message": "greeting"})).outcome == "message"
    assert (await talk.say("Spring poem", {"message": "content"})).outcome == "draft"
    assert "Hi there" not in talk.model.prompt
