"""Carries out a run's wishes. Sending the same run again changes nothing more, except to retry a turn that failed."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace

import orjson
from ag_ui import core as ag

from errandry.cursors import Cursor
from errandry.effects import Json
from errandry.resources import Approval, Conversation
from errandry.store import Once, Refused, approvals, conversations, turns
from errandry.store.pages import is_id
from errandry_services.gateway import sending
from errandry_services.gateway.ag_ui.view import turn_of
from errandry_services.gateway.ag_ui.wishes import Wishes
from errandry_services.gateway.bodies import Decision, NewMessage
from errandry_services.gateway.callers import Caller
from errandry_services.gateway.routes.approvals import decide
from errandry_services.gateway.routes.conversations import presented


@dataclass(slots=True)
class Start:
    """`conversation` is as it was before the run. The events of `turn_ids` all come after `cursor`."""

    conversation: Conversation
    cursor: Cursor
    turn_ids: set[str]
    handed_off: Json | None = None


async def start(caller: Caller, wishes: Wishes) -> Start:
    caller = replace(caller, once=None)  # One run may make several changes, each of which is safe to repeat.
    conversation = await _conversation(caller, wishes)
    begun = Start(conversation, Cursor.parse(conversation.id, conversation.cursor), set())
    for approval_id in (*wishes.decisions, *wishes.abandoned):
        if not await own_approval(caller, conversation.id, approval_id):
            raise Refused("approval_not_found")
    for approval_id, decision in wishes.decisions.items():
        await _decide(caller, begun, approval_id, decision)
    if wishes.message:
        await _send(caller, begun, wishes, wishes.message)
    for approval_id in wishes.abandoned:
        # Last, because a new message has superseded the call, and then the model need not answer a denial too.
        with suppress(Refused):
            await _decide(caller, begun, approval_id, Decision(decision="deny"))
    if conversation.active_turn_id and not begun.turn_ids:
        begun.turn_ids.add(conversation.active_turn_id)
    idle = not (begun.turn_ids or begun.handed_off)
    if idle and (turn_id := await _missed_turn(caller, conversation.id, wishes.last_shown)):
        await _await_again(caller, begun, turn_id, sequence=0)
    return begun


async def own_approval(caller: Caller, conversation_id: str, approval_id: str) -> Approval | None:
    with suppress(Refused):
        found = await approvals.read(caller.gateway.db, caller.tenant, approval_id) if is_id(approval_id) else None
        if found and found["conversation_id"] == conversation_id:
            return Approval.model_validate(found)
    return None


async def _conversation(caller: Caller, wishes: Wishes) -> Conversation:
    db, new = caller.gateway.db, wishes.conversation
    while not (found := await conversations.by_external_id(db, caller.tenant, new.external_id or "")):
        if caller.holder.conversation_id or wishes.decisions or wishes.abandoned:
            raise Refused("conversation_not_found")
        row = sending.conversation_row(await sending.current_task(caller, new.task), new)
        try:
            await conversations.create(db, caller.tenant, row, None)
        except Refused as refused:
            if refused.code != "external_id_taken":
                raise
    caller.check_reach(found["id"])
    if found["task"] != new.task:
        raise Refused("task_mismatch")
    return Conversation.model_validate(
        await presented(caller, await conversations.read(db, caller.tenant, found["id"]))
    )


async def _decide(caller: Caller, begun: Start, approval_id: str, decision: Decision) -> None:
    turn_id = (await decide(caller, approval_id, decision))["next_turn_id"]
    if (pending := begun.conversation.pending_approval) and pending.id == approval_id:
        begun.turn_ids.add(turn_id)
    else:
        await _await_again(caller, begun, turn_id, sequence=0)


async def _send(caller: Caller, begun: Start, wishes: Wishes, message: NewMessage) -> None:
    said = message.model_dump(include={"text", "action"})
    key = orjson.dumps(["ag-ui", begun.conversation.id, wishes.message_id, said], option=orjson.OPT_SORT_KEYS)
    digest = hashlib.sha256(key).digest()
    accepted = await sending.send(replace(caller, once=Once(digest, digest)), begun.conversation.id, message)
    if accepted["conversation_id"] != begun.conversation.id:
        begun.handed_off = accepted
        return
    sequence = Cursor.parse(begun.conversation.id, accepted["cursor"]).sequence
    if sequence >= Cursor.parse(begun.conversation.id, begun.conversation.cursor).sequence:
        begun.turn_ids.add(accepted["turn_id"])
    elif not (wishes.decisions or wishes.abandoned):  # With a resume, it is just the message that led to the interrupt.
        await _await_again(caller, begun, accepted["turn_id"], sequence)


async def _missed_turn(caller: Caller, conversation_id: str, last_shown: ag.Message | None) -> str | None:
    """The turn whose end the front end has not seen, since its thread stops at a call or in the middle of a reply."""
    match last_shown:
        case ag.ToolMessage(tool_call_id=call_id) | ag.AssistantMessage(tool_calls=[*_, ag.ToolCall(id=call_id)]):
            approval = await own_approval(caller, conversation_id, call_id)
            return approval.next_turn_id if approval else None
        case ag.AssistantMessage(content=text) if is_id(turn_id := turn_of(last_shown)):
            with suppress(Refused):
                turn = await turns.read(caller.gateway.db, caller.tenant, turn_id)
                # A cancelled turn has no more text than was shown.
                cut_short = turn["status"] != "cancelled" and (turn["message"] != text or turn["approval"])
                return turn_id if cut_short and turn["conversation_id"] == conversation_id else None
    return None


async def _await_again(caller: Caller, begun: Start, turn_id: str, sequence: int) -> None:
    """Replays a turn that an earlier run asked for, from after `sequence`. If it failed, it is retried."""
    begun.cursor.sequence = min(begun.cursor.sequence, sequence)
    db, backlog = caller.gateway.db, caller.gateway.settings.limits.queued_turns
    while (turn := await turns.read(db, caller.tenant, turn_id))["retried_by"]:
        turn_id = turn["retried_by"]
    if turn["status"] == "failed":
        turn_id = (await turns.retry(db, caller.tenant, turn_id, backlog, None))["turn_id"]
    begun.turn_ids.add(turn_id)
