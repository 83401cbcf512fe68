"""One model's server, as one process knows it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import orjson

from errandry.calls import Request
from errandry.llm.chunks import ChunkReader, Finish
from errandry.llm.complaints import Complaint
from errandry.llm.connection import Connection
from errandry.llm.dialects import Dialect, constraint_fields
from errandry.llm.roles import arranged, chat_messages
from errandry.llm.session import Session
from errandry.settings.models import ModelProfile

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Draft:
    request: Request
    max_tokens: int
    dialect: Dialect
    body: dict[str, Any]
    constrained: bool
    thinking: bool


class Endpoint:
    def __init__(self, profile: ModelProfile) -> None:
        self.profile = profile
        self._connection = Connection(profile)
        self._dialect = Dialect.of(profile)

    def session(self) -> Session:
        return Session(self)

    async def close(self) -> None:
        await self._connection.close()

    async def prepare(self) -> None:
        pass

    def draft(self, request: Request, max_tokens: int, dialect: Dialect | None = None) -> Draft:
        profile, dialect = self.profile, dialect or self._dialect
        constraint = constraint_fields(profile, request) if dialect.constrained else {}
        body: dict[str, Any] = {"model": profile.model, "stream": True, "stream_options": {"include_usage": True}}
        body[dialect.length_field] = max_tokens
        body["messages"] = chat_messages(arranged(request.messages, dialect.roles))
        if (temperature := profile.temperature if request.temperature is None else request.temperature) is not None:
            body["temperature"] = temperature
        if request.stop:
            body["stop"] = list(request.stop)
        body = {name: value for name, value in body.items() if name not in dialect.left_out}
        return Draft(request, max_tokens, dialect, body | constraint | profile.extra_body, bool(constraint), False)

    def redraft(self, draft: Draft, complaint: Complaint) -> Draft | None:
        dialect = draft.dialect.after(complaint, draft.body, draft.constrained)
        return dialect and self.draft(draft.request, draft.max_tokens, dialect)

    async def send(self, draft: Draft, reader: ChunkReader, on_text: Callable[[str], None]) -> Finish:
        finish = await self._connection.stream(
            "/chat/completions", orjson.dumps(draft.body, default=dict), reader, on_text
        )
        self._dialect = replace(draft.dialect, constrained=True)
        return finish
