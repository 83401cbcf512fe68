"""Keeps each credential with the address that it was given for."""

import os
from collections.abc import Mapping
from copy import deepcopy
from typing import Any
from urllib.parse import urlsplit

from errandry.errors import ErrandryError

DEFAULT_MODEL = "default"
OPENAI_URL = "https://api.openai.com/v1"

TomlTable = dict[str, Any]


def without_moved_credentials(written: TomlTable, variables: TomlTable) -> TomlTable:
    """The file's settings, without the credentials of each address that the variables replace."""
    kept = deepcopy(written)
    if _moved(kept.get("url"), variables.get("url")) and kept.get("api_key") and not variables.get("api_key"):
        # `api_key` is also the key that a gateway accepts, so it cannot simply be dropped.
        raise ErrandryError(
            "bad_settings",
            "ERRANDRY_URL names another gateway than the one that errandry.toml has a key for. "
            "Set ERRANDRY_API_KEY too.",
        )
    if _moved(_default_url(kept), _default_url(variables)):
        _drop(kept, "llm_base_url", "llm_api_key")
    for name in _table(kept, "models"):
        move_model(_table(kept, "models", name), _table(variables, "models", name).get("base_url"))
    for section in ("embeddings", "transcription"):
        move_model(_table(kept, section), _table(variables, section).get("base_url"))
    for name in _table(kept, "tools", "mcp"):
        server = _table(kept, "tools", "mcp", name)
        if _moved(server.get("url"), _table(variables, "tools", "mcp", name).get("url")):
            _drop(server, "headers")
    search = _table(kept, "tools", "search")  # With no `url`, its address is its provider's own.
    if _moved(search.get("url") or search.get("provider"), _table(variables, "tools", "search").get("url")):
        _drop(search, "api_key")
    return kept


def move_model(fields: TomlTable, base_url: str | None) -> None:
    """If `base_url` is a different address, removes the model's `fields` that were meant only for the old one."""
    if _moved(fields.get("base_url"), base_url):
        _drop(fields, "api_key", "extra_body")
        if fields.get("server") == "openai":  # It would be sent the headers that OPENAI_* variables set.
            _drop(fields, "server")


def openai_model() -> TomlTable:
    """The fields of the model that the `OPENAI_*` variables name, if they name one."""
    base_url, api_key = os.environ.get("OPENAI_BASE_URL"), os.environ.get("OPENAI_API_KEY")
    if not base_url and not api_key:
        return {}
    if not base_url and (other := _other_address(os.environ)):
        raise ErrandryError(
            "bad_settings",
            f"{other} is not read, so OPENAI_API_KEY would go to OpenAI. Set OPENAI_BASE_URL to the key's endpoint.",
        )
    fields = {
        "base_url": base_url or OPENAI_URL,
        "server": None if base_url else "openai",
        "api_key": api_key,
        "model": os.environ.get("OPENAI_MODEL"),
    }
    return {name: value for name, value in fields.items() if value}


def _other_address(variables: Mapping[str, str]) -> str | None:
    """A variable, such as `OPENAI_API_BASE`, by which other programs send OpenAI's requests elsewhere."""
    for name, value in sorted(variables.items()):
        if name.startswith("OPENAI_") and "PROXY" not in name and "://" in value and _moved(OPENAI_URL, value):
            return name
    return None


def _default_url(settings: TomlTable) -> object:
    return settings.get("llm_base_url") or _table(settings, "models", DEFAULT_MODEL).get("base_url")


def _moved(old: object, new: object) -> bool:
    """Whether `new` is a different address. The path counts too, since one host may serve several providers."""
    return bool(old and new) and _address(str(old)) != _address(str(new))


def _address(text: str) -> object:
    try:
        url = urlsplit(text.strip())
        port = url.port or {"http": 80, "https": 443}.get(url.scheme)
    except ValueError:
        return text
    return url.scheme, url.hostname, port, url.path.rstrip("/"), url.query


def _table(settings: TomlTable, *path: str) -> TomlTable:
    """The table at `path`, or an empty one if it is missing or not a table: nothing has been validated yet."""
    for name in path:
        settings = found if isinstance(found := settings.get(name), dict) else {}
    return settings


def _drop(table: TomlTable, *names: str) -> None:
    for name in names:
        table.pop(name, None)
