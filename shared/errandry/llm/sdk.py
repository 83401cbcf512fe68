"""The `openai` package's client, set up to send bytes and give raw bytes back, with no retries of its own."""

import asyncio
from contextlib import suppress
from functools import partial
from importlib import metadata
from urllib.parse import parse_qsl, urlsplit

import aiohttp
import httpx2
import openai
import orjson

from errandry.formats.addresses import is_loopback
from errandry.formats.jsontext import Json
from errandry.llm.provider_errors import MAX_BODY_BYTES, ProviderError, ProviderRefusal, quoted
from errandry.llm.providers import api_url, hosted_at
from errandry.llm.transport import AiohttpTransport
from errandry.settings.models import RemoteModel

NETWORK_ERRORS = (openai.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError, aiohttp.http.HttpProcessingError)
MAX_ANSWER_BYTES = 8_000_000

Upload = tuple[str, bytes, str]
"""A file's name, content and media type."""


class ServerUnavailable(Exception):
    """The server is down, or still starting."""


class CallFailed(Exception):
    """`cause` ends a sentence about the model, and holds no secret. `refusal` is the server's error, if it gave one."""

    def __init__(self, cause: str, refusal: ProviderError | None = None) -> None:
        self.cause, self.refusal = cause, refusal

    @classmethod
    def refused(cls, error: ProviderError, profile: RemoteModel) -> "CallFailed":
        return cls(f"refused the call ({error.status}: {quoted(error.message, profile)})", error)


class Sdk:
    def __init__(self, profile: RemoteModel) -> None:
        self._profile, self._url = profile, api_url(profile)
        query = dict(parse_qsl(urlsplit(profile.base_url).query))
        is_azure = "api-version" in query or "azure" in (profile.server, hosted_at(profile.base_url))
        self._client = openai.AsyncOpenAI(
            base_url=self._url,
            api_key="unused",
            max_retries=0,
            timeout=None,
            http_client=httpx2.AsyncClient(
                transport=AiohttpTransport(trust_env=not is_loopback(urlsplit(profile.base_url).hostname or "")),
                follow_redirects=True,
                event_hooks={"request": [_add_azure_key] if is_azure else [], "response": [_raise_refusal]},
            ),
        )
        # The package takes headers from `OPENAI_*` variables. They go only to a model that is declared as OpenAI's.
        unwanted = () if profile.server == "openai" else self._client.default_headers
        self._headers: dict[str, str | openai.Omit] = {name.lower(): openai.omit for name in unwanted}
        self._headers |= {
            "authorization": profile.authorization or openai.omit,
            "content-type": "application/json",
            "accept-encoding": "identity",
            "user-agent": f"errandry/{metadata.version('errandry')}",
            "connection": "keep-alive",
            "x-stainless-retry-count": openai.omit,
        }
        # With `params` and `security` given, the package does not deep-copy its defaults on every call.
        self._options: openai.RequestOptions = {"headers": self._headers, "params": query, "security": {}}

    def stop_keeping_connections(self) -> None:
        self._headers["connection"] = "close"

    async def open(self, path: str, body: bytes) -> httpx2.Response:
        """The response with its body still unread. Raises `ProviderRefusal` for an error status."""
        return await self._client.post(path, cast_to=httpx2.Response, content=body, options=self._options, stream=True)

    async def post(self, path: str, body: bytes) -> bytes:
        """The whole answer. Raises as `open` does."""
        return await _read(await self.open(path, body), MAX_ANSWER_BYTES)

    async def call(self, path: str, fields: Json, timeout_s: float, file: Upload | None = None) -> bytes:
        """The whole answer to `fields`, which go as JSON, or as a form beside a `file`. Raises `CallFailed`."""
        send = partial(self._post_form, path, fields, file) if file else partial(self.post, path, orjson.dumps(fields))
        try:
            async with asyncio.timeout(timeout_s):
                with suppress(*NETWORK_ERRORS):  # The server may have just closed a connection that was kept.
                    return await send()
                return await send()
        except TimeoutError:
            raise CallFailed(f"did not answer within {timeout_s:g} s") from None
        except NETWORK_ERRORS:
            raise CallFailed("cannot be reached") from None
        except ProviderRefusal as refused:
            raise CallFailed.refused(refused.provider_error, self._profile) from None

    async def _post_form(self, path: str, fields: Json, file: Upload) -> bytes:
        options = self._options | {"headers": self._headers | {"content-type": "multipart/form-data"}}
        response = await self._client.post(
            path, cast_to=httpx2.Response, body=fields, files={"file": file}, options=options, stream=True
        )
        return await _read(response, MAX_ANSWER_BYTES)

    async def ask(self, path: str, body: Json | None = None, at_root: bool = False) -> Json:
        """A route's JSON object, which is empty if the server has no such route. `at_root` routes lie beside `/v1`."""
        url = (self._url.removesuffix("/v1") if at_root else self._url) + path
        try:
            if body is None:
                response = await self._client.get(url, cast_to=httpx2.Response, options=self._options, stream=True)
                data = await _read(response, MAX_ANSWER_BYTES)
            else:
                data = await self.post(url, orjson.dumps(body))
        except NETWORK_ERRORS as error:
            raise ServerUnavailable from error
        except ProviderRefusal as refused:
            if refused.provider_error.status in (502, 503, 504):
                raise ServerUnavailable from refused
            return {}
        with suppress(ValueError):
            if isinstance(answer := orjson.loads(data), dict):
                return answer
        return {}

    async def close(self) -> None:
        await self._client.close()


async def _raise_refusal(response: httpx2.Response) -> None:
    """Raises before the package's own error handling, which would read an error's body without a limit."""
    if response.status_code < 300 or response.has_redirect_location:
        return
    raise ProviderRefusal(
        ProviderError.read(response.status_code, await _read(response, MAX_BODY_BYTES), response.headers)
    )


async def _read(response: httpx2.Response, limit: int) -> bytes:
    body = bytearray()
    try:
        async for data in response.aiter_bytes():
            body += data
            if len(body) >= limit:
                break
    finally:
        await response.aclose()
    return bytes(body)


async def _add_azure_key(request: httpx2.Request) -> None:
    """Azure's dated API takes its key as `api-key`. Copied here, it is dropped with `Authorization` on a redirect."""
    request.headers.pop("api-key", None)
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    if scheme == "Bearer" and key.count(".") != 2:  # An Entra token is a JWT, and is not a key.
        request.headers["api-key"] = key
