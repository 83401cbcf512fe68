"""`errandry eval` on a tasks folder: totals, saving, resuming and comparing."""

import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from errandry.testing import Refusal, ScriptedModel
from errandry_services.cli.main import main
from tests.evaluation.test_evaluation import ASK, CALL, CASES
from tests.support.contexts import BOOK_TABLE, RESERVE

SAVE = ("--save", "run.json")
RESUME = (*SAVE, "--resume")
LUNCH_CASES = [CASES[0] | {"messages": [{"role": "user", "text": "Lunch please"}]}]


def write(name, document):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(json.dumps(document))


def saved():
    runs = json.loads(Path("run.json").read_text())["tasks"]
    return [f"{run['task']}/{result['case']}" for run in runs for result in run["results"]]


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def tool(recorder):
    return {"name": "reserve", "description": "Books", "url": f"{recorder.url}/x", "parameters": RESERVE.parameters}


@pytest.fixture
def env(tmp_path, model, tool, monkeypatch):
    """Two tasks that both have a case named `vague`."""
    monkeypatch.chdir(tmp_path)
    write("mine/tools/reserve.json", tool)
    for name, cases in {"dinner": CASES, "lunch": LUNCH_CASES}.items():
        write(f"mine/{name}.json", BOOK_TABLE | {"name_for_system": name})
        write(f"mine/cases/{name}.json", cases)
    for name in [name for name in os.environ if name.startswith("ERRANDRY_")]:
        monkeypatch.delenv(name)
    return {"ERRANDRY_HOME": str(tmp_path), "ERRANDRY_LLM_BASE_URL": model.url, "ERRANDRY_LLM_MODEL": "scripted"}


@pytest.fixture
def evaluate(env):
    return lambda *arguments, **variables: CliRunner().invoke(main, ["eval", *arguments], env=env | variables)


def script(model, *lunch):
    model.on("Feed me", ASK)
    model.on("Two at Lou's", CALL)
    return model.on("Lunch please", *(lunch or [ASK]))


def test_a_folder_is_totalled_and_compared_task_by_task(evaluate, model):
    script(model, CALL, ASK)
    write("mine/tea.json", BOOK_TABLE | {"name_for_system": "tea"})
    write("mine/cases/taa.json", CASES)
    first = evaluate("mine", *SAVE, "--threshold", "0.7")
    assert first.exit_code == 3, first.output
    report = " ".join(first.stdout.split())
    assert "FAILED lunch/vague" in report and "dinner 100.0% 2/2" in report and "lunch 0.0% 0/1" in report
    assert "2 tasks on scripted, strategy single passed 66.7% 2/3" in report and "acted too early 50.0% 1/2" in report
    assert "lack of cases: tea" in first.stderr and "Not run: mine/cases/taa.json" in first.stderr
    assert saved() == ["dinner/vague", "dinner/whole", "lunch/vague"]

    second = evaluate("--compare", "run.json", "--concurrency", "3", ERRANDRY_TASKS_DIR="mine")
    assert second.exit_code == 0, second.output
    assert "Of 3 cases in both runs, 1 now pass and 0 now fail.\n  now passes: lunch/vague" in second.stdout
    assert "Of 2 cases in both runs, 0 now pass" in evaluate("mine/dinner.json", "--compare", "run.json").stdout


@pytest.mark.parametrize(("wanted", "count"), [("vague", 2), ("lunch/vague", 1), ("whole", 1)])
def test_a_case_is_chosen_in_every_task_or_in_one(evaluate, model, wanted, count):
    script(model)
    assert (evaluate("mine", "--case", wanted).exit_code, model.count) == (0, count)


def test_every_file_is_checked_before_the_first_call(evaluate, model):
    write("mine/cases/lunch.json", [CASES[0] | {"expect": {"tool": "wire"}}])
    write("mine/supper.json", {"name_for_system": "supper"})
    result = evaluate("mine")
    assert (result.exit_code, model.count) == (1, 0)
    assert "mine/cases/lunch.json:1" in result.stderr and "mine/supper.json" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["."], 1, "No task in . has cases"),
        (["mine", "mine/cases/lunch.json"], 2, "CASES belongs to one task"),
        (["mine", "--resume"], 2, "needs --save"),
        (["mine", "--case", "lunch/whole"], 1, "No case has the id"),
        (["mine", "--save", "mine/lunch.json", "--resume"], 1, "is not a saved run"),
    ],
)
def test_bad_arguments_are_refused(evaluate, model, arguments, status, words):
    result = evaluate(*arguments)
    assert (result.exit_code, model.count) == (status, 0) and words in result.stderr


def test_a_tasks_name_wins_over_a_folders(evaluate, model):
    script(model)
    Path("lunch").mkdir()
    assert (evaluate("lunch", ERRANDRY_TASKS_DIR="mine").exit_code, model.count) == (0, 1)


def test_a_run_that_the_model_stopped_is_resumed(evaluate, model):
    script(model, Refusal.no_quota(), ASK)
    assert evaluate("mine", *RESUME).exit_code == 1
    assert saved() == ["dinner/vague", "dinner/whole"]
    result = evaluate("mine", *RESUME)
    assert (result.exit_code, model.count) == (0, 4) and "[3/3] ok     lunch/vague" in result.stderr


@pytest.mark.parametrize(("changed", "again"), [("nothing", 0), ("case", 1), ("task", 2), ("tool", 3)])
def test_resuming_runs_again_what_has_changed(evaluate, model, tool, changed, again):
    script(model)
    evaluate("mine", *SAVE)
    changes = {
        "nothing": ("mine/cases/dinner.json", [case | {"x-note": "moved"} for case in reversed(CASES)]),
        "case": ("mine/cases/dinner.json", [CASES[0] | {"expect": {"outcome": "question"}}, CASES[1]]),
        "task": ("mine/dinner.json", BOOK_TABLE | {"name_for_system": "dinner", "final_instruction": "Be brief"}),
        "tool": ("mine/tools/reserve.json", tool | {"description": "Books a table"}),
    }
    write(*changes[changed])
    result = evaluate("mine", *RESUME)
    assert (result.exit_code, model.count - 3, len(saved())) == (0, again, 3) and "3/3" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "variables", "words"),
    [
        (["mine", "--strategy", "guided"], {}, "not on scripted with guided"),
        (["mine"], {"ERRANDRY_LLM_MODEL": "other"}, "not on other with single"),
        (["mine/lunch.json"], {}, "holds the task 'dinner'"),
    ],
)
def test_another_runs_file_is_not_resumed(evaluate, model, arguments, variables, words):
    script(model)
    evaluate("mine", *SAVE)
    result = evaluate(*arguments, *RESUME, **variables)
    assert (result.exit_code, model.count, len(saved())) == (1, 3, 3) and words in result.stderr


def test_resuming_one_case_keeps_the_others(evaluate, model):
    script(model)
    evaluate("mine", *SAVE, "--case", "vague")
    result = evaluate("mine", *RESUME, "--case", "whole")
    assert "[1/1] ok" in result.stderr and "3/3" not in result.stdout
    assert saved() == ["dinner/vague", "dinner/whole", "lunch/vague"]
