"""The routes, and the protocol's JSON."""

import time
import uuid
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import aclosing
from typing import Any

from fastapi import APIRouter, Request, Response

from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.jsontext import Json
from errandry.resources import Usage
from errandry.store import Refused, catalog, conversations
from errandry.store.addressing import ServedTask
from errandry_services.gateway.callers import Caller, Participant
from errandry_services.gateway.chat_completions.completion import Completion
from errandry_services.gateway.chat_completions.data import check_format
from errandry_services.gateway.chat_completions.errors import RESPONSES, error_body, error_response
from errandry_services.gateway.chat_completions.history import History
from errandry_services.gateway.chat_completions.request import BadParameter, CompletionRequest
from errandry_services.gateway.chat_completions.side_requests import is_side_request, side_reply
from errandry_services.gateway.chat_completions.start import CONVERSATION_HEADER, chat_of, start
from errandry_services.gateway.operations.conversations import current_task
from errandry_services.gateway.problems import refusal_of
from errandry_services.gateway.routing import ApiRoute, answer
from errandry_services.gateway.sse import HEARTBEAT, EventStream, data_line, until_disconnect


class OpenAiRoute(ApiRoute):
    answers_resources = False

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        call_route = super().get_route_handler()

        async def handle(request: Request) -> Response:
            request.scope["refuse"] = error_response
            return await call_route(request)

        return handle


router = APIRouter(prefix="/v1", tags=["openai"], route_class=OpenAiRoute, responses=RESPONSES)


@router.get("/models", response_model=dict[str, Any])
async def list_models(caller: Participant) -> Response:
    """The tasks in service, as OpenAI's list of models. A token gets its conversation's."""
    return answer({"object": "list", "data": await _models(caller)})


@router.get("/models/{model}", response_model=dict[str, Any])
async def get_model(caller: Participant, model: str) -> Response:
    """One entry of that list."""
    if found := [each for each in await _models(caller) if each["id"] == model]:
        return answer(found[0])
    raise Refused("model_not_found")


@router.post(
    "/chat/completions", response_model=dict[str, Any], responses={200: {"content": {"text/event-stream": {}}}}
)
async def complete_chat(caller: Participant, request: Request, body: CompletionRequest) -> Response:
    """OpenAI's chat completion, streamed or not, with a task as `model`. Refusals have OpenAI's shape."""
    body.check_parameters()
    served, chat = await _served(caller, body.model), chat_of(caller, body, request.headers)
    history = History(caller.tenant, chat, body)
    if request.headers.get("X-Side-Request") or await is_side_request(caller, chat, body, history):
        return _side_answer(body, side_reply(served.task, body, history))
    if body.data_schema is not None:
        check_format(served.task, body.data_schema)
    is_retry = request.headers.get("X-Stainless-Retry-Count", "0") != "0"
    # A key tells a retry from a new request exactly, so the guess is not needed.
    accepted = await start(
        caller, served, chat, body, history, is_retry and not caller.idempotency, request.is_disconnected
    )
    completion = Completion(caller, accepted, history.begun_reply, body.data_schema)
    pieces = completion.pieces(is_live=bool(body.stream), is_retry=is_retry or bool(caller.idempotency))
    head = _head(body, completion.id, completion.created_at.timestamp())
    if body.stream:
        response: Response = EventStream(_frames(head, body, pieces, completion))
    else:
        text = await until_disconnect(request.receive, _joined(pieces))
        response = _whole(head, text or "", completion)
    response.headers[CONVERSATION_HEADER] = completion.conversation_id
    return response


async def _own_task(caller: Caller) -> str | None:
    """A token's. Its user is told of no other."""
    own = caller.principal.conversation_id
    return await conversations.read(caller.gateway.db, caller.tenant, own, "to_json(task)") if own else None


async def _models(caller: Caller) -> list[Json]:
    only = await _own_task(caller)
    return [
        {"id": name, "object": "model", "created": created, "owned_by": "errandry"}
        for name, created in (await catalog.publication_times(caller.gateway.db, caller.tenant)).items()
        if only in (None, name)
    ]


async def _served(caller: Caller, name: str) -> ServedTask:
    cause = "This token's conversation runs another task."
    try:
        if await _own_task(caller) in (None, name):
            return await current_task(caller, name, hint="")
    except ErrandryError as error:
        if error.code != "task_not_found":
            raise
        cause = "It is not in service." if caller.principal.is_token else error.detail
    raise BadParameter("model_not_found", "model", f"{cause} GET /v1/models lists the models.")


def _side_answer(body: CompletionRequest, text: str) -> Response:
    async def pieces() -> AsyncGenerator[str, None]:
        yield text

    head = _head(body, str(uuid.uuid4()), time.time())
    return EventStream(_frames(head, body, pieces(), None)) if body.stream else _whole(head, text, None)


def _head(body: CompletionRequest, request_id: str, created: float) -> Json:
    kind = "chat.completion.chunk" if body.stream else "chat.completion"
    return {"id": f"chatcmpl-{request_id}", "object": kind, "created": int(created), "model": body.model}


async def _joined(pieces: AsyncGenerator[str, None]) -> str:
    async with aclosing(pieces):
        return "".join([piece async for piece in pieces])


def _whole(head: Json, text: str, completion: Completion | None) -> Response:
    message = {"role": "assistant", "content": None, "refusal": None, _field(completion): text}
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}
    return answer(head | {"choices": [choice], "usage": _usage(completion)} | _ids(completion))


async def _frames(
    head: Json, body: CompletionRequest, pieces: AsyncGenerator[str, None], completion: Completion | None
) -> AsyncGenerator[bytes, None]:
    """A reply that breaks ends with an error, and with no `finish_reason`."""
    has_usage = bool(body.stream_options and body.stream_options.include_usage)
    head = head | ({"usage": None} if has_usage else {})

    def chunk(delta: Json, finish_reason: str | None = None, **more: Any) -> bytes:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        return data_line(jsontext.dumps(head | {"choices": [choice]} | more))

    async with aclosing(pieces):
        yield chunk({"role": "assistant", "content": "" if body.data_schema is None else None})
        try:
            async for piece in pieces:
                yield chunk({_field(completion): piece}) if piece else HEARTBEAT
        except (ErrandryError, Refused) as error:
            yield data_line(jsontext.dumps(error_body(refusal_of(error))))
            return
    usage = data_line(jsontext.dumps(head | {"choices": [], "usage": _usage(completion)})) if has_usage else b""
    yield chunk({}, "stop", **_ids(completion)) + usage + data_line(b"[DONE]")


def _field(completion: Completion | None) -> str:
    return "refusal" if completion and completion.is_refusal else "content"


def _usage(completion: Completion | None) -> Json:
    turns: list[Usage] = completion.run.usage if completion else []
    read, written = sum(each.input_tokens for each in turns), sum(each.output_tokens for each in turns)
    details = {"cached_tokens": sum(each.cached_input_tokens for each in turns)}
    totals = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    return totals | {"prompt_tokens_details": details}


def _ids(completion: Completion | None) -> Json:
    if not completion:
        return {}
    ids = {"conversation_id": completion.conversation_id, "turn_id": completion.turn_id}
    return {"errandry": ids | {"approval_id": completion.approval_id}}
