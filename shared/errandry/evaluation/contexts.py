"""Turns a case's messages into the context of its last turn."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from errandry.conversation.calls import ToolCall
from errandry.conversation.context import CurrentDraft, Entry, ToolSpec, TurnContext, User
from errandry.conversation.history import window
from errandry.errors import ErrandryError
from errandry.evaluation.model import Case, CaseMessage
from errandry.formats.diagnostics import quoted
from errandry.formats.zones import time_zone
from errandry.tasks.actions import Instruction, resolve_action
from errandry.tasks.forms import check_inputs
from errandry.tasks.model import Task


def context_of(
    case: Case, task: Task, tools: Sequence[ToolSpec], persona: str, assistant: Task | None = None
) -> TurnContext:
    """The turn context that a worker would build for an imported conversation: it has no strategy state.

    A tree's has no history or draft either, since its messages are replayed. With an `assistant`, each message must
    have its `task`.
    """
    history: list[Entry] = []
    draft, other_draft, call, exchange, versions = None, None, None, 0, 0
    name = None if task == assistant else task.name_for_system
    now, zone = clock_of(case)
    waiting: list[ToolCall] = []
    for message in () if task.tree else with_times(case):
        is_own, version = not assistant or message.task == name, None
        text = user_text(message, task, draft, case.user.language) if is_own else message.text
        follows_proposal = bool(history and history[-1].role == "assistant" and history[-1].call)
        awaited = (each for each in waiting if message.role == "tool" and message.tool in (None, each.name))
        late = None if follows_proposal else next(awaited, None)
        exchange += message.is_incoming or late is not None
        if message.draft is not None:
            version = versions = versions + 1
            written = CurrentDraft(version, message.title, message.draft)
            draft, other_draft = (written, other_draft) if is_own else (draft, written)
        if message.tool:
            spec = next((spec for spec in tools if spec.name == message.tool), None)
            arguments = spec.unbound(message.arguments) if spec else message.arguments
            call = ToolCall(f"call_{len(history)}", message.tool, arguments)
        if late:
            waiting.remove(late)
            call = replace(call, id=late.id) if call and message.arguments else late
        if call and message.status == "waiting" and is_own:
            waiting.append(call)
        own_call = call if message.tool or message.role == "tool" else None
        status = message.status if message.role == "tool" else None
        entry = Entry(
            message.role, text, max(exchange, 1), message.action, message.transcribed, own_call, status, version
        )
        history.append(
            replace(entry, created_at=message.created_at, has_turn=message.has_turn, task=message.task or None)
        )
    return TurnContext(
        task=task,
        history=history if assistant else window(history, task.max_history_entries or None, sys.maxsize),
        now=now,
        persona=persona,
        tools=tools,
        user=replace(User(**case.user.model_dump()), timezone=zone),
        inputs=check_inputs(assistant or task, case.inputs, case.user.language),
        language=case.user.language,
        draft=draft,
        open_calls=waiting,
        summary=case.summary,
        assistant=assistant,
        other_draft=other_draft,
    )


def with_times(case: Case) -> list[CaseMessage]:
    """If any message has a time, all get one: a reply that of the message before it, and others that of the next."""
    if not any(message.created_at for message in case.messages):
        return case.messages
    later, zone = clock_of(case)
    timed: list[CaseMessage] = []
    for message in reversed(case.messages):
        later = with_zone(message.created_at, zone) if message.created_at else later
        timed.append(message.model_copy(update={"created_at": later}))
    timed.reverse()
    for index, message in enumerate(case.messages):
        if index and (message.role == "assistant" or message.status == "waiting") and not message.created_at:
            timed[index] = message.model_copy(update={"created_at": timed[index - 1].created_at})
    return timed


def clock_of(case: Case) -> tuple[datetime, str | None]:
    """The time of the case's last turn, and the user's zone."""
    given = case.now or case.messages[-1].created_at
    zone = case.user.timezone or (f"{given:%z}" if given and given.tzinfo else None)
    return with_zone(given or datetime.now(UTC), zone), zone


def with_zone(moment: datetime, zone: str | None) -> datetime:
    """A time with no offset is the user's, or else UTC."""
    return moment if moment.tzinfo else moment.replace(tzinfo=time_zone(zone or "UTC"))


def user_text(message: CaseMessage, task: Task, draft: CurrentDraft | None, language: str | None) -> str:
    """The message's text, or its action's."""
    if not message.action:
        return message.text
    instruction = resolve_action(task, message.action, message.arguments, draft, language)
    if not isinstance(instruction, Instruction):
        raise ErrandryError("invalid_action", f"{quoted(message.action)} opens another task. Test that one.")
    return instruction.text
