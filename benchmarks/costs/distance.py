"""Stores at a distance, as a cluster has them: every role reaches them through a proxy that adds to each round trip."""

import asyncio
import statistics
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

from benchmarks.costs import model
from benchmarks.costs.contenders import TASK, http_session, sse_data
from benchmarks.costs.delays import at_a_distance
from benchmarks.costs.meters import spread
from errandry.runtime.roles import ROLES
from tests.support.stack import Stack
from tests.support.waiting import eventually

ROUND_TRIP_MS = 20
BACKLOG = 500
MANY_TENANTS = 25
WAITING_TENANTS = 2000
STREAMING_TURNS = 100

# A backlog is stored directly, so that it is all there at once. Upkeep sends its first wakeups.
ADD_TENANTS = "INSERT INTO tenants (name) SELECT %s || number FROM generate_series(1, %s) number"
ADD_TURNS = """
SELECT count(push_message(tenants.name, json_build_object(
    'task', tasks.name, 'task_version', version, 'own_task', false, 'user', '{}'::json, 'inputs', '{}'::json,
    'metadata', '{}'::json), jsonb_build_object('text', %s::text), 100000))
FROM tasks, tenants, generate_series(1, %s) WHERE tasks.name = %s AND starts_with(tenants.name, %s)
"""
ENDS = """
SELECT extract(epoch FROM ended_at)::float AS at FROM turns t JOIN drafts d USING (conversation_id)
WHERE starts_with(tenant, %s) AND d.text = %s ORDER BY ended_at
"""


@contextmanager
def distant_stack(model_url, stores, **counts):
    """`stores` names those at a distance, by their variables. The stack's own `sql` is not delayed."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as exits:
        nobody = dict.fromkeys(("gateway", *ROLES), 0)
        stack = exits.enter_context(Stack(Path(folder), SimpleNamespace(url=model_url), roles=nobody))
        for variable in stores:
            stack.env[variable] = exits.enter_context(at_a_distance(stack.env[variable], ROUND_TRIP_MS))
        for role, count in ({"gateway": 1, "llm": 1, "parser": 1, "tools": 1, "upkeep": 1} | counts).items():
            for _ in range(count):
                stack.start(role)
        stack.wait_ready()
        yield stack


def add_backlog(stack, tenants, turns_each, pace):
    """Returns the prefix of the new tenants' names."""
    prefix = uuid.uuid4().hex
    stack.sql(ADD_TENANTS, prefix, tenants)
    stack.sql(ADD_TURNS, f"Write {pace}", turns_each, TASK, prefix)
    return prefix


async def turns_a_second(stack, tenants, turns=BACKLOG):
    """Leaves out the first and the last tenth, while the slots fill and empty."""
    prefix = add_backlog(stack, tenants, turns // tenants, model.BRIEF)
    while stack.sql("SELECT subject FROM jobs LIMIT 1"):
        await asyncio.sleep(0.5)
    ends = [row["at"] for row in stack.sql(ENDS, prefix, model.BRIEF_TEXT)]
    assert len(ends) == turns, len(ends)
    middle = ends[turns // 10 : -turns // 10]
    return (len(middle) - 1) / (middle[-1] - middle[0])


async def one_tenant(model_url, options):
    """Two llm workers and two parsers, since one worker alone is too slow to show a limit on one tenant."""
    with distant_stack(model_url, ["ERRANDRY_DATABASE_URL", "ERRANDRY_REDIS_URL"], llm=2, parser=2) as stack:
        await turns_a_second(stack, MANY_TENANTS, turns=50)
        runs = [[await turns_a_second(stack, tenants) for tenants in (1, MANY_TENANTS)] for _ in range(options.runs)]
    one, many = zip(*runs, strict=True)
    print(f"{ROUND_TRIP_MS} ms from both stores, turns a second:", end=" ")
    print(f"one tenant {spread(one)}; {MANY_TENANTS} tenants {spread(many)}")
    print(f"One tenant has {statistics.median(one) / statistics.median(many):.0%} of that (target: within 10%)")


async def killed_worker(model_url, options):
    """One run. The tenants come once the first worker's turns stream, and it is killed as the second begins on them."""
    with distant_stack(model_url, ["ERRANDRY_DATABASE_URL"], llm=0) as stack:
        stack.env["ERRANDRY_WORKERS__LLM_SLOTS"] = str(STREAMING_TURNS)
        victim = stack.start("llm")
        stack.wait_ready()
        async with http_session(stack.url, Authorization=f"Bearer {stack.key}") as http:
            streams = await asyncio.gather(*(_streaming_turn(http, number) for number in range(STREAMING_TURNS)))
            prefix = await asyncio.to_thread(add_backlog, stack, WAITING_TENANTS, 2, model.ONE_SECOND)
            stack.sql("UPDATE tenants SET concurrent_turns = 1 WHERE starts_with(name, %s)", prefix)
            await asyncio.to_thread(stack.sql, ADD_TURNS, f"Write {model.ONE_SECOND}", 1, TASK, prefix)
            stack.start("llm")
            await eventually(lambda: stack.sql(ENDS, prefix, model.TEXT), "the second worker's first reply")
            killed_at = time.monotonic()
            victim.kill()
            for name in ("turn.reset", "draft.delta"):
                await asyncio.gather(*(_until(frames, name) for frames in streams))
                print(f"Every stream has had `{name}` after {time.monotonic() - killed_at:.1f} s")
            seconds = time.monotonic() - killed_at
        [waiting] = stack.sql("SELECT count(DISTINCT tenant) FROM turns WHERE status = 'queued'")
    print(f"{ROUND_TRIP_MS} ms from Postgres, with {waiting['count']:,} tenants still waiting:", end=" ")
    print(f"the last of a killed worker's {STREAMING_TURNS} turns streams again after {seconds:.1f} s (target: 10 s)")


async def _streaming_turn(http, number):
    body = {"task": TASK, "external_id": str(number), "text": f"Write {model.SLOW}"}
    accepted = await (await http.post("/v1/messages", json=body)).json()
    path = f"/v1/conversations/{accepted['conversation_id']}/events"
    frames = sse_data(await http.get(path, params={"after": accepted["cursor"]}))
    await _until(frames, "draft.delta")
    return frames


async def _until(frames, name):
    while (await anext(frames))[0] != name:
        pass
