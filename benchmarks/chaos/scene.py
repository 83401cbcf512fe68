"""A deployment with its model, its tools and a crowd of users."""

import asyncio
import random
from contextlib import asynccontextmanager
from itertools import count

import aiohttp

from benchmarks.chaos import case_runs, schedules
from benchmarks.chaos.adapters import ChatVisit, McpVisit
from benchmarks.chaos.gateways import Gateways
from benchmarks.chaos.surroundings import ASSISTANT, INFORMED_TASK, TASK, Script, serving, write_tasks
from benchmarks.chaos.visits import Visit
from benchmarks.chaos.writers import pick
from errandry.runtime.roles import ROLES
from errandry.testing import ScriptedModel
from tests.support.stack import Stack

_VISITS = {Visit: 70, ChatVisit: 15, McpVisit: 15}
_TASKS = {TASK: 30, INFORMED_TASK: 30, ASSISTANT: 40}


@asynccontextmanager
async def deployed(folder, ledger, seed, copies, plain=False, config="", **options):
    """Gives a stack with `copies` of each role. `config` and `options` are a `Stack`'s."""
    async with serving(ledger, seed) as url:
        tasks, roles = write_tasks(folder / "errand", url), dict.fromkeys(["gateway", *ROLES], copies)
        for section in () if plain else ("embeddings", "transcription"):
            config += f'\n[{section}]\nbase_url = "{url}"\nmodel = "scripted"'
        with (
            ScriptedModel(Script(ledger, seed), record=False) as model,
            Stack(folder, model, roles=roles, tasks=tasks, config=config, **options) as stack,
        ):
            yield stack


@asynccontextmanager
async def crowd(stack, ledger, seed, users, rest_s, timeout_s, plain=False):
    """Users hold one conversation after another during the block. Then they have `timeout_s` to get their answers."""
    numbers, enough = count(1), asyncio.Event()
    urls = [f"http://127.0.0.1:{gateway.port}" for gateway in stack.processes["gateway"]]
    headers = {"Authorization": f"Bearer {stack.key}"}

    async def user():
        while not enough.is_set():
            dice = random.Random(f"{seed} kind {(number := next(numbers))}")
            visit, task = (Visit, TASK) if plain else (pick(dice, _VISITS), pick(dice, _TASKS))
            await visit(gateways, seed, number, task).run(enough, rest_s)

    async with (
        aiohttp.ClientSession(headers=headers, connector=aiohttp.TCPConnector(limit=0)) as session,
        asyncio.TaskGroup() as tasks,
    ):
        gateways = Gateways(session, urls, stack.key, ledger, random.Random(f"{seed} gateways"))
        async with schedules.repeating(gateways, seed):
            everyone = [tasks.create_task(user()) for _ in range(users)]
            for task in () if plain else (INFORMED_TASK, ASSISTANT):
                everyone.append(tasks.create_task(case_runs.author(gateways, seed, task, enough)))
            yield
            enough.set()
            await asyncio.wait(everyone, timeout=timeout_s)
            for task in everyone:
                task.cancel()
