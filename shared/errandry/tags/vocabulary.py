"""The tags, and which of them mean something inside which element. All else is text.

Every pattern has a longest match. The parser holds back no more than that, which keeps it linear.
"""

import re
from typing import NamedTuple

import regex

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
REASONING = ("think", "thinking", "reasoning")
YES, NO = ("yes", "true"), ("no", "false")

# Stands for "<", so that a field can quote its own closing tag.
BRACKET = "<lt/>"
FENCE = "```"

_NAMES = (LANGUAGE, NEED_TOOL, QUESTION, MESSAGE, TOOL, ARGUMENTS, EXPLANATION, EXECUTION, TITLE, DRAFT, *REASONING)
_NAME = "|".join([rf"{MISSING}[^<>\n]{{0,128}}", *_NAMES])
_END = r"\s{0,32}>"
_TAG = rf"<(?P<slash>/?)(?P<name>{_NAME}){_END}"
_BRACKET = f"(?P<bracket>{BRACKET})"
_PSEUDO_CODE = rf"(?P<rule>\{{(?:if <?(?:{MISSING}|{NEED_TOOL})[^{{}}\n]{{0,160}}|else|endif)\}})"
_WRAPPING_FENCE = rf"(?P<fence>{FENCE}[a-z]{{0,16}}\s{{0,32}})<(?:{_NAME}){_END}"
_LAST_WRAPPER = rf"(?P<last></{EXECUTION}>[\s`]{{0,16}}\Z)"


class Syntax(NamedTuple):
    """`start` finds, quickly, where markup may begin; `markup` then decides, or says that it needs more text."""

    start: re.Pattern[str]
    markup: "regex.Pattern[str]"


def _syntax(start: str, *markup: str) -> Syntax:
    return Syntax(re.compile(start), regex.compile("|".join(markup), regex.IGNORECASE | regex.ASCII))


def _closer(name: str) -> str:
    return rf"<(?P<slash>/)(?P<name>{name}){_END}"


_OPENING = r"<(?![^/A-Za-z])"
_CLOSING = r"<(?![^/lL])"

TOP = _syntax(_OPENING + r"|\{(?![^iIeE])|`(?![^`])", _TAG, _BRACKET, _PSEUDO_CODE, _WRAPPING_FENCE)
ANY_TAG = _syntax(_OPENING, _TAG, _BRACKET)
JSON = _syntax(_CLOSING + '|"', _closer(ARGUMENTS), '(?P<quote>")')
JSON_STRING = _syntax(r'["\\]', '(?P<quote>")', r"(?P<escape>\\[\s\S])")
INSIDE = {
    **{name: _syntax(_CLOSING, _closer(name), _BRACKET) for name in (QUESTION, MESSAGE, EXPLANATION, TITLE)},
    **dict.fromkeys(REASONING, _syntax(_CLOSING, _closer("|".join(REASONING)))),
    DRAFT: _syntax(_CLOSING, _closer(DRAFT), _BRACKET, _LAST_WRAPPER),
    ARGUMENTS: JSON,
}
