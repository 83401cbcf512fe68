"""A request for every route of the API."""

TASK = {"name_for_system": "private_task", "definition_for_system": "hush-hush", "final_instruction": "Write"}
OTHER_TEXT = "{name_for_system: another, definition_for_system: other, final_instruction: Write}"
CASE = "- {id: first, messages: [{role: user, text: hello}], expect: {outcome: draft}}"
BODIES = {
    "send_message": {"text": "hello"},
    "push_message": {"text": "hello", "task": "private_task", "external_id": "ticket-1"},
    "create_conversation": {"task": "private_task"},
    "edit_draft": {"base_version": 1, "text": "defaced"},
    "restore_draft": {"version": 1},
    "decide_approval": {"decision": "approve"},
    "rate_turn": {"rating": "up"},
    "update_conversation": {"paused": True},
    "post_result": {"status": "succeeded"},
    "import_conversation": {"task": "private_task", "messages": []},
    "create_task": TASK | {"name_for_system": "another", "definition_for_system": "other"},
    "save_task": TASK | {"definition_for_system": "other"},
    "push_tasks": {"tasks": [TASK | {"name_for_system": "pushed", "definition_for_system": "other"}]},
    "check_task": {"text": OTHER_TEXT},
    "start_trial": {"text": OTHER_TEXT},
    "save_task_text": {"text": OTHER_TEXT.replace("another", "private_task"), "base_revision": None},
    "create_case": {"text": CASE},
    "update_case": {"base_revision": 1, "text": CASE},
    "start_case_run": {},
    "roll_back_task": {"version": "0"},
    "create_schedule": {"task": "private_task", "message": {"text": "hello"}, "cron": "0 0 29 2 *", "timezone": "UTC"},
    "create_webhook": {"url": "http://localhost:9/", "types": ["tool.settled"]},
    "search_knowledge": {"query": "hush-hush"},
    "complete_chat": {"model": "private_task", "messages": [{"role": "user", "content": "hello"}]},
    "run_agent": {"threadId": "ticket-1", "runId": "1", "messages": [{"id": "1", "role": "user", "content": "hello"}]},
}
_SAVING = ("save_task", "save_task_text", "put_document")


def walk(stack, api, ids):
    """Calls every route of the OpenAPI document under /v1, those that save a task or a document last."""
    paths = stack.get("/openapi.json")["paths"]
    routes = [(path, method, spec["operationId"]) for path in paths for method, spec in paths[path].items()]
    for path, method, name in sorted(routes, key=lambda route: route[2] in _SAVING):
        if path.startswith("/v1/"):
            body = {"files": {"file": ("a.txt", b"hello")}} if name == "upload_file" else {"json": BODIES.get(name)}
            query = {"user_id": ids["user_id"]} if path in ("/v1/users", "/v1/users/export") else None
            with api.http.stream(method, path.format(**ids), params=query, **body) as response:
                streams = response.headers.get("content-type", "").startswith("text/event-stream")
                yield path, name, response.status_code, "" if streams else response.read().decode()
