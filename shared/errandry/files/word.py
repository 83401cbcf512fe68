"""A Word document as Markdown, as it reads with all changes accepted.

python-docx skips inserted text, content controls and footnotes. mammoth lets hidden text through, and drops the
numbers of clauses.
"""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from errandry.files import refusals
from errandry.files.tables import table_text
from errandry.files.word_styles import Lists, Styles, value

# `Fallback` repeats its neighbour for older programs, and `rt` is the pronunciation above a word.
_UNREAD = {"del", "moveFrom", "Fallback", "rt", "pPr", "rPr", "sdtPr"}
_SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTES = {"footnoteReference": "footnote", "endnoteReference": "endnote"}


def word_text(archive: ZipFile, main: str) -> str:
    reader, body = _Reader(archive), _part(archive, main)
    blocks = list(reader.blocks(body))
    if not blocks and any(each.tag in ("blip", "imagedata") for each in body.iter()):
        raise refusals.only_pictures()
    return "\n\n".join([*reader.margins("header"), *blocks, *reader.notes(), *reader.margins("footer")])


def _part(archive: ZipFile, name: str) -> Element:
    """Without namespaces, which differ between the ordinary and the strict form of the format."""
    root = fromstring(archive.read(name))
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {key.rpartition("}")[2]: text for key, text in element.items()}
    return root


def _within(parent: Element, *tags: str) -> Iterator[Element]:
    """The outermost elements with these tags, through wrappers such as links, insertions and content controls."""
    for child in parent:
        if child.tag in tags:
            yield child
        elif child.tag not in _UNREAD and child.find("sdtPr/showingPlcHdr") is None:
            yield from _within(child, *tags)


class _Reader:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._styles = Styles(self._parts("styles"))
        self._lists = Lists(self._parts("numbering"))
        self._cited: dict[tuple[str, str | None], int] = {}

    def blocks(self, parent: Element, *, plain: bool = False) -> Iterator[str]:
        """`plain` is for a cell or a note, which can hold no heading and no table."""
        for block in _within(parent, "p", "tbl"):
            texts = self._paragraph(block, plain) if block.tag == "p" else self._table(block, plain)
            yield from filter(None, texts)

    def margins(self, kind: str) -> list[str]:
        """The text of headers or footers, once. A page number alone is left out."""
        blocks = dict.fromkeys(self.blocks(self._parts(kind), plain=True))
        return [block for block in blocks if any(map(str.isalpha, block))]

    def notes(self) -> Iterator[str]:
        notes = {(note.tag, note.get("id")): note for note in self._parts("footnotes|endnotes")}
        for key, number in list(self._cited.items()):
            if key in notes:
                yield f"[^{number}]: {' '.join(self.blocks(notes[key], plain=True))}"

    def _parts(self, pattern: str) -> Element:
        """The children of all parts with such a name."""
        joined = Element("parts")
        for name in self._archive.namelist():
            if re.fullmatch(rf"word/({pattern})\d*\.xml", name):
                joined.extend(_part(self._archive, name))
        return joined

    def _paragraph(self, paragraph: Element, plain: bool) -> Iterator[str]:
        runs = [run for run in _within(paragraph, "r") if not self._styles.is_hidden(run, paragraph)]
        contents = [each for run in runs for each in _within(run, "t", "txbxContent", *_SIGNS, *_NOTES)]
        if text := "".join(map(self._text, contents)).strip():
            depth = int(self._styles.of(paragraph, "pPr/numPr/ilvl") or 0)
            label = self._lists.next_label(self._styles.of(paragraph, "pPr/numPr/numId"), depth)
            if not plain and (level := self._styles.heading_level(paragraph)):
                yield " ".join(["#" * level, *f"{label} {text}".split()])
            else:
                yield f"{'  ' * depth}{label} {text}" if label else text
        for box in contents:
            if box.tag == "txbxContent":
                yield from self.blocks(box, plain=plain)

    def _text(self, content: Element) -> str:
        if kind := _NOTES.get(content.tag):
            return f"[^{self._cited.setdefault((kind, content.get('id')), len(self._cited) + 1)}]"
        return content.text or "" if content.tag == "t" else _SIGNS.get(content.tag, "")

    def _table(self, table: Element, plain: bool) -> Iterator[str]:
        lines = [line for line in _within(table, "tr") if line.find("trPr/del") is None]
        cells = [list(_within(line, "tc")) for line in lines]
        # A table of one row or one column only frames or lays out what it holds.
        if len(cells) < 2 or max(map(len, cells)) < 2:
            yield from (block for line in cells for cell in line for block in self.blocks(cell, plain=plain))
            return
        rows: list[dict[int, str]] = [{}]
        for line, own in zip(lines, cells, strict=True):
            row, column = {}, int(value(line, "trPr/gridBefore") or 0)
            for cell in own:
                is_continued = value(cell, "tcPr/vMerge") not in (None, "restart")
                row[column] = rows[-1].get(column, "") if is_continued else " ".join(self.blocks(cell, plain=True))
                column += int(value(cell, "tcPr/gridSpan") or 1)
            rows.append(row)
        yield "; ".join(", ".join(filter(None, row.values())) for row in rows[1:]) if plain else table_text(rows)
