"""HTTP sessions that send a request at most once, and can be held to public addresses."""

import errno
import os
import socket
import ssl
from collections.abc import Iterable
from contextlib import suppress
from types import SimpleNamespace

import aiohttp

from errandry import __version__
from errandry.addresses import Network, is_reachable
from errandry.tools.call import Call, Outcome


class PrivateAddressError(OSError):
    def __init__(self) -> None:
        # The same words for every address: when all of a host's addresses fail alike, aiohttp keeps the error's type.
        super().__init__(errno.EACCES, "the address is not public")


def open_session() -> aiohttp.ClientSession:
    """For addresses that the operator chose. A `Call` passed as `trace_request_ctx` is told when it is sent."""
    return _session(None)


def guarded_session(allowed: Iterable[Network] = ()) -> aiohttp.ClientSession:
    """For addresses that anyone else chose: it connects only to public ones, and to the `allowed` networks.

    The check stands where the socket is made, so it sees the very address dialled: after DNS, and on each redirect.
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
        # A kept connection may be closed just as it is reused, and nobody could tell whether that request arrived.
        connector=aiohttp.TCPConnector(force_close=True, limit=0, socket_factory=sockets),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": f"Errandry/{__version__}", "Accept-Encoding": "gzip"},
        timeout=aiohttp.ClientTimeout(total=None),
        middlewares=[_only_once],
        trace_configs=[trace],
    )


async def _connected(_session: aiohttp.ClientSession, trace: SimpleNamespace, _details: object) -> None:
    if isinstance(call := trace.trace_request_ctx, Call):
        call.sending()


async def _only_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """On these two errors aiohttp would send a GET, PUT or DELETE again, so it is given another."""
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


def decoded(body: bytes, charset: str | None) -> str:
    if body.startswith((b"\xff\xfe", b"\xfe\xff")):
        charset = "utf-16"
    # Python's codecs for host names take quadratic time, and no document is written in them.
    if charset and not body.startswith(b"\xef\xbb\xbf") and not any(x in charset.lower() for x in ("puny", "idna")):
        with suppress(LookupError, ValueError):
            return body.decode(charset, "replace")
    return body.decode("utf-8-sig", "replace")


def is_refused_address(error: BaseException) -> bool:
    return isinstance(error, aiohttp.ClientConnectorError) and isinstance(error.os_error, PrivateAddressError)


def cause(error: aiohttp.ClientError) -> str:
    """What went wrong, without aiohttp's own words, which quote the URL and the headers."""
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


def by_status(call: Call, status: int, text: str = "") -> Outcome:
    """Only a 4xx is a refusal. A redirect may well follow work that was done."""
    if 200 <= status < 300:
        return Outcome("succeeded", text)
    if 400 <= status < 500:
        return Outcome("failed", f"Refused with HTTP {status}. {text}".strip())
    note = ", a redirect, which is not followed" if 300 <= status < 400 else ""
    return Outcome("unknown", f"{call.broken(f'The server answered HTTP {status}{note}').result} {text}".strip())
