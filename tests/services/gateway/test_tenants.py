"""Keys, scopes and tokens, and that nothing crosses from one tenant to another."""

import json
from urllib.parse import quote

import httpx
import pytest

from errandry.errors import ErrandryError
from errandry.settings import Settings
from errandry.store import Refused
from errandry_services.gateway.credentials import Credentials
from tests.support.api import Api
from tests.support.attachments import put_document, upload
from tests.support.routes import BODIES, CASE, TASK, walk
from tests.support.scripts import draft, proposal, question, trigger
from tests.support.tenants import add_tenant
from tests.support.waiting import wait_until

ANY_NAME = ("save_task", "put_document", "delete_user", "export_user")
ANY_NAME += ("list_cases", "create_case", "export_cases", "list_case_runs", "save_task_text")
"""These routes answer for a name that the tenant has not used yet."""


@pytest.fixture(scope="module")
def owner(stack):
    """A tenant with one of everything. `ids` fills the routes' paths."""
    api, text, tool = add_tenant(stack), trigger(), stack.add_tool(kind="caller", tenants=["*"])
    stack.model.on(text, draft("hush-hush", "hush-hush"), proposal(tool))
    api.post("/v1/tasks", TASK | {"tools": [{"tool_name": tool}]})
    hook = api.post("/v1/webhooks", {"url": "http://localhost:9/hush-hush", "types": ["approval.requested"]})
    conversation = api.conversation("private_task", external_id="ticket-1", user={"id": "person-1"})
    api.say(conversation, text)
    turn = api.say(conversation, text)
    api.ids = {
        "conversation_id": conversation,
        "turn_id": turn["id"],
        "approval_id": turn["approval"]["id"],
        "webhook_id": hook["id"],
        "delivery_id": api.get(f"/v1/webhooks/{hook['id']}/deliveries")["items"][0]["id"],
        "schedule_id": api.post("/v1/schedules", BODIES["create_schedule"] | {"user": {"id": "person-1"}})["id"],
        "file_id": upload(
            Api(stack.url, api.post(f"/v1/conversations/{conversation}/tokens")["token"]), "hush-hush", b"x"
        )["id"],
        "collection": put_document(api, "shelf", "private_task", b"hush-hush")["collection"],
        "case_id": api.post("/v1/tasks/private_task/cases", {"text": CASE.replace("hello", "hush-hush")})["id"],
        "case_run_id": api.post("/v1/tasks/private_task/case-runs", {})["id"],
        "user_id": "person-1",
        "name": "private_task",
        "task": "private_task",
        "model": "private_task",
    }
    yield api
    api.http.delete(f"/v1/webhooks/{hook['id']}")


def everything(owner):
    conversation = f"/v1/conversations/{owner.ids['conversation_id']}"
    paths = (conversation, f"{conversation}/export", "/v1/tasks/private_task", "/v1/webhooks", "/v1/turns")
    paths += ("/v1/tasks/private_task/cases",)
    return [
        owner.get(path)
        for path in (*paths, "/v1/schedules", "/v1/knowledge/shelf/documents", f"/v1/files/{owner.ids['file_id']}")
    ]


def test_no_route_shows_or_changes_what_is_another_tenants(stack, owner):
    before = everything(owner)
    answers = list(walk(stack, add_tenant(stack), owner.ids))

    assert len(answers) > 35
    for path, name, status, text in answers:
        assert "hush-hush" not in text and owner.ids["conversation_id"] not in text, name
        addressed = "{" in path or "private_task" in json.dumps(BODIES.get(name))
        if addressed and name not in ANY_NAME:
            assert status == 404, (name, text)
        else:
            assert status < 300, (name, text)
    assert everything(owner) == before


def test_no_route_answers_without_a_key(stack, owner):
    assert {status for _, _, status, _ in walk(stack, Api(stack.url, "wrong"), owner.ids)} == {401}


def test_a_token_reaches_no_other_conversation_of_its_tenant(stack, owner):
    before = everything(owner)
    token = owner.post(f"/v1/conversations/{owner.conversation('follow_up_email')}/tokens")["token"]
    answers = walk(stack, Api(stack.url, token), owner.ids)
    assert {status for _, name, status, _ in answers if name not in ("upload_file", "list_models")} == {403, 404}
    assert everything(owner) == before


def test_a_read_token_changes_nothing(stack, owner):
    before = everything(owner)
    token = owner.post(f"/v1/conversations/{owner.ids['conversation_id']}/tokens", {"access": "read"})["token"]
    assert {name for _, name, status, _ in walk(stack, Api(stack.url, token), owner.ids) if status != 403} == {
        *("get_conversation", "get_conversation_task", "export_conversation", "list_messages", "list_drafts"),
        *("stream_events", "get_turn", "get_approval", "get_file", "get_file_content"),
    }
    assert everything(owner) == before


def test_a_browser_sends_and_decides_with_a_token_and_streams_with_one_in_the_url(stack):
    text, tool = trigger(), stack.add_tool(kind="caller")
    stack.model.on(text, proposal(tool), question("Why not?"))
    conversation = stack.conversation(stack.add_task(tools=[{"tool_name": tool}]), user={"id": "sam"})
    path = f"/v1/conversations/{conversation}"
    use, read = (stack.post(f"{path}/tokens", {"access": access})["token"] for access in ("use", "read"))

    browser = Api(stack.url, use)
    decided = browser.decide(browser.say(conversation, text)["approval"]["id"], "deny", decided_by="the boss")
    assert stack.get(f"/v1/approvals/{decided['id']}")["decided_by"] == "user:sam"
    statuses = []
    for secret in (read, use, stack.key):
        with httpx.stream("GET", f"{stack.url}{path}/events", params={"token": secret}) as response:
            statuses.append(response.status_code)
    assert statuses == [200, 401, 401]


def test_an_expired_token_is_refused_and_its_stream_ends(stack):
    conversation = stack.conversation("follow_up_email")
    browser = Api(stack.url, stack.post(f"/v1/conversations/{conversation}/tokens", {"ttl_s": 2})["token"])
    with browser.events(conversation) as stream, pytest.raises(EOFError):
        stream.until_end()
    assert browser.http.get(f"/v1/conversations/{conversation}").status_code == 401


def test_cursors_and_idempotency_keys_do_not_cross(stack, owner):
    first, second = add_tenant(stack), add_tenant(stack)
    request = {"json": {"task": "follow_up_email", "external_id": "same"}, "headers": {"Idempotency-Key": "same"}}
    ids = [api.http.post("/v1/conversations", **request).json()["id"] for api in (first, second, first)]
    assert ids[0] == ids[2] != ids[1]

    foreign = owner.get(f"/v1/conversations/{owner.ids['conversation_id']}")["cursor"]
    assert (
        first.http.get(f"/v1/conversations/{ids[0]}/events", params={"after": foreign}).json()["code"] == "bad_cursor"
    )


@pytest.mark.parametrize(
    ("scope", "allowed"), [("use", [200, 403, 403]), ("tasks", [403, 200, 403]), ("admin", [200, 200, 200])]
)
def test_scopes(stack, scope, allowed):
    http = add_tenant(stack, [scope]).http
    answers = http.get("/v1/conversations"), http.put("/v1/tasks/private_task", json=TASK), http.get("/v1/usage")
    assert [answer.status_code for answer in answers] == allowed


def test_a_key_is_stored_hashed_and_revoking_it_ends_its_tokens_and_streams(stack):
    key = stack.cli("keys", "create", "--tenant", "acme", "--name", "crm").stdout.strip()
    api = Api(stack.url, key)
    assert api.get("/v1/key") == {"tenant": "acme", "name": "crm", "scopes": ["use"], "is_operator": False}
    assert key not in str(stack.sql("SELECT * FROM api_keys"))
    conversation = api.conversation("follow_up_email")
    browser = Api(stack.url, api.post(f"/v1/conversations/{conversation}/tokens")["token"])
    [key_id] = [line.split()[0] for line in stack.cli("keys", "list").stdout.splitlines() if " acme " in line]

    with api.events(conversation) as stream, pytest.raises(EOFError):
        assert stack.cli("keys", "revoke", key_id).returncode == 0
        stream.until_end()
    for principal in (api, browser):
        wait_until(
            lambda principal=principal: principal.http.get(f"/v1/conversations/{conversation}").status_code == 401
        )


async def test_the_operators_key_is_read_as_a_header_can_carry_it():
    assert (await Credentials(Settings(api_key="from a file\n"), None).principal("from a file")).tenant == "default"
    with pytest.raises(Refused, match="unauthorized"):
        await Credentials(Settings(api_key=" "), None).principal("")
    with pytest.raises(ErrandryError, match="ERRANDRY_API_KEY"):
        Credentials(Settings(api_key="clé"), None)


def test_deleting_a_user_goes_by_the_exact_id(stack):
    api, ids = add_tenant(stack), ["sam", "sam\n", "sam\nlee", "sam/", "a/b"]
    for user_id in ids:
        api.conversation("follow_up_email", user={"id": user_id})
    while ids:
        exported = api.http.get("/v1/users/export", params={"user_id": ids[-1]}).text.splitlines()
        assert [json.loads(line)["data"].get("user", {}).get("id") for line in exported] == [ids[-1], None]
        assert api.http.delete(f"/v1/users/{quote(ids.pop(), safe='')}").json()["deleted"] == 1
        assert [each["user"]["id"] for each in api.get("/v1/conversations")["items"]] == ids[::-1]


@pytest.fixture(scope="module")
def lone_gateway(new_stack):
    no_workers = dict.fromkeys(("llm", "parser", "tools", "upkeep"), 0)
    with new_stack(model=None, config='cors_origins = ["https://app.example"]', roles=no_workers) as stack:
        yield stack


def test_cors_is_a_setting(lone_gateway):
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,idempotency-key"}
    allowed, other = (
        lone_gateway.http.options("/v1/conversations", headers=asked | {"Origin": origin}).headers
        for origin in ("https://app.example", "https://other.example")
    )
    assert allowed["access-control-allow-origin"] == "https://app.example"
    assert "access-control-allow-origin" not in other


def test_a_gateway_with_no_model_of_its_own_warns_only_of_unknown_ones(lone_gateway):
    default, [unknown] = (
        lone_gateway.http.put("/v1/tasks/private_task", json=TASK | {"model": model}).json()["warnings"]
        for model in ("default", "big")
    )
    assert default == []
    assert "no model named 'big'" in unknown
