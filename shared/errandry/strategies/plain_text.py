"""Asks a model for plain text, and takes it out of any reply tags that the model writes around it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from errandry.conversation.calls import Model, PromptMessage, Request, require_complete_text
from errandry.replies.answers import stream_answer
from errandry.replies.tags import parse
from errandry.replies.tags import vocabulary as tag
from errandry.replies.tags.writing import CLEAR, Write

_ANY_TAG = re.compile(r"</?([A-Za-z][\w:-]{0,160}+)(?:\s[^<>]{0,200}+)?>")
_OWN = tag.TYPED.any_tag.markup
# HTML and XML have these too.
_COMMON = {tag.TITLE, tag.EXECUTION, tag.FACTS, tag.DATA}


class Written(NamedTuple):
    """`remark` is what the model wrote beside a tagged draft."""

    text: str
    remark: str = ""


async def ask_text(
    model: Model, messages: Sequence[PromptMessage], subject: str, write: Write | None = None
) -> Written:
    request, preview = Request(messages), _Preview(write) if write else None
    completion = await (stream_answer(model, request, preview.feed) if preview else model(request))
    written = untagged(require_complete_text(completion, subject))
    require_complete_text(replace(completion, text=written.text), subject)
    if preview:
        preview.finish(written.text)
    return written


def untagged(answer: str) -> Written:
    if not _is_tagged(answer):
        return Written(answer)
    reply = parse(answer, typed=True)
    if reply.draft:
        return Written(reply.draft, reply.message)
    return Written("\n\n".join(filter(None, [reply.title, reply.message])))


def _is_tagged(answer: str) -> bool:
    """A sentence that mentions a tag is not, and neither is a document in another markup."""
    tags = list(_ANY_TAG.finditer(answer))
    if not tags or not _OWN.fullmatch(tags[0][0]):
        return False
    before, own = answer[: tags[0].start()], {each[1].lower() for each in tags if _OWN.fullmatch(each[0])}
    if own <= _COMMON:
        return not before and own <= {tag.TITLE, tag.EXECUTION} and all(_OWN.fullmatch(each[0]) for each in tags)
    line = before.rpartition("\n")[2]
    ends_in_tag = tags[-1].end() == len(answer) and tags[-1][0].startswith("</")
    return not line.strip(" \t`") or (ends_in_tag and not re.fullmatch(r"\w ", line[-2:]))


class _Preview:
    """Streams an answer up to its first tag. Whether that is markup or text shows only at the end."""

    def __init__(self, write: Write) -> None:
        self._write, self._sent, self._held = write, "", ""

    def feed(self, piece: str) -> None:
        if piece is CLEAR:
            self._write(CLEAR)
            self._sent = self._held = ""
            return
        self._held += piece
        found = _OWN.search(self._held, partial=True)
        if end := found.start() if found else len(self._held):
            self._write(self._held[:end])
            self._sent, self._held = self._sent + self._held[:end], self._held[end:]

    def finish(self, text: str) -> None:
        sent = self._sent.lstrip()
        if not text.startswith(sent) and sent.rstrip() != text:
            self._write(CLEAR)
            sent = ""
        self._write(text[len(sent) :])
