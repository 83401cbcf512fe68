"""One attempt at one turn, from its claim to its stored reply or its setback."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from errandry import logs, strategies, tracing
from errandry.bus import keys
from errandry.calls import ModelError
from errandry.errors import ErrandryError
from errandry.llm import Endpoint
from errandry.setbacks import Setback, after_model_error, past_deadline
from errandry.settings.root import DEFAULT_MODEL
from errandry.situation import Ending
from errandry.store import Unavailable, attempts, catalog
from errandry_workers.claims import Stopped
from errandry_workers.llm.attempt import Attempt
from errandry_workers.llm.permits import Permits
from errandry_workers.llm.situations import situation_of
from errandry_workers.process import Handler
from errandry_workers.worker import Worker, WorkFailed

logger = logging.getLogger(__name__)


class Turns:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.endpoints = {name: Endpoint(profile) for name, profile in worker.settings.profiles.items()}
        self.attempts: set[Attempt] = set()
        self._permits = Permits(worker)

    async def answer(self, turn_id: str) -> None:
        worker = self.worker
        with worker.claim(turn_id) as claim:
            tool_calls = worker.settings.limits.tool_calls_per_message
            turn = await worker.insist(lambda: attempts.claim(worker.db, turn_id, worker.lease_s, tool_calls))
            if turn is None:
                return
            claim.number = turn["claim"]
            logs.bind(
                tenant=turn["tenant"], conversation=turn["conversation_id"], turn=turn_id, attempt=turn["attempt"]
            )
            attempt = Attempt(worker, claim, turn)
            self.attempts.add(attempt)
            stored = False
            try:
                if not await worker.confirm(claim) or (result := await self._try(attempt)) is None:
                    return
                if isinstance(result, Setback):
                    result = replace(result, wrote=attempt.wrote)
                    logger.warning("Setback %s; remedy: %s", result.code, result.remedy)
                work = attempt.work(failed=isinstance(result, Setback))
                ended = await worker.insist(lambda: attempts.end(worker.db, turn_id, claim.number, work, result))
                stored = ended is not None and isinstance(result, Ending)
            finally:
                self.attempts.discard(attempt)
                attempt.raw.close(stored)
        if ended and ended["error"]:
            raise WorkFailed(ended["error"]["code"])

    async def _try(self, attempt: Attempt) -> Ending | Setback | None:
        """None if the claim is lost."""
        notes, turn_s = attempt.turn["notes"], self.worker.settings.limits.turn_s
        deadline = time.monotonic() + turn_s - attempt.turn["age_s"]
        try:
            async with attempt.claim.stoppable(deadline - time.monotonic()):
                with tracing.span("invoke_agent", attempt.turn["trace"]):
                    return await self._write(attempt)
        except Stopped as stopped:
            if stopped.reason == "draining":
                return Setback("again", "worker_stopping", "The worker was stopped, and handed the turn back.")
            return past_deadline(notes, turn_s) if stopped.reason == "deadline" else None
        except ModelError as error:
            if error.kind == "overflow" and not notes.get("budget"):
                return Setback("again", error.code, error.detail, notes={"budget": attempt.smaller_budget()})
            return after_model_error(error, notes, len(attempt.models), deadline - time.monotonic())
        except Unavailable as error:
            return Setback("again", error.code, error.detail)
        except ErrandryError as error:
            return Setback("fail", error.code, error.detail)
        except Exception as error:  # A bug must fail this turn now, not lose three attempts to it.
            logger.exception("The attempt broke")
            return Setback("fail", "internal_error", f"An unexpected {type(error).__name__}. See the llm worker's log.")

    async def _write(self, attempt: Attempt) -> Ending:
        settings, turn = self.worker.settings, attempt.turn
        task = await catalog.task_version(self.worker.db, turn["task_version"])
        tracing.note(
            {
                "gen_ai.operation.name": "invoke_agent",
                "gen_ai.agent.name": task.name_for_system,
                "gen_ai.conversation.id": turn["conversation_id"],
            }
        )
        situation = situation_of(task, turn, settings.persona)
        attempt.models = [task.model or DEFAULT_MODEL, *settings.profile(task.model).fallbacks]
        name = attempt.models[turn["notes"].get("model", 0) % len(attempt.models)]
        profile = settings.profile(name)
        session = attempt.use(name, self.endpoints[name])
        if profile.max_concurrent_calls:
            await self._permits.take(attempt, name, profile.max_concurrent_calls)
        attempt.ring_parser()
        return await strategies.answer(situation, profile.strategy, session, attempt)

    async def stop_cancelled(self) -> None:
        with self.worker.bus.inbox(keys.CANCELLED_TURNS) as inbox:
            while True:
                inbox.stale = False  # What was missed, the next heartbeat finds.
                await inbox.wait(60)
                cancelled = {message.decode() for message in inbox.take()}
                for claim in self.worker.claims:
                    if claim.subject in cancelled:
                        claim.stop("lost")

    async def ring_absent_parsers(self) -> None:
        """A reply that no parser follows, because it died or its bell was lost, gets another."""
        due = {attempt.raw.key: attempt for attempt in self.attempts if attempt.parser_due_at < time.monotonic()}
        if due:
            for key in await self.worker.bus.unheard(due):
                due[key].ring_parser()


@asynccontextmanager
async def serve(worker: Worker) -> AsyncIterator[Handler]:
    worker.settings.profile(next(iter(worker.settings.profiles), None))  # Without any model, say so at the start.
    turns = Turns(worker)
    worker.spawn(turns.stop_cancelled())
    worker.repeat(turns.ring_absent_parsers, 1)
    try:
        yield turns.answer
    finally:
        await asyncio.gather(*(endpoint.close() for endpoint in turns.endpoints.values()))
