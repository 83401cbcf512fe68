"""Fires the schedules that are due. A firing's task and action are looked up now, since they may have changed."""

import logging
from datetime import datetime

from errandry.errors import ErrandryError
from errandry.formats.cron import next_time
from errandry.formats.jsontext import Json
from errandry.store import Database, Refused, Unavailable, addressing, conversations, schedules
from errandry.store.schedules import Firing
from errandry.tasks.actions import Handoff, resolve_action
from errandry_workers.worker import Worker

_REASONS = {
    "backlog_full": "Too many of this tenant's turns are queued.",
    "rate_limited": "This tenant has sent its messages for the minute.",
    "token_budget_spent": "This tenant has used its tokens for today (UTC).",
    "conversation_busy": "A turn or a tool is under way, and `if_busy` is `reject`.",
    "internal_error": "The upkeep worker met an unexpected error. Its log has the details.",
}

logger = logging.getLogger(__name__)


async def fire_due(worker: Worker) -> None:
    while due := await schedules.find_due(worker.db):
        for schedule_id in due:
            if schedule := await schedules.read_due(worker.db, schedule_id):
                await _attempt(worker, schedule)


async def _attempt(worker: Worker, schedule: Json) -> None:
    db, firing = worker.db, Firing(schedule["id"], datetime.fromisoformat(schedule["next_at"]), None)
    try:
        firing = Firing(firing.schedule, firing.next_at, _following(schedule))
        if schedule["clock_went_back"]:
            await schedules.replan(db, firing)
        else:
            new, message = await _prepare(worker, schedule)
            await schedules.fire(db, firing, new, message, worker.settings.limits.queued_turns)
    except Unavailable:
        raise
    except Refused as refused:
        await _put_off(db, firing, refused.code, refused.retry_after or 1)
    except ErrandryError as error:
        if await schedules.fail(db, firing, {"code": error.code, "detail": error.detail}):
            logger.warning("Schedule %s of tenant %s failed: %s", firing.schedule, schedule["tenant"], error.code)
    except Exception:  # One schedule must not hold up those behind it.
        logger.exception("Schedule %s could not fire", firing.schedule)
        await schedules.replan(db, firing)
        await _put_off(db, firing, "internal_error", 60)


def _following(schedule: Json) -> datetime | None:
    """Counts from now, so that the times missed in an outage make one firing."""
    if not schedule["cron"]:
        return None
    after = max(datetime.fromisoformat(time) for time in (schedule["now"], schedule["last_at"]) if time)
    return next_time(schedule["cron"], schedule["timezone"], after)


async def _put_off(db: Database, firing: Firing, code: str, delay_s: int) -> None:
    reason = _REASONS.get(code, "Its task or conversation changed as it fired.")
    await schedules.put_off(db, firing, {"code": code, "detail": f"{reason} This will be tried again."}, delay_s)


async def _prepare(worker: Worker, schedule: Json) -> tuple[Json | None, Json]:
    """Returns the conversation to open, if any, and the message to send."""
    db, tenant, conversation_id = worker.db, schedule["tenant"], schedule["conversation_id"]
    action, use_task = schedule["message"].get("action"), schedule["message"].get("use_task")
    message = schedule["message"] | {"action": action and action["name"]}
    if schedule["task"]:
        served, given = await addressing.in_service(db, tenant, schedule["task"]), schedule["opening"]
        new = served.new_conversation(given["user"], given["inputs"], given["metadata"])
        if action:
            task, language = await addressing.at_start(db, tenant, served.task, use_task), new["user"].get("language")
            message["text"] = resolve_action(task, action["name"], action["arguments"], None, language).text
        return new, message
    if action:
        conversation, task, draft, message["use_task"] = await addressing.in_conversation(
            db, tenant, conversation_id, use_task
        )
        resolved = resolve_action(task, action["name"], action["arguments"], draft, conversation["language"])
        message["text"] = resolved.text
        if isinstance(resolved, Handoff):
            return await addressing.hand_off(db, tenant, conversation, resolved.task, message)
    if message.get("if_busy") == "interrupt":
        stream = (await conversations.events_after(db, tenant, conversation_id, 0, 0))["stream"]
        message["shown"] = stream and {"stream": stream, "partial": await worker.bus.partial(conversation_id, stream)}
    return None, message
