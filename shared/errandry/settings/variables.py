"""Mistakes in the environment: a misspelt name, which would leave its setting at the default, and Windows line ends."""

import os
import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from typing import get_args, get_origin

from pydantic import BaseModel

from errandry.errors import ErrandryError

_PREFIX = "ERRANDRY"
_NOT_SETTINGS = ("CONFIG", "CRASH_AT")
_CLOSE = 0.7
_SYNONYMS = {
    "DB": "DATABASE",
    "POSTGRES": "DATABASE",
    "VALKEY": "REDIS",
    "BROKER": "REDIS",
    "OPENAI": "LLM",
    "URI": "URL",
    "PATH": "DIR",
    "FOLDER": "DIR",
    "ENDPOINT": "URL",
}
# What Kubernetes and Docker's links set for a service named `errandry` or `errandry-something`.
_INJECTED = re.compile(
    rf"{_PREFIX}(_[A-Z0-9]+)*?_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_(TCP|UDP|SCTP)\w*)?|ENV_.+)", re.ASCII
)


def drop_carriage_returns() -> None:
    """A shell that reads a `.env` with Windows line ends leaves one after each value.

    The environment itself is mended, since libraries, tools and child processes read it too.
    """
    os.environ.update({name: value.rstrip("\r") for name, value in os.environ.items() if value.endswith("\r")})


def refuse_misspelt(variables: Mapping[str, str], settings: type[BaseModel]) -> None:
    """Raises `bad_settings` for a name that is close to a setting's. Other names may be the operator's own."""
    names = [*_names(settings), *_NOT_SETTINGS]
    diagnostics = [
        f"  {variable} is no setting. Did you mean {_PREFIX}_{meant}?"
        for variable, value in sorted(variables.items())
        if value and not _is_injected(variable.upper(), value) and (meant := _meant(variable.upper(), names))
    ]
    if diagnostics:
        raise ErrandryError("bad_settings", "\n".join(["Rename or unset these variables:", *diagnostics]))


def _names(section: type[BaseModel]) -> Iterator[str]:
    """Every setting and table, as its variable without the prefix. `NAME` stands for a name that the operator picks."""
    for field, about in section.model_fields.items():
        yield field.upper()
        for kind in (about.annotation, *get_args(about.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                table = f"{field.upper()}__NAME" if get_origin(about.annotation) is dict else field.upper()
                yield from (f"{table}__{name}" for name in _names(kind))


def _is_injected(variable: str, value: str) -> bool:
    link, _, last = variable.rpartition("_")
    names_a_link = last == "NAME" and value.upper().replace("-", "_").endswith(f"/{link}")
    return names_a_link or _INJECTED.fullmatch(variable) is not None


def _meant(variable: str, names: list[str]) -> str | None:
    prefix, _, name = variable.partition("_")
    if prefix != _PREFIX:
        return name if name in names and _likeness(prefix, _PREFIX) > 0.85 else None
    tables = {known.partition("__")[0] for known in names if "__" in known}
    if name in names or name.partition("__")[0] in tables:  # Validation refuses what a table does not have.
        return None
    if not (words := [_SYNONYMS.get(word, word) for word in _words(name)]):
        return None
    settings = [known for known in names if known not in tables]
    spelt = "_".join(words)
    likeness = {known: _likeness(spelt, "_".join(_words(known))) for known in settings}
    # One word of a nested setting, such as ENV, is too little to go by.
    longer = [known for known in settings if {*words} <= {*_words(known)} and (len(words) > 1 or "__" not in known)]
    family = [known for known in settings if words[0] in {"LLM", *tables} and known.startswith(f"{words[0]}_")]
    close = [known for known in settings if _is_close(spelt, known, likeness[known]) or "__" in name]
    # Such as API_URL: no setting is close, but each of its words is some setting's.
    made_up = settings if len(words) > 1 and {*words} <= {*_words("_".join(settings))} else []
    return max(longer or family or close or made_up, key=likeness.__getitem__, default=None)


def _is_close(name: str, known: str, likeness: float) -> bool:
    """Unrelated words share many letters, as VERSION and PERSONA do, but seldom the first."""
    return likeness >= (_CLOSE if name[0] == known[0] else _CLOSE + 0.1)


def _words(name: str) -> list[str]:
    return re.findall("[A-Z0-9]+", name)


def _likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one, other).ratio()
