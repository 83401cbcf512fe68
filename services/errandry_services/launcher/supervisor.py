"""Keeps children running."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from errandry.errors import ErrandryError
from errandry_services.launcher.child import Child

STEADY_S = 20
"""A child that lived this long is restarted at once. One that keeps ending waits longer each time, up to this long."""


@dataclass
class _Watch:
    child: Child
    started_at: float
    pause_s: float = 0
    due_at: float | None = None


class Supervisor:
    def __init__(self, children: Sequence[Child], say: Callable[[str], None]) -> None:
        self._watches = [_Watch(child, time.monotonic()) for child in children]
        self._say = say

    def run_forever(self) -> None:
        while True:
            self.check(time.monotonic())
            time.sleep(0.25)

    def check(self, now: float) -> None:
        for watch in self._watches:
            watch.child.rotate_log()
            if watch.due_at is None and not watch.child.alive:
                self._note_end(watch, now)
            if watch.due_at is not None and now >= watch.due_at:
                watch.started_at, watch.due_at = now, None
                try:
                    watch.child.start()
                except ErrandryError as error:
                    self._say(error.detail)

    def _note_end(self, watch: _Watch, now: float) -> None:
        child = watch.child
        child.kill()
        if now - watch.started_at >= STEADY_S:
            watch.pause_s = 0
        when = f" in {watch.pause_s:g} s" if watch.pause_s else ""
        self._say(f"{child.name} ended with code {child.exit_code}; restarting it{when}. See {child.log}")
        watch.due_at = now + watch.pause_s
        watch.pause_s = min(STEADY_S, 2 * watch.pause_s or 0.5)
