"""The llm worker: has a strategy write each turn's reply, and stores that reply whole.

It also writes summaries, and runs cases.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import errandry.formats.language_identifier  # noqa: F401 - Most turns need it, and the first would stall the others.
from errandry.runtime.scratch import SWEEP_S, delete_abandoned
from errandry_workers.llm.models import Models
from errandry_workers.llm.spare_slots import SpareSlots
from errandry_workers.llm.summaries import summarize
from errandry_workers.llm.turns import Turns
from errandry_workers.worker import Handler, Worker


@asynccontextmanager
async def serve(worker: Worker) -> AsyncIterator[Handler]:
    worker.settings.profile(next(iter(worker.settings.profiles), None))  # Fails at start-up if there is no model.
    models = Models(worker)
    turns, spare_slots = Turns(worker, models), SpareSlots(worker)
    worker.spawn(turns.stop_cancelled())
    worker.repeat(turns.notify_absent_parsers, 1)
    worker.repeat(delete_abandoned, SWEEP_S)  # It converts the images of forms.

    async def answer(turn_id: str) -> None:
        spare_slots.free_one()
        await turns.answer(turn_id)

    async def run_case(run_id: str) -> None:
        from errandry_workers.llm.cases import run_next_case  # Most workers never run one.

        await run_next_case(turns, spare_slots, run_id)

    handlers: dict[str, Handler] = {
        "turn": answer,
        "summary": partial(summarize, worker, models, spare_slots),
        "cases": run_case,
    }

    async def handle(subject: str, kind: str = "turn") -> None:
        if kind in handlers:  # A later release's kind of job is left to its workers. Upkeep notifies again.
            await handlers[kind](subject)

    try:
        yield handle
    finally:
        await turns.exits.aclose()
        await models.close()
