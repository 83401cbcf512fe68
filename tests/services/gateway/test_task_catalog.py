"""Tasks reach a running system through its routes, its commands and its folder."""

import json
import uuid

import pytest

from tests.support.paths import DATA
from tests.support.scripts import draft, proposal, question, trigger
from tests.support.waiting import wait_until

SAMPLES = DATA / "tasks"


@pytest.fixture
def note():
    name = f"thank-you note {uuid.uuid4().hex}"
    return {"name_for_system": name, "definition_for_system": "The user wants a note", "final_instruction": "Be brief"}


def prompt_of(stack, conversation):
    text = trigger()
    rule = stack.model.on(text, question("For whom?"))
    assert stack.say(conversation, text)["outcome"] == "question"
    return rule.requests[0].text


def test_a_task_is_created_updated_and_deleted_while_conversations_keep_their_version(stack, note):
    name, path = note["name_for_system"], f"/v1/tasks/{note['name_for_system']}"
    created = stack.http.post("/v1/tasks", json=note | {"x-owner": "Legal"})
    assert created.status_code == 201
    assert created.json()["document"]["x-owner"] == "Legal"
    assert stack.http.post("/v1/tasks", json=note).status_code == 409
    early = stack.conversation(name)

    changed = note | {"final_instruction": "Be thorough"}
    assert stack.http.put(path, json=changed).status_code == 200
    assert stack.get(path)["document"] == changed
    assert "Be thorough" in prompt_of(stack, stack.conversation(name))

    assert stack.http.delete(path).status_code == 204
    assert stack.http.post("/v1/conversations", json={"task": name}).json()["code"] == "task_not_found"
    assert "Be brief" in prompt_of(stack, early)
    assert stack.get(f"/v1/conversations/{early}/task")["version"] == created.json()["version"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"final_instruction": None, "tools": 3}, ["final_instruction: is missing", "tools: must be a list"]),
        ({"name_for_system": "another"}, ["differs from the name in the URL"]),
        ({"greting": "Hello"}, ["Did you mean 'greeting'?"]),
        ({"greeting": "\x00"}, ["NUL"]),
        ({"prompt_blocks": {"persona": "{{ persona.__class__ }}"}}, ["prompt_blocks"]),
    ],
)
def test_an_invalid_task_is_refused_and_not_stored(stack, note, fields, words):
    path = f"/v1/tasks/{note['name_for_system']}"
    response = stack.http.put(path, json=note | fields)
    assert response.status_code == 422
    assert all(word in response.json()["detail"] for word in words)
    assert stack.http.get(path).status_code == 404


def test_push_sends_all_files_or_none_and_list_shows_them(stack, note, tmp_path):
    (tmp_path / "note.yaml").write_text("".join(f"{key}: {value}\n" for key, value in note.items()))
    (tmp_path / "broken.json").write_text("{")
    refused = stack.cli("tasks", "push", str(tmp_path))
    assert (refused.returncode, "broken.json:1" in refused.stderr) == (1, True)
    assert stack.http.get(f"/v1/tasks/{note['name_for_system']}").status_code == 404

    visit = json.loads((SAMPLES / "site_visit.json").read_bytes()) | {"task_tool_associations": []}
    (tmp_path / "visit.json").write_text(json.dumps(visit))
    pushed = stack.cli("tasks", "push", str(tmp_path / "note.yaml"), str(tmp_path / "visit.json"))
    assert pushed.returncode == 0, pushed.stderr
    listed = stack.cli("tasks", "list", "--language", "fr").stdout
    assert note["name_for_system"] in listed
    assert "Visite de chantier" in listed


def test_the_folder_is_followed_and_a_broken_file_keeps_its_last_good_version(stack):
    name = stack.add_task(final_instruction="Be brief")
    early = stack.conversation(name)
    good = stack.get(f"/v1/tasks/{name}")

    stack.write(f"{name}.json", json.dumps(good["document"])[:-1])
    stack.add_task()  # Once a later file is served, the broken one has been read.
    assert stack.get(f"/v1/tasks/{name}") == good
    wait_until(lambda: f"{name}.json:1: not valid JSON" in stack.logs(1000), "the error to be logged")

    stack.add_task(name_for_system=name, final_instruction="Be thorough")
    assert "Be thorough" in prompt_of(stack, stack.conversation(name))
    assert "Be brief" in prompt_of(stack, early)

    (stack.tasks_dir / f"{name}.json").unlink()
    wait_until(lambda: stack.http.get(f"/v1/tasks/{name}").status_code == 404, "the task to be withdrawn")


def test_render_prints_what_the_model_is_sent(stack):
    name = stack.add_task(greeting="Hello!", prompt_blocks={"clock": "", "persona": "You serve {{ user.name }}."})
    rule = stack.model.on(f"Thank {name}", question("For what?"))
    stack.say(stack.conversation(name, user={"name": "Ana"}, inputs={"tone": "warm"}), f"Thank {name}")
    printed = stack.cli("tasks", "render", name, "-m", f"Thank {name}", "-i", "tone=warm", "--user-name", "Ana").stdout
    sent = rule.requests[0].messages
    assert sent[0]["content"].startswith("You serve Ana.")
    assert printed == "\n\n".join(f"--- {message['role']} ---\n{message['content']}" for message in sent) + "\n"


PIXEL = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


def test_a_form_is_checked_and_its_images_reach_the_model_as_image_parts(stack, note, recorder):
    form = json.loads((SAMPLES / "site_visit.json").read_bytes())["task_displayed_data"]
    name = stack.post("/v1/tasks", note | {"task_displayed_data": form})["name"]
    refused = stack.http.post("/v1/conversations", json={"task": name, "inputs": {"urgency": "soon"}})
    assert (refused.status_code, refused.json()["code"]) == (422, "invalid_inputs")

    findings, pixel, link = uuid.uuid4().hex, PIXEL, recorder.on("/wall.jpg")
    rule = stack.model.on(findings, draft("Wall", "It is cracked."))
    conversation = stack.conversation(name, inputs={"findings": findings, "photo": pixel, "album": [link]})
    assert stack.say(conversation, action={"name": "start"})["outcome"] == "draft"
    [call] = rule.requests
    parts = call.messages[-1]["content"]
    assert [part["image_url"]["url"] for part in parts if part["type"] == "image_url"] == [pixel, link]
    assert pixel not in call.text
    assert recorder.at("/wall.jpg") == []


def test_the_bundled_tool_task_runs_its_python_tool(stack):
    text = trigger()
    rule = stack.model.on(text, proposal("divide_bill", total=100, people=3), draft("Dinner", "33.33 each."))
    approval = stack.decide(stack.say(stack.conversation("split_bill"), text)["approval"]["id"])
    assert stack.wait_turn(approval["next_turn_id"])["outcome"] == "draft"
    assert "2 people pay 33.33 and 1 person pays 33.34" in rule.requests[1].text


def test_processes_with_no_tasks_folder_neither_remove_nor_replace_the_operators_tasks_and_tools(new_stack, tmp_path):
    with new_stack(tasks=tmp_path) as stack:
        tool = stack.add_tool(kind="caller")
        stack.add_task(name_for_system="meeting_recap", final_instruction="Our own")
        own = stack.add_task(tools=[{"tool_name": tool}])
        stack.env.pop("ERRANDRY_TASKS_DIR")
        stack.start("gateway")
        stack.start("tools")
        wait_until(lambda: stack.http.get("/v1/tasks/split_bill").is_success)
        wait_until(lambda: stack.sql("SELECT 1 FROM tools WHERE name = 'divide_bill'"))

        assert stack.get("/v1/tasks/meeting_recap")["document"]["final_instruction"] == "Our own"
        stack.model.on(text := trigger(), proposal(tool))
        assert stack.say(stack.conversation(own), text)["outcome"] == "approval"
