"""Takes each row as far as it can go without a person."""

import asyncio
from collections.abc import Collection, Iterable
from contextlib import aclosing
from dataclasses import dataclass

from errandry.client import AsyncClient, Conflict, InvalidRequest, NotFound
from errandry.events import TurnWaiting
from errandry.resources import Draft, Turn
from errandry_services.batch.journal import Journal
from errandry_services.batch.openings import Opening
from errandry_services.batch.report import Report
from errandry_services.batch.results import Result

PROMPT_S = 3
"""A turn that takes longer is followed event by event, to learn whether something is holding it up."""


@dataclass(frozen=True)
class Run:
    client: AsyncClient
    task: str
    journal: Journal
    approved_tools: Collection[str]
    report: Report

    async def all(self, work: Iterable[Opening], concurrency: int) -> None:
        """A fault of one row is that row's result. Any other, such as a revoked key, stops them all."""
        remaining = iter(work)

        async def take_rows() -> None:
            for opening in remaining:
                if not opening.fault:
                    self.journal.record(opening.key, await self._try(opening))
                self.report.row(opening.row, self.journal.result(opening))

        try:
            async with asyncio.TaskGroup() as takers:
                for _ in range(concurrency):
                    takers.create_task(take_rows())
        except ExceptionGroup as group:
            raise group.exceptions[0] from None

    async def _try(self, opening: Opening) -> Result:
        try:
            turn = await self._answer(opening)
            # A turn may write the draft and propose a tool, and leave only a remark to the last one.
            return _result(turn, turn.draft or (await self.client.conversation(turn.conversation_id)).draft)
        except InvalidRequest as error:
            return Result("invalid", error=error.detail)
        except (Conflict, NotFound) as error:
            return Result("failed", error=error.detail)

    async def _answer(self, opening: Opening) -> Turn:
        external_id = f"batch-{self.journal.batch_id}-{opening.key}"
        earlier = await self._latest_turn(external_id) if self.journal.resumed else None
        if earlier is None:
            accepted = await self.client.push(
                self.task,
                external_id,
                opening.text or None,
                action=None if opening.text else "start",
                user=opening.user,
                inputs=opening.inputs,
                metadata={"batch": self.journal.batch_id, "row": opening.row.number},
            )
            turn_id = accepted.turn_id
        elif earlier.status == "failed":
            turn_id = (await self.client.retry(earlier.id)).turn_id
        else:
            turn_id = earlier.id
        while True:
            turn = await self._wait(turn_id)
            approval = turn.approval
            if approval and approval.status == "pending" and approval.tool in self.approved_tools:
                approval = await self.client.decide(approval.id, "approve", decided_by="errandry batch")
            if not (approval and approval.next_turn_id):
                return turn
            turn_id = approval.next_turn_id

    async def _wait(self, turn_id: str) -> Turn:
        turn = await self.client.wait(turn_id, timeout_s=PROMPT_S)
        if turn.ended_at:
            return turn
        async for event in self.client.events(turn.conversation_id, turn_id=turn_id):
            if isinstance(event, TurnWaiting):
                self.report.obstacle(event.detail)
        return await self.client.turn(turn_id)

    async def _latest_turn(self, external_id: str) -> Turn | None:
        for conversation in [found async for found in self.client.conversations(external_id=external_id)]:
            async with aclosing(self.client.turns(conversation_id=conversation.id)) as newest_first:
                return await anext(newest_first, None)
        return None


def _result(turn: Turn, draft: Draft | None) -> Result:
    status, error = turn.outcome or turn.status, turn.error.detail if turn.error else None
    if turn.approval:
        cure = f" Decide it, or pass --approve {turn.approval.tool}." if turn.approval.status == "pending" else ""
        error = f"The call of {turn.approval.tool} is {turn.approval.status} (approval {turn.approval.id}).{cure}"
    title, text = (draft.title, draft.text) if draft else (None, None)
    return Result(status, title, text, turn.message, error, turn.conversation_id)
