"""Turns one stored file into passages, an image for models, or a transcript."""

import asyncio
import logging
import time
from collections.abc import Sequence
from pathlib import Path

from errandry.conversation.attachments import whole_text
from errandry.conversation.calls import ModelError
from errandry.conversation.tokens import count_tokens
from errandry.errors import ErrandryError
from errandry.files import refusals
from errandry.files.conversion import Converted, FileLimits, convert
from errandry.formats.jsontext import Json
from errandry.formats.passages import Page, indexed
from errandry.formats.text import storable
from errandry.llm.hints import hint_of
from errandry.llm.transcription import Transcriber
from errandry.runtime.scratch import scratch_folder
from errandry.store.conversions import Conversion
from errandry.store.files import Transfers
from errandry_workers.files.embedding import Embeddings
from errandry_workers.worker import Worker

logger = logging.getLogger(__name__)

_WHOLE_CHARACTERS = 400_000
"""A longer attachment is only ever searched."""
_SHORT_NOTE_CHARACTERS = 2000
"""A longer transcript may not fit a prompt, and so can be searched too."""
_PROCESSES = 8
_QUICK_FAILURE_S = 60
"""A transcription that fails later than this is not tried again, since a user is waiting."""
_QUICK_CHARACTERS = 50_000
_EMBEDDING_S = {"attachment": 5, "document": 120}
NO_ANSWER = "The transcription server does not answer. Send the voice note again later, or type it."
_REFUSALS = {
    "file_too_large": "The recording is too long for the transcription server. Send it in shorter parts.",
    "file_damaged": "The recording is damaged, or in a format that the transcription server cannot read.",
    "transcription_failed": "The transcription server refused the voice note. The files worker's log says why.",
}


class Converter:
    def __init__(self, worker: Worker, embeddings: Embeddings) -> None:
        settings = worker.settings
        self._embeddings, self._transfers = embeddings, Transfers(worker.db, settings.limits)
        self._limits = FileLimits(seconds=settings.limits.file_s, pages=settings.limits.file_pages)
        self._transcriber = Transcriber(settings.transcription) if settings.transcription else None
        self._isolation = worker.isolation
        self._processes = asyncio.Semaphore(_PROCESSES)
        self._transcript_chars = settings.limits.message_chars

    async def aclose(self) -> None:
        if self._transcriber:
            await self._transcriber.close()

    async def convert(self, file_id: str, job: Json) -> Conversion | None:
        """Returns None for a voice note that needs a job of its own kind, since its server may keep it waiting.

        Raises `ModelError` if a later try may succeed, and another `ErrandryError` for the file's own fault.
        """
        is_attachment = job["conversation_id"] is not None
        with scratch_folder() as folder, (folder / "file").open("wb") as copy:
            async for chunk in self._transfers.download(file_id, job["size"]):
                copy.write(chunk)
            copy.flush()
            async with self._processes:
                found = await convert(Path(copy.name), job["name"], self._limits, low_priority=not is_attachment)
            columns = {"kind": found.kind, "media_type": found.media_type}
            if found.kind != "document" and not is_attachment:
                detail = "An image or a recording has no text to search. Upload a document with its text."
                raise ErrandryError("file_has_no_text", detail)
            if found.kind == "image":
                return Conversion(columns | {"image": found.image})
            if found.kind == "audio":
                if self._transcriber and job["kind"] != "transcription":
                    return None
                text = await self._transcript(Path(copy.name), found, job["user"])
                index = (await self._indexed([Page(text)], job))[1] if len(text) > _SHORT_NOTE_CHARACTERS else None
                return Conversion(columns | {"text": text}, index)
        return await self._document(found, columns, job)

    async def _document(self, found: Converted, columns: Json, job: Json) -> Conversion:
        is_attachment = job["conversation_id"] is not None
        passages, index = await self._indexed(found.pages, job)
        columns |= {"pages": found.page_count, "unread_pages": found.unread_pages}
        if is_attachment and len(text := whole_text(found.pages)) <= _WHOLE_CHARACTERS:
            columns |= {"text": text, "tokens": count_tokens(text)}
        if not (model := await self._embeddings.model()):
            return Conversion(columns, index)
        seconds = _EMBEDDING_S["attachment" if is_attachment else "document"]
        embeddings = await self._embeddings.first(passages, seconds)
        columns["embedded_with"] = model if len(embeddings) == len(passages) else None
        return Conversion(columns, index, model, embeddings)

    async def _indexed(self, pages: Sequence[Page], job: Json) -> tuple[list[str], bytes]:
        if sum(len(page.text) for page in pages) <= _QUICK_CHARACTERS:
            return indexed(pages)
        share = self._isolation.share(job["tenant"], job["conversation_id"])
        try:
            return await share.in_child(indexed, pages, seconds=self._limits.seconds)
        except ErrandryError as error:
            raise (refusals.too_slow(self._limits) if error.code == "too_costly" else error) from None

    async def _transcript(self, path: Path, found: Converted, user: Json) -> str:
        if not self._transcriber:
            detail = (
                "Voice notes need a transcription server. The operator sets one in [transcription] in errandry.toml."
            )
            raise ErrandryError("no_transcription", detail)
        hint = hint_of(user.get("name"), user.get("vocabulary", ()), user.get("company_knowledge"))
        started = time.monotonic()
        try:
            text = await self._transcriber(path, found.suffix, hint, user.get("language"))
        except ModelError as error:
            if error.kind != "fatal" and time.monotonic() - started < _QUICK_FAILURE_S:
                raise
            logger.warning("%s", error.detail)
            raise ErrandryError(error.code, _REFUSALS[error.code] if error.kind == "fatal" else NO_ANSWER) from None
        if not text:
            raise ErrandryError("no_speech", "No speech was heard in the recording. Record it again, or type it.")
        if len(text) > self._transcript_chars:
            raise ErrandryError("file_too_large", "The transcript is longer than a message may be. Send it in parts.")
        return storable(text)
