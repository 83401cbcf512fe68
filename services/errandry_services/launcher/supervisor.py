"""Keeps children running."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from errandry.errors import ErrandryError
from errandry_services.launcher.child import Child

STEADY_S = 20
"""A child that lived this long is restarted at once. One that keeps ending waits longer each time, up to this long."""


@dataclass
class _Supervised:
    child: Child
    started_at: float
    pause_s: float = 0
    due_at: float | None = None


class Supervisor:
    def __init__(self, children: Sequence[Child], say: Callable[[str], None]) -> None:
        self._children = [_Supervised(child, time.monotonic()) for child in children]
        self._say = say

    def run_forever(self, later: Iterable[Child | None] = ()) -> None:
        """Each round takes one item of `later`, which starts more children and yields None meanwhile."""
        steps = iter(later)
        while True:
            if child := next(steps, None):
                self._children.append(_Supervised(child, time.monotonic()))
            self.check(time.monotonic())
            time.sleep(0.25)

    def check(self, now: float) -> None:
        for entry in self._children:
            entry.child.rotate_log()
            if entry.due_at is None and not entry.child.alive:
                self._note_end(entry, now)
            if entry.due_at is not None and now >= entry.due_at:
                entry.started_at, entry.due_at = now, None
                try:
                    entry.child.start()
                except ErrandryError as error:
                    self._say(error.detail)

    def _note_end(self, entry: _Supervised, now: float) -> None:
        child = entry.child
        child.kill()
        if now - entry.started_at >= STEADY_S:
            entry.pause_s = 0
        when = f" in {entry.pause_s:g} s" if entry.pause_s else ""
        self._say(f"{child.name} ended with code {child.exit_code}; restarting it{when}. See {child.log}")
        entry.due_at = now + entry.pause_s
        entry.pause_s = min(STEADY_S, 2 * entry.pause_s or 0.5)
