"""Which proxy the usual variables choose for a URL.

httpx2 fails on any proxy that it cannot speak to, even one that the URL is exempt from. aiohttp ignores `ALL_PROXY`.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass_environment  # type: ignore[attr-defined]

from errandry.errors import ErrandryError


class Proxies:
    """The variables as they are now, for a client that can speak to proxies of these `schemes`."""

    def __init__(self, schemes: Collection[str] = ("http", "https")) -> None:
        self._schemes = schemes
        self._proxies = getproxies()
        self._exempt = [entry.split("://")[-1] for entry in self._proxies.pop("no", "").replace(",", " ").split()]

    def for_url(self, url: str) -> str | None:
        """The proxy's URL, or None to connect directly. Raises `unusable_proxy`."""
        target = urlsplit(url)
        kind = target.scheme if target.scheme in self._proxies else "all"
        host, port = target.hostname or "", target.port or (443 if target.scheme == "https" else 80)
        if kind not in self._proxies or any(_exempts(entry, host, port) for entry in self._exempt):
            return None
        if proxy := self._usable(kind):
            return proxy
        # The value is left out, since it may hold a password.
        raise ErrandryError(
            "unusable_proxy",
            f"{_variable(kind)} is not the address of an HTTP proxy, so {host} cannot be reached through it. "
            f"Set it to one such as http://proxy:3128, or add {host} to NO_PROXY.",
        )

    def unusable_variables(self) -> list[str]:
        return [
            _variable(kind) for kind in ("http", "https", "all") if kind in self._proxies and not self._usable(kind)
        ]

    def _usable(self, kind: str) -> str | None:
        given = self._proxies[kind].strip()
        proxy = given if "://" in given else f"http://{given}"
        with suppress(ValueError):
            parts = urlsplit(proxy)
            if parts.scheme in self._schemes and parts.hostname and parts.port != 0:
                return proxy
        return None


def _variable(kind: str) -> str:
    name = f"{kind}_proxy"
    return name if name in os.environ else name.upper()


def _exempts(entry: str, host: str, port: int) -> bool:
    """Whether an entry of `NO_PROXY` covers the host: a network, or a name or address with an optional port."""
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    name = f"[{host}]" if ":" in host else host
    return bool(proxy_bypass_environment(f"{name}:{port}", {"no": entry.partition("/")[0].removeprefix("*.")}))
