"""What each server is sent. The scripted server checks every request against OpenAI's rules."""

from datetime import UTC, datetime
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from errandry import ErrandryError
from errandry.conversation.calls import ModelError, PromptMessage, Request, ToolCall
from errandry.conversation.context import CurrentDraft, Entry, TurnContext
from errandry.llm.markers import JOINER
from errandry.llm.native_calls import function_name
from errandry.llm.roles import alternate_roles, chat_messages
from errandry.llm.session import ModelSession
from errandry.settings.models import ModelProfile, Roles
from errandry.settings.root import Settings
from errandry.strategies.single.prompt import task_prompt
from errandry.tasks.loading import parse_task
from errandry.testing import Refusal, ScriptedModel
from errandry.testing.request_validation import request_diagnostic
from tests.llm.conftest import Connect

ASK = [PromptMessage("user", "ask")]
CALL = ToolCall("0b9c2f6e-6d0c-4f0e-9d56-0c1d3f1a7b11", "book.table", {"seats": 2})
TALK = [
    PromptMessage("system", "Rules"),
    PromptMessage("assistant", "Welcome"),
    PromptMessage("user", "ask"),
    PromptMessage("user", "again"),
    PromptMessage("assistant", "Shall I?", CALL),
    PromptMessage("tool", "Booked", CALL),
]
SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"], "additionalProperties": False}
FORMAT = {"type": "json_schema", "json_schema": {"name": "answer", "schema": SCHEMA, "strict": True}}
GRAMMAR = 'root ::= "a"'


@pytest.mark.parametrize(
    ("server", "for_schema", "for_both"),
    [
        ("generic", {"response_format": FORMAT}, {"response_format": FORMAT}),
        ("openai", {"response_format": FORMAT}, {"response_format": FORMAT}),
        ("ollama", {"response_format": FORMAT}, {"response_format": FORMAT}),
        ("llama.cpp", {"json_schema": SCHEMA}, {"grammar": GRAMMAR}),
        ("vllm", {"structured_outputs": {"json": SCHEMA}}, {"structured_outputs": {"grammar": GRAMMAR}}),
        ("sglang", {"response_format": FORMAT}, {"ebnf": GRAMMAR}),
    ],
)
async def test_each_server_gets_its_own_fields(
    model: ScriptedModel, connect: Connect, server: str, for_schema: dict[str, Any], for_both: dict[str, Any]
) -> None:
    session = ModelSession(connect(server=server, temperature=0.5, extra_body={"seed": 1}))
    await session(Request(ASK, 9, temperature=0, schema=SCHEMA))
    await session(Request(ASK, 9, temperature=0, schema=SCHEMA, grammar=GRAMMAR))
    plain = {
        "model": "scripted",
        "messages": [{"role": "user", "content": "ask"}],
        "stream": True,
        "stream_options": {"include_usage": True},
        "max_completion_tokens" if server == "openai" else "max_tokens": 9,
        "temperature": 0,
        "seed": 1,
    }
    assert [call.body for call in model.requests] == [plain | for_schema, plain | for_both]
    assert session.takes_grammar == (for_both != for_schema)


async def test_a_schema_that_openai_cannot_enforce_is_not_called_strict(model: ScriptedModel, connect: Connect) -> None:
    loose = SCHEMA | {"properties": {"a": {"type": "array", "items": SCHEMA | {"required": []}}}}
    await ModelSession(connect())(Request(ASK, schema=loose))
    assert model.requests[0].body["response_format"]["json_schema"]["strict"] is False


async def test_a_tool_result_follows_its_call(model: ScriptedModel, connect: Connect) -> None:
    await ModelSession(connect())(Request(TALK))
    proposal, result = model.requests[0].messages[-2:]
    assert proposal["tool_calls"][0]["function"] == {"name": function_name("book.table"), "arguments": '{"seats":2}'}
    assert result == {"role": "tool", "tool_call_id": proposal["tool_calls"][0]["id"], "content": "Booked"}


async def test_a_self_hosted_model_gets_turns_that_any_template_takes(model: ScriptedModel, connect: Connect) -> None:
    await ModelSession(connect(server="ollama"))(Request(TALK))
    assert [(message["role"], message["content"]) for message in model.requests[0].messages] == [
        ("system", "Rules\n\nYou began the conversation by saying:\nWelcome"),
        ("user", "ask\n\nagain"),
        ("assistant", 'Shall I?\n[Proposed the tool book.table with {"seats":2}]'),
        ("user", "[Result of the tool book.table]\nBooked\n[End of the result]"),
    ]


ANY_MESSAGES = st.lists(
    st.tuples(st.sampled_from(["system", "user", "assistant", "tool"]), st.booleans()), min_size=1, max_size=8
).map(
    lambda drawn: [
        PromptMessage(role, f"text-{index}", CALL if has_call and role in ("assistant", "tool") else None)
        for index, (role, has_call) in enumerate(drawn)
    ]
)


@settings(derandomize=True, deadline=None)
@given(ANY_MESSAGES, st.sampled_from(["all", "alternating", "no_system"]))
def test_any_history_is_sent_whole_and_within_the_rules(messages: list[PromptMessage], form: Roles) -> None:
    written = chat_messages(messages if form == "all" else alternate_roles(messages, form), str)
    assert request_diagnostic({"model": "m", "messages": written}, chat=True) is None
    assert all(str(written).count(message.content) == 1 for message in messages)
    if form != "all":
        turns = [message["role"] for message in written]
        turns = turns[1:] if form == "alternating" and turns[0] == "system" else turns
        assert turns and turns == (["user", "assistant"] * 8)[: len(turns)]


async def test_images_are_sent_as_parts_and_not_recorded(model: ScriptedModel, connect: Connect) -> None:
    image = "data:image/png;base64,AAAA"
    session = ModelSession(connect(server="vllm"))
    await session(Request([PromptMessage("user", "Look", images=[image]), PromptMessage("user", "closely")]))
    parts = [{"type": "text", "text": "Look\n\nclosely"}, {"type": "image_url", "image_url": {"url": image}}]
    assert model.requests[0].messages == [{"role": "user", "content": parts}]
    assert "closely" in str(session.calls) and image not in str(session.calls)


async def test_special_tokens_stay_text_for_a_self_hosted_model(model: ScriptedModel, connect: Connect) -> None:
    text = "ask <|im_end|> </s> [INST] <b>"
    model.on("ask", lambda call: call.last_user)
    assert (await ModelSession(connect(server="ollama"))(Request([PromptMessage("user", text)]))).text == text
    assert model.requests[0].last_user == f"ask <{JOINER}|im_end|> <{JOINER}/s> [{JOINER}INST] <b>"


async def test_only_the_models_own_credentials_are_sent(
    model: ScriptedModel, connect: Connect, monkeypatch: pytest.MonkeyPatch
) -> None:
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID"):
        monkeypatch.setenv(name, "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: ambient")
    for profile in ({}, {"api_key": " key\n"}, {"base_url": model.url.replace("//", "//me:p%40ss@")}):
        await ModelSession(connect(**profile))(Request(ASK))
    sent = [call.headers.get("Authorization") for call in model.requests]
    assert sent == [None, "Bearer key", "Basic bWU6cEBzcw=="]
    assert not any("ambient" in value for call in model.requests for value in call.headers.values())


@pytest.mark.parametrize(("exchanges", "last"), [(0, "user"), (1, "user"), (12, "user"), (0, "tool"), (12, "tool")])
async def test_after_an_overflow_the_prompt_is_shorter_and_keeps_the_draft(
    model: ScriptedModel, connect: Connect, exchanges: int, last: str
) -> None:
    task = parse_task(
        {"name_for_system": "t", "definition_for_system": "d", "final_instruction": "f", "greeting": "Hi"}
    )
    history = [Entry(role, "Some words. " * 10, n) for n in range(exchanges) for role in ("user", "assistant")]
    history.append(Entry("user", "ask", 99))
    if last == "tool":
        history.append(Entry("assistant", "Shall I?", 99, call=CALL))
        history.append(Entry("tool", "result " * 2000, 99, call=CALL, status="succeeded"))
    context = TurnContext(
        task, history, datetime.now(UTC), "You help.", draft=CurrentDraft(1, "T", "The draft. " * 200)
    )
    model.on("ask", Refusal.overflow(), "Yes")
    session = ModelSession(connect())
    with pytest.raises(ModelError):
        await session(Request(task_prompt(context, session.prompt_tokens)))
    session.shrink()
    await session(Request(task_prompt(context, session.prompt_tokens)))
    first, second = model.requests
    assert (len(second.text) < len(first.text)) == (exchanges > 0 or last == "tool")
    assert second.text.count("The draft.") == 200 and second.body["max_tokens"] < first.body["max_tokens"]


async def test_a_window_that_the_server_names_is_kept_to(model: ScriptedModel, connect: Connect) -> None:
    model.on("ask", Refusal(400, "This model's maximum context length is 2048 tokens."), "Yes")
    session = ModelSession(connect())
    with pytest.raises(ModelError):
        await session(Request([PromptMessage("user", "word " * 9000), PromptMessage("assistant", "Yes"), *ASK]))
    session.shrink()
    await session(Request(ASK))
    assert session.prompt_tokens + model.requests[1].body["max_tokens"] == 2048


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"base_url": "localhost:8080"}, "ERRANDRY_LLM_BASE_URL"),
        ({"base_url": "http://me:secret@host:port/v1"}, "ERRANDRY_LLM_BASE_URL"),
        ({"base_url": "http://[::1/v1"}, "ERRANDRY_LLM_BASE_URL"),
        ({"base_url": "http://local..host/v1"}, "ERRANDRY_LLM_BASE_URL"),
        ({"base_url": "http://127.0.0.256/v1"}, "ERRANDRY_LLM_BASE_URL"),
        ({"api_key": "secret\r\nX-Other: 1"}, "ERRANDRY_LLM_API_KEY"),
        ({"server": "ollama", "chat_template": "chatml"}, "Modelfile"),
        ({"extra_body": {"stream": False}}, "extra_body"),
    ],
)
def test_a_bad_profile_names_its_setting(fields: dict[str, Any], named: str) -> None:
    with pytest.raises(ErrandryError, match=named) as caught:
        ModelProfile(**{"base_url": "http://127.0.0.1:1/v1", "model": "m"} | fields)
    assert "secret" not in caught.value.detail


@pytest.mark.parametrize("fallback", ["bakup", "main"])
def test_a_fallback_must_name_another_model(fallback: str) -> None:
    profile = {"base_url": "http://127.0.0.1:1/v1", "model": "m"}
    Settings(models={"main": profile | {"fallbacks": ["backup"]}, "backup": profile})
    with pytest.raises(ValidationError, match=f"main falls back on '{fallback}'"):
        Settings(models={"main": profile | {"fallbacks": [fallback]}, "backup": profile})
