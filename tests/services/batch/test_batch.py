"""`errandry batch` against a real deployment."""

import csv
import json
import re
import subprocess

from errandry.testing import Gate, Refusal, Reply
from errandry_services.launcher.roles import errandry
from tests.support.scripts import draft, proposal, question, trigger
from tests.support.waiting import wait_until


def test_every_row_gets_its_result_and_a_second_run_does_only_what_is_left(stack, errand, tmp_path):
    plain, twice, vague, unlucky, booking = words = [trigger() for _ in range(5)]
    rules = [
        stack.model.on(plain, draft("=SUM(A1)", "Dear Ana")),
        stack.model.on(twice, draft("Same", "Row")),
        stack.model.on(vague, question("For when?")),
        stack.model.on(unlucky, Refusal.no_quota(), draft("Second", "Try")),
        stack.model.on(booking, draft("Booked", "Table 12") + proposal(errand.tool, note=booking), "It is done."),
    ]
    header = "Notes;User name;City;user_timezone"
    rows = [f"{plain};Zoé;Lyon;", f"{twice};;;", f"{twice};;;", "a;b;c;d;e", "x;;;Mars/Base", *words[2:]]
    file = tmp_path / "rows.csv"

    def run(rows, *options):
        file.write_text("\r\n".join([header, *rows]), encoding="utf-8-sig")
        done = stack.cli("batch", errand.task, str(file), *options)
        with (tmp_path / "rows.results.csv").open(encoding="utf-8-sig", newline="") as results:
            return done, list(csv.DictReader(results, delimiter=";"))

    first, results = run(rows)
    assert first.returncode == 1
    assert [row["status"] for row in results] == [
        *["draft"] * 3,
        "invalid",
        "invalid",
        "question",
        "failed",
        "approval",
    ]
    assert (results[0]["User name"], results[0]["draft_title"]) == ("Zoé", "'=SUM(A1)")
    assert "Row 5, invalid: More cells" in first.stderr
    assert "Row 7, question: For when?" in first.stderr
    assert "Zoé" in rules[0].requests[0].text
    assert rules[0].requests[0].last_user == "City: Lyon"
    assert errand.calls(booking) == []

    stack.model.on(answer := trigger(), draft("Answered", "Friday"))
    stack.say(results[5]["conversation_id"], answer)
    second, results = run([*reversed(rows[5:]), *rows[:3]], "--approve", errand.tool)
    assert second.returncode == 0, second.stderr
    assert [row["draft_title"] for row in results] == ["Booked", "Second", "Answered", "'=SUM(A1)", "Same", "Same"]
    assert [rule.count for rule in rules] == [1, 2, 1, 2, 2]
    assert len(errand.calls(booking)) == 1


def test_a_killed_batch_sends_no_row_twice(stack, errand, tmp_path):
    gate = Gate()
    rule = stack.model.on(word := trigger(), draft("Quick", "One"), Reply(gate, draft("Slow", "Two")))
    file = tmp_path / "rows.jsonl"
    file.write_text("".join(json.dumps({"text": f"{word} {n}"}) + "\n" for n in range(4)))
    command = ("batch", errand.task, str(file), "--concurrency", "2")
    with subprocess.Popen(errandry(*command), env=stack.env, stderr=subprocess.DEVNULL) as first:
        try:
            wait_until(lambda: rule.count == 3)
        finally:
            first.kill()
    gate.open()
    second = stack.cli(*command)
    assert second.returncode == 0, second.stderr
    assert "1 row(s) were done" in second.stderr
    results = [json.loads(line) for line in (tmp_path / "rows.results.jsonl").read_text().splitlines()]
    assert [(row["row"], row["input"]["text"]) for row in results] == [(n + 1, f"{word} {n}") for n in range(4)]
    assert rule.count == 4

    assert stack.cli(*command, "--restart").returncode == 0
    assert rule.count == 8


def test_rows_are_redone_after_an_edit_of_their_task_and_only_then(stack, tmp_path):
    task, word = stack.add_task(), trigger()
    rule = stack.model.on(word, draft("Old", "Text"), draft("New", "Text"))
    file, progress = tmp_path / "rows.jsonl", tmp_path / "rows.results.jsonl.progress"
    file.write_text(json.dumps({"text": word}))

    def title():
        done = stack.cli("batch", task, str(file))
        assert done.returncode == 0, done.stderr
        return json.loads((tmp_path / "rows.results.jsonl").read_text())["draft_title"]

    assert title() == "Old"
    stack.add_task(name_for_system=task, final_instruction="Write it anew")
    assert title() == "New"
    progress.write_text(re.sub(r'"task_version": "\w+", ', "", progress.read_text()))
    assert (title(), rule.count) == ("New", 2)


def test_an_edit_of_the_task_does_not_run_approved_tools_again_unasked(stack, errand, tmp_path):
    tools, word = [{"tool_name": errand.tool}], trigger()
    task = stack.add_task(tools=tools)
    stack.model.on(word, *[proposal(errand.tool, note=word), draft("Booked", "Text")] * 2)
    (file := tmp_path / "rows.jsonl").write_text(json.dumps({"text": word}))
    command = ("batch", task, str(file), "--approve", errand.tool)
    stack.cli(*command).check_returncode()
    stack.add_task(name_for_system=task, tools=tools, final_instruction="Write it anew")

    refused = stack.cli(*command)
    assert (refused.returncode, "--restart" in refused.stderr, len(errand.calls(word))) == (1, True, 1)


def test_a_row_that_gave_no_draft_is_not_done(stack, errand, tmp_path):
    stack.model.on(word := trigger(), "I cannot help with that.")
    (tmp_path / "rows.csv").write_text(f"text\n{word}\n")
    for _ in range(2):
        done = stack.cli("batch", errand.task, str(tmp_path / "rows.csv"))
        assert (done.returncode, "Row 2, message: The assistant replied, but wrote no draft" in done.stderr) == (
            1,
            True,
        )


def test_a_spreadsheets_file_runs_every_row_and_says_how_it_was_read(stack, errand, tmp_path):
    rule = stack.model.on(word := trigger(), draft("Done", "Text"))
    lines = ["March", "Name;Growth %;Growth $;User timezone", f"Zoé {word};1;2;utc+8", f"Total;{word};;-03:00"]
    (tmp_path / "rows.csv").write_bytes("\r\n".join(lines).encode("cp1252"))
    done = stack.cli("batch", errand.task, str(tmp_path / "rows.csv"), "--concurrency", "1")
    assert done.returncode == 0, done.stderr
    assert "read as cp1252 ('Zoé')" in done.stderr and "Row 1 is skipped" in done.stderr
    first, second = rule.requests
    assert first.last_user == f"Name: Zoé {word}\nGrowth %: 1\nGrowth $: 2"
    assert "(UTC+08:00)" in first.text and "(UTC-03:00)" in second.text
