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


class Faults:
    def __init__(self, stack, ledger, seed, lease_s):
        self.done = Counter()
        self._stack, self._ledger, self._lease_s = stack, ledger, lease_s
        self._dice = random.Random(f"{seed} faults")
        self._room = asyncio.Semaphore(AT_ONCE)
        self._taken = defaultdict(asyncio.Lock)

    async def inject(self, count, messages, enough):
        """Injects `count` faults in shuffled order, spread over the first `messages` or until `enough` is set."""
        dice = self._dice
        planned = [fault for _ in range(0, count, len(_FAULTS)) for fault in dice.sample(_FAULTS, len(_FAULTS))]
        async with asyncio.TaskGroup() as tasks:
            for number, (harm, role) in enumerate(planned[:count], 1):
                due = messages * number / (count + 1)
                while self._ledger.counts["messages accepted"] < due and not enough.is_set():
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
        stack = self._stack
        peers = stack.processes.get(role) or [getattr(stack, role).child]
        victim = peers[int(which * len(peers))]
        async with self._taken[victim]:
            self._note_if_dead(victim)
            if harm == "pause":
                victim.send(signal.SIGSTOP)
                await asyncio.sleep(seconds)
                victim.send(signal.SIGCONT)
            elif harm == "crash":
                await asyncio.to_thread(stack.crash_postgres if role == "postgres" else stack.kill_redis)
                await asyncio.sleep(seconds)
                await asyncio.to_thread(getattr(stack, role).start)
            else:
                await self._end(victim, harm)
                await self._restart(victim, role)
        self.done[harm, role] += 1
        self._room.release()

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
