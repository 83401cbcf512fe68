"""One HTTP exchange with a model, through the `openai` package's leanest entry: bytes in, raw bytes out."""

import asyncio
from collections.abc import AsyncIterable, Callable
from typing import cast
from urllib.parse import urlsplit

import aiohttp
import httpx2
import openai

from errandry import __version__
from errandry.calls import ModelError
from errandry.llm.chunks import ChunkReader, Finish
from errandry.llm.complaints import MAX_BODY_BYTES, URL_SETTING, Complaint, quoted
from errandry.llm.deadline import Deadline
from errandry.settings.models import ModelProfile

CONNECT_S = 10
KEEP_ALIVE_S = 30
AFTER_FINISH_S = 2
"""How long usage and the end of the body may take once the reply is whole."""

_NETWORK_ERRORS = (openai.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError, aiohttp.http.HttpProcessingError)


class Refused(Exception):
    def __init__(self, complaint: Complaint) -> None:
        self.complaint = complaint


class _Client(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """Leaves out what the package takes from `OPENAI_*` variables, which is not for other people's servers."""
        return {
            "Content-Type": "application/json",
            "Accept-Encoding": "identity",
            "User-Agent": f"errandry/{__version__}",
        }


class Connection:
    def __init__(self, profile: ModelProfile) -> None:
        self._profile = profile
        key = profile.api_key.get_secret_value() if profile.api_key else ""
        self._headers: dict[str, str | openai.Omit] = {"x-stainless-retry-count": openai.omit}
        if not key:
            self._headers["Authorization"] = openai.omit
        self._client = (openai.AsyncOpenAI if profile.server == "openai" else _Client)(
            base_url=profile.base_url,
            api_key=key or "unused",
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=CONNECT_S),
            http_client=openai.DefaultAioHttpClient(
                limits=httpx2.Limits(max_connections=0, keepalive_expiry=KEEP_ALIVE_S),  # To aiohttp, 0 is no limit.
                trust_env=urlsplit(profile.base_url).hostname not in ("127.0.0.1", "::1", "localhost"),
                event_hooks={"response": [_raise_refusal]},
            ),
        )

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
                    response = await self._client.post(
                        path, cast_to=httpx2.Response, content=body, options={"headers": self._headers}, stream=True
                    )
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

    async def _read(
        self, response: httpx2.Response, reader: ChunkReader, on_text: Callable[[str], None], deadline: Deadline
    ) -> None:
        """Reads to the end of the body, past `[DONE]`, since only then can the connection be used again."""
        now, idle_s, outputs, finished = asyncio.get_running_loop().time, self._profile.idle_timeout_s, 0, False
        encoded = "content-encoding" in response.headers
        async for data in response.aiter_bytes() if encoded else cast(AsyncIterable[bytes], response.stream):
            if text := reader.feed(data):
                on_text(text)
            if reader.complaint:
                return
            if reader.outputs != outputs:
                outputs = reader.outputs
                deadline.at = now() + (min(idle_s, AFTER_FINISH_S) if reader.finish else idle_s)
            elif reader.finish and not finished:
                finished = True
                deadline.at = now() + min(idle_s, AFTER_FINISH_S)

    def _unreachable(self, error: BaseException) -> ModelError:
        while error.__cause__ and not isinstance(error, aiohttp.ClientError):
            error = error.__cause__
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


async def _raise_refusal(response: httpx2.Response) -> None:
    """Comes before the package's own handling, which would read an error's body without a limit."""
    if response.status_code < 300 or response.has_redirect_location:
        return
    body = b""
    async for data in response.aiter_bytes():
        body += data
        if len(body) >= MAX_BODY_BYTES:
            break
    raise Refused(Complaint.read(response.status_code, body, response.headers))
