"""One model's server, as one process knows it."""

import asyncio
import logging
from dataclasses import replace
from typing import TYPE_CHECKING

from errandry.calls import ModelError, Request
from errandry.errors import ErrandryError
from errandry.llm.bodies import Body, compose
from errandry.llm.connection import Connection
from errandry.llm.dialects import Dialect, constraint_fields
from errandry.llm.session import Session
from errandry.settings.models import ModelProfile

if TYPE_CHECKING:
    from errandry.llm.prompter import Prompter

logger = logging.getLogger(__name__)

MAX_REFUSED_CONSTRAINTS = 1000


class Endpoint:
    """Holds the connections, the chat template, and what the server has been found to refuse."""

    def __init__(self, profile: ModelProfile) -> None:
        self.profile = profile
        self.connection = Connection(profile)
        self._dialect = Dialect.of(profile)
        self._refused_constraints: set[int] = set()
        self._loading: asyncio.Task[Prompter | ErrandryError] | None = None

    def session(self) -> Session:
        return Session(self)

    async def close(self) -> None:
        await self.connection.close()

    def dialect(self, request: Request) -> Dialect:
        if self._refused_constraints and self._constraint(request) in self._refused_constraints:
            return replace(self._dialect, constrained=False)
        return self._dialect

    def learn(self, request: Request, dialect: Dialect) -> None:
        """Keeps a dialect that worked after a refusal. One refused schema says nothing about the next."""
        logger.warning("The model at %s refused a request, and took it as %s.", self.profile.address, dialect)
        self._dialect = replace(dialect, constrained=True)
        if not dialect.constrained:
            if len(self._refused_constraints) >= MAX_REFUSED_CONSTRAINTS:
                self._refused_constraints.clear()
            self._refused_constraints.add(self._constraint(request))

    async def body(self, request: Request, max_tokens: int, dialect: Dialect) -> Body:
        try:
            return compose(request, max_tokens, self.profile, dialect, await self._prompter())
        except ErrandryError as error:
            passing = error.code == "chat_template_unreachable"
            raise ModelError("unavailable" if passing else "fatal", error.code, error.detail) from None

    def _constraint(self, request: Request) -> int:
        return hash(repr(constraint_fields(self.profile, request)))

    async def _prompter(self) -> "Prompter | None":
        """All turns wait on one load, which none of them can cancel. One that failed is tried again by the next."""
        if not self.profile.chat_template:
            return None
        if self._loading is None:
            self._loading = asyncio.create_task(asyncio.to_thread(_load, self.profile.chat_template, self.profile))
        loaded = await asyncio.shield(self._loading)
        if isinstance(loaded, ErrandryError):
            self._loading = None
            raise loaded
        return loaded


def _load(name: str, profile: ModelProfile) -> "Prompter | ErrandryError":
    from errandry.llm.prompter import Prompter

    try:
        return Prompter(name, profile)
    except ErrandryError as error:
        return error
