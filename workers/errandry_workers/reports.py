"""What Flower is told of a Celery task: whose work it is, and how it ended. Only names, ids and codes go there."""

import logging
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

from celery import signals
from celery.exceptions import Ignore

from errandry.formats.jsontext import Json
from errandry.runtime import logs
from errandry_workers.worker import WorkFailed

DESCRIBED = "task-described"
"""An event of Errandry's own. A wakeup holds only an id, so the rest is known once the job is claimed."""

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class _Report:
    send: Callable[..., None]
    task_id: str
    state: Literal["done", "retry", "failed", "dropped"] = "done"
    detail: str = "nothing to do"
    shown: object = None


_current: ContextVar[_Report] = ContextVar("report")


def run(task_id: str, send: Callable[..., None], work: Callable[[], None]) -> str:
    """Runs a task's work in its thread, and ends the task as the work said. `send` queues one of Celery's events."""
    _current.set(report := _Report(send, task_id))
    try:
        work()
    except WorkFailed as error:
        failed(str(error))
    except Exception:  # Celery would send Flower the message, which may quote a user.
        logger.exception("The task broke")
        failed("internal_error")
    match report.state:
        case "failed":
            raise WorkFailed(report.detail)
        case "retry":
            send("task-retried", uuid=task_id, exception=report.detail)
            raise Ignore
        case "dropped":
            send("task-revoked", uuid=task_id, result=report.detail)
            raise Ignore
    return report.detail


@signals.task_postrun.connect  # type: ignore[untyped-decorator]
def _drop_traceback(retval: object, **_: object) -> None:
    """A task's exception and Celery's copy of it are in a reference cycle through the traceback.

    That is about 360 KB for each turn that is cancelled or fails, which would stay until the garbage collector runs.
    """
    if isinstance(retval, BaseException):
        retval.__traceback__ = None


def describe(*, conversation: str | None, **fields: object) -> None:
    """Names the work, in Flower and in the logs. Unless another ending follows, it was cancelled or lost its claim."""
    logs.bind(conversation=conversation, **fields)
    shown = {name: value for name, value in fields.items() if value is not None}
    if (report := _current.get(None)) and report.shown != shown:
        report.shown, report.state, report.detail = shown, "dropped", "stopped before its end"
        report.send(DESCRIBED, uuid=report.task_id, about=shown)


def describe_turn(turn_id: str, row: Json) -> None:
    describe(
        tenant=row["tenant"],
        task=row["task"],
        conversation=row["conversation_id"],
        turn=turn_id,
        attempt=row.get("attempt"),
    )


def done(outcome: str) -> None:
    _end("done", outcome)


def will_retry(code: str) -> None:
    """This try has failed, and Postgres has another queued."""
    _end("retry", code)


def failed(code: str) -> None:
    _end("failed", code)


def _end(state: Literal["done", "retry", "failed"], detail: str) -> None:
    if report := _current.get(None):
        report.state, report.detail = state, detail
