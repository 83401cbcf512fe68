"""Finds and reads errandry.toml."""

import os
import re
import tomllib
from functools import partial
from pathlib import Path
from typing import Any

import platformdirs

from errandry.errors import ErrandryError
from errandry.formats.text_files import read_text
from errandry.settings.section import expanded

_NAME = "errandry.toml"
_TOOL_SECRETS = {"headers", "env", "api_key"}


def default_home() -> Path:
    return platformdirs.user_data_path("errandry")


def config_path() -> Path | None:
    """`ERRANDRY_CONFIG`, else the errandry.toml in the current folder or the home. Raises if there are two."""
    if given := os.environ.get("ERRANDRY_CONFIG"):
        return expanded(given)
    named_home = os.environ.get("ERRANDRY_HOME")
    home = expanded(named_home or default_home())
    # A broken symlink counts as a file, so that reading it fails.
    found = next((path.absolute() for path in (Path(_NAME), home / _NAME) if os.path.lexists(path)), None)
    if found is None:
        return None
    if not named_home and isinstance(written_home := read_config(found)[0].get("home"), str):
        home = expanded(written_home)
    if os.path.lexists(other := home.absolute() / _NAME) and not _is_same_file(found, other):
        raise ErrandryError(
            "bad_settings",
            f"There are two settings files, {found} and {other}, and only one would be read. "
            "Merge them into one, or name one with ERRANDRY_CONFIG.",
        )
    return found


def read_config(path: Path, *, for_tools: bool = False) -> tuple[dict[str, Any], set[str]]:
    """Returns the file's settings, with each `${NAME}` filled from the environment, and the names that were used.

    Tools' secrets need be set only `for_tools`, so that the other roles can go without them.
    """
    used: set[str] = set()

    def variable(place: tuple[str, ...], match: re.Match[str]) -> str:
        if match[1] in os.environ:
            used.add(match[1])
            return os.environ[match[1]]
        if not for_tools and place[0] == "tools" and not _TOOL_SECRETS.isdisjoint(place):
            return match[0]
        raise ErrandryError("bad_settings", f"{path} uses {match[0]}, which is not set. Export {match[1]}.")

    def filled(value: Any, place: tuple[str, ...] = ()) -> Any:
        if isinstance(value, dict):
            return {key: filled(item, (*place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [filled(item, place) for item in value]
        return re.sub(r"\$\{(\w+)\}", partial(variable, place), value) if isinstance(value, str) else value

    try:
        return filled(tomllib.loads(read_text(path, 1_000_000))), used
    except tomllib.TOMLDecodeError as error:
        raise ErrandryError("bad_settings", f"{path} is not valid TOML: {error}") from None


def require_tool_secrets() -> None:
    """Call before loading tools. Raises `bad_settings` if the file names a secret of theirs that is not set."""
    if path := config_path():
        read_config(path, for_tools=True)


def _is_same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return one == other
