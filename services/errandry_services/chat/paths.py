"""The paths in a line, as a person types them or a terminal pastes a file that is dropped on it."""

import os
import shlex
from pathlib import Path
from urllib.parse import unquote


def paths_in(words: str) -> list[Path]:
    """The whole line if it names a file, even with spaces or quotes. Otherwise its words, split as a shell does."""
    whole = _path(words)
    if os.path.exists(whole):  # noqa: PTH110 (it never raises)
        return [whole]
    try:
        return [_path(word) for word in shlex.split(words)]
    except ValueError:
        return [whole]


def _path(word: str) -> Path:
    if word.startswith("file:///"):
        return Path(unquote(word.removeprefix("file://"), errors="surrogateescape"))
    return Path(os.path.expanduser(word))  # noqa: PTH111 (it leaves an unknown user's ~ as it is)
