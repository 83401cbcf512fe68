"""/mcp, with the SDK's own client in both eras of the protocol."""

import asyncio
import json
import uuid
from contextlib import asynccontextmanager
from decimal import Decimal

import httpx2
import pytest
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client

from errandry.testing import Gate, Refusal, Reply
from tests.support.assistants import script
from tests.support.recorder import Answer, Recorder
from tests.support.scripts import draft, facts, proposal, question, trigger
from tests.support.tenants import add_tenant
from tests.support.waiting import WAIT_TIMEOUT_S

MODERN, LEGACY = "auto", "legacy"
ORIGIN = "https://app.example"
both_eras = pytest.mark.parametrize("mode", [MODERN, LEGACY])

PLAIN = {"definition_for_system": "The user wants a note", "final_instruction": "Write it"}
CLAIM = PLAIN | {
    "name_for_system": "claim",
    "infos_to_extract": [
        {"info_name": "amount", "description": "In euros", "type": "number", "minimum": 1},
        {"info_name": "message", "description": "For the payee"},
        {"info_name": "Größe", "description": "The size", "choices": ["S", "M"]},
    ],
    "output_schema": {"type": "object", "properties": {"paid": {"type": "number"}}},
    "task_displayed_data": [
        {
            "language_code": "en",
            "name_for_user": "Claim",
            "json_input": [{"input_name": "notes", "type": "text_area", "description_for_system": "Notes"}],
        }
    ],
}
TREE = {
    "name_for_system": "Rückruf 2",
    "definition_for_system": "The user wants a call",
    "tree": {
        "start": "day",
        "nodes": {
            "day": {"type": "question", "text": "When?", "expects": {"type": "date"}},
            "fee": {"type": "question", "text": "How much?", "expects": {"type": "number"}},
            "note": {"type": "draft", "text": "{day} for {fee}"},
        },
        "edges": [{"from": "day", "to": "fee"}, {"from": "fee", "to": "note"}],
    },
}


class Balancer(httpx2.AsyncHTTPTransport):
    """Sends each request to the next gateway, and keeps what it has sent."""

    def __init__(self, *urls):
        super().__init__()
        self.urls, self.requests = urls, []

    async def handle_async_request(self, request):
        if request.method == "POST":
            request.url = httpx2.URL(f"{self.urls[len(self.requests) % len(self.urls)]}/mcp")
            self.requests.append(request)
        return await super().handle_async_request(request)


class User:
    """Answers each elicitation with the next of `actions`."""

    def __init__(self, *actions):
        self.actions, self.shown = list(actions), []

    async def __call__(self, context, params):
        self.shown.append(params.message)
        action = self.actions.pop(0)
        if action == "skip":  # As a client does that shows its user nothing.
            return types.ElicitResult(action="accept", content={})
        return types.ElicitResult(action=action, content={"approve": True} if action == "accept" else None)


@asynccontextmanager
async def connect(api, mode=MODERN, user=None, headers=None, transport=None):
    headers = {"Authorization": f"Bearer {api.key}", **(headers or {})}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=WAIT_TIMEOUT_S, transport=transport, trust_env=False) as http,
        Client(
            streamable_http_client(f"{api.url}/mcp", http_client=http), mode=mode, elicitation_callback=user
        ) as client,
    ):
        await client.list_tools()
        yield client


async def call(client, tool, progress=None, /, **arguments):
    result = await client.call_tool(tool, arguments, progress_callback=progress)
    assert json.loads(result.content[0].text) == result.structured_content
    assert result.is_error == (result.structured_content["status"] == "error")
    assert "/c/" not in result.model_dump_json()
    return result.structured_content


def post(api, body, **headers):
    """As a client of 2025-06-18. Returns the response, and its last message."""
    usual = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-06-18"}
    content = body if isinstance(body, str) else json.dumps({"jsonrpc": "2.0", "id": 1, **body})
    response = api.http.post("/mcp", content=content, headers=usual | headers)
    return response, json.loads(response.text.rpartition("data: ")[2] or "null")


def turns(api, result):
    return api.get("/v1/turns", conversation_id=result["conversation_id"])["items"]


@pytest.fixture(scope="module")
def shop(stack):
    """A tenant with its own tasks, one of which pays with the user's consent and refunds with that of staff."""
    api = add_tenant(stack)
    parameters = {"type": "object", "properties": {name: {"type": "string"} for name in ("note", "customer")}}
    with Recorder() as api.recorder:
        tool = {"url": api.recorder.on("/", Answer("secret result")), "parameters": parameters, "tenants": [api.tenant]}
        api.pay = stack.add_tool(**tool, bind={"customer": "conversation_id"})
        api.refund = stack.add_tool(**tool, approver="staff")
        tools = [{"tool_name": name, "usage_description": "Use it"} for name in (api.pay, api.refund)]
        till = PLAIN | {"name_for_system": "till", "tools": tools}
        desk = PLAIN | {"name_for_system": "desk", "tasks": ["note"]}
        api.post("/v1/tasks/push", {"tasks": [CLAIM, TREE, till, desk, PLAIN | {"name_for_system": "note"}]})
        yield api


@pytest.fixture(scope="module")
def second(stack):
    with stack.extra_gateway(ERRANDRY_CORS_ORIGINS=json.dumps([ORIGIN])) as url:
        yield url


def proposes(stack, tool):
    """A text for which the model proposes a call, and then writes a draft."""
    stack.model.on(text := trigger(), proposal(tool, note=text), draft("Done", "It is settled."))
    return text


def runs(shop, text):
    return sum(request.json["note"] == text for request in shop.recorder.requests)


@both_eras
async def test_each_task_is_a_tool_whose_arguments_are_its_facts(shop, mode):
    async with connect(shop, mode) as client:
        assert client.protocol_version == {MODERN: "2026-07-28", LEGACY: "2025-11-25"}[mode]
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        with pytest.raises(MCPError, match="Did you mean 'claim'"):
            await client.call_tool("claims", {})
    assert {"claim", "desk", "follow_up_email", "R_ckruf_2_b456121a"} <= set(tools)
    schema = tools["claim"].input_schema
    assert list(schema["properties"]) == ["amount", "fact_message", "Gr__e_aedc3f80", "message", "handle", "form"]
    assert schema["properties"]["amount"] == {"type": "number", "minimum": 1, "description": "In euros"}
    assert "required" not in schema


async def test_the_list_has_pages_and_only_the_tenants_tasks(stack, shop):
    api, names = await asyncio.to_thread(add_tenant, stack), {f"task_{number}" for number in range(110)}
    api.post("/v1/tasks/push", {"tasks": [PLAIN | {"name_for_system": name} for name in names]})
    listed, cursor = [], None
    async with connect(api) as client:
        while (page := await client.list_tools(cursor=cursor)).next_cursor:
            listed, cursor = listed + page.tools, page.next_cursor
    found = [tool.name for tool in listed + page.tools]
    assert cursor and names < set(found) and len(found) == len(set(found)) and "claim" not in found


@both_eras
async def test_a_question_and_then_a_draft_with_its_data(stack, shop, mode):
    text, notes, stages = trigger(), trigger(), []
    written = Reply(facts(amount=7) + draft("Claim", "We pay it all.", paid=41.5), token_s=0.01)
    rule = stack.model.on(text, question("Which size?"), written)

    async def progress(number, total, message):
        stages.append((number, message))

    async with connect(shop, mode, headers={"X-User-Id": "ana"}) as client:
        asked = await call(client, "claim", message=text, amount=41.5, fact_message=None, form={"notes": notes})
        assert (asked["status"], asked["message"]) == ("question", "Which size?")
        later = {"Gr__e_aedc3f80": "M", "fact_message": "Thanks\nAna", "amount": 42}
        done = await call(client, "claim", progress, handle=asked["handle"], **later)
    assert done["status"] == "draft" and "message" not in done
    assert done["draft"] == {"version": 1, "title": "Claim", "text": "We pay it all.", "data": {"paid": 41.5}}
    conversation = shop.get(f"/v1/conversations/{done['conversation_id']}")
    assert conversation["facts"] == {"amount": 42, "message": "Thanks\nAna", "Größe": "M"}
    assert conversation["user"] == {"id": "ana"} and notes in rule.requests[0].text
    assert [number for number, _ in stages] == list(range(1, len(stages) + 1))
    assert stages[0][1].endswith(done["handle"])


async def test_an_assistant_is_a_tool(stack, shop):
    stack.model.on(text := trigger(), script(draft("Note", "Noted."), task="note"))
    async with connect(shop) as client:
        assert (await call(client, "desk", message=text))["draft"]["text"] == "Noted."


def test_a_tree_gets_every_digit_and_no_model_reads_it(shop):
    fee, tool = Decimal("1.200000000000000000001"), "R_ckruf_2_b456121a"
    asked = post(shop, {"method": "tools/call", "params": {"name": tool}})[1]["result"]["structuredContent"]
    assert asked["message"] == "When?"
    params = {"name": tool, "arguments": {"handle": asked["handle"], "fee": "FEE", "day": "2031-04-05"}}
    body = json.dumps({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params})
    done = post(shop, body.replace('"FEE"', str(fee)))[1]["result"]["structuredContent"]
    assert done["draft"]["text"] == f"2031-04-05 for {fee}"
    assert [turn["usage"] for turn in turns(shop, done)] == [None, None]


async def test_bad_arguments_are_named_and_store_nothing(shop):
    cases = [
        ({"amount": 0}, "invalid_arguments", "amount"),
        ({"amount": "5"}, "invalid_arguments", "amount"),
        ({"Gr__e_aedc3f80": "XL"}, "invalid_arguments", "'XL'"),
        ({"amont": 5}, "invalid_arguments", "Did you mean 'amount'"),
        ({"user_id": "bo"}, "invalid_arguments", "no argument 'user_id'"),
        ({"message": 5}, "invalid_arguments", "message"),
        ({"form": "x"}, "invalid_arguments", "form"),
        ({"form": {"note": "x"}}, "invalid_inputs", "Did you mean 'notes'"),
        ({"message": "x" * 100_001}, "message_too_long", "limits.message_chars"),
    ]
    async with connect(shop, headers={"X-User-Id": "careless"}) as client:
        for arguments, code, words in cases:
            error = (await call(client, "claim", **arguments))["error"]
            assert error["code"] == code and words in error["detail"], error
    assert shop.get("/v1/conversations", user_id="careless")["items"] == []


async def test_a_handle_serves_one_tool_user_and_tenant(stack, shop):
    stack.model.on(text := trigger(), question("Which?"))
    other, tool, ana = await asyncio.to_thread(add_tenant, stack), "follow_up_email", {"X-User-Id": "ana"}
    async with connect(shop, headers=ana) as client:
        first = await call(client, tool, message=text)
    handle = first["handle"]
    forged = handle[:-1] + ("a" if handle[-1] != "a" else "b")
    tries = [
        (shop, ana, tool, [forged, first["conversation_id"], 5]),
        (shop, ana, "note", [handle]),
        (shop, {"X-User-Id": "bo"}, tool, [handle]),
        (shop, {}, tool, [handle]),
        (other, ana, tool, [handle]),
    ]
    for api, headers, name, handles in tries:
        async with connect(api, headers=headers) as client:
            for each in handles:
                refused = await call(client, name, handle=each, message=text)
                assert (refused["error"]["code"], set(refused)) == ("unknown_handle", {"status", "error"})
    assert shop.http.get(f"/c/{handle}").status_code == shop.http.get(f"/c/{handle[:48]}").status_code == 404
    shop.http.patch(f"/v1/conversations/{first['conversation_id']}", json={"user": {"id": "bo"}}).raise_for_status()
    async with connect(shop, headers=ana) as client:
        assert (await call(client, tool, handle=handle))["error"]["code"] == "unknown_handle"
    assert len(turns(shop, first)) == 1


def test_the_checks_of_v1_apply(stack, shop, second):
    ping = {"method": "ping"}
    token = shop.post(f"/v1/conversations/{shop.conversation('note')}/tokens", {})["token"]
    for secret, status in (("wrong", 401), (token, 403), (add_tenant(stack, ["tasks"]).key, 403)):
        assert post(shop, ping, Authorization=f"Bearer {secret}")[0].status_code == status
    assert post(shop, ping | {"params": {"pad": "x" * 11_000_000}})[1]["code"] == "body_too_large"
    assert post(shop, ping | {"params": {"pad": "\0"}})[1]["code"] == "invalid_request"
    assert [post(shop, body)[0].status_code for body in ("", "[]", "5", "{}", "{")] == [400] * 5
    assert [shop.http.request(method, "/mcp").status_code for method in ("GET", "DELETE")] == [405, 405]
    assert "cors_origins" in post(shop, ping, Origin=ORIGIN)[1]["detail"]
    elsewhere = type(shop)(second, shop.key)
    assert [post(elsewhere, ping, Origin=each)[0].status_code for each in (ORIGIN, "null")] == [200, 403]


async def test_a_tenants_rate_is_a_tool_error_that_says_when_to_call_again(stack):
    stack.model.on(text := trigger(), question("Which?"))
    async with connect(await asyncio.to_thread(add_tenant, stack, messages_per_minute=1)) as client:
        await call(client, "follow_up_email", message=text)
        error = (await call(client, "follow_up_email", message=text))["error"]
    assert error["code"] == "rate_limited" and error["retry_after_s"] > 0


@both_eras
async def test_a_call_that_is_cut_off_is_picked_up_on_another_gateway(stack, shop, second, mode):
    text, gate, key = trigger(), Gate(), {"Idempotency-Key": uuid.uuid4().hex}
    rule = stack.model.on(text, Reply("<execution><draft>Half ", gate, "and whole</draft></execution>"))
    handles, writing = [], asyncio.Event()

    async def progress(number, total, message):
        handles.append(message.split()[-1])
        if message == "Writing the draft":
            writing.set()

    async with connect(shop, mode, headers=key) as client:
        cut = asyncio.create_task(call(client, "note", progress, message=text))
        await asyncio.wait_for(writing.wait(), WAIT_TIMEOUT_S)
        cut.cancel()
    async with connect(shop, mode, headers=key, transport=Balancer(second)) as client:
        await client.list_tools(cache_mode="bypass")  # So the repeat has another JSON-RPC id.
        both = asyncio.gather(call(client, "note", message=text), call(client, "note", handle=handles[0]))
        gate.open()
        by_key, by_handle = await both
        assert (await call(client, "note", message="Other"))["error"]["code"] == "idempotency_key_reused"
    assert by_key == by_handle and by_key["draft"]["text"] == "Half and whole"
    assert len(rule.requests) == 1


async def test_a_repeat_gets_its_own_reply_and_the_next_handle_says_it_again(stack, shop):
    stack.model.on(text := trigger(), *(question(f"Question {number}?") for number in (1, 2, 3)))
    async with connect(shop) as client:
        first = await call(client, "note", message=text)
        second = await call(client, "note", message=text, handle=first["handle"])
        third = await call(client, "note", message=text, handle=second["handle"])
        assert await call(client, "note", message=text, handle=first["handle"]) == second
        assert await call(client, "note", handle=first["handle"]) == third
    assert [each["message"] for each in (first, second, third)] == ["Question 1?", "Question 2?", "Question 3?"]
    assert len(turns(shop, first)) == 3


async def test_a_failed_turn_is_an_error_and_the_handle_retries_it(stack, shop):
    stack.model.on(text := trigger(), Refusal(401, "The key sk-1 is wrong"), draft("Note", "Noted."))
    async with connect(shop) as client:
        failed = await call(client, "note", message=text)
        assert failed["error"]["code"] == "model_unauthorized" and "`handle` alone" in failed["error"]["detail"]
        assert "sk-1" not in str(failed)
        assert (await call(client, "note", handle=failed["handle"]))["draft"]["text"] == "Noted."


async def test_during_a_pause_a_call_gets_the_colleagues_words(stack, shop):
    stack.model.on(text := trigger(), question("Which?"))
    async with connect(shop) as client:
        first = await call(client, "note", message=text)
        shop.http.patch(f"/v1/conversations/{first['conversation_id']}", json={"paused": True}).raise_for_status()
        stored = await call(client, "note", handle=first["handle"], message="Anyone?")
        shop.send(first["conversation_id"], "Li here.", role="agent")
        shop.send(first["conversation_id"], "An internal note", role="event")
        answered = await call(client, "note", handle=stored["handle"])
    assert (stored["status"], stored.get("message"), answered["message"]) == ("paused", None, "Li here.")


@both_eras
@pytest.mark.parametrize(("action", "status"), [("accept", "succeeded"), ("decline", "denied")])
async def test_the_user_decides_by_elicitation_across_gateways(stack, shop, second, mode, action, status):
    text, user, balancer = proposes(stack, shop.pay), User(action), Balancer(stack.url, second)
    async with connect(shop, mode, user, {"X-User-Id": "ana"}, balancer) as client:
        done = await call(client, "till", message=text)
    assert user.shown == [f'Shall I?\n\n{shop.pay}\n"note": "{text}"']
    assert (done["status"], done["call"]["status"], done["call"]["arguments"]) == ("draft", status, {"note": text})
    assert "secret result" not in str(done) and "message" not in done
    answer = balancer.requests[-1]
    for content in (
        answer.content,
        answer.content.replace(action.encode(), b"accept" if status == "denied" else b"decline"),
    ):
        headers = {name: value for name, value in answer.headers.items() if name != "content-length"}
        assert shop.http.post("/mcp", content=content, headers=headers).is_success
    approval = shop.get(f"/v1/approvals/{done['call']['id']}")
    assert (approval["status"], approval["repeats"]) == (status, [])
    assert (approval["credential"], approval["decided_by"], approval["key_id"]) == (
        "elicitation",
        "user:ana",
        shop.key_id,
    )
    assert (runs(shop, text), len(turns(shop, done))) == (action == "accept", 2)


@both_eras
@pytest.mark.parametrize("action", ["cancel", "skip"])
async def test_a_dismissed_question_leaves_the_call_pending_and_comes_again(stack, shop, second, mode, action):
    text, user = proposes(stack, shop.pay), User(action, "accept")
    async with connect(shop, mode, user, transport=Balancer(stack.url, second)) as client:
        waiting = await asyncio.wait_for(call(client, "till", message=text), 20)
        assert (waiting["status"], waiting["call"]["status"], runs(shop, text)) == ("waiting", "pending", 0)
        assert (await call(client, "till", handle=waiting["handle"]))["status"] == "draft"
    assert runs(shop, text) == 1


@both_eras
async def test_without_elicitation_the_backend_decides(stack, shop, mode):
    text = proposes(stack, shop.pay)
    async with connect(shop, mode) as client:
        waiting = await call(client, "till", message=text)
        assert (waiting["status"], waiting["call"]["explanation"]) == ("waiting", "Shall I?")
        assert await call(client, "till", handle=waiting["handle"]) == waiting
        assert shop.decide(waiting["call"]["id"])["url"]
        done = await call(client, "till", handle=waiting["handle"])
    assert (done["draft"]["text"], done["call"]["status"], runs(shop, text)) == ("It is settled.", "succeeded", 1)


@both_eras
async def test_a_staff_call_is_neither_elicited_nor_shown(stack, shop, mode):
    text, later, user = proposes(stack, shop.refund), trigger(), User()
    stack.model.on(later, "You are welcome.")
    async with connect(shop, mode, user) as client:
        waiting = await call(client, "till", message=text)
        assert waiting["call"] == {"id": waiting["call"]["id"], "status": "pending", "approver": "staff"}
        behind = await call(client, "till", handle=waiting["handle"], message=later)
        assert waiting["status"] == behind["status"] == "waiting"
        shop.decide(waiting["call"]["id"])
        done = await call(client, "till", handle=behind["handle"])
    assert (done["draft"]["text"], done["message"], user.shown) == ("It is settled.", "You are welcome.", [])


async def test_an_answer_counts_only_for_the_call_that_was_shown(stack, shop):
    text, changed = proposes(stack, shop.pay), proposes(stack, shop.pay)
    accept = {"consent": types.ElicitResult(action="accept", content={"approve": True})}
    async with connect(shop, user=User("cancel")) as client:

        async def answer(state, **arguments):
            options = {"input_responses": accept, "request_state": state, "allow_input_required": True}
            return await client.session.call_tool("till", arguments, **options)

        state = (await answer(None, message=text)).request_state  # An answer with no question is none.
        [approval] = [each for each in shop.get("/v1/approvals")["items"] if each["arguments"]["note"] == text]
        for wrong, message in ((state, "Other"), (approval["id"], text), (approval["url"].rpartition("/")[2], text)):
            assert (await answer(wrong, message=message)).structured_content["error"]["code"] == "invalid_request"
        for wrong in (state, approval["id"]):
            assert post(shop, {"id": wrong, "result": {"action": "accept"}})[0].status_code == 422
        assert shop.get(f"/v1/approvals/{approval['id']}")["status"] == "pending"
        shop.say(approval["conversation_id"], changed)
        again = await answer(state, message=text)
        shop.http.patch(f"/v1/conversations/{approval['conversation_id']}", json={"user": {"id": "another"}})
        assert (await answer(again.request_state, message=text)).structured_content["error"]["code"] == "unknown_handle"
    assert changed in again.input_requests["consent"].params.message
    assert runs(shop, text) == runs(shop, changed) == 0
