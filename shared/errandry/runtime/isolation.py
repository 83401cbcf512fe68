"""Runs work whose cost a caller chooses off the event loop, under a budget, with a fair share for each tenant.

Off the loop means in a child process. A thread would not do: C code holds the GIL, and a thread cannot be stopped.
"""

import asyncio
import hashlib
import math
import pickle
import time
from asyncio.subprocess import Process
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from errandry.errors import ErrandryError
from errandry.formats import budgets
from errandry.runtime import pausing
from errandry.runtime.children import PYTHON_VARIABLES, Children
from errandry.runtime.isolated import HEADER, OVER_BUDGET_EXITS

T = TypeVar("T")

MAX_CHILDREN = 4
IDLE_S = 30
HARD_BUDGET_S = 10
"""Ends work that does not look at its own, smaller budget in time."""

_LOOP_SHARE = 0.5
_BURST_S = 0.1
_BYTE_SECONDS = 1e-8


class Crowded(Exception):
    """So much of the tenant's work waits for its child that more would fill the worker's slots. Try again later."""


class _FairLock:
    """A lock that callers get in turn, however many pieces of work each has waiting."""

    def __init__(self) -> None:
        self.lock = asyncio.Lock()
        self._callers: WeakValueDictionary[str | None, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def held_by(self, caller: str | None) -> AsyncIterator[None]:
        async with self._callers.setdefault(caller, asyncio.Lock()), self.lock:
            yield


class _Tenant:
    def __init__(self) -> None:
        self.loop_lock, self.child_lock = _FairLock(), _FairLock()
        self.ready_at = 0.0
        self.waiting = 0


class Isolation:
    """A process's children, and each tenant's use of them and of the loop. An idle child ends."""

    def __init__(self, most_waiting: float = math.inf) -> None:
        """With `most_waiting` calls in line for a tenant's child, any other that would wait raises `Crowded`."""
        self.most_waiting = most_waiting
        self._children = Children(show_output=False, variables=PYTHON_VARIABLES)
        self._free = asyncio.Semaphore(MAX_CHILDREN)
        self._idle: dict[Process, asyncio.TimerHandle] = {}
        self._tenants: defaultdict[str, _Tenant] = defaultdict(_Tenant)

    def share(self, tenant: str, caller: str | None = None) -> "Share":
        """For one request or one attempt. `caller` is a conversation or a key."""
        return Share(self, self._tenants[tenant], caller)

    async def close(self) -> None:
        for timer in self._idle.values():
            timer.cancel()
        await self._children.close()

    async def ask_child(self, request: bytes, seconds: float) -> bytes:
        """Sends pickled work, and returns its pickled outcome."""
        async with self._free:
            process = await self._take()
            assert process.stdin and process.stdout
            try:
                process.stdin.writelines([HEADER.pack(len(request), seconds), request])
                size, is_reusable = HEADER.unpack(await process.stdout.readexactly(HEADER.size))
                outcome = await process.stdout.readexactly(size)
            except asyncio.IncompleteReadError:
                if (status := await process.wait()) not in OVER_BUDGET_EXITS:
                    raise RuntimeError(f"A child process exited with status {status}.") from None
                detail = f"This takes more than {seconds:g} s of CPU, or too much memory. Make it smaller or simpler."
                raise ErrandryError("too_costly", detail) from None
            except BaseException:
                self._children.end(process)
                raise
            if is_reusable:
                self._idle[process] = asyncio.get_running_loop().call_later(IDLE_S, self._retire, process)
            else:
                self._children.end(process)
            return outcome

    async def _take(self) -> Process:
        while self._idle:
            process, timer = self._idle.popitem()  # The last one used, so that the others end.
            timer.cancel()
            if process.returncode is None:
                return process
        return await self._children.start("errandry.runtime.isolated")

    def _retire(self, process: Process) -> None:
        del self._idle[process]
        self._children.end(process)


class Share:
    """A tenant has one child at a time, which its callers take in turn, and half of the loop's time."""

    def __init__(self, isolation: Isolation, tenant: _Tenant, caller: str | None) -> None:
        self._isolation, self._tenant, self._caller = isolation, tenant, caller
        self._outcomes: dict[bytes, bytes] = {}

    async def apply_to(self, work: Awaitable[T]) -> T:
        """Awaits `work`. Each `@budgeted` call in it is tried on the loop, and moves to a child if it is not quick."""
        before = budgets.runner.set(self._run_budgeted)
        try:
            return await pausing.pausable(work)
        finally:
            budgets.runner.reset(before)

    async def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """`apply_to` for a plain function."""

        async def work() -> T:
            return function(*arguments)

        return await self.apply_to(work())

    async def in_child(self, function: Callable[..., T], *arguments: Any, seconds: float = HARD_BUDGET_S) -> T:
        """For work that is never quick, or cannot be interrupted. Raises `too_costly` after `seconds` of CPU."""
        result: T = _unpacked(await self._ask(pickle.dumps(partial(function, *arguments)), seconds))
        return result

    async def wait_for_bytes(self, size: int, more_seconds: float = 0) -> None:
        """Charges the tenant for bytes that must pass through the loop, and waits while it is over its share."""
        if self._must_wait():
            await self._wait_for_loop()
        self._charge(size * _BYTE_SECONDS + more_seconds)

    async def _wait_for_loop(self) -> None:
        async with self._tenant.loop_lock.held_by(self._caller):
            await asyncio.sleep(self._tenant.ready_at - time.monotonic())

    def _must_wait(self) -> bool:
        return self._tenant.ready_at > time.monotonic() or self._tenant.loop_lock.lock.locked()

    def _charge(self, seconds: float) -> None:
        self._tenant.ready_at = max(self._tenant.ready_at, time.monotonic() - _BURST_S) + seconds / _LOOP_SHARE

    def _charged(self, work: Callable[[], T]) -> T:
        began = time.monotonic()
        try:
            return work()
        finally:
            self._charge(time.monotonic() - began)

    def _run_budgeted(self, work: Callable[[], T]) -> T:
        if not pausing.can_wait():  # A thread or a task that was started meanwhile has only inherited the runner.
            return _without_runner(work)
        outcome = self._outcomes.get(_digest(pickle.dumps(work))) if self._outcomes else None
        if outcome is None:
            if self._must_wait():
                self._refuse_if_crowded()
                pausing.wait(self._wait_for_loop())
            try:
                return self._charged(partial(budgets.trial, work))
            except budgets.NotQuick:
                request = pickle.dumps(work)
            outcome = self._outcomes[_digest(request)] = pausing.wait(self._ask(request, HARD_BUDGET_S))
        result: T = _unpacked(outcome)
        return result

    async def _ask(self, request: bytes, seconds: float) -> bytes:
        self._refuse_if_crowded()
        self._tenant.waiting += 1
        try:
            async with self._tenant.child_lock.held_by(self._caller):
                return await self._isolation.ask_child(request, seconds)
        finally:
            self._tenant.waiting -= 1

    def _refuse_if_crowded(self) -> None:
        if self._tenant.waiting >= self._isolation.most_waiting:
            raise Crowded


def _without_runner(work: Callable[[], T]) -> T:
    before = budgets.runner.set(None)
    try:
        return work()
    finally:
        budgets.runner.reset(before)


def _digest(request: bytes) -> bytes:
    return hashlib.sha256(request).digest()


def _unpacked(outcome: bytes) -> Any:
    result, error = pickle.loads(outcome)
    if error:
        raise error
    return result
