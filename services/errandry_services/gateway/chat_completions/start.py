"""Stores a request's new messages, once, in the conversation that its history belongs to."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from errandry.conversation.transcripts import Transcript, TranscriptFile, TranscriptMessage
from errandry.errors import ErrandryError
from errandry.formats import budgets, jsontext
from errandry.formats.jsontext import Json
from errandry.settings.limits import Limits
from errandry.store import Refused, chats, transcripts
from errandry.store.addressing import ServedTask
from errandry.store.chats import Chat, ChatRequest
from errandry.store.links import without_links
from errandry.store.pages import is_id
from errandry_services.gateway.bodies import NewConversation, NewMessage, checked
from errandry_services.gateway.callers import Caller
from errandry_services.gateway.chat_completions.history import History, Said, text_hash
from errandry_services.gateway.chat_completions.request import BadParameter, CompletionRequest
from errandry_services.gateway.operations.attachments import with_imported_files
from errandry_services.gateway.operations.conversations import conversation_row
from errandry_services.gateway.operations.messages import check_length, message_row
from errandry_services.gateway.problems import refusal_of

CONVERSATION_HEADER = "X-Conversation-Id"

_IMPORT_S = 2e-4


def chat_of(caller: Caller, body: CompletionRequest, headers: Mapping[str, str]) -> Chat:
    """Open WebUI's id only tells chats apart. It also comes with an edited first message, which must fork."""
    named = (body.metadata or {}).get("conversation_id") or headers.get(CONVERSATION_HEADER)
    if own := caller.principal.conversation_id:
        if is_id(str(named)):
            caller.check_conversation(str(named))
        return Chat(body.model, None, own, own, continues_named=True, by_token=True)
    chat_id = _identifier(named or headers.get("X-OpenWebUI-Chat-Id"), "The conversation's id") or ""
    user = body.user or body.safety_identifier or headers.get("X-User-Id") or headers.get("X-OpenWebUI-User-Id")
    user_id, conversation_id = _identifier(user, "The user's id"), chat_id if is_id(chat_id) else None
    return Chat(body.model, user_id, chat_id, conversation_id, continues_named=bool(named), by_token=False)


async def start(
    caller: Caller,
    served: ServedTask,
    chat: Chat,
    body: CompletionRequest,
    history: History,
    is_retry: bool,
    has_hung_up: Callable[[], Awaitable[bool]],
) -> Json:
    """Returns what `chats.accept` does."""
    db, limits = caller.gateway.db, caller.gateway.settings.limits
    check_length(caller, history.context)
    points = history.points()
    found = await chats.find(db, chat, [point._asdict() for point in points]) if points else None
    known = points[found["index"]].end if found else 0
    earlier, new = history.split(known)
    metadata = body.message_metadata
    request = ChatRequest(
        chat,
        request=text_hash(jsontext.dumps([history.whole, chat.id, metadata], sort_keys=True).decode()),
        history=history.asked,
        after=found["id"] if found else None,
        has_reply=history.said[known - 1].role == "assistant" and known > 0,
        is_retry=is_retry,
        context=without_links(history.context) or None,
        messages=[_message(caller, said, metadata, is_last=said is new[-1]) for said in new],
    )
    row = conversation_row(served, NewConversation(task=chat.task, user={"id": chat.user_id}))
    imported = _imported(earlier, limits)
    # Its client may have sent it again and gone on. Only a key would then tell this try from a regeneration.
    if not caller.idempotency and await has_hung_up():
        raise Refused("stream_closed")
    try:
        return await chats.accept(db, caller.tenant, request, row, imported, limits.queued_turns, caller.idempotency)
    except Refused as refused:
        if refusal_of(refused).status == 429:
            await chats.close_to_retries(db, request.request)
        if refused.code == "conversation_mismatch":
            detail = "The conversation with this id is another user's. Send its own user, or use another id."
            raise ErrandryError(refused.code, detail) from None
        raise


def _identifier(given: Any, what: str) -> str | None:
    if given and not (isinstance(given, str) and len(given) <= 255):
        raise BadParameter("invalid_request", "metadata", f"{what} must be a text of at most 255 characters.")
    return given or None


def _message(caller: Caller, said: Said, metadata: Json, is_last: bool) -> Json:
    fields = {
        "attachments": said.files,
        "text": without_links(said.text),
        "reply": is_last,
        "metadata": metadata or None,
    }
    message = checked(NewMessage, fields, "The user's message")
    return message_row(caller, message, message.text or "")


@budgets.budgeted
def _imported(earlier: Sequence[Said], limits: Limits) -> Json:
    def file(given: Json) -> TranscriptFile:
        fields = {"id": given["file_id"], "name": "file"} if "file_id" in given else given
        return checked(TranscriptFile, fields, "A file in the history")

    budgets.expect(sum(1 + len(said.files) for said in earlier) * _IMPORT_S)
    messages = [
        TranscriptMessage(role=said.role, text=without_links(said.text), attachments=list(map(file, said.files)))
        for said in earlier
    ]
    return with_imported_files(transcripts.history_rows(Transcript(messages=messages)), limits)
