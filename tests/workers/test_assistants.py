"""One conversation that several tasks serve, on real workers."""

import json
import uuid
from types import SimpleNamespace

import pytest

from errandry.testing import Gate, Reply, ScriptedModel
from tests.support.assistants import TASKS, document, embedding, kind_of, script
from tests.support.recorder import Answer, Recorder
from tests.support.scripts import draft, facts, proposal, question, trigger
from tests.support.tenants import add_tenant
from tests.support.waiting import wait_until
from tests.support.walks import ACCEPT, OTHER

FLAT = {"info_name": "flat", "description": "The flat", "type": "integer"}
TREE = {
    "nodes": {
        "init": {"type": "question", "text": "Why do you leave?"},
        "letter": {"type": "draft", "text": "Notice: {init}"},
        "check": {"type": "review"},
        "end": {"type": "message", "text": "Sent."},
    },
    "edges": [{"from": "init", "to": "letter"}, {"from": "letter", "to": "check"}, {"from": "check", "to": "end"}],
}


@pytest.fixture(scope="module")
def receiver():
    with Recorder() as server:
        yield server


@pytest.fixture(scope="module")
def house(new_stack, receiver):
    """It has no embedding model. Its model answers only what a test has scripted."""
    with ScriptedModel() as model, new_stack(model=model) as stack:
        stack.add_tool(name="book", url=receiver.on("/book", Answer("Booked as job 77")))
        stack.add_tool(name="ask_owner", url=receiver.on("/owner", Answer("Owner agrees")), background=True)
        tools = [{"tool_name": "book"}, {"tool_name": "ask_owner"}]
        stack.add_task(**document("repair", examples=TASKS["repair"], infos_to_extract=[FLAT], tools=tools))
        stack.add_task(**document("parking", examples=TASKS["parking"], tools=tools[:1], footer="The Garage"))
        stack.add_task(**document("notice", examples=TASKS["notice"], tree=TREE))
        stack.add_task(**document("residents", tasks=list(TASKS), final_instruction="Offer your help"))
        yield stack


@pytest.fixture
def talk(house):
    """`say` scripts one message, and gives its turn with the kinds of its model `calls`."""
    conversation = house.conversation("residents", user={"id": uuid.uuid4().hex, "language": "en"})

    def say(text, *replies, on=conversation, fields=None, **answers):
        rule = house.model.on(text, script(*replies, **answers))
        turn = house.say(on, text, **fields or {})
        assert turn["status"] == "completed", turn["error"]
        return turn | {"calls": [kind_of(call) for call in rule.requests], "requests": rule.requests}

    path = f"/v1/conversations/{conversation}"
    return SimpleNamespace(id=conversation, path=path, say=say, get=lambda part="": house.get(path + part))


def use(task):
    return {"fields": {"use_task": task}}


def switches(house, conversation):
    rows = house.sql("SELECT data FROM events WHERE conversation_id = %s ORDER BY sequence", conversation)
    return [(row["data"]["from"], row["data"]["to"]) for row in rows if row["data"]["type"] == "task.switched"]


def test_each_task_keeps_its_facts_and_draft_and_versions_count_through(house, talk):
    first = talk.say("My heating is broken, 4", facts(flat=4) + question("Since when?"))
    assert (first["task"], first["calls"], first["facts"]) == ("repair", ["reply"], {"flat": 4})
    second = talk.say("Tuesday", facts(flat=4) + draft("Heating", "It is cold."))
    assert (second["task"], second["calls"]) == ("repair", ["reply"])
    parking = talk.say("I need a parking permit", "<execution><draft>One permit.</draft></execution>")
    assert (parking["task"], parking["facts"], parking["calls"]) == ("parking", {}, ["reply"])
    assert [parking["draft"][key] for key in ("version", "task", "title")] == [2, "parking", None]
    assert "It is cold." in parking["requests"][0].text
    assert (talk.get()["task"], talk.get()["current_task"], talk.get()["facts"]) == ("residents", "parking", {})
    edited = house.post(f"{talk.path}/drafts", {"base_version": 2, "text": "Two permits."})
    assert (edited["task"], edited["text"]) == ("parking", "Two permits.\n\nThe Garage")

    back = talk.say("Let us return to the first thing", "Here it is.", subject="new", task="repair")
    assert (back["task"], back["calls"]) == ("repair", ["subject", "task", "reply"])
    assert (talk.get()["facts"], talk.get()["draft"]["version"]) == ({"flat": 4}, 1)
    house.model.on("Make the draft shorter", draft("Heating", "Cold."))
    shorter = house.say(talk.id, action={"name": "shorter"})
    assert (shorter["task"], shorter["draft"]["version"]) == ("repair", 4)
    assert switches(house, talk.id) == [(None, "repair"), ("repair", "parking"), ("parking", "repair")]
    assert [each["task"] for each in talk.get("/messages")["items"][::2]] == ["repair"] * 2 + ["parking"] + [
        "repair"
    ] * 2


def test_a_turn_that_no_task_fits_has_none_and_leaves_the_last_task_as_it_is(house, talk):
    talk.say("The tap is dripping, 7", facts(flat=7) + draft("Tap", "It drips."))
    none = talk.say("Who won the cup in 1998?", "I help with the building.", subject="new")
    assert (none["task"], none["message"]) == (None, "I help with the building.")
    assert "Offer your help" in none["requests"][-1].text and "resident's parking request" in none["requests"][-1].text
    assert (talk.get()["facts"], talk.get()["draft"]["title"]) == ({"flat": 7}, "Tap")
    assert talk.say("Then add that it is urgent")["task"] == "repair"
    assert switches(house, talk.id) == [(None, "repair"), ("repair", None), (None, "repair")]
    (attempt,) = house.get(f"/v1/turns/{none['id']}/attempts")["items"]
    assert len(attempt["calls"]) == 3
    by_task = {each["task"] for each in house.get("/v1/usage")["items"]}
    assert {"residents", "repair"} <= by_task


def test_a_tree_keeps_its_place_and_takes_no_return_for_an_answer_or_an_approval(house, talk):
    assert talk.say("I want to give notice")["message"] == "Why do you leave?"
    talk.say("I need a parking permit")
    assert talk.get()["path"] == []
    assert talk.say("Go on with my leaving", OTHER, **use("notice"))["message"] == "Why do you leave?"
    talk.say("Renew my parking space")
    answered = talk.say("A new job", answer="answer", **use("notice"))
    assert answered["draft"]["text"] == "Notice: A new job"
    talk.say("A permit for my car")
    again = talk.say("Fine by me", ACCEPT, **use("notice"))
    assert (again["outcome"], [step["node"] for step in talk.get()["path"]]) == ("question", ["init", "letter"])
    assert talk.say("OK")["message"] == "Sent."


def test_a_switch_approves_nothing_and_shares_no_tool_consent_or_result(house, talk, receiver):
    before = len(receiver.at("/book"))
    left = talk.say("Please send a plumber", proposal("book"))["approval"]
    rule = house.model.on(text := trigger(), proposal("ask_owner"))
    house.model.on("could not be used", "I cannot ask the owner.")
    refused = house.say(talk.id, text, use_task="parking")
    assert (refused["approval"], refused["message"]) == (None, "I cannot ask the owner.")
    assert "ask_owner" not in rule.requests[0].text
    assert (left["task"], house.get(f"/v1/approvals/{left['id']}")["status"]) == ("repair", "superseded")
    assert len(receiver.at("/book")) == before

    house.model.on("Booked as job 77", "It is booked.")
    trusted = talk.say(trigger(), proposal("book"), **use("repair"))["approval"]
    assert house.wait_turn(house.decide(trusted["id"], remember=True)["next_turn_id"])["task"] == "repair"
    other = talk.say(trigger(), proposal("book"), **use("parking"))
    assert other["approval"]["status"] == "pending" and "job 77" not in other["requests"][0].text
    same = talk.say(trigger(), proposal("book"), **use("repair"))["approval"]
    assert same["credential"] == "remembered"


def test_a_background_outcome_is_told_by_its_task_and_does_not_take_the_next_answer(house, talk):
    approval = talk.say("The boiler is broken again", proposal("ask_owner"))["approval"]
    asked = talk.say("Where can my guest park", question("For which day?"))
    assert "ask_owner" not in asked["requests"][0].text
    house.model.on("Owner agrees", "The owner has agreed.")
    told = house.wait_turn(house.decide(approval["id"])["next_turn_id"])
    assert (told["task"], told["message"]) == ("repair", "The owner has agreed.")
    assert talk.say("Friday")["task"] == "parking"
    news = talk.say("The tap is dripping in the garage", "There is a leak.", fields={"role": "event"})
    assert (news["task"], news["calls"]) == ("parking", ["reply"])


def test_where_two_tasks_fit_equally_the_user_picks_and_the_task_gets_the_request(house, talk):
    shared = ["Cancel my contract", "Stop it at once"]
    first = house.add_task(examples=[*shared, "No more gym"], task_displayed_data=[{"name_for_user": "Gym"}])
    second = house.add_task(
        examples=[*shared, "No more TV"], tree={"nodes": {"init": {"type": "draft", "text": "{message}"}}}
    )
    conversation = house.conversation(house.add_task(tasks=["repair", first, second]))
    asked = talk.say("Cancel my contract", on=conversation, task=first)
    assert (asked["task"], asked["outcome"]) == (None, "question")
    (number,) = [line[0] for line in asked["message"].splitlines()[1:] if not line.endswith("Gym")]
    picked = house.say(conversation, number)
    assert picked["task"] == second and picked["draft"]["text"].startswith("Cancel my contract")


@pytest.mark.parametrize(
    ("source", "text"), [("text", "Post that\n\nPermit\n\nOne car.\n\nThe Garage"), ("scratch", "Post that")]
)
def test_a_tree_gets_another_tasks_draft_only_if_its_first_message_refers_to_it(house, talk, source, text):
    echo = house.add_task(tree={"nodes": {"init": {"type": "draft", "text": "{message}"}}})
    conversation = house.conversation(house.add_task(tasks=["parking", echo]))
    talk.say(trigger(), draft("Permit", "One car."), on=conversation, **use("parking"))
    assert talk.say("Post that", on=conversation, source=source, **use(echo))["draft"]["text"] == text


def test_use_task_names_one_of_the_assistants_tasks(house, talk):
    wrong = house.http.post(f"{talk.path}/messages", json={"text": "Hi", "use_task": "parkin"})
    assert (wrong.status_code, wrong.json()["code"]) == (422, "unknown_task") and "parking" in wrong.json()["detail"]
    pushed = {"external_id": trigger(), "task": "residents", "action": {"name": "start"}}
    assert house.http.post("/v1/messages", json=pushed | {"use_task": "split_bill"}).status_code == 422
    started = house.wait_turn(house.post("/v1/messages", pushed | {"use_task": "notice"})["turn_id"])
    assert (started["task"], started["message"]) == ("notice", "Why do you leave?")
    plain = house.conversation("parking")
    assert talk.say(trigger(), on=plain, **use("parking"))["task"] == "parking" and not switches(house, plain)
    assert house.http.post(f"/v1/conversations/{plain}/messages", json={"text": "Hi", "use_task": "repair"}).is_error
    one, two = (house.send(talk.id, "Hi", use_task=name, debounce_s=30)["turn_id"] for name in ("repair", "parking"))
    assert one != two and house.send(talk.id, "And", debounce_s=30)["turn_id"] == two


def test_a_turn_fails_if_its_task_is_deleted_while_it_is_queued(stack):
    api = add_tenant(stack)
    task = {"definition_for_system": "A note", "final_instruction": "Write it"}
    api.post("/v1/tasks", task | {"name_for_system": "note"})
    api.post("/v1/tasks", task | {"name_for_system": "desk", "tasks": ["note"]})
    turn_id = api.send(api.conversation("desk"), "Hi", use_task="note", debounce_s=600)["turn_id"]
    api.http.delete("/v1/tasks/note").raise_for_status()
    stack.sql("UPDATE jobs SET due_at = now() WHERE subject = %s", turn_id)
    assert api.wait_turn(turn_id)["error"]["code"] == "task_not_found"


def test_a_task_keeps_its_version_unless_the_conversation_follows_the_latest(house, talk):
    name = f"own_{uuid.uuid4().hex[:8]}"
    old = house.post("/v1/tasks", document(name))["version"]
    house.post("/v1/tasks", document(f"{name}_desk", tasks=[name]))
    pinned, following = (house.conversation(f"{name}_desk", task_version=wanted) for wanted in (None, "latest"))
    for conversation in (pinned, following):
        talk.say(trigger(), on=conversation, **use(name))
    new = house.http.put(f"/v1/tasks/{name}", json=document(name, greeting="Hi")).json()["version"]
    assert [talk.say("More", on=each)["task_version"] for each in (pinned, following)] == [old, new]
    house.http.delete(f"/v1/tasks/{name}").raise_for_status()
    assert talk.say("Again", on=pinned)["task_version"] == old
    assert "no task is named" in house.get(f"/v1/tasks/{name}_desk")["warnings"][0]
    assert talk.say("Hello there", "Hello.", on=house.conversation(f"{name}_desk"))["task"] is None
    house.http.delete(f"/v1/conversations/{pinned}").raise_for_status()
    assert not house.sql("SELECT 1 FROM task_versions WHERE version = %s", old)


def test_a_pushed_assistant_names_only_tasks_in_service(house):
    def refusal(*tasks):
        response = house.http.post("/v1/tasks", json=document("desk", tasks=tasks))
        assert response.status_code == 422
        return response.json()["detail"]

    assert refusal("repair", "parkin").startswith("tasks[1]: no task is named") and "parking" in refusal("parkin")
    assert "is an assistant too" in refusal("residents") and "this assistant itself" in refusal("desk")
    pushed = house.post("/v1/tasks/push", {"tasks": [document("desk", tasks=["mine"]), document("mine")]})
    assert [change["change"] for change in pushed["changes"]] == ["created", "created"]


def test_an_export_brings_every_tasks_facts_draft_and_place(house, talk):
    talk.say("My heating is broken, 9", facts(flat=9) + draft("Heating", "Cold."))
    talk.say("I want to give notice")
    talk.say("I need a parking permit", draft("Permit", "One."))
    export = talk.get("/export")
    assert (export["current_task"], [task["name"] for task in export["other_tasks"]]) == (
        "parking",
        ["notice", "repair"],
    )
    copy = house.post("/v1/conversations/import", export)
    assert house.get(f"/v1/conversations/{copy['id']}/export") == export and copy["draft"]["title"] == "Permit"
    assert talk.say("Rent", on=copy["id"], answer="answer", **use("notice"))["draft"]["text"] == "Notice: Rent"
    assert talk.say(trigger(), on=copy["id"], **use("repair"))["facts"] == {"flat": 9}
    assert house.post("/v1/conversations/import?task=repair", export)["facts"] == {"flat": 9}
    export["other_tasks"][1]["facts"] = {"flat": "nine"}
    assert "other_tasks[1].facts.flat" in house.http.post("/v1/conversations/import", json=export).json()["detail"]
    assert "Facts (task: repair)" in house.http.get(f"{talk.path}/export?format=text").text
    lines = house.http.get("/v1/users/export", params={"user_id": talk.get()["user"]["id"]}).text.splitlines()
    assert {"flat": 9} in [line["data"]["facts"] for line in map(json.loads, lines) if line["type"] == "other_task"]


def test_a_token_sees_the_task_of_each_turn_and_no_other_tasks_facts(house, talk):
    talk.say("My heating is broken, 9", facts(flat=9) + question("Since when?"))
    turn = talk.say("I need a parking permit")
    headers = {"Authorization": f"Bearer {house.post(f'{talk.path}/tokens', {})['token']}"}
    assert house.http.get(f"/v1/turns/{turn['id']}", headers=headers).json()["task"] == "parking"
    assert house.http.get(f"{talk.path}/export", headers=headers).json()["other_tasks"] == []
    with house.http.stream("GET", f"{talk.path}/events", headers=headers) as stream:
        line = next(line for line in stream.iter_lines() if '"to":"parking"' in line)
    assert json.loads(line.removeprefix("data:"))["from"] == "repair"


def test_a_turn_becomes_a_case_that_passes(house, talk, tmp_path):
    talk.say("I want to give notice")
    talk.say("I need a parking permit", draft("Permit", "One."))
    turns = [talk.say("As for leaving, the noise", subject="new", task="notice", answer="answer")]
    turns.append(talk.say("Renew my parking space", draft("Permit", "Renewed.")))
    cases = [house.get(f"/v1/turns/{turn['id']}/case") for turn in turns]
    assert [case["expect"]["task"] for case in cases] == ["notice", "parking"]
    (tmp_path / "cases.json").write_text(json.dumps(cases))
    run = house.cli("eval", "residents", str(tmp_path / "cases.json"))
    assert run.returncode == 0, run.stdout + run.stderr


def test_a_choice_is_made_once_though_its_worker_dies(new_stack):
    with new_stack() as stack:
        first, second = stack.add_task(), stack.add_task()
        conversation, gate = stack.conversation(stack.add_task(tasks=[first, second])), Gate()
        rule = stack.model.on(text := trigger(), script(task=second), Reply("Half", gate), "Whole.")
        turn_id = stack.send(conversation, text)["turn_id"]
        gate.wait()
        stack["llm"].kill()
        stack.start("llm")
        stack.sql("UPDATE jobs SET due_at = now()")
        turn = stack.wait_turn(turn_id)
        assert (turn["task"], turn["message"]) == (second, "Whole.")
        assert list(map(kind_of, rule.requests)) == ["task", "reply", "reply"]
        assert switches(stack, conversation) == [(None, second)]


def test_embeddings_rank_by_meaning_and_the_choice_outlasts_their_server(new_stack, recorder):
    def embed(request):
        items = [{"index": index, "embedding": embedding(text)} for index, text in enumerate(request.json["input"])]
        return Answer({"data": items[::-1]})

    url = recorder.on("/v1/embeddings", embed).removesuffix("/embeddings")
    config = f'[embeddings]\nbase_url = "{url}"\nmodel = "small"\napi_key = "embedding-secret"'
    capped = {"ERRANDRY_MODELS__DEFAULT__MAX_CONCURRENT_CALLS": "1"}
    with ScriptedModel() as model:
        capped |= {"ERRANDRY_MODELS__DEFAULT__BASE_URL": model.url, "ERRANDRY_MODELS__DEFAULT__MODEL": "scripted"}
        with new_stack(model=model, config=config, env=capped) as stack:
            names = [stack.add_task(**document(name, examples=examples)) for name, examples in TASKS.items()]
            assistant, rule = stack.add_task(tasks=names), model.on("Heizung", script(task="notice"))
            for _ in range(2):
                assert stack.say(stack.conversation(assistant), "Heizung kaputt")["task"] == "repair"
            assert list(map(kind_of, rule.requests)) == ["reply", "reply"]
            assert [len(each.json["input"]) for each in recorder.requests] == [1, 15, 1]
            assert recorder.requests[0].headers["authorization"] == "Bearer embedding-secret"
            recorder.on("/v1/embeddings", Answer({"error": {"message": "Bad key embedding-secret"}}, status=401))
            assert stack.say(stack.conversation(assistant), "Heizung kaputt")["task"] == "notice"
            wait_until(lambda: "ranked by spelling" in stack.logs())
            assert "embedding-secret" not in stack.logs()
