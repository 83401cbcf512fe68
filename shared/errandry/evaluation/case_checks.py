"""Finds the errors in cases without running them."""

from collections.abc import Iterator, Mapping, Sequence

from errandry.conversation.calls import Strategy
from errandry.conversation.context import CurrentDraft, ToolSpec
from errandry.errors import ErrandryError
from errandry.evaluation.contexts import clock_of, context_of, user_text, with_zone
from errandry.evaluation.expectations import UNSAID, expectation_diagnostics
from errandry.evaluation.model import Case, CaseMessage, Member
from errandry.formats.diagnostics import Diagnostic, Place, did_you_mean, quoted
from errandry.tasks.forms import check_inputs
from errandry.tasks.model import Task


def case_diagnostics(cases: Sequence[Case]) -> Iterator[Diagnostic]:
    """What is wrong with the cases whatever their task."""
    ids = set()
    for index, case in enumerate(cases):
        if case.id in ids:
            yield Diagnostic((index, "id"), f"{quoted(case.id)} is also another case's. Rename one.")
        ids.add(case.id)
        if case.messages[-1].role == "assistant":
            yield Diagnostic((index, "messages"), "ends with the assistant. End with what it should answer.")
        if case.messages[-1].status == "waiting" or not case.messages[-1].has_turn:
            fix = "End with what the assistant should answer, or give it `reply: true`."
            yield Diagnostic((index, "messages"), f"ends with a message that starts no turn. {fix}")
        now, zone = clock_of(case)
        for place, message in enumerate(case.messages):
            if message.created_at and not 1970 < message.created_at.year < 9999:
                yield Diagnostic((index, "messages", place, "created_at"), "is outside the years 1971 to 9998. Fix it.")
            elif message.created_at and with_zone(message.created_at, zone) > now:
                yield Diagnostic((index, "messages", place, "created_at"), "is after the case's `now`. Change one.")
        if not case.expect.model_dump(exclude_defaults=True):
            yield Diagnostic((index, "expect"), "expects nothing, so it cannot fail. Add an outcome.")


def fit_diagnostics(case: Case, own: Member, members: Mapping[str, Member]) -> Iterator[Diagnostic]:
    """What does not fit the task. An assistant's case is checked against the task that it expects."""
    tools = {spec.name: spec for member in (own, *members.values()) for spec in member.tools}
    task, task_tools = members.get(case.expect.task or "", own)
    yield from _task_diagnostics(case, own.task)
    for diagnostic in expectation_diagnostics(case.expect, task, task_tools):
        yield Diagnostic(("expect", *diagnostic.place), diagnostic.text)
    for diagnostic in _message_diagnostics(case.messages, task, tools):
        yield Diagnostic(("messages", *diagnostic.place), diagnostic.text)
    try:
        if members:  # Only the choice can tell whose an action is.
            check_inputs(own.task, case.inputs, case.user.language)
            return
        context_of(case, task, (), "")
        for message in case.messages if task.tree else ():
            # Only the replay can tell whether an action has its draft.
            user_text(message, task, CurrentDraft(1, None, ""), case.user.language)
    except ErrandryError as error:
        yield Diagnostic((), error.detail)


def expects_unread_facts(case: Case, task: Task, strategy: Strategy) -> bool:
    """`single` reads facts only for a typed task, so with another, expecting them would say nothing."""
    return strategy == "single" and bool(case.expect.facts) and not (task.is_typed or task.tree)


def _task_diagnostics(case: Case, own: Task) -> Iterator[Diagnostic]:
    named: list[tuple[Place, str | None]] = [
        (("messages", n, "task"), each.task) for n, each in enumerate(case.messages)
    ]
    for place, name in [*named, (("expect", "task"), case.expect.task)]:
        if name != UNSAID and not own.tasks:
            yield Diagnostic(place, "needs an assistant, which is a file with `tasks`. Remove it.")
        elif name and name not in own.tasks:
            fix = did_you_mean(name, own.tasks) or " Name one of its `tasks`, or write null for none."
            yield Diagnostic(place, f"{quoted(name)} is not a task of this assistant.{fix}")
    if own.tasks and case.expect.is_task_only and case.messages[-1].task != UNSAID:
        yield Diagnostic(named[-1][0], "leaves no choice to test. Remove it, or expect more than the task.")


def _message_diagnostics(
    messages: Sequence[CaseMessage], task: Task, tools: Mapping[str, ToolSpec]
) -> Iterator[Diagnostic]:
    """Fields that would be dropped, and conversations that cannot happen."""
    proposed = None
    for index, message in enumerate(messages):
        role = message.role
        is_replayed_result = role == "tool" and task.tree is not None
        needs = {
            "action": (role == "user", "the role user"),
            "transcribed": (role == "user", "the role user"),
            "text": (not message.action, "no `action`"),
            "arguments": (bool(message.action or message.tool or is_replayed_result), "a `tool` or an `action`"),
            "tool": (not message.is_incoming, "the role assistant"),
            "reply": (message.is_incoming, "the role user, event or agent"),
            "draft": (role == "assistant", "the role assistant"),
            "title": (message.draft is not None, "a `draft`"),
            "status": (role == "tool", "the role tool"),
        }
        for name in message.model_dump(exclude_defaults=True):
            if name in needs and not needs[name][0]:
                yield Diagnostic((index, name), f"belongs in a message with {needs[name][1]}. Move or remove it.")
        if is_replayed_result and message.tool and message.tool not in (*task.tool_names, *tools):
            fix = did_you_mean(message.tool, task.tool_names) or " Name one that a node calls."
            yield Diagnostic((index, "tool"), f"{quoted(message.tool)} is not a tool of this task.{fix}")
        is_overtaken = role == "user" or message.status == "superseded"
        if (
            is_overtaken
            and proposed
            and proposed in tools
            and tools[proposed].approver == "staff"
            and not tools[proposed].background
        ):
            fix = "Put the `tool` message with their decision before it."
            yield Diagnostic((index,), f"cannot come while {quoted(proposed)} waits for staff. {fix}")
        follows_proposal = index > 0 and messages[index - 1].role == "assistant" and messages[index - 1].tool
        if message.status == "waiting" and not (task.tree or follows_proposal):
            yield Diagnostic((index, "status"), "is `waiting`, but follows no proposal. Put it straight after one.")
        proposed = message.tool if role == "assistant" and not task.tree else None
