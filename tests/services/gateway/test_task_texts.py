"""A task's text on a running gateway: saved, checked and tried."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.attachments import put_document
from tests.support.scripts import draft, trigger
from tests.support.tenants import add_tenant
from tests.support.waiting import wait_until

NOTE = {"name_for_system": "note", "definition_for_system": "A note", "final_instruction": "Write it"}
TEXT = "# Ask Ana first.\nname_for_system: note\ndefinition_for_system: A note\nfinal_instruction: Write it\n"
TREE = """\
name_for_system: note
definition_for_system: A note
tree:
  nodes:
    init: {type: question, text: Who?}
    again: {type: question, text: Sure?}
    bye: {type: message, text: Bye.}
  edges:
    - {from: init, to: bye, equals: nobody}
    - {from: init, to: again}
"""


@pytest.fixture
def api(stack):
    return add_tenant(stack)


def save(api, text, base_revision, name="note"):
    return api.http.put(f"/v1/tasks/{name}/text", json={"text": text, "base_revision": base_revision})


def read(api, name="note", **query):
    return api.get(f"/v1/tasks/{name}/text", **query)


def faults(api, text, **fields):
    found = api.post("/v1/tasks/check", {"text": text, **fields})["diagnostics"]
    return [(each["path"], each["line"], each["column"]) for each in found if each["severity"] == "error"]


def test_a_text_is_kept_as_written_in_the_history_and_through_changes_that_leave_it_true(api):
    api.post("/v1/tasks", NOTE)
    rendered = read(api)
    assert rendered["text"] == TEXT.partition("\n")[2]
    saved = save(api, TEXT, rendered["revision"]).json()
    assert (saved, saved["version"]) == (read(api), rendered["version"])
    api.post("/v1/tasks/push", {"tasks": [NOTE]})
    history = api.get("/v1/tasks/note/versions")["items"]
    assert [(each["text"], each["saved_by"]) for each in history] == [(TEXT, "tests"), (None, "tests")]
    for number, expected in ((1, rendered), (2, saved)):
        api.post("/v1/tasks/note/rollback", {"version": saved["version"], "number": number})
        assert read(api) == read(api, number=number) == expected

    house = save(api, "footer: One", None, "house").json()
    heir = save(api, TEXT + "extends: house", saved["revision"]).json()
    save(api, "footer: Two", house["revision"], "house").raise_for_status()
    assert read(api) == heir | {"version": api.get("/v1/tasks/note")["version"]} != heir
    listed = api.get("/v1/tasks", with_bases=True, limit=1000)["items"]
    kinds = {each["name"]: (each["is_base"], each["in_folder"]) for each in listed}
    assert (kinds["house"], kinds["note"], kinds["handbook"]) == ((True, False), (False, False), (False, True))


def test_no_change_is_overwritten_in_silence(api):
    first = save(api, TEXT, None).json()
    assert save(api, TEXT, None).json() == first
    assert save(api, TEXT + "# Mine", None).json()["code"] == "stale_task"
    for change in (
        lambda: save(api, TEXT + "# Only a comment", first["revision"]),
        lambda: api.http.put("/v1/tasks/note", json=NOTE | {"greeting": "Put"}),
        lambda: api.http.post("/v1/tasks/push", json={"tasks": [NOTE | {"greeting": "Pushed"}]}),
        lambda: api.http.post("/v1/tasks/note/rollback", json={"version": first["version"]}),
    ):
        edited = read(api)["revision"]
        change().raise_for_status()
        theirs = read(api)
        assert save(api, TEXT + "# Mine", edited).status_code == 409
        back = {"version": first["version"], "number": 1, "base_revision": edited}
        assert api.http.post("/v1/tasks/note/rollback", json=back).status_code == 409
        assert read(api) == theirs

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda n: save(api, f"{TEXT}# {n}", theirs["revision"]), range(6)))
    [winner] = (each.json() for each in answers if each.status_code != 409)
    assert read(api) == winner
    api.http.delete("/v1/tasks/note").raise_for_status()
    assert save(api, winner["text"], winner["revision"]).status_code == 409


def test_a_files_text_says_where_it_comes_from_and_its_comments_stay_with_the_operator(stack, api):
    name = f"file_{uuid.uuid4().hex}"
    text = TEXT.replace(": note", f": {name}")
    stack.write(f"{name}.yaml", text)
    wait_until(lambda: api.http.get(f"/v1/tasks/{name}/text").is_success)
    before = read(api, name)
    assert (read(stack, name)["text"], before["in_folder"], before["hides_file"]) == (text, True, False)
    assert "Ana" not in before["text"] + api.http.get(f"/v1/tasks/{name}/versions").text

    stack.write(f"{name}.yaml", text + "greeting: Hello")
    wait_until(lambda: read(api, name) != before)
    assert api.http.get(f"/v1/tasks/{name}/text?number=1").status_code == 422
    assert [save(api, text, old, name).status_code for old in (None, before["revision"])] == [409, 409]
    own = save(api, text, read(api, name)["revision"], name).json()
    assert (own, own["in_folder"], own["hides_file"]) == (read(api, name), False, True)
    (stack.tasks_dir / f"{name}.yaml").unlink()


def test_a_check_finds_what_publishing_refuses_and_says_where(api):
    save(api, "footer: One", None, "house").raise_for_status()
    save(api, TREE.replace(": note", ": heir") + "extends: house", None, "heir").raise_for_status()
    for text, name, expected in (
        ("a: b: c", "note", ([], 1, 5)),
        ("", "note", ([], 1, None)),
        ("- a list", "note", ([], 1, 1)),
        (
            '{"name_for_system": "note",\n  "definition_for_system": "A", "final_instruction": []}',
            "note",
            (["final_instruction"], 2, 33),
        ),
        (TEXT, "other", (["name_for_system"], 2, 1)),
        (TEXT + "greting: Hi", "note", (["greting"], 5, 1)),
        (TEXT + "extends: hous", "note", (["extends"], 5, 1)),
        (TEXT + "tools:\n  - tool_name: divide_bill", "note", (["tools", 0], 6, 5)),
        (TEXT + "tasks: [heir, nothing]", "note", (["tasks", 1], 5, 15)),
        (TREE + "    - {from: again, to: by}", "note", (["tree", "edges", 2], 11, 7)),
        (
            TREE.replace("message, text: Bye.", "tool, tool: divide_bill"),
            "note",
            (["tree", "nodes", "bye", "tool"], 7, 23),
        ),
        ("footer: One\ntag_proper_nouns: true", "house", (["tag_proper_nouns"], 2, 1)),
    ):
        assert faults(api, text, name=name) == [expected], text
        assert save(api, text, None, name).json()["code"] == "invalid_task"
    [lost] = api.post("/v1/tasks/check", {"text": TEXT + "extends: nowhere"})["diagnostics"]
    assert lost["message"].endswith("publish that task first.")
    broken, _ = api.post("/v1/tasks/check", {"text": "tag_proper_nouns: true", "name": "house"})["diagnostics"]
    assert "'heir'" in broken["message"]

    good = api.post("/v1/tasks/check", {"text": TREE + "predefined_actions: [{task_pk: 1}]"})
    assert [(each["severity"], each["line"]) for each in good["diagnostics"]] == [("warning", 11)]
    assert (good["task"]["name"], [edge["label"] for edge in good["tree"]["edges"]]) == ("note", ["nobody", "else"])
    ungranted = api.post("/v1/tasks/check", {"text": TREE + "tools: [{tool_name: divide_bill}]"})
    assert (ungranted["task"], ungranted["tree"]) == (None, good["tree"])
    assert api.http.get("/v1/tasks/note/text").status_code == 404


def test_a_trial_runs_its_text_and_leaves_nothing_behind(stack, api):
    author = add_tenant(stack, ("tasks", "use"), name=api.tenant)
    marker, said = uuid.uuid4().hex, trigger()
    actions = "actions: [{name: anew, task: note}, {name: mail, task: follow_up_email}]"
    text = TEXT.replace("Write it", marker) + actions
    api.post("/v1/tasks", NOTE)
    stack.model.on(said, draft("Hello", said))
    trial = author.post("/v1/trials", {"text": text})
    turn = author.say(trial["id"], said)
    assert (trial["trial"], turn["draft"]["text"]) == (True, said)
    assert marker in author.http.get(f"/v1/turns/{turn['id']}/attempts").text
    real = author.say(author.conversation("note"), said)
    assert author.http.get(f"/v1/turns/{real['id']}/attempts").status_code == 403
    moved = author.http.patch(f"/v1/conversations/{trial['id']}", json={"task_version": "latest"})
    assert moved.json()["code"] == "trial_version_fixed"

    handed = [author.say(trial["id"], action={"name": name})["conversation_id"] for name in ("anew", "mail")]
    anew, mail = (author.get(f"/v1/conversations/{each}") for each in handed)
    assert (anew["trial"], anew["task_version"], mail["trial"]) == (True, trial["task_version"], True)
    assert len(api.get("/v1/tasks/note/versions")["items"]) == 1
    for each in (trial, anew):
        assert stack.sql("SELECT 1 FROM task_versions WHERE version = %s", trial["task_version"])
        author.http.delete(f"/v1/conversations/{each['id']}").raise_for_status()
    assert not stack.sql("SELECT 1 FROM task_versions WHERE version = %s", trial["task_version"])

    assert "divide_bill" in {tool["name"] for tool in stack.get("/v1/tools", limit=1000)["items"]}
    assert "divide_bill" not in api.http.get("/v1/tools?limit=1000").text
    for refused in (TEXT + "tools: [{tool_name: divide_bill}]", "name_for_system: base\nfooter: One"):
        assert author.http.post("/v1/trials", json={"text": refused}).json()["code"] == "invalid_task"


def test_a_conversations_tree_is_that_of_the_task_being_served(api):
    save(api, TREE, None).raise_for_status()
    trial = api.post("/v1/trials", {"text": TEXT.replace(": note", ": desk") + "tasks: [note]"})["id"]
    assert api.get(f"/v1/conversations/{trial}/tree")["nodes"] == []
    assert api.say(trial, "Hello", use_task="note")["message"] == "Who?"
    tree = api.get(f"/v1/conversations/{trial}/tree")
    assert (tree["current"], tree["nodes"][0]) == ("init", {"name": "init", "type": "question", "text": "Who?"})


def test_an_unknown_collection_and_an_actions_unknown_task_are_warned_of(api):
    put_document(api, "handbook", "leave.txt", b"Thirty days")
    text = TEXT + "knowledge: [handbook, handbok]\nactions: [{name: anew, task: note}, {name: on, task: notes}]\n"
    found = api.post("/v1/tasks/check", {"text": text})["diagnostics"]
    assert [(each["severity"], each["path"], each["line"]) for each in found] == [
        ("warning", ["knowledge", 1], 5),
        ("warning", ["actions", 1, "task"], 6),
    ]
    save(api, text, None).raise_for_status()
    collection, task = api.get("/v1/tasks/note")["warnings"]
    assert "'handbook'?" in collection and "'note'?" in task


@pytest.mark.parametrize("path", ["/v1/tasks/note", "/v1/knowledge/shelf/documents/note.txt"])
def test_a_late_repeat_of_a_put_does_not_undo_the_next(api, path):
    def put(instruction, key):
        return api.http.put(path, json=NOTE | {"final_instruction": instruction}, headers={"Idempotency-Key": key})

    first, _, repeat = put("Write", "1"), put("Write more", "2"), put("Write", "1")
    assert (repeat.status_code, repeat.json()) == (first.status_code, first.json())
    assert put("Write less", "1").json()["code"] == "idempotency_key_reused"
    if "size" in (latest := api.get(path)):
        assert latest["size"] == first.json()["size"] + len(" more")
    else:
        assert latest["document"]["final_instruction"] == "Write more"
