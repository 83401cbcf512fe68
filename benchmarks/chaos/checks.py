"""Compares the ledger with what is stored. Each check yields `(kind, what is wrong)`."""

from collections import Counter, defaultdict
from itertools import permutations

from benchmarks.chaos import case_runs, feature_checks, schedules, thread_checks
from benchmarks.chaos.findings import DISORDER, DOUBLED, KINDS, LOST, RECORD, REPEATED, STREAM, SURPRISE, UNAPPROVED
from benchmarks.chaos.stored import grouped
from benchmarks.chaos.surroundings import TOOLS
from errandry.events import OPENING_TYPES, TERMINAL_TYPES

_NO_TEXT = {"message": "", "title": "", "text": ""}


def check(ledger, stored):
    """What is wrong, by kind."""
    found = {kind: [] for kind in KINDS} | {SURPRISE: list(ledger.surprises)}
    own = _messages, _turns, _order, _decisions, _deliveries, _results, _streams
    for one in (*own, *thread_checks.CHECKS, *feature_checks.CHECKS, schedules.firings, case_runs.results):
        try:
            for kind, text in one(ledger, stored):
                found[kind].append(text)
        except KeyError as missing:
            found[RECORD].append(f"{missing} was seen, and is not stored; so {one.__name__} was cut short")
    return found


def _messages(ledger, stored):
    for message in ledger.messages:
        turn_ids = [row["turn_id"] for row in stored.by_mark[message.mark]]
        if len(turn_ids) > 1 or any(answer != message.answers[0] for answer in message.answers):
            yield DOUBLED, f"{message.mark} was answered with {message.answers}, and has the turns {turn_ids}"
        elif not message.answers:
            yield SURPRISE, f"{message.mark} was never accepted"
        elif turn_ids != [message.answers[0]["turn_id"]]:
            yield LOST, f"{message.mark} was accepted, and is not stored"
        elif bool(turn_ids[0]) != message.gets_turn:
            yield LOST if message.gets_turn else DOUBLED, f"{message.mark} has the turn {turn_ids[0]}"


def _turns(ledger, stored):
    events = grouped((event for events in stored.events.values() for event in events), "turn_id")
    for turn_id, turn in stored.turns.items():
        mark, status = stored.marks[turn_id], turn["status"]
        endings = [event["type"] for event in events[turn_id] if event["type"] in TERMINAL_TYPES]
        if not endings:
            yield LOST, f"turn {turn_id} of {mark} is {status}"
        elif endings != [f"turn.{status}"]:
            yield DOUBLED, f"turn {turn_id} is {status}, and ended with {endings}"
        elif status == "completed":
            reply = stored.replies.get(turn_id, {})
            draft = stored.drafts.get((turn["conversation_id"], reply.get("draft_version")), _NO_TEXT)
            kept = {"message": reply.get("text"), "title": draft["title"], "text": draft["text"]}
            if kept not in ledger.replies[mark] or kept != _completed(events[turn_id]):
                yield RECORD, f"turn {turn_id} has a reply that the model, or its events, did not give: {kept}"
        elif turn_id in stored.replies or not _begins_one(turn["partial"] or {}, ledger.replies[mark]):
            yield RECORD, f"turn {turn_id} is {status}, with a reply or a false partial: {turn['partial']}"
    for job in stored.jobs:
        if job["subject"] not in stored.turns:
            yield LOST, f"the {job['kind']} job for {job['subject']} never ended"


def _order(ledger, stored):
    sent = defaultdict(list)
    for message in ledger.messages:
        sent[message.conversation_id] += [(message, row["exchange"]) for row in stored.by_mark[message.mark][:1]]
    for conversation_id, messages in sent.items():
        for (first, first_place), (second, second_place) in permutations(messages, 2):
            if first.accepted_at < second.sent_at and first_place > second_place:
                yield DISORDER, f"{first.mark} was accepted before {second.mark} was sent, and stands after it"
        busy_with, reached = None, (0, 0)
        for event in stored.events[conversation_id]:
            kind, subject = event["type"], event.get("approval_id") or event["turn_id"]
            if kind == "turn.started" or (kind == "tool.started" and not TOOLS[event["tool"]].get("background")):
                turn = stored.turns.get(subject)
                place = (turn["exchange"], turn["step"]) if turn else reached
                if busy_with or place < reached:
                    yield DISORDER, f"{kind} of {subject}, at {place}, came after {reached} or during {busy_with}"
                busy_with, reached = subject, place
            elif (kind in TERMINAL_TYPES or kind == "tool.finished") and subject == busy_with:
                busy_with = None


def _decisions(ledger, stored):
    for decision in (one for one in ledger.decisions if one.approval_id):
        approval = stored.approvals[decision.approval_id]
        counts = bool(approval["decided_by"]) and decision.approve == (approval["status"] != "denied")
        counts = counts and decision.arguments == approval["arguments"]
        if decision.status and (decision.status == 200) != counts:
            yield RECORD, f"{decision} disagrees with its approval: {approval['status']}, {approval['arguments']}"


def _deliveries(ledger, stored):
    given = (one for one in ledger.decisions if one.approve and one.status != 409)
    consents = grouped((vars(one) | {"call": one.arguments["call"]} for one in given), "call")
    for delivery in ledger.deliveries:
        if not any(
            (one["tool"], one["arguments"]) == (delivery.tool, delivery.arguments)
            and one["approval_id"] in (None, delivery.key)
            and one["sent_at"] < delivery.received_at
            for one in consents[delivery.arguments["call"]]
        ):
            yield UNAPPROVED, f"no client approved {delivery}"
    # By the model call that proposed them, so that a repeat under another key counts too.
    runs = Counter((one.tool, one.arguments["call"]) for one in ledger.deliveries)
    for (tool, call), times in runs.items():
        if times > (3 if TOOLS[tool].get("idempotent") else 1):
            yield REPEATED, f"{tool} was sent {times} times for the proposal of model call {call}"


def _results(ledger, stored):
    received = grouped(map(vars, ledger.deliveries), "key")
    for approval_id, approval in stored.approvals.items():
        deliveries, status = received[approval_id], approval["status"]
        if status == "succeeded":
            true = any(one["status"] == 200 and one["receipt"] == approval["result"] for one in deliveries)
        elif status == "failed":
            true = all(one["status"] == 400 for one in deliveries)
        else:
            true = status in ("unknown", "running") or not deliveries
        if not true:
            yield RECORD, f"the call {approval_id} is {status}, and its tool received {deliveries}"


def _streams(ledger, stored):
    for conversation_id, events in ledger.streams:
        rows = stored.events[conversation_id]
        # A consent link is added on reading, and must not be among what is stored.
        seen = [{name: one[name] for name in one.keys() - {"url"}} for one in events if "sequence" in one]
        if seen != rows[: len(seen)]:
            yield STREAM, f"a reader of {conversation_id} saw the stored events {[one['sequence'] for one in seen]}"
        elif any(row["type"] in TERMINAL_TYPES for row in rows[len(seen) :]):
            yield STREAM, f"a reader of {conversation_id} stalled after {len(seen)} of {len(rows)} stored events"
        elif error := _delta_error(events, ledger, stored):
            yield STREAM, f"a reader of {conversation_id} saw {error}"


def _delta_error(events, ledger, stored):
    """Does as a client would: appends deltas, drops them at a reset, and replaces them at the end."""
    live, shown, count, since = None, {}, 0, 0
    for place, event in enumerate(events):
        kind, turn_id = event["type"], event["turn_id"]
        if kind in OPENING_TYPES:
            live, shown, count, since = (turn_id, event["attempt"]), dict(_NO_TEXT), 0, place
        elif kind.endswith(".delta"):
            count += 1
            if (turn_id, event["attempt"]) != live or event["index"] != count:
                return f"{event} as delta {count} of {live}"
            shown[event.get("field", "message")] += event["text"]
            if not _begins_one(shown, ledger.replies[stored.marks[turn_id]]):
                return f"deltas of turn {turn_id} that begin none of the model's replies: {shown}"
        elif kind in TERMINAL_TYPES and live and turn_id == live[0]:
            if kind == "turn.completed" and not _begins_one(shown, [_completed(events[since:place])]):
                return f"deltas of turn {turn_id} that do not begin its completed text: {shown}"
            live = None
    return None


def _completed(events):
    fields = dict(_NO_TEXT)
    for event in events:
        if event["type"] == "message.completed":
            fields["message"] = event["text"]
        elif event["type"] == "draft.completed":
            fields |= {"title": event["title"], "text": event["text"]}
    return fields


def _begins_one(fields, replies):
    shown = {name: text for name, text in fields.items() if text}
    return not shown or any(all(reply[name].startswith(text) for name, text in shown.items()) for reply in replies)
