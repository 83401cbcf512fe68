"""Asks a server what it is, and how large its model's context window really is."""

import asyncio
from dataclasses import dataclass
from typing import Any

from errandry.formats.jsontext import Json
from errandry.llm.providers import PROVIDERS
from errandry.llm.sdk import Sdk
from errandry.settings.models import ModelProfile, Server

ANSWER_S = 5

_WINDOW_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length")
_OWNERS = {provider.owner: name for name, provider in PROVIDERS.items() if provider.owner}


@dataclass(frozen=True, slots=True)
class Discovery:
    server: Server | None = None
    window: int | None = None


async def discover(sdk: Sdk, profile: ModelProfile) -> Discovery:
    """Raises `ServerUnavailable` if the server is down or still starting, and `TimeoutError` if it is slow."""
    async with asyncio.timeout(ANSWER_S):
        listed = _objects((await sdk.ask("/models")).get("data"))
        # llama.cpp serves its one model under any name.
        model = _named(listed, "id", profile.model) or (listed[0] if len(listed) == 1 else {})
        server = profile.server or _OWNERS.get(str(model.get("owned_by")))
        # Ollama gives a model's namespace as its owner, and keeps the tag in its id.
        if not server and ":" in str(model.get("id")) and "models" in await sdk.ask("/api/ps", at_root=True):
            server = "ollama"
        if server == "llama.cpp":  # The list has the window that the model was trained with, not that of a slot.
            settings = (await sdk.ask("/props", at_root=True)).get("default_generation_settings")
            return Discovery(server, _window(settings, "n_ctx"))
    if server == "ollama":
        return Discovery(server, await _ollama_window(sdk, profile))
    return Discovery(server, _window(model, *_WINDOW_FIELDS))


async def _ollama_window(sdk: Sdk, profile: ModelProfile) -> int | None:
    """Ollama cuts a long prompt in silence. It chooses the window as it loads a model, which an empty prompt does."""
    async with asyncio.timeout(profile.first_token_timeout_s):
        await sdk.ask("/api/generate", {"model": profile.model, "stream": False}, at_root=True)
        running = _objects((await sdk.ask("/api/ps", at_root=True)).get("models"))
    return _window(_named(running, "name", profile.model), "context_length")


def _objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _named(models: list[Json], key: str, name: str) -> Json | None:
    names = (name.lower(), f"{name.lower()}:latest")
    return next((model for model in models if str(model.get(key)).lower() in names), None)


def _window(model: Any, *fields: str) -> int | None:
    values = map(model.get, fields) if isinstance(model, dict) else ()
    return next((value for value in values if type(value) is int and value > 0), None)
