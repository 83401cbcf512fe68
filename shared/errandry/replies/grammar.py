"""The reply format as a GBNF grammar, for servers that can enforce one."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from errandry.conversation.context import TurnContext
from errandry.conversation.inbox import Inbox, may_find_language
from errandry.formats import jsontext
from errandry.formats.languages import CODES
from errandry.formats.schema_drafts import required_names
from errandry.replies.tags import vocabulary as tag

# Whatever the parser would trim, and the prompt's "…". A field begins with something else, so it is never empty.
_BLANK = r"\x00-\x20\x85\xA0\u1680\u2000-\u200A\u2026\u2028\u2029\u202F\u205F\u3000"

# No tag can begin in `prose`, and `asking` is prose that is more than the "yes" or "no" that small models put there.
# A draft may close a tag only after it has opened one, and then none that begins as </draft> or </execution> do.
# XGrammar is fast only where text is a plain `[…]*`: a bounded repeat, or one of choices, takes 50 ms a token or more.
_TEXT = rf"""
ws ::= [ \n]{{0,2}}
line ::= [^<{_BLANK}] [^<\n]* ("<" [ 0-9=] [^<\n]*)*
prose ::= [^<{_BLANK}] [^<]* ("<" [ 0-9=] [^<]*)*
asking ::= ([^<yYnN{_BLANK}] | [yYnN] [^<]{{2}} " "? [^<{_BLANK}]) [^<]* ("<" [ 0-9=] [^<]*)*
markup ::= "<"+ ([^</] | "/" ([^<dDeE] | [dD] [^<rR] | [eE] [^<xX]))
rich ::= "<"+ [^</] [^<]* (markup [^<]*)*
body ::= [^<{_BLANK}] [^<]* rich? | rich
"""
# The same as `ws`. Before a text, that shared rule would cost XGrammar 30 ms.
_GAP = r"[ \n]? [ \n]?"

_JSON = r"""
string ::= "\"" [^"\\\x00-\x1F]* ("\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}) [^"\\\x00-\x1F]*)* "\""
integer ::= "-"? ("0" | [1-9] [0-9]*)
number ::= integer ("." [0-9]+)? ([eE] [-+]? [0-9]{1,3})?
boolean ::= "true" | "false"
null ::= "null"
comma ::= "," ws
array ::= "[" ws (value (comma value)*)? ws "]"
object ::= "{" ws (string ":" ws value (comma string ":" ws value)*)? ws "}"
value ::= string | number | boolean | null | array | object
"""
_JSON_TYPES = ("string", "integer", "number", "boolean", "null", "array", "object")
_OPEN_ENDED = ("additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "if", "$ref")


def reply_grammar(context: TurnContext, language: str | None = None) -> str:
    """Allows only replies whose flags agree with their branch, whose tool exists, and whose draft is not empty.

    `language` is the user's, if it has been found since the conversation's was stored.
    """
    task, inbox = context.task, Inbox.of(context)
    return _grammar(
        facts=tuple(info.tag for info in task.infos_to_extract if info.required),
        values=tuple(info.info_name for info in task.infos_to_extract if task.is_typed),
        data_schema=jsontext.dumps(task.output_schema) if task.output_schema else None,
        tools=tuple((tool.name, jsontext.dumps(tool.parameters), tool.awaits_staff) for tool in context.tools),
        detect_language=may_find_language(context) and not (language or context.language or context.user.language),
        editing=context.draft is not None,
        after_tool=bool(inbox.outcomes) or any(entry.role == "tool" for entry in context.history[-1:]),
        may_chat=bool(inbox.news or inbox.open_calls) or any(e.role == "agent" for e in context.history),
    )


@lru_cache(maxsize=256)
def _grammar(
    facts: Sequence[str],
    values: Sequence[str],
    data_schema: bytes | None,
    tools: Sequence[tuple[str, bytes, bool]],
    detect_language: bool,
    editing: bool,
    after_tool: bool,
    may_chat: bool,
) -> str:
    start = ("language " if detect_language else "") + ("facts " if values else "")
    rules = [f"root ::= ws {start}{'edit' if editing else 'settled-0'}{' | ws prose' if may_chat else ''}"]
    if values:
        # Any value is allowed, so that one which does not fit is written as the user gave it.
        members = " comma ".join(f'{_json(name)} ":" ws value' for name in values)
        rules.append(f"facts ::= {_element(tag.FACTS, _braced(members))} ws")
    if detect_language:
        code = f'({" | ".join(map(_literal, sorted(CODES)))}) ("-" [A-Z]{{2}})?'
        rules.append(f"language ::= {_element(tag.LANGUAGE, code)} ws")
    no_tool = f"{_flag(tag.NEED_TOOL, 'no')} " if tools else ""
    call = "call | " if tools else ""
    if editing:
        act = f"{call}{f'({no_tool})? ' if tools else ''}work"
        rules.append(f"edit ::= question | {act} | prose ({act})?")
    else:
        rules += _flags(facts, f"{call}{no_tool}{'(work | prose)' if after_tool else 'work'}")
    title, draft = _element(tag.TITLE, f"{_GAP} line"), _element(tag.DRAFT, f"{_GAP} body")
    rules.append(f"question ::= {_element(tag.QUESTION, f'{_GAP} asking')}")
    data = f" {_element(tag.DATA, _object(jsontext.loads(data_schema)))} ws" if data_schema else ""
    rules.append(f"work ::= {_element(tag.EXECUTION, f'ws {title} ws {draft} ws{data}')}")
    if tools:
        calls = " | ".join(_call(name, jsontext.loads(schema), staff) for name, schema, staff in tools)
        rules.append(f"call ::= {_flag(tag.NEED_TOOL, 'yes')} ({calls})")
        rules.append(f"explanation ::= {_element(tag.EXPLANATION, f'{_GAP} prose')}")
    return "\n".join(rules) + _TEXT + (_JSON.lstrip() if tools or values or data else "")


def _flags(facts: Sequence[str], act: str) -> Iterator[str]:
    """Two chains of rules, one for "nothing is missing so far" and one for "something is"."""
    for index, fact in enumerate(facts):
        yes, no = _flag(tag.MISSING + fact, "yes"), _flag(tag.MISSING + fact, "no")
        yield f"settled-{index} ::= {no} settled-{index + 1} | {yes} lacking-{index + 1}"
        if index:
            yield f"lacking-{index} ::= ({no} | {yes}) lacking-{index + 1}"
    last = len(facts)
    yield f"settled-{last} ::= {_flag(tag.ANY_MISSING, 'no')} ({act}){'' if facts else ' | lacking-0'}"
    yield f"lacking-{last} ::= {_flag(tag.ANY_MISSING, 'yes')} question"


def _call(name: str, schema: dict[str, Any], for_staff: bool) -> str:
    call = f"{_element(tag.TOOL, _literal(name))} ws {_element(tag.ARGUMENTS, _object(schema))} ws explanation"
    return f"{call} ws {_element(tag.MESSAGE, f'{_GAP} prose')}" if for_staff else call


def _value(schema: Any) -> str:
    """Constrains names and types only. An enum or an integer rule would make the model alter the user's value."""
    if not isinstance(schema, dict):
        return "value"
    if "const" in schema:
        return _json(schema["const"])
    is_text_choice = "enum" in schema and all(isinstance(choice, str) for choice in schema["enum"])
    kind = schema.get("type", "string" if is_text_choice else None)
    if kind == "object":
        return _object(schema)
    # An item's rule is written twice, so lists of lists or objects stay open: each level would double the grammar.
    if kind == "array" and isinstance(items := schema.get("items"), dict) and items.get("type") in _JSON_TYPES[:4]:
        return f'"[" ws ({_value(items)} (comma {_value(items)})*)? ws "]"'
    return "number" if kind == "integer" else kind if kind in _JSON_TYPES else "value"


def _object(schema: dict[str, Any]) -> str:
    properties = schema.get("properties")
    if not isinstance(properties, dict) or any(schema.get(keyword) for keyword in _OPEN_ENDED):
        return "object"
    required = required_names(schema)
    pairs = {name: f'{_json(name)} ":" ws {_value(properties.get(name))}' for name in [*properties, *required]}
    optional = [pair for name, pair in pairs.items() if name not in required]
    if required:
        members = " comma ".join(pair for name, pair in pairs.items() if name in required)
        members += "".join(f" (comma {pair})?" for pair in optional)
    else:
        members = f"({' | '.join(optional)}) (comma ({' | '.join(optional)}))*" if optional else ""
    return _braced(members if required or not members else f"({members})?")


def _braced(members: str) -> str:
    return f'"{{" ws {members} ws "}}"'


def _flag(name: str, value: str) -> str:
    return f"{_literal(f'<{name}>{value}</{name}>')} ws"


def _element(name: str, content: str) -> str:
    return f'"<{name}>" {content} "</{name}>"'


def _json(value: Any) -> str:
    return _literal(jsontext.spaced(value))


def _literal(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
