"""Where a caller's work runs, and who waits for it."""

import asyncio
import os
import time

import psutil
import pytest

from errandry import ErrandryError
from errandry.formats import patterns
from errandry.formats.schemas import argument_diagnostic
from errandry.prompts.blocks import system_prompt
from errandry.prompts.example import EXAMPLE
from errandry.prompts.expressions import ExpressionError, evaluate
from errandry.runtime import isolation as module
from errandry.runtime.isolation import Crowded, Isolation

RUNAWAY = "^(a|aa)+$"
SCHEMA = {"type": "object", "properties": {"code": {"type": "string", "pattern": RUNAWAY}}}
NEAR_MISS = "a" * 60 + "!"
LOOPS = "{% for a in persona %}" * 6 + "{% endfor %}" * 6


class Counting(Isolation):
    asked = 0

    async def ask_child(self, request, seconds):
        self.asked += 1
        return await super().ask_child(request, seconds)


@pytest.fixture
async def isolation():
    counting = Counting()
    yield counting
    await counting.close()


def within(share, function, *arguments):
    async def call():
        return function(*arguments)

    return share.apply_to(call())


async def test_quick_work_stays_on_the_loop(isolation):
    share = isolation.share("a")
    assert "does not match" in await within(share, argument_diagnostic, SCHEMA, {"code": "b"})
    assert "Be brief." in await within(share, system_prompt, {"persona": "Be brief."}, EXAMPLE)
    assert await within(share, evaluate, "price * 2", {"price": 2}) == 4
    assert isolation.asked == 0


async def test_slow_work_of_each_kind_moves_to_a_child_once_and_fails_as_it_would_anywhere(isolation):
    share = isolation.share("a")
    for _ in range(3):
        assert "takes too long" in await within(share, argument_diagnostic, SCHEMA, {"code": NEAR_MISS})
    assert isolation.asked == 1
    with pytest.raises(TimeoutError):
        await within(share, patterns.search, RUNAWAY, NEAR_MISS)
    with pytest.raises(ErrandryError, match=r"more than 0\.1 s"):
        await within(share, system_prompt, {"persona": LOOPS}, EXAMPLE | {"persona": "x" * 50})
    with pytest.raises(ExpressionError, match=r"more than 0\.1 s"):
        await within(share, evaluate, "rows | map('upper') | map('lower') | list", {"rows": ["x"] * 200_000})
    assert await within(share, patterns.pattern_diagnostic, "(?i)" + "[\x01-\uffff]" * 10) is None
    assert isolation.asked == 5


async def test_only_the_time_of_a_match_itself_counts(isolation):
    length = 15
    while True:  # The shortest text whose match takes a tenth of the budget on this machine.
        began, length = time.thread_time(), length + 1
        patterns.search(RUNAWAY, "a" * length + "!")
        if time.thread_time() - began > patterns.MATCH_SECONDS / 10:
            break
    walks = (within(isolation.share("a", str(n)), patterns.search, RUNAWAY, "a" * length + "!") for n in range(12))
    assert await asyncio.gather(*walks) == [False] * 12


async def test_a_tenant_has_one_child_and_its_callers_take_turns(isolation):
    ended = []

    async def work(tenant, caller, seconds=0):
        await isolation.share(tenant, caller).in_child(time.sleep, seconds)
        ended.append(caller)

    stuck = [asyncio.create_task(work("stuck", "stuck", 600)) for _ in range(2 * module.MAX_CHILDREN)]
    await asyncio.gather(*(work("a", "busy") for _ in range(5)), work("a", "quiet"))
    assert ended == ["busy", "quiet", "busy", "busy", "busy", "busy"]
    for task in stuck:
        task.cancel()
    await asyncio.wait(stuck)
    assert await isolation.share("stuck").in_child(abs, -1) == 1


async def test_work_that_never_looks_at_the_clock_is_ended_too(isolation):
    with pytest.raises(ErrandryError, match=r"more than 0\.1 s of CPU") as refusal:
        await isolation.share("a").in_child(sum, range(10**12), seconds=0.1)
    assert refusal.value.code == "too_costly"
    assert await isolation.share("a").in_child(sum, range(3)) == 3


async def test_a_child_that_was_interrupted_takes_no_more_work(isolation):
    program = """
from errandry.runtime.own_limits import OverBudget, cpu_budget
try:
    with cpu_budget(0.01):
        while True: pass
except OverBudget:
    pass"""
    share = isolation.share("a")
    first = await share.in_child(os.getpid)
    assert await share.in_child(os.getpid) == first
    await share.in_child(exec, program)
    assert await share.in_child(os.getpid) != first


async def test_a_child_has_no_secret_and_ends_when_it_is_idle(isolation, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", "secret")
    share = isolation.share("a")
    assert await share.in_child(os.getenv, "MODEL_KEY") is None
    monkeypatch.setattr(module, "IDLE_S", 0)
    child = await share.in_child(os.getpid)
    async with asyncio.timeout(30):
        while psutil.pid_exists(child):
            await asyncio.sleep(0.01)


async def test_a_timeout_reaches_work_that_waits_for_a_child(isolation):
    holder = asyncio.create_task(isolation.share("a").in_child(time.sleep, 600))
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0.1):
            await within(isolation.share("a"), argument_diagnostic, SCHEMA, {"code": NEAR_MISS})
    holder.cancel()
    await asyncio.wait([holder])


async def test_a_full_line_takes_no_more_slow_work_of_that_tenant(isolation):
    isolation.most_waiting = 1
    holder = asyncio.create_task(isolation.share("a").in_child(time.sleep, 600))
    await asyncio.sleep(0)
    assert await within(isolation.share("a"), patterns.search, "a", "a")
    with pytest.raises(Crowded):
        await within(isolation.share("a"), patterns.search, RUNAWAY, NEAR_MISS)
    assert await isolation.share("b").in_child(abs, -1) == 1
    holder.cancel()
    await asyncio.wait([holder])
    assert await isolation.share("a").in_child(abs, -1) == 1


async def test_a_tenant_that_has_used_its_share_of_the_loop_waits_alone(isolation):
    await isolation.share("a").wait_for_bytes(10**12)
    waiting = asyncio.ensure_future(within(isolation.share("a"), patterns.search, "a", "a"))
    await asyncio.sleep(0)
    assert await within(isolation.share("b"), patterns.search, "a", "a")
    assert not waiting.done()
    waiting.cancel()
