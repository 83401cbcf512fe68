"""For `errandry doctor`: whether a model answers, and whether it is really held to the constraints that it is sent."""

import json
from dataclasses import dataclass

from errandry.calls import Message, ModelError, Request
from errandry.llm.complaints import quoted
from errandry.llm.endpoint import Endpoint
from errandry.llm.session import Session
from errandry.settings.models import ModelProfile

# The prompt gives no hint of the word, so a model that writes it was made to.
_PROMPT = (Message("user", "Say hello."),)
_WORD = "quince"
_SCHEMA = {
    "type": "object",
    "properties": {"fruit": {"type": "string", "enum": [_WORD]}},
    "required": ["fruit"],
    "additionalProperties": False,
}
_TOKENS = 48
_REASONING_TOKENS = 2048


@dataclass(frozen=True, slots=True)
class Finding:
    ok: bool
    text: str


async def probe(profile: ModelProfile) -> list[Finding]:
    """Makes up to three short calls, and longer ones only to a model that reasons first."""
    endpoint = Endpoint(profile)
    session = endpoint.session()
    findings = []
    try:
        await session(Request(_PROMPT, max_tokens=16))
        counted = "" if session.usage else " It reports no token usage."
        seconds = session.calls[0]["seconds"]
        findings.append(Finding(True, f"{profile.model} at {profile.address} answered in {seconds:.1f} s.{counted}"))
        findings.append(await _schema(session, profile))
        if session.takes_grammar:
            findings.append(await _grammar(session, profile))
    except ModelError as error:
        findings.append(Finding(False, error.detail))
    finally:
        await endpoint.close()
    return findings


async def _schema(session: Session, profile: ModelProfile) -> Finding:
    reply = await _reply(session, schema=_SCHEMA)
    try:
        if json.loads(reply) == {"fruit": _WORD}:
            return Finding(True, "It enforces a JSON schema.")
    except (ValueError, RecursionError):
        pass
    problem = f'It does not enforce a JSON schema: it wrote "{quoted(reply[:60], profile)}".'
    if profile.server == "generic" and profile.strategy == "single":
        return Finding(True, f"{problem} The `single` strategy does without; decision trees are less sure.")
    return Finding(False, f"{problem} {_cure(profile)}")


async def _grammar(session: Session, profile: ModelProfile) -> Finding:
    reply = await _reply(session, grammar=f'root ::= "{_WORD}"')
    if reply.strip() == _WORD:
        return Finding(True, "It enforces a grammar.")
    return Finding(False, f'It does not enforce a grammar: it wrote "{quoted(reply[:60], profile)}". {_cure(profile)}')


async def _reply(session: Session, schema: dict[str, object] | None = None, grammar: str | None = None) -> str:
    for tokens in (_TOKENS, _REASONING_TOKENS):
        completion = await session(Request(_PROMPT, tokens, schema=schema, grammar=grammar))
        if completion.text or completion.finish != "length":
            break
    return completion.text


def _cure(profile: ModelProfile) -> str:
    if profile.server == "generic":
        return "Set the model's `server` in errandry.toml, or use a server that takes `response_format`."
    newer = "vLLM 0.12 or later" if profile.server == "vllm" else f"a current {profile.server}"
    return f"Check that it is {newer}, with no proxy in front that drops fields, or correct the model's `server`."
