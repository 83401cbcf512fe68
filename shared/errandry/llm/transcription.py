"""Transcripts from an OpenAI-compatible `/audio/transcriptions` route."""

import asyncio
import re
from pathlib import Path
from typing import Literal

import msgspec

from errandry.conversation.calls import ModelError
from errandry.formats.jsontext import Json
from errandry.formats.recordings import recording_type
from errandry.formats.text import storable
from errandry.llm.hints import is_echo
from errandry.llm.provider_errors import ProviderError
from errandry.llm.sdk import CallFailed, Sdk, Upload
from errandry.settings.models import TranscriptionModel

_TOO_LARGE = re.compile(
    r"(audio|file|duration|recording).{0,40}(too (long|large|big)|(long|larg)er than|exceed)|max.?file.?size", re.I
)
_DAMAGED = re.compile(
    r"(invalid|unsupported|unrecognized|valid)[ _](audio|media|file)|(decode|read|load) (\w+ )?(audio|wav)"
    r"|(audio|file).{0,30}(corrupt|decoded|too.short|empty)|ffmpeg conversion|invalid data found",
    re.I,
)
# Whisper notes what is not speech in brackets, as in "[BLANK_AUDIO]" or "(music)".
_ONLY_SOUNDS = re.compile(r"(?:\[[^]]{0,40}]|\([^)]{0,40}\)|[ .♪])*")


class _Answer(msgspec.Struct):
    text: str | None = None
    error: object = None


class Transcriber:
    def __init__(self, profile: TranscriptionModel) -> None:
        self._profile, self._sdk = profile, Sdk(profile)

    async def close(self) -> None:
        await self._sdk.close()

    async def __call__(self, path: Path, suffix: str, hint: str, language: str | None) -> str:
        """What was said, which may be nothing. Raises `ModelError`."""
        file = f"note.{suffix}", await asyncio.to_thread(path.read_bytes), recording_type(suffix)
        fields = {"model": self._profile.model, "response_format": "json"} | ({"prompt": hint} if hint else {})
        try:
            text = await self._in_language(file, fields, (language or "").partition("-")[0])
        except CallFailed as failed:
            raise self._failure(failed) from None
        return "" if _ONLY_SOUNDS.fullmatch(text) or is_echo(text, hint) else text

    async def _in_language(self, file: Upload, fields: Json, language: str) -> str:
        if len(language) == 2:  # Servers take ISO 639-1 alone.
            try:
                return await self._call(file, fields | {"language": language})
            except CallFailed as failed:
                # A server may refuse a language without naming it, or fail on it with a bare 500.
                error = failed.refusal
                if not error or error.status not in (200, 400, 422, 500) or _fault_of_the_file(error):
                    raise
        return await self._call(file, fields)

    async def _call(self, file: Upload, fields: Json) -> str:
        body = await self._sdk.call("/audio/transcriptions", fields, self._profile.timeout_s, file)
        try:
            answer = msgspec.json.decode(body.decode(errors="replace"), type=_Answer)
        except msgspec.MsgspecError:
            answer = _Answer()
        if answer.text is not None:
            return " ".join(storable(answer.text).split())
        if answer.error:  # whisper.cpp 1.8.3 sends errors with the status 200.
            raise CallFailed.refused(ProviderError.read(200, body), self._profile)
        raise CallFailed("answered with something else than a transcript", ProviderError(200, ""))

    def _failure(self, failed: CallFailed) -> ModelError:
        said, error = f"The transcription model at {self._profile.address} {failed.cause}.", failed.refusal
        if error and (code := _fault_of_the_file(error)):
            return ModelError("fatal", code, said)
        detail = f"{said} Check [transcription] in errandry.toml."
        if error and error.status not in (408, 429) and error.status < 500:
            return ModelError("fatal", "transcription_failed", detail)
        return ModelError("unavailable", "transcription_failed", detail, error.retry_after if error else None)


def _fault_of_the_file(error: ProviderError) -> Literal["file_too_large", "file_damaged"] | None:
    if error.status not in (200, 400, 413, 415, 422, 500):
        return None  # A rate limit may also speak of seconds of audio that are exceeded.
    said = f"{error.codes} {error.message}"
    if error.status == 413 or _TOO_LARGE.search(said):
        return "file_too_large"
    return "file_damaged" if error.status == 415 or _DAMAGED.search(said) else None
