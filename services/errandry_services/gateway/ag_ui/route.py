"""The AG-UI endpoint."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

from ag_ui.core import RunAgentInput
from fastapi import Response
from pydantic import BeforeValidator

from errandry.formats import jsontext
from errandry_services.gateway import routing
from errandry_services.gateway.ag_ui.parts import with_current_parts
from errandry_services.gateway.ag_ui.run import AgentRun
from errandry_services.gateway.ag_ui.run_request import read_run_request
from errandry_services.gateway.ag_ui.start import start
from errandry_services.gateway.callers import Participant
from errandry_services.gateway.sse import HEARTBEAT, EventStream, data_line

router = routing.router("ag-ui")

Run = Annotated[RunAgentInput, BeforeValidator(with_current_parts)]


@router.post("/ag-ui/{task}", response_class=EventStream)
async def run_agent(caller: Participant, task: str, body: Run) -> Response:
    """One AG-UI 1.0 run. `threadId` is the conversation's `external_id`, and only `resume` can approve a tool."""
    return EventStream(_frames(AgentRun(caller, body, await start(caller, read_run_request(task, body)))))


async def _frames(run: AgentRun) -> AsyncGenerator[bytes, None]:
    async with aclosing(run.batches()) as batches:
        async for batch in batches:
            # Pydantic's own JSON would put a long decimal in quotes.
            yield b"".join(data_line(jsontext.dumps(event.model_dump(by_alias=True))) for event in batch) or HEARTBEAT
