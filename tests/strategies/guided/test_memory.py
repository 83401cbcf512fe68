"""What a message answers, and what the model is told of the conversation and the day."""

from dataclasses import replace

from errandry.conversation.context import APP_CONTEXT
from errandry.conversation.history import OMITTED
from tests.support.talks import NOW, FakeModel, Talk, make_task


async def test_a_queued_message_answers_no_question_and_does_not_use_it_up():
    model = FakeModel()
    talk = Talk(make_task({"reference": "The reference"}), model)
    question = (await talk.say("I need a letter")).message
    after = talk.now
    for text in ("it is urgent", "blue", "none"):
        assert (await talk.say(text, {"intent": "skip"}, created_at=NOW)).message == question
    assert (await talk.say("green", {"reference": "green"}, created_at=after)).outcome == "draft"
    assert talk.context.state["guided"]["facts"] == {"reference": "green"}
    assert "it is urgent" in model.prompt


async def test_many_short_messages_all_reach_the_draft():
    model = FakeModel()
    talk = Talk(make_task({}), model)
    for number in range(60):
        talk.add("user", "I am allergic to nuts" if number == 25 else "Plenty of salad")
    await talk.answer()
    assert "allergic to nuts" in model.prompt and OMITTED not in model.prompt
    assert "(in UTC; the user's time zone is unknown)" in model.prompt


async def test_messages_that_were_never_read_are_marked():
    model = FakeModel()
    talk = Talk(make_task({}, max_history_entries=1), model)
    for text in ("I am allergic to nuts", "Plenty of salad", "And bread"):
        talk.add("user", text)
    await talk.answer()
    assert OMITTED in model.prompt


async def test_the_latest_context_of_the_users_app_replaces_the_one_before():
    model = FakeModel()
    talk = Talk(make_task({"amount": "The amount in euros"}), model, inputs={APP_CONTEXT: "The basket"})
    await talk.say("hello")
    talk.context = replace(talk.context, inputs={APP_CONTEXT: "The checkout"})
    await talk.say("It is 200 euros", {"amount": "200 euros"})
    assert "The checkout" in model.prompt and "The basket" not in model.prompt


async def test_the_tasks_own_prompt_blocks_reach_the_draft():
    model = FakeModel()
    await Talk(make_task({}, prompt_blocks={"rules": "{{ super() }}Never promise a refund"}), model).say(
        "Say sorry to Ana"
    )
    assert "Never promise a refund" in model.prompt and "# Rules" not in model.prompt
