"""What a Word document's styles and lists make of a paragraph or a run: a heading, a number, or hidden text."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

_OFF = ("0", "false", "off")
_ROMAN = {1000: "m", 900: "cm", 500: "d", 400: "cd", 100: "c", 90: "xc", 50: "l", 40: "xl"}
_ROMAN |= {10: "x", 9: "ix", 5: "v", 4: "iv", 1: "i"}


def value(element: Element | None, path: str) -> str | None:
    """A property's value. One that is only a switch has none, and is then on."""
    found = None if element is None else element.find(path)
    return None if found is None else found.get("val", "on")


class Styles:
    def __init__(self, styles: Element) -> None:
        self._styles = {style.get("styleId"): style for style in styles.findall("style")}

    def of(self, paragraph: Element, path: str) -> str | None:
        """A paragraph's own property, or else that of its style."""
        return _first(path, paragraph, *self._chain(value(paragraph, "pPr/pStyle")))

    def heading_level(self, paragraph: Element) -> int:
        """From 1 to 6, or 0 for other text. Built-in styles have English names in every language's files."""
        for source in (paragraph, *self._chain(value(paragraph, "pPr/pStyle"))):
            if level := value(source, "pPr/outlineLvl"):
                return min(int(level) + 1, 6) if int(level) < 9 else 0
            if named := re.fullmatch(r"title|heading ([1-9])", (value(source, "name") or "").lower()):
                return min(int(named[1] or 1), 6)
            if value(source, "name") == "Subtitle":
                break
        return 0

    def is_hidden(self, run: Element, paragraph: Element) -> bool:
        styles = (*self._chain(value(run, "rPr/rStyle")), *self._chain(value(paragraph, "pPr/pStyle")))
        return _first("rPr/vanish", run, *styles) not in (None, *_OFF)

    def _chain(self, name: str | None) -> Iterator[Element]:
        seen = set()
        while name and name in self._styles and name not in seen:
            seen.add(name)
            yield self._styles[name]
            name = value(self._styles[name], "basedOn")


class Lists:
    """Counts paragraphs as Word does, since its file holds no numbers and people refer to "clause 4.2"."""

    def __init__(self, numbering: Element) -> None:
        self._lists = {each.get("numId"): each for each in numbering.findall("num")}
        self._designs = {each.get("abstractNumId"): each for each in numbering.findall("abstractNum")}
        self._counts: dict[str | None, dict[int, int]] = {}
        self._begun: set[tuple[str | None, int]] = set()

    def next_label(self, name: str | None, depth: int) -> str:
        if name not in self._lists or (level := self._level(name, depth)) is None:
            return ""
        # Lists of one design go on with each other's count, unless they say where to start.
        counts = self._counts.setdefault(value(self._lists[name], "abstractNumId"), {})
        counts[depth] = counts[depth] + 1 if depth in counts else self._start(name, depth)
        restart = value(self._lists[name], f"lvlOverride[@ilvl='{depth}']/startOverride")
        if restart and (name, depth) not in self._begun:
            counts[depth] = int(restart)
        self._begun.add((name, depth))
        for deeper in [each for each in counts if each > depth]:
            del counts[deeper]
        if value(level, "numFmt") == "bullet":
            return "-"

        def shown(found: re.Match[str]) -> str:
            at = int(found[1]) - 1
            style = None if value(level, "isLgl") == "on" else value(self._level(name, at), "numFmt")
            return _numeral(counts.setdefault(at, self._start(name, at)), style or "decimal")

        return re.sub(r"%([1-9])", shown, value(level, "lvlText") or "").strip()

    def _start(self, name: str | None, depth: int) -> int:
        return int(value(self._level(name, depth), "start") or 1)

    def _level(self, name: str | None, depth: int) -> Element | None:
        own = self._lists[name].find(f"lvlOverride[@ilvl='{depth}']/lvl")
        design = self._designs.get(value(self._lists[name], "abstractNumId"))
        if link := value(design, "numStyleLink"):
            design = next((each for each in self._designs.values() if value(each, "styleLink") == link), None)
        return own if own is not None or design is None else design.find(f"lvl[@ilvl='{depth}']")


def _first(path: str, *sources: Element) -> str | None:
    return next(filter(None, (value(source, path) for source in sources)), None)


def _numeral(number: int, style: str) -> str:
    text = "" if style == "none" else f"{number:02}" if style == "decimalZero" else str(number)
    if style.endswith("Letter") and 0 < number < 1000:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif style.endswith("Roman") and 0 < number < 4000:
        text = ""
        for worth, letters in _ROMAN.items():
            times, number = divmod(number, worth)
            text += letters * times
    return text.upper() if style.startswith("upper") else text
