"""The slots that summaries and cases may use: those that turns do not need."""

from collections.abc import Iterator
from contextlib import contextmanager

from errandry_workers.claims import Claim
from errandry_workers.worker import Worker

PUT_OFF_S = 2
"""How long a job waits after it has given way."""


class SpareSlots:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._claims: set[Claim] = set()

    @property
    def has_room(self) -> bool:
        """If not, leave the wakeup. Upkeep sends it again."""
        return 2 * len(self._worker.claims) < self._worker.slots

    @contextmanager
    def held_by(self, claim: Claim) -> Iterator[None]:
        self._claims.add(claim)
        try:
            yield
        finally:
            self._claims.discard(claim)

    def free_one(self) -> None:
        """Call as a turn begins. If it takes the worker's last slot, other work gives one up for the next turn."""
        if len(self._worker.claims) + 1 >= self._worker.slots:
            for claim in [claim for claim in self._claims if not claim.stopped][:1]:
                claim.stop("draining")
