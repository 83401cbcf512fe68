import json
import subprocess
import sys

import pytest

from errandry.conversation.calls import Request
from errandry.llm.constraints import constraint_fields
from errandry.settings import Settings
from errandry.settings.models import ModelProfile
from errandry.tasks.facts import parameter_facts
from errandry.tools.files import HttpFile, declared_specs
from tests.support.workbench import CONTEXT, Workbench

URL = "http://127.0.0.1:1/never-called"
ID = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}


@pytest.mark.parametrize(
    ("fields", "diagnostic"),
    [
        ({}, "url: is missing"),
        ({"url": "ftp://x/"}, "must begin with http"),
        ({"url": "http://{id}/", "parameters": ID}, "only in the path"),
        ({"url": "http://x{id}", "parameters": ID}, "only in the path"),
        ({"url": "${BASE}{id}", "parameters": ID}, "only in the path"),
        ({"url": URL + "?q={id}", "parameters": ID}, "only in the path"),
        ({"url": URL + "/{other}", "parameters": ID}, "parameters.required"),
        ({"url": URL, "query": ["q"]}, "parameters.properties"),
        ({"url": URL, "method": "get"}, "Did you mean 'GET'"),
        ({"url": URL, "headers": {"A": "1\r\nB: 2"}}, "one line"),
        ({"url": URL, "headers": {"idempotency-key": "1"}}, "set by Errandry"),
        ({"url": URL, "signing_secret": "whsec_abcd"}, "${VARIABLE}"),
        ({"url": URL, "timeout_s": 0}, "timeout_s"),
        ({"url": URL, "timeout_s": float("nan")}, "not finite"),
        ({"url": URL, "idempotent": "false"}, "true or false"),
        ({"url": URL, "description": "a\x00"}, "NUL"),
        ({"url": URL, "needs_consent": False}, "not a known field"),
        ({"url": URL, "parameters": {"type": "string"}}, "object"),
        ({"url": URL, "parameters": {"required": "id"}}, "parameters"),
        ({"kind": "python"}, ".py file"),
        ({"kind": "caller", "url": URL}, "not a known field"),
    ],
)
async def test_an_invalid_file_is_named_and_harms_no_other(bench, fields, diagnostic):
    bench.declare("sound", url=URL)
    path = bench.declare("faulty", **fields)
    toolbox = await bench.open()
    [problem] = toolbox.problems
    assert problem.startswith(f"{path}:1:")
    assert diagnostic in problem
    assert [spec.name for spec in declared_specs(bench.settings)] == ["sound"]


@pytest.mark.parametrize("text", ["", "[]", "null", "{", "[" * 9999, '{"name": "a b", "kind": "caller"}'], ids=len)
async def test_a_file_that_is_not_a_tool_is_reported(bench, text):
    path = bench.write("odd.json", text)
    [problem] = (await bench.open()).problems
    assert problem.startswith(str(path))


async def test_the_fingerprint_follows_the_definition_alone(bench, tmp_path, monkeypatch):
    tool = {"name": "reserve", "url": URL, "headers": {"Authorization": "Bearer ${TOKEN}"}, "timeout_s": 30}

    def fingerprint(folder, document, encoding="utf-8", **tools):
        (folder / "tools/reserve.json").write_text(json.dumps(document), encoding=encoding)
        return declared_specs(Settings(tasks_dir=folder, tools=tools))[0].fingerprint

    first = fingerprint(bench.folder, tool)
    monkeypatch.setenv("TOKEN", "another secret")
    elsewhere = Workbench(tmp_path / "elsewhere").folder
    assert fingerprint(elsewhere, dict(reversed(tool.items())), "utf-16", no_consent=["reserve"]) == first
    changes = [{"url": URL + "2"}, {"method": "PUT"}, {"parameters": ID}, {"idempotent": True}, {"headers": {}}]
    assert len({first, *(fingerprint(elsewhere, tool | change) for change in changes)}) == len(changes) + 1


async def test_a_tool_that_changed_or_went_is_not_run_even_before_a_refresh(bench, recorder):
    path = bench.declare(url=recorder.url + "/old")
    toolbox = await bench.open()
    assert not await toolbox.refresh()

    bench.declare(url=recorder.url + "/newer")
    assert (await bench.run()).status == "failed"
    assert await toolbox.refresh()
    path.unlink()
    assert (await bench.run()).status == "failed"
    assert await toolbox.refresh()
    assert "reserve" not in toolbox.specs
    assert recorder.requests == []


async def test_names_consent_and_the_caller_kind(bench):
    bench.declare("read_page", url=URL)
    bench.declare("refund", kind="caller")
    second = bench.write("refund2.json", json.dumps({"name": "refund", "url": URL}))
    toolbox = await bench.open(no_consent=["refund"])

    assert {name: (spec.kind, spec.needs_consent) for name, spec in toolbox.specs.items()} == {
        "read_page": ("http", True),
        "refund": ("caller", False),
        "remind": ("builtin", True),
        "search_drafts": ("builtin", True),
    }
    assert declared_specs(bench.settings) == [toolbox.specs["read_page"], toolbox.specs["refund"]]
    assert [problem.partition(":")[0] for problem in toolbox.problems] == [str(second)]
    assert (await toolbox.run("refund", toolbox.specs["refund"].fingerprint, {}, CONTEXT)).status == "failed"


def test_the_gateway_imports_no_client_library():
    code = "import sys, errandry.tools.files; print({'aiohttp', 'mcp'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("draft", [{}, {"$schema": "http://json-schema.org/draft-03/schema#"}])
def test_a_schema_may_mark_what_it_requires_as_draft_3_does(draft):
    needed = {"type": "string", "required": True}
    properties = {"id": needed, "owner": needed, "note": {"type": "string"}}
    schema = draft | {"type": "object", "required": True, "properties": properties, "additionalProperties": False}
    file = HttpFile(name="old", url=URL + "/{id}", parameters=schema, bind={"owner": "user.id"})
    spec = file.spec("http")
    assert [(fact.name, fact.required) for fact in parameter_facts(spec)] == [("id", True), ("note", False)]
    fields = constraint_fields(ModelProfile(base_url=URL, model="m"), Request([], schema=spec.parameters))
    assert fields["response_format"]["json_schema"]["strict"] is False
