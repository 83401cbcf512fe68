import asyncio
import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import errandry
from errandry.tools.python.function import TypedFunction
from errandry.tools.python.returned import as_text
from tests.support.waiting import eventually, wait_until
from tests.support.workbench import Workbench, is_gone

WELL_BEHAVED = '''
    import asyncio, datetime, os, sys
    from typing import Annotated, Literal
    from pydantic import BaseModel, Field
    import errandry
    from errandry.tools import Outcome

    class Guest(BaseModel):
        name: str

    @errandry.tool(name="reserve", timeout_s=20, idempotent=True)
    def book(
        context: errandry.ToolContext,
        day: datetime.date,
        guests: list[Guest],
        seats: Annotated[int, Field(ge=1, description="How many")] = 2,
        json: Literal["in", "out"] = "in",
    ):
        """Books a table."""
        return {"weekday": day.weekday(), "guest": guests[0], "seats": seats, "json": json, "context": context}

    @errandry.tool
    async def loop() -> int:
        await asyncio.sleep(0)
        return id(asyncio.get_running_loop())

    @errandry.tool
    def noisy() -> int:
        print('{"status": "failed"}\\n' * 5000)
        os.system("echo from a shell")
        assert sys.stdin.read() == ""
        os.fork()
        return os.getpid()

    @errandry.tool
    def refuse():
        raise errandry.ToolError(f"no table for key {os.environ['SHOP_KEY']}, {os.environ.get('ERRANDRY_API_KEY')}")

    @errandry.tool
    def cite():
        return Outcome("succeeded", "\\0\\ud800" + "x" * 10**7, [{"title": "Menu", "url": "https://example.org/"}])
'''
UNRULY = """
    import ctypes, os, pathlib, re, subprocess, sys
    import errandry

    def stick(note):
        children = [subprocess.Popen(["sleep", "600"], start_new_session=own).pid for own in (False, True)]
        orphan = subprocess.check_output("sleep 600 >/dev/null & echo $!", shell=True, start_new_session=True)
        pathlib.Path(note + ".new").write_text(" ".join(map(str, [os.getpid(), os.getppid(), *children, int(orphan)])))
        os.rename(note + ".new", note)
        ctypes.PyDLL(None).sleep(600)  # Holds the GIL.

    @errandry.tool(timeout_s=1.5)
    def late(note: str):
        stick(note)

    @errandry.tool(timeout_s=600)
    def stuck(note: str):
        stick(note)

    @errandry.tool
    def end(how: str):
        subprocess.Popen(["sleep", "600"], close_fds=False)
        if how == "exit":
            os._exit(0)
        os.kill(os.getpid(), 9) if how == "kill" else bytearray(2**30)

    @errandry.tool
    def pid() -> int:
        return os.getpid()
"""
PID = "import os, errandry\n@errandry.tool\ndef pid() -> int:\n    return os.getpid()\n"


async def test_typed_functions_are_tools(bench, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "shop-secret")
    monkeypatch.setenv("ERRANDRY_API_KEY", "gateway-secret")
    bench.write("email.py", WELL_BEHAVED)
    toolbox = await bench.open()
    assert toolbox.problems == []
    spec = toolbox.specs["reserve"]
    assert (spec.kind, spec.description, spec.timeout_s, spec.idempotent) == ("python", "Books a table.", 20, True)
    assert list(spec.parameters["properties"]) == ["day", "guests", "seats", "json"]
    assert spec.parameters["required"] == ["day", "guests"]
    assert spec.parameters["properties"]["seats"] == {
        "type": "integer",
        "minimum": 1,
        "default": 2,
        "description": "How many",
    }

    result = json.loads((await bench.run(day="2030-01-01", guests=[{"name": "Zoë"}], json="out")).result)
    context = result.pop("context")
    assert result == {"weekday": 1, "guest": {"name": "Zoë"}, "seats": 2, "json": "out"}
    assert (context["user"]["id"], context["conversation_id"]) == ("u1", "conversation-1")
    assert (context["idempotency_key"], context["metadata"]) == ("approval-1", {"plan": "gold"})
    for wrong in ({"day": "soon"}, {"seats": 0}, {"context": {"tenant": "other"}}):
        outcome = await bench.run(**{"day": "2030-01-01", "guests": [{"name": "Zoë"}]} | wrong)
        assert outcome.status == "failed"
        assert next(iter(wrong)) in outcome.result

    first = await bench.run("noisy")
    refusal = await bench.run("refuse")
    assert (refusal.status, refusal.result) == ("failed", "no table for key [secret], None")
    assert await bench.run("loop") == await bench.run("loop")
    cited = await bench.run("cite")
    assert (cited.result[:3], len(cited.result)) == ("\ufffd\ufffdx", 20_000)
    assert cited.sources == [{"title": "Menu", "url": "https://example.org/"}]
    assert first.status == "succeeded"
    assert await bench.run("noisy") == first
    assert int(first.result) != os.getpid()
    assert not any(name.startswith("errandry_tools") for name in sys.modules)


async def test_a_tool_that_ends_its_process_is_unknown_and_the_next_call_works(bench):
    bench.write("unruly.py", UNRULY)
    await bench.open(python_memory_mb=200)
    causes = {"exit": "exited with status 0", "kill": "signal"} | (
        {"memory": "memory"} if sys.platform == "linux" else {}
    )
    for how, cause in causes.items():
        outcome = await bench.run("end", how=how)
        assert outcome.status == "unknown"
        assert cause in outcome.result

    warm = (await bench.run("pid")).result
    os.kill(int(warm), signal.SIGKILL)
    assert (await bench.run("pid")).status == "succeeded"


async def test_a_tool_that_crashes_can_dump_no_core(bench):
    source = "import errandry, resource\n@errandry.tool\ndef core(): return resource.getrlimit(resource.RLIMIT_CORE)"
    bench.write("core.py", source)
    await bench.open()
    assert (await bench.run("core")).result == "[0, 0]"


async def test_a_hung_tool_blocks_no_other_and_dies_with_its_children(bench, tmp_path):
    bench.write("unruly.py", UNRULY)
    await bench.open(python_processes=1)
    stuck = asyncio.create_task(bench.run("stuck", note=str(tmp_path / "stuck")))
    queued = asyncio.create_task(bench.run("stuck", note=str(tmp_path / "queued")))
    await eventually((tmp_path / "stuck").exists)

    assert (await bench.run("pid")).status == "succeeded"
    assert (await bench.run("late", note=str(tmp_path / "late"))).status == "unknown"
    await eventually(lambda: all(map(is_gone, (tmp_path / "late").read_text().split())))
    assert not any(map(is_gone, (tmp_path / "stuck").read_text().split()))
    assert not (tmp_path / "queued").exists()

    queued.cancel()
    stuck.cancel()
    await eventually(lambda: all(map(is_gone, (tmp_path / "stuck").read_text().split())))


def test_nothing_outlives_a_parent_that_is_killed(tmp_path):
    Workbench(tmp_path).write("unruly.py", UNRULY)
    note = tmp_path / "note"
    command = [sys.executable, "-m", "errandry_services", "tools", "call", "stuck", json.dumps({"note": str(note)})]
    with subprocess.Popen(command, env=os.environ | {"ERRANDRY_TASKS_DIR": str(tmp_path)}, cwd=tmp_path) as parent:
        try:
            wait_until(note.exists)
        finally:
            parent.kill()
    wait_until(lambda: all(map(is_gone, note.read_text().split())))


async def test_an_idle_process_is_ended(bench):
    bench.write("pid.py", PID)
    await bench.open(python_idle_s=0.05)
    pid = (await bench.run("pid")).result
    await eventually(lambda: is_gone(pid))


async def test_a_broken_file_harms_no_other(bench):
    bench.write("pid.py", PID + "@errandry.tool\ndef untyped(a): ...\n@errandry.tool(timeout=1)\ndef odd(): ...\n")
    bench.write("raises.py", "\n\nimport no_such_package")
    bench.write("exits.py", "import os; os._exit(5)")
    bench.write("_shared.py", "raise SystemExit('never loaded on its own')")
    toolbox = await bench.open()
    assert [problem.removeprefix(f"{bench.folder}/tools/") for problem in toolbox.problems] == [
        "exits.py: importing it failed: the process exited with status 5",
        "pid.py: untyped: a needs a type, as in `a: str`",
        "pid.py: odd: timeout: is not a known field. Remove it, or check its spelling.",
        "raises.py: line 3: ModuleNotFoundError: No module named 'no_such_package'",
    ]
    assert (await bench.run("pid")).status == "succeeded"


async def test_an_import_that_failed_for_a_transient_reason_is_tried_again_without_an_edit(bench, tmp_path):
    bench.write("pid.py", f"open({str(tmp_path / 'database')!r}).close()\n" + PID)
    toolbox = await bench.open()
    assert "pid" not in toolbox.specs
    (tmp_path / "database").touch()
    await eventually(toolbox.refresh, "the tool to be found", timeout_s=45)
    assert (await bench.run("pid")).status == "succeeded"
    assert toolbox.problems == []


async def test_a_file_that_hangs_on_import_holds_up_no_other(bench, recorder):
    bench.declare(url=recorder.url)
    toolbox = await bench.open(start_timeout_s=0.5)
    bench.write("hangs.py", "import time; time.sleep(600)")
    await toolbox.refresh()
    assert not toolbox.complete
    assert (await bench.run()).status == "succeeded"
    await toolbox.refresh(wait=True)
    assert toolbox.complete
    assert "took more than 0.5 s" in toolbox.problems[0]


async def test_the_fingerprint_follows_the_source_and_approved_code_is_what_runs(bench, tmp_path):
    source = "import errandry, _rates\n@errandry.tool\ndef rate() -> int:\n    return _rates.RATE\n"
    bench.write("rate.py", source)
    bench.write("_rates.py", "RATE = 1")
    elsewhere = Workbench(tmp_path / "elsewhere")
    elsewhere.write("_rates.py", "RATE = 1")
    (elsewhere.folder / "tools/rate.py").write_text(source, encoding="utf-16", newline="\r\n")
    toolbox, other = await asyncio.gather(bench.open(), elsewhere.open())
    await elsewhere.close()
    assert toolbox.specs["rate"] == other.specs["rate"]
    assert (await bench.run("rate")).result == "1"

    bench.write("_rates.py", "RATE = 2")
    assert "changed" in (await bench.run("rate")).result
    assert await toolbox.refresh(wait=True)
    assert (await bench.run("rate")).result == "2"

    bench.write("rate.py", source + "# edited")
    assert "changed" in (await bench.run("rate")).result


async def test_an_installed_package_supplies_tools_by_entry_point(bench, tmp_path, monkeypatch):
    site = tmp_path / "site"
    (site / "shop-1.dist-info").mkdir(parents=True)
    (site / "shop-1.dist-info/METADATA").write_text("Name: shop\nVersion: 1\n")
    (site / "shop-1.dist-info/entry_points.txt").write_text("[errandry.tools]\nshop = shop_tools\n")
    (site / "shop_tools.py").write_text(PID)
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site))
    toolbox = await bench.open()
    assert "shop_tools" not in sys.modules

    (site / "shop_tools.py").write_text(PID + "# upgraded while the worker runs")
    assert "changed" in (await bench.run("pid")).result
    assert await toolbox.refresh(wait=True)
    assert (await bench.run("pid")).status == "succeeded"


def _starred(*names: str): ...
def _unknown_type(when: "Nowhere"): ...  # noqa: F821
def _not_json(process: subprocess.Popen): ...
def _generator():
    yield


@pytest.mark.parametrize(
    ("function", "diagnostic"),
    [(_starred, "by name"), (_unknown_type, "Nowhere"), (_not_json, "no JSON Schema"), (_generator, "cannot yield")],
)
def test_a_signature_that_cannot_be_a_tool_is_explained(function, diagnostic):
    assert errandry.tool(function) is function
    with pytest.raises(TypeError, match=diagnostic):
        TypedFunction(function)


def test_no_result_is_shown_as_a_memory_address():
    with closing(sqlite3.connect(":memory:")) as db:
        db.row_factory = sqlite3.Row
        row = db.execute("SELECT 12 AS room, x'ff' AS photo").fetchone()
        assert json.loads(as_text(row)) == {"room": 12, "photo": "[1 bytes left out: they are not text]"}
        assert json.loads(as_text({"rows": db.execute("SELECT 1 AS a UNION SELECT 2")})) == {
            "rows": [{"a": 1}, {"a": 2}]
        }
        assert json.loads(as_text({1: db.execute("SELECT 1 AS id, 2 AS id").fetchone()}.values())) == [[1, 2]]
        assert "Connection left out: the tool must return" in as_text([db])
        assert as_text([b"\xff", object()]) == r"[b'\xff', <object object>]"


async def test_relative_imports_work_and_count_towards_the_fingerprint(bench):
    (bench.folder / "tools/lib").mkdir()
    bench.write("lib/rates.py", "from .._base import RATE")
    bench.write("_base.py", "RATE = 2")
    bench.write("rate.py", "import errandry\nfrom .lib.rates import RATE\n@errandry.tool\ndef rate(): return RATE")
    bench.write("mixed.py", "import lib.rates")
    toolbox = await bench.open()
    assert (await bench.run("rate")).result == "2"
    assert "import that module relatively too" in toolbox.problems[0]

    before = toolbox.specs["rate"].fingerprint
    bench.write("_base.py", "RATE = 30")
    await toolbox.refresh(wait=True)
    assert toolbox.specs["rate"].fingerprint != before
