"""Builds a tool's arguments from the user's words, in the types and formats of its JSON Schema."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, time
from typing import Any

from errandry.conversation.context import ToolSpec, TurnContext
from errandry.formats.schemas import argument_diagnostic
from errandry.formats.string_formats import format_diagnostic
from errandry.strategies.guided import cues
from errandry.strategies.guided.dates import resolve_date, resolve_time
from errandry.strategies.guided.remarks import Remark
from errandry.strategies.guided.slots import Slot, make_slot
from errandry.strategies.guided.words import fold, spelled_out
from errandry.strategies.numbers import number_in

_BODIES = ("body", "content", "draft", "text", "message", "html")
_TITLES = ("subject", "title")
_WRITTEN = ("query", "q", "keywords", "expression", "prompt", "summary", "description", "code", *_BODIES, *_TITLES)
_SCHEMA_HOPS = 8


@dataclass(frozen=True)
class Signature:
    """A tool's parameters: those `copied` from the user's words, and those that are `written` for them."""

    tool: ToolSpec
    copied: tuple[Slot, ...]
    written: tuple[Slot, ...]
    required: frozenset[str]

    @property
    def takes_draft(self) -> bool:
        return any(_last_word(slot) in _BODIES and slot.name in self.required for slot in self.written)

    def part(self, names: list[str]) -> dict[str, Any]:
        """The schema of some of the parameters, all of them required."""
        whole = self.tool.parameters
        definitions = {key: whole[key] for key in ("$defs", "definitions") if key in whole}
        properties = {name: _plain(whole, whole).get("properties", {}).get(name, {}) for name in names}
        return {"type": "object", "properties": properties, "required": names, **definitions}

    def accepts(self, name: str, value: Any) -> bool:
        return value not in (None, "") and argument_diagnostic(self.part([name]), {name: value}) is None


def signature(tool: ToolSpec, facts: Mapping[str, Slot]) -> Signature:
    """A parameter that bears a fact's name is that fact, and takes its description if it has none."""
    root = _plain(tool.parameters, tool.parameters)
    required = frozenset(root.get("required", ()))
    copied: list[Slot] = []
    written: list[Slot] = []
    for name in dict.fromkeys([*root.get("properties", {}), *root.get("required", ())]):
        schema = _plain(root.get("properties", {}).get(name, {}), tool.parameters)
        fact = facts.get(spelled_out(name))
        slot = make_slot(name, (fact.description if fact else "") or str(schema.get("description", "")), schema)
        item = _plain(schema.get("items", {}), tool.parameters) if schema.get("type") == "array" else schema
        is_nested = item.get("type") in ("object", "array") and (item is not schema or schema["type"] == "object")
        is_prose = _last_word(slot) in _WRITTEN and not fact and slot.kind not in ("choice", "switch", "count")
        (written if is_nested or is_prose or "const" in schema else copied).append(slot)
    return Signature(tool, tuple(copied), tuple(written), required)


def from_draft(slot: Slot, situation: TurnContext) -> Any:
    if "const" in slot.schema:
        return slot.schema["const"]
    if situation.draft and _last_word(slot) in _BODIES:
        return situation.draft.text
    return situation.draft.title if situation.draft and _last_word(slot) in _TITLES else None


def coerce(slot: Slot, text: str, situation: TurnContext, language: str) -> Any:
    """The value that `text` stands for, or None. Whether the schema accepts it is checked afterwards."""
    schema = slot.schema
    if schema.get("type") == "array":
        item = make_slot(slot.name, slot.description, _plain(schema.get("items", {}), schema))
        parts = re.split(r"\s*(?:[,;\n]\s*(?:and |et |y )?|\s(?:and|et|y|&)\s)\s*", text)
        return [part if (value := coerce(item, part, situation, language)) is None else value for part in parts if part]
    if slot.kind == "choice":
        wording = f" {spelled_out(fold(text))} "
        named = [choice for choice in slot.choices if f" {spelled_out(fold(str(choice)))} " in wording]
        return max(named, key=lambda choice: len(str(choice)), default=None)
    if slot.kind == "switch":
        is_on = not (cues.refuses(text) or cues.declines(text) or fold(text) == "false")
        return is_on if schema.get("type") == "boolean" else "yes" if is_on else "no"
    if (number := number_in(text)) is None and re.search(r"\bme$|myself", fold(text)):
        number = 1
    if schema.get("type") in ("integer", "number") or slot.choices:
        return number
    if slot.kind == "count" and number is not None and len(text.split()) <= 3:
        return str(number)
    return _formatted(slot, text, situation.local_now, language)


def _formatted(slot: Slot, text: str, now: datetime, language: str) -> str | None:
    wish = f"{slot.schema.get('format', '')} {slot.schema.get('description', '')}".lower()
    if shape := {"email": r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+", "uri": r"https?://[^\s<>]*[^\s<>.,;)]"}.get(
        slot.schema.get("format") or {"url": "uri"}.get(_last_word(slot), _last_word(slot))
    ):
        return found[0] if (found := re.search(shape, text)) else None
    is_strict = "format" in slot.schema or "pattern" in slot.schema or re.search(r"yyyy|iso.?8601|\biso\b|hh:mm", wish)
    if slot.kind not in ("date", "time", "moment") or not is_strict:
        return None if format_diagnostic(slot.schema.get("format", ""), text) else text
    remark = Remark(text, language=language.partition("-")[0])
    said = {each.sort: text[each.start : each.end] for each in remark.measures}
    day = resolve_date(said.get("date", text if slot.kind == "date" else ""), now.date(), language in ("en", "en-US"))
    hour: time | None = resolve_time(said.get("time", text if slot.kind == "time" else ""))
    if slot.kind == "date":
        return day.isoformat() if day else None
    if hour is None:
        return None
    moment = datetime.combine(day or now.date(), hour, now.tzinfo)
    if slot.kind == "moment":
        return moment.isoformat()
    return moment.isoformat().partition("T")[2] if slot.schema.get("format") == "time" else f"{hour:%H:%M}"


def _last_word(slot: Slot) -> str:
    return spelled_out(slot.name).rpartition(" ")[2]


def _plain(schema: Any, root: Mapping[str, Any]) -> dict[str, Any]:
    """Follows local references, and takes the first alternative that is not null."""
    plain = dict(schema) if isinstance(schema, Mapping) else {}
    for _ in range(_SCHEMA_HOPS):
        inner: Any = None
        if str(reference := plain.pop("$ref", "")).startswith("#/"):
            inner = root
            for key in reference[2:].split("/"):
                inner = inner.get(key) if isinstance(inner, Mapping) else None
        elif key := next((key for key in ("allOf", "anyOf", "oneOf") if key in plain), ""):
            options = [each for each in plain.pop(key) if isinstance(each, Mapping) and each.get("type") != "null"]
            is_listed = options and all("const" in each for each in options)
            inner = {"enum": [each["const"] for each in options]} if is_listed else next(iter(options), None)
        if not isinstance(inner, Mapping):
            break
        plain = {**inner, **plain}
    if isinstance(plain.get("type"), list):
        plain["type"] = next((each for each in plain["type"] if each != "null"), "null")
    return plain
