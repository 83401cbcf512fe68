"""Finds and reads errandry.toml."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

import platformdirs

from errandry.errors import ErrandryError
from errandry.formats.text import read_text
from errandry.settings.section import expanded

_NAME = "errandry.toml"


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


def read_config(path: Path) -> tuple[dict[str, Any], set[str]]:
    """Returns the file's settings, with each `${NAME}` filled from the environment, and the names that were used."""
    used: set[str] = set()

    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise ErrandryError("bad_settings", f"{path} uses {match[0]}, which is not set. Export {match[1]}.")
        used.add(match[1])
        return os.environ[match[1]]

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: filled(item) for key, item in value.items()}
        if isinstance(value, list):
            return [filled(item) for item in value]
        return re.sub(r"\$\{(\w+)\}", variable, value) if isinstance(value, str) else value

    try:
        return filled(tomllib.loads(read_text(path, 1_000_000))), used
    except tomllib.TOMLDecodeError as error:
        raise ErrandryError("bad_settings", f"{path} is not valid TOML: {error}") from None


def _is_same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return one == other
