"""Long queues: what a turn costs in one, and what one tenant's does to another."""

import asyncio
import subprocess
import time
from datetime import datetime

from benchmarks.costs import model
from benchmarks.costs.contenders import TASK, errandry, http_session
from benchmarks.costs.meters import cpu_spent, spread
from benchmarks.costs.side_by_side import load
from errandry_services.launcher.roles import errandry as command

BURSTS = (2000, 20_000)
SIZE = "SELECT pg_database_size(current_database())"


async def push(ours, count, pace, prefix):
    numbers = iter(range(count))

    async def sender():
        for number in numbers:
            await ours.post(
                "/v1/messages", {"task": TASK, "external_id": f"{prefix}-{number}", "text": f"Write {pace}"}
            )

    await asyncio.gather(*(sender() for _ in range(32)))


async def burst(model_url, options):
    """The llm worker is paused while a burst comes in, so that all of it really is queued."""
    async with errandry(model_url) as ours:
        await load(ours, model.AT_ONCE, turns_each=1)
        for count in BURSTS:
            [(size,)], started = ours.sql(SIZE), time.monotonic()
            with cpu_spent(ours.parts) as spent:
                ours.parts["llm"].suspend()
                await push(ours, count, model.AT_ONCE, count)
                ours.parts["llm"].resume()
                while (await ours.get("/v1/status"))["backlog"] or (await ours.get("/v1/turns?status=running&limit=1"))[
                    "items"
                ]:
                    await asyncio.sleep(1)
            seconds = time.monotonic() - started
            [(answered,)] = ours.sql(
                "SELECT count(*) FROM conversations c JOIN drafts d ON d.conversation_id = c.id"
                " WHERE external_id LIKE %s AND d.text = %s",
                *(f"{count}-%", model.TEXT),
            )
            parts = ", ".join(f"{part} {1000 * each / count:.1f}" for part, each in spent.items())
            print(f"Burst of {count:,}: {answered:,} answered in {seconds:.0f} s;", end=" ")
            print(f"{(ours.sql(SIZE)[0][0] - size) / count / 1000:.0f} KB stored per turn;", end=" ")
            print(f"{1000 * sum(spent.values()) / count:.1f} ms CPU per turn; {parts}")


async def fairness(model_url, options):
    """Eight slots and turns of one second: the busy tenant's backlog is twenty minutes of work."""
    async with errandry(model_url, ERRANDRY_WORKERS__LLM_SLOTS="8") as ours:
        created = subprocess.run(
            command("keys", "create", "--tenant", "quiet"), env=ours.up.env, capture_output=True, text=True, check=True
        )
        await push(ours, 10_500, model.ONE_SECOND, "busy")
        delays = []
        async with http_session(ours.up.api.url, Authorization=f"Bearer {created.stdout.strip()}") as quiet:
            for number in range(10):
                await asyncio.sleep(number / 10)
                body = {"task": TASK, "external_id": str(number), "text": f"Write {model.AT_ONCE}"}
                accepted = await (await quiet.post("/v1/messages", json=body)).json()
                turn = await (await quiet.get(f"/v1/turns/{accepted['turn_id']}?wait=60")).json()
                started, sent = (datetime.fromisoformat(turn[name]) for name in ("started_at", "created_at"))
                delays.append((started - sent).total_seconds())
        backlog = (await ours.get("/v1/status"))["backlog"]
        print(f"Behind {backlog:,} turns of 1 s, another tenant's turn starts after, s: {spread(delays, 2)}")
