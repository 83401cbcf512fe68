"""Errandry as `up` runs it, and a plain client loop. Each contender holds conversations in the same way.

`async with contender.conversation() as say` gives `say(text)`, which waits for the whole reply, checks that it is
complete, and returns a `Received`.
"""

import asyncio
import json
import tempfile
import time
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
import openai
import orjson
import psutil
import psycopg

from benchmarks.costs import model
from errandry.runtime.roles import ROLES
from tests.support.up import Up

TASK = "follow_up_email"
SYSTEM_PROMPT = "Write the follow-up email that the user asks for, and keep to the format. " * 35
"""About as long as Errandry's own prompt for that task."""


@dataclass
class Received:
    sent_at: float = field(default_factory=time.monotonic)
    pieces: list = field(default_factory=list)
    """Each piece of text, with when it came."""
    title: str = ""

    def add(self, text):
        self.pieces.append((time.monotonic(), text))

    @property
    def text(self):
        return "".join(text for _, text in self.pieces)

    @property
    def first_delta_s(self):
        return self.pieces[0][0] - self.sent_at


def expected(message):
    return model.BRIEF_TEXT if model.BRIEF in message else model.TEXT


def http_session(url, **headers):
    return aiohttp.ClientSession(
        url,
        headers=headers,
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(total=None, sock_read=300),
        raise_for_status=True,
    )


async def sse_data(response):
    """Each frame's event name and data."""
    name = ""
    async for line in response.content:
        if line.startswith(b"event:"):
            name = line[6:].strip().decode()
        elif line.startswith(b"data:"):
            yield name, orjson.loads(line[5:])


class PlainLoop:
    """`AsyncOpenAI` as its README shows it: typed chunks, history in a list, no server and nothing stored."""

    name = "Plain client loop"

    def __init__(self, model_url):
        self.parts = {"client": _ThisProcessAlone()}
        self._client = openai.AsyncOpenAI(base_url=model_url, api_key="none")

    @asynccontextmanager
    async def conversation(self):
        messages = [{"role": "system", "content": SYSTEM_PROMPT}]

        async def say(text):
            received = Received()
            messages.append({"role": "user", "content": text})
            async for chunk in await self._client.chat.completions.create(
                model="scripted", messages=messages, stream=True
            ):
                if chunk.choices and chunk.choices[0].delta.content:
                    received.add(chunk.choices[0].delta.content)
            assert model.is_whole(received.text, expected(text)), received.text
            messages.append({"role": "assistant", "content": received.text})
            return received

        yield say


class _ThisProcessAlone(psutil.Process):
    def children(self, recursive=False):
        return []

    def cpu_times(self):
        return super().cpu_times()[:2]


class Errandry:
    name = "Errandry"

    def __init__(self, up):
        self.up = up
        self.http = http_session(up.api.url, Authorization=f"Bearer {up.api.key}")
        commands = {"gateway": "gateway", "postgres": "postgres -D", "redis": "-server"}
        commands |= {role: f"worker {role}" for role in ROLES}
        self.parts = {name: up.child_running(words) for name, words in commands.items()}
        self.flower = up.child_running("flower")
        assert all(self.parts.values()), self.parts

    async def post(self, path, body):
        async with self.http.post(path, json=body) as response:
            return orjson.loads(await response.read())

    async def get(self, path):
        async with self.http.get(path) as response:
            return orjson.loads(await response.read())

    def sql(self, statement, *parameters):
        url = json.loads((self.up.home / "up.json").read_text())["database_url"]
        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else []

    @asynccontextmanager
    async def conversation(self, created=None):
        created = created or await self.post("/v1/conversations", {"task": TASK})
        path = f"/v1/conversations/{created['id']}"
        async with self.http.get(f"{path}/events", params={"after": created["cursor"]}) as response:
            frames = sse_data(response)

            async def say(text):
                received, whole = Received(), None
                sending = asyncio.create_task(self.post(f"{path}/messages", {"text": text}))
                async for name, event in frames:
                    if name == "draft.delta" and event["field"] == "text":
                        received.add(event["text"])
                    elif name == "draft.completed":
                        received.title, whole = event["title"], event["text"]
                    elif name in ("turn.completed", "turn.failed", "turn.reset"):
                        break
                assert (name, event["turn_id"]) == ("turn.completed", (await sending)["turn_id"]), event
                assert whole == expected(text) and whole.startswith(received.text), (whole, received.text)
                return received

            yield say


@contextmanager
def _up(model_url, env):
    with tempfile.TemporaryDirectory() as folder:
        model_settings = {"ERRANDRY_LLM_BASE_URL": model_url, "ERRANDRY_LLM_MODEL": "scripted"}
        with Up(Path(folder), model_settings | env) as up:
            yield up


@asynccontextmanager
async def errandry(model_url, **env):
    """A new home, with default settings but for `env`."""
    with _up(model_url, env) as up:
        contender = Errandry(up)
        async with contender.http:
            yield contender
