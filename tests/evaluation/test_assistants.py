"""`errandry eval` and `errandry tasks check` on an assistant."""

import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from errandry.testing import ScriptedModel
from errandry_services.cli.main import main
from tests.support.assistants import TASKS, document, documents, kind_of, script
from tests.support.scripts import draft


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))


def case(*texts, **expect):
    messages = [{"role": "user", "text": text} if isinstance(text, str) else text for text in texts]
    return {"id": str(texts[-1])[:40], "messages": messages, "expect": expect}


@pytest.fixture
def model():
    with ScriptedModel(script(draft("Permit", "One car."))) as model:
        yield model


@pytest.fixture
def run(tmp_path, model, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for each in [*documents(), document("desk", tasks=list(TASKS))]:
        write(f"flats/{each['name_for_system']}.json", each)
    for name in [name for name in os.environ if name.startswith("ERRANDRY_")]:
        monkeypatch.delenv(name)
    env = {"ERRANDRY_HOME": str(tmp_path), "ERRANDRY_LLM_BASE_URL": model.url, "ERRANDRY_LLM_MODEL": "scripted"}

    def run(*arguments, cases=None, **variables):
        if cases:
            write("flats/cases/desk.json", cases)
        return CliRunner().invoke(main, arguments, env=env | variables)

    return run


def test_a_case_that_expects_only_a_task_runs_only_the_choice(run, model):
    cases = [case("The tap is dripping", task="repair"), case("Who won?", task=None), case("End my lease", task=None)]
    result = run("eval", "flats", cases=cases)
    assert result.exit_code == 3 and "task: expected no task, got notice" in result.output
    assert "task 66.7% 2/3" in " ".join(result.output.split())
    assert list(map(kind_of, model.requests)) == ["task"]


def test_earlier_messages_go_to_the_task_that_they_name_or_else_to_the_one_chosen(run):
    asked = {"role": "assistant", "text": "When?"}
    cases = [
        case("I want to give notice", asked, "Monday", task="notice"),
        case({"role": "user", "text": "End my lease", "use_task": "parking"}, asked, "Friday", task="parking"),
        case("Hm", asked | {"task": "repair"}, "Sunday", task="repair"),
        case(
            "The tap is dripping", asked, "I need a parking permit", task="parking", outcome="draft", contains=["car"]
        ),
    ]
    result = run("eval", "flats/desk.json", cases=cases)
    assert result.exit_code == 0, result.output


def test_a_changed_task_or_expectation_is_run_again_on_resuming(run):
    arguments = ("eval", "flats", "--save", "run.json", "--resume")
    assert run(*arguments, cases=[case("End my lease", task="notice")]).exit_code == 0
    assert "Kept 1 result" in run(*arguments).output
    write("flats/notice.json", document("notice", examples=["End my lease"]))
    assert "Kept 0 result" in run(*arguments).output
    assert run(*arguments, cases=[case("End my lease", task=None)]).exit_code == 3


def test_an_embedding_model_that_is_down_stops_the_run(run, recorder):
    embeddings = {"ERRANDRY_EMBEDDINGS__BASE_URL": recorder.url, "ERRANDRY_EMBEDDINGS__MODEL": "small"}
    result = run("eval", "flats", cases=[case("End my lease", task="notice")], **embeddings)
    assert result.exit_code == 1 and "something else than embeddings" in result.output


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        (case("Hi", task="repiar"), "is not a task of this assistant. Did you mean"),
        (case({"role": "user", "text": "Hi", "task": "repair"}, task="repair"), "leaves no choice to test"),
        (case("Hi", task="repair", path=["init"]), "needs a task with a tree"),
    ],
)
def test_a_case_that_cannot_hold_is_refused(run, wrong, said):
    assert said in run("eval", "flats", cases=[wrong]).output


def test_only_an_assistants_case_expects_a_task(run):
    write("flats/cases/repair.json", [case("Hi", task="repair")])
    assert "needs an assistant" in run("eval", "flats/repair.json").output


@pytest.mark.parametrize(
    ("last", "said"),
    [
        ("  - parkin", ("front.yaml:6:", "tasks[1]: no task is named", "parking")),
        ("  - front", ("front.yaml:6:", "tasks[1]:", "is this assistant itself")),
        ("  - repair", ("front.yaml:6:", "is listed twice")),
        ("  - desk", ("front.yaml:6:", "is an assistant too")),
        ("footer: Bye", ("front.yaml:6:", "has no effect in a file with `tasks`")),
    ],
)
def test_check_names_a_wrong_entry_with_its_place(run, last, said):
    head = "name_for_system: front\ndefinition_for_system: A desk\nfinal_instruction: Help\ntasks:\n  - repair\n"
    write("flats/front.yaml", f"{head}{last}\n")
    result = run("tasks", "check", "flats")
    assert result.exit_code == 1 and all(part in result.output for part in said), result.output


def test_check_warns_of_two_tasks_whose_examples_overlap(run):
    assert "warning" not in run("tasks", "check", "flats").output
    write("flats/notice.json", document("notice", examples=["End my lease", "my heating is BROKEN!"]))
    result = run("tasks", "check", "flats")
    (warning,) = [line for line in result.output.splitlines() if "warning" in line]
    assert result.exit_code == 0 and all(word in warning for word in ("desk.json", "notice", "repair", "overlap"))


def test_a_base_does_not_pass_on_its_examples(run):
    write("flats/notice.json", {"name_for_system": "notice", "extends": "repair"})
    assert "overlap" not in run("tasks", "check", "flats").output


def test_render_shows_the_prompt_for_a_turn_that_no_task_fits(run):
    assert "- The resident's parking request" in run("tasks", "render", "flats/desk.json", "--message", "Hi").output
