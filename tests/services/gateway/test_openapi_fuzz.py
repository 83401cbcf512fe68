"""Schemathesis sends valid and invalid requests to every operation: no 5xx, and each answer fits its schema."""

import json
import uuid
from collections import Counter

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from errandry.testing import Refusal, ScriptedModel
from tests.support.attachments import put_document, upload
from tests.support.paths import ROOT
from tests.support.recorder import Answer
from tests.support.routes import BODIES, CASE
from tests.support.scripts import draft, proposal

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
CONFIG = {"max-stream-events": 1, "max-redirects": 0, "request-timeout": 60}
EXAMPLES, EXAMPLES_WITH_BODY = 20, 40
TASK_SCHEMA = ROOT / "docs" / "task.schema.json"


class Things:
    """Things that exist. A made-up id would stop at 404, before most of the code."""

    def __init__(self, stack, recorder):
        self.stack, self.hook_url = stack, recorder.url + "/hook"
        self.asked = Counter()
        tool = stack.add_tool(url=recorder.on("/tool", Answer(status=500)))
        self.task = stack.add_task(tools=[{"tool_name": tool, "usage_description": "When asked"}])
        stack.model.on("Use the tool", lambda call: draft("A", "B") if "called" in call.text else proposal(tool))
        stack.model.on("Please fail", Refusal(401))
        self._ids = {}

    def for_operation(self, label):
        """Each operation has its own, so that none deletes or uses up another's."""
        if label not in self._ids:
            self._ids[label] = self._make(label)
        return self._ids[label]

    def _make(self, label):
        stack, ids = self.stack, {"task": self.task, "name": self.task, "model": self.task, "user_id": uuid.uuid4().hex}
        if "case" in label or ("/v1/tasks/" in label and not label.startswith("GET")):
            document = stack.get(f"/v1/tasks/{self.task}")["document"] | {"name_for_system": f"t{uuid.uuid4().hex}"}
            ids["name"] = stack.post("/v1/tasks", document)["name"]
        if "case" in label:
            ids["case_id"] = stack.post(f"/v1/tasks/{ids['name']}/cases", {"text": CASE})["id"]
        if "{case_run_id}" in label:
            ids["case_run_id"] = stack.post(f"/v1/tasks/{ids['name']}/case-runs", {})["id"]
        if "{file_id}" in label:
            ids["file_id"] = upload(stack, "notes.txt", b"Hello")["id"]
        if "{collection}" in label:
            ids["collection"] = put_document(stack, f"c{uuid.uuid4().hex}", ids["name"], b"Hello")["collection"]
        if "{schedule_id}" in label:
            ids["schedule_id"] = stack.post("/v1/schedules", BODIES["create_schedule"] | {"task": self.task})["id"]
        if "{webhook_id}" in label:
            for old in stack.get("/v1/webhooks")["items"]:
                stack.http.delete(f"/v1/webhooks/{old['id']}")
            ids["webhook_id"] = stack.post("/v1/webhooks", {"url": self.hook_url})["id"]
        if "_id}" in label:
            ids["conversation_id"] = stack.conversation(self.task, user={"id": ids["user_id"]})
            turn = stack.say(ids["conversation_id"], "Please fail" if label.endswith("/retry") else "Use the tool")
            ids |= {"turn_id": turn["id"], "approval_id": turn["approval"] and turn["approval"]["id"]}
            if label.startswith("GET") or label.endswith(("/result", "/restore")):
                stack.wait_turn(stack.decide(ids["approval_id"])["next_turn_id"])
        if "{delivery_id}" in label:
            ids["delivery_id"] = stack.get(f"/v1/webhooks/{ids['webhook_id']}/deliveries")["items"][0]["id"]
        return ids

    def aim(self, case):
        """Three requests in four name things that exist. Every webhook's URL is the recorder's."""
        label, body = case.operation.label, case.body if isinstance(case.body, dict) else {}
        if label == "POST /v1/webhooks" and isinstance(body.get("url"), str):
            case.body = body | {"url": self.hook_url}
        if "prune" in body:  # It would delete the other operations' tasks.
            body = case.body = body | {"prune": False}
        self.asked[label] += 1
        if self.asked[label] % 4 == 0:
            return
        ids = self.for_operation(label)
        case.path_parameters = {name: ids[name] for name in case.path_parameters}
        if case.headers.get("Idempotency-Key"):
            case.headers["Idempotency-Key"] += str(self.asked[label])
        if self.asked[label] % 4 == 1 and (valid := self._valid_body(case.operation, ids)) is not None:
            case.body, case.media_type, case.query = valid, "application/json", {}
            case.headers.clear()
            return
        if body and self.asked[label] % 2:
            body = case.body = body | self._beyond_the_schema(label, ids)
        for name in body.keys() & {"task", "model"}:
            case.body = body | {name: self.task}
        if "name_for_system" in body and case.method == "PUT":
            case.body = body | {"name_for_system": ids["name"]}

    def _valid_body(self, operation, ids):
        """For the operations that chance seldom satisfies. Hypothesis varies its inputs in spite of the seed."""
        name, task = operation.definition.raw["operationId"], ids["name"]
        match name:
            case "save_task_text":
                saved = self.stack.get(f"/v1/tasks/{task}/text")
                return {"text": saved["text"], "base_revision": saved["revision"]}
            case "roll_back_task":
                return {"version": self.stack.get(f"/v1/tasks/{task}")["version"]}
            case "create_case":
                return {"text": CASE.replace("first", uuid.uuid4().hex[:8] + "x")}
            case "create_task":
                return BODIES[name] | {"name_for_system": f"t{uuid.uuid4().hex}"}
            case "create_schedule" | "complete_chat" | "import_conversation" | "push_message" | "save_task":
                return json.loads(json.dumps(BODIES[name]).replace("private_task", task))
            case "push_tasks" | "restore_draft" | "start_case_run" | "start_trial" | "update_case":
                return BODIES[name]
            case "check_task" | "post_result" | "run_agent" | "send_message":
                return BODIES[name]

    def _beyond_the_schema(self, label, ids):
        """Fields that meet the rules which no schema can state, and which chance seldom meets."""
        if label.endswith("/messages"):
            return {"text": "Hello", "action": None}
        if label.endswith("/drafts"):
            draft = self.stack.get(f"/v1/conversations/{ids['conversation_id']}")["draft"]
            return {"text": "Mine", "base_version": draft["version"] if draft else 0}
        if label.endswith("/import"):
            return {"task": self.task, "user": None, "inputs": {}, "language": None, "drafts": []}
        return {}


def with_real_bodies(document):
    """Three bodies are documented as any object. They get their real schemas, so that some are valid."""
    task = json.loads(TASK_SCHEMA.read_text(encoding="utf-8").replace("#/$defs/", "#/components/schemas/TaskFile"))
    document["components"]["schemas"] |= {f"TaskFile{name}": part for name, part in task.pop("$defs").items()}
    for path, method, body in [
        ("/v1/tasks", "post", task),
        ("/v1/tasks/{name}", "put", task),
        ("/v1/conversations/import", "post", {"$ref": "#/components/schemas/Transcript"}),
    ]:
        document["paths"][path][method]["requestBody"]["content"]["application/json"]["schema"] = body
    return document


def fuzz(operation, things):
    statuses = Counter()
    takes_body = bool(list(operation.body))

    @seed(1)
    @settings(
        max_examples=EXAMPLES_WITH_BODY if takes_body else EXAMPLES,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]))
    def send(case):
        things.aim(case)
        response = case.call(headers={"Authorization": f"Bearer {things.stack.key}"})
        statuses[response.status_code] += 1
        case.validate_response(response, checks=CHECKS)

    send()
    assert min(statuses) < 300, f"It was only ever refused: {statuses}"


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_every_answer_fits_the_spec(new_stack, recorder, subtests):
    """The stack has no upkeep worker, so no webhook is ever sent."""
    allowed = 'webhook_networks = ["127.0.0.1/32"]'
    with ScriptedModel(draft("A", "B")) as model, new_stack(model=model, roles={"upkeep": 0}, config=allowed) as stack:
        config = schemathesis.Config.from_dict(CONFIG | {"base-url": stack.url})
        spec = schemathesis.openapi.from_dict(with_real_bodies(stack.get("/openapi.json")), config=config)
        things = Things(stack, recorder)
        for found in spec.get_all_operations():
            with subtests.test(found.ok().label):
                fuzz(found.ok(), things)
