"""What logs, traces, metrics and Flower tell of the same few turns, and what they leave out."""

import json
import secrets
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from errandry.runtime import tracing
from errandry.runtime.roles import ROLES
from errandry.testing import Refusal
from tests.support.flower import flower_client
from tests.support.recorder import Answer, Recorder
from tests.support.scripts import draft, proposal
from tests.support.tenants import add_tenant
from tests.support.waiting import wait_until

PRIVATE = f"private{secrets.token_hex(4)}"
"""Appears in every text from users, models and tools here, and is also the tool's secret."""
TRACE, CALLERS_SPAN = secrets.token_hex(16), secrets.token_hex(8)


@pytest.fixture(scope="module")
def receiver():
    with Recorder() as server:
        server.on("/v1/traces", Answer(b""))
        yield server


@pytest.fixture(scope="module")
def watched(new_stack, receiver):
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url,
        "OTEL_BSP_SCHEDULE_DELAY": "50",
        "OTEL_RESOURCE_ATTRIBUTES": "deployment.environment.name=tests",
        "ERRANDRY_LOG_LEVEL": "DEBUG",
        "ERRANDRY_LLM_API_KEY": secrets.token_hex(20),
    }
    with new_stack(env=env, roles={"flower": 1}) as stack:
        yield stack


@pytest.fixture(scope="module")
def flower(watched):
    with flower_client(watched) as client:
        yield client


@pytest.fixture(scope="module")
def story(watched, flower, receiver):
    """A tool call that is approved and leads to a draft, a turn that the model refuses, and one past repair."""
    stack, api = watched, add_tenant(watched, name="acme-corp")
    url = receiver.on("/book", Answer(f"Booked for {PRIVATE}"))
    tool = stack.add_tool(url=f"{url}?key={PRIVATE}", headers={"X-Key": PRIVATE})
    task = stack.add_task(tools=[{"tool_name": tool, "usage_description": "Book"}])
    conversation = api.conversation(task, user={"id": PRIVATE, "name": PRIVATE}, metadata={"note": PRIVATE})
    stack.model.on(f"book {PRIVATE}", proposal(tool, guest=PRIVATE), draft(PRIVATE, f"Dear {PRIVATE}"))
    stack.model.on(f"refuse {PRIVATE}", Refusal(400, f"I will not read {PRIVATE}"))
    stack.model.on(f"garble {PRIVATE}", proposal(PRIVATE))
    path, headers = f"/v1/conversations/{conversation}", {"traceparent": f"00-{TRACE}-{CALLERS_SPAN}-01"}
    sent = api.http.post(f"{path}/messages", json={"text": f"book {PRIVATE}"}, headers=headers)
    proposing = api.wait_turn(sent.json()["turn_id"])
    drafting = api.wait_turn(api.decide(proposing["approval"]["id"])["next_turn_id"])
    assert drafting["outcome"] == "draft"
    token = api.post(f"{path}/tokens", {"access": "read"})["token"]
    with httpx.stream("GET", f"{api.url}{path}/events", params={"token": token}, trust_env=False) as events:
        assert events.status_code == 200
    api.get("/v1/conversations", user_id=PRIVATE)
    assert api.http.post(f"{path}/messages", json={"text": [PRIVATE]}).status_code == 422
    refused, garbled = (api.say(conversation, f"{verb} {PRIVATE}") for verb in ("refuse", "garble"))
    assert PRIVATE in refused["error"]["detail"] and PRIVATE in garbled["error"]["detail"]
    link = proposing["approval"]["url"]
    pressed = [
        httpx.post(url, data={"decision": "deny"}, trust_env=False) for url in (link, link.replace("/c/", "/ai/c/"))
    ]
    assert [answer.status_code for answer in pressed] == [409, 404]
    passwords = [urlsplit(url).password for url in (stack.database_url, stack.redis_url)]
    hidden = [PRIVATE, link.rpartition("/")[2], token, api.key, stack.key, *passwords]
    hidden += [stack.env["ERRANDRY_FLOWER_PASSWORD"], stack.env["ERRANDRY_LLM_API_KEY"]]
    turns = {"proposing": proposing, "drafting": drafting, "refused": refused, "garbled": garbled}
    return SimpleNamespace(conversation=conversation, task=task, tool=tool, hidden=hidden, **turns)


def leaks(story, text):
    return [secret for secret in story.hidden if secret in text]


def spans(receiver):
    return [
        SimpleNamespace(raw=span, name=span.name, resource=_values(batch.resource), attributes=_values(span))
        for request in receiver.at("/v1/traces")
        for batch in ExportTraceServiceRequest.FromString(request.body).resource_spans
        for scope in batch.scope_spans
        for span in scope.spans
    ]


def _values(item):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in item.attributes}


def test_logs_are_json_lines_that_name_their_turn_and_hold_no_content(watched, story):
    def lines_of(role, turn_id):
        return [line for line in map(json.loads, watched[role].output.splitlines()) if line.get("turn") == turn_id]

    [completed] = wait_until(lambda: lines_of("parser", story.drafting["id"]))
    [called] = wait_until(lambda: lines_of("tools", story.drafting["id"]))
    [failed] = lines_of("llm", story.refused["id"])
    for line in (completed, called, failed):
        assert (line["tenant"], line["conversation"]) == ("acme-corp", story.conversation)
    assert (completed["attempt"], completed["trace"]) == (1, TRACE)
    assert called["approval"] == story.proposing["approval"]["id"]
    assert story.refused["error"]["code"] in failed["message"]
    assert [line["attempt"] for line in lines_of("parser", story.garbled["id"])] == [1, 2]
    for role in ("gateway", *ROLES):
        assert {json.loads(line)["role"] for line in watched[role].output.splitlines()} == {role}
    assert not leaks(story, watched.logs(10_000))


def test_one_trace_runs_from_the_post_through_llm_parser_and_tool(receiver, story):
    def whole():
        found = [span for span in spans(receiver) if span.raw.trace_id.hex() == TRACE]
        return len(found) >= 8 and sorted(found, key=lambda span: span.raw.start_time_unix_nano)

    trace = wait_until(whole)
    names = {span.raw.span_id.hex(): span.name for span in trace} | {CALLERS_SPAN: "the caller"}
    post = "POST /v1/conversations/{conversation_id}/messages"
    turn = [("llm", "invoke_agent", post), ("llm", "chat scripted", "invoke_agent"), ("parser", "commit_reply", post)]
    assert [
        (span.resource["service.name"].removeprefix("errandry-"), span.name, names[span.raw.parent_span_id.hex()])
        for span in trace
    ] == [("gateway", post, "the caller"), *turn, ("tools", f"execute_tool {story.tool}", post), *turn]
    _, agent, chat, _, tool, *_ = trace
    assert agent.attributes["gen_ai.agent.name"] == story.task
    assert agent.attributes["errandry.turn"] == story.proposing["id"]
    assert (chat.attributes["gen_ai.operation.name"], chat.attributes["gen_ai.request.model"]) == ("chat", "scripted")
    for name in ("input_tokens", "output_tokens"):
        assert chat.attributes[f"gen_ai.usage.{name}"] == story.proposing["usage"][name]
    assert tool.attributes["gen_ai.tool.call.id"] == story.proposing["approval"]["id"]
    assert tool.resource["deployment.environment.name"] == "tests"
    assert all(span.raw.status.code != Status.STATUS_CODE_ERROR for span in trace)


def test_failed_spans_have_their_code_and_no_span_holds_content(receiver, story):
    def failures(turn):
        return [
            span.attributes["error.type"]
            for span in spans(receiver)
            if span.attributes.get("errandry.turn") == turn["id"] and span.raw.status.code == Status.STATUS_CODE_ERROR
        ]

    for turn in (story.refused, story.garbled):
        wait_until(lambda turn=turn: failures(turn) == 2 * [turn["error"]["code"]])
    assert not leaks(story, "".join(request.body.decode("latin-1") for request in receiver.at("/v1/traces")))


@pytest.mark.parametrize(
    ("variables", "warning"),
    [
        ({"OTEL_SDK_DISABLED": "TRUE"}, ""),
        ({"OTEL_TRACES_EXPORTER": "none"}, ""),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "http/protobuf"),
        ({"OTEL_BSP_MAX_QUEUE_SIZE": "-1"}, "Fix the OTEL_* variables"),
    ],
)
def test_tracing_stays_off_if_it_is_told_to_or_cannot_work(monkeypatch, caplog, recorder, variables, warning):
    for name, value in (variables | {"OTEL_EXPORTER_OTLP_ENDPOINT": recorder.url}).items():
        monkeypatch.setenv(name, value)
    tracing.configure("llm")
    assert tracing.provider is None
    assert warning in caplog.text and bool(warning) == bool(caplog.text)


def test_metrics_name_no_tenant_and_hold_no_content(watched, story):
    text = watched.http.get("/metrics").text
    assert f'errandry_failures_total{{code="{story.garbled["error"]["code"]}"}} 1.0' in text
    assert "acme-corp" not in text and story.task not in text and not leaks(story, text)


def test_flower_needs_its_password(watched, flower):
    for path in ("/", "/tasks", "/broker", "/api/workers", "/api/tasks", "/api/queues/length", "/metrics"):
        assert flower.get(path).status_code == 200
        for auth in (None, ("errandry", "wrong"), ("errandry", watched.key)):
            assert flower.get(path, auth=auth).status_code == 401


def test_flower_answers_nothing_but_its_health_check_without_the_password(flower):
    for path in ("/metrics", "/logout", "/login", "/static/js/flower.js", "/favicon.ico", "/nowhere", "/healthcheck/"):
        for method in ("GET", "HEAD", "POST", "OPTIONS"):
            refused = flower.request(method, path, auth=None)
            assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, 'Basic realm="flower"'), path
    assert flower.get("/healthcheck", auth=None).text == "OK"
    assert flower.get("/static/js/flower.js").status_code == 200


def test_flower_shows_each_turns_tasks_and_its_failure(flower, story):
    def tasks_of(turn):
        found = flower.get("/api/tasks", params={"search": f"kwargs:turn={turn['id']} kwargs:tenant=acme-corp"}).json()
        assert all(story.task in task["kwargs"] for task in found.values())
        return {(task["name"], task["state"], task["exception"] or task["result"]) for task in found.values()}

    def failure(role, turn):
        return role, "FAILURE", f"WorkFailed('{turn['error']['code']}')"

    written = "llm", "SUCCESS", "'passed to the parser'"
    drafted = {("tools", "SUCCESS", "'succeeded'"), written, ("parser", "SUCCESS", "'completed: draft'")}
    wait_until(lambda: tasks_of(story.drafting) == drafted)
    dropped = "parser", "REVOKED", "stopped before its end"
    wait_until(lambda: tasks_of(story.refused) == {failure("llm", story.refused), dropped})
    tries = {(role, "RETRY", "unknown_tool") for role in ("llm", "parser")}
    wait_until(
        lambda: tasks_of(story.garbled) == {*tries, failure("llm", story.garbled), failure("parser", story.garbled)}
    )
    query = {"draw": 1, "start": 0, "length": 9, "order[0][column]": 0, "columns[0][data]": "name"}
    query["search[value]"] = f"state:FAILURE {story.refused['id']}"
    [row] = flower.get("/tasks/datatable", params=query).json()["data"]
    shown = f"acme-corp / {story.task}", story.refused["id"], story.refused["error"]["code"]
    assert (row["args"], row["kwargs"], row["result"]) == shown
    pages = ["/", "/broker", "/metrics", "/api/tasks", "/api/workers?refresh=1"]
    pages += [f"/task/{task_id}" for task_id in flower.get("/api/tasks").json()]
    pages += [f"/worker/{name}" for name in flower.get("/api/workers").json()]
    assert {page: leaks(story, flower.get(page).raise_for_status().text) for page in pages} == {
        page: [] for page in pages
    }


def test_flower_shows_every_role_and_the_queue_of_one_that_is_away(watched, flower, story):
    workers = flower.get("/api/workers").json()
    assert sorted(queue["name"] for worker in workers.values() for queue in worker["active_queues"]) == sorted(ROLES)
    watched["llm"].stop()
    for _ in range(3):
        watched.send(watched.conversation(story.task), "Anybody there?")

    def lengths():
        return {queue["name"]: queue["messages"] for queue in flower.get("/api/queues/length").json()["active_queues"]}

    wait_until(lambda: lengths() == {"llm": 3, "parser": 0, "tools": 0, "files": 0, "upkeep": 0})
