"""The text that a turn had shown when it was cut short."""

from collections.abc import Iterable

PartialText = dict[str, str | None]


def join_partial(deltas: Iterable[tuple[str, str]]) -> PartialText | None:
    """Joins `(field, text)` pairs. None if nothing was shown."""
    pieces: dict[str, list[str]] = {"message": [], "title": [], "text": []}
    for field, text in deltas:
        pieces[field].append(text)
    return {field: "".join(texts) or None for field, texts in pieces.items()} if any(pieces.values()) else None
