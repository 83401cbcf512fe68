"""Writes a tagged reply, for strategies that decide in code. The parser reads back exactly what went in."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from errandry.formats import jsontext
from errandry.replies.tags import vocabulary as tag

Write = Callable[[str], None]


class _Clear(str):
    __slots__ = ()


CLEAR = _Clear(tag.CLEAR)
"""Written to a field, this very object takes back the field's text so far. The same characters as text do not."""


def escape(text: str) -> str:
    """Escapes each "<" that begins a tag, or might once more text follows."""

    def bracket(found: re.Match[str]) -> str:
        return tag.BRACKET if tag.TYPED.any_tag.markup.match(text, found.start(), partial=True) else "<"

    return re.sub("<", bracket, text)


class TagWriter:
    """A field's closing tag is written only if its block raises nothing, so a broken reply never looks complete."""

    def __init__(self, write: Write) -> None:
        self._write = write
        self._in_execution = False

    def language(self, code: str) -> None:
        self._write(_element(tag.LANGUAGE, code))

    def flags(self, missing: Mapping[str, bool]) -> None:
        """Says of each fact, by its tag, whether it is missing. A question must follow if, and only if, one is."""
        flags = {tag.MISSING + name: value for name, value in missing.items()}
        flags[tag.ANY_MISSING] = any(missing.values())
        self._write("".join(_element(name, "yes" if value else "no") for name, value in flags.items()))

    def facts(self, values: Mapping[str, Any]) -> None:
        self._write(f"<{tag.FACTS}>{_json(values)}</{tag.FACTS}>\n")

    def tool(self, name: str, arguments: Mapping[str, Any], explanation: str = "") -> None:
        self._write(
            _element(tag.NEED_TOOL, "yes")
            + _element(tag.TOOL, name)
            + f"<{tag.ARGUMENTS}>{jsontext.spaced(arguments)}</{tag.ARGUMENTS}>\n"
            + (_element(tag.EXPLANATION, explanation) if explanation else "")
        )

    def question(self) -> AbstractContextManager[Write]:
        return self._field(f"<{tag.QUESTION}>", f"</{tag.QUESTION}>\n")

    def message(self) -> AbstractContextManager[Write]:
        return self._field(f"<{tag.MESSAGE}>", f"</{tag.MESSAGE}>\n")

    def title(self) -> AbstractContextManager[Write]:
        """The title of the draft that follows."""
        self._in_execution = True
        return self._field(f"<{tag.EXECUTION}><{tag.TITLE}>", f"</{tag.TITLE}>\n")

    def draft(self, then_data: bool = False) -> AbstractContextManager[Write]:
        """With `then_data`, the execution stays open until `data` is called."""
        wrapper = "" if self._in_execution else f"<{tag.EXECUTION}>"
        self._in_execution = False
        end = "" if then_data else f"</{tag.EXECUTION}>"
        return self._field(f"{wrapper}<{tag.DRAFT}>", f"</{tag.DRAFT}>{end}\n")

    def data(self, value: Mapping[str, Any]) -> None:
        """The data of the draft just written."""
        self._write(f"<{tag.DATA}>{_json(value)}</{tag.DATA}></{tag.EXECUTION}>\n")

    @contextmanager
    def _field(self, opening: str, closing: str) -> Iterator[Write]:
        self._write(opening)
        yield lambda text: self._write(tag.CLEAR if text is CLEAR else escape(text))
        self._write(closing)


def _json(value: Mapping[str, Any]) -> str:
    """With no "<" left, no text in `value` can be taken for markup."""
    return jsontext.spaced(value).replace("<", r"\u003c")


def _element(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>\n"
