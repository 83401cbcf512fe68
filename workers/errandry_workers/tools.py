"""The tools worker: publishes the tools that it can run, and runs approved calls."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from functools import partial

from errandry.conversation.context import User
from errandry.formats.jsontext import Json
from errandry.formats.rows import from_row
from errandry.runtime import logs, tracing
from errandry.settings.file import require_tool_secrets
from errandry.store import Refused, approvals, catalog, drafts, schedules
from errandry.store.folder_copies import FolderCopy
from errandry.tools import Toolbox, ToolContext
from errandry.tools.toolbox import configuration
from errandry_workers import reports
from errandry_workers.worker import Handler, Worker, WorkFailed

logger = logging.getLogger(__name__)


class Calls:
    def __init__(self, worker: Worker) -> None:
        require_tool_secrets()
        self.worker = worker
        self.toolbox = Toolbox(worker.settings, self._search_drafts, set_reminder=self._set_reminder)
        self.copy = FolderCopy(worker.db, worker.settings, "tools", configuration(worker.settings))
        self._problems: list[str] = []

    async def run(self, approval_id: str) -> None:
        """Runs an approved call with the arguments in the approval's row. No model is called after consent."""
        worker = self.worker
        with worker.claim(approval_id) as claim:
            known = tuple(spec.fingerprint for spec in self.toolbox.specs.values())
            call = await worker.retry(
                lambda: approvals.claim_call(worker.db, approval_id, worker.lease_s, self.copy.id, known)
            )
            if call is None:
                return
            logs.bind(approval=approval_id)
            reports.describe(
                tenant=call["tenant"],
                task=call["task"],
                conversation=call["conversation_id"],
                turn=call["turn_id"],
                tool=call["tool"],
            )
            if not call["claim"]:
                if call["error"]:
                    raise WorkFailed(call["error"])
                reports.done("left to the caller")
                return
            claim.number = call["claim"]
            if not await worker.confirm(claim):
                return
            context = ToolContext(
                call["tenant"], call["conversation_id"], from_row(User, call["user"]), approval_id, call["metadata"]
            )
            with tracing.span(f"execute_tool {call['tool']}", call["trace"]):
                running = self.toolbox.run(call["tool"], call["fingerprint"], call["arguments"], context)
                outcome = await worker.isolated(call, running)
                tracing.note(
                    {
                        "gen_ai.operation.name": "execute_tool",
                        "gen_ai.conversation.id": call["conversation_id"],
                        "gen_ai.tool.name": call["tool"],
                        "gen_ai.tool.call.id": approval_id,
                        "error.type": None if outcome.status == "succeeded" else f"tool_{outcome.status}",
                    }
                )
            status = await worker.retry(
                lambda: approvals.finish_call(
                    worker.db, approval_id, claim.number, outcome.status, outcome.result, outcome.sources
                )
            )
        logger.info("Tool %s: %s", call["tool"], outcome.status)
        if status in ("failed", "unknown"):
            raise WorkFailed(f"tool_{status}")
        if status == "running":
            reports.will_retry(f"tool_{outcome.status}")
        elif status:
            reports.done(status)

    async def publish(self) -> None:
        await self.toolbox.refresh()
        for problem in self.toolbox.problems:
            if problem not in self._problems:
                logger.error("%s", problem)
        self._problems = self.toolbox.problems
        # While a slow file or server is loading, or a server is down, its tools stay as they were last published.
        specs, complete, unlisted = self.toolbox.specs, self.toolbox.complete, self.toolbox.unlisted
        db, settings = self.worker.db, self.worker.settings
        save = partial(catalog.save_tools, db, settings, specs.values(), complete=complete, unlisted=unlisted)
        await self.copy.sync(self.toolbox.files, save, (specs, complete, unlisted))

    async def _search_drafts(self, context: ToolContext, query: str, limit: int) -> list[Json]:
        assert context.user.id
        return await drafts.search(
            self.worker.db, context.tenant, context.user.id, context.conversation_id, query, limit
        )

    async def _set_reminder(self, context: ToolContext, at: datetime, message: Json) -> str | None:
        call = {"conversation_id": context.conversation_id, "approval_id": context.idempotency_key}
        most = self.worker.settings.limits.schedules
        try:
            await schedules.create(self.worker.db, context.tenant, {**call, "next_at": at, "message": message}, most)
        except Refused as refused:
            return refused.code
        return None


@asynccontextmanager
async def serve(worker: Worker) -> AsyncIterator[Handler]:
    calls = Calls(worker)
    async with calls.toolbox, calls.copy:
        await worker.retry(calls.publish)
        worker.repeat(calls.publish, 1)
        yield calls.run
