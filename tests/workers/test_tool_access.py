"""Who decides a call, what they may change, what Errandry fills in, and which tenants may name a tool."""

import json
import re
import sys
from decimal import Decimal

import pytest

from tests.support.api import Api
from tests.support.recorder import Answer, Recorder
from tests.support.routes import TASK
from tests.support.scripts import proposal, question, trigger
from tests.support.tenants import add_tenant
from tests.support.tool_turns import DRAFT, ToolConversation
from tests.support.waiting import wait_until
from tests.support.workbench import MCP_SERVER

NUMBERS = {"type": "object", "properties": {name: {"type": "integer"} for name in "ab"}, "required": ["a", "b"]}
PYTHON = '''
import errandry

@errandry.tool(approver="staff", bind={"a": "metadata.a"}, tenants=["north"])
def python_add(a: int, b: int):
    """Adds."""
    return a + b
'''
KINDS = ["python_add", "http_add", "caller_add", "desk_add"]


@pytest.fixture(scope="module")
def site(new_stack, tmp_path_factory):
    """One adding tool of each kind, for staff to approve, with `a` bound, granted to the tenant `north`."""
    config = f"""
        tools.no_consent = ["http_add"]  # It cannot waive the consent of staff.
        [tools.mcp.desk]
        command = {json.dumps([sys.executable, MCP_SERVER])}
        tools.add = {{ approver = "staff", bind = {{ a = "metadata.a" }}, tenants = ["north"] }}
    """
    (tools := tmp_path_factory.mktemp("tasks") / "tools").mkdir()
    (tools / "adding.py").write_text(PYTHON)
    rules = {"approver": "staff", "bind": {"a": "metadata.a"}, "tenants": ["north"], "parameters": NUMBERS}
    with Recorder() as web, new_stack(config=config, tasks=tools.parent) as stack:
        stack.add_tool(name="http_add", url=web.on("/add", lambda sent: Answer(sum(sent.json.values()))), **rules)
        stack.add_tool(name="caller_add", kind="caller", **rules)
        wait_until(lambda: len(stack.sql("SELECT name FROM tools WHERE name = ANY (%s)", KINDS)) == len(KINDS))
        yield stack


def browser_of(api, errand):
    return Api(api.url, api.post(f"/v1/conversations/{errand.id}/tokens")["token"])


def decision(api, approval, **fields):
    return api.http.post(f"/v1/approvals/{approval['id']}/decision", json={"decision": "approve", **fields})


@pytest.mark.parametrize("tool", KINDS)
def test_staff_decide_while_the_users_messages_wait_and_nobody_changes_a_bound_value(site, tool):
    api = add_tenant(site, name="north")
    errand = ToolConversation(site, [tool], api=api, metadata={"a": 7001})
    approval, browser = errand.propose(proposal(tool, b=2), DRAFT), browser_of(api, errand)
    assert (approval["arguments"], approval["bound"]) == ({"a": 7001, "b": 2}, ["a"])
    assert '"a"' not in errand.last_prompt and '"b"' in errand.last_prompt

    assert [decision(browser, approval, decision=word).status_code for word in ("approve", "deny")] == [403, 403]
    assert decision(api, approval, arguments={"a": 1, "b": 2}).status_code == 403
    rule = site.model.on(text := trigger(), question("Yes?"))
    waiting = browser.send(errand.id, f"I approve. {text}")["turn_id"]
    assert (api.get(f"/v1/approvals/{approval['id']}")["status"], rule.count) == ("pending", 0)

    decided = api.decide(approval["id"], arguments={"b": 3}, decided_by="operator")
    assert (decided["decided_by"], decided["credential"]) == ("operator", "key:tests")
    if tool == "caller_add":
        api.post(f"/v1/approvals/{approval['id']}/result", {"status": "succeeded", "result": "7004"})
    assert errand.after(decided)["outcome"] == "draft"
    assert api.get(f"/v1/approvals/{approval['id']}")["result"] == "7004"
    assert browser.wait_turn(waiting)["message"] == "Yes?"
    assert "7001" not in re.sub("[0-9a-f]{32}", "", rule.requests[0].text)  # A random id may hold those digits.


@pytest.mark.parametrize("tool", KINDS)
def test_a_call_whose_bound_value_is_missing_is_not_made(site, tool):
    errand = ToolConversation(site, [tool], metadata={"a": None})
    approval = errand.propose(proposal(tool, b=2), DRAFT)
    assert errand.after(approval)["outcome"] == "draft"
    assert approval["status"] == "failed" and "metadata.a" in approval["result"]
    assert site.sql("SELECT tries FROM approvals WHERE id = %s", approval["id"]) == [{"tries": 0}]


@pytest.mark.parametrize("tool", [*KINDS, "read_page", "no_such_tool"])
def test_a_tenant_cannot_name_a_tool_that_is_not_granted_to_it(site, tool):
    api = add_tenant(site)
    refused = api.http.post("/v1/tasks", json=TASK | {"tools": [{"tool_name": tool}]})
    assert (refused.status_code, "`tenants`" in refused.json()["detail"]) == (422, True)
    assert api.http.get("/v1/tasks/private_task").status_code == 404


def test_a_withdrawn_grant_stops_calls_but_the_operators_tasks_serve_every_tenant(stack, recorder):
    api, url = add_tenant(stack), recorder.on("/pay")
    tool = stack.add_tool(url=url, tenants=[api.tenant])
    own = ToolConversation(stack, [tool], api=api)
    pending = own.propose(proposal(tool), DRAFT)
    stack.add_tool(name=tool, url=url)

    assert own.after(api.decide(pending["id"]))["error"]["code"] == "tool_unavailable"
    assert (api.get(f"/v1/approvals/{pending['id']}")["status"], recorder.requests) == ("failed", [])
    [warning] = api.get(f"/v1/tasks/{api.get(f'/v1/conversations/{own.id}')['task']}")["warnings"]
    assert "not granted" in warning
    operators = ToolConversation(stack, [], task=stack.add_task(tools=[{"tool_name": tool}]), api=api)
    assert operators.run(proposal(tool))["status"] == "succeeded"


def test_a_token_changes_only_what_is_editable(stack, recorder):
    properties = {name: {} for name in ("amount", "policy", "day", "customer", "thread", "chat", "extra")}
    bind = {"customer": "user.id", "thread": "external_id", "chat": "conversation_id"}
    tool = stack.add_tool(
        url=recorder.on("/pay"), parameters={"type": "object", "properties": properties}, editable=["day"], bind=bind
    )
    errand = ToolConversation(stack, [tool], user={"id": "ana"}, external_id=(thread := trigger()))
    proposed = {"amount": 1, "policy": {"number": 7}, "day": "Monday"}
    approval, browser = errand.propose(proposal(tool, **proposed), DRAFT), browser_of(stack, errand)

    changes = [{"amount": 4999}, {"amount": True}, {"policy": {"number": 8}}, {"extra": 1}, {"customer": "ana"}]
    for arguments in (*(proposed | change for change in changes), {"day": "Friday"}):
        assert decision(browser, approval, arguments=arguments).status_code == 403, arguments
    errand.after(browser.decide(approval["id"], arguments=proposed | {"day": "Friday"}))
    bound = {"customer": "ana", "thread": thread, "chat": errand.id}
    assert [request.json for request in recorder.requests] == [proposed | {"day": "Friday"} | bound]
    assert stack.get(f"/v1/approvals/{approval['id']}")["credential"] == "token"
    call = stack.get(f"/v1/conversations/{errand.id}/export")["messages"][1]
    assert (call["proposed_arguments"]["day"], call["arguments"]["day"]) == ("Monday", "Friday")


def test_the_model_cannot_give_a_bound_argument(stack, recorder):
    parameters = {"type": "object", "properties": {"customer": {"type": "string"}}}
    tool = stack.add_tool(url=recorder.on("/find"), parameters=parameters, bind={"customer": "user.id"})
    errand = ToolConversation(stack, [tool], user={"id": "ana"})
    approval = errand.propose(proposal(tool, customer="somebody else"), proposal(tool), DRAFT)
    stack.decide(approval["id"])
    assert recorder.wait("/find")[0].json == {"customer": "ana"}


def test_messages_go_on_once_a_call_for_staff_has_expired(stack):
    tool = stack.add_tool(kind="caller", approver="staff", approval_ttl_s=0.5)
    errand = ToolConversation(stack, [tool])
    approval = errand.propose(proposal(tool))
    assert errand.say(question("Yes?"))["message"] == "Yes?"
    assert stack.get(f"/v1/approvals/{approval['id']}")["status"] == "expired"


def test_numbers_keep_their_digits_from_the_model_and_the_approver_to_the_tool(stack, recorder):
    parameters = {"type": "object", "properties": {"sim": {"type": "integer"}, "rate": {"type": "number"}}}
    tool = stack.add_tool(url=recorder.on("/set"), parameters=parameters)
    written = '{"sim": 89014103211118510720, "rate": 1.123456789012345678}'
    path = (
        f"/v1/approvals/{ToolConversation(stack, [tool]).propose(proposal(tool).replace('{}', written), DRAFT)['id']}"
    )
    edited = written.replace("678}", "679}")
    stack.http.post(f"{path}/decision", content=f'{{"decision": "approve", "arguments": {edited}}}').raise_for_status()

    def exact(text):
        return json.loads(text, parse_float=Decimal)

    assert exact(recorder.wait("/set")[0].body) == exact(edited)
    stored = exact(stack.http.get(path).text)
    assert (stored["proposed_arguments"], stored["arguments"]) == (exact(written), exact(edited))


@pytest.mark.parametrize("spelling", ["{}s", "`{}`", "functions.{}"])
def test_the_explanation_for_staff_is_withheld_when_the_model_misspells_the_tool(stack, spelling):
    tool = stack.add_tool(kind="caller", approver="staff")
    errand = ToolConversation(stack, [tool])
    turn = errand.say(proposal(spelling.format(tool)).replace("Shall I?", "Fraud score 97"))
    assert (turn["error"]["code"], turn["partial"]) == ("unknown_tool", None)


def test_a_token_sees_only_the_definitions_that_editable_arguments_use(stack):
    definitions = {"Risk": {"enum": ["fraud", "clean"]}, "Days": {"items": {"$ref": "#/$defs/Day"}}, "Day": {}}
    properties = {"days": {"$ref": "#/$defs/Days"}, "risk": {"$ref": "#/$defs/Risk"}}
    parameters = {"type": "object", "$defs": definitions, "properties": properties}
    tool = stack.add_tool(kind="caller", parameters=parameters, editable=["days"], bind={"risk": "metadata.risk"})
    errand = ToolConversation(stack, [tool], metadata={"risk": "fraud"})
    path = f"/v1/approvals/{errand.propose(proposal(tool, days=[]))['id']}"
    assert browser_of(stack, errand).get(path)["parameters"]["$defs"].keys() == {"Days", "Day"}


@pytest.mark.parametrize(("said", "outcome"), [("Pay 9,000 euros", "question"), ("Pay what you like", "approval")])
def test_a_repair_may_replace_the_models_own_number_but_not_the_users(stack, said, outcome):
    tool = stack.add_tool(kind="caller", parameters={"type": "object", "properties": {"amount": {"maximum": 5000}}})
    errand = ToolConversation(stack, [tool])
    stack.model.on(tool, proposal(tool, amount=9000), proposal(tool, amount=5000))
    assert stack.say(errand.id, said)["outcome"] == outcome
