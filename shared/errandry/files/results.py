"""The limits and the result of a conversion. Both the worker and its child process load this."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from errandry.formats.passages import Page


@dataclass(frozen=True)
class FileLimits:
    seconds: float = 120
    memory_bytes: int = 1 << 30
    pages: int = 2000
    characters: int = 5_000_000


@dataclass(frozen=True)
class Converted:
    kind: Literal["document", "image", "audio"]
    media_type: str
    """What the content really is, whatever its name says."""
    pages: Sequence[Page] = ()
    """A document's pages that have text."""
    page_count: int | None = None
    unread_pages: Sequence[int] = ()
    """A PDF's pages that are only a scan, or a TIFF's pages after the first."""
    image: str | None = None
    """A `data:` URL of a JPEG or a PNG."""
    suffix: str = ""
    """A recording's suffix, as OpenAI's transcription route knows it."""
