"""One HTTP exchange with a model, under its deadlines."""

import asyncio
from collections.abc import AsyncIterable, Callable
from typing import cast

import aiohttp
import httpx2
import openai

from errandry.conversation.calls import ModelError
from errandry.llm.chunks import ChunkReader
from errandry.llm.deadline import Deadline
from errandry.llm.pacing import Pacer
from errandry.llm.provider_errors import URL_SETTING, ProviderRefusal, quoted
from errandry.llm.sdk import NETWORK_ERRORS, Sdk
from errandry.llm.transport import socket_of
from errandry.settings.models import ModelProfile

AFTER_FINISH_S = 2
"""How long usage and the end of the body may take once the reply is whole."""

_CAUGHT_UP_BYTES = 8192


class ModelConnection:
    def __init__(self, profile: ModelProfile, client: Sdk) -> None:
        self._profile = profile
        self._client = client
        self._pacer = Pacer()
        self._answered = False

    async def stream(self, path: str, body: bytes, reader: ChunkReader, on_text: Callable[[str], None]) -> None:
        """Raises `ProviderRefusal` if the server answers with an error, and `ModelError` if it does not answer."""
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
        except NETWORK_ERRORS as error:
            if response is None:
                raise self._unreachable(error) from None
        if rest := reader.close():
            on_text(rest)
        if reader.provider_error:
            raise ProviderRefusal(reader.provider_error)
        if not reader.finish:
            raise self._unfinished(reader)

    async def _open(self, path: str, body: bytes) -> httpx2.Response:
        """Sends the request. Retries once if the server has just closed a keep-alive connection."""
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
                if len(data) < _CAUGHT_UP_BYTES and not reader.finish and (socket := socket_of(response)):
                    self._pacer.pause(socket)
            if reader.provider_error:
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
    """aiohttp's own error, unwrapped from those of `openai` and httpx2."""
    while error.__cause__ and not isinstance(error, aiohttp.ClientError):
        error = error.__cause__
    return error
