"""A request that would reach the wrong person's data, or lose a part of itself, is refused."""

import pytest

from tests.support.api import Api
from tests.support.routes import BODIES
from tests.support.scripts import question, trigger

OPENING = {"user": {"id": "ana", "name": "Ana"}, "inputs": {"notes": "Tea"}, "metadata": {"plan": 1}}


@pytest.mark.parametrize(
    "other",
    [
        {"user": {"id": "bo"}},
        {"user": {"id": "ana", "company_knowledge": "New"}},
        {"inputs": {"notes": "Coffee"}},
        {"metadata": {"plan": True}},
        {"metadata": {"plan": 1, "more": 2}},
    ],
)
def test_a_second_push_that_describes_another_conversation_gets_409(stack, other):
    stack.model.on(text := trigger(), question("When?"))
    push = {"task": "meeting_recap", "external_id": text, "text": text}
    conversation = stack.post("/v1/messages", push | OPENING)["conversation_id"]

    refused = stack.http.post("/v1/messages", json=push | other)
    assert (refused.status_code, refused.json()["code"]) == (409, "conversation_mismatch")
    for same in (OPENING, {"user": {"id": "ana"}}, {}):
        assert stack.post("/v1/messages", push | same)["conversation_id"] == conversation
    assert len(stack.get("/v1/turns", conversation_id=conversation)["items"]) == 4


def test_every_route_refuses_an_unknown_query_parameter(stack):
    paths = stack.get("/openapi.json")["paths"]
    routes = [(path, method, spec["operationId"]) for path in paths for method, spec in paths[path].items()]
    for path, method, name in routes:
        if path.startswith("/v1/"):
            url = path.replace("{", "").replace("}", "")
            refused = stack.http.request(method, url, params={"customer": "x"}, json=BODIES.get(name))
            status = 400 if paths[path][method]["tags"] == ["openai"] else 422
            assert (refused.status_code, "'customer'" in refused.text) == (status, True), name


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("externalid=x", "Did you mean 'external_id'?"),
        ("limt=1", "Did you mean 'limit'?"),
        ("user_id=a&user_id=b", "given twice"),
    ],
)
def test_a_filter_that_would_be_ignored_is_named(stack, query, words):
    assert words in stack.http.get(f"/v1/conversations?{query}").json()["detail"]


@pytest.mark.parametrize("name", ["external_id", "user_id", "task"])
def test_an_empty_filter_matches_nobody(stack, name):
    stack.conversation("meeting_recap")
    assert stack.get("/v1/conversations", **{name: ""})["items"] == []


def test_a_user_cannot_use_up_the_backends_idempotency_key(stack):
    stack.model.on(text := trigger(), question("When?"))
    path = f"/v1/conversations/{stack.conversation('meeting_recap')}"
    browser = Api(stack.url, stack.post(f"{path}/tokens")["token"])
    request = {"json": {"text": text}, "headers": {"Idempotency-Key": "comment-1"}}
    first, again, backends = (api.http.post(f"{path}/messages", **request).json() for api in (browser, browser, stack))
    assert first["turn_id"] == again["turn_id"] != backends["turn_id"]
