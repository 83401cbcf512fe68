"""A document's text, and the passages that it is searched by."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Page:
    """`number` counts from 1, and is None in a format that has no pages. Headings begin with `#`, as in Markdown."""

    text: str
    number: int | None = None
