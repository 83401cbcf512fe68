"""Downloads and starts the built-in embedding model once something calls it, so that other systems never pay for it.

Until then its port is held here. Calls to it fail, and their callers rank by words, as they do in any outage.
"""

import select
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Self

from errandry.errors import ErrandryError
from errandry_services.launcher.child import Child
from errandry_services.launcher.home import Home
from errandry_services.launcher.local_embeddings import LocalEmbeddings
from errandry_services.launcher.ports import LOOPBACK, listening
from errandry_services.terminal import show

RETRY_S = 60


def report_unavailable(error: ErrandryError) -> None:
    show(f"{error.detail}\nMeanwhile, searches and assistants go by words alone.", err=True)


class FirstUse:
    """Runs inside a `with` block, and ends the server with it."""

    def __init__(self, embeddings: LocalEmbeddings, home: Home) -> None:
        self._embeddings, self._home = embeddings, home
        self._exits, self._pending = ExitStack(), ExitStack()

    def __enter__(self) -> Self:
        self._exits.push(self._pending)
        self._pending.enter_context(self._home.defer_embeddings())
        self._listener = socket.create_server((LOOPBACK, self._embeddings.port))
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.close()
        self._exits.close()

    def steps(self, files_worker: Child, grace_s: float) -> Iterator[Child | None]:
        """For the supervisor. It yields None while it waits, and at last the server."""
        download, has_failed = self._embeddings.download(), False
        self._exits.callback(download.kill)
        while True:
            while not select.select([self._listener], [], [], 0)[0]:
                yield None
            self._listener.close()
            try:
                download.start()
                while download.alive:
                    yield None
                download.kill()
                if download.exit_code != 0:
                    raise download.failure("failed")
                self._exits.enter_context(self._embeddings)
                break
            except ErrandryError as error:
                if not has_failed:
                    report_unavailable(error)
                has_failed = True
            yield from self._listen_again()
        self._pending.close()
        # It was started without the model. Started again, it embeds the documents that have waited.
        files_worker.stop(grace_s)
        with suppress(ErrandryError):  # The supervisor then tries again.
            files_worker.start()
        yield self._embeddings.child

    def _listen_again(self) -> Iterator[None]:
        due_at = time.monotonic() + RETRY_S
        while time.monotonic() < due_at or listening(self._embeddings.port):
            yield None
        self._listener = socket.create_server((LOOPBACK, self._embeddings.port))
