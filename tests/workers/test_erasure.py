"""A user leaves a marker in every feature. Once they are deleted, no table, Redis key or file has it."""

import json
import os

import redis

from errandry.testing import Gate, Reply
from tests.support import documents
from tests.support.attachments import inline
from tests.support.chats import Chat
from tests.support.recorder import Answer
from tests.support.scripts import draft, facts, proposal
from tests.support.tenants import add_tenant
from tests.support.waiting import wait_until

NOTE = {"name_for_system": "note", "definition_for_system": "A note", "final_instruction": "Write it"}
RARELY = {"cron": "0 0 29 2 *", "timezone": "UTC"}
WITH_WORDS = {
    *(
        "approvals",
        "attempts",
        "case_results",
        "cases",
        "chat_requests",
        "conversation_tasks",
        "conversations",
        "drafts",
    ),
    *("events", "file_chunks", "files", "idempotency_keys", "messages", "passages", "schedules", "summaries", "turns"),
}


def use_everything(stack, recorder, mark):
    """Returns the tenant. Every request has an Idempotency-Key, so that its answer is stored too."""
    api, user, numbers = add_tenant(stack), {"id": mark, "name": mark}, iter(range(10_000))
    api.http.event_hooks["request"].append(lambda sent: sent.headers.update({"Idempotency-Key": str(next(numbers))}))
    tool = stack.add_tool(kind="caller", background=True, tenants=["*"])
    api.post("/v1/webhooks", {"url": recorder.on(f"/{api.tenant}", Answer())})
    asked = [{"info_name": "who", "description": "Who", "type": "text", "required": False}]
    api.post("/v1/tasks", NOTE | {"tools": [{"tool_name": tool}], "infos_to_extract": asked})
    api.post("/v1/tasks", NOTE | {"name_for_system": "other"})
    api.post("/v1/tasks", NOTE | {"name_for_system": "desk", "tasks": ["note", "other"]})
    api.post("/v1/tasks", NOTE | {"name_for_system": "thread", "summarize": True, "max_history_entries": 1})
    stack.model.on(said := f"Say {mark}", facts(who=mark) + draft(mark, mark))
    stack.model.on(f"Call {mark}", proposal(tool, text=mark), mark)
    stack.model.on_audio(note := documents.wav(0.13) + mark.encode(), f"I dictate a note. {said}")

    desk = api.conversation("desk", user=user, external_id=mark, metadata={"note": mark})
    api.say(desk, said, use_task="note")
    api.say(desk, said, use_task="other", attachments=[inline(f"{mark}.txt", mark), inline("note.wav", note)])
    talk = api.conversation("note", user=user)
    turn = api.say(talk, said)
    api.post(f"/v1/turns/{turn['id']}/feedback", {"rating": "down", "comment": mark})
    api.post(f"/v1/conversations/{talk}/drafts", {"base_version": 1, "text": mark})
    call = api.decide(api.say(talk, f"Call {mark}")["approval"]["id"], decided_by=mark, reason=mark)["id"]
    wait_until(lambda: api.get(f"/v1/approvals/{call}")["status"] == "running")
    api.wait_turn(api.post(f"/v1/approvals/{call}/result", {"status": "succeeded", "result": mark})["next_turn_id"])
    api.http.patch(f"/v1/conversations/{talk}", json={"paused": True}).raise_for_status()
    api.post("/v1/schedules", {"conversation_id": talk, "message": {"text": mark}, "cancel_on_reply": True, **RARELY})
    api.send(talk, mark, role="agent", metadata={"by": mark})
    api.send(talk, mark, reply=False)

    history = [{"role": "user", "text": "and so on " * 900 + said}] * 2
    api.post("/v1/conversations/import", {"task": "thread", "user": user, "messages": history})
    chat = Chat(api, "note", user=mark, extra_headers={"X-OpenWebUI-Chat-Id": f"{mark}-chat"})
    chat.say(said)
    chat.regenerate()
    tool_call = {"name": "other", "arguments": {"message": said}}
    headers = {"Accept": "application/json, text/event-stream", "X-User-Id": mark}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": tool_call}
    assert mark in api.http.post("/mcp", json=body, headers=headers).text
    run = {"threadId": mark, "runId": "1", "messages": [], "context": [{"description": "Page", "value": mark}]}
    api.http.post("/v1/ag-ui/desk", json=run).raise_for_status()

    trial = api.post("/v1/trials", {"text": json.dumps(NOTE), "user": user})["id"]
    for made in (turn, api.say(trial, said)):
        api.post("/v1/tasks/note/cases", {"turn_id": made["id"]})
    api.post("/v1/tasks/note/case-runs", {})
    wait_until(lambda: not stack.sql("SELECT 1 FROM jobs UNION SELECT 1 FROM deliveries WHERE status = 'pending'"))
    return api


def holders(stack, temporary, mark):
    """The tables, Redis keys, logs and temporary files that have `mark`."""
    found = set()
    for table in stack.sql("SELECT tablename AS name FROM pg_tables WHERE schemaname = 'public'"):
        if stack.sql(f"SELECT 1 FROM {table['name']} r WHERE r::text ~ %s", f"{mark}|{mark.encode().hex()}"):
            found.add(table["name"])
    with redis.Redis.from_url(stack.redis_url) as client:
        client.config_set("rdbcompression", "no")
        if any(mark.encode() in key + (client.dump(key) or b"") for key in client.scan_iter()):
            found.add("redis")
    files = (path for path in (*stack.folder.glob("*.log"), *temporary.rglob("*")) if path.is_file())
    return found | {path.name for path in files if mark.encode() in path.read_bytes()}


def test_deletion_and_retention_leave_nothing_of_a_user(new_stack, shared_model, recorder, tmp_path):
    config = f"""
        webhook_networks = ["127.0.0.1/32"]
        transcription = {{ base_url = "{shared_model.url}", model = "scripted" }}
    """
    with new_stack(config=config, env={"TMPDIR": str(tmp_path)}) as stack:
        api = use_everything(stack, recorder, mark := "quokkaone")
        api.post("/v1/schedules", {"task": "note", "user": {"id": mark}, "message": {"text": mark}, **RARELY})
        stack.model.on(f"Slowly {mark}", Reply(f"Dear {mark}, and so on. ", Gate()))
        with api.events(streaming := api.conversation("other", user={"id": mark})) as events:
            api.send(streaming, f"Slowly {mark}")
            events.until("message.delta")
        stack.model.on_audio(note := documents.wav(0.14) + mark.encode(), Reply(gate := Gate()))
        api.send(api.conversation("other", user={"id": mark}), attachments=[inline("note.wav", note)])
        gate.wait()
        stack["files"].kill()
        assert holders(stack, tmp_path, mark) == WITH_WORDS | {"redis", "file"}

        api.http.delete(f"/v1/users/{mark}").raise_for_status()
        for folder in tmp_path.iterdir():  # A new folder is spared, since its process may be about to lock it.
            os.utime(folder, (0, 0))
        stack.start("files")
        wait_until(lambda: not holders(stack, tmp_path, mark), "the last trace to go")

        use_everything(stack, recorder, mark := "quokkatwo")
        assert holders(stack, tmp_path, mark) == WITH_WORDS
        stack["upkeep"].kill()
        stack.start("upkeep", env={"ERRANDRY_RETENTION_DAYS": "0.0000001"})
        wait_until(lambda: not holders(stack, tmp_path, mark), "retention")
