"""Requests whose size or cost a caller chooses."""

import json

import pytest

from errandry.store.pages import PAGE_BYTES
from errandry_services.gateway.parsing import MAX_VALUES
from tests.support.scripts import proposal

TASK = {"name_for_system": "costly", "definition_for_system": "A note", "final_instruction": "Write it"}


def test_a_body_is_refused_before_it_is_parsed(stack):
    conversation = stack.conversation("meeting_recap")
    token = stack.post(f"/v1/conversations/{conversation}/tokens", {"access": "read"})["token"]
    path, broken = f"/v1/conversations/{conversation}/messages", "[" + "[1,2]," * (MAX_VALUES // 3 + 1) + "no JSON"
    assert stack.http.post(path, content=broken, headers={"Authorization": f"Bearer {token}"}).status_code == 403
    for encoding in ("utf-8", "utf-16"):
        response = stack.http.post(path, content=broken.encode(encoding))
        assert (response.status_code, response.json()["code"]) == (413, "body_too_large")
        assert "more than 50,000 JSON values" in response.json()["detail"]


def test_a_large_body_is_read_like_a_small_one(stack):
    path = f"/v1/conversations/{stack.conversation('meeting_recap')}/drafts"
    body = {"base_version": 0, "text": '\\",[{' * 19_000}
    first, again = (
        stack.http.post(path, content=json.dumps(body, indent=indent), headers={"Idempotency-Key": "one"})
        for indent in (None, 1)
    )
    assert first.json()["text"] == body["text"]
    assert again.json() == first.json()
    few, many = (
        stack.http.post(path, json={"base_version": 1, "text": 7} | {f"key{n}": n for n in range(count)}).json()
        for count in (60, 6000)
    )
    assert many["code"] == few["code"] == "invalid_request"
    assert many["detail"].split("\n")[:50] == few["detail"].split("\n")[:50]


@pytest.fixture(scope="module")
def long_conversation(stack):
    """Its export is larger than `limits.body_bytes`."""
    drafts = [{"version": number, "text": f"{number} " + "word " * 19_000} for number in range(1, 111)]
    messages = [{"role": "user", "text": str(number)} for number in range(450)]
    document = {"task": "meeting_recap", "messages": messages, "drafts": drafts}
    return f"/v1/conversations/{stack.post('/v1/conversations/import', document)['id']}"


def test_a_page_ends_at_its_size_and_the_next_goes_on(stack, long_conversation):
    versions, after = [], ""
    while after is not None:
        response = stack.http.get(f"{long_conversation}/drafts", params={"limit": 1000, "after": after})
        assert len(response.content) < PAGE_BYTES + 100_000
        versions += [draft["version"] for draft in response.json()["items"]]
        after = response.json()["next"]
    assert versions == list(range(1, 111))


def test_an_export_of_any_size_is_streamed_and_can_be_imported(stack, long_conversation):
    exported = stack.http.get(f"{long_conversation}/export")
    assert exported.headers["transfer-encoding"] == "chunked"
    assert len(exported.content) > 10_000_000
    assert [message["text"] for message in exported.json()["messages"]] == list(map(str, range(450)))
    copy = stack.http.post("/v1/conversations/import", content=exported.content).json()["id"]
    assert stack.get(f"/v1/conversations/{copy}/export") == exported.json()
    assert stack.sql("SELECT id FROM files WHERE name = 'import' AND status = 'uploading'") == []


def test_a_task_whose_check_passes_its_budget_is_refused(stack):
    nodes = {name: {"type": "message", "text": "Hello"} for name in ("init", "end")}
    edges = [{"from": "init", "to": "end", "regex": f"(?i){number}" + "[\x01-\uffff]" * 90} for number in range(100)]
    response = stack.http.put("/v1/tasks/costly", json=TASK | {"tree": {"nodes": nodes, "edges": edges}})
    assert (response.status_code, response.json()["code"]) == (422, "invalid_task")
    assert "more than 2 s" in response.json()["detail"]


def test_a_runaway_pattern_refuses_an_edit_and_a_proposal(stack):
    schema = {"type": "object", "properties": {"code": {"type": "string", "pattern": "^(a|aa)+$"}}}
    tool, near_miss = stack.add_tool(kind="caller", parameters=schema), "a" * 60 + "!"
    stack.model.on(tool, proposal(tool, code="a"), proposal(tool, code=near_miss))
    conversation = stack.conversation(stack.add_task(tools=[{"tool_name": tool}]))
    path = f"/v1/approvals/{stack.say(conversation, 'Go')['approval']['id']}/decision"
    edit = stack.http.post(path, json={"decision": "approve", "arguments": {"code": near_miss}})
    assert "takes too long" in edit.json()["detail"]
    assert "takes too long" in stack.say(conversation, "Again")["error"]["detail"]
