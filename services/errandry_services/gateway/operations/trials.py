"""Makes a task's text ready to run, without publishing it, and lets its author read the turns."""

from errandry.errors import ErrandryError
from errandry.store import turns
from errandry.store.addressing import ServedTask
from errandry.tasks.loading import base_notice
from errandry_services.gateway.callers import Caller
from errandry_services.gateway.operations.task_texts import publisher, read_source


async def unpublished_task(caller: Caller, text: str) -> ServedTask:
    """Checks the text as publishing would. Raises `invalid_task`.

    The version is stored together with the first conversation that `conversation_row` makes of it, since one that
    nothing uses may be deleted at any time.
    """
    task = (await publisher(caller).check([await read_source(caller, text)])).task
    assert task
    if task.is_base:
        raise ErrandryError("invalid_task", f"{base_notice(task)} Try a task that extends it.")
    return ServedTask(task, own=True, is_published=False)


async def check_scope_unless_trial(caller: Caller, turn_id: str, scope: str) -> None:
    """An author may read the turns of trials. Any other turn needs `scope`."""
    if scope not in caller.principal.scopes and not await turns.is_of_trial(caller.gateway.db, caller.tenant, turn_id):
        raise ErrandryError("forbidden", f"This key may read only a trial's turns. Use one with the scope {scope}.")
