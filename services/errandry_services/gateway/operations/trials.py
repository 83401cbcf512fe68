"""Makes a task's text ready to run, without publishing it."""

from errandry.errors import ErrandryError
from errandry.tasks.loading import base_notice
from errandry_services.gateway.callers import Caller
from errandry_services.gateway.operations.conversations import ServedTask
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
