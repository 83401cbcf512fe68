"""The title and the readable text of an HTML page.

selectolax parses the page as a browser does, and this module chooses what to keep. The libraries that also choose
(trafilatura, inscriptis, html-text) let hidden text through to the model, and lose text that is deeply nested.
"""

import re
from collections import Counter
from collections.abc import Callable
from itertools import takewhile

from selectolax.lexbor import LexborHTMLParser, LexborNode

from errandry.formats.styles import INHERITED, Styles

_UNREAD = """title, script, style, noscript, noembed, noframes, template, svg, iframe, object, canvas, audio, video,
    dialog, select, datalist, textarea, rp, [popover], body [hidden]"""
_SURROUNDINGS = ("nav", "aside", "footer", "button")
# Inside the content, these hold its warnings, notes and headings.
# The parser matches `:is(a, b) c` only where c is a child, so each ancestor has a selector of its own.
_CONTENT_NOTES = ", ".join(
    [
        *(f"{outer} :is(aside, footer)" for outer in ("main", "article", "section", "blockquote", "[role=main]")),
        *(f"{outer} button" for outer in ("h1", "h2", "h3", "h4", "h5", "h6", "dt")),
        "aside:is([role=note], [role=alert])",
    ]
)
_CONTENT = "main, article, section, h1, h2, h3, h4, h5, h6, p, pre, table"
_BLOCKS = """h1, h2, h3, h4, h5, h6, p, div, section, article, main, header, blockquote, pre, nav, aside, footer,
    ul, ol, li, dl, dt, dd, table, tr, br, hr, figcaption, address, summary, details, form,
    fieldset, legend, figure, center"""
_BREAK = "\u2029"
"""Marks the end of a line, since a newline in HTML is only a space."""


def readable(markup: str, rewrite: Callable[[LexborHTMLParser], None] | None = None) -> tuple[str, str]:
    """The title, and the text of `<main>` or else of the whole page, without menus, scripts and hidden parts.

    `rewrite` may change what is left of the page, before it becomes text.
    """
    title, text = _read(markup, rewrite, with_sheets=True)
    # A page whose style sheet hides all of it is shown by a script once it has loaded.
    return (title, text) if text else _read(markup, rewrite, with_sheets=False)


def _read(markup: str, rewrite: Callable[[LexborHTMLParser], None] | None, *, with_sheets: bool) -> tuple[str, str]:
    page = LexborHTMLParser(markup, scripting=True)
    if not with_sheets:
        page.strip_tags(["style"])
    title = page.css_first("title:not(svg *)")
    title_text = " ".join(title.text().split()) if title else ""
    for node in _hidden(page) + page.css(_UNREAD) + _surroundings(page, markup):
        node.decompose(recursive=False)
    if rewrite:
        rewrite(page)
    _mark_lines(page)
    return title_text, _text(page, "main:not(main *)") or _text(page, "body")


def _hidden(page: LexborHTMLParser) -> list[LexborNode]:
    styles, hidden = Styles(page), []
    # A page that hides its whole body shows it again by script, so only what is inside the body counts as hidden.
    waiting = [(body, frozenset[str]()) for body in page.css("body")]
    while waiting:
        parent, inherited = waiting.pop()
        for node in parent.iter(include_text=True):
            own = styles.of(node)
            hiding = inherited.difference(own).union(name for name, hides in own.items() if hides)
            if hiding and (node.is_text_node or hiding - INHERITED):
                hidden.append(node)
            elif node.is_element_node:
                waiting.append((node, hiding))
    return hidden


def _surroundings(page: LexborHTMLParser, markup: str) -> list[LexborNode]:
    """Menus and the like. One that lacks its end tag holds all that follows, so it ends where content begins."""
    kept = {node.mem_id for node in page.css(_CONTENT_NOTES)}
    around_main, around_content = _with_ancestors(page.css("main")), _with_ancestors(page.css(_CONTENT))
    # The parser writes every end tag, and also keeps those that are only text in a comment or a script.
    missing, found = _end_tags(page.html or "") - _end_tags(markup), []
    for tag in _SURROUNDINGS:
        nodes = page.css(tag)
        # The parser does not say which lack them: the likeliest are last in their parents, and hold content.
        last = [node.mem_id for node in reversed(nodes) if node.next is None]
        unclosed = set(sorted(last, key=lambda each: each not in around_content)[: missing[tag]])
        for node in (node for node in nodes if node.mem_id not in kept):
            if node.mem_id in around_main or node.mem_id in unclosed:
                found += _leading_menu(list(node.iter(include_text=True)), around_content)
            else:
                found.append(node)
    return found


def _end_tags(markup: str) -> Counter[str]:
    return Counter(re.findall(r"</(\w+)[\s>]", markup.lower()))


def _leading_menu(children: list[LexborNode], content: set[int]) -> list[LexborNode]:
    if any(child.mem_id in content for child in children):
        return list(takewhile(lambda child: child.mem_id not in content, children))
    return list(takewhile(lambda child: child.tag in ("a", "ul") or not child.text().strip(), children))


def _with_ancestors(nodes: list[LexborNode]) -> set[int]:
    found = set()
    while nodes:
        if (node := nodes.pop()).mem_id not in found:
            found.add(node.mem_id)
            nodes += [node.parent] if node.parent else []
    return found


def _mark_lines(page: LexborHTMLParser) -> None:
    for block in page.css("pre:not(pre *)"):
        for node in [node for node in block.traverse(include_text=True) if node.is_text_node]:
            node.replace_with(node.text().replace("\n", _BREAK))
    for block in page.css(_BLOCKS):
        block.insert_before(f"{_BREAK}- " if block.tag == "li" else _BREAK)
        block.insert_after(_BREAK)
    for cell in page.css("td, th"):
        cell.insert_before(" | ")


def _text(page: LexborHTMLParser, selector: str) -> str:
    marked = _BREAK.join(node.text() for node in page.css(selector))
    lines = (" ".join(line.split()).removeprefix("| ") for line in marked.split(_BREAK))
    return "\n".join(line for line in lines if line not in ("", "-", "|"))
