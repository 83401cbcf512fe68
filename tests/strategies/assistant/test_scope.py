"""What a task's strategy reads of an assistant's conversation."""

from datetime import UTC, datetime

from errandry.conversation.calls import ToolCall
from errandry.conversation.context import CurrentDraft, Entry, TurnContext
from errandry.conversation.inbox import Inbox
from errandry.conversation.scope import scoped
from errandry.conversation.summaries import log
from errandry.strategies.guided.intake import take_in
from errandry.strategies.guided.memory import Memory
from errandry.strategies.single.prompt import task_prompt
from errandry.tasks.loading import parse_task
from tests.support.assistants import document

CALL = ToolCall("1", "look_up", {})
HISTORY = [
    Entry("user", "The tap drips", 1, task="repair"),
    Entry("assistant", "Since when?", 1, task="repair"),
    Entry("user", "A permit " + "please " * 400, 2, task="parking"),
    Entry("assistant", "I will look.", 2, call=CALL, task="parking"),
    Entry("tool", "The gate code is 4711", 2, call=CALL, status="succeeded", task="parking"),
    Entry("assistant", "", 2, draft_version=1, task="parking"),
    Entry("user", "Back to the tap", 3, task="repair"),
]
CONTEXT = TurnContext(
    parse_task(document("repair")),
    HISTORY,
    datetime.now(UTC),
    "",
    assistant=parse_task(document("desk", tasks=["repair", "parking"])),
    other_draft=CurrentDraft(1, "Permit", "For one car"),
)


def prompt(tokens):
    return "\n".join(message.content for message in task_prompt(scoped(CONTEXT), tokens))


def test_one_prompt_has_what_other_tasks_said_and_drafted_but_none_of_their_calls():
    text = prompt(8000)
    assert text.index("Since when?") < text.index("A permit") < text.index("For one car") < text.index("Back to")
    assert "4711" not in text and "look_up" not in text


def test_other_tasks_give_way_to_a_tasks_own_history():
    text = next(text for tokens in range(8000, 0, -100) if "A permit" not in (text := prompt(tokens)))
    assert "The tap drips" in text


def test_guided_reads_no_fact_from_another_tasks_messages():
    context, memory = scoped(CONTEXT), Memory()
    assert [entry.text for entry in take_in(context, memory) if entry.role == "user"] == [
        "The tap drips",
        "Back to the tap",
    ]
    assert not memory.calls and not memory.has_gaps and Inbox.of(context).is_return


def test_the_summary_that_all_tasks_read_holds_no_tools_result():
    assert "4711" not in log(CONTEXT, HISTORY, 100)
