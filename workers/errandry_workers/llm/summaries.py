"""One step of a conversation's summary, from its claim to its stored text. It gives way to turns."""

import logging
from functools import partial

from errandry.conversation.calls import ModelError
from errandry.conversation.summaries import Room, Summary
from errandry.errors import ErrandryError
from errandry.formats.jsontext import Json
from errandry.formats.rows import from_row
from errandry.runtime import tracing
from errandry.store import catalog, summaries
from errandry_workers import reports
from errandry_workers.claims import Claim
from errandry_workers.llm.context import summary_context
from errandry_workers.llm.models import Models
from errandry_workers.llm.spare_slots import SpareSlots, Step
from errandry_workers.worker import Worker, WorkFailed

_MOST_STEP_TOKENS = 24_000

logger = logging.getLogger(__name__)


async def summarize(worker: Worker, models: Models, slots: SpareSlots, conversation_id: str) -> None:
    tokens = {name: min(tokens, _MOST_STEP_TOKENS) for name, tokens in models.history_tokens.items()}
    claim_job = partial(summaries.claim, worker.db, conversation_id, worker.lease_s, tokens)
    await slots.run(conversation_id, claim_job, partial(_Step, worker, models))


class _Step(Step[Summary | None]):
    def __init__(self, worker: Worker, models: Models, claim: Claim, row: Json) -> None:
        super().__init__(worker, claim, row)
        self._models = models
        reports.describe(tenant=row["tenant"], task=row["task"], conversation=claim.subject, job="summary")

    async def finish(self, result: Summary | None) -> None:
        worker, claim = self.worker, self.claim
        await worker.retry(lambda: summaries.finish(worker.db, claim.subject, claim.number, result))
        reports.done("summarized" if result else "nothing to do")

    async def fail(self, error: ErrandryError) -> None:
        worker, claim = self.worker, self.claim
        wait_s = error.retry_after or 0 if isinstance(error, ModelError) else 0
        is_given_up = await worker.retry(lambda: summaries.fail(worker.db, claim.subject, claim.number, wait_s))
        logger.warning("The summary %s: %s", "was given up" if is_given_up else "will be tried again", error.code)
        if is_given_up:
            raise WorkFailed(error.code)
        reports.will_retry(error.code)

    async def work(self) -> Summary | None:
        """Writes for the narrowest of the task's model and its fallbacks. After a failure, the next of them writes."""
        from errandry.strategies import summarizing  # Most deployments never load it.

        row, settings = self.row, self.worker.settings
        if not row["history"]:
            return None
        task = await catalog.task_version(self.worker.db, row["task_version"])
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
            await self._models.permits.take_spare(self.claim, names[place], cap)
        session = self.open_session(names[place], endpoint)
        try:
            with tracing.span("summarize"):
                return await summarizing.extended(context, summary, step, tokens, room, session)
        except ErrandryError as error:
            if error.code != "content_filtered" or not row["is_last_try"]:
                raise
            return summarizing.skipping(summary, step)  # Otherwise one message would stop the summary for good.
