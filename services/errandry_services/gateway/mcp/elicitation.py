"""Asks the user for consent through their client, in a way that lets any gateway take the answer.

Since 2026-07-28 the question is a result, and the answer comes with the call's repeat. Before that, the question is a
request on the call's stream, and the answer is a POST of its own. The SDK can only match the two within one process,
so that request is written here. Either way the client returns a signature of the approval's id. The calling model never
sees it, and an approval's proposed arguments never change.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import replace

from mcp import types
from pydantic import ValidationError

from errandry.bus.keys import dismissal_channel
from errandry.conversation.cursors import Cursor
from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.jsontext import Json
from errandry.store import Refused
from errandry_services.gateway.bodies import Decision
from errandry_services.gateway.consent.page import as_text
from errandry_services.gateway.mcp.calls import ToolCall
from errandry_services.gateway.mcp.handles import Client
from errandry_services.gateway.operations.approvals import decide, read_approval
from errandry_services.gateway.sse import data_line
from errandry_services.gateway.streaming import follow

_KEY = "consent"
_FIELD = "approve"
# Some clients accept a form that asks for nothing without showing it, so this one has a field and no default.
_FORM = {"type": "object", "properties": {_FIELD: {"type": "boolean", "title": "Approve"}}, "required": [_FIELD]}
_CREDENTIAL = "elicitation"
_SESSION_PREFIX = "elicitation-"
_TOO_LATE = ("already_decided", "approval_expired", "approval_superseded", "too_many_decisions")


def takes_forms(capabilities: types.ClientCapabilities | None) -> bool:
    """A client that names no mode takes forms."""
    modes = capabilities.elicitation if capabilities else None
    return modes is not None and (modes.form is not None or modes.url is None)


def new_session_id(initialize: Json) -> str | None:
    """An older client states its capabilities only once. The session's id then says only that it takes forms."""
    with suppress(ValidationError):
        if takes_forms(types.InitializeRequestParams.model_validate(initialize.get("params")).capabilities):
            return _SESSION_PREFIX + secrets.token_hex(16)
    return None


def session_takes_forms(session_id: str) -> bool:
    return session_id.startswith(_SESSION_PREFIX)


def input_required(call: ToolCall, approval: Json) -> types.InputRequiredResult:
    state = call.client.sign([_KEY, call.tool, call.arguments], approval["id"], 0)
    return types.InputRequiredResult(input_requests={_KEY: _request(approval)}, request_state=state)


async def take_input(call: ToolCall, params: types.CallToolRequestParams) -> str | None:
    """Takes the answer in a call's repeat. Returns the approval's id, unless the answer is missing."""
    approval_id = _signed_approval(call.client, [_KEY, call.tool, call.arguments], params.request_state)
    call.conversation_id = await _own_conversation(call.client, approval_id)
    if not isinstance(answer := (params.input_responses or {}).get(_KEY), types.ElicitResult):
        return None
    if (approves := _approves(answer)) is not None:
        await _decide(call.client, approval_id, approves)
    return approval_id


async def ask_on_stream(
    call: ToolCall, approval: Json, sequence: int, write: Callable[[bytes], Awaitable[None]]
) -> None:
    """Returns once the call is no longer pending, the user has dismissed the question, or the time is up."""
    caller, approval_id = call.client.caller, approval["id"]
    request = _request(approval).model_dump(by_alias=True, exclude_none=True)
    request_id = call.client.sign(_KEY, approval_id, secrets.randbits(32))  # No two requests may have the same id.

    async def resolution() -> None:
        async with aclosing(follow(caller, Cursor(call.conversation_id, sequence))) as arrivals:
            async for items in arrivals:
                if any(i.event["type"] == "approval.resolved" and i.event["approval_id"] == approval_id for i in items):
                    return

    with caller.gateway.bus.inbox(dismissal_channel(approval_id)) as inbox, suppress(TimeoutError):
        await inbox.wait(1)  # Until the subscription is confirmed, a dismissal would be missed.
        resolved = asyncio.create_task(resolution())
        resolved.add_done_callback(lambda _: inbox.wake())
        try:
            async with asyncio.timeout_at(call.deadline):
                await write(
                    b"event: message\n" + data_line(jsontext.dumps({"jsonrpc": "2.0", "id": request_id, **request}))
                )
                while not (resolved.done() or inbox.take()):
                    inbox.stale = False
                    await inbox.wait(call.deadline - asyncio.get_running_loop().time())
            if resolved.done():
                resolved.result()
        finally:
            resolved.cancel()


async def take_response(client: Client, response: Json) -> None:
    """Takes an older client's answer. It counts even if the call that asked has ended."""
    approval_id, approves = _signed_approval(client, _KEY, response["id"]), None
    await _own_conversation(client, approval_id)
    with suppress(ValidationError):
        approves = _approves(types.ElicitResult.model_validate(response.get("result")))
    if approves is None:
        client.caller.gateway.bus.dismiss(approval_id)
    else:
        await _decide(client, approval_id, approves)


def _approves(answer: types.ElicitResult) -> bool | None:
    """None if the user has not said."""
    given = (answer.content or {}).get(_FIELD) if answer.action == "accept" else None
    return False if answer.action == "decline" else given if isinstance(given, bool) else None


async def _own_conversation(client: Client, approval_id: str) -> str:
    conversation_id: str = (await read_approval(client.caller, approval_id))["conversation_id"]
    await client.origin(conversation_id)
    return conversation_id


def _request(approval: Json) -> types.ElicitRequest:
    """Values are written as JSON, so that none can pass for a line of its own."""
    arguments = [f"{jsontext.spaced(name)}: {jsontext.spaced(value)}" for name, value in approval["arguments"].items()]
    message = "\n\n".join(filter(None, [approval["explanation"], "\n".join([approval["tool"], *arguments])]))
    return types.ElicitRequest(params=types.ElicitRequestFormParams(message=as_text(message), requested_schema=_FORM))


def _signed_approval(client: Client, purpose: object, code: object) -> str:
    if found := client.verify(purpose, code):
        return found[0]
    fix = "Return `requestState`, or the request's id, unchanged, with the same arguments and X-User-Id."
    raise ErrandryError("invalid_request", f"This answers no question that was asked, so nothing was decided. {fix}")


async def _decide(client: Client, approval_id: str, approves: bool) -> None:
    """An answer that comes too late changes nothing. The call's result then says what has become of the approval."""
    by = f"user:{client.user_id}" if client.user_id else "user"
    decision = Decision.model_construct(decision="approve" if approves else "deny", decided_by=by)
    try:  # The request's Idempotency-Key belongs to its message.
        await decide(replace(client.caller, idempotency=None), approval_id, decision, _CREDENTIAL)
    except Refused as refused:
        if refused.code not in _TOO_LATE:
            raise
