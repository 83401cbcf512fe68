"""An id in a body, a query or a header opens nothing of another's. The walks of the routes try those in paths."""

import pytest

from tests.support.api import Api
from tests.support.attachments import upload
from tests.support.routes import BODIES
from tests.support.tenants import add_tenant

TREE = {"nodes": {"init": {"type": "question", "text": "Who?"}}}
TASK = {"name_for_system": "note", "definition_for_system": "A note", "tree": TREE}


@pytest.mark.parametrize("stranger", ["tenant", "token"])
def test_a_stranger_gets_nothing_by_naming_an_id(stack, stranger):
    owner = add_tenant(stack)
    owner.post("/v1/tasks", TASK)
    secret, file_id = owner.conversation("note", user={"id": "ana"}), upload(owner, "a.txt", b"hush-hush")["id"]
    owner.send(secret, "hush-hush", reply=False)
    turn_id = owner.say(secret, "hush-hush")["id"]
    schedule = {name: BODIES["create_schedule"][name] for name in ("cron", "timezone")} | {"conversation_id": secret}
    owner.post("/v1/schedules", schedule | {"message": {"text": "hush-hush"}})
    before = owner.get(f"/v1/conversations/{secret}/export")
    if stranger == "tenant":
        (api := add_tenant(stack)).post("/v1/tasks", TASK)
        own = api.conversation("note")
    else:
        own = owner.conversation("note", user={"id": "ana"})
        api = Api(stack.url, owner.post(f"/v1/conversations/{own}/tokens")["token"])

    attached = {"role": "user", "text": "Hi", "attachments": [{"file_id": file_id}]}
    for path, body in [
        (f"/v1/conversations/{own}/messages", attached),
        ("/v1/schedules", schedule | {"message": {"text": "Hi"}}),
        ("/v1/tasks/note/cases", {"turn_id": turn_id}),
    ]:
        assert api.http.post(path, json=body).status_code in (403, 404), path

    for path in ("/v1/turns", "/v1/approvals", "/v1/schedules"):
        listed = api.http.get(path, params={"conversation_id": secret})
        assert listed.status_code == 403 or listed.json()["items"] == [], path

    said = [{"id": "1", "role": "user", "content": "Hi"}]
    chat = api.http.post(
        "/v1/chat/completions", json={"model": "note", "messages": said}, headers={"X-Conversation-Id": secret}
    )
    assert chat.status_code == 404 or chat.json()["errandry"]["conversation_id"] != secret
    run = api.http.post("/v1/ag-ui/note", json={"threadId": secret, "runId": "1", "messages": said})
    assert run.status_code in (200, 403, 404) and "hush-hush" not in run.text

    if stranger == "tenant":
        history = [attached | {"attachments": [{"id": file_id, "name": "a.txt"}]}]
        copy = api.post("/v1/conversations/import", {"task": "note", "messages": history})["id"]
        [message] = api.get(f"/v1/conversations/{copy}/messages")["items"]
        assert message["attachments"][0]["error"]["code"] == "file_missing"
    assert owner.get(f"/v1/conversations/{secret}/export")["messages"] == before["messages"]
    assert owner.get(f"/v1/files/{file_id}")["conversation_id"] is None
