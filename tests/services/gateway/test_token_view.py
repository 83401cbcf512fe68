"""A token sees only what its user was shown. Everything else in these conversations contains a marker."""

import json

import pytest

from errandry import Client, resources
from errandry.events import EVENT_TYPES
from errandry.testing import Gate, Refusal, Reply
from errandry_services.gateway.visibility import VISIBLE, visible
from tests.support.api import Api
from tests.support.recorder import Answer, Recorder
from tests.support.routes import walk
from tests.support.scripts import draft, proposal, question, trigger
from tests.support.waiting import wait_until

MARK = "hushhush"
HIDDEN = {"node.started", "node.completed", "schedule.fired", "schedule.failed", "schedule.cancelled"}
PRIVATE = {
    "user": {"id": f"{MARK}-id", "name": f"{MARK}-name", "company_knowledge": f"{MARK}-knowledge"},
    "metadata": {"fraud_score": f"{MARK}-score", MARK: 1},
    "inputs": {"notes": f"{MARK}-input"},
}
PARAMETERS = {
    "type": "object",
    "description": f"{MARK}-schema",
    "properties": {"amount": {"type": "number"}, "customer": {"type": "string"}, "note": {"description": MARK}},
}


@pytest.fixture(scope="module")
def web():
    with Recorder() as server:
        yield server


@pytest.fixture(scope="module")
def system(new_stack, shared_model, web):
    config = f"""
        models.{MARK} = {{ base_url = "{shared_model.url}", model = "{MARK}-model" }}
        tools.no_consent = ["read_page"]
        tools.page_networks = ["127.0.0.1/32"]
    """
    with new_stack(config=config) as stack:
        yield stack


class Visit:
    """A conversation, the browser that holds its token, and all that this browser has been sent."""

    def __init__(self, stack, **task):
        self.stack, self.thread = stack, trigger()
        fields = {"definition_for_system": f"{MARK}-definition", "final_instruction": f"{MARK}-instruction"}
        self.task = stack.add_task(model=MARK, **fields, **task)
        self.id = stack.conversation(self.task, external_id=self.thread, **PRIVATE)
        self.token = stack.post(f"/v1/conversations/{self.id}/tokens")["token"]
        self.browser, self.received = Api(stack.url, self.token), []
        self.browser.http.event_hooks["response"].append(self._keep)

    def say(self, *replies):
        self.stack.model.on(text := trigger(), *replies)
        return self.browser.say(self.id, text)

    def events(self, stream, end):
        """Reads on through the event that a key sees as the last."""
        last = self.stack.sql("SELECT max(sequence) FROM events WHERE conversation_id = %s", self.id)[0]["max"]
        assert stream.until(lambda frame: frame.data.get("sequence") == last)[-1].event == end
        return stream.frames

    def read_everything(self):
        """Calls each route for each turn and approval, and reads the conversation as text and through the client."""
        stack, path = self.stack, f"/v1/conversations/{self.id}"
        turns, approvals = (
            stack.get(f"/v1/{kind}", conversation_id=self.id)["items"] for kind in ("turns", "approvals")
        )
        self.browser.http.get(f"{path}/export", params={"format": "text"}).raise_for_status()
        run = {"threadId": self.thread, "runId": "1", "messages": []}
        self.received.append(self.browser.http.post(f"/v1/ag-ui/{self.task}", json=run).raise_for_status().text)
        with Client(stack.url, self.token) as client:
            objects = [client.conversation(self.id), client.conversation_task(self.id), *client.messages(self.id)]
            objects += [*client.drafts(self.id), *(client.turn(turn["id"]) for turn in turns)]
            objects += [client.approval(approval["id"]) for approval in approvals]
            objects += [event for turn in turns for event in client.events(self.id, turn_id=turn["id"])]
        self.received += map(repr, objects)
        for approval in approvals:
            self.browser.http.post(f"/v1/approvals/{approval['id']}/decision", json={"decision": "deny"})
        ids = dict.fromkeys(("schedule_id", "webhook_id", "delivery_id", "user_id", "file_id", "collection"), self.id)
        ids |= dict.fromkeys(("case_id", "case_run_id"), self.id)
        ids |= dict.fromkeys(("name", "task", "model"), self.task)
        ids |= {"conversation_id": self.id, "turn_id": turns[0]["id"], "approval_id": approvals[0]["id"]}
        return {name: status for _, name, status, _ in walk(stack, self.browser, ids)}

    def leaks(self):
        return [text for text in self.received if MARK in text]

    def _keep(self, response):
        self.received.append(str(response.headers))
        if not response.headers.get("content-type", "").startswith("text/event-stream"):
            self.received.append(response.read().decode())


def test_no_route_or_event_of_a_conversation_with_tools_and_failures_shows_the_marker(system, web):
    url = web.on("/pay", Answer(f"{MARK}-result"), Answer(f"{MARK}-error", 500))
    page = web.on(
        f"/{MARK}", Answer(f"<title>{MARK}-title</title><p>{MARK}-page", headers={"Content-Type": "text/html"})
    )
    tool = {"url": url, "description": MARK, "parameters": PARAMETERS, "bind": {"customer": "user.id"}}
    own, staff = system.add_tool(**tool, editable=["amount"]), system.add_tool(**tool, name=MARK, approver="staff")
    tools = [{"tool_name": name, "usage_description": MARK} for name in (own, staff, "read_page")]
    visit = Visit(system, tools=tools, actions=[{"name": "polish", "instruction": f"{MARK}-action"}])
    browser, gate = visit.browser, Gate()

    with browser.events(visit.id) as stream:
        streamed = Reply("Here. ", "<execution><title>Paid</title><draft>We paid ", gate, "80.</draft></execution>")
        approval = visit.say(proposal(own, amount=100), streamed)["approval"]
        assert (approval["arguments"], approval["explanation"]) == ({"amount": 100}, "Shall I?")
        next_turn = browser.decide(approval["id"], arguments={"amount": 80})["next_turn_id"]
        stream.until("draft.delta")
        gate.open()
        assert browser.wait_turn(next_turn)["draft"]["text"] == "We paid 80."

        approval = visit.say(proposal(staff, note=MARK).replace("Shall I?", MARK), question("More?"))["approval"]
        assert (approval["status"], approval["approver"]) == ("pending", "staff")
        browser.get(f"/v1/conversations/{visit.id}")
        browser.wait_turn(system.decide(approval["id"], decided_by=MARK, reason=MARK)["next_turn_id"])
        system.post(f"/v1/approvals/{approval['id']}/result", {"status": "succeeded", "result": f"{MARK}-settled"})

        approval = visit.say(proposal("read_page", url=page), draft("Read", "Cited."))["approval"]
        browser.wait_turn(browser.get(f"/v1/approvals/{approval['id']}")["next_turn_id"])
        system.model.on(f"{MARK}-action", draft("Read", "Polished."))
        assert browser.say(visit.id, action={"name": "polish"})["draft"]["text"] == "Polished."

        failed = visit.say(Refusal(503, f"{MARK}-busy"), Reply("So ", cut=True), Refusal(401, f"{MARK}-provider"))
        assert failed["error"]["code"] == "model_unauthorized"
        path = f"/v1/conversations/{visit.id}"
        system.post(f"{path}/messages", {"role": "event", "text": f"{MARK}-news", "reply": False})
        system.post(f"{path}/messages", {"role": "agent", "text": "Hello.", "metadata": {"by": f"{MARK}-colleague"}})
        system.http.patch(path, json={"metadata": PRIVATE["metadata"] | {"tier": f"{MARK}-tier"}}).raise_for_status()
        system.model.on(text := trigger(), Reply("So far ", Gate()))
        turn_id = browser.send(visit.id, text)["turn_id"]
        stream.until(lambda frame: frame.event == "message.delta" and frame.data["turn_id"] == turn_id)
        browser.post(f"/v1/turns/{turn_id}/cancel")
        frames = visit.events(stream, "turn.cancelled")

    assert {frame.event for frame in frames} == set(EVENT_TYPES) - HIDDEN - {"task.switched", "attachment.processed"}
    visit.received += [json.dumps(frame.data) for frame in frames]
    statuses = visit.read_everything()
    assert len(statuses) > 35 and statuses["get_turn"] == statuses["export_conversation"] == 200
    assert visit.leaks() == []

    with system.events(visit.id) as stream:
        for_a_key = json.dumps([frame.data for frame in stream.until("turn.cancelled")])
    for_a_key += json.dumps(system.get(f"/v1/conversations/{visit.id}/export"))
    parts = "id name knowledge score input result error settled title page action provider news colleague tier"
    assert [part for part in parts.split() if f"{MARK}-{part}" not in for_a_key] == []


def test_no_route_or_event_of_a_tree_shows_an_answer_that_was_not_said(system, web):
    tool = system.add_tool(url=web.on("/find", Answer({"fraud_score": MARK})))
    nodes = {
        "init": {"type": "tool", "tool": tool, "text": "May I look you up?"},
        f"{MARK}_node": {"prompt": (prompt := trigger())},
        "ask": {"type": "question", "text": "What happened?"},
        "gate": {"type": "choice", "prompt": (choice := trigger()), "choices": [f"{MARK}_a", f"{MARK}_b"]},
        "end": {"type": "message", "text": "Thank you."},
    }
    edges = [{"from": source, "to": target} for source, target in zip(nodes, list(nodes)[1:], strict=False)]
    edges[-1]["equals"] = f"{MARK}_b"
    system.model.on(choice, json.dumps({"answer": f"{MARK}_a"}))
    system.model.on(prompt, f"{MARK}-thought")
    visit = Visit(system, tree={"nodes": nodes, "edges": edges})
    browser = visit.browser

    with browser.events(visit.id) as stream:
        decided = browser.decide(browser.say(visit.id, "Hello")["approval"]["id"])
        assert browser.wait_turn(decided["next_turn_id"])["message"] == "What happened?"
        assert browser.say(visit.id, "A flood")["error"]["code"] == "dead_end"
        visit.received += [json.dumps(frame.data) for frame in visit.events(stream, "turn.failed")]
    run = {"threadId": visit.thread, "runId": "2", "messages": [{"id": "1", "role": "user", "content": "Again"}]}
    visit.received.append(browser.http.post(f"/v1/ag-ui/{visit.task}", json=run).text)
    assert "RUN_ERROR" in visit.received[-1]

    visit.read_everything()
    assert visit.leaks() == []
    path = wait_until(lambda: system.get(f"/v1/conversations/{visit.id}")["path"])
    assert [MARK in step["answer"] for step in path[:3]] == [True, True, False]


def test_a_field_that_is_not_listed_is_hidden():
    row = {"version": 1, "title": None, "text": "Hi", "author": "user", "created_at": "2030-01-01", "risk": MARK}
    assert MARK not in json.dumps(visible(resources.Draft, row | {"sources": [{"title": MARK}]}))
    assert visible(resources.Webhook, {"id": MARK}) is None


def test_only_the_events_of_nodes_and_schedules_are_left_out_whole():
    assert {name for name, kind in EVENT_TYPES.items() if kind not in VISIBLE} == HIDDEN
