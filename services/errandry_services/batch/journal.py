"""What a batch has done so far, kept beside its results so that the next run goes on from there."""

import fcntl
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import BinaryIO

from errandry.errors import ErrandryError
from errandry_services.batch.openings import Opening
from errandry_services.batch.results import Result


class Journal:
    """One JSON line names the batch; each later line is the result of a row, under the row's key."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.batch_id = ""
        self._results: dict[str, Result] = {}
        file.seek(0)
        for line in file:
            # A line cut short by a crash costs one look-up: the gateway still has that row's conversation.
            with suppress(ValueError, KeyError, TypeError):
                entry = json.loads(line)
                if "batch" in entry:
                    self.batch_id = entry["batch"]
                else:
                    self._results[entry["key"]] = Result(**entry["result"])
        self.resumed = bool(self.batch_id)
        if not self.resumed:
            self.batch_id = uuid.uuid4().hex
            self._append({"batch": self.batch_id})

    def result(self, opening: Opening) -> Result:
        if opening.fault:
            return Result("invalid", error=opening.fault)
        return self._results.get(opening.key, Result("unfinished"))

    def record(self, key: str, result: Result) -> None:
        if self._results.get(key) != result:
            self._results[key] = result
            self._append({"key": key, "result": asdict(result)})

    def _append(self, entry: object) -> None:
        # The line break comes first, so that an entry never continues one that was cut short.
        self._file.write(b"\n" + json.dumps(entry).encode())
        self._file.flush()


@contextmanager
def open_journal(output: Path, restart: bool) -> Iterator[Journal]:
    path = output.with_name(f"{output.name}.progress")
    if output.exists() and not path.exists() and not restart:
        detail = f"{output} exists, and no batch is under way in it. Choose another --output, or pass --restart."
        raise ErrandryError("output_exists", detail)
    with path.open("a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ErrandryError("batch_running", f"Another batch is writing {output}. Let it finish.") from None
        if restart:
            file.truncate(0)
        yield Journal(file)
