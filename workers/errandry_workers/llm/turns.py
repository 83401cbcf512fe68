"""One attempt at one turn, from its claim to its stored reply or a retry decision."""

import logging
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from errandry import strategies
from errandry.bus import keys
from errandry.conversation.attachments import needs_lookup
from errandry.conversation.calls import ModelError, UnusableReply
from errandry.conversation.context import Ending
from errandry.conversation.retries import RetryDecision, after_model_error, past_deadline, while_crowded
from errandry.errors import ErrandryError
from errandry.llm.session import ModelSession
from errandry.replies.repair import after_rejection
from errandry.replies.validation import InvalidReply
from errandry.runtime import tracing
from errandry.runtime.isolation import Crowded
from errandry.store import Unavailable, attempts, catalog
from errandry.tasks.model import Task
from errandry_workers import reports
from errandry_workers.claims import Stopped
from errandry_workers.llm.attempt import RunningAttempt
from errandry_workers.llm.context import context_of, with_assistant, with_summary
from errandry_workers.llm.models import Models
from errandry_workers.worker import Worker, WorkFailed

if TYPE_CHECKING:
    from errandry_workers.llm.choices import Choices
    from errandry_workers.llm.library import Libraries

logger = logging.getLogger(__name__)


class Turns:
    def __init__(self, worker: Worker, models: Models) -> None:
        self.worker, self.models = worker, models
        self.attempts: set[RunningAttempt] = set()
        self.exits = AsyncExitStack()

    async def answer(self, turn_id: str) -> None:
        worker = self.worker
        with worker.claim(turn_id) as claim:
            max_calls = worker.settings.limits.tool_calls_per_message
            turn = await worker.retry(
                lambda: attempts.claim(worker.db, turn_id, worker.lease_s, max_calls, self.models.history_tokens)
            )
            if turn is None:
                return
            reports.describe_turn(turn_id, turn)
            if not turn["claim"]:
                raise WorkFailed(turn["error"])
            claim.number = turn["claim"]
            attempt = RunningAttempt(worker, claim, turn)
            self.attempts.add(attempt)
            stored = None
            try:
                if not await worker.confirm(claim) or (result := await self._try(attempt)) is None:
                    await self._record_lost_usage(attempt)
                    return
                if isinstance(result, RetryDecision):
                    result = replace(result, wrote=attempt.wrote)
                    logger.warning("Attempt ended with %s; retry decision: %s", result.code, result.action)
                work = attempt.work(failed=isinstance(result, RetryDecision))
                ended = await worker.retry(
                    lambda: attempts.end(worker.db, turn_id, claim.number, work, result, max_calls)
                )
                stored = ended and ended["stored"]
                if ended is None:
                    await self._record_lost_usage(attempt)
            finally:
                self.attempts.discard(attempt)
                attempt.raw.close(stored)
        if ended and ended["error"]:
            raise WorkFailed(ended["error"]["code"])
        if ended and isinstance(result, RetryDecision):
            reports.will_retry(result.code)
        elif ended:
            reports.done("passed to the parser")

    async def _record_lost_usage(self, attempt: RunningAttempt) -> None:
        """Tried once, since a second try could count it twice."""
        with suppress(Unavailable):
            await attempts.record_lost_usage(self.worker.db, attempt.turn, attempt.work(failed=False))

    async def _try(self, attempt: RunningAttempt) -> Ending | RetryDecision | None:
        """Runs the attempt. Returns None if the claim is lost."""
        notes, turn_s = attempt.turn["notes"], self.worker.settings.limits.turn_s
        deadline = time.monotonic() + turn_s - attempt.turn["age_s"]
        try:
            async with attempt.claim.stoppable(deadline - time.monotonic()):
                with tracing.span("invoke_agent", attempt.turn["trace"]):
                    return await self.worker.isolated(attempt.turn, self._write(attempt))
        except Stopped as stopped:
            if stopped.reason == "draining":
                return RetryDecision("again", "worker_stopping", "The worker was stopped, and handed the turn back.")
            return past_deadline(notes, turn_s) if stopped.reason == "deadline" else None
        except ModelError as error:
            if error.kind == "overflow" and not notes.get("budget"):
                return RetryDecision("again", error.code, error.detail, notes={"budget": attempt.smaller_budget()})
            return after_model_error(error, notes, len(attempt.models), deadline - time.monotonic())
        except UnusableReply as error:
            return after_rejection(InvalidReply(error.code, error.detail), error.reply, "repair" in notes)
        except Crowded:
            return while_crowded()
        except Unavailable as error:
            return RetryDecision("again", error.code, error.detail)
        except ErrandryError as error:
            return RetryDecision("fail", error.code, error.detail)
        except Exception as error:  # A bug must fail this turn now, not lose three attempts to it.
            logger.exception("The attempt broke")
            return RetryDecision(
                "fail", "internal_error", f"An unexpected {type(error).__name__}. See the llm worker's log."
            )

    async def _write(self, attempt: RunningAttempt) -> Ending:
        settings, turn = self.worker.settings, attempt.turn
        if turn["assistant"] and not turn["assistant"]["has_chosen"]:
            assistant = await catalog.task_version(self.worker.db, turn["task_version"])
            await self.choices.make(attempt, assistant, partial(self._open_model, attempt, assistant))
            turn = attempt.turn
            reports.describe_turn(turn["turn_id"], turn)
        task = await catalog.task_version(self.worker.db, turn["task_version"])
        attempt.typed, attempt.footer = task.is_typed, task.footer
        tracing.note(
            {
                "gen_ai.operation.name": "invoke_agent",
                "gen_ai.agent.name": task.name_for_system,
                "gen_ai.conversation.id": turn["conversation_id"],
            }
        )
        context = await with_assistant(self.worker.db, context_of(task, turn, settings.persona), turn)
        session = await self._open_model(attempt, task)
        strategy = settings.profile(attempt.model).strategy
        context = with_summary(context, turn, strategy, session.prompt_tokens)
        if turn["documents"] or needs_lookup(context):
            context = await self.libraries.look_up(context, turn, settings.profile(attempt.model), session)
        attempt.notify_parser()
        return await strategies.answer(context, strategy, session, attempt)

    async def _open_model(self, attempt: RunningAttempt, task: Task) -> ModelSession:
        """The task's model, or the fallback whose turn it is, once it has room for this attempt."""
        if attempt.session:
            return attempt.session
        attempt.models = self.models.names(task.model)
        name = attempt.models[attempt.turn["notes"].get("model", 0) % len(attempt.models)]
        await self.models.endpoints[name].prepare()
        session = attempt.use(name, self.models.endpoints[name])
        if cap := self.worker.settings.profile(name).max_concurrent_calls:
            await self.models.permits.take(attempt, name, cap)
        return session

    @cached_property
    def choices(self) -> "Choices":
        from errandry_workers.llm.choices import Choices  # It loads NumPy, which only an assistant needs.

        choices = Choices(self.worker, self.models)
        self.exits.push_async_callback(choices.close)
        return choices

    @cached_property
    def libraries(self) -> "Libraries":
        from errandry_workers.llm.library import Libraries

        libraries = Libraries(self.worker)
        self.exits.push_async_callback(libraries.close)
        return libraries

    async def stop_cancelled(self) -> None:
        with self.worker.bus.inbox(keys.CANCELLED_TURNS) as inbox:
            while True:
                inbox.stale = False  # The next heartbeat finds any missed cancellation.
                await inbox.wait(60)
                cancelled = {message.decode() for message in inbox.take()}
                for claim in self.worker.claims:
                    if claim.subject in cancelled:
                        claim.stop("lost")

    async def notify_absent_parsers(self) -> None:
        """Notifies a parser again for each reply that has none, because it died or its wakeup was lost."""
        due = {attempt.raw.key: attempt for attempt in self.attempts if attempt.parser_due_at < time.monotonic()}
        if due:
            for key in await self.worker.bus.unsubscribed(due):
                due[key].notify_parser()
