"""`errandry eval` on a tasks folder: totals, saving, resuming and comparing."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from errandry.tasks.loading import load_task
from errandry.testing import Gate, Refusal, Reply, ScriptedModel
from errandry_services.cli.main import main
from tests.evaluation.test_evaluation import ASK, CALL, CASES
from tests.support.contexts import BOOK_TABLE, RESERVE, TYPED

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


def test_a_killed_run_is_resumed(evaluate, env, model):
    gate = Gate()
    lunch = script(model, Reply(gate, ASK), ASK)
    command = [sys.executable, "-c", "from errandry_services.cli.main import main; main()", "eval", "mine", *SAVE]
    with subprocess.Popen(command, env=os.environ | env) as process:
        try:
            gate.wait(60)
        finally:
            process.kill()
    assert saved() == ["dinner/vague", "dinner/whole"]
    result = evaluate("mine", *RESUME)
    assert (result.exit_code, model.count, lunch.count, len(saved())) == (0, 4, 2, 3)
    assert "Kept 2 result(s)" in result.stderr and "3/3" in result.stdout


def test_a_save_that_breaks_off_leaves_the_last_one_whole(evaluate, env, model):
    script(model, ASK.replace("Where?", "Where? " * 3000))
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))"
    command = [sys.executable, "-Bc", f"{limit}; from errandry_services.cli.main import main; main()", "eval", "mine"]
    ended = subprocess.run([*command, *SAVE], env=os.environ | env, capture_output=True, text=True, check=False)
    assert ended.returncode == 1 and "run.json: File too large" in ended.stderr
    assert saved() == ["dinner/vague", "dinner/whole"]


def test_saving_keeps_a_link_and_the_files_permissions(evaluate, model):
    script(model)
    Path("private.json").touch(0o600)
    Path("run.json").symlink_to("private.json")
    evaluate("mine", *SAVE)
    assert Path("run.json").is_symlink() and Path("private.json").stat().st_mode & 0o777 == 0o600 and len(saved()) == 3


def test_a_run_of_the_first_release_is_compared_but_not_kept(evaluate, model):
    script(model)
    check = {"measure": "outcome", "passed": False, "detail": "expected question, got approval"}
    result = {"case": "vague", "expected": "question", "outcome": "approval", "error": None, "checks": [check]}
    result |= {"replies": [CALL], "calls": 1, "input_tokens": None, "output_tokens": None, "seconds": 0.5}
    version = load_task("mine/lunch.json").version
    write(
        "run.json",
        {"task": "lunch", "task_version": version, "model": "scripted", "strategy": "single", "results": [result]},
    )
    assert "now passes: vague" in evaluate("mine/lunch.json", "--compare", "run.json").stdout
    assert "now passes: lunch/vague" in evaluate("mine", "--compare", "run.json").stdout
    assert "Kept 0 result(s) from run.json, and dropped 1" in evaluate("mine", *RESUME).stderr


def test_resuming_runs_again_after_a_change_to_how_the_model_is_called(evaluate, model):
    script(model)
    counts = []
    for setting in ("", "idle_timeout_s = 99", "temperature = 0.5"):
        Path("errandry.toml").write_text(f'[models.default]\nmodel = "scripted"\nbase_url = "{model.url}"\n{setting}')
        assert evaluate("mine", *RESUME, ERRANDRY_LLM_BASE_URL=None, ERRANDRY_LLM_MODEL=None).exit_code == 0
        counts.append(model.count)
    assert counts == [3, 3, 6]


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


def lunch(text, expect, **task):
    write("mine/lunch.json", BOOK_TABLE | TYPED | {"name_for_system": "lunch", "tools": []} | task)
    write("mine/cases/lunch.json", [{"id": "it", "messages": [{"role": "user", "text": text}], "expect": expect}])


def test_facts_data_and_language_are_scored_and_saved(evaluate, model):
    expect = {"facts": {"seats": 2, "area": None}, "data": {"deposit": 12.5}, "language": "en"}
    lunch("Lunch for 2 on 2031-03-05", expect)
    facts = '<facts>{"seats": 2, "Day of visit": "2031-03-05", "area": null}</facts>'
    draft = f"{facts}<execution><title>Lunch</title><draft>Your table is booked for the two of you.</draft>"
    answers = [f"{draft}</execution>", draft + '<data>{"deposit": 12.5}</data></execution>']
    model.on("Lunch for 2", *answers)
    result = evaluate("mine/lunch.json", *SAVE)
    assert result.exit_code == 0, result.output
    assert all(f"{name} 100.0% 1/1" in " ".join(result.stdout.split()) for name in expect)
    [kept] = json.loads(Path("run.json").read_text())["results"]
    assert kept["facts"] == {"seats": 2, "Day of visit": "2031-03-05"}
    assert (kept["data"], kept["answers"]) == ({"deposit": 12.5}, answers)


FLAGS = (
    '<facts>{"seats": 2}</facts><missing_seats>no</missing_seats><missing_day_of_visit>yes</missing_day_of_visit>'
    "<missing_area>yes</missing_area><missing_primary_info>yes</missing_primary_info>"
    "<ask_user_primary_info>When?</ask_user_primary_info>"
)


@pytest.mark.parametrize(("strategy", "answer"), [("single", FLAGS), ("guided", '{"seats": 2}')])
@pytest.mark.parametrize(("missing", "status"), [(["Day of visit"], 0), (["Day of visit", "area"], 0), (["area"], 3)])
def test_an_optional_fact_is_missing_only_if_the_case_names_it(evaluate, model, strategy, answer, missing, status):
    lunch("I would like lunch for 2", {"missing": missing, "facts": {"seats": 2}})
    model.on("lunch for 2", answer)
    result = evaluate("mine/lunch.json", "--strategy", strategy)
    assert result.exit_code == status and "facts 100.0%" in " ".join(result.stdout.split()), result.output


def test_a_tree_that_asks_is_missing_the_facts_without_a_value(evaluate):
    lunch("Lunch please", {"missing": ["init"]})
    task = {"name_for_system": "lunch", "definition_for_system": "Lunch"}
    task["infos_to_extract"] = [{"info_name": "init", "description": "The dish"}]
    write("mine/lunch.json", task | {"tree": {"nodes": {"init": {"type": "question", "text": "Which dish?"}}}})
    result = evaluate("mine/lunch.json")
    assert result.exit_code == 0, result.output


def test_facts_that_single_does_not_read_cannot_be_expected(evaluate, model):
    write("mine/cases/lunch.json", [CASES[0] | {"expect": {"facts": {"restaurant": None}}}])
    result = evaluate("mine")
    assert (result.exit_code, model.count) == (1, 0) and "lunch.json: 'vague' expects facts" in result.stderr
