"""Tools of the kind `http`: arguments become a request, and the response's body the result."""

import os
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import aiohttp
from multidict import CIMultiDict
from standardwebhooks import Webhook
from standardwebhooks.webhooks import EmptyWebhookSecretError
from yarl import URL

from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.tools import web
from errandry.tools.call import Invocation, Outcome
from errandry.tools.files import PLACEHOLDER, VARIABLE, HttpFile
from errandry.tools.results import MARGIN_CHARS, url_passwords

# Many servers decode %2F before they route, and some read `..;` as `..`, so escaping alone is not enough.
_LEAVES_SEGMENT = re.compile(r"[/\\\x00-\x1f]|^\s*\.*\s*(;|$)")


class HttpTool:
    def __init__(self, file: HttpFile, session: aiohttp.ClientSession, max_chars: int) -> None:
        self._file = file
        self._session = session
        self._max_bytes = 4 * (max_chars + MARGIN_CHARS)

    @property
    def secrets(self) -> list[str]:
        written = " ".join([self._file.url, *self._file.headers.values(), self._file.signing_secret or ""])
        values = [os.environ.get(name, "").strip() for name in VARIABLE.findall(written)]
        bare = [value.rpartition(" ")[2].removeprefix("whsec_") for value in values]
        return [*values, *bare, *url_passwords([self._file.url])]

    def diagnostic(self) -> str | None:
        """Describes a problem with this process's environment variables that would fail every call, if there is one."""
        try:
            self._address()
            self._headers("", None)
        except ErrandryError as error:
            return error.detail
        return None

    async def __call__(self, call: Invocation) -> Outcome:
        try:
            url, body = self._request(call.arguments)
            headers = self._headers(call.context.idempotency_key, body)
        except ErrandryError as error:
            return Outcome("failed", f"Not run. {error.detail}")
        try:
            async with self._session.request(
                self._file.method, url, data=body, headers=headers, allow_redirects=False, trace_request_ctx=call
            ) as response:
                answer = await web.read_body(response, self._max_bytes)
                text = await web.decoded(answer, response, sniff=response.content_type.endswith(("html", "xml")))
                return web.outcome_for_status(call, response.status, text)
        except aiohttp.ClientError as error:
            return call.broken(web.cause(error))

    def _address(self) -> URL:
        """The file's URL with its variables filled in. Its path still holds the placeholders, escaped."""
        before, mark, query = self._file.url.partition("?")
        query = VARIABLE.sub(lambda match: quote(_variable(match), safe=""), query)
        try:
            url = URL(VARIABLE.sub(_variable, before) + mark + query)
            if url.scheme in ("http", "https") and url.host and url.port:
                return url
        except ValueError:
            pass
        raise ErrandryError("invalid_tool", "url is not a valid http or https address. Fix it, or its variables.")

    def _request(self, arguments: Mapping[str, Any]) -> tuple[URL, bytes | None]:
        url = self._address()
        rest, segments = dict(arguments), {}
        for name in dict.fromkeys(PLACEHOLDER.findall(self._file.url)):
            if _LEAVES_SEGMENT.search(value := _plain(rest.pop(name))):
                raise ErrandryError("bad_argument", f"{name} must not be empty, be only dots, or hold a slash.")
            segments[URL.build(path=f"{{{name}}}").raw_path] = quote(value, safe="")
        # In one pass, so that a value which looks like a placeholder stays as it is.
        path = re.sub("%7B.*?%7D", lambda match: segments.get(match[0], match[0]), url.raw_path)
        # The host is never parsed again, so no argument can change it.
        url = url.with_path(path, encoded=True, keep_query=True)

        has_body = self._file.method not in ("GET", "DELETE")
        for name in [name for name in rest if name in self._file.query or not has_body]:
            if name in url.query or name not in self._file.parameters.get("properties", ()):
                raise ErrandryError("bad_argument", f"{name!r} is not an argument that this tool takes.")
            given = rest.pop(name)
            values = [each for each in (given if isinstance(given, list) else [given]) if each is not None]
            if not values and name in self._file.bind:
                # Left out of the query, it would no longer restrict the request.
                raise ErrandryError("bad_argument", f"{name} is bound, and has no value.")
            url = url.extend_query([(name, _plain(each)) for each in values])
        return url, jsontext.spaced(rest).encode() if has_body else None

    def _headers(self, key: str, body: bytes | None) -> CIMultiDict[str]:
        headers = CIMultiDict({name: VARIABLE.sub(_variable, value) for name, value in self._file.headers.items()})
        headers["Idempotency-Key"] = key
        if body is not None:
            headers.setdefault("Content-Type", "application/json")
        if self._file.signing_secret:
            now = datetime.now(UTC)
            try:
                signer = Webhook(VARIABLE.sub(_variable, self._file.signing_secret))
            except (ValueError, EmptyWebhookSecretError):
                raise ErrandryError(
                    "invalid_tool", f"{self._file.signing_secret} is not a signing secret. Use whsec_ and then base64."
                ) from None
            headers["webhook-id"] = key
            headers["webhook-timestamp"] = str(int(now.timestamp()))
            headers["webhook-signature"] = signer.sign(key, now, body or b"")
        return headers


def _variable(match: re.Match[str]) -> str:
    value = os.environ.get(match[1], "").strip()
    if not value or not value.isprintable():
        raise ErrandryError("invalid_tool", f"{match[1]} is not set to one line of text. Export it for the worker.")
    return value


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else jsontext.spaced(value)
