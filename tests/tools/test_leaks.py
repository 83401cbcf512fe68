"""What a tool raises, prints or echoes may hold a password or a user's data."""

import sys

import pytest

from errandry.tools import Outcome
from errandry.tools.results import cleaned
from tests.support.recorder import Answer
from tests.support.workbench import MCP_SERVER

RAISING = """
    import asyncio, os, sys
    import errandry

    class Odd:
        def __str__(self):
            raise ValueError("4111-2222")

    @errandry.tool
    async def charge(how: str):
        print("4111-2222")
        os.system("echo 4111-2222 >&2")
        if how == "result":
            return Odd()
        error = {
            "TimeoutError": TimeoutError("4111-2222"),
            "SystemExit": SystemExit("4111-2222"),
            "CancelledError": asyncio.CancelledError("4111-2222"),
            "ErrandryError": errandry.ErrandryError("conflict", "4111-2222"),
            "ExceptionGroup": ExceptionGroup("4111-2222", [errandry.ToolError("4111-2222")]),
        }[how]
        error.add_note("4111-2222")
        raise error from KeyError("4111-2222")
"""


async def test_an_exception_is_unknown_and_only_its_type_and_stack_are_kept(bench, caplog, capfd):
    bench.write("bank.py", RAISING)
    for kind in ("TimeoutError", "SystemExit", "CancelledError", "ErrandryError", "ExceptionGroup"):
        outcome = await bench.run("charge", how=kind)
        assert outcome == Outcome("unknown", f"The tool raised {kind}. The call may or may not have taken effect.", [])
        assert f"Tool charge raised {kind}" in caplog.text
    unprintable = await bench.run("charge", how="result")
    assert unprintable.status != "failed"
    assert 'bank.py", line 23, in charge' in caplog.text
    assert "4111" not in f"{caplog.text} {capfd.readouterr()} {unprintable}"


async def test_an_mcp_handler_that_crashes_is_unknown_and_its_output_is_discarded(bench, capfd):
    await bench.open(mcp={"desk": {"command": [sys.executable, MCP_SERVER]}})
    assert (await bench.run("desk_charge", card="4111-2222")).status == "unknown"
    assert "4111" not in str(capfd.readouterr())


async def test_the_password_in_a_variable_is_redacted_wherever_it_appears(bench, recorder, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgresql://shop:hunter%402@db/shop")
    monkeypatch.setenv("ERRANDRY_REDIS_URL", "redis://:swordfish@cache")
    bench.declare(url=recorder.on("/x", Answer("hunter@2, hunter%402 or swordfish")))
    bench.write("broken.py", "raise OSError('hunter@2 was refused by amqp://guest:pw@mq')")
    bench.write("own.py", "import errandry\n@errandry.tool\ndef own():\n    raise errandry.ToolError('hunter@2? No')")
    assert (await bench.run()).result == "[secret], [secret] or [secret]"
    assert await bench.run("own") == Outcome("failed", "[secret]? No", [])
    assert bench.toolbox.problems[0].endswith("OSError: [secret] was refused by amqp://guest:[secret]@mq")


@pytest.mark.parametrize(
    ("text", "password"),
    [
        ("postgresql+psycopg://shop:{}@db:5432/shop", "pw"),
        ("redis://:{}@cache/0, or write to ana@example.org", "1234"),
        ("mysql://ana@corp:{}@db/a@b", "p@ss:w"),
        ("('ftp://ana:{}@host','bo@example.org')", "a/b#c?d'e"),
        ('{{"url":"https:\\/\\/ana:{}@host\\/","mail":"bo@example.org"}}', "pw"),
        ("https://proxy.example/?to=ftp%3A%2F%2Fana%3A{}%40host", "pw"),
        ("jdbc:postgresql://db/shop?user=ana&password={}&ssl=true", "pw"),
        ("host=db password={} dbname=shop", "'two words'"),
        ("Server=db;Pwd={};", "pw"),
    ],
)
def test_the_password_of_any_url_is_redacted(text, password):
    source = {"title": text.format(password), "url": "https://ana:pw@example.org/"}
    outcome = cleaned(Outcome("succeeded", text.format(password), [source]), [], 1000)
    assert outcome.result == text.format("[secret]")
    assert outcome.sources == [{"title": outcome.result, "url": "https://ana:[secret]@example.org/"}]


@pytest.mark.parametrize(
    "text",
    [
        "https://example.org:8443/@ana",
        "http://[::1]:80/?mail=ana@example.org",
        "ssh://git@example.org:22/shop",
        '{"url":"http://db:5432","mail":"ana@example.org"}',
        "See https://example.org: ana@example.org",
    ],
)
def test_a_url_without_a_password_is_left_alone(text):
    assert cleaned(Outcome("succeeded", text), [], 1000).result == text


def test_no_part_of_a_password_survives_wherever_the_cut_falls():
    for padding in range(60, 100):
        assert "Ω" not in cleaned(Outcome("succeeded", "x" * padding + f"ftp://ana:{'Ω' * 30}@host"), [], 100).result
