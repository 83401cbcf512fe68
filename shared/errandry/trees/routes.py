"""The traversal that the library and tasks share: which edge an answer takes, and when a walk must stop."""

import string
import unicodedata
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from errandry.errors import ErrandryError

Way = TypeVar("Way")
Condition = Callable[[str], object]

_TRIMMED = string.whitespace + ".!¡*\"'`«»“”"


class TreeError(ErrandryError, RuntimeError):
    """A walk that cannot go on. It is a `RuntimeError` too, since that is what users of elm catch."""


def pick(ways: Iterable[tuple[Way, Condition | None]], answer: str) -> Way | None:
    """The first way whose condition holds, else the first that has none, wherever it stands."""
    others = []
    for way, condition in ways:
        if condition is None:
            others.append(way)
        elif condition(answer):
            return way
    return others[0] if others else None


def dead_end(node: Hashable, answer: object) -> TreeError:
    text = str(answer)
    shown = text if len(text) <= 300 else f"{text[:300]}…"
    return TreeError("dead_end", f"No edge from node {node!r} takes the answer {shown!r}. Add an edge for it.")


def check_steps(taken: int, max_steps: int, node: Hashable) -> None:
    """Refuses to enter `node` once `max_steps` nodes have run."""
    if taken >= max_steps:
        raise TreeError(
            "too_many_steps",
            f"The walk reached node {node!r} after {taken} steps. Make its cycle end sooner, or raise `max_steps`.",
        )


def caseless(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def folded(text: str) -> str:
    """`text` without what models and people vary freely: case, spacing, quotes and a closing stop."""
    spaced = " ".join(caseless(text).split())
    return spaced.strip(_TRIMMED) or spaced
