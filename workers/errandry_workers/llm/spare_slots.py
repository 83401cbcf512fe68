"""Runs summaries and cases in the slots that turns do not need."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Generic, TypeVar

from errandry.errors import ErrandryError
from errandry.formats.jsontext import Json
from errandry.llm.endpoint import Endpoint
from errandry.llm.session import ModelSession
from errandry.runtime.isolation import Crowded
from errandry.store import Unavailable, jobs, tenants
from errandry_workers.claims import Claim, Stopped
from errandry_workers.worker import Worker

T = TypeVar("T")

_PUT_OFF_S = 2

logger = logging.getLogger(__name__)


class Step(ABC, Generic[T]):
    """What one claim does. `row` has the `claim`, the `tenant` and the `task`."""

    def __init__(self, worker: Worker, claim: Claim, row: Json) -> None:
        self.worker, self.claim, self.row = worker, claim, row
        self.sessions: list[tuple[str, ModelSession]] = []

    def open_session(self, name: str, endpoint: Endpoint) -> ModelSession:
        """Its calls count in the tenant's usage, however the step ends."""
        self.sessions.append((name, session := ModelSession(endpoint)))
        return session

    @abstractmethod
    async def work(self) -> T:
        """It may be stopped at any point, so it stores nothing."""

    @abstractmethod
    async def finish(self, result: T) -> None: ...

    @abstractmethod
    async def fail(self, error: ErrandryError) -> None: ...


class SpareSlots:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._claims: set[Claim] = set()

    async def run(
        self, subject: str, claim_job: Callable[[], Awaitable[Json | None]], begin: Callable[[Claim, Json], Step[T]]
    ) -> None:
        """A step that gives way, or that Postgres fails, is put off and does not count as a try."""
        worker = self._worker
        if 2 * len(worker.claims) >= worker.slots:  # Upkeep sends the wakeup again.
            return
        with worker.claim(subject) as claim:
            if (row := await worker.retry(claim_job)) is None:
                return
            claim.number = row["claim"]
            step = begin(claim, row)
            ending = await self._try(step)
            with suppress(Unavailable):  # Tried once, since a second try could count it twice.
                for model, session in step.sessions:
                    if session.calls:
                        await tenants.add_usage(worker.db, row["tenant"], row["task"], model, session.spent())
            if isinstance(ending, Stopped):
                await worker.retry(lambda: jobs.put_off(worker.db, subject, "llm", claim.number, _PUT_OFF_S))
            elif isinstance(ending, ErrandryError):
                await step.fail(ending)
            else:
                await step.finish(ending)

    def free_one(self) -> None:
        """Call as a turn begins. If it takes the worker's last slot, other work gives one up for the next turn."""
        if len(self._worker.claims) + 1 >= self._worker.slots:
            for claim in [claim for claim in self._claims if not claim.stopped][:1]:
                claim.stop("draining")

    async def _try(self, step: Step[T]) -> T | ErrandryError | Stopped:
        claim, seconds = step.claim, self._worker.settings.limits.turn_s
        self._claims.add(claim)
        try:
            async with claim.stoppable(seconds):
                owner = {"tenant": step.row["tenant"], "conversation_id": claim.subject}
                return await self._worker.isolated(owner, step.work())
        except Stopped as stopped:
            if stopped.reason != "deadline" or not step.sessions:
                return stopped
            return ErrandryError("deadline_exceeded", f"It took more than {seconds:g} s (limits.turn_s).")
        except (Crowded, Unavailable):
            return Stopped("draining")
        except ErrandryError as error:
            return error
        except Exception:
            logger.exception("The job %s broke", claim.subject)
            return ErrandryError("internal_error", "An unexpected error. See the llm worker's log.")
        finally:
            self._claims.discard(claim)
