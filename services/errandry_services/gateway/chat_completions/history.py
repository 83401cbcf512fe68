"""A request's messages, and the hashes by which earlier requests are found among them. No I/O."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from errandry.conversation.transcripts import MAX_ATTACHMENTS
from errandry.formats import jsontext
from errandry.formats.jsontext import Json
from errandry.store.chats import Chat
from errandry_services.gateway.chat_completions.request import (
    AudioPart,
    BadParameter,
    ChatMessage,
    CompletionRequest,
    FilePart,
    ImagePart,
)
from errandry_services.gateway.operations.attachments import is_data_url, sent_file

MAX_NEW_MESSAGES = 100
UNFINISHED = ""
"""The stored `reply` of a request whose reply was broken off."""

_POINTS = 100


@dataclass(slots=True)
class Said:
    role: Literal["user", "assistant"]
    text: str
    files: list[Json] = field(default_factory=list)
    """Each has the fields of a `NewAttachment`, and is still to be validated."""


class Point(NamedTuple):
    """A request that the history may hold, with its reply. `end` is the number of messages up to there."""

    history: str
    reply: str
    end: int


class History:
    def __init__(self, tenant: str, chat: Chat, body: CompletionRequest) -> None:
        """Tool calls and their results are left out, so nothing in a history can pass for consent or an outcome."""
        messages = body.messages
        self.context = "\n\n".join(each.text for each in messages if each.role in ("system", "developer")).strip()
        self.said = _said(messages)
        self._is_identified = chat.is_identified
        self._hashes: dict[int, str] = {}
        # Without an id, whatever else came with the messages may be all that tells two people apart.
        # A client may name its conversation only from the second request on, and must still match the first.
        has_id = chat.user_id or (chat.id and not (chat.continues_named and chat.conversation_id))
        others = None if has_id else [self.context, body.message_metadata]
        chain = hashlib.sha256(jsontext.dumps([tenant, chat.user_id, chat.task, chat.by_token, others], sort_keys=True))
        for index, said in enumerate(self.said):
            files = [file.get("file_id") or text_hash(file["data"]) for file in said.files]
            text = text_hash(said.text.strip()) if said.role == "user" else reply_hash(said.text)
            chain.update(jsontext.dumps([said.role, text, files]))
            if said.role == "user":
                self._hashes[index] = chain.hexdigest()
        if not self._hashes:
            raise BadParameter("invalid_request", "messages", "`messages` has no message of the user's. Add one.")
        self.whole = chain.hexdigest()
        self.asked = self._hashes[max(self._hashes)]
        """The hash up to the user's last message."""

    @property
    def begun_reply(self) -> str:
        """The reply that the history ends with, which this request's reply goes on from."""
        return self.said[-1].text if self.said[-1].role == "assistant" else ""

    def points(self) -> list[Point]:
        """The latest first. A stranger's broken reply could be anybody's, so it is never matched."""
        points = []
        for index in sorted(self._hashes, reverse=True)[:_POINTS]:
            if index + 1 < len(self.said):
                reply = self.said[index + 1]
                text, end = (reply.text, index + 2) if reply.role == "assistant" else ("", index + 1)
                replies = [reply_hash(text), UNFINISHED] if self._is_identified else [reply_hash(text)]
                points += [Point(self._hashes[index], each, end) for each in replies]
        return points

    def split(self, known: int) -> tuple[list[Said], list[Said]]:
        """The messages after the first `known`: those up to the last reply, and the user's new ones."""
        start = len(self.said)
        while start > max(known, len(self.said) - MAX_NEW_MESSAGES) and self.said[start - 1].role == "user":
            start -= 1
        return self.said[known:start], self.said[start:]


def reply_hash(text: str) -> str:
    """Clients trim a reply, and change its line ends."""
    return hashlib.sha256(text.encode().translate(None, b" \t\r\n")).hexdigest()


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _said(messages: Sequence[ChatMessage]) -> list[Said]:
    """Replies in a row count as one, since some clients add a continued reply to the one before."""
    said: list[Said] = []
    for message in messages:
        text, files = message.text, list(_files(message)) if message.role == "user" else []
        if message.role not in ("user", "assistant") or not (text.strip() or files):
            continue
        if len(files) > MAX_ATTACHMENTS:
            detail = f"A message has more than {MAX_ATTACHMENTS} files. Spread them over several."
            raise BadParameter("invalid_request", "messages", detail)
        if said and said[-1].role == message.role == "assistant":
            said[-1].text += f"\n\n{text}"
        else:
            said.append(Said(message.role, text, files))
    return said


def _files(message: ChatMessage) -> Iterator[Json]:
    for part in message.content or ():
        match part:
            case ImagePart(image_url=given):
                if not is_data_url(url := given if isinstance(given, str) else given.url):
                    detail = "A message gives an image by its address, and Errandry fetches none. Send a `data:` URL."
                    raise BadParameter("invalid_request", "messages", detail)
                yield sent_file("image", url)
            case AudioPart(input_audio=audio):
                yield sent_file("audio", audio.data, name=f"audio.{audio.format}")
            case FilePart(file=file) if file.file_id:
                yield {"file_id": file.file_id}
            case FilePart(file=file) if file.file_data:
                yield sent_file("document", file.file_data, name=file.filename)
            case FilePart():
                raise BadParameter("invalid_request", "messages", "A file has no `file_data` or `file_id`. Give one.")
