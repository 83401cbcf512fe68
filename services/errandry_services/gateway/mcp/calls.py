"""One tool call: sends its message once, and waits for the replies."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import replace

from errandry import events
from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.jsontext import Json
from errandry.store import catalog, conversations
from errandry.store.addressing import ServedTask
from errandry_services.gateway.bodies import ActionCall, NewConversation, NewMessage, UserProfile
from errandry_services.gateway.mcp.handles import Client, Handle
from errandry_services.gateway.mcp.results import open_turns
from errandry_services.gateway.mcp.tools import TaskTool, find_task
from errandry_services.gateway.operations.messages import send, send_first
from errandry_services.gateway.operations.runs import Run

WAIT_S = 45
"""Most clients give up on a call after 60 s, and their model would then have no handle."""

_STAGES: dict[type, str] = {
    events.TurnStarted: "Working on the reply",
    events.TurnWaiting: "Waiting for the model",
    events.MessageDelta: "Writing a message",
    events.DraftDelta: "Writing the draft",
    events.ToolStarted: "Running the approved call",
}


class ToolCall:
    def __init__(self, client: Client, tool: str, arguments: Json, report: Callable[[str], Awaitable[None]]) -> None:
        self.client, self.tool, self.arguments = client, tool, arguments
        self.deadline = asyncio.get_running_loop().time() + WAIT_S
        self.conversation_id = ""
        self.reference: Json = {}
        """The `handle` and the `conversation_id`, once the call has been accepted."""
        self._caller, self._report = client.caller, report
        self._turn_id: str | None = None

    async def begin(self) -> Json:
        """Sends what the arguments say, if anything. Returns the replies so far."""
        if "handle" not in self.arguments:
            await self._open()
        elif not await self._go_on(self.client.read_handle(self.tool, self.arguments["handle"])):
            await self._retry_if_failed()
        replies = await self.replies()
        await self._report(f"Accepted. handle: {self.reference['handle']}")
        return replies

    async def replies(self) -> Json:
        caller = self._caller
        found = await conversations.replies(caller.gateway.db, caller.tenant, self.conversation_id, self._turn_id)
        handle = self.client.handle(self.tool, Handle(self.conversation_id, found["exchange"]))
        self.reference = {"handle": handle, "conversation_id": self.conversation_id}
        return found

    async def wait(self, replies: Json) -> Json:
        """Returns the replies once their turns have ended, the time is up, or the gateway stops."""
        while turn_ids := open_turns(replies):
            run = Run(self._caller, self.conversation_id, replies["sequence"])
            run.turn_ids.update(turn_ids)
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self.deadline):
                    await self._follow(run)
            replies = await self.replies()
            if run.turn_ids:
                break
        return replies

    async def _follow(self, run: Run) -> None:
        stage = _STAGES[events.TurnStarted]
        async with aclosing(run.follow()) as arrivals:
            async for updates in arrivals:
                if not updates:
                    await self._report(stage)
                for update in updates:
                    if _STAGES.get(type(update), stage) != stage:
                        await self._report(stage := _STAGES[type(update)])

    async def _open(self) -> None:
        tool = await TaskTool.of(self._caller, await find_task(self._caller, self.tool))
        message = await self._caller.share.call(tool.message, self.arguments) or NewMessage(
            action=ActionCall(name="start")
        )
        user = UserProfile(id=self.client.user_id)
        new = NewConversation(task=tool.task.name_for_system, user=user, inputs=self.arguments.get("form"))
        self._key_by_content()
        accepted = await send_first(self._caller, new, message)
        if self._caller.idempotency:  # The answer may be a stored one.
            await self.client.origin(accepted["conversation_id"])
        self.conversation_id, self._turn_id = accepted["conversation_id"], accepted["turn_id"]

    async def _go_on(self, handle: Handle) -> bool:
        """Says whether there was anything to send."""
        caller, db = self._caller, self._caller.gateway.db
        origin = await self.client.origin(handle.conversation_id)
        if "form" in self.arguments:
            raise ErrandryError(
                "invalid_arguments", "Only a call without `handle` takes `form`. Leave one of them out."
            )
        self.conversation_id = handle.conversation_id
        tool = await TaskTool.of(
            caller, ServedTask(await catalog.task_version(db, origin["task_version"]), origin["own"])
        )
        if message := await self._caller.share.call(tool.message, self.arguments):
            self._key_by_content()
            self._turn_id = (await send(self._caller, self.conversation_id, message, self._digest().hex()))["turn_id"]
        return message is not None

    async def _retry_if_failed(self) -> None:
        replies = await self.replies()
        if replies["turns"] and replies["turns"][-1]["status"] == "failed":
            await Run(self._caller, self.conversation_id, replies["sequence"]).attach(replies["turns"][-1]["id"])

    def _key_by_content(self) -> None:
        """A repeat has another JSON-RPC id, so an Idempotency-Key is not compared by the whole body."""
        if key := self._caller.idempotency:
            self._caller = replace(self._caller, idempotency=replace(key, request=self._digest()))

    def _digest(self) -> bytes:
        return hashlib.sha256(jsontext.dumps([self.client.user_id, self.tool, self.arguments], sort_keys=True)).digest()
