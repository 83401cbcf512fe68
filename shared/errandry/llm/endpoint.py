"""One model's server, as one process knows it."""

import asyncio
import logging
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from errandry.conversation.calls import ModelError, Request
from errandry.errors import ErrandryError
from errandry.llm.bodies import RequestBody, compose
from errandry.llm.connection import ModelConnection
from errandry.llm.constraints import constraint_fields
from errandry.llm.dialects import Dialect
from errandry.llm.discovery import Discovery, discover
from errandry.llm.providers import hosted_at, provider_of
from errandry.llm.sdk import Sdk, ServerUnavailable
from errandry.runtime import periodic
from errandry.settings.models import ModelProfile

if TYPE_CHECKING:
    from errandry.llm.prompter import Prompter

logger = logging.getLogger(__name__)

MAX_REFUSED_CONSTRAINTS = 1000
DISCOVER_EVERY_S = 60
REMEMBER_S = 3600
"""A refusal may have been a passing fault, so what was learned from it is tried again after this long."""


class Endpoint:
    """Holds the connections, the chat template, and what is known of the server.

    `profile` is the operator's, with the server's real kind and window. `lessons` say what was learned from refusals.
    `closes_reasoning` says that the last free reply began with reasoning that had only a closing marker.
    """

    def __init__(self, profile: ModelProfile) -> None:
        self._declared = self.profile = profile
        self._sdk = Sdk(profile)
        self.connection = ModelConnection(profile, self._sdk)
        self._found = Discovery(profile.server or hosted_at(profile.base_url))
        self._discovering: asyncio.Task[None] | None = None
        self._discovered_at: float | None = None
        self._loading: asyncio.Task[Prompter | ErrandryError] | None = None
        self.closes_reasoning = False
        self.lessons: list[str] = []
        self._learned_at = 0.0
        self._stated_window: int | None = None
        self._refused_constraints: set[int] = set()
        self._forget()

    async def close(self) -> None:
        if self._discovering:
            await periodic.stop(self._discovering)
        await self._sdk.close()

    async def prepare(self) -> None:
        """Call before each turn. Turns wait for a server's first answer about itself, but not for later ones."""
        now = time.monotonic()
        if self.lessons and now - self._learned_at > REMEMBER_S:
            self._forget()
        if provider_of(self.profile).hosts or (self._discovered_at and now - self._discovered_at < DISCOVER_EVERY_S):
            return
        if not self._discovering or self._discovering.done():
            self._discovering = asyncio.create_task(self._discover())
        if self._discovered_at is None:
            await asyncio.shield(self._discovering)

    def dialect(self, request: Request) -> Dialect:
        if self._refused_constraints and self._constraint(request) in self._refused_constraints:
            return replace(self._dialect, constrained=False)
        return self._dialect

    def learn(self, request: Request, dialect: Dialect, said: str) -> None:
        """Keeps a dialect after a refusal, in which the provider `said` this. One schema says nothing of the next."""
        if changes := dialect.changes_from(self.dialect(request)):
            self._note(f"refused a request ({said}), so requests are now sent {changes}.")
        self._dialect = replace(dialect, constrained=True)
        if not dialect.constrained:
            if len(self._refused_constraints) >= MAX_REFUSED_CONSTRAINTS:
                self._refused_constraints.clear()
            self._refused_constraints.add(self._constraint(request))

    def learn_window(self, window: int, said: str) -> None:
        if window < self.profile.context_tokens:
            self._note(f"refused a request ({said}), so requests are now sent with context_tokens = {window}.")
            self._stated_window = window
            self._update_profile()

    def _note(self, lesson: str) -> None:
        logger.warning("The model at %s %s", self.profile.address, lesson)
        if not self.lessons:
            self._learned_at = time.monotonic()
        self.lessons = [*self.lessons[-9:], lesson]

    def _forget(self) -> None:
        self.lessons, self._stated_window = [], None
        self._refused_constraints.clear()
        self._update_profile()
        self._dialect = Dialect.of(self.profile)

    def _update_profile(self) -> None:
        windows = (self._declared.context_tokens, self._found.window, self._stated_window)
        known = {"server": self._found.server, "context_tokens": min(filter(None, windows))}
        self.profile = self._declared.model_copy(update=known)
        if self.profile.server == "llama.cpp":  # It offers to keep a connection, and then closes it after a stream.
            self._sdk.stop_keeping_connections()

    async def _discover(self) -> None:
        try:
            found = await discover(self._sdk, self._declared)
        except ServerUnavailable:
            return
        except TimeoutError:
            found = self._found
        self._discovered_at = time.monotonic()
        self._found = replace(found, window=found.window or self._found.window)
        if found.server == self.profile.server:
            self._update_profile()
        else:
            self._loading = None  # How a template's BOS is sent depends on the server.
            self._forget()

    async def body(self, request: Request, max_tokens: int, dialect: Dialect) -> RequestBody:
        try:
            return compose(request, max_tokens, self.profile, dialect, await self._prompter())
        except ErrandryError as error:
            temporary = error.code == "chat_template_unreachable"
            raise ModelError("unavailable" if temporary else "fatal", error.code, error.detail) from None

    def _constraint(self, request: Request) -> int:
        return hash(repr(constraint_fields(self.profile, request)))

    async def _prompter(self) -> "Prompter | None":
        """Loads the chat template once for all turns; none can cancel the load. The next turn retries a failed load."""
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
