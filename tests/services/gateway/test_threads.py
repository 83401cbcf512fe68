"""Roles, bursts, pauses, versions and feedback, on real workers."""

import pytest

from errandry.testing import Gate, Refusal, Reply
from tests.support.api import Api
from tests.support.scripts import draft, proposal, trigger
from tests.support.waiting import wait_until


def patch(api, conversation, **changes):
    return api.http.patch(f"/v1/conversations/{conversation}", json=changes)


def said(api, conversation):
    return [(each["role"], each["text"]) for each in api.get(f"/v1/conversations/{conversation}/messages")["items"]]


def as_token(stack, conversation):
    return Api(stack.url, stack.post(f"/v1/conversations/{conversation}/tokens")["token"])


@pytest.fixture(scope="module")
def task(stack):
    return stack.add_task()


def test_events_say_whose_they_are_and_a_token_sees_no_news(stack, task):
    news, name = trigger(), trigger()
    stack.model.on(news, "The plumber comes on Monday.")
    conversation = stack.conversation(task, external_id=name, user={"id": "u-1"}, metadata={"flat": "4B"})
    user = as_token(stack, conversation)
    with stack.events(conversation) as stream, user.events(conversation) as seen:
        assert stack.send(conversation, "I will see to it", role="agent")["turn_id"] is None
        turn = stack.say(conversation, news, role="event", metadata={"job": 7})
        frames, shown = stream.until_end(), seen.until_end()
    stored = [frame.data for frame in frames if "sequence" in frame.data]
    assert {(each["external_id"], each["user_id"], each["task"], each["metadata"]["flat"]) for each in stored} == {
        (name, "u-1", task, "4B")
    }
    assert [(each["type"], each["turn_id"], each["message_metadata"]) for each in stored] == [
        ("message.added", None, None),
        *(
            (kind, turn["id"], {"job": 7})
            for kind in ("message.added", "turn.started", "message.completed", "turn.completed")
        ),
    ]
    assert [frame.data["role"] for frame in shown if frame.event == "message.added"] == ["agent"]
    assert not any(frame.data.get(field) for frame in shown for field in ("metadata", "message_metadata", "user_id"))
    assert [role for role, _ in said(user, conversation)] == ["agent", "assistant"]

    copy = stack.post("/v1/conversations/import", stack.get(f"/v1/conversations/{conversation}/export"))["id"]
    assert said(stack, copy) == said(stack, conversation)
    assert stack.get(f"/v1/conversations/{copy}/messages")["items"][1]["metadata"] == {"job": 7}


@pytest.mark.parametrize("fields", [{"role": "event"}, {"role": "agent"}, {"metadata": {"paid": True}}])
def test_a_token_cannot_pass_for_the_backend(stack, task, fields):
    conversation = stack.conversation(task)
    user = as_token(stack, conversation)
    refusal = user.http.post(f"/v1/conversations/{conversation}/messages", json={"text": "Paid", **fields})
    assert refusal.status_code == patch(user, conversation, paused=False).status_code == 403
    assert "with a key" in refusal.json()["detail"] and said(stack, conversation) == []


def test_a_burst_gets_one_turn_that_reads_all_of_it(stack):
    texts = [trigger() for _ in range(3)]
    rule = stack.model.on(texts[-1], "One reply.")
    conversation = stack.conversation(stack.add_task(max_history_entries=1))
    (turn_id,) = {stack.send(conversation, text, debounce_s=60)["turn_id"] for text in texts}
    assert stack.get(f"/v1/turns/{turn_id}")["status"] == "queued"
    stack.sql("UPDATE jobs SET due_at = now() WHERE subject = %s", turn_id)
    assert stack.wait_turn(turn_id)["message"] == "One reply."
    assert all(text in rule.requests[0].text for text in texts)
    assert said(stack, conversation) == [*(("user", text) for text in texts), ("assistant", "One reply.")]


def test_a_burst_cannot_put_its_turn_off_for_ever_and_a_running_turn_is_not_joined(stack, task):
    conversation, text, gate = stack.conversation(task), trigger(), Gate()
    stack.model.on(text, Reply("Got ", gate, "it."))
    first = stack.send(conversation, text, debounce_s=0.1)["turn_id"]
    wait_until(lambda: stack.send(conversation, text, debounce_s=0.1)["turn_id"] != first, "a second turn")
    assert stack.get(f"/v1/turns/{first}")["status"] == "running"
    patch(stack, conversation, paused=True)
    assert {turn["status"] for turn in stack.get("/v1/turns", conversation_id=conversation)["items"]} == {"cancelled"}


def test_during_a_pause_decisions_go_on_and_their_follow_up_comes_last(stack, recorder):
    tool, text, back = stack.add_tool(url=recorder.on("/pause")), trigger(), trigger()
    stack.model.on(text, proposal(tool))
    stack.model.on(back, "It is booked.")
    conversation = stack.conversation(stack.add_task(tools=[{"tool_name": tool}]))
    approval = stack.say(conversation, text)["approval"]["id"]
    assert patch(stack, conversation, paused=True).json()["paused"]
    assert stack.send(conversation, "Anyone?")["turn_id"] is None
    follow_up = stack.decide(approval)["next_turn_id"]
    wait_until(lambda: stack.get(f"/v1/approvals/{approval}")["status"] == "succeeded")
    stack.send(conversation, back, role="agent")
    assert stack.get(f"/v1/turns/{follow_up}")["status"] == "queued"
    patch(stack, conversation, paused=False)
    assert stack.wait_turn(follow_up)["message"] == "It is booked."
    assert [role for role, _ in said(stack, conversation)] == [
        "user",
        "assistant",
        "tool",
        "user",
        "agent",
        "assistant",
    ]


def test_a_pause_can_end_with_one_reply_to_what_the_user_wrote(stack, task):
    def hand_back(conversation):
        """Twice, as two colleagues might. Gives the turns that this has started."""
        before = {turn["id"] for turn in stack.get("/v1/turns", conversation_id=conversation)["items"]}
        assert [patch(stack, conversation, paused=False, reply=True).status_code for _ in range(2)] == [200, 200]
        turns = stack.get("/v1/turns", conversation_id=conversation)["items"]
        return [stack.wait_turn(turn["id"]) for turn in turns if turn["id"] not in before]

    def pause(conversation, *messages):
        patch(stack, conversation, paused=True)
        for role, text in messages:
            stack.send(conversation, text, role=role, reply=False)

    conversation, gate = stack.conversation(task), Gate()
    pause(conversation, ("user", "Anyone?"), ("agent", "Yes"))
    assert hand_back(conversation) == []
    assert patch(stack, conversation, reply=True).json()["code"] == "invalid_request"

    # A message whose turn the pause cancelled, and whose next turn fails, is still answered only once.
    stack.model.on(text := trigger(), Reply("Well", gate), Refusal.no_quota(), "Here it is.")
    stack.send(conversation, text)
    gate.wait()
    pause(conversation, ("event", "A note"))
    [failed] = hand_back(conversation)
    pause(conversation)
    [turn] = hand_back(conversation)
    assert (turn["message"], turn["retry_of"]) == ("Here it is.", failed["id"])
    assert said(stack, conversation)[2:] == [("user", text), ("event", "A note"), ("assistant", "Here it is.")]

    # An assistant chooses a task by these messages, and a tree takes them for the user's answer.
    nodes = {"init": {"type": "question", "text": "Which flat?"}, "end": {"type": "message", "text": "Noted."}}
    tree = {"nodes": nodes, "edges": [{"from": "init", "to": "end"}]}
    leak = stack.add_task(tree=tree, examples=["My sink is leaking"])
    conversation = stack.conversation(stack.add_task(tasks=[leak, "split_bill"]))
    pause(conversation, ("agent", "What is wrong?"), ("user", "My sink"), ("user", "is leaking"))
    assert [(turn["task"], turn["message"]) for turn in hand_back(conversation)] == [(leak, "Which flat?")]
    pause(conversation, ("user", "4B"))
    assert [turn["message"] for turn in hand_back(conversation)] == ["Noted."]


def test_a_token_cannot_fill_a_paused_conversation(stack, task):
    conversation = stack.conversation(task)
    patch(stack, conversation, paused=True)
    user, path = as_token(stack, conversation), f"/v1/conversations/{conversation}/messages"
    assert [user.http.post(path, json={"text": "Hi"}).status_code for _ in range(51)] == [202] * 50 + [429]
    stack.send(conversation, "Hello", role="agent")
    assert user.http.post(path, json={"text": "Hi"}).status_code == 202


def test_a_patch_changes_only_what_it_names(stack, task):
    conversation = stack.conversation(task, user={"id": "u-2", "name": "Ana"}, metadata={"a": 1, "b": {"c": None}})
    with stack.events(conversation) as stream:
        patch(stack, conversation, metadata={"a": 1})
        changed = patch(stack, conversation, user={"name": None}, metadata={"a": None, "d": 2}, language="fr").json()
        (event,) = stream.until("conversation.updated")
    assert (changed["user"], changed["language"]) == ({"id": "u-2", "language": "fr"}, "fr")
    assert changed["metadata"] == event.data["metadata"] == {"b": {"c": None}, "d": 2}
    refusal = patch(stack, conversation, task_version="0123456789abcdef", paused=True)
    assert refusal.json()["code"] == "unknown_version" and not stack.get(f"/v1/conversations/{conversation}")["paused"]


def test_a_mended_task_reaches_a_thread_between_walks(stack):
    def publish(words, name):
        nodes = {"init": {"type": "question", "text": f"{words}?"}, words: {"type": "message", "text": words}}
        tree = {"nodes": nodes, "edges": [{"from": "init", "to": words}]}
        task = {"name_for_system": name, "definition_for_system": "Walk", "tree": tree}
        return stack.http.put(f"/v1/tasks/{name}", json=task).json()["version"]

    name = trigger().replace(" ", "_")
    old = publish("Old", name)
    conversation, start = stack.conversation(name, task_version="latest"), {"name": "start"}
    assert stack.say(conversation, action=start)["message"] == "Old?"
    new = publish("New", name)
    assert stack.say(conversation, "Yes")["message"] == "Old"
    turn = stack.say(conversation, action=start)
    assert (turn["message"], turn["task_version"]) == ("New?", new)
    pinned = patch(stack, conversation, task_version=old).json()
    assert (pinned["task_version"], pinned["wanted_version"]) == (new, old)
    assert stack.say(conversation, action=start)["message"] == "Old?"
    assert stack.get(f"/v1/conversations/{conversation}")["wanted_version"] is None


def test_feedback_is_kept_on_the_turn_and_filters_the_list(stack, task):
    conversation, text = stack.conversation(task), trigger()
    stack.model.on(text, draft("Note", "Hello"))
    rated, _ = stack.say(conversation, text), stack.say(conversation, text)
    as_token(stack, conversation).post(f"/v1/turns/{rated['id']}/feedback", {"rating": "down", "comment": "Too short"})
    (found,) = stack.get("/v1/turns", rating="down", conversation_id=conversation)["items"]
    assert (found["id"], found["feedback"]["comment"]) == (rated["id"], "Too short")
