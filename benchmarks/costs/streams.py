"""Many readers at once: live streams and their lag, and what idle ones cost."""

import asyncio
import gc
import statistics
from contextlib import AsyncExitStack

import psutil

from benchmarks.costs import model
from benchmarks.costs.contenders import TASK, errandry
from benchmarks.costs.meters import cpu_spent, memory_mb, percentile, spread
from benchmarks.costs.side_by_side import load

LAG_TARGET_MS = 250
STREAMS_TARGET = 300
MEMORY_TARGET_MB = 500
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
    async with errandry(model_url, ERRANDRY_WORKERS__LLM_SLOTS="2000", ERRANDRY_WORKERS__PARSER_SLOTS="2000") as ours:
        await load(ours, model.AT_ONCE, turns_each=1)
        print(f"Target: {STREAMS_TARGET} streams with a p99 under {LAG_TARGET_MS} ms. The slots are raised.")
        for streams in [options.streams] if options.streams else range(200, 2001, 25):
            p99s, broken = zip(*[await lag(ours, streams) for _ in range(options.runs)], strict=True)
            print(f"{streams} streams: token lag p99, ms: {spread(p99s)}; not intact: {sum(broken)}")
            if any(broken) or statistics.median(p99s) > LAG_TARGET_MS:
                break


async def memory(model_url, options):
    """Of `up` itself and all that it starts."""
    async with errandry(model_url) as ours:
        up, parts = psutil.Process(ours.up.pid), ours.parts | {"flower": ours.flower}

        def report(when):
            total, sizes = memory_mb(up), {name: memory_mb(process) for name, process in parts.items()}
            sizes["launcher"] = total - sum(sizes.values())
            print(f"{when}: {total:.0f} MB;", ", ".join(f"{name} {size:.0f}" for name, size in sizes.items()))

        report("Just started")
        turns = await load(ours, model.AT_ONCE, turns_each=1)
        report(f"Right after {turns} turns at once")
        shares = [await _share_of_a_core({"up": up}) for _ in range(3)]
        report(f"Idle for 30 s after them (target {MEMORY_TARGET_MB} MB)")
        print(f"Idle, % of a core: {spread(shares)}")


async def idle(model_url, options):
    async with errandry(model_url) as ours, AsyncExitStack() as readers:
        await load(ours, model.AT_ONCE, turns_each=1)
        parts = ours.parts | {"flower": ours.flower}
        before_mb = memory_mb(ours.parts["gateway"])

        async def open_readers(count):
            for _ in range(count):
                created = await ours.post("/v1/conversations", {"task": TASK})
                await readers.enter_async_context(ours.http.get(f"/v1/conversations/{created['id']}/events"))

        await asyncio.gather(*(open_readers(IDLE_READERS // 10) for _ in range(10)))
        share = await _share_of_a_core(parts)
        each_kb = 1000 * (memory_mb(ours.parts["gateway"]) - before_mb) / IDLE_READERS
        [(connections,)] = ours.sql("SELECT count(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend'")
        print(f"{IDLE_READERS:,} idle readers: {each_kb:.1f} KB each, {share:.1f}% of a core,", end=" ")
        print(f"{connections} database connections in the whole system")


async def _share_of_a_core(parts, seconds=10):
    with cpu_spent(parts) as spent:
        await asyncio.sleep(seconds)
    return 100 * sum(spent.values()) / seconds
