"""What is sent after a refusal, and what is remembered."""

import json

import pytest

from errandry import ErrandryError
from errandry.conversation.calls import ModelError, NativeTool, Request, UnusableReply
from errandry.llm import endpoint as endpoint_module
from errandry.llm.provider_errors import ProviderError
from errandry.llm.session import ModelSession
from errandry.testing import Refusal
from tests.llm.test_requests import ASK, FORMAT, SCHEMA, TALK

FULL = Request(ASK, 4000, temperature=0, stop=["END"], schema=SCHEMA)
OPTIONAL = {"max_tokens", "stream_options", "temperature", "stop", "response_format"}


def roles(call):
    return [message["role"] for message in call.messages]


def routed(cause):
    """As OpenRouter wraps the error of the provider behind it."""
    raw = json.dumps({"type": "error", "error": cause})
    return Refusal(400, body={"error": {"message": "Provider returned error", "code": 400, "metadata": {"raw": raw}}})


async def failure(endpoint, request):
    with pytest.raises(ErrandryError) as caught:
        await ModelSession(endpoint)(request)
    return caught.value


@pytest.mark.parametrize(
    ("field", "refusal"),
    [
        ("temperature", Refusal(400, "`temperature` is deprecated for this model.")),
        ("temperature", Refusal(400, "Temperature must be strictly positive")),
        ("temperature", Refusal(400, body={"error": {"message": "Non.", "param": "temperature"}})),
        ("temperature", routed({"message": "temperature: only 1 is allowed"})),
        ("stop", Refusal(400, "This model doesn't take the stopSequences field.")),
        ("stream_options", Refusal(400, "Unknown parameter: 'include_usage'.")),
        ("stream_options", Refusal(422, body={"detail": [{"loc": ["body", "stream_options"], "input": {"stop": 1}}]})),
        ("response_format", Refusal(400, "This response_format type is unavailable now")),
        ("max_tokens", Refusal(400, "Error 400: gpt-2024-08-06 has no 'max_tokens'. Use 'max_completion_tokens'.")),
    ],
)
async def test_the_field_that_is_named_is_dropped_and_no_other(model, connect, caplog, field, refusal):
    model.on("ask", lambda call: refusal if field in call.body else "Yes")
    endpoint = connect()
    for _ in range(2):
        assert (await ModelSession(endpoint)(FULL)).text == "Yes"
    assert [OPTIONAL - call.body.keys() for call in model.requests] == [set(), {field}, {field}]
    assert model.requests[-1].body.get("max_completion_tokens") == (4000 if field == "max_tokens" else None)
    assert caplog.text.count("refused a request (HTTP 4") == 1


async def test_several_fields_are_dropped_in_turn(model, connect):
    refused = ("max_tokens", "max_completion_tokens", "temperature")
    model.on("ask", lambda call: next((Refusal(400, f"No {name}") for name in refused if name in call.body), "Yes"))
    endpoint = connect()
    for _ in range(2):
        await ModelSession(endpoint)(FULL)
    assert model.count == 5


@pytest.mark.parametrize(
    "message",
    [
        "max_tokens is too large: 4000. This model supports at most 2048 completion tokens.",
        "max_tokens: 4000 > 2048, which is the maximum allowed number of output tokens for model-20240229",
        "`max_tokens` must be less than or equal to `2048`, which is less than the `context_window` for this model",
        "Invalid max_tokens value, the valid range is [1, 2,048]",
    ],
)
async def test_a_cap_that_is_too_high_is_lowered(model, connect, message):
    model.on("ask", lambda call: Refusal(400, message) if call.body["max_tokens"] > 2048 else "Yes")
    endpoint = connect()
    for request in (FULL, FULL, Request(ASK, 9)):
        await ModelSession(endpoint)(request)
    assert [call.body["max_tokens"] for call in model.requests] == [4000, 2048, 2048, 9]


@pytest.mark.parametrize("field", ["temperature", "top_k", "max_completion_tokens"])
async def test_a_field_of_the_operators_is_never_dropped(model, connect, field):
    model.on("ask", Refusal(400, f"{field} is not allowed"))
    error = await failure(connect(extra_body={field: 1}), FULL)
    assert (error.code, model.count) == ("model_refused", 1)
    assert f"{field} is not allowed" in error.detail and f"{field!r} in the model's extra_body" in error.detail


async def test_native_tools_that_are_refused_name_their_setting(model, connect):
    model.on("ask", Refusal(400, '"auto" tool choice requires --enable-auto-tool-choice'))
    error = await failure(connect(native_tools=True), Request(ASK, tools=[NativeTool("t", "", {})]))
    assert "native_tools = false" in error.detail and model.count == 1


@pytest.mark.parametrize("refusal", [Refusal(400, "Part 2 lacks its signature."), routed({"message": "Nein."})])
async def test_a_refused_history_costs_one_call_and_no_field(model, connect, refusal):
    model.on("ask", lambda call: refusal if "tool" in roles(call) else "Yes")
    endpoint = connect()
    for _ in range(2):
        assert (await ModelSession(endpoint)(Request(TALK, temperature=0, schema=SCHEMA))).text == "Yes"
    first, plainest, kept = model.requests
    assert roles(plainest) == ["user", "assistant", "user"] and OPTIONAL & plainest.body.keys() == {"max_tokens"}
    assert roles(kept) == ["system", "user", "assistant", "user"] and kept.body.keys() == first.body.keys()


async def test_a_wrong_guess_is_corrected_by_later_requests(model, connect):
    model.on("ask", lambda call: Refusal(400, "No.") if "stream_options" in call.body else "Yes")
    endpoint, counts = connect(), []
    for _ in range(4):
        await ModelSession(endpoint)(Request(TALK, schema=SCHEMA))
        counts.append(model.count)
    assert counts == [2, 4, 6, 7]


async def test_a_refused_schema_is_dropped_and_remembered_alone(model, connect):
    model.on("ask", lambda call: Refusal(400, "No.") if call.body.get("response_format") == FORMAT else "Yes")
    endpoint = connect()
    for schema in (SCHEMA, SCHEMA, {"type": "object"}):
        assert (await ModelSession(endpoint)(Request(ASK, schema=schema))).text == "Yes"
    assert ["response_format" in call.body for call in model.requests] == [True, False, False, True]


async def test_a_strict_template_is_found_out(model, connect):
    strict = Refusal(500, "Conversation roles must alternate user/assistant")
    model.on("ask", lambda call: "Yes" if roles(call) == ["user", "assistant", "user"] else strict)
    endpoint = connect()
    for _ in range(2):
        assert (await ModelSession(endpoint)(Request(TALK))).text == "Yes"
    assert model.count == 4 and model.requests[-1].messages[0]["content"].startswith("Rules")


async def test_when_nothing_helps_both_causes_are_told_and_nothing_is_learned(model, connect):
    model.on("ask", routed({"message": "The first cause\0\x1b[2J"}), Refusal(400, "The second cause"))
    endpoint = connect()
    error = await failure(endpoint, Request(TALK))
    assert (error.code, model.count, error.detail.isprintable()) == ("model_refused", 2, True)
    assert "The first cause" in error.detail and "The second cause" in error.detail
    await failure(endpoint, Request(TALK))
    assert model.requests[2].body == model.requests[0].body


async def test_a_server_that_blames_everything_is_given_up_on(model, connect):
    model.on("ask", Refusal(400, "unsupported: stream_options, role, schema, max_tokens, max_completion_tokens"))
    assert (await failure(connect(), Request(TALK, schema=SCHEMA))).code == "model_refused"
    assert model.count == 7


async def test_what_was_learned_is_tried_again_later(model, connect, monkeypatch):
    model.on("ask", Refusal(400, "temperature"), "Yes")
    endpoint = connect()
    for remember_s in (3600, 3600, -1):
        monkeypatch.setattr(endpoint_module, "REMEMBER_S", remember_s)
        await endpoint.prepare()
        await ModelSession(endpoint)(FULL)
    assert ["temperature" in call.body for call in model.requests] == [True, False, False, True]


@pytest.mark.parametrize(
    ("message", "window"),
    [
        ("Input length (5000 tokens) exceeds the maximum allowed length (4090 tokens).", 4090),
        ("You passed 5000 input tokens. However, the model's context length is only 4096 tokens.", 4096),
        ("max_tokens=8000 cannot be greater than max_model_len=max_total_tokens=4096.", 4096),
        ("max_tokens=8000 cannot be greater than max_model_len", None),
        ("This endpoint's maximum context length is 131,072 tokens.", 131072),
        ("input length and `max_tokens` exceed context limit: 198000 + 4096 > 200000", None),
        ("prompt is too long: 205000 tokens > 200000 maximum", None),
        ("The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).", None),
        ("Input is too long for requested model.", None),
        ("Please reduce the length of the messages or completion.", None),
        ("Prompt contains 40000 tokens, too large for model with 32768 maximum context length", None),
        ("`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 3000 `inputs` tokens", None),
        ("Range of input length should be [1, 30720]", None),
        ("Your request exceeded model token limit: 8192", None),
    ],
)
def test_an_overflow_is_known_in_any_wording(message, window):
    error = ProviderError.read(400, json.dumps({"error": {"message": message}}).encode())
    assert (error.cause, error.window) == ("overflow", window)


async def test_a_window_that_was_named_is_kept_for_later_turns(model, connect):
    model.on("ask", Refusal(400, body={"error": {"type": "exceed_context_size_error", "n_ctx": 2048}}))
    endpoint = connect()
    await failure(endpoint, FULL)
    session = ModelSession(endpoint)
    assert (session.prompt_tokens, session.reply_tokens) == (1024, 1024)


@pytest.mark.parametrize(
    "refusal",
    [
        Refusal(400, "The prompt was flagged.", "content_filter"),
        Refusal(400, body={"error": {"message": "flagged", "innererror": {"code": "ResponsibleAIPolicyViolation"}}}),
        Refusal(403, body={"error": {"message": "flagged", "metadata": {"flagged_input": "private"}}}),
    ],
)
async def test_a_filtered_prompt_is_not_sent_again(model, connect, refusal):
    model.on("ask", refusal)
    error = await failure(connect(), FULL)
    assert (error.code, model.count, isinstance(error, ModelError)) == ("content_filtered", 1, False)
    assert "flagged" in error.detail and "private" not in error.detail


@pytest.mark.parametrize("status", [200, 400])
async def test_a_call_that_the_provider_could_not_read_is_a_reply_to_repair(model, connect, status):
    failed = {"message": "Failed to call a function.", "code": "tool_use_failed", "failed_generation": "<function=x"}
    model.on("ask", Refusal(status, body={"error": failed}))
    error = await failure(connect(), FULL)
    assert isinstance(error, UnusableReply) and (error.reply, model.count) == ("<function=x", 1)


async def test_the_wait_that_gemini_asks_for_is_read(model, connect):
    model.on("ask", Refusal(429, body=b'[{"error": {"message": "Quota", "details": [{"retryDelay": "34s"}]}}]'))
    assert (await failure(connect(), FULL)).retry_after == 34


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"native_tools": True}, "Function call is missing a thought_signature. This is required for tools to work."),
        ({"extra_body": {"thinking": {}}}, "The `reasoning_content` in the thinking mode must be passed back."),
    ],
)
async def test_a_refused_call_in_the_history_is_not_blamed_on_a_setting(model, connect, settings, message):
    model.on("ask", lambda call: Refusal(400, message) if "tool" in roles(call) else "Yes")
    request = Request(TALK, tools=[NativeTool("a", "A", {})])
    assert (await ModelSession(connect(**settings))(request)).text == "Yes"
    assert model.requests[0].body.keys() - model.requests[1].body.keys() == {"stream_options"}


@pytest.mark.parametrize(
    ("status", "error", "cause"),
    [
        (500, {"message": "Post http://127.0.0.1/completion: context deadline exceeded"}, "server"),
        (400, {"message": "Invalid schema: In context=('properties', 'a'), 'maxLength' is not permitted."}, "request"),
        (503, {"message": "No healthy upstream", "type": "load_balancer_error"}, "busy"),
    ],
)
def test_a_word_in_another_sense_does_not_decide_the_cause(status, error, cause):
    assert ProviderError.read(status, json.dumps({"error": error}).encode()).cause == cause
