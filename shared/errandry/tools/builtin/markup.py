"""The title and the readable text of an HTML page.

It runs as a program, from stdin to stdout: a stranger's markup can keep a parser busy, and a process can be killed.
"""

import json
import re
import sys
from html.parser import HTMLParser

_UNREAD = {
    *("script", "style", "noscript", "template", "svg", "iframe", "object", "canvas"),
    *("nav", "aside", "footer", "dialog", "button", "select", "textarea"),
}
_BLOCKS = {
    *("h1", "h2", "h3", "h4", "h5", "h6", "p", "div", "section", "article", "main", "header", "blockquote", "pre"),
    *("ul", "ol", "li", "dl", "dt", "dd", "table", "tr", "br", "hr", "figcaption", "address", "summary", "form"),
}
# These have no end tag, or may leave it out, so it cannot be known where hiding one would stop.
_OPEN_ENDED = {
    *("area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"),
    *("html", "head", "body", "p", "li", "dt", "dd", "tr", "td", "th", "thead", "tbody", "tfoot", "option"),
}
_INVISIBLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.title: list[str] = []
        self.page: list[str] = []
        self.main: list[str] = []
        self._depth = dict.fromkeys(("title", "main", "pre"), 0)
        self._skipping: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        hidden = "hidden" in given or _INVISIBLE.search(given.get("style") or "")
        if self._skipping:
            if tag == self._skipping[0]:
                self._skipping.append(tag)
        elif tag in _UNREAD or (hidden and tag not in _OPEN_ENDED):
            self._skipping.append(tag)
        else:
            if tag in self._depth:
                self._depth[tag] += 1
            if tag in _BLOCKS:
                self._write("\n- " if tag == "li" else "\n")
            elif tag in ("td", "th"):
                self._write(" | ")

    def handle_endtag(self, tag: str) -> None:
        if self._skipping:
            if tag == self._skipping[0]:
                self._skipping.pop()
            return
        if tag in _BLOCKS:
            self._write("\n")
        if self._depth.get(tag):
            self._depth[tag] -= 1

    def handle_data(self, data: str) -> None:
        if self._skipping:
            return
        if self._depth["title"]:
            self.title.append(data)
        else:
            self._write(data if self._depth["pre"] else re.sub(r"\s+", " ", data))

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        # Browsers read `<![...>` as a comment. Python's parser raises on most of them.
        end = self.rawdata.find(">", i)
        return end + 1 if end >= 0 else -1

    def _write(self, text: str) -> None:
        self.page.append(text)
        if self._depth["main"]:
            self.main.append(text)


def readable(markup: str) -> tuple[str, str]:
    """The title, and the text of `<main>` or else of the whole page, without menus, scripts and hidden parts."""
    reader = _Reader()
    # The last tag flushes any text that is left, and an unfinished tag is dropped as in a browser.
    reader.feed(markup + "<br>")
    return " ".join("".join(reader.title).split()), _tidied(reader.main) or _tidied(reader.page)


def _tidied(pieces: list[str]) -> str:
    lines = (" ".join(line.split()).removeprefix("| ") for line in "".join(pieces).split("\n"))
    return "\n".join(line for line in lines if line not in ("", "-", "|"))


if __name__ == "__main__":
    json.dump(readable(sys.stdin.buffer.read().decode()), sys.stdout)
