"""A very small model that is never told the reply format, held to it by a real llama.cpp server."""

from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from errandry.conversation.calls import PromptMessage, Request
from errandry.conversation.context import CurrentDraft, Entry
from errandry.llm.endpoint import Endpoint
from errandry.llm.session import ModelSession
from errandry.replies.grammar import reply_grammar
from errandry.replies.validation import validate_reply
from errandry.settings.models import ModelProfile
from errandry.strategies import answer
from tests.support.contexts import RESERVE, Pieces, context
from tests.support.llama_server import CONTEXT_TOKENS, MODEL

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

UNTOLD = {"prompt_blocks": dict.fromkeys(["rules", "draft_format", "tools", "reply_format", "clock"], "")}
EDIT = [Entry("user", "Book it"), Entry("assistant", "", draft_version=1), Entry("user", "Make it Friday", 2)]


@asynccontextmanager
async def small_model(url, banned=()):
    """Banning a word steers the model down a branch, and favouring "</" keeps its texts short."""
    bias = [["</", 6], *([word, -100] for word in banned)]
    profile = ModelProfile(
        base_url=url,
        model=MODEL,
        server="llama.cpp",
        context_tokens=CONTEXT_TOKENS,
        max_output_tokens=250,
        temperature=0,
        extra_body={"logit_bias": bias},
    )
    endpoint = Endpoint(profile)
    try:
        yield ModelSession(endpoint)
    finally:
        await endpoint.close()


@pytest.mark.parametrize(
    ("given", "banned", "outcome"),
    [
        (context(UNTOLD, tools=[RESERVE]), ["no", "n"], "question"),
        (context(UNTOLD, language="en"), ["yes", "ye", "y"], "draft"),
        (
            context(UNTOLD, history=EDIT, draft=CurrentDraft(1, "Table", "Booked for Monday."), language="en"),
            [],
            "draft",
        ),
    ],
    ids=["question", "draft", "edit"],
)
async def test_a_reply_comes_out_well_formed_and_with_its_usage(llama_server, given, banned, outcome):
    output = Pieces()
    async with small_model(llama_server, banned) as model:
        ending = await answer(given, "single", model, output)
    raw = "".join(output)
    assert getattr(validate_reply(raw, ending.finish, given.tools, given.draft is not None), "outcome", raw) == outcome
    assert model.usage["output_tokens"] > 0


async def test_a_call_names_a_real_tool_with_valid_arguments(llama_server):
    properties = {"seats": {"type": "integer"}, "terrace": {"type": "boolean"}}
    tool = replace(RESERVE, parameters={"type": "object", "properties": properties, "required": list(properties)})
    # No ban leads here, since the flags say both yes and no on the way. So the grammar is entered at this branch.
    grammar = reply_grammar(context(tools=[tool], language="en")).replace("ws settled-0\n", "call\n", 1)
    async with small_model(llama_server) as model:
        completion = await model(Request([PromptMessage("user", "Book a table for 2.")], grammar=grammar))
    validation = validate_reply(completion.text, completion.finish, [tool], has_draft=False)
    assert getattr(validation, "tool", completion.text) == "reserve"
    assert isinstance(validation.arguments["seats"], int)
