"""What is done to the processes and the stores. Each fault ends with its victim back at work."""

import asyncio
import random
import signal
from collections import Counter, defaultdict
from contextlib import suppress

import psycopg

from errandry.runtime.roles import ROLES
from errandry_services.launcher.ports import listening

AT_ONCE = 3

# Extra kills: llm workers hold turns for longest, and tools workers run calls that must not be repeated.
_FAULTS = [
    *((harm, role) for harm in ("kill", "pause") for role in ("gateway", *ROLES)),
    ("kill", "llm"),
    ("kill", "tools"),
    ("stop", None),
    ("crash", "postgres"),
    ("crash", "redis"),
    ("pause", "redis"),
]
_FAILOVERS = [("failover", "postgres"), ("failover", "redis")]


class Faults:
    def __init__(self, stack, stores, ledger, plan):
        self.done = Counter()
        self._stack, self._stores, self._ledger, self._lease_s = stack, stores, ledger, plan.lease_s
        self._kinds = _FAULTS + _FAILOVERS * plan.failover
        self._dice = random.Random(f"{plan.seed} faults")
        self._room = asyncio.Semaphore(AT_ONCE)
        self._taken = defaultdict(asyncio.Lock)

    async def inject(self, count, turns, enough):
        """Injects `count` faults in shuffled order, spread over the first `turns` or until `enough` is set."""
        dice, kinds = self._dice, self._kinds
        planned = [fault for _ in range(0, count, len(kinds)) for fault in dice.sample(kinds, len(kinds))]
        async with asyncio.TaskGroup() as tasks:
            for number, (harm, role) in enumerate(planned[:count], 1):
                due = turns * number / (count + 1)
                while len(self._ledger.turns_seen) < due and not enough.is_set():
                    await asyncio.sleep(0.1)
                await self._room.acquire()
                if enough.is_set():
                    return
                role = role or dice.choice(["gateway", *ROLES])
                # Half of the pauses outlast a claim.
                seconds = dice.uniform(0, 2 * self._lease_s if harm == "pause" else 2)
                tasks.create_task(self._apply(harm, role, dice.random(), seconds))

    def note_dead_processes(self):
        for processes in self._stack.processes.values():
            for process in processes:
                self._note_if_dead(process)

    async def _apply(self, harm, role, which, seconds):
        if role in self._stores:
            await self._harm_store(harm, self._stores[role], seconds)
        else:
            peers = self._stack.processes[role]
            await self._harm_process(harm, role, peers[int(which * len(peers))], seconds)
        self.done[harm, role] += 1
        self._room.release()

    async def _harm_store(self, harm, store, seconds):
        async with self._taken[store]:
            if harm == "pause":
                await _pause(await asyncio.to_thread(store.primary), seconds)
            else:
                await asyncio.to_thread(store.crash if harm == "crash" else store.fail_over, seconds)

    async def _harm_process(self, harm, role, victim, seconds):
        async with self._taken[victim]:
            self._note_if_dead(victim)
            if harm == "pause":
                await _pause(victim, seconds)
            else:
                await self._end(victim, harm)
                await self._restart(victim, role)

    async def _end(self, process, harm):
        if harm == "stop":
            process.terminate()
            if await asyncio.to_thread(process.wait, 90) is None:
                self._ledger.surprises.append(f"{process.name} was still running 90 s after SIGTERM")
        await asyncio.to_thread(process.kill)

    async def _restart(self, process, role):
        while not (process.alive and await asyncio.to_thread(self._at_work, process, role)):
            if not process.alive:
                if process.exit_code not in (0, -signal.SIGKILL, -signal.SIGTERM):
                    self._ledger.counts["starts that failed"] += 1
                await asyncio.to_thread(process.start)
            await asyncio.sleep(0.5)

    def _at_work(self, process, role):
        if process.port:
            return listening(process.port)
        with suppress(psycopg.OperationalError):
            return self._stack.sql("SELECT 1 FROM workers WHERE id LIKE %s", f"{role}-{process.pid}-%")
        return False

    def _note_if_dead(self, process):
        if not process.alive:
            self._ledger.surprises.append(f"{process.name} ended by itself, with code {process.exit_code}")


async def _pause(process, seconds):
    process.send(signal.SIGSTOP)
    await asyncio.sleep(seconds)
    process.send(signal.SIGCONT)
