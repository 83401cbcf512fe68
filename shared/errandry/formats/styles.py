"""What a page's own CSS hides: its `style` attributes and `<style>` elements. Linked style sheets are not fetched."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, islice, pairwise
from typing import Any

import tinycss2
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

_MAX_SELECTORS = 2000
"""Each takes one pass over the page."""
_MAX_NESTING = 8
_GROUPS = ("media", "supports", "container", "layer")
_ZERO = r"(0+\.?0*|\.0+)([a-z]+|%)?"
_HIDING = {
    "display": "none",
    "content-visibility": "hidden",
    "opacity": _ZERO,
    "visibility": "hidden|collapse",
    "font-size": _ZERO,
}
INHERITED = frozenset({"visibility", "font-size"})
"""An element inside one that these hide can show itself again."""
_ANIMATING = re.compile("transition|animation|transform|will-change")
_INLINE = (2**31, 0, 0)

Declaration = tuple[str, bool, bool]
"""A property, whether its value hides, and whether it is `!important`."""


class Styles:
    def __init__(self, page: LexborHTMLParser) -> None:
        self._declared: dict[int, list[tuple[tuple[bool, tuple[int, int, int]], str, bool]]] = defaultdict(list)
        classes = {name for node in page.css("[class]") for name in (node.attributes["class"] or "").lower().split()}
        # Most of a site's rules are for its other pages.
        rules = [rule for rule in _rules(page) if _classes(rule[0]) <= classes]
        hiding = {name for _, declarations in rules for name, hides, _ in declarations if hides}
        for node in page.css("[style]"):
            declarations = _declarations(node.attributes["style"] or "")
            hiding.update(name for name, hides, _ in declarations if hides)
            self._declare(node, _INLINE, declarations)
        relevant = (rule for rule in rules if any(name in hiding for name, _, _ in rule[1]))
        for selector, declarations in islice(relevant, _MAX_SELECTORS):
            specificity = _specificity(selector)
            for node in _matching(page, selector):
                self._declare(node, specificity, declarations)

    def of(self, node: LexborNode) -> dict[str, bool]:
        """For each property that is set on `node`, whether the value that wins hides it."""
        declared = sorted(self._declared.get(node.mem_id, ()), key=lambda each: each[0])
        return {name: hides for _, name, hides in declared}

    def _declare(self, node: LexborNode, specificity: tuple[int, int, int], declarations: list[Declaration]) -> None:
        self._declared[node.mem_id] += [
            ((important, specificity), name, hides) for name, hides, important in declarations
        ]


def _rules(page: LexborHTMLParser) -> Iterator[tuple[list[Any], list[Declaration]]]:
    for sheet in page.css("style"):
        media = (sheet.attributes.get("media") or "").strip().lower()
        yield from _rules_in(tinycss2.parse_stylesheet(sheet.text(), skip_comments=True), [media])


def _rules_in(rules: list[Any], conditions: list[str]) -> Iterator[tuple[list[Any], list[Declaration]]]:
    """Yields each selector with its declarations. Text is kept if any screen shows it."""
    is_certain = set(conditions) <= {"", "all", "screen"}
    for rule in () if "print" in conditions or len(conditions) > _MAX_NESTING else rules:
        if rule.type == "qualified-rule":
            if declarations := [each for each in _declarations(rule.content) if is_certain or not each[1]]:
                for is_comma, selector in groupby(rule.prelude, lambda token: token == ","):
                    if not is_comma:
                        yield list(selector), declarations
        elif rule.type == "at-rule" and rule.content and rule.lower_at_keyword in _GROUPS:
            condition = "" if rule.lower_at_keyword == "layer" else tinycss2.serialize(rule.prelude).strip().lower()
            yield from _rules_in(tinycss2.parse_rule_list(rule.content, skip_comments=True), [*conditions, condition])


def _declarations(block: str | list[Any], *, nested: bool = True) -> list[Declaration]:
    contents = tinycss2.parse_blocks_contents(block)
    parsed = [each for each in contents if each.type == "declaration"]
    is_animated = any(_ANIMATING.match(each.lower_name) for each in parsed)
    found = []
    for each in parsed:
        name = "font-size" if each.lower_name == "font" else each.lower_name
        words = [token for token in each.value if token.type not in ("whitespace", "comment")]
        value = tinycss2.serialize(words[:1]).lower()
        if name in _HIDING and value not in ("", "inherit"):
            # What is transparent and animated is about to fade in.
            hides = bool(re.fullmatch(_HIDING[name], value)) and not (name == "opacity" and is_animated)
            found.append((name, hides, each.important))
    # A query nested in the rule, as in `.wide { @media (width > 40em) { display: block } }`, may show it.
    for rule in contents if nested else ():
        if rule.type == "at-rule" and rule.content and tinycss2.serialize(rule.prelude).strip() != "print":
            found += [inner for inner in _declarations(rule.content, nested=False) if not inner[1]]
    return found


def _classes(selector: list[Any]) -> set[str]:
    return {name.lower_value for mark, name in pairwise(selector) if mark == "." and name.type == "ident"}


def _specificity(selector: list[Any]) -> tuple[int, int, int]:
    """Counts ids, then classes and the like, then tags. What is inside `:not()` or `:is()` counts as one class."""
    ids = sum(token.type == "hash" for token in selector)
    marks = sum(token in (".", ":") for token in selector)
    names = sum(token.type in ("ident", "function") for token in selector)
    return ids, marks + sum(token.type == "[] block" for token in selector), names - marks


def _matching(page: LexborHTMLParser, selector: list[Any]) -> list[LexborNode]:
    try:
        return page.css(tinycss2.serialize(selector).strip())
    except SelectolaxError:  # A browser also skips a selector that it does not know.
        return []
