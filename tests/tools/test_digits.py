"""Numbers that a float would round, through each kind of tool."""

import sys
from decimal import Decimal

from errandry.formats import jsontext
from tests.support.mcp_mock import listing
from tests.support.workbench import MCP_SERVER

SIM, RATE = 89014103211118510720, Decimal("1.123456789012345678")
NUMBERS = {"type": "object", "properties": {"sim": {"type": "integer"}, "rate": {"type": "number"}}}
PYTHON = """
    import datetime, decimal, pydantic, errandry

    class Line(pydantic.BaseModel, strict=True):
        day: datetime.date
        rate: decimal.Decimal

    @errandry.tool
    def convert(sim: int, rate: decimal.Decimal, rough: float, lines: list[Line]):
        return [sim, rate, rough, lines[0].rate]
"""
# Unlike a server made with the SDK, it shows a request as it was written.
ECHO = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "", "version": ""}},
        "tools/list": {"tools": [{"name": "convert", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": line}]},
    }.get(request["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": ""}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


async def test_a_python_tool_gets_and_returns_them(bench):
    bench.write("convert.py", PYTHON)
    outcome = await bench.run("convert", sim=SIM, rate=RATE, rough=RATE, lines=[{"day": "2030-01-01", "rate": RATE}])
    assert outcome.result == f'[{SIM}, "{RATE}", {float(RATE)}, "{RATE}"]'


async def test_an_http_tool_sends_them_in_the_path_the_query_and_the_body(bench, recorder):
    schema = {"properties": {"sim": {}, "rate": {}, "query": {}}, "required": ["sim", "rate"]}
    bench.declare(url=recorder.url + "/{sim}/{rate}", query=["query"], parameters=schema)
    await bench.run(sim=SIM, rate=RATE, query=[SIM, RATE], body=[SIM, RATE])
    [request] = recorder.requests
    assert (request.path, request.query) == (f"/{SIM}/{RATE}", f"query={SIM}&query={RATE}")
    assert request.body.decode() == f'{{"body": [{SIM}, {RATE}]}}'


async def test_an_mcp_server_gets_them_over_either_transport(bench, recorder):
    servers = {
        "web": {"url": recorder.on("/mcp", listing({"convert": NUMBERS}))},
        "echo": {"command": [sys.executable, "-c", ECHO]},
        "desk": {"command": [sys.executable, MCP_SERVER]},
    }
    await bench.open(mcp=servers)
    web, echo, desk = [(await bench.run(f"{name}_convert", sim=SIM, rate=RATE)).result for name in servers]
    assert jsontext.loads(web) == jsontext.loads(echo)["params"]["arguments"] == {"sim": SIM, "rate": RATE}
    assert desk == f"{SIM} {RATE}"


async def test_an_mcp_result_keeps_them(bench, recorder):
    result = f'{{"content": [], "structuredContent": {{"sim": {SIM}}}}}'
    await bench.open(mcp={"web": {"url": recorder.on("/mcp", listing({"convert": NUMBERS}, result))}})
    assert (await bench.run("web_convert")).result == f'{{"sim": {SIM}}}'
