"""Decides whether a finished reply can be acted on.

A rejection's `detail` is read twice: by the model, which is asked to repair the reply, and by a person if that fails.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from errandry.languages import language_code
from errandry.schemas import argument_fault
from errandry.situation import ToolSpec
from errandry.tags import Reply, parse
from errandry.tags import vocabulary as tag
from errandry.tags.reply import read_arguments
from errandry.text import storable

Outcome = Literal["approval", "draft", "question", "message"]

_NO_TOOL = ("none", "null", "n/a")
_REASONING_END = re.compile(rf"</(?:{'|'.join(tag.REASONING)})\s*>", re.IGNORECASE)
# What weak models copy from the format, or from the history's stand-in for an old draft, instead of filling it in.
_PLACEHOLDER = re.compile(r"…|\.\.\.|yes(?:/| or )no|<yes/no>|<\w+ [^<>=]*>|\(Version \d+, since replaced\.\)")


@dataclass(frozen=True, slots=True)
class Accepted:
    """A reply may hold both a draft and a call. A draft whose `title` is None keeps the title that it had."""

    outcome: Outcome
    message: str
    title: str | None = None
    draft: str | None = None
    tool: str | None = None
    arguments: dict[str, Any] | None = None
    language: str | None = None


@dataclass(frozen=True, slots=True)
class Rejected:
    code: str
    detail: str
    repairable: bool = True


def judge(raw: str, finish: str, tools: Sequence[ToolSpec], has_draft: bool) -> Accepted | Rejected:
    """`finish` is why the model stopped, and `tools` are those that it was offered."""
    if finish == "length":
        detail = "The model reached its output limit mid-reply. Ask for less, or raise the model's max_output_tokens."
        return Rejected("reply_truncated", detail, repairable=False)
    if finish == "content_filter":
        detail = "The model provider's content filter stopped the reply. Reword the request."
        return Rejected("content_filtered", detail, repairable=False)

    reply = _read(storable(raw))
    tool = reply.tool if reply.tool and _is_call(reply.tool, tools) else None
    if problem := _flaw(reply, tool):
        return Rejected("unusable_reply", problem)
    if not (reply.message or reply.draft or tool):
        return Rejected("empty_reply", "The reply is empty. It needs a question, a tool call, a draft or a message.")
    if problem := _contradiction(reply, tool, has_draft):
        return Rejected("contradictory_reply", problem)
    if tool and (rejected := _bad_call(reply, tool, tools)):
        return rejected

    asks = reply.question or reply.flags.get(tag.ANY_MISSING) in tag.YES
    return Accepted(
        outcome="approval" if tool else "draft" if reply.draft else "question" if asks else "message",
        message=reply.message,
        title=reply.title or None,
        draft=reply.draft or None,
        tool=tool,
        arguments=(reply.arguments or {}) if tool else None,
        language=language_code(reply.language),
    )


def _read(raw: str) -> Reply:
    reply = parse(raw)
    # A server whose chat template opens <think> itself sends the closing tag alone: all before it was reasoning.
    return parse(_REASONING_END.split(raw, maxsplit=1)[-1]) if reply.closes_reasoning else reply


def _is_call(name: str, tools: Sequence[ToolSpec]) -> bool:
    return name.lower() not in _NO_TOOL or any(spec.name == name for spec in tools)


def _flaw(reply: Reply, tool: str | None) -> str | None:
    if not reply.complete:
        return "The reply ends inside a tag. Every tag that is opened must be closed."
    if reply.repeated:
        return f"The reply has more than one <{min(reply.repeated)}>. It may hold one draft and one tool call at most."
    texts = {**reply.flags, tag.QUESTION: reply.question, tag.TITLE: reply.title, tag.DRAFT: reply.draft}
    for name, text in texts.items():
        if text and _PLACEHOLDER.fullmatch(text):
            return f"The reply's <{name}> holds a placeholder. It must hold the real content."
    if reply.question.lower() in ("yes", "no"):
        return f"The reply's <{tag.QUESTION}> holds only {reply.question!r}. It must hold the question for the user."
    if not reply.draft and (reply.title or (reply.draft == "" and not reply.question and not tool)):
        return f"The reply's draft is empty. <{tag.DRAFT}> must hold the whole text, also where it has not changed."
    if not tool and (reply.arguments or (reply.explanation and not reply.draft and not reply.question)):
        return f"The reply describes a call but names no tool. <{tag.TOOL}> must hold the tool's name."
    return None


def _contradiction(reply: Reply, tool: str | None, has_draft: bool) -> str | None:
    any_missing, need_tool = reply.flags.get(tag.ANY_MISSING), reply.flags.get(tag.NEED_TOOL)
    if tool or reply.draft:
        # Once a draft exists, a single fact that is still open does not stand in the way of an edit.
        flags = [tag.ANY_MISSING] if has_draft else [name for name in reply.flags if name != tag.NEED_TOOL]
        if missing := next((name for name in flags if reply.flags.get(name) in tag.YES), None):
            act = "proposes a tool" if tool else "writes a draft"
            return f"The reply says yes in <{missing}> and yet {act}. It must either ask for what is missing or say no."
    elif reply.question and any_missing in tag.NO and not has_draft:
        return f"The reply says no in <{tag.ANY_MISSING}> and yet asks for more. It must either say yes or go ahead."
    if tool and need_tool in tag.NO:
        return f"The reply says no in <{tag.NEED_TOOL}> and yet proposes a tool. It must say yes or drop the call."
    if not tool and need_tool in tag.YES and (reply.draft or not reply.question):
        return f"The reply says yes in <{tag.NEED_TOOL}> but has no <{tag.TOOL}>. It must name a tool or say no."
    return None


def _bad_call(reply: Reply, tool: str, tools: Sequence[ToolSpec]) -> Rejected | None:
    spec = next((spec for spec in tools if spec.name == tool), None)
    if spec is None:
        names = ", ".join(spec.name for spec in tools)
        cure = f"The tools are: {names}." if tools else "No tool can be used in this reply."
        return Rejected("unknown_tool", f"The reply proposes the tool {tool[:80]!r}, which is not available. {cure}")
    try:
        fault = argument_fault(spec.parameters, reply.arguments or read_arguments(reply.raw_arguments or "{}"))
    except ValueError as error:
        fault = f"the text is not a JSON object ({error})"
    if fault is None:
        return None
    cure = f"<{tag.ARGUMENTS}> must hold one JSON object that fits the tool's parameters."
    return Rejected("invalid_arguments", f"The reply's arguments for {tool} are not valid: {fault}. {cure}")
