"""What servers really send, and what the client makes of it."""

import asyncio
import email.utils
import socket
import time
from typing import Any

import pytest

from errandry.conversation.calls import Completion, ModelError, PromptMessage, Request
from errandry.llm import pacing
from errandry.llm.session import ModelSession
from errandry.testing import Gate, Reasoning, Refusal, Reply, ScriptedModel
from tests.llm.conftest import Connect
from tests.support.waiting import eventually

ASK = Request([PromptMessage("user", "ask")])
KEY = "sk-live-0123456789abcdefghij"


def delta(finish: str | None = None, **fields: Any) -> dict[str, Any]:
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


async def failure(connect: Connect, **profile: Any) -> ModelError:
    with pytest.raises(ModelError) as caught:
        await ModelSession(connect(**profile))(ASK)
    return caught.value


NOISE = ({"choices": []}, {"choices": [{}]}, delta(content=None), delta(""), b": ping\n\n", {"error": None})
WHOLE = {"choices": [{"message": {"content": "All at once"}, "finish_reason": "stop"}]}


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        (Reply(["a"], *NOISE, ["  ", "b"]), "a  b"),
        (Reply(["Dear "], delta("stop", content="team"), finish=None), "Dear team"),
        (Reply("No sentinel", done=False), "No sentinel"),
        (Reply(delta("stop", content="Whole, then cut"), cut=True), "Whole, then cut"),
        (Reply(["a\u2028b\u2029c\x85d\x0be"]), "a\u2028b\u2029c\x85d\x0be"),
        (Reply(b'data:{"choices":[{"delta":{"content":"\xc3', b'\xa9"}}]}\r', b"\n\r\n", token_s=0.005), "é"),
        (Reply(["a\0b\udc00c\ud83d"]), "a\ufffdb\ufffdc\ufffd"),
        (Reply(["x\ud83d", "\ude00y"], token_s=0.005), "x😀y"),
        (Reply(Reasoning("<draft>no</draft>"), Reasoning("nor this", "reasoning"), "Yes"), "Yes"),
        (Reply(["\n<th", "ink><draft>no</draft></th", "ink>\n\n", "Yes <think>"], token_s=0.002), "Yes <think>"),
        (Reply(["<th"]), "<th"),
        (Reply(delta(content=[{"type": "thinking", "text": "no"}, {"type": "text", "text": "Yes"}])), "Yes"),
        (Refusal(200, body=WHOLE), "All at once"),
        (Reply(), ""),
    ],
)
async def test_text_arrives_intact(model: ScriptedModel, connect: Connect, reply: Reply, text: str) -> None:
    model.on("ask", reply)
    pieces: list[str] = []
    assert await ModelSession(connect())(ASK, pieces.append) == Completion(text, "stop")
    assert "".join(pieces) == text and all(pieces)


async def test_reasoning_opened_by_the_servers_template_is_not_shown(model: ScriptedModel, connect: Connect) -> None:
    model.on("ask", "I might write <draft>x</draft></think>\nHello")
    assert (await ModelSession(connect(opens_think=True))(ASK)).text == "Hello"


async def test_a_model_that_closed_reasoning_is_held_back_until_it_stops_doing_so(model, connect) -> None:
    thinking, plain = Reply(["Hm.", "\n</think>", "\nHel", "lo"], token_s=0.002), Reply(["Hel", "lo"])
    model.on("ask", thinking, thinking, Reply("Hm, well", finish="length"), plain, plain)
    endpoint, seen = connect(), []
    for _ in range(5):
        pieces: list[str] = []
        seen.append(((await ModelSession(endpoint)(ASK, pieces.append)).text, "".join(pieces)))
    assert seen == [("Hello", "Hm.\n</think>\nHello"), ("Hello", "Hello"), ("", ""), *[("Hello", "Hello")] * 2]
    assert not endpoint.closes_reasoning


@pytest.mark.parametrize(
    ("reply", "finish"),
    [
        (Reply("<draft>Dear", finish="length"), "length"),
        (Reply("<draft>Dear", finish="content_filter"), "content_filter"),
        (Reply(delta(refusal="I cannot.")), "content_filter"),
        (Reply("<draft>Dear", finish="content_filter: RECITATION"), "content_filter"),
        (Reply("<draft>Dear", finish="PROHIBITED_CONTENT"), "content_filter"),
        (Reply("<draft>Dear", finish="guardrail_intervened"), "content_filter"),
        (Reply("<draft>Dear", finish="MAX_TOKENS"), "length"),
        (Reply("<draft>Dear", finish="model_context_window_exceeded"), "length"),
        (Reply("Dear", {"choices": [{"finish_reason": "stop", "native_finish_reason": "SPII"}]}), "content_filter"),
        (Reply("<draft>Dear", delta("length")), "length"),
        (Reply("Done", finish="end_turn"), "stop"),
        (Reply("Done", finish="STOP"), "stop"),
        (Reply("Done", finish="eos_token"), "stop"),
    ],
)
async def test_the_finish_reason_is_passed_on(
    model: ScriptedModel, connect: Connect, reply: Reply, finish: str
) -> None:
    model.on("ask", reply)
    assert (await ModelSession(connect())(ASK)).finish == finish


async def test_usage_is_estimated_unless_reported_and_counts_failed_calls(
    model: ScriptedModel, connect: Connect
) -> None:
    counted = {"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 4}}
    model.on("ask", Reply("one", usage=False), "two words", Reply("cut", counted, cut=True))
    session = ModelSession(connect())
    await session(ASK)
    assert session.usage == {"input_tokens": 1, "output_tokens": 1}
    await session(ASK)
    assert session.usage == {"input_tokens": 2, "output_tokens": 3}
    with pytest.raises(ModelError):
        await session(ASK)
    assert session.usage == {"input_tokens": 12, "output_tokens": 7}
    assert [(call["reply"], call["finish"]) for call in session.calls] == [
        ("one", "stop"),
        ("two words", "stop"),
        ("cut", None),
    ]


VLLM_OVERFLOW = "This model's maximum context length is 4096 tokens. However, your request has 5000 input tokens."


@pytest.mark.parametrize(
    ("reply", "kind", "code"),
    [
        (Reply("Dear te", finish=None), "interrupted", "model_stream_cut"),
        (Reply("Dear te", b"data: [DONE]\n\n", finish=None), "interrupted", "model_stream_cut"),
        (Reply("Dear te", b'data: {"choi', cut=True), "interrupted", "model_stream_cut"),
        (Reply("Dear", b'data: {"choi\n\n', "team"), "interrupted", "model_error"),
        (Reply("Dear", {"error": {"message": "boom"}}), "interrupted", "model_error"),
        (Reply("Dear", {"object": "error", "message": "boom"}), "interrupted", "model_error"),
        (Reply("Dear", b'error: {"message":"boom"}\n\n'), "interrupted", "model_error"),
        (Reply("Dear", b"event: error\ndata: boom\n\n"), "interrupted", "model_error"),
        (Reply("Dear", finish="abort"), "interrupted", "model_error"),
        (Refusal(200, body=b'{\n  "error": "boom"\n}'), "interrupted", "model_error"),
        (Refusal(200, body=b"<html>Welcome</html>"), "interrupted", "model_error"),
        (Reply(b"data: " + b"x" * 9_000_000), "interrupted", "model_error"),
        (Reply({"error": {"message": "slow down", "code": 429}}), "unavailable", "model_busy"),
        (Reply("Dear", {"error": {"message": "no", "type": "overloaded_error"}}), "interrupted", "model_busy"),
        (Refusal.busy(), "unavailable", "model_busy"),
        (Refusal(503), "unavailable", "model_busy"),
        (Refusal(502, body=b"<h1>Bad Gateway</h1>" * 100_000), "unavailable", "model_error"),
        (Refusal(429, "The prompt is too long for your tokens per minute"), "unavailable", "model_busy"),
        (Refusal.no_quota(), "fatal", "model_quota_exhausted"),
        (Refusal(401), "fatal", "model_unauthorized"),
        (Refusal(404), "fatal", "model_not_found"),
        (Refusal(429, body={"error": {"type": "exceeded_current_quota_error"}}), "fatal", "model_quota_exhausted"),
        (Refusal(429, "请充值。", "1113"), "fatal", "model_quota_exhausted"),
        (Refusal(429, "Your account has an insufficient balance."), "fatal", "model_quota_exhausted"),
        (Refusal(400, "Your credit balance is too low to access the API."), "fatal", "model_quota_exhausted"),
        (Refusal(429, "You exceeded your current quota. Check your billing details."), "unavailable", "model_busy"),
        (Refusal(400, "Rate limit reached for this schema."), "unavailable", "model_busy"),
        (
            Refusal(400, body=b'[{"error": {"details": [{"reason": "API_KEY_INVALID"}]}}]'),
            "fatal",
            "model_unauthorized",
        ),
        (Refusal(200, body={"error": {"code": 500}}), "interrupted", "model_error"),
        (Reply({"error": {"code": "502", "message": "boom"}}), "interrupted", "model_error"),
        (Reply("Dear", finish="insufficient_system_resource"), "interrupted", "model_error"),
        (Reply("Dear", finish="a_reason_of_tomorrow"), "interrupted", "model_error"),
        (Refusal.overflow(), "overflow", "context_overflow"),
        (Refusal(400, body={"error": {"type": "exceed_context_size_error"}}), "overflow", "context_overflow"),
        (Refusal(400, body={"object": "error", "message": VLLM_OVERFLOW}), "overflow", "context_overflow"),
        (Reply({"error": {"message": VLLM_OVERFLOW, "code": 400}}), "overflow", "context_overflow"),
    ],
)
async def test_each_error_is_typed(model: ScriptedModel, connect: Connect, reply: Reply, kind: str, code: str) -> None:
    model.on("ask", reply)
    error = await failure(connect)
    assert (error.kind, error.code) == (kind, code)
    assert model.url in error.detail and error.detail.isprintable() and len(error.detail) < 700
    assert model.count == 1, "retries belong to the worker"


@pytest.mark.parametrize(("header", "seconds"), [(7, 7), ("-1", 0), ("1e99", 3600), ("nan", None), ("soon", None)])
async def test_retry_after(model: ScriptedModel, connect: Connect, header: str, seconds: float | None) -> None:
    model.on("ask", Refusal(503, retry_after=header))
    assert (await failure(connect)).retry_after == seconds


async def test_retry_after_as_a_date(model: ScriptedModel, connect: Connect) -> None:
    model.on("ask", Refusal(429, retry_after=email.utils.formatdate(time.time() + 1000, usegmt=True)))
    assert (await failure(connect)).retry_after == pytest.approx(1000, abs=100)


@pytest.mark.parametrize("echo", [KEY, f"{KEY[:9]}***ghij", f"'Bearer {KEY}'", "x" * 390 + KEY])
async def test_the_key_is_never_repeated(model: ScriptedModel, connect: Connect, echo: str) -> None:
    model.on("ask", Refusal(401, f"Bad key {echo}"), Reply({"error": echo}), Refusal(200, body=echo.encode()))
    details = [(await failure(connect, api_key=KEY)).detail for _ in range(3)]
    assert all("sk-live" not in detail and "[secret]" in detail for detail in details)
    assert "ERRANDRY_LLM_API_KEY" in details[0]


async def test_a_model_that_is_down_is_named_with_its_setting(connect: Connect) -> None:
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}/v1"
        error = await failure(connect, base_url=f"http://me:hunter2@{address}")
    assert (error.kind, error.code) == ("unavailable", "model_unreachable")
    assert address in error.detail and "ERRANDRY_LLM_BASE_URL" in error.detail and "hunter2" not in error.detail


async def test_https_to_a_plain_server_fails_at_once(model: ScriptedModel, connect: Connect) -> None:
    error = await failure(connect, base_url=model.url.replace("http", "https"))
    assert (error.kind, error.code) == ("fatal", "model_tls_failed")


@pytest.mark.parametrize(("before", "setting"), [("", "first_token_timeout_s"), ("Dear", "idle_timeout_s")])
async def test_pings_do_not_extend_a_deadline(
    model: ScriptedModel, connect: Connect, before: str, setting: str
) -> None:
    model.on("ask", Reply(before, Gate(ping_s=0.01)))
    error = await failure(connect, **{setting: 0.15})
    assert (error.kind, error.code) == ("interrupted", "model_stalled") and setting in error.detail
    await eventually(lambda: model.open == 0)


async def test_reasoning_counts_as_the_first_token(model: ScriptedModel, connect: Connect) -> None:
    model.on("ask", Reply(Reasoning("hmm"), Gate()))
    assert "idle_timeout_s" in (await failure(connect, idle_timeout_s=0.1)).detail


async def test_each_token_extends_the_deadline(model: ScriptedModel, connect: Connect) -> None:
    model.on("ask", Reply(Reasoning("hmm " * 50), "Yes", token_s=0.02))
    assert (await ModelSession(connect(idle_timeout_s=0.7))(ASK)).text == "Yes"


async def test_a_finished_reply_need_not_end_its_stream(model: ScriptedModel, connect: Connect) -> None:
    model.on("ask", Reply(delta("stop", content="Done"), b"data: [DONE]\n\n", Gate(ping_s=0.01)))
    assert (await ModelSession(connect(idle_timeout_s=0.1))(ASK)).text == "Done"


async def test_cancelling_hangs_up(model: ScriptedModel, connect: Connect) -> None:
    model.on("ask", Reply("Dear", Gate()))
    session, received = ModelSession(connect()), asyncio.Event()
    call = asyncio.create_task(session(ASK, lambda text: received.set()))
    await received.wait()
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    await eventually(lambda: model.requests[0].hung_up)
    assert session.calls[0]["reply"] == "Dear"


@pytest.mark.parametrize("error", [ValueError("enough"), TimeoutError()])
async def test_an_error_in_on_text_hangs_up(model: ScriptedModel, connect: Connect, error: Exception) -> None:
    def refuse(text: str) -> None:
        raise error

    model.on("ask", Reply("Dear", Gate()))
    with pytest.raises(type(error)):
        await ModelSession(connect())(ASK, refuse)
    await eventually(lambda: model.requests[0].hung_up)


async def test_a_connection_is_used_again(model: ScriptedModel, connect: Connect) -> None:
    endpoint = connect()
    for length in (1, 500, 20):
        await ModelSession(endpoint)(Request([PromptMessage("user", "é" * length)]))
    assert [len(call.last_user) for call in model.requests] == [1, 500, 20]
    assert len({call.client_port for call in model.requests}) == 1


async def test_a_kept_connection_that_the_server_closes_costs_no_call(connect: Connect) -> None:
    body = b'data: {"choices":[{"delta":{"content":"Yes"},"finish_reason":"stop"}]}\n\n'

    async def answer_once(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await reader.readuntil(b"}]}")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        await reader.read(1)
        writer.close()

    async with await asyncio.start_server(answer_once, "127.0.0.1") as server:
        endpoint = connect(base_url=f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1")
        assert [(await ModelSession(endpoint)(ASK)).text for _ in range(3)] == ["Yes"] * 3
        await endpoint.close()


async def test_streams_are_not_limited_by_a_pool(model: ScriptedModel, connect: Connect) -> None:
    gate, streams, endpoint = Gate(), 300, connect()
    model.on("ask", Reply(gate, "Yes"))
    calls = asyncio.gather(*(ModelSession(endpoint)(ASK) for _ in range(streams)))
    await eventually(lambda: model.open == streams)
    gate.open()
    assert {completion.text for completion in await calls} == {"Yes"}


async def test_tokens_gather_in_a_paused_socket_and_come_in_one_piece(model, connect, monkeypatch):
    monkeypatch.setattr(pacing, "PAUSE_PER_STREAM_S", 3600)
    monkeypatch.setattr(pacing, "LONGEST_PAUSE_S", 3600)
    gate, pieces, endpoint = Gate(), [], connect()
    rule = model.on("ask", Reply(["a"], gate, ["b", "c", "d"], token_s=0.005))
    call = asyncio.create_task(ModelSession(endpoint)(ASK, pieces.append))
    await eventually(lambda: pieces)
    gate.open()
    await asyncio.to_thread(rule.wait_until_idle)
    assert pieces == ["a"]
    endpoint.connection._pacer._resume()  # noqa: SLF001
    assert ((await call).text, pieces) == ("abcd", ["a", "bcd"])
