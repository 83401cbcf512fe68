"""What is already stored: a long conversation, and a full database."""

import asyncio
import statistics
import time
from types import SimpleNamespace

from benchmarks.costs import model
from benchmarks.costs.contenders import TASK, errandry
from benchmarks.costs.meters import cpu_spent, spread
from benchmarks.costs.side_by_side import cpu_per_turn, load

# 125,000 conversations of four turns: a million messages, with their turns, attempts, drafts and events.
FILL = """
SET session_replication_role = replica;
CREATE TEMP TABLE made AS SELECT id_at(now() - n * interval '1 second') AS id, n FROM generate_series(125000, 1, -1) n;
CREATE TEMP TABLE steps AS SELECT id, n, e, id_at(now() - n * interval '1 second' + e * interval '0.1 second') AS turn
FROM made, generate_series(1, 4) e ORDER BY id, e;
INSERT INTO conversations (id, tenant, external_id, task, task_version, user_id, user_profile, inputs, metadata)
SELECT id, 'default', 'old-' || n, name, version, 'user-' || mod(n, 5000), '{}', '{}', '{}' FROM made, tasks
WHERE name = 'follow_up_email';
INSERT INTO turns (id, conversation_id, tenant, exchange, step, status, outcome, attempt, stream, started_at, ended_at)
SELECT turn, id, 'default', e, 0, 'completed', 'draft', 1, 3 * e - 2, now(), now() FROM steps;
INSERT INTO attempts (turn_id, claim, number, model, calls, reply)
SELECT turn, 0, 1, 'default', '[]', md5(turn::text) FROM steps;
INSERT INTO messages (conversation_id, exchange, place, role, text, turn_id)
SELECT id, e, p, (ARRAY['user', 'assistant'])[p + 1], repeat(md5(turn::text), 4), turn
FROM steps, generate_series(0, 1) p;
INSERT INTO drafts SELECT id, e, 'Note', repeat(md5(turn::text), 4), 'assistant', '[]', now(), NULL, 'follow_up_email'
FROM steps;
INSERT INTO events SELECT id, 3 * e - s, '{"type": "turn.completed"}' FROM steps, generate_series(0, 2) s;
"""
ROWS_READ = """SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_user_tables
WHERE relname IN ('conversations', 'turns', 'attempts', 'messages', 'drafts', 'events', 'approvals')"""


async def long_conversation(model_url, options):
    async def imported(messages):
        history = [
            {"role": ("user", "assistant")[n % 2], "text": f"Message {n} of an old talk."} for n in range(messages)
        ]
        return await ours.post("/v1/conversations/import", {"task": TASK, "messages": history})

    async def cost(messages):
        conversations = [await imported(messages) for _ in range(20)]

        async def talk(created):
            async with ours.conversation(created) as say:
                for _ in range(10):
                    await say(f"Once more {model.AT_ONCE}")

        with cpu_spent(ours.parts) as spent:
            await asyncio.gather(*map(talk, conversations))
        return 1000 * sum(spent.values()) / 200

    async with errandry(model_url) as ours:
        await load(ours, model.AT_ONCE, turns_each=1)
        runs = [(await cost(50), await cost(10_000)) for _ in range(options.runs)]
    short, long = zip(*runs, strict=True)
    print(f"CPU per turn after 50 messages, ms: {spread(short)}; after 10,000: {spread(long)}")


async def full_database(model_url, options):
    async with errandry(model_url) as empty, errandry(model_url) as full:
        await asyncio.to_thread(full.sql, FILL)
        for ours in (full, empty):
            await load(ours, model.AT_ONCE)
            ours.sql("VACUUM ANALYZE")
            ours.sql("CHECKPOINT")
        [(stored,)] = full.sql("SELECT count(*) FROM messages")
        figures = {name: SimpleNamespace(turn=[], lists=[]) for name in ("Empty database", f"{stored:,} messages")}
        for _ in range(options.runs):
            for ours, each in zip((empty, full), figures.values(), strict=True):
                each.turn.append(sum((await cpu_per_turn(ours, rounds=2)).values()))
                each.lists.append(await _list_ms(ours))
        for name, each in figures.items():
            lists = ", ".join(
                f"{route} {statistics.median(run[route] for run in each.lists):.2f}" for route in each.lists[0]
            )
            print(f"{name}: CPU per turn, ms: {spread(each.turn)}; lists, ms: {lists}")
        await asyncio.sleep(12)  # Postgres publishes a busy connection's counts up to ten seconds late.
        [(before,)] = full.sql(ROWS_READ)
        await asyncio.sleep(15)
        print(f"Finished rows read in 15 s of upkeep: {full.sql(ROWS_READ)[0][0] - before}")


async def _list_ms(ours):
    latest = (await ours.get("/v1/conversations?limit=1"))["items"][0]["id"]
    routes = {
        "conversations": "/v1/conversations",
        "by task": f"/v1/conversations?task={TASK}",
        "by user": "/v1/conversations?user_id=nobody",
        "messages": f"/v1/conversations/{latest}/messages",
        "turns": "/v1/turns",
        "a conversation's turns": f"/v1/turns?conversation_id={latest}",
        "failed turns": "/v1/turns?status=failed",
        "approvals": "/v1/approvals?status=pending",
    }
    medians = {}
    for name, path in routes.items():
        times = []
        for _ in range(40):
            started = time.perf_counter()
            await ours.get(path)
            times.append(1000 * (time.perf_counter() - started))
        medians[name] = statistics.median(times)
    return medians
