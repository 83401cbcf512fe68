"""Creates a conversation from an imported file, of which the event loop holds only a piece at a time."""

from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from errandry.errors import ErrandryError
from errandry.formats.diagnostics import listing, validation_diagnostics
from errandry.formats.jsontext import Json
from errandry.store import catalog, conversations
from errandry_services.gateway.bodies import NewConversation
from errandry_services.gateway.callers import Caller
from errandry_services.gateway.operations import import_rows
from errandry_services.gateway.operations.conversations import conversation_row, current_task
from errandry_services.gateway.operations.import_rows import SECONDS, ImportedTask


async def import_file(caller: Caller, path: Path, task: str | None, query: str) -> Json:
    """`path` is alone in a folder that the caller deletes."""
    gateway, share = caller.gateway, caller.share
    head, digest = await share.in_child(import_rows.read, path, query, seconds=SECONDS)
    if not (name := task or head.task):
        raise ErrandryError("invalid_transcript", "The file names no task. Say which one to use, with ?task=NAME.")
    fields = head.model_dump(include={"user", "inputs", "metadata"}) | {"task": name}
    served = await current_task(caller, name)
    try:
        new = conversation_row(served, NewConversation.model_validate(fields))
    except ValidationError as error:
        raise ErrandryError("invalid_transcript", listing(validation_diagnostics(error, fields))) from None
    tasks = {}
    for kept in import_rows.kept_by_task(head, served.task):
        found, is_own, _ = await current_task(caller, kept) if served.task.tasks else served
        tasks[kept] = ImportedTask(
            found, is_own, await catalog.tool_specs(gateway.db, caller.tenant, found.tool_names, is_own)
        )
    rows = await share.in_child(
        import_rows.write_rows, path, served.task, tasks, gateway.settings.limits, seconds=SECONDS
    )
    key = caller.idempotency and replace(caller.idempotency, request=digest)
    async with gateway.transfers.stage(map(Path.read_bytes, rows.parts), caller.tenant) as staged:
        return await conversations.create(
            gateway.db, caller.tenant, new | rows.new, key, rows.history | {"parts": staged}
        )
