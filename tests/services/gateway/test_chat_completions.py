"""OpenAI's protocol through its own clients: replies, parameters, files, and what breaks."""

import base64
import json
import os
import subprocess
from pathlib import Path

import openai
import pydantic
import pytest

from errandry.testing import Gate, Refusal, Reply
from tests.support.api import Api
from tests.support.chats import Chat, client_of
from tests.support.documents import photo, wav
from tests.support.needs import need_program
from tests.support.npm import installed
from tests.support.scripts import draft, question, trigger
from tests.support.tenants import add_tenant
from tests.support.waiting import wait_until

RETRY = {"x-stainless-retry-count": "1"}


def user(text):
    return [{"role": "user", "content": text}]


@pytest.fixture(scope="module")
def client(stack):
    return client_of(stack)


@pytest.mark.parametrize("stream", [False, True])
def test_a_question_and_a_draft_are_replies_in_one_conversation(stack, errand, stream):
    rule = stack.model.on(word := trigger(), question("For whom?"), "Here: " + draft("Dinner", "Ana, at eight."))
    chat = Chat(stack, errand.task, [{"role": "system", "content": "It is raining."}], stream=stream)
    assert chat.say(word) == "For whom?"
    first = chat.conversation_id
    assert chat.say("Ana") == "Here:\n\nDinner\n\nAna, at eight."
    assert chat.conversation_id == first
    assert chat.stored() == [("user", word), ("assistant", "For whom?"), ("user", "Ana"), ("assistant", "Here:")]
    assert "It is raining." in rule.requests[0].text


def test_text_streams_and_usage_is_the_turns(stack, errand, client):
    stack.model.on(
        word := trigger(), Reply("<ask_user_primary_info>For ", gate := Gate(), "whom?</ask_user_primary_info>")
    )
    chunks = []
    options = {"stream": True, "stream_options": {"include_usage": True}}
    with client.chat.completions.create(model=errand.task, messages=user(word), **options) as stream:
        for chunk in stream:
            chunks.append(chunk)
            if chunk.choices and chunk.choices[0].delta.content:
                gate.open()
    turn = stack.get(f"/v1/turns/{chunks[-2].errandry['turn_id']}")
    assert stream.response.headers["x-conversation-id"] == turn["conversation_id"]
    assert (chunks[-1].choices, chunks[-1].usage.prompt_tokens) == ([], turn["usage"]["input_tokens"])
    assert chunks[-1].usage.total_tokens == turn["usage"]["input_tokens"] + turn["usage"]["output_tokens"] > 0


def test_models_are_the_tasks_and_a_token_sees_only_its_own(stack, errand, client):
    assert {errand.task, "follow_up_email"} <= {model.id for model in client.models.list()}
    assert client.models.retrieve(errand.task).created > 1_700_000_000
    token = Api(stack.url, stack.post(f"/v1/conversations/{stack.conversation(errand.task)}/tokens")["token"])
    assert [model.id for model in client_of(token).models.list()] == [errand.task]
    for api in (stack, token):
        with pytest.raises(openai.NotFoundError) as refused:
            Chat(api, "follow_up_emial").say("Hi")
        assert (refused.value.code, refused.value.param) == ("model_not_found", "model")
        assert "GET /v1/models" in refused.value.message
        assert ("follow_up_email" in refused.value.message) == (api is stack)


@pytest.mark.parametrize(
    "parameters",
    [
        {"n": 2},
        {"stop": ["\n"]},
        {"logprobs": True},
        {"tool_choice": "required"},
        {"modalities": ["text", "audio"]},
        {"temprature": 1},
        {"response_format": {"type": "json_object"}},
        {"stream": "yes"},
        {"messages": []},
        {"messages": [{"role": "system", "content": "Hi"}]},
        {"messages": user([{"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}])},
    ],
)
def test_a_parameter_that_cannot_be_honoured_is_refused_by_name(stack, errand, client, parameters):
    with pytest.raises(openai.BadRequestError) as refused:
        client.chat.completions.create(
            model=errand.task, messages=user("Hi"), user=(who := trigger()), extra_body=parameters
        )
    assert (refused.value.param, refused.value.type) == (*parameters, "invalid_request_error")
    assert stack.get("/v1/conversations", user_id=who)["items"] == []


def test_harmless_parameters_are_ignored(stack, errand):
    stack.model.on(word := trigger(), question("For whom?"))
    tools = [{"type": "function", "function": {"name": "clock"}}]
    usual = {"temperature": 0.2, "max_tokens": 1, "n": 1, "stop": None, "tools": tools, "tool_choice": "auto"}
    assert Chat(stack, errand.task).say(word, **usual) == "For whom?"


def test_keys_scopes_and_limits_are_those_of_the_api(stack, errand):
    with pytest.raises(openai.AuthenticationError):
        Chat(Api(stack.url, "wrong"), errand.task).say("Hi")
    with pytest.raises(openai.PermissionDeniedError):
        Chat(add_tenant(stack, scopes=("tasks",)), errand.task).say("Hi")
    with pytest.raises(openai.BadRequestError, match="message_chars"):
        Chat(stack, errand.task).say("x" * 1_000_000)


def test_the_retry_of_a_refused_request_is_not_taken_for_that_of_an_answered_one(stack):
    tenant, task = add_tenant(stack, messages_per_minute=1), "follow_up_email"
    stack.model.on(word := trigger(), question("Who?"))
    assert Chat(tenant, task).say(word) == "Who?"
    for headers in ({}, RETRY):
        with pytest.raises(openai.RateLimitError) as refused:
            Chat(tenant, task).say(word, extra_headers=headers)
        assert int(refused.value.response.headers["retry-after"]) >= 1


def test_the_sdks_own_retry_after_a_time_out_makes_no_second_turn(stack, errand):
    rule = stack.model.on(word := trigger(), Reply(gate := Gate(), question("For whom?")))

    def on_request(request):
        if request.headers["x-stainless-retry-count"] != "0":
            gate.open()
            request.extensions["timeout"]["read"] = 120

    http = openai.DefaultHttpxClient(event_hooks={"request": [on_request]}, trust_env=False)
    client = client_of(stack, max_retries=1, timeout=openai.Timeout(120, read=0.2), http_client=http)
    answer = client.chat.completions.create(model=errand.task, messages=user(word), user=word)
    assert answer.choices[0].message.content == "For whom?"
    assert len(rule.requests) == len(stack.get("/v1/conversations", user_id=word)["items"]) == 1


@pytest.mark.parametrize("late", [{}, RETRY])
def test_a_try_that_a_stalled_gateway_reads_after_its_client_gave_up_makes_no_second_turn(stack, errand, late):
    stack.model.on(word := trigger(), question("For whom?"))
    chat = Chat(stack, errand.task, user=word)
    chat.say(word)
    chat.say("Ana", extra_headers=RETRY)
    overtaken = chat.messages[:-1]
    chat.say("And Bo")
    stack["gateway"].pause()
    try:
        with pytest.raises(openai.APITimeoutError):
            chat.client.chat.completions.create(**chat.parameters, messages=overtaken, extra_headers=late, timeout=0.1)
    finally:
        stack["gateway"].resume()
    chat.say("And Cy")
    assert len(stack.get("/v1/conversations", user_id=word)["items"]) == 1


@pytest.mark.parametrize("by_key", [False, True])
def test_a_retry_gets_the_same_reply_and_a_regeneration_another(stack, errand, by_key):
    rule = stack.model.on(word := trigger(), draft("One", "First"), draft("Two", "Second"))
    first, retry = ({"Idempotency-Key": word},) * 2 if by_key else ({}, RETRY)
    chat = Chat(stack, errand.task)
    assert chat.say(word, extra_headers=first) == "One\n\nFirst"
    ids = chat.ids
    assert chat.regenerate(extra_headers=retry) == "One\n\nFirst"
    assert (chat.ids, len(rule.requests)) == (ids, 1)
    assert chat.regenerate() == "Two\n\nSecond"


def test_a_failed_turn_is_an_error_that_is_not_retried(stack, errand):
    rule = stack.model.on(word := trigger(), Refusal(401))
    chat = Chat(stack, errand.task)
    chat.client = client_of(stack, max_retries=2)
    with pytest.raises(openai.InternalServerError) as failed:
        chat.say(word)
    assert (failed.value.code, failed.value.request.headers["x-stainless-retry-count"]) == ("model_unauthorized", "0")
    with pytest.raises(openai.APIError) as failed:
        chat.ask(stream=True, extra_headers=RETRY)
    assert (failed.value.code, len(rule.requests)) == ("model_unauthorized", 1)


def test_a_repair_is_hidden_before_any_text(stack, errand):
    stack.model.on(word := trigger(), "<execution></execution>", question("For whom?"))
    assert Chat(stack, errand.task, stream=True).say(word) == "For whom?"


def cut_reply(gate):
    return Reply("<ask_user_primary_info>For ", gate, cut=True)


def test_a_stream_that_breaks_after_text_ends_in_an_error(stack, errand, client):
    stack.model.on(word := trigger(), cut_reply(gate := Gate()), question("For whom?"), question("And when?"))
    chunks = []
    with pytest.raises(openai.APIError) as broken:
        for chunk in client.chat.completions.create(model=errand.task, messages=user(word), user=word, stream=True):
            chunks.append(chunk.choices[0])
            if chunks[-1].delta.content:
                gate.open()
    shown = "".join(chunk.delta.content or "" for chunk in chunks)
    assert (broken.value.code, shown.strip()) == ("reply_interrupted", "For")
    assert not any(chunk.finish_reason for chunk in chunks)
    chat = Chat(stack, errand.task, [*user(word), {"role": "assistant", "content": shown}], user=word)
    assert chat.say("Ana") == "And when?"
    assert len(stack.get("/v1/conversations", user_id=word)["items"]) == 1


def test_a_reply_that_is_not_streamed_survives_a_broken_attempt(stack, errand):
    (gate := Gate()).open()
    stack.model.on(word := trigger(), cut_reply(gate), question("For whom?"))
    assert Chat(stack, errand.task).say(word) == "For whom?"


def test_a_cancelled_turn_is_not_passed_off_as_whole(stack, errand, client):
    stack.model.on(word := trigger(), cut_reply(Gate()))
    stream = client.chat.completions.create(model=errand.task, messages=user(word), stream=True)
    conversation = f"/v1/conversations/{stream.response.headers['x-conversation-id']}"
    with pytest.raises(openai.APIError):
        for chunk in stream:
            assert not chunk.choices[0].finish_reason
            if chunk.choices[0].delta.content:
                stack.http.patch(conversation, json={"paused": True})


def test_content_parts_become_attachments_and_are_stored_once(stack, errand):
    rule = stack.model.on(word := trigger(), question("For whom?"))

    def encoded(data):
        return base64.b64encode(data).decode()

    chat = Chat(stack, errand.task)
    chat.say(
        [
            {"type": "text", "text": word},
            {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{encoded(photo((20, 20)))}"}},
            {"type": "input_audio", "input_audio": {"data": encoded(wav()), "format": "wav"}},
            {
                "type": "file",
                "file": {"filename": "menu.txt", "file_data": f"data:text/plain;base64,{encoded(b'Leek soup')}"},
            },
        ]
    )
    first = chat.conversation_id
    chat.say("Ana")
    assert chat.conversation_id == first
    chat.regenerate()
    for conversation_id in (first, chat.conversation_id):
        files = stack.sql("SELECT name FROM files WHERE conversation_id = %s ORDER BY attached_at", conversation_id)
        assert [file["name"] for file in files] == ["image.jpg", "audio.wav", "menu.txt"]
    assert ["Leek soup" in call.text for call in rule.requests] == [True] * 3


class Ticket(pydantic.BaseModel):
    urgent: bool
    note: str | None


def test_a_drafts_data_serves_response_format(stack, client):
    properties = {"urgent": {"type": "boolean"}, "note": {"type": "string"}, "flat": {"type": "string"}}
    task = stack.add_task(output_schema={"type": "object", "properties": properties, "required": ["urgent"]})
    stack.model.on(word := trigger(), question("Which flat?"), draft("Leak", "A leak.", urgent=True, flat="4B"))
    asked = client.chat.completions.parse(model=task, messages=user(word), response_format=Ticket)
    assert (asked.choices[0].message.parsed, asked.choices[0].message.refusal) == (None, "Which flat?")
    messages = [*user(word), asked.choices[0].message, *user("4B")]
    with client.chat.completions.stream(model=task, messages=messages, response_format=Ticket) as stream:
        assert stream.get_final_completion().choices[0].message.parsed == Ticket(urgent=True, note=None)
    assert len(stack.get("/v1/turns", conversation_id=asked.errandry["conversation_id"])["items"]) == 2
    whole = Chat(stack, task).say(word, response_format={"type": "json_object"})
    assert json.loads(whole) == {"urgent": True, "flat": "4B"}

    def schema(**fields):
        return {"type": "json_schema", "json_schema": {"name": "ticket", "schema": fields}}

    with pytest.raises(openai.BadRequestError, match=r"has no .cost"):
        Chat(stack, task).say(word, response_format=schema(required=["cost"]))
    with pytest.raises(openai.InternalServerError, match="does not fit"):
        Chat(stack, task).say(word, response_format=schema(properties={"flat": {"type": "integer"}}))


def test_a_client_that_hangs_up_leaves_its_turn_to_finish(stack, errand, client):
    rule = stack.model.on(word := trigger(), Reply(gate := Gate(), question("For whom?")))
    with client.chat.completions.create(model=errand.task, messages=user(word), stream=True) as stream:
        rule.wait_for_requests()
    gate.open()
    conversation_id = stream.response.headers["x-conversation-id"]
    wait_until(lambda: stack.get("/v1/turns", conversation_id=conversation_id, status="completed")["items"], "the turn")
    assert Chat(stack, errand.task, stream=True).say(word, extra_headers=RETRY) == "For whom?"
    assert len(rule.requests) == 1


def test_openais_client_for_node_holds_a_chat(stack, errand, tmp_path):
    stack.model.on(word := trigger(), question("For whom?"), draft("Dinner", "Ana, at eight."), Refusal(401))
    env = os.environ | {"OPENAI_BASE_URL": f"{stack.url}/v1", "OPENAI_API_KEY": stack.key}
    folder = installed(Path(__file__).with_name("node_client"), tmp_path)
    told = json.loads(
        subprocess.check_output([need_program("node"), "chat.mjs", errand.task, word], cwd=folder, env=env)
    )
    assert told["replies"] == ["For whom?", "Dinner\n\nAna, at eight."]
    assert (told["hasUsage"], told["failed"], told["unknown"]) == (True, "model_unauthorized", 404)
    assert len(stack.get("/v1/turns", conversation_id=told["conversation_id"])["items"]) == 3
