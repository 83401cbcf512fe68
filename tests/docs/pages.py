"""The manual, as tests read it."""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from markdown_it import MarkdownIt

from tests.support.paths import ROOT


@dataclass(frozen=True)
class Page:
    path: Path

    def __str__(self):
        return self.path.name

    @cached_property
    def text(self):
        return self.path.read_text(encoding="utf-8")

    @cached_property
    def tokens(self):
        blocks = MarkdownIt("commonmark").enable("table").parse(self.text)
        return [token for block in blocks for token in (block, *(block.children or ()))]

    @property
    def blocks(self):
        return [token for token in self.tokens if token.type == "fence"]

    @property
    def spans(self):
        return [token.content for token in self.tokens if token.type == "code_inline"]

    @property
    def links(self):
        targets = (token.attrs.get("href") or token.attrs.get("src") for token in self.tokens)
        return [target for target in targets if target and not re.match(r"\w+:", target)]

    @cached_property
    def anchors(self):
        titles = (self.tokens[at + 1].content for at, token in enumerate(self.tokens) if token.type == "heading_open")
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    def program(self, language):
        """The runnable blocks of one language, each on the lines that it has in the page."""
        text = ""
        for block in self.blocks:
            if block.info == f"{language} run":
                text += "\n" * (block.map[0] + 1 - text.count("\n")) + block.content
        return text


page_at = cache(Page)
PAGES = [page_at(path) for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))]
