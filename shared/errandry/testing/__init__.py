"""A scripted stand-in for an OpenAI-compatible server, for tests. See docs/testing.md."""

from errandry.testing.records import Call, Refused
from errandry.testing.replies import FunctionCall, Gate, Reasoning, Refusal, Reply
from errandry.testing.server import Rule, ScriptedModel

__all__ = ["Call", "FunctionCall", "Gate", "Reasoning", "Refusal", "Refused", "Reply", "Rule", "ScriptedModel"]
