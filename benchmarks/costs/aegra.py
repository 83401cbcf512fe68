"""Aegra from PyPI, in an environment of its own: a one-node graph, Redis on, and room for all the conversations."""

import json
import os
import subprocess
import tempfile
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

import psutil

from benchmarks.costs import model
from benchmarks.costs.contenders import SYSTEM_PROMPT, Received, expected, http_session, sse_data
from errandry_services.launcher.child import Child
from errandry_services.launcher.ports import free_port, listening
from tests.support.stores import CACHE, private_postgres, private_redis

PACKAGES = ["aegra-api==0.11.0", "langchain-openai", "setuptools<81", "uvloop", "httptools", "hiredis"]
GRAPH = """
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph

model = ChatOpenAI(base_url={url!r}, api_key="none", model="scripted")


async def reply(state):
    return {{"messages": [await model.ainvoke([("system", {prompt!r}), *state["messages"]])]}}


graph = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile()
"""


class Aegra:
    name = "Aegra 0.11"

    def __init__(self, http, parts):
        self.http, self.parts = http, parts

    @asynccontextmanager
    async def conversation(self):
        async with self.http.post("/threads", json={}) as response:
            thread = (await response.json())["thread_id"]

        async def say(text):
            received = Received()
            run = {
                "assistant_id": "agent",
                "input": {"messages": [{"role": "user", "content": text}]},
                "stream_mode": ["messages-tuple"],
            }
            async with self.http.post(f"/threads/{thread}/runs/stream", json=run) as response:
                async for name, data in sse_data(response):
                    if name == "messages" and data[0]["content"]:
                        received.add(data[0]["content"])
            assert model.is_whole(received.text, expected(text)), received.text
            return received

        yield say


def _install(python):
    folder = CACHE / "benchmarks" / "aegra"
    if not (folder / "installed").exists():
        subprocess.run([python, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *PACKAGES], check=True)
        (folder / "installed").touch()
    return folder / "bin/python"


@asynccontextmanager
async def aegra(model_url, python):
    """`python` is an interpreter that Aegra supports: 3.12 or later."""
    with ExitStack() as exits:
        folder, port = Path(exits.enter_context(tempfile.TemporaryDirectory())), free_port()
        postgres, redis = exits.enter_context(private_postgres(folder)), exits.enter_context(private_redis(folder))
        (folder / "graph.py").write_text(GRAPH.format(url=model_url, prompt=SYSTEM_PROMPT))
        (folder / "aegra.json").write_text(json.dumps({"graphs": {"agent": "./graph.py:graph"}}))
        env = {
            "PATH": os.environ["PATH"],
            "DATABASE_URL": postgres.url(),
            "REDIS_URL": redis.url,
            "REDIS_BROKER_ENABLED": "true",
            "REDIS_MAX_CONNECTIONS": "1000",
            "N_JOBS_PER_WORKER": "50",
            "SQLALCHEMY_POOL_SIZE": "60",
            "LANGGRAPH_MAX_POOL_SIZE": "60",
            "LOG_LEVEL": "WARNING",
            "OTEL_TARGETS": "",
            "LANGSMITH_TRACING": "false",
        }
        serve = ["-m", "uvicorn", "aegra_api.main:app", "--host", "127.0.0.1", "--port", str(port), "--no-access-log"]
        server = Child("Aegra", [_install(python), *serve], env, folder / "aegra.log", options={"cwd": folder})
        exits.callback(server.stop)
        server.start()
        server.await_ready(lambda: listening(port))
        children = {"server": server, "postgres": postgres.child, "redis": redis.child}
        async with http_session(f"http://127.0.0.1:{port}") as http:
            yield Aegra(http, {name: psutil.Process(child.pid) for name, child in children.items()})
