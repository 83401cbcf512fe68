"""Ports on the loopback address."""

import errno
import http.client
import json
import random
import socket
from contextlib import closing
from typing import Any

from errandry.errors import ErrandryError

LOOPBACK = "127.0.0.1"
GATEWAY_PORT = 8400
FLOWER_PORT = 5555

# Below the ranges that systems give to outgoing connections, so that none takes a server's port while it restarts.
_QUIET_PORTS = range(15000, 32768)


def free_port(preferred: int | None = None) -> int:
    for port in [*filter(None, [preferred]), *random.SystemRandom().sample(_QUIET_PORTS, 200)]:
        if _bind_error(LOOPBACK, port) is None:
            return port
    raise ErrandryError("port_busy", f"Found no free port on {LOOPBACK}. Check that the loopback interface is up.")


def require_free(port: int, host: str = LOOPBACK) -> None:
    if error := _bind_error(host, port):
        cause = "it is already in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise ErrandryError("port_busy", f"Cannot listen on port {port} of {host}: {cause}. Pick another with --port.")


def listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((LOOPBACK, port)) == 0


def _bind_error(host: str, port: int) -> OSError | None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        return error
    return None


def answer_of(port: int, path: str, key: str = "") -> dict[str, Any]:
    """The JSON object that a local server answers with, which is empty if it gives none."""
    try:
        with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=5)) as server:
            server.request("GET", path, headers={"Authorization": f"Bearer {key.strip()}".encode()} if key else {})
            return dict(json.load(server.getresponse()))
    except (OSError, ValueError, TypeError, http.client.HTTPException):
        return {}
