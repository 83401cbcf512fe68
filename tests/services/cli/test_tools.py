import json

import pytest
from click.testing import CliRunner

from errandry_services.cli.main import main
from tests.support.recorder import Answer
from tests.support.workbench import Workbench


@pytest.fixture
def bench(tmp_path, monkeypatch):
    (tmp_path / "errandry.toml").write_text('[tools]\nno_consent = ["reserve"]')
    monkeypatch.setenv("ERRANDRY_CONFIG", str(tmp_path / "errandry.toml"))
    monkeypatch.setenv("ERRANDRY_TASKS_DIR", str(tmp_path))
    return Workbench(tmp_path)


def tools(*arguments):
    return CliRunner().invoke(main, ["tools", *arguments], catch_exceptions=False)


def test_list(bench, recorder):
    bench.declare(url=recorder.url)
    rows = [line.split()[:3] for line in tools("list").stdout.splitlines()]
    assert ["reserve", "http", "waived"] in rows
    assert ["read_page", "builtin", "user"] in rows
    assert json.loads(tools("list", "--json").stdout)[0]["parameters"]["required"] == ["url"]


def test_check_finds_broken_files_and_names_that_lead_nowhere(bench, recorder):
    path = bench.declare(url=recorder.url)
    assert tools("check").exit_code == 0

    path.write_text("{")
    task = {"name_for_system": "a", "definition_for_system": "b", "final_instruction": "c"}
    task["tools"] = [{"tool_name": "read_pages", "usage_description": "d"}]
    (bench.folder / "a.json").write_text(json.dumps(task))
    result = tools("check")
    assert result.exit_code == 1
    assert f"{path}:1: not valid JSON" in result.stdout
    assert "tools.no_consent: No tool is named 'reserve'" in result.stdout
    assert "a.json: No tool is named 'read_pages'. Did you mean 'read_page'?" in result.stdout
    assert recorder.requests == []


def test_check_finds_a_staff_tool_whose_consent_is_waived(bench, recorder):
    bench.declare(url=recorder.url, approver="staff")
    result = tools("check")
    assert result.exit_code == 1
    assert "reserve is for staff to approve, so it is not waived" in result.stdout


def test_call_keeps_every_digit_takes_bound_arguments_and_shows_what_the_tool_prints(bench, capfd):
    source = """
        import decimal, errandry
        @errandry.tool(bind={"customer": "user.id"})
        def reserve(customer: str, sim: int, rate: decimal.Decimal):
            print("debugging")
            return f"{customer} {sim} {rate}"
    """
    bench.write("reserve.py", source)
    result = tools("call", "reserve", '{"customer": "u1", "sim": 89014103211118510720, "rate": 1.123456789012345678}')
    assert result.stdout == "u1 89014103211118510720 1.123456789012345678\n"
    assert "debugging" in capfd.readouterr().err


def test_call_tells_the_status_by_its_exit_code(bench, recorder):
    bench.declare(url=recorder.on("/x", Answer("Booked\x07"), Answer("Full", 409), Answer("Oops", 500)))
    results = [tools("call", "reserve", '{"seats": 2}') for _ in range(3)]
    assert [result.exit_code for result in results] == [0, 1, 3]
    assert results[0].stdout == "Booked\n"
    assert recorder.requests[0].json == {"seats": 2}

    assert "Did you mean 'reserve'?" in tools("call", "reserv").stderr
    assert all("one JSON object" in tools("call", "reserve", text).stderr for text in ("seats=2", "[]", "[" * 9999))
    assert len(recorder.requests) == 3
