"""Saved cases, and their runs on real workers."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from errandry.evaluation.cases import load_cases
from errandry.tasks.loading import parse_task
from errandry.testing import Gate, Refusal, Reply
from tests.support.attachments import put_document
from tests.support.scripts import draft, proposal, question, trigger
from tests.support.tenants import add_tenant
from tests.support.waiting import wait_until

TASK = {"name_for_system": "note", "definition_for_system": "A note", "final_instruction": "Write"}
CASES, RUNS = "/v1/tasks/note/cases", "/v1/tasks/note/case-runs"


@pytest.fixture
def api(stack):
    api = add_tenant(stack)
    api.post("/v1/tasks", TASK)
    return api


def case_text(name, *messages, **expect):
    listed = [each if isinstance(each, dict) else {"role": "user", "text": each} for each in messages]
    return json.dumps([{"id": name, "messages": listed, "expect": expect}])


def add(api, name, *messages, url=CASES, **expect):
    return api.post(url, {"text": case_text(name, *messages, **expect)})


def ended(api, run):
    """The run, and its results by name."""
    path = f"/v1/case-runs/{run['id']}"
    wait_until(lambda: api.get(path)["ended_at"], "the run's end")
    return api.get(path), {each["name"]: each for each in api.get(f"{path}/results")["items"]}


def refusal(response):
    return response.status_code, response.json()["code"]


def test_a_case_is_saved_edited_exported_and_deleted(api, tmp_path):
    path = "/v1/tasks/unpublished/cases"
    text = """# Why it matters
- id: 7
  messages:
    - {role: user, text: "Pay\\u2028it"}
    - {role: assistant, tool: pay}
    - {role: tool, text: {paid: 12.50}}
  expect: {outcome: draft}
"""
    sent = {"json": {"text": text}, "headers": {"Idempotency-Key": "once"}}
    first, repeated = (api.http.post(path, **sent).json() for _ in range(2))
    assert (first["name"], first["text"], first["revision"], repeated["id"]) == ("7", text, 1, first["id"])
    assert refusal(api.http.post(path, json={"text": text})) == (409, "case_exists")

    def edit(number):
        content = first["content"] | {"id": f"edit-{number}", "expect": {"contains": ["Paid"]}}
        return api.http.patch(f"/v1/cases/{first['id']}", json={"base_revision": 1, "content": content})

    with ThreadPoolExecutor() as pool:
        won, lost = sorted(pool.map(edit, range(2)), key=lambda response: response.status_code)
    assert refusal(lost) == (409, "stale_case")
    assert api.get(path) == {"items": [won.json()], "folder_error": None}

    (file := tmp_path / "cases.jsonl").write_bytes(api.http.get(f"{path}/export").content)
    [case] = load_cases(file, parse_task(TASK))
    assert (case.id, case.expect.contains, case.expect.outcome) == (won.json()["name"], [["Paid"]], None)
    assert [message.text for message in case.messages] == ["Pay\u2028it", "", '{"paid": 12.50}']
    assert [api.http.delete(f"/v1/cases/{first['id']}").status_code for _ in range(2)] == [204, 404]


def test_a_bad_case_is_refused_with_its_line(api):
    good = "- id: a\n  messages: [{role: user, text: Hi}]\n  expect: {outcome: draft}"
    for text, detail in {
        good.replace("draft", "drafft"): "Line 3: expect.outcome: must be",
        good.replace("user", "assistant"): "Line 2: messages: ends with the assistant",
        good.replace("outcome: draft", ""): "Line 3: expect: expects nothing",
        good.replace("}]", "}"): "Line 3: not valid YAML",
        f"{good}\n{good}": "Line 1: Write one case",
        "": "Line 1: the file is empty",
        good.replace("Hi", "x" * 200_000): "A case has 200,000 bytes",
    }.items():
        problem = api.http.post(CASES, json={"text": text}).json()
        assert (problem["code"], problem["detail"][: len(detail)]) == ("invalid_case", detail)
    assert refusal(api.http.post(RUNS, json={})) == (422, "no_such_cases")


def test_a_task_has_room_for_200_cases(stack, api):
    case = add(api, "first", "Hi", outcome="draft")
    stack.sql(
        """INSERT INTO cases (tenant, task, name, text, content, size)
        SELECT tenant, task, n, text, content, size FROM cases, generate_series(2, 200) n WHERE id = %s""",
        case["id"],
    )
    assert refusal(api.http.post(CASES, json={"text": case_text("last", "Hi", outcome="draft")}))[1] == "too_many_cases"
    assert api.http.patch(f"/v1/cases/{case['id']}", json={"base_revision": 1, "text": case["text"]}).status_code == 200


def test_a_users_turn_is_saved_exported_and_erased_with_its_results(stack, api):
    stack.model.on(word := trigger(), draft("Note", word))
    turn = api.say(api.conversation("note", user={"id": "ana"}), word)
    author = add_tenant(stack, ["tasks"], api.tenant)
    assert refusal(author.http.post(CASES, json={"turn_id": turn["id"]})) == (403, "forbidden")
    assert refusal(add_tenant(stack).http.post(CASES, json={"turn_id": turn["id"]})) == (404, "turn_not_found")
    case = api.http.post(CASES, json={"turn_id": turn["id"]}, headers={"Idempotency-Key": "once"}).json()
    assert (case["conversation_id"], case["content"]["expect"]["outcome"]) == (turn["conversation_id"], "draft")
    run, results = ended(author, author.post(RUNS, {}))
    assert (run["passed"], results[case["name"]]["reply"]["draft"]) == (1, word)

    lines = map(json.loads, api.http.get("/v1/users/export?user_id=ana").text.splitlines())
    assert {"case", "case_result"} < {line["type"] for line in lines if word in str(line["data"])}
    trial = api.post("/v1/trials", {"text": json.dumps(TASK), "user": {"id": "ana"}})["id"]
    api.post(CASES, {"turn_id": api.say(trial, word)["id"]})
    api.http.delete("/v1/users/ana").raise_for_status()
    assert (api.get(CASES)["items"], ended(api, run)[1]) == ([], {})


def test_a_run_shows_each_result_as_it_comes_and_calls_no_tool(stack, api):
    tool, slow, asks, calls = stack.add_tool(kind="caller", tenants=["*"]), trigger(), trigger(), trigger()
    api.http.put("/v1/tasks/note", json=TASK | {"tools": [{"tool_name": tool}]}).raise_for_status()
    stack.model.on(slow, Reply(gate := Gate(), draft("Hello", "Dear Ana")))
    stack.model.on(asks, question("To whom?"))
    stack.model.on(calls, proposal(tool, n=2))
    add(api, "slow", slow, outcome="draft", contains=["dear ana"])
    add(api, "unfit", "Hi", facts={"amount": 1})
    add(api, "asks", asks, outcome="draft", excludes=["whom"])
    add(api, "calls", calls, tool=tool, arguments={"n": 2})

    run = api.post(RUNS, {})
    gate.wait()
    midway = api.get(f"/v1/case-runs/{run['id']}")
    assert [midway[name] for name in ("status", "total", "passed", "failed")] == ["running", 4, 1, 2]
    assert refusal(api.http.post(RUNS, json={})) == (409, "cases_running")
    gate.open()
    run, results = ended(api, run)
    assert (run["status"], run["published"]) == ("completed", True)
    assert [name for name in results if results[name]["passed"]] == ["calls", "slow"]
    assert [(check["expected"], check["got"]) for check in results["asks"]["checks"]] == [
        ("a draft", "a question"),
        ("does not say “whom”", "says it"),
    ]
    assert (results["asks"]["reply"]["message"], results["calls"]["reply"]["arguments"]) == ("To whom?", {"n": 2})
    assert results["unfit"]["error"]["detail"].startswith("expect.facts.amount: 'amount' is not a fact of this task.")
    assert [(row["task"], row["calls"]) for row in api.get("/v1/usage")["items"]] == [("note", 3)]
    assert api.get("/v1/approvals")["items"] == api.get("/v1/conversations")["items"] == []


def test_a_trials_turn_outlives_its_trial_and_is_run_on_a_text_that_upkeep_keeps(stack):
    api, text = add_tenant(stack), json.dumps(TASK | {"final_instruction": (instruction := trigger())})
    rule = stack.model.on(word := trigger(), "Noted.", Reply(gate := Gate(), "Noted."), "Noted.")
    turn = api.say(trial := api.post("/v1/trials", {"text": text, "user": {"id": "made-up"}})["id"], word)
    author = add_tenant(stack, ["tasks"], api.tenant)
    add(author, "later", word, outcome="message")
    assert author.post(CASES, {"turn_id": turn["id"]})["conversation_id"] is None
    api.http.delete(f"/v1/conversations/{trial}").raise_for_status()
    assert refusal(author.http.post(RUNS, json={})) == (404, "task_not_found")
    assert refusal(author.http.post(RUNS, json={"text": "name_for_system: note"})) == (422, "invalid_task")

    run = author.post(RUNS, {"text": text})
    gate.wait()
    sweep = "SELECT delete_unused_versions(ARRAY[%s])", run["task_version"]
    find = "SELECT 1 FROM task_versions WHERE version = %s", run["task_version"]
    assert stack.sql(*sweep) and stack.sql(*find)
    gate.open()
    assert [ended(author, run)[0][name] for name in ("published", "passed")] == [False, 2]
    assert instruction in rule.requests[-1].text
    assert stack.sql(*sweep) and not stack.sql(*find)


def test_an_assistants_cases_reach_its_tree_and_the_tenants_knowledge(stack, api):
    put_document(api, "teas", "teas.txt", b"Sencha steeps for 90 seconds.")
    nodes = {"ask": {"type": "question", "text": "Which tea?"}, "note": {"type": "draft", "text": "Ordered."}}
    tree = {"nodes": nodes, "edges": [{"from": "ask", "to": "note"}], "start": "ask"}
    api.post("/v1/tasks", {"name_for_system": "order", "definition_for_system": "Order a parcel", "tree": tree})
    api.post("/v1/tasks", TASK | {"name_for_system": "reader", "knowledge": ["teas"]})
    api.http.put("/v1/tasks/note", json=TASK | {"tasks": ["order", "reader"]}).raise_for_status()
    rule = stack.model.on(mark := trigger(), "Sencha steeps for 90 seconds.")
    asked = {"role": "user", "text": f"How long does sencha steep? {mark}", "task": "reader"}
    add(api, "reads", asked, task="reader", sources=["teas.txt"])
    said = [{"role": "user", "text": text, "task": "order"} for text in ("Hi", "Green")]
    add(api, "walks", *said, task="order", path=["ask", "note"])
    run, results = ended(api, api.post(RUNS, {}))
    assert run["passed"] == 2, results
    assert "90 seconds" in rule.requests[0].text


def test_a_run_is_cancelled_in_mid_call_and_only_the_last_ten_are_kept(stack, api):
    stack.model.on(text := trigger(), Reply("Half", gate := Gate()))
    add(api, "slow", text, outcome="draft")
    first = api.post(RUNS, {})
    gate.wait()
    assert api.post(f"/v1/case-runs/{first['id']}/cancel")["status"] == "cancelled"
    wait_until(lambda: api.get("/v1/usage")["items"], "the closed call's tokens")
    assert ended(api, first)[1]["slow"]["passed"] is None
    add(api, "unfit", "Hi", tool="none")
    assert refusal(api.http.post(RUNS, json={"cases": ["unfit", "gone"]})) == (422, "no_such_cases")
    later = [api.post(f"/v1/case-runs/{api.post(RUNS, {'cases': ['unfit']})['id']}/cancel") for _ in range(10)]
    assert api.get(RUNS)["items"] == later[::-1]


def test_a_busy_model_is_tried_again_and_one_that_refuses_ends_the_run(stack, api):
    stack.model.on(text := trigger(), Refusal.busy(retry_after=100), Refusal(401))
    add(api, "any", text, outcome="draft")
    run = api.post(RUNS, {})
    wait_until(lambda: api.get(f"/v1/case-runs/{run['id']}")["error"])
    assert api.get(f"/v1/case-runs/{run['id']}")["status"] == "running"
    stack.sql("UPDATE jobs SET due_at = now() WHERE subject = %s", run["id"])
    run, results = ended(api, run)
    assert (run["status"], run["failed"], results["any"]["passed"]) == ("failed", 0, None)


@pytest.mark.parametrize(("cuts", "passed"), [(2, True), (3, False)])
def test_a_case_whose_reply_is_cut_off_has_the_three_attempts_of_a_turn(stack, api, cuts, passed):
    rule = stack.model.on(text := trigger(), *[Reply("Hel", cut=True)] * cuts, "Hello.")
    add(api, "any", text, outcome="message")
    run, results = ended(api, api.post(RUNS, {}))
    assert (run["status"], results["any"]["passed"], rule.count) == ("completed", passed, 3)


def test_a_run_leaves_the_last_tenth_of_the_budget_to_turns(stack):
    api = add_tenant(stack, tokens_per_day=10)
    api.post("/v1/tasks", TASK)
    stack.model.on(text := trigger(), "Hello.")
    for name in ("first", "second"):
        add(api, name, text, outcome="message")
    run, _ = ended(api, api.post(RUNS, {}))
    assert (run["status"], run["passed"], run["error"]["code"]) == ("failed", 1, "no_tokens_for_cases")
    assert refusal(api.http.post(RUNS, json={})) == (429, "no_tokens_for_cases")


def test_only_the_operator_sees_and_runs_the_folders_cases(stack, api):
    name = stack.add_task()
    path = f"/v1/tasks/{name}/cases"
    stack.model.on(text := trigger(), "Hello.")
    lines = [case_text(each, text, outcome="message")[1:-1] for each in ("kept", "hidden")]
    (stack.tasks_dir / "cases").mkdir(exist_ok=True)
    stack.write(f"cases/{name}.jsonl", "\n".join(lines))
    own = add(stack, "hidden", text, url=path, outcome="draft")
    assert [(each["name"], each["id"]) for each in stack.get(path)["items"]] == [("hidden", own["id"]), ("kept", None)]
    _, results = ended(stack, stack.post(f"/v1/tasks/{name}/case-runs", {}))
    assert {name: result["passed"] for name, result in results.items()} == {"hidden": False, "kept": True}
    assert api.get(path)["items"] == []

    stack.write(f"cases/{name}.jsonl", "{")
    listed = stack.get(path)
    assert (listed["items"], listed["folder_error"].partition(" ")[0]) == ([own], f"cases/{name}.jsonl:1:")
