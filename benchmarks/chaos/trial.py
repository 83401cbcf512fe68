"""One run, from an empty folder to its findings."""

import asyncio
import time
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from benchmarks.chaos.checks import check
from benchmarks.chaos.faults import Faults
from benchmarks.chaos.ledger import Ledger
from benchmarks.chaos.plants import plant
from benchmarks.chaos.scene import crowd, deployed
from benchmarks.chaos.stored import Stored, timestamp
from benchmarks.chaos.stores import PostgresServers, RedisServers
from benchmarks.chaos.surroundings import SUBJECTS
from benchmarks.costs.meters import percentile
from errandry.settings.limits import WorkerSettings


@dataclass(frozen=True)
class Plan:
    seed: int = field(default=1, metadata={"help": "Fixes the faults and the users' choices, but not their timing."})
    turns: int = field(default=5000, metadata={"help": "Go on until this many have ended,"})
    tool_calls: int = field(default=500, metadata={"help": "this many calls have reached a tool,"})
    faults: int = field(default=128, metadata={"help": "and this many faults are over."})
    users: int = field(default=40, metadata={"help": "Conversations at once."})
    plain: bool = field(default=False, metadata={"help": "No assistant, files, knowledge, adapters or saved cases."})
    copies: int = field(default=2, metadata={"help": "Processes of each role."})
    failover: bool = field(default=False, metadata={"help": "Give both stores a standby, and fail over to it."})
    standby_lag_s: float = field(default=0, metadata={"help": "Lose this much at each failover of Postgres."})
    pgbouncer: bool = field(default=False, metadata={"help": "Reach Postgres through PgBouncer in transaction mode."})
    forked: bool = field(default=False, metadata={"help": "Fork the roles with their imports done."})
    lease_s: float = field(default=WorkerSettings().lease_s, metadata={"help": "The setting workers.lease_s."})
    deadline_s: float = field(default=1200, metadata={"help": "Begin nothing after this, and fail."})
    patience_s: float = field(default=60, metadata={"help": "A turn still open this long after the end is lost."})


@dataclass(frozen=True)
class Report:
    complete: bool
    """The plan's sizes were reached before its deadline."""
    figures: dict
    findings: dict


async def run(plan, folder, planted=None):
    ledger = Ledger()
    postgres = PostgresServers(
        folder, standby=plan.failover, pgbouncer=plan.pgbouncer, lag_s=plan.standby_lag_s, pgvector=not plan.plain
    )
    redis = RedisServers(folder, sentinel=plan.failover)
    options = {"config": f"[workers]\nlease_s = {plan.lease_s}", "databases": postgres, "forked": plan.forked}
    async with AsyncExitStack() as exits:
        options["env"] = {"ERRANDRY_REDIS_URL": exits.enter_context(redis.running())}
        stack = await exits.enter_async_context(deployed(folder, ledger, plan.seed, plan.copies, plan.plain, **options))
        if planted:
            plant(stack.sql, planted)
        faults, enough = Faults(stack, {"postgres": postgres, "redis": redis}, ledger, plan), asyncio.Event()

        def complete():
            return (
                len(ledger.turns_seen) >= plan.turns
                and len({delivery.key for delivery in ledger.deliveries}) >= plan.tool_calls
                and faults.done.total() >= plan.faults
            )

        began = time.monotonic()
        users = crowd(stack, ledger, plan.seed, plan.users, 0, plan.patience_s, plan.plain)
        async with users, asyncio.TaskGroup() as tasks:
            tasks.create_task(faults.inject(plan.faults, plan.turns, enough))
            while not complete() and time.monotonic() < began + plan.deadline_s:
                await asyncio.sleep(0.25)
            enough.set()
        seconds = round(time.monotonic() - began)
        faults.note_dead_processes()
        stored = Stored(stack.sql)
    harms = {f"{harm} {role}": times for (harm, role), times in faults.done.items()}
    figures = {"seconds": seconds, "faults": Counter(harms), **figures_of(ledger, stored)}
    return Report(complete(), figures, check(ledger, stored))


def figures_of(ledger, stored):
    turns, approvals = stored.turns.values(), stored.approvals.values()
    received = {delivery.key: delivery for delivery in ledger.deliveries}
    answering = [row["turn_id"] for rows in stored.by_mark.values() for row in rows if row["turn_id"]]
    waits = [timestamp(turn["ended_at"]) - timestamp(turn["created_at"]) for turn in turns if turn["ended_at"]] or [0]
    return {
        "messages": Counter(rows[0]["role"] for rows in stored.by_mark.values() if rows),
        "messages that joined a turn": len(answering) - len(set(answering)),
        "turns": Counter(turn["status"] for turn in turns),
        **_kinds_of_turn(ledger, stored),
        "cases run": Counter(
            "passed" if seen[-1]["passed"] else "failed"
            for run in ledger.case_runs
            for seen in run.results.values()
            if seen
        ),
        "failed turns": Counter(turn["error"]["code"] for turn in turns if turn["error"]),
        "attempts voided": sum(max(turn["attempt"] - 1, 0) for turn in turns),
        "seconds to a turn's end": f"median {percentile(waits, 0.5):.1f}, p99 {percentile(waits, 0.99):.1f}, "
        f"longest {max(waits):.1f}",
        "approvals": Counter(approval["status"] for approval in approvals),
        "detached calls": Counter(
            "in the background" if one["background"] else "overtaken" for one in approvals if one["detached"]
        ),
        "calls that reached a tool": len(received),
        "idempotent calls sent again": len(ledger.deliveries) - len(received),
        "unknown calls": Counter(
            f"the tool answered {received[one['id']].status}" if one["id"] in received else "it never reached the tool"
            for one in approvals
            if one["status"] == "unknown"
        ),
        "schedules": Counter(
            event["type"].removeprefix("schedule.")
            for events in stored.events.values()
            for event in events
            if "schedule_id" in event
        ),
        "events read": Counter(
            "stored" if "sequence" in event else "deltas" for _, events in ledger.streams for event in events
        ),
        **ledger.counts,
    }


def _kinds_of_turn(ledger, stored):
    """One turn may be of several kinds."""

    def turns_of(marks):
        return {row["turn_id"] for mark in marks for row in stored.by_mark[mark]} - {None}

    turns, approvals = stored.turns.values(), stored.approvals.values()
    protocols = {row["conversation_id"]: one.protocol for one in ledger.requests for row in stored.by_mark[one.mark]}
    enclosed = {(turn_id, one.kind) for mark, one in ledger.enclosures.items() for turn_id in turns_of([mark])}
    return {
        "turns by protocol": Counter(protocols.get(turn["conversation_id"], "the API") for turn in turns),
        "turns of the assistant": Counter(turn["task"] for turn in turns if turn["task"] in SUBJECTS),
        "switches of task": sum(
            event["type"] == "task.switched" and bool(event["from"]) for one in stored.events.values() for event in one
        ),
        "turns with a file or knowledge": Counter(kind for _, kind in enclosed),
        "turns of a burst": len(turns_of(one.mark for one in ledger.messages if one.debounce_s)),
        "turns of a schedule": len(turns_of(one.mark for one in ledger.schedules)),
        "turns after a call": Counter(
            "background" if one["background"] else "foreground" for one in approvals if one["next_turn_id"]
        ),
    }


def show(figures, findings):
    for name, value in figures.items():
        if isinstance(value, Counter):
            parts = ", ".join(f"{part} {times:,}" for part, times in sorted(value.items()))
            value = f"{value.total():,} ({parts})" if value else 0
        print(f"{name}: {value}")
    for kind, found in findings.items():
        print(f"{kind}: {len(found)}", *(f"    {text}" for text in found[:5]), sep="\n")
