"""Finds a form of one request that the model accepts. A refusal changes the form, never what is asked."""

import re

from errandry.conversation.calls import Request
from errandry.llm.bodies import RequestBody
from errandry.llm.dialects import Dialect
from errandry.llm.endpoint import Endpoint
from errandry.llm.provider_errors import ProviderError

MAX_REFUSALS = 10


class Negotiation:
    """Drops each optional part that a refusal names. After a refusal that names none, it tries the plainest form."""

    def __init__(self, endpoint: Endpoint, request: Request, max_tokens: int) -> None:
        self._endpoint, self._request, self._max_tokens = endpoint, request, max_tokens
        self._dialect = endpoint.dialect(request)
        self._refusals: list[ProviderError] = []
        self._guess: Dialect | None = None

    async def first(self) -> RequestBody:
        self._body = await self._compose(self._dialect)
        return self._body

    async def after(self, error: ProviderError, begun: bool) -> RequestBody:
        """Returns the next body to send. If there is none, raises what the error means for the turn."""
        self._refusals.append(error)
        # Self-hosted servers answer 500 when a chat template raises.
        of_form = error.cause == "request" or (error.cause == "server" and error.status in (500, 501))
        if of_form and not begun and len(self._refusals) < MAX_REFUSALS and await self._make_plainer(error):
            return self._body
        profile = self._endpoint.profile
        if error.cause == "overflow" and error.window:
            self._endpoint.learn_window(error.window, error.said(profile))
        fix = self._setting_blamed(error)
        if (first := self._refusals[0]).message != error.message:
            fix = f"It had refused a fuller form of it ({first.said(profile)}). {fix}".strip()
        raise error.error(profile, begun, fix) from None

    def succeeded(self) -> None:
        """Keeps the least change that may have helped. If that guess is wrong, a later request makes the next one."""
        if self._refusals:
            said = "; ".join(dict.fromkeys(error.said(self._endpoint.profile) for error in self._refusals))
            self._endpoint.learn(self._request, self._guess or self._dialect, said)

    async def _make_plainer(self, error: ProviderError) -> bool:
        body, dialect = self._body, self._dialect
        while named := dialect.without_blamed(error, body.optional, body.max_tokens):
            if await self._change_to(named):
                self._guess = self._guess and (
                    self._guess.without_blamed(error, body.optional, body.max_tokens) or named
                )
                return True
            if named == dialect:
                break
            dialect = named  # These roles change nothing in this request, but the next may.
        # A refusal of a call in the history speaks of tools or of thinking, which are names of settings too.
        has_call = any("tool_calls" in message for message in body.fields.get("messages", ()))
        if self._guess or error.cause != "request" or (self._setting_blamed(error) and not has_call):
            return False
        guesses = self._dialect.plainer()
        for guess in guesses:
            if (await self._compose(guess)).fields != body.fields:
                self._guess = guess
                return await self._change_to(guesses[-1])
        return False

    async def _change_to(self, dialect: Dialect) -> bool:
        body = await self._compose(dialect)
        if body.fields == self._body.fields:
            return False
        self._dialect, self._body = dialect, body
        return True

    async def _compose(self, dialect: Dialect) -> RequestBody:
        return await self._endpoint.body(self._request, self._max_tokens, dialect)

    def _setting_blamed(self, error: ProviderError) -> str:
        """What the operator must change, if the error names a field that they asked for."""
        said, extra = f"{error.param} {error.message}", self._endpoint.profile.extra_body
        if blamed := next((name for name in extra if re.search(rf"\b{re.escape(name)}\b", said)), None):
            return f"Correct or remove {blamed!r} in the model's extra_body."
        if "tools" in self._body.optional and re.search(r"\btools\b|tool.(choice|use|calling)", said, re.IGNORECASE):
            return "Turn on that server's tool calling, or set native_tools = false."
        return ""
