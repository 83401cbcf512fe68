"""Periodic tasks end when they are told to."""

import asyncio

from errandry.bus import Bus
from errandry.runtime import periodic
from tests.support.waiting import WAIT_TIMEOUT_S


async def test_a_task_stops_at_whichever_step_of_a_write_to_redis_it_is(redis_url):
    bus = Bus(redis_url)
    await bus.probe("worker")
    tasks = []

    async def stop_after(steps):
        tasks.append(task := asyncio.create_task(periodic.repeat(lambda: bus.probe("worker"), 3600)))
        for _ in range(steps):
            await asyncio.sleep(0)
        await periodic.stop(task)

    async with asyncio.timeout(WAIT_TIMEOUT_S):
        for steps in range(12):
            await stop_after(steps)
    assert [task.cancelled() for task in tasks] == [True] * 12
    await bus.close()
