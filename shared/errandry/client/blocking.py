"""`Client`: the methods of `AsyncClient`, with the same signatures, for code that has no event loop."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from functools import wraps
from typing import Concatenate, ParamSpec, Self, TypeVar, cast

from errandry.client.asynchronous import AsyncClient
from errandry.client.transports import BlockingTransport

P = ParamSpec("P")
T = TypeVar("T")


class _Operations(AsyncClient):
    _transport = BlockingTransport


def _finish(step: Awaitable[T]) -> T:
    try:
        next(step.__await__())
    except StopIteration as end:
        return cast(T, end.value)
    raise RuntimeError("An operation awaited something other than its transport.")


def _call(method: Callable[Concatenate[AsyncClient, P], Awaitable[T]]) -> Callable[Concatenate["Client", P], T]:
    @wraps(method)
    def call(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return _finish(method(self._operations, *args, **kwargs))

    return call


def _iteration(
    method: Callable[Concatenate[AsyncClient, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate["Client", P], Generator[T, None, None]]:
    @wraps(method)
    def iterate(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        items = method(self._operations, *args, **kwargs)
        try:
            while True:
                yield _finish(anext(items))
        except StopAsyncIteration:
            return
        finally:
            _finish(items.aclose())

    return iterate


class Client:
    """`url` and `api_key` default to ERRANDRY_URL and ERRANDRY_API_KEY. Threads may share one client.

    A request is retried for up to `retry_s` seconds after a broken connection, a 429, 502, 503 or 504.
    """

    def __init__(self, url: str | None = None, api_key: str | None = None, *, retry_s: float = 30) -> None:
        self._operations = _Operations(url, api_key, retry_s=retry_s)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    close = _call(AsyncClient.close)
    request = _call(AsyncClient.request)
    status = _call(AsyncClient.status)
    task = _call(AsyncClient.task)
    tasks = _iteration(AsyncClient.tasks)
    push_tasks = _call(AsyncClient.push_tasks)
    task_versions = _iteration(AsyncClient.task_versions)
    rollback_task = _call(AsyncClient.rollback_task)

    create_conversation = _call(AsyncClient.create_conversation)
    conversation = _call(AsyncClient.conversation)
    conversations = _iteration(AsyncClient.conversations)
    conversation_task = _call(AsyncClient.conversation_task)
    update_conversation = _call(AsyncClient.update_conversation)
    delete_conversation = _call(AsyncClient.delete_conversation)
    create_token = _call(AsyncClient.create_token)

    thread = _call(AsyncClient.thread)
    threads = _iteration(AsyncClient.threads)
    mark_thread_done = _call(AsyncClient.mark_thread_done)

    export_user = _iteration(AsyncClient.export_user)
    delete_user = _call(AsyncClient.delete_user)
    erasures = _iteration(AsyncClient.erasures)
    erased_approvals = _iteration(AsyncClient.erased_approvals)

    send = _call(AsyncClient.send)
    push = _call(AsyncClient.push)
    ask = _call(AsyncClient.ask)
    messages = _iteration(AsyncClient.messages)
    events = _iteration(AsyncClient.events)
    follow = _iteration(AsyncClient.follow)

    upload_file = _call(AsyncClient.upload_file)
    file = _call(AsyncClient.file)
    file_content = _iteration(AsyncClient.file_content)
    delete_file = _call(AsyncClient.delete_file)

    collections = _iteration(AsyncClient.collections)
    documents = _iteration(AsyncClient.documents)
    document = _call(AsyncClient.document)
    document_content = _iteration(AsyncClient.document_content)
    put_document = _call(AsyncClient.put_document)
    wait_document = _call(AsyncClient.wait_document)
    delete_document = _call(AsyncClient.delete_document)
    search_knowledge = _call(AsyncClient.search_knowledge)

    create_schedule = _call(AsyncClient.create_schedule)
    schedule = _call(AsyncClient.schedule)
    schedules = _iteration(AsyncClient.schedules)
    delete_schedule = _call(AsyncClient.delete_schedule)

    turn = _call(AsyncClient.turn)
    turns = _iteration(AsyncClient.turns)
    wait = _call(AsyncClient.wait)
    cancel = _call(AsyncClient.cancel)
    retry = _call(AsyncClient.retry)
    rate = _call(AsyncClient.rate)
    turn_case = _call(AsyncClient.turn_case)

    approval = _call(AsyncClient.approval)
    approvals = _iteration(AsyncClient.approvals)
    decide = _call(AsyncClient.decide)
    post_result = _call(AsyncClient.post_result)

    drafts = _iteration(AsyncClient.drafts)
    edit_draft = _call(AsyncClient.edit_draft)
    restore_draft = _call(AsyncClient.restore_draft)
