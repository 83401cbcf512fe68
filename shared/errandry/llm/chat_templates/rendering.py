"""The Jinja environment and the handling of messages that chat templates are written for."""

import json
import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any, NoReturn

from jinja2 import Template, TemplateError, TemplateSyntaxError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment
from pydantic import BaseModel

from errandry.errors import ErrandryError

_REASONING = ("reasoning_content", "thinking", "reasoning")
_END_MARK = "ERRANDRY_REPLY_GOES_ON"


@dataclass(frozen=True, slots=True)
class ChatTemplate:
    """A tokenizer's templates by name, the special `tokens` that they may use, and its other added tokens."""

    sources: Mapping[str, str]
    tokens: Mapping[str, str] = field(default_factory=dict)
    special: Sequence[str] = ()
    added: Sequence[str] = ()
    adds_bos: bool | None = None

    def source(self, name: str | None = None, has_tools: bool = False) -> str:
        name = name or ("tool_use" if has_tools and "tool_use" in self.sources else "default")
        if name not in self.sources:
            raise _failure(f"none is named {name!r}. Set `chat_template` to one of: {', '.join(sorted(self.sources))}")
        return self.sources[name]

    def render(self, messages: Sequence[Any], /, **variables: Any) -> str:
        chat = [_plain(message) for message in messages] if isinstance(messages, Sequence) else []
        if not chat or not all(isinstance(message, dict) for message in chat):
            raise _failure("`messages` must be a list of at least one mapping with a role and content")
        if any(map(callable, variables.get("tools") or ())):
            raise _failure("a tool is a function. Give its JSON schema")
        source = self.source(variables.pop("chat_template", None), variables.get("tools") is not None)
        go_on = variables.pop("continue_final_message", False)
        context = {"tools": None, "documents": None, "add_generation_prompt": False, **self.tokens, **variables}
        chat = [_with_reasoning(message) for message in chat]
        if not go_on:
            return _run(source, chat, context)
        if context["add_generation_prompt"]:
            raise _failure("`continue_final_message` and `add_generation_prompt` exclude each other")
        _mark_end(chat[-1], go_on if isinstance(go_on, str) else "content")
        before, found, after = _run(source, chat, context).rpartition(_END_MARK)
        if not found:
            raise _failure("it does not print the last message, so that cannot be continued")
        return before if after.startswith(" ") else before.rstrip()


def _run(source: str, chat: list[dict[str, Any]], context: dict[str, Any]) -> str:
    """Drops nulls, as `transformers` 5.27 does, since many templates print them as `None`.

    Others test `content is not none`, which a missing key passes, and then fail on it. They get the nulls back.
    """
    without_nulls = [{key: value for key, value in message.items() if value is not None} for message in chat]
    try:
        return _rendered(source, without_nulls, context)
    except ErrandryError:
        if without_nulls == chat:
            raise
        return _rendered(source, chat, context)


def _rendered(source: str, chat: list[dict[str, Any]], context: dict[str, Any]) -> str:
    try:
        return _compiled(source).render(_plain(context), messages=chat)
    except TemplateSyntaxError as error:
        raise _failure(f"line {error.lineno}: {error.message}") from None
    except Exception as error:  # A template is a program from elsewhere, and can raise anything.
        raise _failure(str(error) or type(error).__name__) from None


def _failure(problem: str) -> ErrandryError:
    return ErrandryError("chat_template_failed", f"The chat template failed: {problem.rstrip('.')}.")


def _with_reasoning(message: dict[str, Any]) -> dict[str, Any]:
    """Gives reasoning under both names that templates use."""
    for name in _REASONING:
        if (text := message.get(name)) is not None:
            given = {key: value for key, value in message.items() if key not in _REASONING or value is not None}
            return {"thinking": text} | given | {"reasoning_content": text}
    return message


def _plain(value: Any) -> Any:
    """A copy in JSON's types: a template gets no object whose methods it could call."""
    if value is None or type(value) in (str, int, float, bool, Decimal):
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        return {each.name: _plain(getattr(value, each.name)) for each in fields(value)}
    if isinstance(value, BaseModel):
        return _plain(value.model_dump())
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    return f"<{type(value).__name__}>"


def _mark_end(message: dict[str, Any], name: str) -> None:
    """The space after the mark shows whether the template trims this text."""
    value = message.get(name)
    if isinstance(value, str):
        for alias in _REASONING if name in _REASONING else (name,):
            if message.get(alias) == value:
                message[alias] = f"{value}{_END_MARK} "
    elif isinstance(value, list | tuple) and (texts := [p for p in value if isinstance(p, dict) and "text" in p]):
        texts[-1]["text"] += f"{_END_MARK} "
    else:
        raise _failure(f"the last message has no {name} to continue")


class _Generation(Extension):
    """`{% generation %}` marks the assistant's text for training. It prints its body, in a scope of its own."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.CallBlock(self.call_method("_body"), [], [], body, lineno=line)

    def _body(self, caller: Callable[[], str]) -> str:
        return caller()


def _to_json(
    value: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    """Jinja's own filter escapes HTML and sorts keys, which no model was trained on."""
    # Templates need the standard encoder's options, but it can write a Decimal only as a string: so mark and unquote.
    mark = secrets.token_hex()

    def marked(number: Any) -> str:
        if not isinstance(number, Decimal):
            raise TypeError(f"Object of type {type(number).__name__} is not JSON serializable")
        return f"{mark}{number}"

    text = json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys, default=marked
    )
    return re.sub(f'"{mark}([^"]+)"', r"\1", text) if mark in text else text


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


@lru_cache(maxsize=32)
def _compiled(source: str) -> Template:
    jinja = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols])
    jinja.filters["tojson"] = _to_json
    jinja.globals.update(raise_exception=_refuse, strftime_now=lambda format: datetime.now().strftime(format))
    return jinja.from_string(source)
