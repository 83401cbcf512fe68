import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from pydantic import ValidationError

from errandry.settings.tools import McpServer
from errandry_services.launcher.ports import free_port
from tests.support.recorder import Answer
from tests.support.waiting import eventually
from tests.support.workbench import MCP_SERVER, is_gone


@contextmanager
def http_server(port):
    with subprocess.Popen([sys.executable, MCP_SERVER, str(port)]) as process:
        try:
            yield process
        finally:
            process.kill()


async def test_a_stdio_server_through_its_life(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("NOT_PASSED_ON", "private")
    desk = {
        "command": [sys.executable, MCP_SERVER],
        "env": {"DESK_TOKEN": "desk-secret", "REGION": "north-east"},
        "idempotent": ["pid"],
        "timeout_s": 1.5,
    }
    toolbox = await bench.open(mcp={"desk": desk, "absent": {"command": [str(tmp_path / "no-such-program")]}})
    assert [problem.partition(":")[0] for problem in toolbox.problems] == ["tools.mcp.absent"]
    add = toolbox.specs["desk_add"]
    assert (add.kind, add.needs_consent, add.idempotent) == ("mcp", True, False)
    assert toolbox.specs["desk_pid"].idempotent

    hanging = asyncio.create_task(bench.run("desk_hang"))
    assert (await bench.run("desk_add", a=2, b=3)).result == "5"
    names = ("DESK_TOKEN", "REGION", "NOT_PASSED_ON")
    assert [(await bench.run("desk_variable", name=name)).result for name in names] == [
        "[secret]",
        "north-east",
        "unset",
    ]
    refusal = await bench.run("desk_refuse")
    assert refusal.status == "unknown"
    assert "no table is free" in refusal.result
    mixed = await bench.run("desk_mixed")
    assert mixed.result == "The menu\n[image left out: it is not text]\nMenu: https://example.org/menu"
    assert mixed.sources == [{"title": "Menu", "url": "https://example.org/menu"}]
    assert (await hanging).status == "unknown"

    await bench.run("desk_redefine")
    assert "changed" in (await bench.run("desk_add", a=2, b=3)).result
    assert await toolbox.refresh()

    idle = (await bench.run("desk_pid")).result
    os.kill(int(idle), signal.SIGKILL)
    restarted = await bench.run("desk_pid")
    assert restarted.status == "succeeded"
    await bench.close()
    assert is_gone(restarted.result)


@pytest.mark.slow
async def test_an_http_server_that_comes_late_dies_and_returns(bench, tmp_path):
    port = free_port()
    desk = {"url": f"http://127.0.0.1:{port}/mcp", "headers": {"Authorization": "Bearer desk-secret"}}
    toolbox = await bench.open(mcp={"desk": desk})
    assert toolbox.problems == ["tools.mcp.desk: the server is not available: it could not be reached"]

    with http_server(port):
        await eventually(toolbox.refresh)
        assert toolbox.problems == []
        assert (await bench.run("desk_header", name="authorization")).result == "Bearer [secret]"
        assert (await bench.run("desk_die", log=str(tmp_path / "log"))).status == "unknown"
    assert (await bench.run("desk_add", a=2, b=3)).status == "failed"

    async def answers():
        return (await bench.run("desk_add", a=2, b=3)).result == "5"

    with http_server(port):
        await eventually(answers)
    assert (tmp_path / "log").read_text() == "called\n"


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (Answer("", 502), "unknown"),
        (Answer(hang_up=True), "unknown"),
        (Answer({"jsonrpc": "2.0", "id": None, "error": {"code": -32603, "message": "Crashed"}}), "unknown"),
        (Answer({"jsonrpc": "2.0", "id": None, "error": {"code": -32602, "message": "Bad date"}}), "failed"),
        (Answer("", 408), "unknown"),
        (Answer("", 403), "failed"),
    ],
)
async def test_a_server_of_the_older_protocol_gets_each_call_once(bench, recorder, reply, status):
    def serve(request):
        method, params = request.json["method"], request.json.get("params") or {}
        listed = [{"name": "b/ook", "inputSchema": {"type": "object"}}]
        if not params.get("cursor"):
            listed = [{"name": "bad", "inputSchema": {"type": "object", "$ref": "#/nowhere"}}]
        results = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "old", "version": "1"},
            },
            "tools/list": {"tools": listed} | ({} if params.get("cursor") else {"nextCursor": "2"}),
        }
        if method in results:
            return Answer({"jsonrpc": "2.0", "id": request.json["id"], "result": results[method]})
        return {"tools/call": reply, "server/discover": Answer("", 400)}.get(method, Answer("", 202))

    toolbox = await bench.open(mcp={"old": {"url": recorder.on("/mcp", serve)}})
    assert [problem.split(": ")[1] for problem in toolbox.problems] == ["bad"]
    assert (await bench.run("old_b_ook")).status == status
    [call] = [request.json["params"] for request in recorder.requests if request.json["method"] == "tools/call"]
    assert (call["name"], call["_meta"]["errandry/idempotency-key"]) == ("b/ook", "approval-1")


async def test_a_server_that_never_answers_blocks_nothing_and_is_ended(bench, recorder, tmp_path):
    bench.declare(url=recorder.url)
    mute = {"command": ["sh", "-c", "echo $$ >> pids; exec sleep 600"], "cwd": tmp_path}
    toolbox = await bench.open(mcp={"mute": mute}, start_timeout_s=1)
    assert "did not answer in time" in toolbox.problems[0]
    assert (await bench.run()).status == "succeeded"
    await eventually((tmp_path / "pids").exists)
    await bench.close()
    assert all(map(is_gone, (tmp_path / "pids").read_text().split()))


async def test_the_published_time_server(bench):
    await bench.open(mcp={"time": {"command": [sys.executable, "-m", "mcp_server_time", "--local-timezone", "UTC"]}})
    outcome = await bench.run("time_convert_time", source_timezone="UTC", time="09:00", target_timezone="Asia/Tokyo")
    assert "T18:00:00+09:00" in json.loads(outcome.result)["target"]["datetime"]
    refusal = await bench.run("time_get_current_time", timezone="Nowhere/Land")
    assert refusal.status == "unknown"
    assert "Nowhere/Land" in refusal.result


@pytest.mark.parametrize("fields", [{}, {"command": ["a"], "url": "http://a"}, {"url": "http://a", "env": {"A": "b"}}])
def test_a_server_has_one_transport(fields):
    with pytest.raises(ValidationError, match="`command`"):
        McpServer(**fields)
