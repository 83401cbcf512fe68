"""A real Redis primary, its replica and their sentinels, on loopback."""

import os
import secrets
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from errandry_services.launcher.child import Child
from errandry_services.launcher.ports import LOOPBACK, free_port, listening
from tests.support.stores import private_redis
from tests.support.waiting import wait_until

NAME = "errandry"


class Server(Child):
    port: int


class Sentinels:
    """Runs inside a `with` block. Give `url` to a stack as ERRANDRY_REDIS_URL.

    With `certificate`, which is for 127.0.0.1 and has its `.key` beside it, every server takes only TLS.
    A server that was killed comes back with `start()`, and the sentinels then make it a replica.
    """

    def __init__(self, folder: Path, *, count: int = 3, down_after_s: float = 1, certificate: Path | None = None):
        self._folder, self._certificate = folder / "sentinel", certificate
        self._binary = private_redis(self._folder).binary
        self._password, self._sentinel_password = secrets.token_hex(20), secrets.token_hex(20)
        self.passwords = [self._password, self._sentinel_password]
        data = f"requirepass {self._password}\nmasterauth {self._password}\nrepl-diskless-sync-delay 0\nsave ''\n"
        self.primary = self._server("redis-a", data)
        self.replica = self._server("redis-b", f"{data}replicaof {LOOPBACK} {self.primary.port}\n")
        watching = (
            f"requirepass {self._sentinel_password}\n"
            f"sentinel monitor {NAME} {LOOPBACK} {self.primary.port} {count // 2 + 1}\n"
            f"sentinel auth-pass {NAME} {self._password}\n"
            f"sentinel down-after-milliseconds {NAME} {down_after_s * 1000:.0f}\n"
            f"sentinel failover-timeout {NAME} 5000\n"
        )
        self.sentinels = [self._server(f"sentinel-{number}", watching, "--sentinel") for number in range(count)]
        hosts = ",".join(f"{LOOPBACK}:{sentinel.port}" for sentinel in self.sentinels)
        scheme, tls = ("rediss", f"&ssl_ca_certs={certificate}") if certificate else ("redis", "")
        options = f"sentinel_password={self._sentinel_password}{tls}"
        self.url = f"{scheme}+sentinel://:{self._password}@{hosts}/{NAME}/0?{options}"

    def __enter__(self) -> Self:
        with ExitStack() as exits:
            for server in (self.primary, self.replica, *self.sentinels):
                exits.callback(server.kill)
                server.start()
                server.await_ready(lambda server=server: listening(server.port))
                if server is self.replica:  # A sentinel that starts earlier looks for replicas again only after 10 s.
                    wait_until(self._replicates)
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def client(self, server: Server) -> Redis:
        password = self._sentinel_password if server in self.sentinels else self._password
        tls = {"ssl": True, "ssl_ca_certs": str(self._certificate)} if self._certificate else {}
        options = {"protocol": 2, "decode_responses": True, "socket_timeout": 5, "retry": Retry(NoBackoff(), 0)}
        return Redis(LOOPBACK, server.port, password=password, **options, **tls)

    def fail_over(self, *, kill: bool = False) -> None:
        """Returns once every live sentinel names the replica. `primary` and `replica` have then changed places.

        Without `kill`, the old primary stays up, and takes writes until the sentinels demote it some seconds later.
        """
        live = [sentinel for sentinel in self.sentinels if sentinel.alive]
        wait_until(self._replicates)
        wait_until(lambda: all(self._is_prepared(sentinel, len(live) - 1) for sentinel in live))
        if kill:
            self.primary.kill()
        else:
            wait_until(lambda: self._ask(live[0], "SENTINEL", "FAILOVER", NAME), "the failover to begin")
        wait_until(lambda: all(self._state(one)["port"] == str(self.replica.port) for one in live), "the failover")
        self.primary, self.replica = self.replica, self.primary

    def settle(self) -> Server:
        """Waits until one server replicates the other, as after a failover that nobody asked for. Gives the primary."""

        def is_settled() -> bool:
            named = {self._state(one)["port"] for one in self.sentinels if one.alive}
            if named == {str(self.replica.port)}:
                self.primary, self.replica = self.replica, self.primary
            return named == {str(self.primary.port)} and self._replicates()

        wait_until(is_settled, "the sentinels to agree")
        return self.primary

    def _replicates(self) -> bool:
        return (self._ask(self.replica, "INFO") or {}).get("master_link_status") == "up"

    def _is_prepared(self, sentinel: Server, peers: int) -> bool:
        state = self._state(sentinel)
        return int(state["num-slaves"]) > 0 and int(state["num-other-sentinels"]) >= peers

    def _state(self, sentinel: Server) -> dict[str, str]:
        with self.client(sentinel) as client:
            fields = client.execute_command("SENTINEL", "MASTER", NAME)
        return dict(zip(fields[::2], fields[1::2], strict=True))

    def _ask(self, server: Server, *command: str):
        try:
            with self.client(server) as client:
                return client.execute_command(*command)
        except RedisError:
            return None

    def _server(self, name: str, config: str, *arguments: str) -> Server:
        folder, port = self._folder / name, free_port()
        folder.mkdir()
        listen = f"port {port}\n"
        if certificate := self._certificate:
            listen = (
                f"port 0\ntls-port {port}\ntls-replication yes\ntls-auth-clients no\ntls-cert-file {certificate}\n"
                f"tls-key-file {certificate.with_suffix('.key')}\ntls-ca-cert-file {certificate}\n"
            )
        (folder / "server.conf").write_text(f"bind {LOOPBACK}\n{listen}{config}")
        command = [self._binary, folder / "server.conf", *arguments]
        server = Server(name, command, {"PATH": os.defpath}, self._folder.parent / f"{name}.log")
        server.options, server.port = {"cwd": folder}, port
        return server
