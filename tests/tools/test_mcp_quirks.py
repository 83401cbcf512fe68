"""Listings and results that bend the protocol, as those of published servers do."""

import json

import pytest

from errandry.formats.schemas import argument_diagnostic, schema_diagnostic
from errandry.tools.definition import Definition
from errandry.tools.mcp.listing import tool_names
from errandry.tools.mcp.parameters import parameters_of
from tests.support.recorder import Answer

TEXT = {"type": "string"}
ROOM = {"type": "object", "properties": {"room": TEXT}, "required": ["room"]}
CUSTOMER = {"type": "object", "properties": {"customer": TEXT, "room": TEXT}}
MODERN = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
OK = {"content": [{"type": "text", "text": "ok"}]}


def desk(recorder, pages, results=(), *, modern=False, **settings):
    """`pages` is a list of tools, or else the page for each cursor. Calls get `results` in turn."""
    pages, results = {None: {"tools": pages}} if isinstance(pages, list) else pages, iter(results)

    def serve(request):
        method, params = request.json["method"], request.json.get("params") or {}
        offer = {"capabilities": {"tools": {}}, "serverInfo": {"name": "desk", "version": "1"}}
        if "id" not in request.json:
            return Answer("", 202)
        result = {
            "server/discover": lambda: modern and offer | {"supportedVersions": ["2026-07-28"]},
            "initialize": lambda: offer | {"protocolVersion": "2025-11-25"},
            "tools/list": lambda: pages.get(params.get("cursor")),
            "tools/call": lambda: next(results, OK),
        }[method]()
        error = {"error": {"code": -32602, "message": "Invalid"}}
        reply = {"result": (MODERN if modern else {}) | result} if result else error
        body = json.dumps({"jsonrpc": "2.0", "id": request.json["id"]} | reply)
        return Answer(body, headers={"Content-Type": "application/json"})

    return {"desk": {"url": recorder.on("/mcp", serve), **settings}}


def tool(name, schema=ROOM, **fields):
    return {"name": name, "inputSchema": schema, **fields}


def served(toolbox):
    return sorted(name.removeprefix("desk_") for name, spec in toolbox.specs.items() if spec.kind == "mcp")


def field(schema, **more):
    return {"type": "object", "properties": {"a": schema}, **more}


def nested(levels):
    return field(nested(levels - 1)) if levels else TEXT


@pytest.mark.parametrize("modern", [False, True])
async def test_every_odd_tool_serves(bench, recorder, modern):
    odd = [
        {"name": "missing"},
        tool("empty", {}),
        tool("null", None),
        tool("list", []),
        tool("any", {"anyOf": [ROOM, field(TEXT, required=["a"])]}),
        tool("ref", {"$ref": "#/definitions/Room", "definitions": {"Room": ROOM}}),
        tool("loose", {"type": ["object", "null"], "properties": [], "required": None, "$schema": 7}),
        tool("infinite", field({"maximum": float("inf")})),
        tool("output", outputSchema={"type": "array"}),
        tool("fields", description=7, title=[], annotations={"readOnlyHint": "very"}, icons="x", _meta=1, execution=2),
    ]
    toolbox = await bench.open(mcp=desk(recorder, odd, modern=modern))
    assert (served(toolbox), toolbox.problems) == (sorted(each["name"] for each in odd), [])
    for each in odd:
        assert (await bench.run(f"desk_{each['name']}", room="1")).result == "ok"
    assert [(await bench.run(name, room=1)).status for name in ("desk_any", "desk_ref")] == ["failed", "failed"]


async def test_a_tool_that_cannot_serve_is_named_and_leaves_the_others(bench, recorder):
    tools = [
        None,
        tool("scalar", TEXT),
        tool("lost", {"$ref": "#/gone"}),
        tool("header", field(TEXT | {"x-mcp-header": "no good"})),
        tool("good", field(TEXT | {"x-mcp-header": "Region"})),
    ]
    toolbox = await bench.open(mcp=desk(recorder, tools, modern=True, tools={"header": {"approver": "staff"}}))
    assert served(toolbox) == ["good"]
    assert [problem.split(": ")[1] for problem in toolbox.problems] == ["a tool", "scalar", "lost", "header"]
    await bench.run("desk_good", a="north")
    assert recorder.requests[-1].headers["mcp-param-region"] == "north"


async def test_a_bound_argument_is_never_left_to_the_model(bench, recorder):
    tools = [
        tool("ref", {"$ref": "#/$defs/c", "$defs": {"c": CUSTOMER}}),
        tool("either", {"oneOf": [{"$ref": "#/$defs/c"}, ROOM], "$defs": {"c": CUSTOMER}}),
    ]
    toolbox = await bench.open(mcp=desk(recorder, tools, bind={"customer": "user.id"}))
    assert served(toolbox) == ["ref"]
    assert toolbox.specs["desk_ref"].bind == {"customer": "user.id"}
    assert "either: bind: " in toolbox.problems[0]


async def test_a_fingerprint_covers_the_schema_as_published(bench, recorder):
    schema = field(TEXT | {"nullable": True, "default": None})
    toolbox = await bench.open(mcp=desk(recorder, [tool("réserver", schema, description="Books")]))
    declared = Definition(name="desk_r_server", description="Books", parameters=schema)
    assert toolbox.specs["desk_r_server"].fingerprint == declared.spec("mcp").fingerprint


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (field({"type": "any", "minimum": 1}), "x", 0),
        (field({"$ref": "#/components/schemas/Gone", "type": "string"}), "x", 1),
        (field({"$ref": "https://example.org/a.json", "type": "string"}), "x", 1),
        (field({"type": "string", "pattern": "(", "description": None, "examples": "x"}), "x", 1),
        (field({"type": "string", "pattern": "^[^\0]*$", "maxLength": "9"}), "x", 1),
        (field({"type": "object", "properties": {"b": "string", "c": TEXT}}), {"b": 1}, {"c": 1}),
        (field({"oneOf": [TEXT | {"pattern": "("}, TEXT | {"pattern": "["}]}), "x", 1),
        (field({"type": "string", "not": {"pattern": "("}}), "x", 1),
        (field({"type": "object", "patternProperties": {"(": {}}, "additionalProperties": False}), {"b": 1}, 1),
        (field({"type": "object", "patternProperties": {"b": {}}, "unevaluatedProperties": False}), {"b": 1}, 1),
        (nested(40), {"a": {}}, {"a": 1}),
    ],
)
def test_only_what_cannot_be_checked_is_left_to_the_server(schema, good, bad):
    parameters = parameters_of(schema)
    assert schema_diagnostic(parameters) is None
    assert argument_diagnostic(parameters, {"a": good}) is None
    assert argument_diagnostic(parameters, {"a": bad}).startswith("a")


def test_names_are_distinct_and_do_not_depend_on_the_order():
    own = ["查看房间", "取消预订", "a/b", "a_b", "x" * 200, "x" * 201]
    names = tool_names("desk_", own)
    assert names == tool_names("desk_", own[::-1])
    assert len({Definition(name=name).name for name in names.values()}) == len(own)
    assert names["a_b"] == "desk_a_b"


async def test_a_renamed_tool_is_called_by_its_own_name(bench, recorder):
    toolbox = await bench.open(mcp=desk(recorder, [tool("查看房间"), tool("取消预订", description="Cancels")]))
    [name] = [name for name, spec in toolbox.specs.items() if spec.description == "取消预订: Cancels"]
    await bench.run(name, room="1")
    assert recorder.requests[-1].json["params"]["name"] == "取消预订"


@pytest.mark.parametrize(
    ("second", "names"),
    [({"tools": [tool("b")]}, ["a", "b"]), ({"tools": [tool("a")], "nextCursor": ""}, ["a"]), (None, ["a"])],
    ids=["more", "again", "refused"],
)
async def test_an_empty_cursor_is_followed_once(bench, recorder, second, names):
    toolbox = await bench.open(mcp=desk(recorder, {None: {"tools": [tool("a")], "nextCursor": ""}, "": second}))
    assert (served(toolbox), toolbox.problems) == (names, [])
    assert sum(request.json["method"] == "tools/list" for request in recorder.requests) == 2


async def test_structured_content_is_shown_once(bench, recorder):
    image = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
    cases = [
        (["Found 1 room."], {"room": 12}, 'Found 1 room.\n{"room": 12}'),
        (['{"b":2,"a":1}'], {"a": 1, "b": 2}, '{"b":2,"a":1}'),
        (["5"], {"result": 5}, "5"),
        (["a", "b"], {"result": ["a", "b"]}, "a\nb"),
        ([image], {"content": [image]}, "[image left out: it is not text]"),
        ([image], {"width": 3}, '[image left out: it is not text]\n{"width": 3}'),
        ([], {"room": 12}, '{"room": 12}'),
    ]
    results = [
        {"content": [{"type": "text", "text": each} if isinstance(each, str) else each for each in content] or None}
        | {"structuredContent": data}
        for content, data, _ in cases
    ]
    await bench.open(mcp=desk(recorder, [tool("find")], results))
    assert [(await bench.run("desk_find", room="1")).result for _ in cases] == [shown for *_, shown in cases]


@pytest.mark.parametrize("modern", [False, True])
async def test_a_result_that_cannot_be_used_says_why(bench, recorder, modern):
    results = [{"resultType": "input_required", "requestState": "1"}, {"content": "text"}]
    await bench.open(mcp=desk(recorder, [tool("find")], results, modern=modern))
    for words in ("does not support elicitation", "not valid MCP"):
        outcome = await bench.run("desk_find", room="1")
        assert outcome.status == "unknown"
        assert words in outcome.result
    assert sum(request.json["method"] == "tools/call" for request in recorder.requests) == 2
