"""A conversation that comes of a trial is a trial too."""

import json

import pytest

from tests.support.chats import Chat
from tests.support.tenants import add_tenant
from tests.support.waiting import wait_until

TEXT = """\
name_for_system: note
definition_for_system: A note
actions: [{name: anew, task: note}, {name: other, task: other}]
tree:
  nodes:
    init: {type: question, text: Who?}
    note: {type: draft, text: "For {init}"}
  edges: [{from: init, to: note}]
"""


@pytest.fixture
def api(stack):
    api = add_tenant(stack)
    for name in ("note", "other"):
        tree = {"nodes": {"init": {"type": "message", "text": "Published."}}}
        api.post("/v1/tasks", {"name_for_system": name, "definition_for_system": "A note", "tree": tree})
    return api


def test_a_scheduled_action_hands_a_trial_off_to_a_trial(stack, api):
    trial = api.post("/v1/trials", {"text": TEXT})
    api.say(trial["id"], action={"name": "start"})
    api.say(trial["id"], "Ana")
    for name in ("anew", "other"):
        when = {"cron": "0 0 29 2 *", "timezone": "UTC"}
        api.post("/v1/schedules", {"conversation_id": trial["id"], "message": {"action": {"name": name}}, **when})
    stack.sql("UPDATE schedules SET next_at = now(), due_at = now() WHERE conversation_id = %s", trial["id"])

    found = wait_until(lambda: len(items := api.get("/v1/conversations")["items"]) == 3 and items, "both hand-offs")
    assert all(each["trial"] for each in found)
    assert {each["task_version"] for each in found if each["task"] == "note"} == {trial["task_version"]}


def test_a_fork_of_a_trial_is_a_trial(api):
    trial = api.post("/v1/trials", {"text": TEXT})["id"]
    chat = Chat(api, "note", metadata={"conversation_id": trial})
    assert chat.say("Hello") == "Who?"
    chat.say("Ana")
    chat.regenerate()
    assert chat.conversation_id != trial
    assert api.get(f"/v1/conversations/{chat.conversation_id}")["trial"]


def test_a_trials_call_is_marked_and_not_among_the_tenants_pending_ones(stack, api):
    nodes = {"init": {"type": "tool", "tool": stack.add_tool(kind="caller", tenants=["*"]), "text": "May I?"}}
    task = {"name_for_system": "call", "definition_for_system": "A call", "tree": {"nodes": nodes}}
    api.post("/v1/tasks", task)
    real, trial = api.conversation("call"), api.post("/v1/trials", {"text": json.dumps(task)})["id"]
    assert [api.say(each, "Go")["approval"]["trial"] for each in (real, trial)] == [False, True]

    def listed(**filters):
        return [(each["conversation_id"], each["trial"]) for each in api.get("/v1/approvals", **filters)["items"]]

    assert listed() == [(trial, True), (real, False)]
    assert listed(status="pending") == [(real, False)]
    assert listed(status="pending", conversation_id=trial) == [(trial, True)]
