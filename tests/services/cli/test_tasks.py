"""The `errandry tasks` commands that need no server."""

import json
import os
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from click.testing import CliRunner

from errandry.settings import Settings
from errandry.settings.root import bundled_tasks
from errandry.settings.tools import BUILTIN_TOOLS
from errandry.tasks.loading import load_task
from errandry.tools import Toolbox
from errandry_services.cli.main import main
from tests.support.paths import DATA

SAMPLES = DATA / "tasks"
NOTE = {"name_for_system": "note", "definition_for_system": "The user wants a note", "final_instruction": "Write it"}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    for name in os.environ:
        if name.startswith(("ERRANDRY_", "OPENAI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("ERRANDRY_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


def tasks(*arguments):
    return CliRunner().invoke(main, ["tasks", *map(str, arguments)], catch_exceptions=False)


def write(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content, indent=1))


@pytest.mark.parametrize(("name", "file"), [("no", "no.json"), ("more/no.yaml", "more/no.yaml")])
def test_a_new_task_passes_the_check_and_is_never_overwritten(name, file):
    assert f"`errandry tasks check {file}`" in tasks("new", name).output
    assert tasks("check", file).output == f"{file}: ok (no, version {load_task(file).version})\n"
    again = tasks("new", name)
    assert (again.exit_code, "File exists" in again.stderr) == (1, True)


def test_a_new_task_goes_to_the_tasks_folder_if_one_is_set(monkeypatch):
    monkeypatch.setenv("ERRANDRY_TASKS_DIR", "mine")
    tasks("new", "thanks")
    assert tasks("check").output.startswith("mine/thanks.json: ok")


def test_the_bundled_tasks_have_no_error_and_no_warning():
    result = tasks("check")
    assert result.exit_code == 0
    assert [line for line in result.output.splitlines() if ": ok (" not in line] == []
    assert f"{bundled_tasks() / 'split_bill.json'}: ok" in result.output


def test_check_goes_through_every_file_and_fails_if_one_has_an_error():
    write("note.json", NOTE)
    write("copy.json", NOTE)
    write("bad.yaml", "a:\n\tb: 1")
    Path("empty").mkdir()
    result = tasks("check", "bad.yaml", "absent.json", "empty", "copy.json", "note.json")
    assert result.exit_code == 1
    assert result.stdout.startswith("note.json: ok")
    beginnings = ["empty holds no", "bad.yaml:2: a tab", "absent.json: No such file", "copy.json: name_for_system"]
    for line, beginning in zip(result.stderr.splitlines(), beginnings, strict=True):
        assert line.startswith(beginning)


def test_check_fails_on_absent_tools_models_and_tasks_without_running_any_code():
    write(
        "tools/book.json", {"name": "book", "description": "Books", "kind": "caller", "parameters": {"type": "object"}}
    )
    write("tools/own.py", "open('ran', 'w')\n@errandry.tool\ndef add(): ...\n@tool(name='total')\nasync def f(): ...")
    write("tools/broken.py", "def (")
    tools = [{"tool_name": name} for name in ("book", "add", "total", "read_page", "bok")]
    write("note.json", NOTE | {"tools": tools, "actions": [{"name": "again", "task": "notes"}], "model": "defualt"})
    result = tasks("check", "note.json")
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr.splitlines() == [
        "note.json:19: tools[4].tool_name: no tool is named 'bok'. Did you mean 'book'?",
        "note.json:25: actions[0].task: no task is named 'notes'. Did you mean 'note'?",
        "note.json:28: model: no model is named 'defualt'. Did you mean 'default'?",
    ]
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("name", "content", "exit_code"),
    [
        ("errandry.toml", '[tools.mcp.crm]\ncommand = ["absent"]', 0),
        ("errandry.toml", '[tools.mcp.mail]\ncommand = ["absent"]', 1),
        ("errandry.toml", 'url = "http://127.0.0.1:1"', 0),
        ("tools/own.py", "@tool(name=PREFIX + 'find')\ndef f(): ...", 0),
        ("tools/own.py", "found = errandry.tool(make())", 0),
        ("tools/own.py", "from errandry import tool as mark\n@mark\ndef crm_find(): ...", 0),
        ("tools/own.py", "@tool\ndef other(): ...", 1),
    ],
)
def test_check_fails_only_on_a_tool_that_it_knows_to_be_absent(name, content, exit_code):
    write(name, content)
    write("note.json", NOTE | {"tools": [{"tool_name": "crm_find"}]})
    result = tasks("check", "note.json")
    assert (result.exit_code, "no tool is named" in result.stderr) == (exit_code, exit_code == 1)


def test_check_fails_on_a_broken_tool_file():
    write("tools/book.json", "{")
    write("note.json", NOTE)
    result = tasks("check", "note.json")
    assert (result.exit_code, result.stderr.startswith("tools/book.json:1")) == (1, True)


def test_render_shows_no_prompt_that_lacks_a_tool():
    write("note.json", NOTE | {"tools": [{"tool_name": "absent"}]})
    result = tasks("render", "note.json", "-m", "Hello")
    assert (result.exit_code, result.stdout, "'absent' is unknown" in result.stderr) == (1, "", True)


async def test_check_knows_every_built_in_tool(tmp_path):
    settings = Settings(tasks_dir=tmp_path, tools={"search": {"provider": "brave", "api_key": "unused"}})
    async with Toolbox(settings, None) as toolbox:
        await toolbox.refresh()
        assert set(toolbox.specs) == set(BUILTIN_TOOLS)


def test_render_shows_the_tasks_own_blocks_the_options_and_a_python_tools_schema():
    bill = load_task(bundled_tasks() / "split_bill.json").document
    write("bill.json", bill | {"prompt_blocks": {"persona": "You keep the books of {{ user.name }}."}})
    output = tasks("render", "bill.json", "-i", "total=1=2", "-m", "{{ 7*7 }}", "--user-name", "Ana").stdout
    assert output.startswith("--- system ---\nYou keep the books of Ana.")
    assert '"1=2"' in output
    assert '"tip_percent"' in output
    assert output.endswith("--- user ---\n{{ 7*7 }}\n")


@pytest.mark.parametrize(
    ("zone", "written"), [("Pacific/Kiritimati", "utc+14"), ("Pacific/Pago_Pago", "Pacific/Pago_Pago")]
)
@pytest.mark.parametrize(
    ("strategy", "fields", "form"),
    [
        ("single", {}, "{0:%Y-%m-%d}"),
        ("guided", {}, "{0.day} {0:%B}"),
        ("single", {"tree": {"nodes": {"init": {"prompt": "Write it"}}}}, "{0:%Y-%m-%d}"),
    ],
)
def test_every_strategy_is_told_the_date_on_the_users_clock(zone, written, strategy, fields, form):
    """One of the two zones is always off UTC's date."""
    task = {"name_for_system": "note", "definition_for_system": "A note", "final_instruction": "Write it"}
    write("note.json", task | fields)
    before = datetime.now(ZoneInfo(zone))
    output = tasks(
        "render", "note.json", "--strategy", strategy, "--timezone", written, "-m", "Thank Ada for her help."
    ).stdout
    assert any(form.format(moment) in output for moment in (before, datetime.now(ZoneInfo(zone))))


def test_render_applies_the_models_chat_template():
    write("errandry.toml", '[models.default]\nbase_url = "http://127.0.0.1/v1"\nmodel = "m"\nchat_template = "chatml"')
    output = tasks("render", "meeting_recap", "-m", "Hello").stdout
    assert output.endswith("<|im_start|>user\nHello<|im_end|>\n<|im_start|>assistant\n\n")


def test_render_shows_the_first_call_of_the_guided_strategy():
    result = tasks("render", "meeting_recap", "--strategy", "guided", "-m", "We met on the roof.")
    assert "We met on the roof." in result.stdout
    assert "first call" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["render", "meeting_recapp"], "Did you mean 'meeting_recap'?"),
        (["render", "meeting_recap", "-i", "note=x"], "Did you mean 'notes'?"),
        (["render", "meeting_recap", "-i", "notes"], "NAME=VALUE"),
        (["render", "meeting_recap", "-i", "notes=a", "-i", "notes=b"], "given twice"),
        (["render", "meeting_recap", "--timezone", "Paris"], "Europe/Paris"),
        (["graph", "meeting_recap"], "has no `tree`"),
        (["new", "a\tb"], "control character"),
        (["list"], "errandry up"),
    ],
)
def test_a_command_that_cannot_work_says_why(arguments, words):
    result = tasks(*arguments)
    assert result.exit_code != 0
    assert words in result.stderr


def test_graph_draws_a_workflow():
    output = tasks("graph", SAMPLES / "toast_workflow.json").output
    assert output.startswith("flowchart TD")
    assert "wording: prompt" in output and "draft: draft" in output
