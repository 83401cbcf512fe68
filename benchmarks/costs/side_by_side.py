"""CPU per turn and time to the first delta, for each contender in turn against one model server."""

import asyncio
import statistics
from collections import defaultdict
from contextlib import AsyncExitStack

from benchmarks.costs import model
from benchmarks.costs.aegra import aegra
from benchmarks.costs.chart import draw
from benchmarks.costs.contenders import Errandry, PlainLoop, errandry
from benchmarks.costs.meters import cpu_spent, spread

CONVERSATIONS = 50
TURNS_EACH = 4
TARGETS = {model.AT_ONCE: 1.5, model.PACED: 0.55}


async def load(contender, pace, rounds=1, turns_each=TURNS_EACH):
    """Fifty conversations at a time, of four turns each. Returns how many turns that was."""

    async def talk():
        for _ in range(rounds):
            async with contender.conversation() as say:
                for number in range(turns_each):
                    await say(f"Please write version {number} of the email about our meeting {pace}")

    await asyncio.gather(*(talk() for _ in range(CONVERSATIONS)))
    return CONVERSATIONS * rounds * turns_each


async def cpu_per_turn(contender, pace=model.AT_ONCE, rounds=1, **more_parts):
    """Milliseconds for each part. Creating the conversations and opening their streams is counted too."""
    with cpu_spent(contender.parts | more_parts) as spent:
        turns = await load(contender, pace, rounds)
    return {part: 1000 * seconds / turns for part, seconds in spent.items()}


async def first_delta_ms(contender, turns=40):
    waits = []
    for _ in range(turns // TURNS_EACH):
        async with contender.conversation() as say:
            for _ in range(TURNS_EACH):
                await asyncio.sleep(0.05)
                waits.append(1000 * (await say(f"A short one {model.BRIEF}")).first_delta_s)
    return statistics.median(waits)


async def run(model_url, options):
    async with AsyncExitStack() as exits:
        plain, ours = PlainLoop(model_url), await exits.enter_async_context(errandry(model_url))
        contenders = [plain, ours]
        if options.aegra_python:
            contenders.append(await exits.enter_async_context(aegra(model_url, options.aegra_python)))
        else:
            print("Aegra is left out: name a Python of 3.12 or later with --aegra-python.")
        for contender in contenders:
            await load(contender, model.AT_ONCE, turns_each=1)
        for pace in (model.AT_ONCE, model.PACED):
            totals = await _compare_cpu(contenders, pace, options.runs)
            print(f"Errandry to the plain loop: {totals[ours.name] / totals[plain.name]:.2f} (target {TARGETS[pace]})")
            if options.chart and pace == model.AT_ONCE:
                options.chart.write_text(draw(totals), encoding="utf-8")
        waits = defaultdict(list)
        for _ in range(options.runs):
            direct = await first_delta_ms(plain)
            for contender in contenders[1:]:
                waits[contender.name].append(await first_delta_ms(contender) - direct)
        for name, added in waits.items():
            print(f"{name}: p50 added before the first delta, ms: {spread(added)}")


async def _compare_cpu(contenders, pace, runs):
    results = defaultdict(list)
    for _ in range(runs):
        for contender in contenders:
            apart = {"flower": contender.flower} if isinstance(contender, Errandry) else {}
            quick = pace == model.AT_ONCE and not contender.name.startswith("Aegra")
            results[contender.name].append(await cpu_per_turn(contender, pace, 3 if quick else 1, **apart))
    totals = {name: [sum(run.values()) - run.get("flower", 0) for run in each] for name, each in results.items()}
    for name, each in results.items():
        parts = ", ".join(f"{part} {statistics.median(run[part] for run in each):.1f}" for part in each[0])
        print(f"{name}: CPU per turn, tokens {pace}, ms: {spread(totals[name])}; {parts}")
    return {name: statistics.median(each) for name, each in totals.items()}
