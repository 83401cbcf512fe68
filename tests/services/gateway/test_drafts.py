"""A draft's versions, a user's own edits, actions, and the part of the history that a prompt holds."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from errandry.testing import Gate, Reply
from tests.support.scripts import draft, question


@pytest.fixture
def word():
    return uuid.uuid4().hex


def drafted(stack, word, *later_replies):
    """A conversation that has version 1 of a recap, and the rule that answers it."""
    rule = stack.model.on(word, draft("Kick-off", f"First text {word}"), *later_replies)
    conversation = stack.conversation("meeting_recap", user={"id": word, "name": "Ana"}, metadata={"deal": 7})
    assert stack.say(conversation, word)["draft"]["version"] == 1
    return conversation, rule


def edit(stack, conversation, base_version, text):
    return stack.http.post(
        f"/v1/conversations/{conversation}/drafts", json={"base_version": base_version, "text": text}
    )


def test_the_model_works_from_a_users_edit_and_every_version_is_kept(stack, word):
    conversation, rule = drafted(stack, word, draft("Kick-off", "Short."))
    assert edit(stack, conversation, 1, "My own words, R&D < 3").status_code == 201
    stale = edit(stack, conversation, 1, "From another tab")
    assert (stale.status_code, stale.json()["code"]) == (409, "stale_draft")

    assert stack.say(conversation, action={"name": "shorter"})["draft"]["version"] == 3
    call = rule.requests[1]
    assert call.last_user == "Make the draft shorter, in the same language."
    assert "My own words, R&D < 3" in call.text
    assert "First text" not in call.text
    versions = stack.get(f"/v1/conversations/{conversation}/drafts")["items"]
    assert [(each["version"], each["author"], each["title"], each["text"]) for each in versions] == [
        (1, "assistant", "Kick-off", f"First text {word}"),
        (2, "user", "Kick-off", "My own words, R&D < 3"),
        (3, "assistant", "Kick-off", "Short."),
    ]


def test_of_edits_made_at_once_one_wins(stack, word):
    conversation, _ = drafted(stack, word)
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda number: edit(stack, conversation, 1, f"Edit {number}"), range(6)))
    [winner] = [answer for answer in answers if answer.status_code != 409]
    assert stack.get(f"/v1/conversations/{conversation}")["draft"] == winner.json()


def test_an_edit_is_refused_rather_than_overwritten_by_a_running_turn(stack, word):
    gate = Gate()
    conversation, _ = drafted(stack, word, Reply(gate, draft("Kick-off", "Second text")))
    turn_id = stack.send(conversation, "Again")["turn_id"]
    gate.wait()
    refused = edit(stack, conversation, 1, "Mine")
    gate.open()
    assert (refused.status_code, refused.json()["code"]) == (409, "conversation_busy")
    assert stack.wait_turn(turn_id)["draft"]["version"] == 2


def test_an_earlier_version_is_restored_with_its_data_and_sources(stack):
    first = {"version": 1, "title": "A", "text": "One", "author": "assistant", "data": {"sum": 1}}
    first["sources"] = [{"title": "Rules", "url": "http://127.0.0.1/rules"}]
    second = {"version": 2, "title": "B", "text": "Two", "author": "user"}
    task = stack.add_task(output_schema={"type": "object"})
    conversation = stack.post("/v1/conversations/import", {"task": task, "messages": [], "drafts": [first, second]})
    path = f"/v1/conversations/{conversation['id']}/drafts"

    for body, code in [({"version": 3}, "draft_not_found"), ({"version": 1, "base_version": 1}, "stale_draft")]:
        assert stack.http.post(f"{path}/restore", json=body).json()["code"] == code
    assert stack.post(f"{path}/restore", {"version": 2})["version"] == 2
    restored = stack.post(f"{path}/restore", {"version": 1, "base_version": 2})
    original, _, latest = stack.get(path)["items"]
    assert restored == latest == original | {"version": 3, "created_at": latest["created_at"]}
    assert restored["data"] and restored["sources"]


def test_an_action_works_on_the_version_that_it_names_or_changes_nothing(stack, word):
    gate = Gate()
    conversation, rule = drafted(stack, word, Reply(gate, draft("Kick-off", "Short.")))
    edit(stack, conversation, 1, "My own words")
    path = f"/v1/conversations/{conversation}"

    def act(version):
        return stack.http.post(f"{path}/messages", json={"action": {"name": "shorter", "draft_version": version}})

    assert act(9).json()["code"] == "draft_not_found"
    accepted = act(1).json()
    gate.wait()
    assert act(2).json()["code"] == "conversation_busy"
    gate.open()
    with stack.events(conversation, after=accepted["cursor"]) as events:
        assert [frame.data["version"] for frame in events.until_end() if frame.event == "draft.completed"] == [3, 4]
    assert "First text" in rule.requests[1].text and "My own words" not in rule.requests[1].text
    assert len(stack.get(f"{path}/messages")["items"]) == 4


def test_an_action_takes_arguments_and_is_recorded(stack, word):
    conversation, rule = drafted(stack, word, draft("Kick-off", "Erster Text"))
    stack.say(conversation, action={"name": "translate", "arguments": {"language": "German"}})
    assert rule.requests[1].last_user == "Translate the draft into German."
    messages = stack.get(f"/v1/conversations/{conversation}/messages")["items"]
    assert [message["action"] for message in messages if message["role"] == "user"] == [None, "translate"]


@pytest.mark.parametrize(
    ("name", "status", "code"),
    [("shortr", 422, "unknown_action"), ("shorter", 409, "draft_required"), ("translate", 422, "invalid_action")],
)
def test_an_action_that_cannot_run_stores_nothing(stack, name, status, code):
    path = f"/v1/conversations/{stack.conversation('meeting_recap')}/messages"
    response = stack.http.post(path, json={"action": {"name": name}})
    assert (response.status_code, response.json()["code"]) == (status, code)
    assert stack.get(path)["items"] == []


def test_a_hand_off_starts_one_conversation_on_the_other_task(stack, word):
    conversation, rule = drafted(stack, word, question("To whom?"))
    path, body = f"/v1/conversations/{conversation}/messages", {"action": {"name": "write_follow_up"}}
    accepted, repeated = (stack.http.post(path, json=body, headers={"Idempotency-Key": word}).json() for _ in range(2))
    assert accepted == repeated
    assert stack.wait_turn(accepted["turn_id"])["outcome"] == "question"
    assert rule.requests[1].last_user.endswith(f"Kick-off\n\nFirst text {word}")

    started = stack.get(f"/v1/conversations/{accepted['conversation_id']}")
    assert (started["task"], started["user"]["name"], started["draft"]) == ("follow_up_email", "Ana", None)
    assert started["metadata"] == {"deal": 7}
    assert len(stack.get("/v1/conversations", user_id=word)["items"]) == 2
    assert len(stack.get(path)["items"]) == 2


def test_a_prompt_holds_the_greeting_the_draft_and_the_latest_exchanges(stack, word):
    task = {"name_for_system": word, "definition_for_system": "A note", "final_instruction": "Write it"}
    stack.post("/v1/tasks", task | {"greeting": "Hello!", "max_history_entries": 2})
    rule = stack.model.on(word, draft("Kick-off", "The only draft"), "Noted.")
    conversation = stack.conversation(word)
    for number in range(5):
        stack.say(conversation, f"book a room {number}")
    system, greeting, *talk = rule.requests[-1].messages
    assert "The only draft" in system["content"]
    assert greeting == {"role": "assistant", "content": "Hello!"}
    assert [message["content"] for message in talk[::2]] == ["book a room 2", "book a room 3", "book a room 4"]
    assert len(stack.get(f"/v1/conversations/{conversation}/messages")["items"]) == 10
