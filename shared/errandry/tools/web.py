"""HTTP sessions that send a request at most once, and can be restricted to public addresses."""

import asyncio
import errno
import os
import socket
import ssl
from collections.abc import Iterable
from importlib import metadata
from types import SimpleNamespace

import aiohttp
from w3lib.encoding import html_to_unicode

from errandry.formats.addresses import Network, is_reachable
from errandry.tools.call import Invocation, Outcome


class PrivateAddressError(OSError):
    def __init__(self) -> None:
        # One message for every address: aiohttp keeps the error's type only if all of a host's addresses fail alike.
        super().__init__(errno.EACCES, "the address is not public")


def open_session() -> aiohttp.ClientSession:
    """For addresses that the operator chose. An `Invocation` passed as `trace_request_ctx` is marked as sent."""
    return _session(None)


def guarded_session(allowed: Iterable[Network] = ()) -> aiohttp.ClientSession:
    """For addresses that anyone else chose: it connects only to public ones, and to the `allowed` networks.

    The check runs when the socket is created, so it sees the actual address: after DNS, and on each redirect.
    """
    networks = tuple(allowed)

    def guarded_socket(address: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, destination = address
        if not is_reachable(str(destination[0]), networks):
            raise PrivateAddressError
        return socket.socket(family, kind, protocol)

    return _session(guarded_socket)


def _session(sockets: aiohttp.SocketFactoryType | None) -> aiohttp.ClientSession:
    trace = aiohttp.TraceConfig()
    trace.on_connection_create_end.append(_connected)
    return aiohttp.ClientSession(
        # A keep-alive connection may close just as it is reused, leaving it unknown whether the request arrived.
        connector=aiohttp.TCPConnector(force_close=True, limit=0, socket_factory=sockets),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": f"Errandry/{metadata.version('errandry')}", "Accept-Encoding": "gzip"},
        timeout=aiohttp.ClientTimeout(total=None),
        middlewares=[_only_once],
        trace_configs=[trace],
    )


async def _connected(_session: aiohttp.ClientSession, trace: SimpleNamespace, _details: object) -> None:
    if isinstance(call := trace.trace_request_ctx, Invocation):
        call.sending()


async def _only_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Replaces the two errors on which aiohttp would resend a GET, PUT or DELETE with one that it does not retry."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError("the connection broke") from error


async def read_body(response: aiohttp.ClientResponse, max_bytes: int) -> bytes:
    """The first `max_bytes` of the decompressed body. The rest is neither fetched nor decompressed."""
    body = bytearray()
    while len(body) < max_bytes and (chunk := await response.content.read(min(max_bytes - len(body), 65536))):
        body += chunk
    return bytes(body)


async def decoded(body: bytes, response: aiohttp.ClientResponse, *, sniff: bool) -> str:
    """Decodes as a browser does. A body with no BOM and no charset is UTF-8, unless `sniff` is set.

    Then its `<meta>` or XML declaration decides, or else the encoding is guessed from its bytes.
    """
    charset = response.charset or ("" if sniff else "utf-8")
    # Guessing an encoding takes 0.3 s for each megabyte.
    _, text = await asyncio.to_thread(html_to_unicode, f"text/plain; charset={charset}", body, url=str(response.url))
    return text


def is_refused_address(error: BaseException) -> bool:
    return isinstance(error, aiohttp.ClientConnectorError) and isinstance(error.os_error, PrivateAddressError)


def cause(error: aiohttp.ClientError) -> str:
    """Describes `error` without aiohttp's message, which quotes the URL and the headers."""
    if is_refused_address(error):
        return "The address is not public"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "The host's name could not be resolved"
    if isinstance(error, ssl.SSLError | aiohttp.ClientSSLError):
        return "The server's TLS certificate or handshake was not accepted"
    if isinstance(error, aiohttp.ClientConnectorError):
        return f"The server could not be reached ({os.strerror(error.errno or errno.EHOSTUNREACH)})"
    if isinstance(error, aiohttp.InvalidURL | aiohttp.NonHttpUrlClientError):
        return "The address is not a valid http or https URL"
    if isinstance(error, aiohttp.TooManyRedirects):
        return "There were too many redirects"
    return "The connection broke, or the answer was not valid HTTP"


def is_refusal(status: int) -> bool:
    """Whether `status` is a 4xx other than 408 and 499, which may be sent after the work has begun."""
    return 400 <= status < 500 and status not in (408, 499)


def outcome_for_status(call: Invocation, status: int, text: str = "") -> Outcome:
    """Maps an HTTP status to an outcome. A redirect is `unknown`, since it may follow work that was done."""
    if 200 <= status < 300:
        return Outcome("succeeded", text)
    if is_refusal(status):
        return Outcome("failed", f"Refused with HTTP {status}. {text}".strip())
    note = ", a redirect, which is not followed" if 300 <= status < 400 else ""
    return Outcome("unknown", f"{call.broken(f'The server answered HTTP {status}{note}').result} {text}".strip())
