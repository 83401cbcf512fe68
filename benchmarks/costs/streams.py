"""Many readers at once: live streams and their lag, and what idle ones cost."""

import asyncio
import gc
from contextlib import AsyncExitStack

from benchmarks.costs import model
from benchmarks.costs.contenders import TASK, errandry
from benchmarks.costs.meters import cpu_spent, memory_mb, percentile, spread
from benchmarks.costs.side_by_side import load

LAG_TARGET_MS = 250
IDLE_READERS = 5000


async def lag(ours, streams):
    """Keeps this many streams going for three turns each. Returns p99 in ms, and how many were not intact."""
    lags, broken = [], 0

    async def talk(position):
        nonlocal broken
        await asyncio.sleep(model.TOKENS * model.TOKEN_S * position / streams)
        async with ours.conversation() as say:
            for _ in range(3):
                received = await say(f"Write it {model.PACED}")
                broken += received.text != model.TEXT
                arrivals = (at for at, text in received.pieces for _ in range(text.count("w")))
                lags.extend(at - float(received.title) - index * model.TOKEN_S for index, at in enumerate(arrivals))

    gc.disable()  # A collection in this process, the reader, would be counted as the system's lag.
    await asyncio.gather(*(talk(position) for position in range(streams)))
    gc.enable()
    return 1000 * percentile(lags, 0.99), broken


async def live(model_url, options):
    async with errandry(model_url) as ours:
        await load(ours, model.AT_ONCE, turns_each=1)
        runs = [await lag(ours, 200) for _ in range(options.runs)]
    print(f"200 streams: token lag p99, ms: {spread([p99 for p99, _ in runs])}; not intact: {sum(n for _, n in runs)}")
    async with errandry(model_url, ERRANDRY_WORKERS__LLM_SLOTS="2000", ERRANDRY_WORKERS__PARSER_SLOTS="2000") as ours:
        await load(ours, model.AT_ONCE, turns_each=1)
        for streams in range(225, 2001, 25):
            p99, broken = await lag(ours, streams)
            print(f"{streams} streams, slots raised: token lag p99 {p99:.0f} ms; not intact: {broken}")
            if broken or p99 > LAG_TARGET_MS:
                break


async def idle(model_url, options):
    async with errandry(model_url) as ours, AsyncExitStack() as readers:
        await load(ours, model.AT_ONCE, turns_each=1)
        parts = ours.parts | {"flower": ours.flower}
        shares = [await _share_of_a_core(parts) for _ in range(options.runs)]
        memory = {name: memory_mb(process) for name, process in parts.items()}
        print(f"Idle, with Flower: % of a core: {spread(shares)}; {sum(memory.values()):.0f} MB;", end=" ")
        print(", ".join(f"{name} {size:.0f}" for name, size in memory.items()))

        async def open_readers(count):
            for _ in range(count):
                created = await ours.post("/v1/conversations", {"task": TASK})
                await readers.enter_async_context(ours.http.get(f"/v1/conversations/{created['id']}/events"))

        await asyncio.gather(*(open_readers(IDLE_READERS // 10) for _ in range(10)))
        share = await _share_of_a_core(parts)
        each_kb = 1000 * (memory_mb(ours.parts["gateway"]) - memory["gateway"]) / IDLE_READERS
        [(connections,)] = ours.sql("SELECT count(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend'")
        print(f"{IDLE_READERS:,} idle readers: {each_kb:.1f} KB each, {share:.1f}% of a core,", end=" ")
        print(f"{connections} database connections in the whole system")


async def _share_of_a_core(parts, seconds=10):
    with cpu_spent(parts) as spent:
        await asyncio.sleep(seconds)
    return 100 * sum(spent.values()) / seconds
