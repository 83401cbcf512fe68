"""Webhooks: signed, at least once, retried, replayable, and kept apart from one another."""

import json
import threading

import pytest
from standardwebhooks import Webhook

from errandry import resources
from errandry_workers.upkeep.webhooks import SLOTS_PER_ENDPOINT
from tests.support.recorder import Answer
from tests.support.scripts import draft, proposal, trigger
from tests.support.tenants import add_tenant
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def open_stack(new_stack):
    with new_stack(config='webhook_networks = ["127.0.0.0/8"]', roles={"tools": 0}) as stack:
        yield stack


def one_turn(stack, api):
    text = trigger()
    stack.model.on(text, draft("Été", "Fait"))
    return api.say(api.conversation("follow_up_email"), text)


def deliveries(api, hook, **filters):
    page = api.get(f"/v1/webhooks/{hook['id']}/deliveries", **filters)
    return resources.Page[resources.Delivery].model_validate(page).items


def test_stored_events_arrive_signed_and_only_for_their_tenant(open_stack, recorder):
    api, other = add_tenant(open_stack), add_tenant(open_stack)
    hook = api.post("/v1/webhooks", {"url": recorder.on("/all", Answer())})
    api.post("/v1/webhooks", {"url": recorder.on("/ends", Answer()), "types": ["turn.completed"]})
    one_turn(open_stack, other)
    turn = one_turn(open_stack, api)

    wait_until(lambda: len(deliveries(api, hook, status="delivered")) == 3)
    events = [Webhook(hook["secret"]).verify(call.body, call.headers) for call in recorder.wait("/all")]
    with api.events(turn["conversation_id"]) as stream:
        assert sorted(events, key=lambda event: event["sequence"]) == [frame.data for frame in stream.until_end()]
    assert [json.loads(call.body)["type"] for call in recorder.wait("/ends")] == ["turn.completed"]
    assert hook["secret"] not in json.dumps(api.get("/v1/webhooks")) + open_stack.logs(1000)


def test_a_requested_approval_arrives_with_the_gateways_link(open_stack, recorder):
    api = add_tenant(open_stack)
    hook = api.post("/v1/webhooks", {"url": recorder.on("/calls", Answer()), "types": ["approval.requested"]})
    spec = {"name": "ask", "description": "Asks", "parameters": {"type": "object"}, "kind": "caller"}
    spec |= {"needs_consent": True, "approval_ttl_s": 600}
    open_stack.sql("INSERT INTO tools (name, spec) VALUES ('ask', %s)", json.dumps(spec))
    open_stack.model.on(text := trigger(), proposal("ask"))
    approval = api.say(api.conversation(open_stack.add_task(tools=[{"tool_name": "ask"}])), text)["approval"]

    [call] = recorder.wait("/calls")
    assert Webhook(hook["secret"]).verify(call.body, call.headers)["url"] == approval["url"] is not None


def test_a_delivery_is_retried_given_up_after_a_day_and_replayed(open_stack, recorder):
    api = add_tenant(open_stack)
    url = recorder.on("/flaky", Answer(status=500), Answer(status=302, headers={"Location": "/elsewhere"}), Answer())
    hook = api.post("/v1/webhooks", {"url": url, "types": ["turn.completed"]})
    with_first_result = "SELECT 1 FROM deliveries WHERE webhook_id = %s AND last_result IS NOT NULL"
    one_turn(open_stack, api)
    wait_until(lambda: open_stack.sql(with_first_result, hook["id"]))
    open_stack.sql("UPDATE deliveries SET queued_at = now() - interval '25 hours' WHERE webhook_id = %s", hook["id"])

    [failed] = wait_until(lambda: deliveries(api, hook, status="failed"))
    assert (failed.tries, failed.last_result) == (2, "HTTP 302")
    assert api.post(f"/v1/webhooks/{hook['id']}/replay") == {"replayed": 1}
    wait_until(lambda: deliveries(api, hook, status="delivered"))
    assert api.post(f"/v1/webhooks/{hook['id']}/deliveries/{failed.id}/replay") == {"replayed": 1}
    assert [call.headers["webhook-id"] for call in recorder.wait("/flaky", 4)] == [failed.id] * 4
    assert {call.path for call in recorder.requests} == {"/flaky"}


def test_an_endpoint_that_hangs_holds_up_no_other(open_stack, recorder):
    api, release = add_tenant(open_stack), threading.Event()
    slow = api.post("/v1/webhooks", {"url": recorder.on("/slow", Answer(gate=release))})
    api.post("/v1/webhooks", {"url": recorder.on("/quick", Answer())})
    for _ in range(5):
        one_turn(open_stack, api)

    recorder.wait("/quick", 15)
    assert len(recorder.wait("/slow", SLOTS_PER_ENDPOINT)) == SLOTS_PER_ENDPOINT
    release.set()
    wait_until(lambda: len(deliveries(api, slow, status="delivered")) == 15)


def test_private_addresses_are_refused_unless_the_operator_allows_them(stack, recorder):
    api, url = add_tenant(stack), recorder.on("/private", Answer())
    assert api.http.post("/v1/webhooks", json={"url": url}).json()["code"] == "private_address"

    hook = api.post("/v1/webhooks", {"url": url.replace("127.0.0.1", "localhost"), "types": ["turn.completed"]})
    one_turn(stack, api)
    assert wait_until(lambda: deliveries(api, hook)[0].last_result) == "The address is not public"
    assert api.http.delete(f"/v1/webhooks/{hook['id']}").status_code == 204
    assert recorder.requests == []


def test_of_a_trial_only_a_call_that_the_backend_runs_is_queued(stack, recorder):
    api, tool = add_tenant(stack), stack.add_tool(kind="caller", tenants=["*"])
    hook = api.post("/v1/webhooks", {"url": recorder.url.replace("127.0.0.1", "localhost")})
    task = {"name_for_system": "note", "definition_for_system": "A note", "final_instruction": "Write"}
    trial = api.post("/v1/trials", {"text": json.dumps(task | {"tools": [{"tool_name": tool}]})})["id"]
    stack.model.on(text := trigger(), proposal(tool))
    api.decide(api.say(trial, text)["approval"]["id"])
    with api.events(trial) as stream:
        assert stream.until("tool.started")[-1].data["trial"] is True
    assert [each.type for each in deliveries(api, hook)] == ["tool.started"]
    api.http.delete(f"/v1/conversations/{trial}").raise_for_status()


def test_a_misspelt_event_type_is_named(stack):
    refused = stack.http.post("/v1/webhooks", json={"url": "http://localhost/", "types": ["turn.complete"]}).json()
    assert (refused["status"], "turn.completed" in refused["detail"]) == (422, True)


def test_a_deleted_endpoints_pending_deliveries_are_gone(open_stack, recorder):
    api = add_tenant(open_stack)
    hook = api.post("/v1/webhooks", {"url": recorder.on("/down", Answer(status=500))})
    turn = one_turn(open_stack, api)
    assert len(deliveries(api, hook, status="pending")) == 3
    assert api.http.delete(f"/v1/webhooks/{hook['id']}").status_code == 204
    assert not open_stack.sql("SELECT 1 FROM deliveries WHERE webhook_id = %s", hook["id"])

    raced = """INSERT INTO deliveries (webhook_id, conversation_id, sequence, type, due_at)
        VALUES (%s, %s, 1, 'turn.started', now() - interval '1 day')"""
    open_stack.sql(raced, hook["id"], turn["conversation_id"])
    assert open_stack.sql("SELECT metrics()")[0]["metrics"]["webhooks"]["lag_s"] < 3600
