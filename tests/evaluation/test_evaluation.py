"""Cases, checks and scores, and `errandry eval` against a scripted model."""

import json
import os
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import pytest
from click.testing import CliRunner

from errandry.conversation.clock import prompt_time
from errandry.errors import ErrandryError
from errandry.evaluation.cases import load_cases
from errandry.evaluation.checks import checks
from errandry.evaluation.contexts import context_of
from errandry.evaluation.expectations import Expectation
from errandry.evaluation.model import Case
from errandry.evaluation.scores import Comparison, Share
from errandry.replies.validation import ValidReply
from errandry.settings.root import bundled_tasks
from errandry.tasks.loading import load_folder, parse_task
from errandry.testing import Refusal, ScriptedModel
from errandry_services.cli.main import main
from tests.support.contexts import BOOK_TABLE, RESERVE

ASK = (
    "<missing_restaurant>yes</missing_restaurant><missing_primary_info>yes</missing_primary_info>"
    "<ask_user_primary_info>Where?</ask_user_primary_info>"
)
CALL = '<tool_to_use>reserve</tool_to_use><tool_arguments>{"seats": 2}</tool_arguments><tool_usage>OK?</tool_usage>'
GUARDED = replace(RESERVE, bind={"guest": "user.id"}, approver="staff")
PROPOSAL = {"role": "assistant", "tool": "reserve", "arguments": {"seats": 2, "guest": "u1"}}
CASES = [
    {
        "id": "vague",
        "messages": [{"role": "user", "text": "Feed me"}],
        "expect": {"outcome": "question", "missing": ["restaurant"]},
    },
    {
        "id": "whole",
        "messages": [{"role": "user", "text": "Two at Lou's"}],
        "expect": {"outcome": "approval", "tool": "reserve", "arguments": {"seats": 2}},
    },
]


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def evaluate(tmp_path, model, recorder, monkeypatch):
    """Runs the command on a task whose tool points at `recorder`, which would see any call."""
    monkeypatch.chdir(tmp_path)
    tool = {"name": "reserve", "description": "Books", "url": f"{recorder.url}/x", "parameters": RESERVE.parameters}
    for name, document in {"table.json": BOOK_TABLE, "tools/reserve.json": tool, "cases/table.json": CASES}.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(json.dumps(document))
    env: dict[str, str | None] = {name: None for name in os.environ if name.startswith("ERRANDRY_")}
    env |= {"ERRANDRY_HOME": str(tmp_path), "ERRANDRY_LLM_BASE_URL": model.url, "ERRANDRY_LLM_MODEL": "scripted"}
    return lambda *arguments: CliRunner().invoke(main, ["eval", "table.json", *arguments], env=env)


def test_a_run_is_scored_saved_and_compared(evaluate, model, recorder):
    model.on("Feed me", CALL, ASK)
    model.on("Two at Lou's", CALL)
    first = evaluate("--save", "first.json")
    assert first.exit_code == 3, first.output
    assert "FAILED vague" in first.stdout and f"| {CALL}" in first.stdout
    assert "50.0%        1/2  (95%: 9.5% to 90.5%)" in first.stdout and "acted too early 100.0%" in first.stdout
    assert "[2/2] ok" in first.stderr and "1.00 calls" in first.stdout

    second = evaluate("--compare", "first.json", "--concurrency", "2")
    assert second.exit_code == 0, second.output
    assert "now passes: vague" in second.stdout and "This could be chance (p = 1.000)" in second.stdout
    assert not recorder.requests


def test_a_threshold_allows_some_failures(evaluate, model):
    model.on("Feed me", CALL)
    model.on("Two at Lou's", CALL)
    assert [evaluate("--threshold", share).exit_code for share in ("0.5", "0.6")] == [0, 3]


def test_a_bad_reply_gets_one_repair_as_in_production(evaluate, model):
    rule = model.on("Two at Lou's", CALL.replace("2", '"two"'), CALL.replace("reserve", "wire"))
    result = evaluate("--case", "whole")
    assert rule.count == 2
    assert "unknown_tool" in result.stdout and "repaired reply:" in result.stdout and "got a failure" in result.stdout


def test_a_flag_is_read_as_validation_reads_it(evaluate, model):
    model.on("Feed me", ASK.replace("yes", "true"))
    assert "FAILED" not in evaluate("--case", "vague").stdout
    assert model.count == 1


def test_the_strategy_can_be_chosen(evaluate, model):
    model.on("Feed me", '{"restaurant": null}')
    result = evaluate("--case", "vague", "--strategy", "guided")
    assert "strategy guided" in result.stdout and "got ['Day of visit', 'restaurant']" in result.stdout


def test_a_model_that_refuses_stops_the_run_instead_of_scoring_zero(evaluate, model):
    model.on("Feed me", Refusal.no_quota())
    result = evaluate()
    assert result.exit_code == 1 and "Error:" in result.stderr and "passed" not in result.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.yaml"], "absent.yaml: No such file"),
        (["--case", "vage"], "Did you mean 'vague'?"),
        (["--compare", "table.json"], "is not a saved run"),
        (["--save", "nowhere/run.json"], "cannot be written"),
        (["--model", "big"], "No model is named 'big'"),
    ],
)
def test_bad_arguments_are_refused_before_any_call(evaluate, model, arguments, words):
    result = evaluate(*arguments)
    assert (result.exit_code, model.count) == (1, 0) and words in result.stderr


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"id": "vague"}, "also another case's"),
        ({"expect": {}}, "expects nothing"),
        ({"expect": {"missing": ["restaurnt"]}}, "Did you mean 'restaurant'?"),
        ({"expect": {"tool": "wire"}}, "is not a tool of this task"),
        ({"expect": {"outcome": "ask"}}, "must be 'question'"),
        ({"expect": {"contain": ["x"]}}, "is not a known field. Did you mean 'contains'?"),
        ({"messages": [{"role": "user", "txt": "Hi"}]}, "Did you mean 'text'?"),
        ({"messages": [{"role": "user", "title": "Hi"}]}, "title: belongs in a message with a `draft`"),
        ({"messages": [{"role": "user", "action": "start", "text": "Hi"}]}, "text: belongs in a message with no"),
        ({"now": 20310305}, "now: must be a date and time"),
        ({"expect": {"arguments": {"guest": "Ana"}}}, "guest: is filled in by Errandry"),
        ({"messages": [PROPOSAL, {"role": "user", "text": "Yes"}]}, "waits for staff"),
        ({"messages": [{"role": "assistant", "text": "Hi"}]}, "ends with the assistant"),
        ({"messages": [{"role": "user", "action": "shorter"}]}, "works on a draft"),
    ],
)
def test_an_invalid_case_is_named_with_its_line(tmp_path, change, words):
    path = tmp_path / "cases.jsonl"
    path.write_text(f"{json.dumps(CASES[0])}\r\n\r\n{json.dumps(CASES[1] | change)}\r\n", encoding="utf-16", newline="")
    with pytest.raises(ErrandryError) as refusal:
        load_cases(path, parse_task(BOOK_TABLE), [GUARDED])
    assert refusal.value.detail.startswith(f"{path}:3: ") and words in refusal.value.detail


def test_a_key_that_a_line_has_twice_is_refused(tmp_path):
    (tmp_path / "cases.jsonl").write_text('\n{"expect": {"tool": "reserve"}, ' + json.dumps(CASES[0])[1:])
    with pytest.raises(ErrandryError, match=r"jsonl:2: \[0\]\.expect: is written twice"):
        load_cases(tmp_path / "cases.jsonl", parse_task(BOOK_TABLE))


@pytest.mark.parametrize(
    ("zone", "now", "local"),
    [
        ("UTC+8", "2031-03-05T20:00:00Z", "2031-03-06T04:00:00+08:00"),
        ("gmt-3", "2031-03-05T23:00:00", "2031-03-05T23:00:00-03:00"),
        (None, "2031-03-05T23:00:00-08:00", "2031-03-05T23:00:00-08:00"),
        (None, "2031-03-05T23:00:00", "2031-03-05T23:00:00+00:00"),
    ],
)
def test_a_case_is_on_its_users_clock(zone, now, local):
    case = Case.model_validate(CASES[0] | {"user": {"timezone": zone}, "now": now})
    assert prompt_time(context_of(case, parse_task(BOOK_TABLE), [], "")).isoformat() == local


def test_the_model_is_not_shown_a_bound_argument():
    case = Case.model_validate(CASES[0] | {"messages": [PROPOSAL, {"role": "tool", "text": "Booked"}]})
    history = context_of(case, parse_task(BOOK_TABLE), [GUARDED], "").history
    assert [entry.call.arguments for entry in history] == [{"seats": 2}] * 2


@pytest.mark.parametrize("suffix", ["json", "yaml"])
@pytest.mark.parametrize(
    ("written", "right", "wrong"),
    [
        ("12.50", 12.5, 12.05),
        ("89014103211118510720", 89014103211118510720, 89014103211118510721),
        ("1.123456789012345678", Decimal("1.123456789012345678"), 1.1234567890123457),
    ],
)
def test_an_expected_number_is_compared_by_all_its_digits(tmp_path, suffix, written, right, wrong):
    path = tmp_path / f"cases.{suffix}"
    path.write_text(json.dumps([CASES[0] | {"expect": {"arguments": {"n": "N"}}}]).replace('"N"', written))
    [case] = load_cases(path, parse_task(BOOK_TABLE))
    replies = [ValidReply("approval", "", arguments={"n": number}) for number in (right, wrong)]
    assert [check.passed for reply in replies for check in checks(case.expect, reply, [], {})] == [True, False]


def test_every_bundled_task_has_valid_cases():
    tasks = load_folder(bundled_tasks())[0]
    assert len(tasks) >= 4
    for path, task in tasks.items():
        assert len(load_cases(path.parent / "cases" / f"{path.stem}.yaml", task)) >= 5


@pytest.mark.parametrize(
    ("expected", "passed"),
    [
        ({"arguments": {"day": "The 3rd."}}, True),
        ({"arguments": {"day": {"any_of": ["Monday", "3rd"]}}}, True),
        ({"arguments": {"seats": "1"}}, False),
        ({"arguments": {"seats": True}}, False),
        ({"arguments": {"area": "inside"}}, False),
        ({"contains": [["Lou’s", "Max"]]}, True),
        ({"contains": ["Max"]}, False),
        ({"excludes": ["AT  lou"]}, False),
        ({"missing": []}, False),
    ],
)
def test_checks(expected, passed):
    reply = ValidReply("approval", "Book at Lou's?", tool="reserve", arguments={"day": "3rd", "seats": 1})
    assert [check.passed for check in checks(Expectation(**expected), reply, ["restaurant"], {})] == [passed]


def test_an_accent_matches_however_it_is_encoded():
    [check] = checks(Expectation(contains=["Zoe\u0308"]), ValidReply("message", "Dear Zo\u00eb"), [], {})
    assert check.passed


def test_a_failed_turn_passes_no_check():
    assert not any(check.passed for check in checks(Expectation(missing=[], excludes=["x"]), None, [], {}))


@pytest.mark.parametrize(("hits", "total", "interval"), [(8, 10, (0.4902, 0.9433)), (0, 20, (0, 0.1611))])
def test_wilson_intervals(hits, total, interval):
    assert Share(hits, total).interval == pytest.approx(interval, abs=1e-4)


@pytest.mark.parametrize(("fixed", "broken", "p"), [(6, 0, 2 / 64), (9, 1, 22 / 1024), (3, 3, 1), (0, 0, 1)])
def test_mcnemar(fixed, broken, p):
    assert Comparison(50, ["case"] * fixed, ["case"] * broken).p_value == pytest.approx(p)
