"""One step of a conversation's summary, from its claim to its stored text. It gives way to turns."""

import logging
from contextlib import suppress
from dataclasses import dataclass

from errandry.conversation.calls import ModelError
from errandry.conversation.summaries import Room, Summary
from errandry.errors import ErrandryError
from errandry.formats.jsontext import Json
from errandry.formats.rows import from_row
from errandry.llm.session import ModelSession
from errandry.runtime import tracing
from errandry.runtime.isolation import Crowded
from errandry.store import Unavailable, catalog, jobs, summaries, tenants
from errandry_workers import reports
from errandry_workers.claims import Claim, Stopped
from errandry_workers.llm.context import summary_context
from errandry_workers.llm.models import Models
from errandry_workers.llm.spare_slots import PUT_OFF_S, SpareSlots
from errandry_workers.worker import Worker, WorkFailed

_MOST_STEP_TOKENS = 24_000

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class _Job:
    claim: Claim
    row: Json
    model: str = ""
    session: ModelSession | None = None


class Summaries:
    def __init__(self, worker: Worker, models: Models, slots: SpareSlots) -> None:
        self._worker, self._models, self._slots = worker, models, slots
        self._tokens = {name: min(tokens, _MOST_STEP_TOKENS) for name, tokens in models.history_tokens.items()}

    async def summarize(self, conversation_id: str) -> None:
        worker = self._worker
        if not self._slots.has_room:
            return
        with worker.claim(conversation_id) as claim:
            row = await worker.retry(lambda: summaries.claim(worker.db, conversation_id, worker.lease_s, self._tokens))
            if row is None:
                return
            claim.number = row["claim"]
            reports.describe(tenant=row["tenant"], task=row["task"], conversation=conversation_id, job="summary")
            job = _Job(claim, row)
            with self._slots.held_by(claim):
                result = await self._try(job)
            if job.session:
                with suppress(Unavailable):  # Tried once, since a second try could count it twice.
                    await tenants.add_usage(worker.db, row["tenant"], row["task"], job.model, job.session.spent())
            await self._end(claim, result)

    async def _end(self, claim: Claim, result: Summary | ErrandryError | Stopped | None) -> None:
        worker, db = self._worker, self._worker.db
        if isinstance(result, Stopped):
            await worker.retry(lambda: jobs.put_off(db, claim.subject, "llm", claim.number, PUT_OFF_S))
        elif isinstance(result, ErrandryError):
            wait_s = result.retry_after or 0 if isinstance(result, ModelError) else 0
            is_given_up = await worker.retry(lambda: summaries.fail(db, claim.subject, claim.number, wait_s))
            logger.warning("The summary %s: %s", "was given up" if is_given_up else "will be tried again", result.code)
            if is_given_up:
                raise WorkFailed(result.code)
            reports.will_retry(result.code)
        else:
            await worker.retry(lambda: summaries.finish(db, claim.subject, claim.number, result))
            reports.done("summarized" if result else "nothing to do")

    async def _try(self, job: _Job) -> Summary | ErrandryError | Stopped | None:
        try:
            async with job.claim.stoppable(self._worker.settings.limits.turn_s):
                owner = {"tenant": job.row["tenant"], "conversation_id": job.claim.subject}
                return await self._worker.isolated(owner, self._write(job)) if job.row["history"] else None
        except Stopped as stopped:
            is_slow = stopped.reason == "deadline" and job.session
            return ErrandryError("deadline_exceeded", "The model took too long.") if is_slow else stopped
        except Crowded:
            return Stopped("draining")
        except ErrandryError as error:
            return error
        except Exception:
            logger.exception("The summary broke")
            return ErrandryError("internal_error", "See the llm worker's log.")

    async def _write(self, job: _Job) -> Summary | None:
        """Writes for the narrowest of the task's model and its fallbacks. After a failure, the next of them writes."""
        from errandry.strategies import summarizing  # Most deployments never load it.

        row, settings = job.row, self._worker.settings
        task = await catalog.task_version(self._worker.db, row["task_version"])
        context, summary = summary_context(task, row, settings.persona), from_row(Summary, row["summary"])
        names = self._models.names(task.model)
        rounds, place = divmod(row["failures"], len(names))
        endpoints = self._models.endpoints
        endpoint = endpoints[names[place]]
        await endpoint.prepare()
        readers = [(endpoints[name].profile.strategy, endpoints[name].profile.prompt_tokens) for name in names]
        if not (row["is_behind"] or any(summarizing.is_due(context, *reader) for reader in readers)):
            return None
        room = min((Room.of(context, *reader) for reader in readers), key=lambda room: room.part_tokens)
        tokens = summarizing.step_tokens(min(endpoint.profile.prompt_tokens, _MOST_STEP_TOKENS), room)
        # Each round of failures halves the step, in case it was too long or the provider refuses one of its messages.
        # The room for a single long exchange is halved only once, since what is cut out of it is lost.
        if not (step := summarizing.next_step(context, row["settled"], tokens >> rounds)):
            return None
        tokens >>= min(rounds, 1)
        if cap := endpoint.profile.max_concurrent_calls:
            await self._models.permits.take_spare(job.claim, names[place], cap)
        job.model, job.session = names[place], ModelSession(endpoint)
        try:
            with tracing.span("summarize"):
                return await summarizing.extended(context, summary, step, tokens, room, job.session)
        except ErrandryError as error:
            if error.code != "content_filtered" or not row["is_last_try"]:
                raise
            return summarizing.skipping(summary, step)  # Otherwise one message would stop the summary for good.
