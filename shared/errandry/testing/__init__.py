"""A scripted stand-in for an OpenAI-compatible server, for tests. See docs/testing.md."""

from errandry.testing.records import Call
from errandry.testing.replies import Gate, Reasoning, Refusal, Reply
from errandry.testing.server import Rule, ScriptedModel

__all__ = ["Call", "Gate", "Reasoning", "Refusal", "Reply", "Rule", "ScriptedModel"]
