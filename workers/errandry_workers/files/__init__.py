"""The files worker: converts attachments and documents, has voice notes transcribed, and embeds passages."""

import logging
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from errandry.conversation.calls import ModelError
from errandry.errors import ErrandryError
from errandry.formats.jsontext import Json
from errandry.runtime import logs as logs
from errandry.runtime.scratch import SWEEP_S, delete_abandoned
from errandry.store import Refused, Unavailable, conversions, jobs
from errandry.store.conversions import Conversion
from errandry_workers import reports
from errandry_workers.claims import Claim, Stopped
from errandry_workers.files.conversion import NO_ANSWER, Converter
from errandry_workers.files.embedding import Embeddings
from errandry_workers.worker import Handler, Worker, WorkFailed

logger = logging.getLogger(__name__)

_LONGEST_JOB_S = 3600
_REINDEX_EVERY_S = 60


@asynccontextmanager
async def serve(worker: Worker) -> AsyncIterator[Handler]:
    async with aclosing(Embeddings(worker)) as embeddings, aclosing(Converter(worker, embeddings)) as converter:
        worker.repeat(embeddings.request_stale, _REINDEX_EVERY_S)
        worker.repeat(delete_abandoned, SWEEP_S)
        yield _Files(worker, converter, embeddings).work_on


class _Files:
    def __init__(self, worker: Worker, converter: Converter, embeddings: Embeddings) -> None:
        self._worker, self._converter, self._embeddings = worker, converter, embeddings

    async def work_on(self, file_id: str, kind: str) -> None:
        if kind not in ("conversion", "transcription", "embedding"):  # It is for a later release's workers.
            return
        worker, db = self._worker, self._worker.db
        with worker.claim(file_id) as claim:
            if (job := await worker.retry(lambda: conversions.claim(db, file_id, worker.lease_s))) is None:
                return
            claim.number = job["claim"]
            reports.describe(tenant=job["tenant"], conversation=job["conversation_id"], file=file_id, job=job["kind"])
            try:
                await (self._embed(claim) if job["kind"] == "embedding" else self._convert(claim, job))
            except (Stopped, Unavailable, Refused):
                await worker.retry(lambda: jobs.put_off(db, file_id, "files", claim.number, 0))
            except WorkFailed:
                raise
            except ModelError as error:
                logger.warning("%s", error.detail)  # It names the endpoint, which is not for the user.
                await self._retry(claim, ErrandryError(error.code, NO_ANSWER), error.retry_after or 0)
            except Exception as error:
                logger.error("The job broke with %s", type(error).__name__)  # Its text may quote the file.
                await self._retry(claim, ErrandryError("internal_error", "The file could not be read."), 0)

    async def _convert(self, claim: Claim, job: Json) -> None:
        worker = self._worker
        async with claim.stoppable(_LONGEST_JOB_S):
            try:
                conversion = await self._converter.convert(claim.subject, job)
            except (ModelError, Unavailable):
                raise
            except ErrandryError as error:
                conversion = Conversion({"error": conversions.failure(error)})
        if conversion is None:
            await worker.retry(lambda: conversions.request_transcription(worker.db, claim.subject, claim.number))
            reports.done("passed on for transcription")
            return
        await worker.retry(lambda: conversions.finish(worker.db, claim.subject, claim.number, conversion))
        if failure := conversion.columns.get("error"):
            logger.warning("The file %s could not be read: %s", claim.subject, failure["code"])
            raise WorkFailed(failure["code"])
        reports.done("converted")

    async def _embed(self, claim: Claim) -> None:
        worker = self._worker
        async with claim.stoppable(_LONGEST_JOB_S):
            model = await self._embeddings.step(claim.subject)
        await worker.retry(lambda: conversions.finish_embedding(worker.db, claim.subject, claim.number, model))
        reports.done("embedded")

    async def _retry(self, claim: Claim, error: ErrandryError, wait_s: float) -> None:
        worker = self._worker
        await worker.retry(lambda: conversions.retry(worker.db, claim.subject, claim.number, error, wait_s))
        raise WorkFailed(error.code)
