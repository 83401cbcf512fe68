"""The model client, for any OpenAI-compatible endpoint. See docs/providers.md."""

from errandry.llm.endpoint import Endpoint
from errandry.llm.session import Session

__all__ = ["Endpoint", "Session"]
