"""Every operation of the API, written once. `Client` runs these same coroutines without an event loop."""

import hashlib
import math
import os
import time
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing
from datetime import date, datetime
from typing import Any, ClassVar, Literal, Self, TypedDict, TypeVar, Unpack

from pydantic import ValidationError

from errandry.client.contents import Content, PathOrBytes
from errandry.client.errors import TurnNotCompleted, Unreachable, unexpected_answer
from errandry.client.session import Session, given, route
from errandry.client.transports import AsyncTransport, Transport
from errandry.errors import ErrandryError
from errandry.events import TERMINAL_TYPES, Event, parse_event
from errandry.formats import jsontext
from errandry.resources import (
    Accepted,
    Approval,
    Collection,
    Conversation,
    ConversationSummary,
    Deleted,
    Document,
    Draft,
    ErasedApproval,
    Erasure,
    ExportLine,
    File,
    Message,
    Page,
    Passage,
    Passages,
    PushResult,
    Resource,
    Schedule,
    Status,
    TaskDetail,
    TaskSummary,
    TaskVersion,
    Thread,
    Token,
    Turn,
)

R = TypeVar("R", bound=Resource)

LONG_POLL_S = 25
"""The duration of one long-poll request: less than proxies commonly allow."""

UserFields = Mapping[str, str | Sequence[str] | None]
Attachment = os.PathLike[str] | File | Mapping[str, Any]
"""A path to upload, an upload, or `{file_id}` or `{name, media_type, data}` as in the API. `data` may be bytes."""

_ACTION_FIELDS = ("arguments", "draft_version")
_DOCUMENT = "/v1/knowledge/{}/documents/{}"


class ConversationOptions(TypedDict, total=False):
    user: UserFields | None
    inputs: Mapping[str, Any] | None
    metadata: Mapping[str, Any] | None
    task_version: Literal["latest"] | None


class ConversationChanges(TypedDict, total=False):
    user: UserFields
    metadata: Mapping[str, Any]
    language: str | None
    task_version: str
    paused: bool
    reply: bool


class _MessageOptions(TypedDict, total=False):
    role: Literal["user", "event", "agent"]
    attachments: Sequence[Attachment] | None
    reply: bool | None
    debounce_s: float
    use_task: str | None
    action: str | None
    arguments: Mapping[str, Any] | None
    draft_version: int | None
    transcribed: bool
    if_busy: Literal["queue", "reject", "interrupt"]
    idempotency_key: str | None


class MessageOptions(_MessageOptions, total=False):
    metadata: Mapping[str, Any] | None


class PushOptions(ConversationOptions, _MessageOptions, total=False):
    message_metadata: Mapping[str, Any] | None


class ScheduleOptions(TypedDict, total=False):
    conversation_id: str
    task: str
    user: UserFields | None
    inputs: Mapping[str, Any] | None
    metadata: Mapping[str, Any] | None
    at: datetime | str
    cron: str
    timezone: str
    cancel_on_reply: bool


class AsyncClient:
    """`url` and `api_key` default to ERRANDRY_URL and ERRANDRY_API_KEY.

    A request is retried for up to `retry_s` seconds after a broken connection, a 429, 502, 503 or 504.
    """

    _transport: ClassVar[Callable[..., Transport]] = AsyncTransport

    def __init__(self, url: str | None = None, api_key: str | None = None, *, retry_s: float = 30) -> None:
        self._session = Session(url, api_key, retry_s, type(self)._transport)  # noqa: SLF001

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._session.transport.close()

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
    ) -> Any:
        """Any route, with the same retries and errors. Returns its JSON, its plain text, or None."""
        return await self._session.call(method.upper(), "/" + path.lstrip("/"), body, query, idempotency_key)

    async def status(self) -> Status:
        return await self._get(Status, "/v1/status")

    def tasks(self, *, language: str | None = None) -> AsyncGenerator[TaskSummary, None]:
        return self._list(TaskSummary, "/v1/tasks", language=language)

    async def task(self, name: str) -> TaskDetail:
        return await self._get(TaskDetail, route("/v1/tasks/{}", name))

    async def push_tasks(
        self, tasks: Sequence[Mapping[str, Any]], *, prune: bool = False, dry_run: bool = False
    ) -> PushResult:
        """Creates or replaces all of these, or none. `prune` deletes the tenant's other tasks."""
        return await self._post(PushResult, "/v1/tasks/push", given(tasks=tasks, prune=prune, dry_run=dry_run))

    def task_versions(self, name: str) -> AsyncGenerator[TaskVersion, None]:
        return self._list(TaskVersion, route("/v1/tasks/{}/versions", name))

    async def rollback_task(self, name: str, version: str) -> TaskDetail:
        return await self._post(TaskDetail, route("/v1/tasks/{}/rollback", name), {"version": version})

    async def create_conversation(
        self,
        task: str,
        *,
        external_id: str | None = None,
        idempotency_key: str | None = None,
        **options: Unpack[ConversationOptions],
    ) -> Conversation:
        body = given(task=task, external_id=external_id, **options)
        return await self._post(Conversation, "/v1/conversations", body, idempotency_key)

    async def conversation(self, conversation_id: str) -> Conversation:
        return await self._get(Conversation, route("/v1/conversations/{}", conversation_id))

    def conversations(
        self, *, external_id: str | None = None, user_id: str | None = None, task: str | None = None
    ) -> AsyncGenerator[ConversationSummary, None]:
        return self._list(ConversationSummary, "/v1/conversations", external_id=external_id, user_id=user_id, task=task)

    async def conversation_task(self, conversation_id: str) -> TaskSummary:
        """The version of the task that the conversation runs on."""
        return await self._get(TaskSummary, route("/v1/conversations/{}/task", conversation_id))

    async def update_conversation(self, conversation_id: str, **changes: Unpack[ConversationChanges]) -> Conversation:
        """Changes only what is given. In `user` and `metadata`, None removes a key."""
        path = route("/v1/conversations/{}", conversation_id)
        return _parsed(Conversation, await self._session.call("PATCH", path, changes))

    async def delete_conversation(self, conversation_id: str) -> None:
        await self._session.call("DELETE", route("/v1/conversations/{}", conversation_id))

    async def thread(self, conversation_id: str) -> Thread:
        return await self._get(Thread, route("/v1/threads/{}", conversation_id))

    def threads(
        self,
        *,
        state: str | None = None,
        q: str | None = None,
        task: str | None = None,
        user_id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> AsyncGenerator[Thread, None]:
        """Most recently active first. `state` is `attention`, or one of a thread's `reasons`."""
        contained = None if metadata is None else jsontext.dumps(dict(metadata)).decode()
        return self._list(Thread, "/v1/threads", state=state, q=q, task=task, user_id=user_id, metadata=contained)

    async def mark_thread_done(self, conversation_id: str, *, turn_ids: Sequence[str] | None = None) -> Thread:
        """Takes away the reasons `failed` and `rated_down`. With `turn_ids`, only if they come from those turns."""
        return await self._post(Thread, route("/v1/threads/{}/done", conversation_id), given(turn_ids=turn_ids))

    async def delete_user(self, user_id: str) -> Deleted:
        # In the query, since a proxy may turn the path of the user `a/../b` into that of `b`.
        return _parsed(Deleted, await self._session.call("DELETE", route("/v1/users?user_id={}", user_id)))

    async def export_user(self, user_id: str) -> AsyncGenerator[ExportLine, None]:
        """Yields all that is stored about a user. Raises `Unreachable` if the export is cut off: begin again."""
        async with aclosing(self._session.lines(route("/v1/users/export?user_id={}", user_id))) as lines:
            async for value in lines:
                if (line := _parsed(ExportLine, value)).type == "end":
                    return
                yield line
        raise Unreachable("gateway_unreachable", "The export was cut off before its end. Ask for it again.")

    def erasures(
        self, *, cause: str | None = None, since: date | None = None, until: date | None = None
    ) -> AsyncGenerator[Erasure, None]:
        return self._list(Erasure, "/v1/erasures", cause=cause, since=since, until=until)

    def erased_approvals(
        self,
        *,
        erasure_id: str | None = None,
        tool: str | None = None,
        since: date | None = None,
        until: date | None = None,
    ) -> AsyncGenerator[ErasedApproval, None]:
        return self._list(
            ErasedApproval, "/v1/erasures/approvals", erasure_id=erasure_id, tool=tool, since=since, until=until
        )

    async def create_token(
        self, conversation_id: str, access: Literal["read", "use"] = "use", *, ttl_s: float | None = None
    ) -> Token:
        """Creates a short-lived token for this conversation's user. It can read only what that user was shown."""
        path = route("/v1/conversations/{}/tokens", conversation_id)
        return await self._post(Token, path, given(access=access, ttl_s=ttl_s))

    async def send(self, conversation_id: str, text: str | None = None, **options: Unpack[MessageOptions]) -> Accepted:
        """Sends a text, `attachments` or both, or else an `action`, and returns as soon as it is stored."""
        return await self._message(route("/v1/conversations/{}/messages", conversation_id), text, **options)

    async def push(
        self, task: str, external_id: str, text: str | None = None, **options: Unpack[PushOptions]
    ) -> Accepted:
        """Sends to the conversation that has your own id, and creates it on first use."""
        return await self._message("/v1/messages", text, task=task, external_id=external_id, **options)

    async def ask(
        self,
        conversation_id: str,
        text: str | None = None,
        *,
        timeout_s: float = math.inf,
        **options: Unpack[MessageOptions],
    ) -> Turn:
        """Sends and waits. Returns a completed turn, or raises `TurnNotCompleted`."""
        accepted = await self.send(conversation_id, text, **options)
        if accepted.turn_id is None:
            raise TurnNotCompleted("no_turn", "The message is stored, but started no turn, as during a pause.", "")
        turn = await self.wait(accepted.turn_id, timeout_s=timeout_s)
        if turn.error:
            raise TurnNotCompleted(turn.error.code, turn.error.detail, turn.id)
        if turn.status == "cancelled":
            raise TurnNotCompleted("cancelled", "The turn was cancelled before it ended.", turn.id)
        if turn.ended_at is None:
            detail = f"The turn goes on after {timeout_s:g} s. Wait for it, or cancel it."
            raise TurnNotCompleted("timeout", detail, turn.id)
        return turn

    def messages(self, conversation_id: str) -> AsyncGenerator[Message, None]:
        return self._list(Message, route("/v1/conversations/{}/messages", conversation_id))

    async def events(
        self, conversation_id: str, *, after: str | None = None, turn_id: str | None = None
    ) -> AsyncGenerator[Event, None]:
        """Yields each event once, reconnecting as needed. With `turn_id`, yields only that turn's, until it ends."""
        async with aclosing(
            self._session.frames(route("/v1/conversations/{}/events", conversation_id), after)
        ) as frames:
            async for frame in frames:
                event = parse_event(jsontext.loads(frame.data) | {"cursor": frame.id})
                if turn_id in (None, event.turn_id):
                    yield event
                    if turn_id and event.type in TERMINAL_TYPES:
                        return

    async def follow(self, accepted: Accepted) -> AsyncGenerator[Event, None]:
        """The events of the turn that answers a message. There are none if it started no turn."""
        if accepted.turn_id:
            events = self.events(accepted.conversation_id, after=accepted.cursor, turn_id=accepted.turn_id)
            async with aclosing(events):
                async for event in events:
                    yield event

    async def create_schedule(
        self, message: Mapping[str, Any], *, idempotency_key: str | None = None, **options: Unpack[ScheduleOptions]
    ) -> Schedule:
        """`message` is a message's body. Give `conversation_id` or `task`, and `at` or `cron` with `timezone`."""
        return await self._post(Schedule, "/v1/schedules", given(message=message, **options), idempotency_key)

    async def schedule(self, schedule_id: str) -> Schedule:
        return await self._get(Schedule, route("/v1/schedules/{}", schedule_id))

    def schedules(
        self,
        *,
        conversation_id: str | None = None,
        task: str | None = None,
        user_id: str | None = None,
        status: str | None = None,
        has_error: bool | None = None,
    ) -> AsyncGenerator[Schedule, None]:
        filters = given(conversation_id=conversation_id, task=task, user_id=user_id, status=status, has_error=has_error)
        return self._list(Schedule, "/v1/schedules", **filters)

    async def delete_schedule(self, schedule_id: str) -> None:
        await self._session.call("DELETE", route("/v1/schedules/{}", schedule_id))

    async def turn(self, turn_id: str) -> Turn:
        return await self._get(Turn, route("/v1/turns/{}", turn_id))

    def turns(
        self, *, status: str | None = None, conversation_id: str | None = None, rating: str | None = None
    ) -> AsyncGenerator[Turn, None]:
        return self._list(Turn, "/v1/turns", status=status, conversation_id=conversation_id, rating=rating)

    async def wait(self, turn_id: str, *, timeout_s: float = math.inf) -> Turn:
        """Returns the turn once it has ended in any way, or as it stands when the time is up."""
        deadline = time.monotonic() + timeout_s
        while True:
            poll_s = round(max(0, min(deadline - time.monotonic(), LONG_POLL_S)), 3)
            turn = await self._get(Turn, route("/v1/turns/{}", turn_id), wait=poll_s)
            if turn.ended_at or time.monotonic() >= deadline:
                return turn

    async def cancel(self, turn_id: str) -> Turn:
        return await self._post(Turn, route("/v1/turns/{}/cancel", turn_id))

    async def retry(self, turn_id: str) -> Accepted:
        """Answers a failed turn's message again, in a new turn."""
        return await self._post(Accepted, route("/v1/turns/{}/retry", turn_id))

    async def rate(self, turn_id: str, rating: Literal["up", "down"], comment: str | None = None) -> Turn:
        return await self._post(Turn, route("/v1/turns/{}/feedback", turn_id), given(rating=rating, comment=comment))

    async def turn_case(self, turn_id: str) -> dict[str, Any]:
        """The turn as a case for `errandry eval`, which expects what happened."""
        return dict(await self._session.call("GET", route("/v1/turns/{}/case", turn_id)))

    async def approval(self, approval_id: str) -> Approval:
        return await self._get(Approval, route("/v1/approvals/{}", approval_id))

    def approvals(
        self,
        *,
        status: str | None = None,
        conversation_id: str | None = None,
        tool: str | None = None,
        decided_by: str | None = None,
        key_id: str | None = None,
        since: date | None = None,
        until: date | None = None,
    ) -> AsyncGenerator[Approval, None]:
        """`since` and `until` are the first and last day, in UTC, on which the calls were proposed."""
        filters = given(status=status, conversation_id=conversation_id, tool=tool, decided_by=decided_by, key_id=key_id)
        return self._list(Approval, "/v1/approvals", since=since, until=until, **filters)

    async def decide(
        self,
        approval_id: str,
        decision: Literal["approve", "deny"],
        *,
        arguments: Mapping[str, Any] | None = None,
        reason: str | None = None,
        remember: bool | None = None,
        decided_by: str | None = None,
    ) -> Approval:
        """The reply comes in the turn `next_turn_id`. Raises `Conflict` if another decision came first."""
        body = given(decision=decision, arguments=arguments, reason=reason, remember=remember, decided_by=decided_by)
        return await self._post(Approval, route("/v1/approvals/{}/decision", approval_id), body)

    async def post_result(
        self, approval_id: str, result: str, *, status: Literal["succeeded", "failed"] = "succeeded"
    ) -> Approval:
        """Reports the result of a tool that you ran yourself, or of a call whose status is `unknown`."""
        body = {"status": status, "result": result}
        return await self._post(Approval, route("/v1/approvals/{}/result", approval_id), body)

    def drafts(self, conversation_id: str) -> AsyncGenerator[Draft, None]:
        return self._list(Draft, route("/v1/conversations/{}/drafts", conversation_id))

    async def edit_draft(
        self, conversation_id: str, text: str, *, base_version: int, title: str | None = None
    ) -> Draft:
        """Stores the user's own edit, which has no `data`. Raises `Conflict` unless `base_version` is the latest."""
        body = given(base_version=base_version, title=title, text=text)
        return await self._post(Draft, route("/v1/conversations/{}/drafts", conversation_id), body)

    async def restore_draft(self, conversation_id: str, version: int, *, base_version: int | None = None) -> Draft:
        """Copies an earlier version as the next one. Raises `Conflict` if `base_version` is not the latest."""
        path = route("/v1/conversations/{}/drafts/restore", conversation_id)
        return await self._post(Draft, path, given(version=version, base_version=base_version))

    async def upload_file(
        self,
        content: PathOrBytes,
        *,
        name: str | None = None,
        media_type: str | None = None,
        idempotency_key: str | None = None,
    ) -> File:
        """Stores a file for a message's `attachments`. A string is a path, and `name` defaults to its last part."""
        with Content(content) as opened:
            name = name or opened.name
            return _parsed(File, await self._session.post_file("/v1/files", opened, name, media_type, idempotency_key))

    async def file(self, file_id: str) -> File:
        return await self._get(File, route("/v1/files/{}", file_id))

    def file_content(self, file_id: str) -> AsyncGenerator[bytes, None]:
        """Yields its bytes in pieces. Raises `Unreachable` if they are cut off: begin again."""
        return self._session.pieces(route("/v1/files/{}/content", file_id))

    async def delete_file(self, file_id: str) -> None:
        await self._session.call("DELETE", route("/v1/files/{}", file_id))

    def collections(self) -> AsyncGenerator[Collection, None]:
        return self._list(Collection, "/v1/knowledge")

    def documents(self, collection: str) -> AsyncGenerator[Document, None]:
        return self._list(Document, route("/v1/knowledge/{}/documents", collection))

    async def document(self, collection: str, name: str) -> Document:
        return await self._get(Document, route(_DOCUMENT, collection, name))

    def document_content(self, collection: str, name: str) -> AsyncGenerator[bytes, None]:
        """As `file_content`, for the version that is searched."""
        return self._session.pieces(route(f"{_DOCUMENT}/content", collection, name))

    async def put_document(
        self, collection: str, name: str, content: PathOrBytes, *, media_type: str | None = None
    ) -> Document:
        """Adds or replaces a document, and returns before it is read. A string as `content` is a path."""
        path = route(_DOCUMENT, collection, name)
        with Content(content) as opened:
            return _parsed(Document, await self._session.put_file(path, opened, media_type))

    async def wait_document(self, collection: str, name: str, *, timeout_s: float = math.inf) -> Document:
        """Returns the document once it is `ready` or has `failed`, or as it stands when the time is up."""
        deadline, pause_s = time.monotonic() + timeout_s, 0.05
        while True:
            document = await self.document(collection, name)
            if document.status != "processing" or (left_s := deadline - time.monotonic()) <= 0:
                return document
            await self._session.transport.sleep(min(pause_s, left_s))
            pause_s = min(pause_s * 1.5, 2)

    async def delete_document(self, collection: str, name: str) -> None:
        await self._session.call("DELETE", route(_DOCUMENT, collection, name))

    async def search_knowledge(self, collection: str, query: str, *, limit: int | None = None) -> list[Passage]:
        """The passages that a turn would be given, best first."""
        path = route("/v1/knowledge/{}/search", collection)
        return (await self._post(Passages, path, given(query=query, limit=limit))).items

    async def _attachment(self, attachment: Attachment, idempotency_key: str | None) -> Mapping[str, Any]:
        if isinstance(attachment, os.PathLike):
            attachment = await self.upload_file(attachment, idempotency_key=idempotency_key)
        if isinstance(attachment, File):
            return {"file_id": attachment.id}
        if isinstance(attachment, Mapping):
            return attachment
        # A string is not taken for a path: one that was meant as an id may come from a user.
        fix = 'Give a Path, a File, {"file_id": ID} or {"name": NAME, "data": BYTES}.'
        raise ErrandryError("invalid_request", f"An attachment cannot be of type {type(attachment).__name__}. {fix}")

    async def _message(self, path: str, text: str | None, **fields: Any) -> Accepted:
        key = fields.pop("idempotency_key", None)
        # A message that is repeated under its key must name the same uploads, so their keys follow from it.
        fields["attachments"] = [
            await self._attachment(each, key and hashlib.sha256(jsontext.dumps([path, key, place])).hexdigest())
            for place, each in enumerate(fields.get("attachments") or ())
        ] or None
        action = given(name=fields.pop("action", None), **{name: fields.pop(name, None) for name in _ACTION_FIELDS})
        return await self._post(Accepted, path, given(text=text, action=action or None, **fields), key)

    async def _get(self, kind: type[R], path: str, **query: Any) -> R:
        return _parsed(kind, await self._session.call("GET", path, query=query))

    async def _post(self, kind: type[R], path: str, body: Any = None, idempotency_key: str | None = None) -> R:
        return _parsed(kind, await self._session.call("POST", path, body, idempotency_key=idempotency_key))

    async def _list(self, kind: type[R], path: str, **query: Any) -> AsyncGenerator[R, None]:
        while True:
            page = await self._get(Page[Any], path, **query)
            for item in page.items:
                yield _parsed(kind, item)
            if not page.next:
                return
            query["after"] = page.next


def _parsed(kind: type[R], answer: Any) -> R:
    try:
        return kind.model_validate(answer)
    except ValidationError as error:
        raise unexpected_answer(f"The answer is not a {kind.__name__}") from error
