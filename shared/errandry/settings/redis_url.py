"""Reads ERRANDRY_REDIS_URL, once for the bus, Celery and Flower, whose libraries each read a URL their own way."""

import math
import re
import ssl
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from errandry.errors import ErrandryError
from errandry.formats.passwords import is_misread

_URL = re.compile(
    r"(?P<scheme>rediss?(?:\+sentinel)?|unix)://(?:(?P<login>[^/?#]*)@)?(?P<hosts>[^/?#]*)(?P<rest>.*)", re.DOTALL
)
_FORM = "redis://:PASSWORD@HOST:PORT/0"
_SENTINEL_FORM = "redis+sentinel://:PASSWORD@HOST:PORT,HOST:PORT/NAME/0"


def _seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError
    return float(text)


def _number(text: str) -> int:
    if int(text) < 0:
        raise ValueError
    return int(text)


def _verify_mode(text: str) -> ssl.VerifyMode:
    return ssl.VerifyMode[f"CERT_{text.upper().removeprefix('CERT_')}"]


def _boolean(text: str) -> bool:
    return {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}[text.lower()]


_OPTIONS: dict[str, tuple[Callable[[str], Any], str]] = {
    "db": (_number, "a database's number"),
    "socket_timeout": (_seconds, "a number of seconds"),
    "socket_connect_timeout": (_seconds, "a number of seconds"),
    "ssl_cert_reqs": (_verify_mode, "required, optional or none"),
    "ssl_check_hostname": (_boolean, "true or false"),
    "ssl_min_version": (lambda text: ssl.TLSVersion(int(text)), "771 for TLS 1.2, or 772 for TLS 1.3"),
    **dict.fromkeys(("username", "password", "client_name", "sentinel_username", "sentinel_password"), (str, "")),
    **dict.fromkeys(("ssl_ca_certs", "ssl_ca_path", "ssl_ca_data", "ssl_ciphers"), (str, "")),
    **dict.fromkeys(("ssl_certfile", "ssl_keyfile", "ssl_password"), (str, "")),
}
# A URL is often shared with another program. These tune that program's client, and would break or slow ours.
_IGNORED = re.compile(
    "protocol|decode_responses|encoding(_errors)?|max_connections|timeout|health_check_interval|retry_on_(timeout|error)"
    "|socket_keepalive|socket_read_size"
)


@dataclass(frozen=True, slots=True)
class RedisAddress:
    hosts: list[tuple[str, int]]
    """The server, or the sentinels. Empty for a Unix socket."""
    path: str
    primary_name: str
    """The name under which the sentinels know the primary. Empty without Sentinel."""
    db: int
    login: dict[str, str] = field(repr=False)
    """This and the rest are arguments for a redis-py connection."""
    sentinel_login: dict[str, str] = field(repr=False)
    tls: dict[str, Any] = field(repr=False)
    options: dict[str, Any]

    def sentinel_options(self) -> dict[str, Any]:
        """The timeouts are short, since the next sentinel can be asked."""
        timeouts = {"socket_timeout": 1, "socket_connect_timeout": 1}
        return {"protocol": 2, "ssl": bool(self.tls), **timeouts, **self.tls, **self.sentinel_login}


def read_redis_url(url: str) -> RedisAddress:
    """Its errors quote no value, since any of them may be a piece of a password."""
    if not (parts := _URL.fullmatch(url)):
        raise _malformed(_FORM)
    scheme, has_sentinels = parts["scheme"], parts["scheme"].endswith("+sentinel")
    form = _SENTINEL_FORM if has_sentinels else _FORM
    hosts = parts["hosts"].split(",")
    urls = [f"redis://{parts['login'] or ''}@{host}{parts['rest']}" for host in hosts]
    if any(map(is_misread, urls)) or (not all(hosts) if has_sentinels else len(hosts) > 1):
        raise _malformed(form)
    servers = [urlsplit(one) for one in urls]
    first, port = servers[0], 26379 if has_sentinels else 6379
    path = unquote(first.path)
    name, _, db = path.strip("/").partition("/") if has_sentinels else ("", "", path.strip("/"))
    if not (path if scheme == "unix" else re.fullmatch("[0-9]*", db) and bool(name) == has_sentinels):
        raise _malformed(form)

    options = _read_options(first.query)
    options |= {key: unquote(value) for key in ("username", "password") if (value := getattr(first, key))}
    tls = _take(options, "ssl_")
    sentinel_login = {key.removeprefix("sentinel_"): value for key, value in _take(options, "sentinel_").items()}
    if tls and not scheme.startswith("rediss"):
        raise _refused(f"has {min(tls)}, but does not use TLS. Begin it with rediss, or remove the option.")
    if sentinel_login and not has_sentinels:
        raise _refused(f"has a sentinel's login, but names no sentinel. Write it as {_SENTINEL_FORM}.")
    if scheme.startswith("rediss"):
        verified = tls.setdefault("ssl_cert_reqs", ssl.CERT_REQUIRED) != ssl.CERT_NONE
        tls["ssl_check_hostname"] = verified and tls.get("ssl_check_hostname", True)
    return RedisAddress(
        hosts=[] if scheme == "unix" else [(one.hostname or "localhost", one.port or port) for one in servers],
        path=path if scheme == "unix" else "",
        primary_name=name,
        db=options.pop("db", 0 if scheme == "unix" else int(db or 0)),
        login=_take(options, "username", "password"),
        sentinel_login=sentinel_login,
        tls=tls,
        options=options,
    )


def _read_options(query: str) -> dict[str, Any]:
    options = {}
    for name, text in parse_qsl(query):
        if _IGNORED.fullmatch(name):
            continue
        if name not in _OPTIONS:
            raise _refused(f"has an unknown option. The options are: {', '.join(sorted(_OPTIONS))}.")
        read, expected = _OPTIONS[name]
        try:
            options[name] = read(text)
        except (KeyError, ValueError):
            raise _refused(f"has a wrong {name}. Give {expected}.") from None
    return options


def _take(options: dict[str, Any], *prefixes: str) -> dict[str, Any]:
    return {name: options.pop(name) for name in list(options) if name.startswith(prefixes)}


def _malformed(form: str) -> ErrandryError:
    return _refused(f"must read like {form}. Percent-encode the password: %40 for @, %2F for /.")


def _refused(why: str) -> ErrandryError:
    return ErrandryError("bad_settings", f"ERRANDRY_REDIS_URL {why}")
