"""A deployment with its model, its tools and a crowd of users."""

import asyncio
import random
from contextlib import asynccontextmanager
from itertools import count

import aiohttp

from benchmarks.chaos import schedules
from benchmarks.chaos.gateways import Gateways
from benchmarks.chaos.surroundings import Script, serving_tools, write_task
from benchmarks.chaos.visits import Visit
from errandry.runtime.roles import ROLES
from errandry.testing import ScriptedModel
from tests.support.stack import Stack


@asynccontextmanager
async def deployed(folder, ledger, seed, copies, **options):
    """Gives a stack with `copies` of each role. `options` are a `Stack`'s."""
    async with serving_tools(ledger, seed) as tools_url:
        tasks, roles = write_task(folder / "errand", tools_url), dict.fromkeys(["gateway", *ROLES], copies)
        with (
            ScriptedModel(Script(ledger, seed), record=False) as model,
            Stack(folder, model, roles=roles, tasks=tasks, **options) as stack,
        ):
            yield stack


@asynccontextmanager
async def crowd(stack, ledger, seed, users, rest_s, timeout_s):
    """Users hold one conversation after another during the block. Then they have `timeout_s` to get their answers."""
    numbers, enough = count(1), asyncio.Event()
    urls = [f"http://127.0.0.1:{gateway.port}" for gateway in stack.processes["gateway"]]
    headers = {"Authorization": f"Bearer {stack.key}"}

    async def user():
        while not enough.is_set():
            await Visit(gateways, seed, next(numbers)).run(enough, rest_s)

    async with (
        aiohttp.ClientSession(headers=headers, connector=aiohttp.TCPConnector(limit=0)) as session,
        asyncio.TaskGroup() as tasks,
    ):
        gateways = Gateways(session, urls, ledger, random.Random(f"{seed} gateways"))
        async with schedules.repeating(gateways, seed):
            everyone = [tasks.create_task(user()) for _ in range(users)]
            yield
            enough.set()
            await asyncio.wait(everyone, timeout=timeout_s)
            for task in everyone:
                task.cancel()
