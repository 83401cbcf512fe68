"""Schedules: how the backend makes them, and the check that each due time fired once."""

import math
import time
from contextlib import asynccontextmanager

from benchmarks.chaos.findings import FIRING
from benchmarks.chaos.ledger import Schedule
from benchmarks.chaos.stored import grouped, timestamp
from benchmarks.chaos.surroundings import TASK

REPEATING = 10
LATE_S = 60
"""A repeating schedule that is this far behind at the end has stalled."""


async def create(gateways, conversation_id, text, reply=True, **fields):
    """Gives the schedule. It has no id if an outage kept the request until its time had passed."""
    schedule = Schedule(conversation_id, text.split()[0], "cron" in fields, fields.get("cancel_on_reply", False))
    gateways.ledger.schedules.append(schedule)
    message = {"role": "event", "text": text, "reply": reply}
    body = {"conversation_id": conversation_id, "message": message, **fields}
    status, answer = await gateways.send("/v1/schedules", body, {201, 422})
    if status == 201:
        schedule.id, schedule.accepted_at = answer["id"], time.time()
    elif answer["code"] != "time_in_past":
        gateways.ledger.surprises.append(f"POST /v1/schedules: {answer}")
    return schedule


@asynccontextmanager
async def repeating(gateways, seed):
    """Schedules that are all due each minute of the block, so that upkeep workers race over them."""
    _, conversation = await gateways.send("/v1/conversations", {"task": TASK}, {201})
    texts = [f"m{seed}.0.{number} wants question" for number in range(REPEATING)]
    made = [await create(gateways, conversation["id"], text, False, cron="* * * * *", timezone="UTC") for text in texts]
    yield
    for schedule in made:
        schedule.deleted_at = time.time()
        await gateways.send(f"/v1/schedules/{schedule.id}", None, {204, 404}, method="DELETE")


def firings(ledger, stored):
    told = grouped((one for events in stored.events.values() for one in events if "schedule_id" in one), "schedule_id")
    by_user = grouped((vars(one) for one in ledger.messages if one.role == "user"), "conversation_id")
    for schedule in ledger.schedules:
        events, sent = told[schedule.id], stored.by_mark[schedule.mark]
        fired = [event for event in events if event["type"] == "schedule.fired"]
        if len(sent) != len(fired):
            error = f"has {len(sent)} messages for {len(fired)} firings"
        elif any(timestamp(event["created_at"]) < timestamp(event["at"]) for event in fired):
            error = "fired early"
        elif schedule.repeats:
            error = _repeat_error(schedule, fired)
        else:
            error = schedule.id and _ending_error(schedule, events, by_user[schedule.conversation_id])
        if error:
            yield FIRING, f"the schedule {schedule.mark} {error}"


def _repeat_error(schedule, fired):
    """Each firing is for the time that the last one planned: the next minute, however many an outage has taken."""
    due = timestamp(fired[0]["at"]) if fired else _minute_after(schedule.accepted_at)
    if due > _minute_after(schedule.accepted_at):
        return "missed its first time"
    for event in fired:
        at, moment, following = (timestamp(event[name]) for name in ("at", "created_at", "next_at"))
        if at != due or not max(at, moment - 1) < following <= _minute_after(moment):
            return f"fired for {event['at']} at {event['created_at']}, and then planned {event['next_at']}"
        due = following
    return "stopped firing" if due < schedule.deleted_at - LATE_S else None


def _ending_error(schedule, events, by_user):
    if [event["type"] for event in events] not in (["schedule.fired"], ["schedule.cancelled"]):
        return f"ended with {[event['type'] for event in events]}"
    moment = timestamp(events[0]["created_at"])
    replies = [one for one in by_user if schedule.cancel_on_reply and one["sent_at"] > schedule.accepted_at]
    if events[0]["type"] == "schedule.cancelled":
        return None if any(one["sent_at"] < moment for one in replies) else "was cancelled with no cause"
    if any(one["accepted_at"] < moment for one in replies):
        return "fired after the user had written"
    return None if events[0]["turn_id"] else "fired, and got no turn"


def _minute_after(moment):
    return 60 * (math.floor(moment / 60) + 1)
