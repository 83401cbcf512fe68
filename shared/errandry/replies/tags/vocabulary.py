"""The tags, and which of them mean something inside which element. All else is text.

Every pattern's match has a maximum length. The parser holds back no more than that, which keeps it linear.
"""

import re
from typing import NamedTuple

import regex

from errandry.replies import reasoning

LANGUAGE = "user_language"
MISSING = "missing_"
ANY_MISSING = "missing_primary_info"
NEED_TOOL = "need_tool"
QUESTION = "ask_user_primary_info"
MESSAGE = "assistant_message"
TOOL = "tool_to_use"
ARGUMENTS = "tool_arguments"
EXPLANATION = "tool_usage"
EXECUTION = "execution"
TITLE = "title"
DRAFT = "draft"
# These two are tags only for a task that `is_typed`.
FACTS = "facts"
DATA = "data"
YES, NO = ("yes", "true"), ("no", "false")

# Stands for "<", so that a field can quote its own closing tag.
BRACKET = "<lt/>"
# Takes back the text so far of the field that it stands in.
CLEAR = "<clear_reasoning/>"

_NAMES = (LANGUAGE, NEED_TOOL, QUESTION, MESSAGE, TOOL, ARGUMENTS, EXPLANATION, EXECUTION, TITLE, DRAFT)
_NAME = "|".join([rf"{MISSING}[^<>\n]{{0,128}}", *_NAMES])
_END = r"\s{0,32}>"
_BRACKET = f"(?P<bracket>{BRACKET})"
_CLEAR = f"(?P<clear>{CLEAR})"
_PSEUDO_CODE = rf"(?P<rule>\{{(?:(?:el(?:se )?)?if <?(?:{MISSING}|{NEED_TOOL})[^{{}}\n]{{0,160}}|else|end ?if)\}})"
# In a fence around the reply, any condition is an echo.
_ANY_PSEUDO_CODE = r"(?P<rule>\{(?:(?:el(?:se )?)?if [^{}\n]{1,160}|else|end ?if)\})"
_LAST_WRAPPER = rf"(?P<last></{EXECUTION}>[\s`~]{{0,16}}\Z)"

# A marker that is a plain word counts only where `ReasoningFilter` looks for it: no `start` below finds one.
_THOUGHT = "|".join(f"(?P<thought{index}>(?-i:{opening}))" for index, (opening, _) in enumerate(reasoning.BLOCKS))
_THOUGHT_END = f"(?P<thought_end>(?-i:{reasoning.CLOSING}))"
_ANSWER = f"(?P<answer>(?-i:{reasoning.ANSWER_START}|{reasoning.ANSWER_END}))"


class Syntax(NamedTuple):
    """`start` finds, quickly, where markup may begin; `markup` then decides, or says that it needs more text."""

    start: re.Pattern[str]
    markup: "regex.Pattern[str]"


class Outside(NamedTuple):
    """The syntax outside a field: at the top, in a fence around the reply, and in a flag or `<execution>`."""

    top: Syntax
    fenced: Syntax
    any_tag: Syntax


def _pattern(*choices: str) -> "regex.Pattern[str]":
    return regex.compile("|".join(choices), regex.IGNORECASE | regex.ASCII)


def _syntax(start: str, *markup: str) -> Syntax:
    return Syntax(re.compile(start), _pattern(*markup))


def _tag(name: str) -> str:
    return rf"<(?P<slash>/?)(?P<name>{name}){_END}"


_START = r"<(?![^/|A-Za-z])|\[(?![^/TBE])|◁"
_TOP_START = _START + r"|\{(?![^iIeE])|`|~(?![^~])"
_TYPED_NAME = f"{_NAME}|{FACTS}|{DATA}"


def _outside(name: str) -> Outside:
    anywhere = (_tag(name), _BRACKET, _THOUGHT, _THOUGHT_END)
    return Outside(
        top=_syntax(_TOP_START, *anywhere, _ANSWER, _PSEUDO_CODE),
        fenced=_syntax(_TOP_START, *anywhere, _ANSWER, _ANY_PSEUDO_CODE),
        any_tag=_syntax(_START, *anywhere, _CLEAR),
    )


def _json(name: str) -> Syntax:
    return _syntax(_START + "|[\"']", _tag(name), _THOUGHT_END, "(?P<quote>\"|(?<=[{\\[,:]\\s{0,4})')")


UNTYPED, TYPED = _outside(_NAME), _outside(_TYPED_NAME)
JSON_STRINGS = {
    quote: _syntax(rf"{_START}|[{quote}\\]", f"(?P<unquote>{quote})", r"(?P<escape>\\[\s\S])", _THOUGHT_END)
    for quote in "\"'"
}
THOUGHTS = {
    f"thought{index}": _syntax(_START, f"(?P<resume>(?-i:{closing}))")
    for index, (_, closing) in enumerate(reasoning.BLOCKS)
}
INSIDE = {
    **{
        name: _syntax(_START, _tag(name), _BRACKET, _CLEAR, _THOUGHT_END)
        for name in (QUESTION, MESSAGE, EXPLANATION, TITLE)
    },
    DRAFT: _syntax(_START, _tag(DRAFT), _BRACKET, _CLEAR, _THOUGHT_END, _LAST_WRAPPER),
    ARGUMENTS: _json(ARGUMENTS),
    **dict.fromkeys((FACTS, DATA), _json(_TYPED_NAME)),
}

NEXT_TAG = _pattern(rf"\s{{0,32}}<(?:{_NAME}){_END}")
# `{else}` and `{if $a}` are also the code of template languages.
OWN_ECHO = _pattern(MISSING, NEED_TOOL, "end ?if")
ECHO_OR_TAG = f"{_ANY_PSEUDO_CODE}|{_tag(_NAME)}|{_THOUGHT}|{_THOUGHT_END}"
WRITTEN_DRAFT = _pattern(
    rf"(?:<{EXECUTION}>\s{{0,32}}<(?:{TITLE}|{DRAFT})>|</{TITLE}>\s{{0,32}}<{DRAFT}>)\s{{0,32}}[^\s.…]"
)
# With no title, a few words in a draft are taken for a stand-in, such as "your text".
WRITTEN_TEXT = _pattern(
    rf"<(?:{QUESTION}|{MESSAGE})>\s{{0,32}}[^\s.…<]", rf"<(?:{EXECUTION}|{DRAFT})>\s{{0,32}}[^\s.…<][^<]{{32}}"
)
