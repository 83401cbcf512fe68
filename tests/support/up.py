"""`errandry up` as a process, read only through what it prints."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import psutil

from errandry_services.launcher.child import Child
from errandry_services.launcher.ports import free_port
from errandry_services.launcher.roles import errandry
from tests.support.api import Api
from tests.support.stores import clean_environment


class Up(Child):
    """Runs inside a `with` block, or from `launch()`. `program` stands for another installation's `errandry`."""

    api: Api

    def __init__(self, folder: Path, env: Mapping[str, str], program: Sequence[str] = ()) -> None:
        self.home, self.port = folder / "home", free_port()
        command = [*(program or errandry()), "up", "--port", str(self.port)]
        env = {**clean_environment(), "ERRANDRY_HOME": str(self.home), **env}
        super().__init__("errandry up", command, env, folder / "up.log", options={"cwd": folder})

    def __enter__(self) -> Self:
        self.launch()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(grace_s=60)

    def launch(self) -> None:
        assert self.log
        self.log.unlink(missing_ok=True)
        self.start()
        self.await_ready(lambda: "Ctrl-C stops" in self.output, timeout_s=600)
        self.api = Api(self.printed(r"Gateway +(\S+)"), self.printed(r"API key +(\S+)"))

    @property
    def output(self) -> str:
        assert self.log
        return self.log.read_text(errors="replace")

    def printed(self, pattern: str) -> str:
        match = re.search(pattern, self.output)
        assert match, f"{pattern} is not in:\n{self.output}"
        return match[1]

    def descendants(self) -> list[psutil.Process]:
        return psutil.Process(self.pid).children(recursive=True)

    def child_running(self, words: str) -> psutil.Process | None:
        for process in psutil.Process(self.pid).children():
            with contextlib.suppress(psutil.NoSuchProcess):
                if words == process.name() or words in " ".join(process.cmdline()):
                    return process
        return None


def survivors(processes: Sequence[psutil.Process]) -> list[psutil.Process]:
    """Zombies do not count: some containers never reap an orphan."""
    alive = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
    return alive
