"""`tools` as they are sent, and `tool_calls` in the ways that servers stream them."""

import pytest

from errandry.conversation.calls import ModelError, NativeCall, NativeTool, PromptMessage, Request, UnusableReply
from errandry.conversation.tokens import tool_tokens
from errandry.llm.native_calls import function_name
from errandry.llm.session import ModelSession
from errandry.testing import FunctionCall, Refusal, Reply, ScriptedModel

ASK = [PromptMessage("user", "ask")]
BOTH = (NativeCall("a", '{"n":1}'), NativeCall("b", '{"n":2}'))
TWICE = (NativeCall("a", '{"n":1}'), NativeCall("a", '{"n":2}'))


def piece(name=None, arguments=None, **fields):
    return {"choices": [{"delta": {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]}}]}


@pytest.mark.parametrize(
    ("frames", "calls"),
    [
        ([piece("a", "", index=0), piece("b", '{"n"', index=1), piece(None, '{"n":1}', index=0),
          piece("", ":2}", index=1)], BOTH),
        ([piece("a", '{"n":1}'), piece("b", '{"n":'), piece(None, "2}")], BOTH),
        ([piece("a", '{"n":1}', index=0, id=""), piece("a", '{"n":2}', index=0, id="")], TWICE),
        ([piece("a", '{"n":1}', index=0, id="x"), piece("a", "", index=0, id="y"), piece(None, '{"n":2}', index=0)],
         TWICE),
        ([piece("a", '{"n":', index=1, id="x"), piece("a", "1}", index=1, id="y")], BOTH[:1]),
        ([piece("a", {"n": 1}), piece("b", {"n": 2})], BOTH),
        ([piece("a", index=0, id="x"), piece("b", index=0, id="y")], (NativeCall("a", ""), NativeCall("b", ""))),
        ([piece("a", index=0), piece("b", "{}", index=0)], (NativeCall("ab", "{}"),)),
        ([piece("a", '"\ud83d', index=0), piece(None, '\ude00\0"', index=0)], (NativeCall("a", '"😀\ufffd"'),)),
        ([{"choices": [{"delta": {"function_call": {"name": "a", "arguments": '{"n":1}'}}}]}], BOTH[:1]),
        ([{"choices": [{"delta": {"content": "Hi", "tool_calls": [None, {}, {"function": 3}]}}]}], ()),
    ],
)  # fmt: skip
async def test_pieces_are_joined_into_calls(model, connect, frames, calls):
    model.on("ask", Reply(*frames))
    assert (await ModelSession(connect())(Request(ASK, tools=()))).calls == calls


async def test_a_reply_that_is_not_streamed_keeps_its_text_and_calls(model, connect):
    message = {"content": "Hi", "tool_calls": [{"function": {"name": c.name, "arguments": c.arguments}} for c in BOTH]}
    model.on("ask", Refusal(200, body={"choices": [{"message": message, "finish_reason": "tool_calls"}]}))
    completion = await ModelSession(connect())(Request(ASK, tools=()))
    assert (completion.text, completion.calls) == ("Hi", BOTH)


async def test_a_call_in_a_stream_that_is_cut_is_not_a_call(model, connect):
    model.on("ask", Reply(FunctionCall("a", {}), finish=None))
    with pytest.raises(ModelError, match="mid-reply"):
        await ModelSession(connect())(Request(ASK, tools=()))


async def test_a_call_is_not_dropped_where_only_text_is_wanted(model, connect):
    model.on("ask", Reply("I will do it now.", FunctionCall("a", {})))
    with pytest.raises(UnusableReply):
        await ModelSession(connect())(Request(ASK))


@pytest.mark.parametrize("provider", ["anthropic", "groq", "mistral"])
async def test_odd_names_and_schemas_are_offered_in_a_form_that_providers_take(connect, provider):
    either = {"anyOf": [{"properties": {"id": {"type": "integer"}}}, {"properties": {"name": {"type": "string"}}}]}
    names = ["a.b", "a_b", "1" + "x" * 100]
    tools = [NativeTool(*tool) for tool in zip(names, "abc", ({}, {"required": []}, either), strict=True)]
    with ScriptedModel(Reply(*(FunctionCall(function_name(name), {}) for name in names)), provider=provider) as model:
        endpoint = connect(base_url=model.url, server=provider, native_tools=True)
        completion = await ModelSession(endpoint)(Request(ASK, tools=tools))
    assert [call.name for call in completion.calls] == names and not model.refused
    assert list(model.requests[0].body["tools"][2]["function"]["parameters"]["properties"]) == ["id", "name"]


async def test_estimated_usage_counts_the_tools_that_were_offered(model, connect):
    model.on("ask", Reply("one", usage=False))
    session = ModelSession(connect(native_tools=True))
    tools = [NativeTool("a", "Looks an order up.", {})]
    await session(Request(ASK, tools=tools))
    assert session.usage == {"input_tokens": 1 + tool_tokens(tools), "output_tokens": 1}
