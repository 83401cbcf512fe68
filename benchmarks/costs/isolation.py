"""What one tenant's costly requests, patterns, templates and tools do to another tenant."""

import asyncio
import json
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psycopg

from errandry.testing import ScriptedModel
from tests.support.recorder import Answer, Recorder
from tests.support.scripts import draft, proposal
from tests.support.stack import Stack
from tests.support.tenants import add_tenant

READ_TARGET_S, TURN_TARGET_S = 0.25, 1
TASK = "meeting_recap"
WHOLE = {"definition_for_system": "A note", "final_instruction": "Write it"}
RUNAWAY = "^(a|aa)+$"
CODE = {"type": "object", "properties": {"code": {"type": "string", "pattern": RUNAWAY}}}


def beside(load, probe):
    """Repeats `probe` for as long as `load` runs. Returns each probe's time, and the load's."""
    times, began = [], time.monotonic()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(load)
        while not (times and running.done()):
            times.append(timed(probe))
            time.sleep(0.02)
    running.result()
    return times, time.monotonic() - began


def timed(action):
    began = time.monotonic()
    action()
    return time.monotonic() - began


def at_once(action, items):
    with ThreadPoolExecutor(len(items)) as threads:
        return list(threads.map(action, items))


def request(api, method, path, body, status):
    """The body is encoded beforehand, since that would hold up the probe, which runs in this process too."""
    content = body if isinstance(body, Path) or body is None else json.dumps(body, separators=(",", ":")).encode()

    def send(_=None, copy=None):
        data = content.open("rb") if isinstance(content, Path) else content
        with api.http.stream(method, path, content=data, timeout=300) as response:
            assert response.status_code == status, (path, response.status_code, response.read()[:500])
            for chunk in response.iter_bytes():
                if copy:
                    copy.write(chunk)

    return send


@contextmanager
def system(**options):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)  # Under root, Postgres runs as another user.
        with Stack(Path(folder), **options) as stack:
            yield stack, add_tenant(stack), add_tenant(stack)


def costly_tree():
    nodes = {name: {"type": "message", "text": "Hello"} for name in ("init", "end")}
    edges = [{"from": "init", "to": "end", "regex": f"(?i){number}" + "[\x01-\uffff]" * 90} for number in range(9)]
    return {"name_for_system": "costly", **WHOLE, "tree": {"nodes": nodes, "edges": edges}}


def heavy_requests(stack, busy):
    """Yields a name and a load. What a load needs is made before it is yielded, and so is not measured."""
    new, conversation = partial(request, busy, "POST", "/v1/conversations"), busy.conversation(TASK)
    path = f"/v1/conversations/{conversation}"
    yield "9.6 MB of pairs, refused", new({"task": TASK, "metadata": {"pairs": [[1, 2]] * 1_600_000}}, 413)
    yield "49,000 unknown fields, refused", new({"task": TASK} | {f"field{n}": n for n in range(49_000)}, 422)
    yield "49,000 values in a form, refused", new({"task": TASK, "inputs": {"notes": [[0.1]] * 24_500}}, 422)
    message = {"reply": False, "attachments": [{"name": "a.bin", "data": "QUJD" * 2_490_000}]}
    yield "A message with 10 MB inline", request(busy, "POST", f"{path}/messages", message, 202)
    thread = [{"id": str(n), "role": ("user", "assistant")[n % 2], "content": "word " * 140} for n in range(12_001)]
    run = {"threadId": "long", "runId": "1", "messages": thread, "tools": [], "context": []}
    yield "An AG-UI run with 12,000 messages", partial(first_frame, busy, json.dumps(run).encode())
    facts = [{"info_name": f"fact {n}", "description": "word " * 25} for n in range(50)]
    tasks = [{"name_for_system": f"task_{n}", **WHOLE, "infos_to_extract": facts} for n in range(1000)]
    yield "A push of 1,000 tasks", request(busy, "POST", "/v1/tasks/push", {"tasks": tasks}, 200)
    yield "A list of 1,000 tasks", request(busy, "GET", "/v1/tasks?limit=1000", None, 200)

    stack.sql(
        """INSERT INTO drafts (conversation_id, version, text, author, task, sources)
        SELECT %s, n, repeat(md5(n::text) || ' ', 3000), 'user', %s, '[]' FROM generate_series(1, 2000) n""",
        *(conversation, TASK),
    )
    yield "1,000 drafts of 99,000 characters", request(busy, "GET", f"{path}/drafts?limit=1000", None, 200)
    with (export := stack.folder / "export.json").open("wb") as file:
        yield "An export of 2,000 of them", partial(request(busy, "GET", f"{path}/export", None, 200), copy=file)
    yield "Its import, of 200 MB", request(busy, "POST", "/v1/conversations/import", export, 201)

    conversation = busy.conversation(TASK)
    with psycopg.connect(stack.database_url, autocommit=True) as connection:
        for _ in range(200):
            append = """SELECT append_message(%s, %s, '{"text": "More"}', 50000) FROM generate_series(1, 100)"""
            connection.execute(append, [busy.tenant, conversation])
    send = partial(request, busy, "POST", f"/v1/conversations/{conversation}/messages", status=202)
    sends = [send({"text": "Stop", "if_busy": "interrupt"}), *[send({"text": "More"})] * 10]
    yield "An interrupt of 20,000 queued messages, and ten more", partial(at_once, lambda each: each(), sends)


def first_frame(api, body):
    with api.http.stream("POST", f"/v1/ag-ui/{TASK}", content=body, timeout=300) as response:
        assert response.is_success, response.read()[:500]
        next(response.iter_bytes())


async def reads(model_url, options):
    await asyncio.to_thread(_reads)  # The stack's helpers start event loops of their own.


def _reads():
    """No worker runs, so that what is queued stays queued."""
    with system(roles=dict.fromkeys(("llm", "parser", "tools", "files", "upkeep"), 0)) as (stack, busy, quiet):
        probe, slowest = partial(quiet.get, f"/v1/conversations/{quiet.conversation(TASK)}"), 0
        for name, load in heavy_requests(stack, busy):
            times, seconds = beside(load, probe)
            print(f"{name}: takes {seconds:.1f} s; slowest read {max(times):.3f} s")
            slowest = max(slowest, *times)
        print(f"A bystander's slowest read: {slowest:.3f} s (target: under {READ_TARGET_S})")


def slow_work(stack, busy, recorder):
    """Yields a name and a load. No two of a load's texts are the same, so no result can be reused."""
    model = stack.model

    def task(name, **fields):
        return busy.post("/v1/tasks", {"name_for_system": name, **WHOLE, **fields})["name"]

    def turns_of(conversations, texts, ending):
        def load():
            sent = list(map(busy.send, conversations, texts))
            ended = [busy.wait_turn(each["turn_id"]) for each in sent]
            endings = {turn["outcome"] or turn["error"]["code"] for turn in ended}
            assert endings == {ending}, endings

        return load

    near_misses = ["a" * (60 + number) + "!" for number in range(40)]
    checked = stack.add_tool(kind="caller", parameters=CODE, tenants=["*"])
    model.on("Propose.", proposal(checked, code="a"))
    for text in near_misses:
        model.on(f"Use {text}", proposal(checked, code=text))
    name = task("proposing", tools=[{"tool_name": checked}])
    conversations, texts = [busy.conversation(name) for _ in near_misses], [f"Use {text}" for text in near_misses]
    yield "40 turns propose a near miss", turns_of(conversations, texts, "question")

    path = f"/v1/approvals/{busy.say(busy.conversation(name), 'Propose.')['approval']['id']}/decision"
    edits = [{"decision": "approve", "arguments": {"code": text}} for text in near_misses[:20]]
    yield "20 edits to one", partial(at_once, lambda body: request(busy, "POST", path, body, 422)(), edits)

    nodes = {"init": {"type": "set", "value": "message"}, "end": {"type": "message", "text": "Done"}}
    name = task("walking", tree={"nodes": nodes, "edges": [{"from": "init", "to": "end", "regex": RUNAWAY}]})
    conversations, texts = [busy.conversation(name) for _ in range(12)], [f"{text}?" for text in near_misses]
    yield "12 walks through that pattern", turns_of(conversations, texts, "regex_timeout")

    loops = "{% for each in user.name %}" * 5 + "{% endfor %}" * 5
    name = task("looping", prompt_blocks={"persona": loops})
    conversations = [busy.conversation(name, user={"name": f"{number:099}"}) for number in range(100)]
    yield "100 turns on a block of nested loops", turns_of(conversations, ["Write"] * 100, "invalid_prompt")
    put = request(busy, "PUT", "/v1/tasks/costly", costly_tree(), 422)
    yield "Three PUTs of costly regexes", partial(at_once, put, range(3))

    url = recorder.on("/hang", Answer(gate=threading.Event()))
    hanging = stack.add_tool(url=url, timeout_s=10, tenants=["*"])
    model.on("Hang.", proposal(hanging))
    name = task("hanging", tools=[{"tool_name": hanging}])
    approvals = at_once(lambda _: busy.say(busy.conversation(name), "Hang.")["approval"]["id"], range(64))

    def hang():
        for approval in approvals:
            busy.decide(approval)
        recorder.wait("/hang")
        time.sleep(5)

    yield "64 calls of a hanging tool", hang


async def turns(model_url, options):
    await asyncio.to_thread(_turns)


def _turns():
    """The bystander's turn has a prompt block, and a call that is checked against a pattern, approved and run."""
    with ScriptedModel(record=False) as model, Recorder() as recorder, system(model=model) as (stack, busy, quiet):
        tool = stack.add_tool(url=recorder.on("/quick", Answer(body="It is done.")), parameters=CODE, tenants=["*"])
        model.on("It is done.", draft("Done", "All is well."))
        model.on("Be quick.", proposal(tool, code="aa"))
        fields = {"tools": [{"tool_name": tool}], "prompt_blocks": {"persona": "Be brief with {{ user.name }}."}}
        quiet.post("/v1/tasks", {"name_for_system": "quick", **WHOLE, **fields})

        def probe():
            approval = quiet.say(quiet.conversation("quick"), "Be quick.")["approval"]
            assert quiet.wait_turn(quiet.decide(approval["id"])["next_turn_id"])["draft"]["text"] == "All is well."

        alone, most = statistics.median(timed(probe) for _ in range(9)), 0
        print(f"Alone, the bystander's proposal, call and draft take {alone:.3f} s")
        for name, load in slow_work(stack, busy, recorder):
            times, seconds = beside(load, probe)
            print(f"{name}: takes {seconds:.1f} s; adds at most {max(times) - alone:.3f} s")
            most = max(most, max(times) - alone)
        print(f"Time added to a bystander's turn: {most:.3f} s (target: under {TURN_TARGET_S})")
