"""The checks of what a lasting thread adds: bursts, pauses, news and calls that the conversation goes on past."""

from itertools import pairwise

from benchmarks.chaos.findings import DISORDER, DOUBLED, LOST, RECORD
from benchmarks.chaos.stored import grouped, timestamp
from benchmarks.chaos.surroundings import TOOLS


def bursts(ledger, stored):
    """A message that comes while a new turn waits for more joins it."""
    rows = [row | vars(message) for message in ledger.messages for row in stored.by_mark[message.mark][:1]]
    for messages in grouped(rows, "conversation_id").values():
        seen = set()
        for first, second in pairwise(sorted(messages, key=lambda one: one["exchange"])):
            opened = first["turn_id"] not in seen and second["exchange"] == first["exchange"] + 1
            in_time = second["accepted_at"] < first["sent_at"] + first["debounce_s"]
            if opened and in_time and first["debounce_s"] and first["turn_id"] != second["turn_id"]:
                yield DOUBLED, f"{second['mark']} came while {first['mark']} waited for more, and got another turn"
            seen.add(first["turn_id"])


def pauses(ledger, stored):
    for events in stored.events.values():
        paused = False
        for event in events:
            if event["type"] == "conversation.updated":
                paused = event["paused"]
            elif paused and event["type"] in ("turn.started", "turn.completed"):
                yield DISORDER, f"{event['type']} of {event['turn_id']} came during a pause"


def cancellations(ledger, stored):
    """Only a cancel, an interruption or a pause cancels a turn, and a pause spares a follow-up that has not started."""
    stops = grouped(map(vars, ledger.stops), "conversation_id")
    follow_ups = {approval["next_turn_id"] for approval in stored.approvals.values()}
    for turn_id, turn in stored.turns.items():
        spared = turn_id in follow_ups and not turn["started_at"]
        if turn["status"] == "cancelled" and not any(
            stop["sent_at"] <= timestamp(turn["ended_at"]) <= stop["answered_at"]
            and stop["turn_id"] in (None, turn_id)
            and not (stop["pause"] and spared)
            for stop in stops[turn["conversation_id"]]
        ):
            yield LOST, f"turn {turn_id} of {stored.marks[turn_id]} was cancelled, and nobody had asked for that"


def readings(ledger, stored):
    """A reply was written from every message that it answers, and from the result that it follows."""
    due = [(row["turn_id"], mark) for mark, rows in stored.by_mark.items() for row in rows]
    due += [(one["next_turn_id"], one["result"]) for one in stored.approvals.values() if one["status"] == "succeeded"]
    for turn_id, text in due:
        if (call := stored.call_of(turn_id)) and text not in ledger.readings.get(call, ()):
            yield LOST, f"turn {turn_id} answered without having read {text}"


def superseded(ledger, stored):
    """Only a user's message that gets a turn supersedes a call, and never one in the background."""
    by_user = [one for one in ledger.messages if one.role == "user" and one.gets_turn]
    sent = grouped((row | vars(one) for one in by_user for row in stored.by_mark[one.mark]), "conversation_id")
    for conversation_id, events in stored.events.items():
        for event in events:
            if event["type"] == "approval.resolved" and event["status"] == "superseded":
                call, moment = stored.approvals[event["approval_id"]], timestamp(event["created_at"])
                if TOOLS[call["tool"]].get("background") or not any(
                    one["exchange"] > call["exchange"] and one["sent_at"] <= moment for one in sent[conversation_id]
                ):
                    yield RECORD, f"the call {call['id']} to {call['tool']} was superseded, and should have waited"


def outcomes(ledger, stored):
    """Each outcome stands in the history once, after its proposal."""
    about = grouped((one | {"id": one["call"]["id"]} for one in stored.messages if one["call"]), "id")
    for approval_id, approval in stored.approvals.items():
        told = [one["status"] or one["role"] for one in about[approval_id]]
        outcome = [] if approval["status"] in ("pending", "approved", "running") else [approval["status"]]
        if told not in (["assistant", *outcome], ["assistant", "waiting", *outcome]):
            yield RECORD, f"the call {approval_id} is {approval['status']}, and the history has {told}"


CHECKS = bursts, pauses, cancellations, readings, superseded, outcomes
