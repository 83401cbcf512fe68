"""One HTTP exchange with a model, under its deadlines."""

import asyncio
from collections.abc import AsyncIterable, Callable
from typing import cast

import aiohttp
import httpx2
import openai

from errandry.calls import Finish, ModelError
from errandry.llm.chunks import ChunkReader
from errandry.llm.complaints import URL_SETTING, Refused, quoted
from errandry.llm.deadline import Deadline
from errandry.llm.pacing import Pacer
from errandry.llm.sdk import Sdk, transport_of
from errandry.settings.models import ModelProfile

AFTER_FINISH_S = 2
"""How long usage and the end of the body may take once the reply is whole."""

_CAUGHT_UP_BYTES = 8192
_NETWORK_ERRORS = (openai.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError, aiohttp.http.HttpProcessingError)


class Connection:
    def __init__(self, profile: ModelProfile) -> None:
        self._profile = profile
        self._client = Sdk(profile)
        self._pacer = Pacer()
        self._answered = False

    async def close(self) -> None:
        await self._client.close()

    async def stream(self, path: str, body: bytes, reader: ChunkReader, on_text: Callable[[str], None]) -> Finish:
        """Raises `Refused` with whatever the server complained of, and `ModelError` if it could not be heard."""
        profile = self._profile
        response = None
        try:
            async with asyncio.timeout(None) as timeout:
                deadline = Deadline(timeout, profile.first_token_timeout_s, min(profile.idle_timeout_s, 1))
                try:
                    response = await self._open(path, body)
                    with self._pacer.stream():
                        await self._read(response, reader, on_text, deadline)
                finally:
                    deadline.cancel()
                    if response is not None:
                        await response.aclose()
        except TimeoutError:
            if not timeout.expired():
                raise
            if not reader.finish:
                raise self._stalled(reader) from None
        except _NETWORK_ERRORS as error:
            if response is None:
                raise self._unreachable(error) from None
        if rest := reader.close():
            on_text(rest)
        if reader.complaint:
            raise Refused(reader.complaint)
        if not reader.finish:
            raise self._unfinished(reader)
        return reader.finish

    async def _open(self, path: str, body: bytes) -> httpx2.Response:
        """A kept connection may have been closed by the server just now. That says nothing about the model."""
        try:
            response = await self._client.open(path, body)
        except openai.APIConnectionError as error:
            if not self._answered or isinstance(_cause(error), aiohttp.ClientConnectorError | TimeoutError):
                raise
            self._answered = False
            response = await self._client.open(path, body)
        self._answered = True
        return response

    async def _read(
        self, response: httpx2.Response, reader: ChunkReader, on_text: Callable[[str], None], deadline: Deadline
    ) -> None:
        """Reads to the end of the body, past `[DONE]`, since only then can the connection be used again."""
        now, idle_s, outputs, finished = asyncio.get_running_loop().time, self._profile.idle_timeout_s, 0, False
        encoded = "content-encoding" in response.headers
        async for data in response.aiter_bytes() if encoded else cast(AsyncIterable[bytes], response.stream):
            if text := reader.feed(data):
                on_text(text)
                if len(data) < _CAUGHT_UP_BYTES and not reader.finish and (transport := transport_of(response)):
                    self._pacer.rest(transport)
            if reader.complaint:
                return
            if reader.outputs != outputs:
                outputs = reader.outputs
                deadline.at = now() + (min(idle_s, AFTER_FINISH_S) if reader.finish else idle_s)
            elif reader.finish and not finished:
                finished = True
                deadline.at = now() + min(idle_s, AFTER_FINISH_S)

    def _unreachable(self, error: BaseException) -> ModelError:
        error = _cause(error)
        cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else error
        problem = f"The model at {self._profile.address} cannot be reached ({quoted(str(cause), self._profile)})."
        if isinstance(error, aiohttp.ClientSSLError):
            return ModelError("fatal", "model_tls_failed", f"{problem} Check SSL_CERT_FILE, and {URL_SETTING}.")
        return ModelError("unavailable", "model_unreachable", f"{problem} Start it, or check {URL_SETTING}.")

    def _stalled(self, reader: ChunkReader) -> ModelError:
        setting = "idle_timeout_s" if reader.outputs else "first_token_timeout_s"
        problem = f"The model at {self._profile.address} wrote nothing for {getattr(self._profile, setting):g} s."
        return ModelError("interrupted", "model_stalled", f"{problem} If it is only slow, raise its {setting}.")

    def _unfinished(self, reader: ChunkReader) -> ModelError:
        where = f"The model at {self._profile.address}"
        if reader.stray.strip() and not reader.outputs:
            said = quoted(reader.stray.decode(errors="replace"), self._profile)
            return ModelError(
                "interrupted", "model_error", f"{where} sent no completion ({said}). Check {URL_SETTING}."
            )
        return ModelError("interrupted", "model_stream_cut", f"{where} stopped mid-reply. See that server's log.")


def _cause(error: BaseException) -> BaseException:
    """aiohttp's own error, from under the two libraries that wrap it."""
    while error.__cause__ and not isinstance(error, aiohttp.ClientError):
        error = error.__cause__
    return error
