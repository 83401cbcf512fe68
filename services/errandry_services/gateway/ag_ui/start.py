"""Executes a run's request. Repeating the same run changes nothing, except that it retries a failed turn."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import cast

from ag_ui import core as ag

from errandry.conversation.cursors import Cursor
from errandry.formats.jsontext import Json
from errandry.resources import Conversation
from errandry.store import IdempotencyKey, Refused, conversations, turns
from errandry.store.pages import is_id
from errandry_services.gateway.ag_ui.run_request import RunRequest
from errandry_services.gateway.ag_ui.view import turn_of
from errandry_services.gateway.bodies import Decision, NewMessage
from errandry_services.gateway.callers import Caller
from errandry_services.gateway.operations.conversations import (
    conversation_answer,
    conversation_row,
    current_task,
    existing_conversation,
)
from errandry_services.gateway.operations.messages import check_length
from errandry_services.gateway.operations.runs import Run


@dataclass(slots=True)
class Start:
    """`conversation` is as it was before the run."""

    conversation: Conversation
    run: Run
    handed_off: Json | None = None


async def start(caller: Caller, request: RunRequest) -> Start:
    caller = replace(caller, idempotency=None)  # One run may make several changes, each of which is safe to repeat.
    for text in (request.context, *(said.without_files.text for said in request.messages)):
        check_length(caller, text)
    conversation = await _conversation(caller, request)
    run = Run(
        caller, conversation.id, Cursor.parse(conversation.id, conversation.cursor).sequence, waits_for_staff=True
    )
    run.approval, begun = conversation.pending_approval, Start(conversation, run)
    for approval_id in (*request.decisions, *request.abandoned):
        if not await run.read_approval(approval_id):
            raise Refused("approval_not_found")
    unsent = await _unsent(caller, conversation.id, request)
    if request.context or unsent:
        await conversations.set_context(caller.gateway.db, conversation.id, request.context or None)
    for approval_id, decision in request.decisions.items():
        await run.decide(approval_id, decision)
    if unsent and (turn_id := await _turn_after_staff(caller, conversation.id, request.last_reply)):
        run.replay(turn_id)
    for place, (client_id, message) in enumerate(unsent):
        # The run's own messages neither reject nor interrupt each other.
        await _send(caller, begun, client_id, message.model_copy(update={"if_busy": "queue"}) if place else message)
    if request.messages and not (unsent or request.decisions or request.abandoned):
        stored = request.messages[-1]
        await _send(caller, begun, stored.client_id(conversation.id), stored.without_files)
    for approval_id in request.abandoned:
        # Last, because a new message has superseded the call, and then the model need not answer a denial too.
        approval = await run.read_approval(approval_id)
        if approval and approval.approver == "user":
            with suppress(Refused):
                await run.decide(approval_id, Decision(decision="deny"))
    if conversation.paused:
        run.turn_ids.clear()
        return begun
    if conversation.active_turn_id and not run.turn_ids:
        run.turn_ids.add(conversation.active_turn_id)
    idle = not (run.turn_ids or begun.handed_off)
    if idle and (turn_id := await _missed_turn(run, request.last_shown)):
        await run.attach(turn_id)
    return begun


async def _conversation(caller: Caller, request: RunRequest) -> Conversation:
    db, new = caller.gateway.db, request.conversation
    while not (conversation_id := await existing_conversation(caller, new)):
        if caller.principal.is_token or request.decisions or request.abandoned:
            raise Refused("conversation_not_found")
        _ = [said.whole for said in request.messages]  # A run that is refused must leave no conversation.
        row = conversation_row(await current_task(caller, new.task), new)
        try:
            await conversations.create(db, caller.tenant, row, None)
        except Refused as refused:
            if refused.code != "external_id_taken":
                raise
    found = await conversation_answer(caller, await conversations.read(db, caller.tenant, conversation_id))
    return Conversation.model_validate(caller.sees(Conversation, found))


async def _unsent(caller: Caller, conversation_id: str, request: RunRequest) -> list[tuple[str, NewMessage]]:
    """The run's messages after the last one that is stored, each with its client id.

    A draft is not a chat message, so a thread can end with many user messages that were answered long ago. A message
    that came by another route is matched by its text, unless it is the last or follows a new one: the user may be
    repeating themselves. One that brings a file's bytes never is, since they may be new.
    """
    if not request.messages:
        return []
    messages = [(said.client_id(conversation_id), said) for said in request.messages]
    asked = [
        {"client_id": client_id, "text": None if said.has_data else said.without_files.text}
        for client_id, said in messages
    ]
    matches = await conversations.match_messages(caller.gateway.db, conversation_id, asked)
    if matches[-1] == "text" and not request.decisions:
        matches[-1] = None
    first = max((place + 1 for place, match in enumerate(matches) if match == "id"), default=0)
    while first < len(matches) and matches[first]:
        first += 1
    return [(client_id, said.whole) for client_id, said in messages[first:]]


async def _send(caller: Caller, begun: Start, client_id: str, message: NewMessage) -> None:
    if message.action:  # It may start another conversation, in which case this one keeps no trace of it.
        caller = replace(caller, idempotency=IdempotencyKey(bytes.fromhex(client_id), bytes.fromhex(client_id)))
    accepted = await begun.run.send(message, client_id, caller)
    if accepted["conversation_id"] != begun.conversation.id:
        begun.handed_off = accepted


async def _turn_after_staff(caller: Caller, conversation_id: str, last_reply: ag.Message | None) -> str | None:
    """The turn that followed the staff call at which the thread stops. Staff decide between runs, so it was missed."""
    if last_reply and is_id(turn_id := turn_of(last_reply)):
        with suppress(Refused):
            approval = (await turns.read(caller.gateway.db, caller.tenant, turn_id))["approval"]
            if approval and approval["conversation_id"] == conversation_id and approval["approver"] == "staff":
                return cast(str | None, approval["next_turn_id"])
    return None


async def _missed_turn(run: Run, last_shown: ag.Message | None) -> str | None:
    """The turn whose end the front end has not seen, since its thread stops at a call or in the middle of a reply."""
    match last_shown:
        case ag.ToolMessage(tool_call_id=call_id) | ag.AssistantMessage(tool_calls=[*_, ag.ToolCall(id=call_id)]):
            approval = await run.read_approval(call_id)
            return approval.next_turn_id if approval else None
        case ag.AssistantMessage(content=text) if is_id(turn_id := turn_of(last_shown)):
            with suppress(Refused):
                turn = await turns.read(run.caller.gateway.db, run.caller.tenant, turn_id)
                # A cancelled turn has no more text than was shown.
                cut_short = turn["status"] != "cancelled" and (turn["message"] != text or turn["approval"])
                return turn_id if cut_short and turn["conversation_id"] == run.conversation_id else None
    return None
