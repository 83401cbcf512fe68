"""The home folder: one `up` at a time, and a record of that `up` for other commands to read."""

import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from pydantic import BaseModel, Field

from errandry.errors import ErrandryError
from errandry.settings.models import EmbeddingModel, ModelProfile
from errandry_services.launcher.files import is_locked, locked, make_folder, write_private

MODELS = {"local_profile", "local_embedding_model", "llm_settings"}


class RunRecord(BaseModel):
    """The addresses and secrets of a running `up`. All but `MODELS` are settings of the same names."""

    url: str
    flower_url: str
    tasks_dir: Path | None
    """None unless the operator named it, since a folder that is named replaces the stored tasks and tools."""
    api_key: str = Field(repr=False)
    flower_password: str = Field(repr=False)
    database_url: str = Field(repr=False)
    redis_url: str = Field(repr=False)
    local_profile: ModelProfile | None
    local_embedding_model: EmbeddingModel | None = None
    llm_settings: dict[str, str] = Field({}, repr=False)
    """The `llm_*` settings, if they name an endpoint. They are taken together, so that its key goes nowhere else."""


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.logs = self.path / "logs"
        self._record = self.path / "up.json"
        self._lock = self.path / "up.lock"
        self._embeddings_lock = self.path / "embeddings.lock"

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    @property
    def claimed(self) -> bool:
        """Whether an `up` is starting, running or stopping here."""
        return is_locked(self._lock)

    @property
    def awaits_embeddings(self) -> bool:
        """Whether the running `up` has yet to download its embedding model."""
        return is_locked(self._embeddings_lock)

    def defer_embeddings(self) -> AbstractContextManager[int]:
        return locked(self._embeddings_lock)

    def running(self) -> RunRecord | None:
        """The record that a killed `up` leaves behind is not locked, and does not count."""
        try:
            return RunRecord.model_validate_json(self._record.read_bytes()) if is_locked(self._record) else None
        except FileNotFoundError:
            return None

    @contextmanager
    def claim(self) -> Iterator[None]:
        make_folder(self.path)
        if not os.access(self.path, os.W_OK | os.X_OK):
            raise ErrandryError("bad_folder", f"Cannot write in {self.path}. Set ERRANDRY_HOME to a folder of yours.")
        make_folder(self.logs)
        with ExitStack() as locks:
            self._take_lock(locks)
            # Every child's watchdog inherits this lock, so this waits until the children of a killed `up` are gone.
            os.set_inheritable(locks.enter_context(locked(self.path / "children.lock")), True)
            yield

    @contextmanager
    def publish(self, run: RunRecord) -> Iterator[None]:
        write_private(self._record, run.model_dump_json())
        try:
            with locked(self._record):
                yield
        finally:
            self._record.unlink(missing_ok=True)

    def _take_lock(self, locks: ExitStack) -> None:
        for _ in range(10):  # A command that asks `claimed` holds the lock for an instant.
            try:
                locks.enter_context(locked(self._lock, wait=False))
            except BlockingIOError:
                time.sleep(0.05)
            else:
                return
        where = f", at {run.url}" if (run := self.running()) else ""
        raise ErrandryError(
            "already_running",
            f"Errandry is already running in {self.path}{where}. Stop it, or set ERRANDRY_HOME to another folder.",
        )
