"""A document's text, and the passages that it is searched by."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from errandry.errors import ErrandryError
from errandry.formats import cuts
from errandry.formats.text import storable

MAX_SIZE = 1500
"""In characters of English. Other scripts and numbers take more tokens, so fewer of their characters fit."""

_SHORT = 200  # Less than this says too little alone, so the next paragraph joins it.
_MAX_HEADING = 250
_MAX_TABLE_HEADER = 750
_MOST_PASSAGES = 50_000
_MAX_COUNT = 255

_HEADING = re.compile(r" {0,3}#{1,6}[ \t]+\S")
_FENCE = re.compile(r" {0,3}(?:```[^`]*|~~~.*)")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[-|: \t]+")
_LINE_END = re.compile(r"\r\n?|\n")

_Kind = Literal["heading", "table", "paragraph"]


@dataclass(frozen=True, slots=True)
class Page:
    """`number` counts from 1, and is None in a format that has no pages. Headings begin with `#`, as in Markdown."""

    text: str
    number: int | None = None


@dataclass(frozen=True, slots=True)
class Passage:
    text: str
    page: int | None


def indexed(pages: Sequence[Page]) -> tuple[list[str], bytes]:
    """The text of each passage, and their `index_of`."""
    if len(passages := split(pages)) > _MOST_PASSAGES:
        raise ErrandryError("file_too_large", f"The file has more than {_MOST_PASSAGES:,} sections. Split it.")
    return [passage.text for passage in passages], index_of(passages)


def split(pages: Sequence[Page]) -> list[Passage]:
    """Each passage is about a paragraph of one page, and begins with the heading that it is under."""
    writer = _Writer()
    for page in pages:
        for kind, text in _blocks(storable(page.text)):
            writer.add(kind, text, page.number)
        writer.end_passage()
    writer.end_headings()
    return writer.passages


def index_of(passages: Sequence[Passage]) -> bytes:
    """The JSON that the routine `add_passages` takes."""
    import orjson

    from errandry.formats.terms import Tally

    tally, rows = Tally(), []
    for number, passage in enumerate(passages):
        counts = tally(passage.text)
        terms = sorted(counts)
        row = {
            "number": number,
            "page": passage.page,
            "text": passage.text,
            "length": counts.total(),
            "terms": f"{{{orjson.dumps(terms)[1:-1].decode()}}}",
            "counts": bytes([min(counts[term], _MAX_COUNT) for term in terms]).hex(),
        }
        rows.append(orjson.dumps(row))
    return b"[%b]" % b",".join(rows)


class _Writer:
    def __init__(self) -> None:
        self.passages: list[Passage] = []
        self._heading = ""
        self._new_headings = ""  # Those that no passage holds yet. They end with `_heading`.
        self._body = ""
        self._size = 0.0
        self._page: int | None = None

    def add(self, kind: _Kind, text: str, page: int | None) -> None:
        if kind == "heading":
            self.end_passage()
            if cuts.size(self._new_headings + text) > _MAX_HEADING:
                self.end_headings()
            self._heading = f"{text.strip()}\n\n"
            self._new_headings += self._heading
            self._page = page
            return
        self._page = page
        room = MAX_SIZE - cuts.size(self._new_headings or self._heading)
        for part in _parts(kind, text, room):
            size = cuts.size(part) + 2
            if self._size >= _SHORT or self._size + size > room:
                self.end_passage()
            self._body += f"{part}\n\n"
            self._size += size

    def end_passage(self) -> None:
        if self._body:
            self._write((self._new_headings or self._heading) + self._body)

    def end_headings(self) -> None:
        if self._new_headings:
            self._write(self._new_headings)

    def _write(self, text: str) -> None:
        self.passages.append(Passage(text.strip(), self._page))
        self._new_headings, self._body, self._size = "", "", 0


def _parts(kind: _Kind, text: str, room: float) -> Iterator[str]:
    header = ""
    if kind == "table":
        names, rule, *rows = text.split("\n", 2)
        if rows and cuts.size(f"{names}\n{rule}\n") <= _MAX_TABLE_HEADER:
            header, text = f"{names}\n{rule}\n", rows[0]
    for part in cuts.cut(text, room - cuts.size(header), cuts.ROWS if kind == "table" else cuts.PROSE):
        if part := part.strip():
            yield header + part


def _blocks(text: str) -> Iterator[tuple[_Kind, str]]:
    kind: _Kind = "paragraph"
    block: list[str] = []
    in_code = False
    lines = [line.rstrip() for line in _LINE_END.split(text)]
    for line, following in zip([*lines, ""], [*lines[1:], "", ""], strict=True):
        in_code ^= bool(_FENCE.fullmatch(line))
        is_heading = not in_code and _HEADING.match(line) and cuts.size(line) <= _MAX_HEADING
        begins_table = kind != "table" and "|" in line and _TABLE_RULE.fullmatch(following)
        if block and (not line or is_heading or begins_table or (kind == "table" and "|" not in line)):
            yield kind, "\n".join(block)
            kind, block = "paragraph", []
        if is_heading:
            yield "heading", line
        elif line:
            kind = "table" if begins_table else kind
            block.append(line)
