"""A chat with one model that remembers its messages: the `api` of a tree's graph."""

import asyncio
import difflib
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

from pydantic import SecretStr

from errandry.conversation.calls import Completion, Model, ModelError, PromptMessage, Request, require_complete_text
from errandry.elm.printout import printout
from errandry.errors import ErrandryError
from errandry.llm.endpoint import Endpoint
from errandry.llm.session import ModelSession
from errandry.settings import load_settings
from errandry.settings.models import ModelProfile
from errandry.settings.root import DEFAULT_MODEL

PAUSES_S = (0.5, 2.0)
LONGEST_PAUSE_S = 60.0


class _Chat:
    MODEL_ROLE = "You are a careful assistant who answers what is asked."
    """The system message, unless `system` is given."""

    def __init__(
        self,
        model: str | None = None,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        system: str | None = None,
    ) -> None:
        """`model` is a name in errandry.toml, or one that the endpoint knows. Settings supply what is left out."""
        self._profile = _profile(model, base_url, api_key)
        self._system = system or self.MODEL_ROLE
        self.model = self._profile.model
        self.clear()

    def clear(self) -> None:
        """Forgets all but the system message."""
        self.messages: list[dict[str, str]] = [{"role": "system", "content": self._system}]

    @property
    def all_messages_txt(self) -> str:
        return printout(self.messages)

    async def _chat(self, query: str, temperature: float | None) -> str:
        asked = {"role": "user", "content": query}
        messages = [PromptMessage(cast(Any, said["role"]), said["content"]) for said in (*self.messages, asked)]
        # A connection lasts one call, so that there is nothing to close and no tie to one event loop.
        endpoint = Endpoint(self._profile)
        try:
            completion = await _with_retries(ModelSession(endpoint), Request(messages, temperature=temperature))
        finally:
            await endpoint.close()
        answer = require_complete_text(completion, "this prompt")
        self.messages += [asked, {"role": "assistant", "content": answer}]
        return answer


class ChatClient(_Chat):
    def chat(self, query: str, temperature: float | None = 0) -> str:
        """Sends `query` after the earlier messages. A call that fails raises `ErrandryError` and is not remembered."""
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:  # A notebook's own loop is running in this thread.
            with ThreadPoolExecutor(1) as thread:
                return thread.submit(asyncio.run, self._chat(query, temperature)).result()
        return asyncio.run(self._chat(query, temperature))


class AsyncChatClient(_Chat):
    async def chat(self, query: str, temperature: float | None = 0) -> str:
        """Sends `query` after the earlier messages. A call that fails raises `ErrandryError` and is not remembered."""
        return await self._chat(query, temperature)

    async def call(self, content: str, usage_sub_label: str = "chat") -> str:
        """`chat` as elm's `ChatLLMCaller` names it. Usage is not tracked, so the label has no effect."""
        return await self.chat(content)


async def _with_retries(model: Model, request: Request) -> Completion:
    for pause in PAUSES_S:
        try:
            return await model(request)
        except ModelError as error:
            wait = pause if error.retry_after is None else error.retry_after
            if error.kind not in ("unavailable", "interrupted") or wait > LONGEST_PAUSE_S:
                raise
            await asyncio.sleep(wait)
    return await model(request)


def _profile(model: str | None, base_url: str | None, api_key: str | None) -> ModelProfile:
    key = SecretStr(api_key) if api_key else None
    if base_url:
        # A key in the settings belongs to the endpoint in the settings, and is never sent to another.
        if not model:
            raise ErrandryError("unknown_model", "A `base_url` was given but no model. Pass `model` too.")
        return ModelProfile(base_url=base_url, model=model, api_key=key)
    settings = load_settings()
    if model and model != DEFAULT_MODEL and model in settings.models:
        return settings.models[model].model_copy(update={"api_key": key} if key else {})
    if model and model != DEFAULT_MODEL and model not in (each.model for each in settings.models.values()):
        _refuse_misspelt(model, settings.models.keys() - {DEFAULT_MODEL})
    if key and not settings.llm_base_url and DEFAULT_MODEL not in settings.models:
        raise ErrandryError("unknown_model", "An `api_key` was given but not its endpoint. Pass `base_url` too.")
    given = {"llm_model": None if model == DEFAULT_MODEL else model, "llm_api_key": key}
    return settings.model_copy(update={name: value for name, value in given.items() if value}).profile(None)


def _refuse_misspelt(model: str, names: set[str]) -> None:
    """Raises for a name that is close to a configured model's, which would otherwise go to the default endpoint."""
    by_folded = {name.casefold(): name for name in names}
    if close := difflib.get_close_matches(model.casefold(), by_folded, n=1, cutoff=0.75):
        raise ErrandryError(
            "unknown_model",
            f"No model is named {model!r}. Did you mean {by_folded[close[0]]!r}? If not, add it to errandry.toml.",
        )
