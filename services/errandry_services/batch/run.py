"""Runs each row's conversation until it has a draft, fails or needs a person."""

from collections.abc import Collection, Iterable
from contextlib import aclosing, suppress
from dataclasses import dataclass

from errandry.client import AsyncClient, Conflict, InvalidRequest, NotFound
from errandry.errors import ErrandryError
from errandry.events import TurnWaiting
from errandry.resources import Conversation, Turn
from errandry.runtime.concurrency import for_each
from errandry_services.batch.journal import Journal
from errandry_services.batch.openings import Opening
from errandry_services.batch.report import Report
from errandry_services.batch.results import RowResult

QUICK_TURN_S = 3
"""A turn that takes longer is followed event by event, to learn whether something is holding it up."""


@dataclass(frozen=True)
class BatchRun:
    client: AsyncClient
    task: str
    journal: Journal
    approved_tools: Collection[str]
    report: Report

    async def all(self, work: Iterable[Opening], concurrency: int) -> None:
        """An error in one row becomes that row's result. Any other, such as a revoked key, stops the batch."""
        await for_each(work, self._row, concurrency)

    async def _row(self, opening: Opening) -> None:
        earlier = self.journal.result(opening)
        if earlier.final:
            with suppress(NotFound):  # A row stays done when its conversation is deleted.
                conversation = await self.client.conversation(str(earlier.conversation_id))
                self.journal.record(opening.key, earlier.updated(conversation))
        elif not opening.diagnostic:
            self.journal.record(opening.key, await self._try(opening))
        self.report.row(opening.row, self.journal.result(opening))

    async def _try(self, opening: Opening) -> RowResult:
        try:
            turn = await self._answer(opening)
            conversation = await self.client.conversation(turn.conversation_id)
            if conversation.task_version != self.journal.task_version:
                raise ErrandryError("task_changed", "The task was edited while the batch ran. Run the batch again.")
            return _result(turn, conversation)
        except InvalidRequest as error:
            return RowResult("invalid", error=error.detail)
        except (Conflict, NotFound) as error:
            return RowResult("failed", error=error.detail)

    async def _answer(self, opening: Opening) -> Turn:
        external_id, earlier = await self._find(opening)
        if earlier is None:
            accepted = await self.client.push(
                self.task,
                external_id,
                opening.text or None,
                action=None if opening.text else "start",
                user=opening.user,
                inputs=opening.inputs,
                metadata={"batch": self.journal.batch_id, "row": opening.row.number, "cells": opening.cells_hash},
            )
            turn_id = accepted.turn_id
        elif earlier.status == "failed":
            turn_id = (await self.client.retry(earlier.id)).turn_id
        else:
            turn_id = earlier.id
        while True:
            if turn_id is None:
                raise ErrandryError(
                    "conversation_paused", "The row's conversation is paused. Resume it, and run again."
                )
            turn = await self._wait(turn_id)
            approval = turn.approval
            if approval and approval.status == "pending" and approval.tool in self.approved_tools:
                approval = await self.client.decide(approval.id, "approve", decided_by="errandry batch")
            if not (approval and approval.next_turn_id):
                return turn
            turn_id = approval.next_turn_id

    async def _wait(self, turn_id: str) -> Turn:
        turn = await self.client.wait(turn_id, timeout_s=QUICK_TURN_S)
        if turn.ended_at:
            return turn
        async for event in self.client.events(turn.conversation_id, turn_id=turn_id):
            if isinstance(event, TurnWaiting):
                self.report.waiting(event.detail)
        return await self.client.turn(turn_id)

    async def _find(self, opening: Opening) -> tuple[str, Turn | None]:
        """The external id of the row's conversation on this version of the task, and its latest turn if it has one.

        A conversation keeps its version, so a row that is redone takes the next free id.
        """
        first = f"batch-{self.journal.batch_id}-{opening.key}"
        external_id, number = first, 1
        if known := self.journal.result(opening).conversation_id:  # It may be another batch's, from a results file.
            with suppress(NotFound):
                if turn := await self._latest_turn(known):
                    return external_id, turn
        while self.journal.resumed and (found := [c async for c in self.client.conversations(external_id=external_id)]):
            if found[0].task_version == self.journal.task_version:
                return external_id, await self._latest_turn(found[0].id)
            number += 1
            external_id = f"{first}-{number}"
        return external_id, None

    async def _latest_turn(self, conversation_id: str) -> Turn | None:
        async with aclosing(self.client.turns(conversation_id=conversation_id)) as newest_first:
            return await anext(newest_first, None)


def _result(turn: Turn, conversation: Conversation) -> RowResult:
    status, error = turn.outcome or turn.status, turn.error.detail if turn.error else None
    if turn.approval:
        fix = f" Decide it, or pass --approve {turn.approval.tool}." if turn.approval.status == "pending" else ""
        error = f"The call of {turn.approval.tool} is {turn.approval.status} (approval {turn.approval.id}).{fix}"
    elif status == "message" and conversation.draft is None:
        error = "The assistant replied, but wrote no draft. Edit the row, or answer in its conversation."
    return RowResult(status, reply=turn.message, error=error, conversation_id=conversation.id).updated(conversation)
