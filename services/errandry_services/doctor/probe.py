"""Sends a model what real turns send, and says which of its settings to change."""

from collections.abc import AsyncIterator
from dataclasses import replace
from datetime import UTC, datetime

from errandry.conversation.calls import ModelError, PromptMessage, Request, ToolCall
from errandry.conversation.context import Entry, ToolSpec, TurnContext
from errandry.errors import ErrandryError
from errandry.evaluation.runs import run_turn
from errandry.llm.endpoint import Endpoint
from errandry.llm.provider_errors import quoted
from errandry.llm.providers import provider_of
from errandry.llm.session import ModelSession
from errandry.replies.reasoning import CLOSE
from errandry.replies.validation import InvalidReply
from errandry.settings.models import ModelProfile
from errandry.tasks.loading import parse_task
from errandry_services.doctor.finding import Finding

# No prompt hints at the word, so a model that writes it has read the tool's result, or was constrained.
_WORD = "quince"
_HELLO = (PromptMessage("user", "Say hello."),)
_SCHEMA = {
    "type": "object",
    "properties": {"fruit": {"type": "string", "enum": [_WORD]}},
    "required": ["fruit"],
    "additionalProperties": False,
}
_TOKENS = 48
_REASONING_TOKENS = 2048

_TOOL = ToolSpec(
    "open_crate",
    "Tells which fruit a crate holds",
    {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]},
)
_CALL = ToolCall("probe", _TOOL.name, {"number": 4})
_GREETING, _QUESTION, _RESULT = "Hello! Ask me about a crate.", "Which fruit is in crate 4?", f"It holds {_WORD}."
_WITH_RESULT = (
    PromptMessage("system", "Answer with one word."),
    PromptMessage("assistant", _GREETING),
    PromptMessage("user", _QUESTION),
    PromptMessage("assistant", "I will look.", _CALL),
    PromptMessage("tool", _RESULT, _CALL),
)
_TASK = {
    "name_for_system": "crates",
    "definition_for_system": "The user wants to know what a crate holds",
    "final_instruction": "Open the crate with the tool, then tell the user what it holds",
    "greeting": _GREETING,
    "infos_to_extract": [{"info_name": "crate", "description": "The crate's number"}],
    "tools": [{"tool_name": _TOOL.name, "usage_description": "Open each crate that the user asks about"}],
}
_HISTORY = (
    Entry("user", _QUESTION),
    Entry("assistant", "May I open crate 4?", call=_CALL),
    Entry("tool", _RESULT, call=_CALL, status="succeeded"),
    Entry("assistant", _RESULT),
    Entry("user", "Thanks. Now open crate 9.", exchange=2),
)


async def probe(profile: ModelProfile, persona: str) -> list[Finding]:
    endpoint = Endpoint(profile)
    findings = []
    try:
        await endpoint.prepare()
        async for finding in _checks(endpoint, persona):
            findings.append(finding)
    except ErrandryError as error:
        findings.append(Finding(False, error.detail))
    finally:
        await endpoint.close()
    if (window := endpoint.profile.context_tokens) < profile.context_tokens:
        fix = "Start Ollama with a larger OLLAMA_CONTEXT_LENGTH" if endpoint.profile.server == "ollama" else "Raise it"
        text = f"The server's window is {window:,} tokens, so history is trimmed to that. {fix} to keep more."
        findings.append(Finding(True, text))
    return findings + [Finding(True, f"It {lesson}") for lesson in endpoint.lessons]


async def _checks(endpoint: Endpoint, persona: str) -> AsyncIterator[Finding]:
    session = await _answer(endpoint)
    profile, call = endpoint.profile, session.calls[-1]
    served = f"{profile.model} at {profile.address} ({profile.server or 'generic'})"
    yield Finding(True, f"{served} answered a history with a tool result in {call['seconds']:.1f} s.")
    if fault := await _reading_fault(endpoint, call["reply"], call["finish"]):
        yield Finding(False, fault)
    if profile.strategy == "single":
        yield await _single_turn(endpoint, persona)
    yield await _schema(endpoint)
    if provider_of(profile).takes_grammar:
        yield await _grammar(endpoint)


async def _answer(endpoint: Endpoint) -> ModelSession:
    """Asks for a reply of full length, as a turn does: a server may refuse the cap alone."""
    session = ModelSession(endpoint)
    try:
        await session(Request(_WITH_RESULT, tools=()))
    except ModelError as error:
        if error.kind != "overflow":
            raise
        session.shrink()
        await session(Request(_WITH_RESULT, tools=()))
    return session


async def _reading_fault(endpoint: Endpoint, reply: str, finish: str) -> str | None:
    profile = endpoint.profile
    if endpoint.closes_reasoning:
        return "Its reasoning is text before its answer. Set opens_think = true, or the server's reasoning parser."
    if not reply.strip() and finish == "length":
        return "It spent its whole reply on reasoning. Raise max_output_tokens, or turn reasoning down in extra_body."
    if not reply.strip() and profile.opens_think:
        return f"Its reply has no {CLOSE}, so all of it was taken for reasoning. Remove opens_think."
    if _WORD in reply.lower() or profile.chat_template or endpoint.dialect(Request(_HELLO)).roles != "all":
        return None
    plainer = Endpoint(profile.model_copy(update={"roles": "alternating"}))
    try:
        reads_it = _WORD in (await _answer(plainer)).calls[-1]["reply"].lower()
    finally:
        await plainer.close()
    return 'It does not see a result that comes as a tool message. Set roles = "alternating".' if reads_it else None


async def _single_turn(endpoint: Endpoint, persona: str) -> Finding:
    profile, session = endpoint.profile, ModelSession(endpoint)
    context = TurnContext(parse_task(_TASK), _HISTORY, datetime.now(UTC), persona, tools=[_TOOL])
    reply = (await run_turn(context, "single", session)).reply
    is_native = "tool_calls" in session.calls[-1] if session.calls else False
    if isinstance(reply, InvalidReply):
        fix = 'If it is a small model, set strategy = "guided".'
        return Finding(False, f"A turn of `single` failed with {reply.code}: {quoted(reply.detail, profile)}. {fix}")
    if reply.tool:
        hint = " It prefers them: set native_tools = true." if is_native and not profile.native_tools else ""
        return Finding(True, f"It proposed a tool with {'native calls' if is_native else 'tags'}.{hint}")
    wrote = f'Asked to use a tool, it wrote "{quoted((reply.message or reply.draft or "")[:80], profile)}".'
    if profile.native_tools:
        return Finding(False, f"{wrote} Turn on the server's tool calling, or set native_tools = false.")
    return Finding(True, f"{wrote} Score your own tasks with `errandry eval`, also with native_tools = true.")


async def _schema(endpoint: Endpoint) -> Finding:
    profile = endpoint.profile
    reply = await _short_reply(endpoint, Request(_HELLO, temperature=0, schema=_SCHEMA))
    # A small model may spend its last tokens on white space, and never reach the closing brace.
    if "".join(reply.split()).removesuffix("}") == f'{{"fruit":"{_WORD}"':
        return Finding(True, "It enforces a JSON schema.")
    problem = f'It does not enforce a JSON schema: it wrote "{quoted(reply[:60], profile)}".'
    if not provider_of(profile).owner and profile.strategy == "single":
        return Finding(True, f"{problem} The `single` strategy does without; decision trees are less sure.")
    return Finding(False, f"{problem} {_fix(profile)}")


async def _grammar(endpoint: Endpoint) -> Finding:
    profile = endpoint.profile
    reply = await _short_reply(endpoint, Request(_HELLO, grammar=f'root ::= "{_WORD}"'))
    if reply.strip() == _WORD:
        return Finding(True, "It enforces a grammar.")
    return Finding(False, f'It does not enforce a grammar: it wrote "{quoted(reply[:60], profile)}". {_fix(profile)}')


async def _short_reply(endpoint: Endpoint, request: Request) -> str:
    """A model that reasons first gets a second call, with more room."""
    session = ModelSession(endpoint)
    completion = await session(replace(request, max_tokens=_TOKENS))
    if completion.text or completion.finish != "length":
        return completion.text
    return (await session(replace(request, max_tokens=_REASONING_TOKENS))).text


def _fix(profile: ModelProfile) -> str:
    if provider_of(profile).hosts:
        return 'Set strategy = "single", or choose a model that takes `response_format`.'
    if not provider_of(profile).owner:
        return "Set the model's `server` in errandry.toml, or use a server that takes `response_format`."
    newer = "vLLM 0.12 or later" if profile.server == "vllm" else f"a current {profile.server}"
    return f"Check that it is {newer}, with no proxy in front that drops fields, or correct the model's `server`."
