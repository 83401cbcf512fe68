"""The client against a server that answers badly. Nothing here needs a gateway."""

import asyncio
import inspect
import json
import pickle
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from itertools import islice

import pytest

import errandry
from errandry import AsyncClient, Client, ErrandryError
from errandry.client import ApiError, Conflict, InvalidRequest, NotAllowed, NotFound, RateLimited, Unreachable
from errandry.client.transports import BlockingTransport
from errandry.events import Event, MessageDelta
from tests.support.recorder import Answer

ACCEPTED = {"conversation_id": "c", "turn_id": "t", "cursor": "0"}
MESSAGES = "/v1/conversations/c/messages"
EVENTS = "/v1/conversations/c/events"


@pytest.fixture
def client(recorder):
    with Client(recorder.url, "key") as client:
        yield client


@pytest.fixture
def pauses(monkeypatch):
    """Records the blocking client's sleeps, and skips them."""
    asked = []

    async def sleep(_, seconds):
        asked.append(seconds)

    monkeypatch.setattr(BlockingTransport, "sleep", sleep)
    return asked


def problem(status, code="some_code", **headers):
    return Answer({"status": status, "code": code, "detail": "Why.", "more": 1}, status, headers)


def stream(*frames):
    return Answer("".join(frames), headers={"Content-Type": "text/event-stream"})


def delta(cursor, text, end="\n"):
    data = {"type": "message.delta", "conversation_id": "c", "turn_id": "t", "attempt": 1, "stream": 1, "index": 1}
    return f"id: {cursor}{end}data: {json.dumps(data | {'text': text}, ensure_ascii=False)}{end}{end}"


def test_importing_the_client_loads_no_server_code():
    code = "import sys; from errandry import Client, AsyncClient; print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )
    whole = ("errandry.client", "errandry.resources.")
    ours = {name for name in loaded if name.startswith("errandry") and not name.startswith(whole)}
    light = ["errors", "events", "resources", "formats", "formats.addresses", "formats.jsontext", "formats.text"]
    light += ["formats.json_limits", "runtime", "runtime.proxies"]
    assert ours == {"errandry", *(f"errandry.{name}" for name in light)}
    assert not loaded & {"fastapi", "celery", "sqlalchemy", "psycopg", "redis", "openai", "jinja2", "rich", "click"}


def test_every_lazy_export_is_declared_for_type_checkers():
    assert set(errandry.__all__) == set(errandry._MODULES)  # noqa: SLF001
    source = inspect.getsource(errandry).split("if TYPE_CHECKING:")[1].split("__version__")[0]
    assert set(errandry.__all__) <= set(source.replace(",", " ").split())


def test_both_clients_have_the_same_methods():
    def signatures(kind):
        return {name: inspect.signature(method) for name, method in vars(kind).items() if not name.startswith("_")}

    assert signatures(Client) == signatures(AsyncClient)


def test_a_post_keeps_one_idempotency_key_through_its_tries(recorder, client, pauses):
    recorder.on(MESSAGES, Answer(hang_up=True), Answer("<html>", 502), problem(503), Answer(ACCEPTED | {"new": 1}, 202))
    assert client.send("c", "hello").turn_id == "t"
    client.send("c", "hello")
    client.send("c", "hello", idempotency_key="mine")
    keys = [request.headers["idempotency-key"] for request in recorder.requests]
    assert len(set(keys[:4])) == 1
    assert keys[4] != keys[0]
    assert keys[5] == "mine"
    assert all(request.json == {"text": "hello"} for request in recorder.requests)


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_obeyed(recorder, client, pauses, as_date):
    asked = format_datetime(datetime.now(UTC) + timedelta(seconds=25), usegmt=True) if as_date else "25"
    recorder.on(MESSAGES, problem(429, **{"Retry-After": asked}), Answer(ACCEPTED, 202))
    client.send("c", "hello")
    assert 10 < pauses[0] < 26


def test_a_retry_after_beyond_the_retry_limit_is_raised_at_once(recorder, client, pauses):
    recorder.on(MESSAGES, problem(429, "token_budget_spent", **{"Retry-After": "3600"}))
    with pytest.raises(RateLimited) as raised:
        client.send("c", "hello")
    assert (raised.value.code, raised.value.retry_after, pauses) == ("token_budget_spent", 3600, [])


@pytest.mark.parametrize(
    ("status", "kind"),
    [(401, NotAllowed), (404, NotFound), (409, Conflict), (422, InvalidRequest), (418, ApiError), (500, ApiError)],
)
def test_a_refusal_is_typed_and_not_repeated(recorder, client, status, kind):
    recorder.on(MESSAGES, problem(status))
    with pytest.raises(ErrandryError) as raised:
        client.send("c", "hello")
    error = pickle.loads(pickle.dumps(raised.value))
    assert (type(error), error.status, error.code, error.problem["more"]) == (kind, status, "some_code", 1)
    assert len(recorder.requests) == 1


@pytest.mark.parametrize(
    "answer",
    [
        Answer("<html>", 404),
        Answer({"detail": [1]}, 400),
        Answer("", 302, {"Location": "/elsewhere"}),
        Answer("<html>", headers={"Content-Type": "text/html"}),
        Answer("ok"),
        Answer({"some": "other service"}),
    ],
)
def test_a_server_that_is_no_gateway_is_named_as_such(recorder, client, answer):
    recorder.on("/v1/status", answer)
    recorder.on("/v1/tasks", answer)
    recorder.on(EVENTS, answer)
    for call in (client.status, lambda: next(client.tasks()), lambda: next(client.events("c"))):
        with pytest.raises(ErrandryError) as raised:
            call()
        assert raised.value.code == "unexpected_answer"


def test_a_gateway_that_is_down_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        with Client(url, "key", retry_s=0.2) as client, pytest.raises(Unreachable, match=url):
            client.status()


def test_a_delete_whose_answer_was_lost_is_not_reported_missing(recorder, client, pauses):
    recorder.on("/v1/conversations/c", Answer(hang_up=True), problem(404))
    client.delete_conversation("c")
    with pytest.raises(NotFound):
        client.delete_conversation("c")


def test_an_id_stays_one_segment_of_the_path(recorder, client):
    for name in ("..", "a/b?c#d"):
        client.delete_conversation(name)
    assert [request.path for request in recorder.requests] == [
        "/v1/conversations/%2E%2E",
        "/v1/conversations/a%2Fb%3Fc%23d",
    ]
    with pytest.raises(ErrandryError, match="empty id"):
        client.delete_conversation("")


@pytest.mark.parametrize(
    ("url", "key", "code"),
    [
        ("", "key", "invalid_url"),
        ("gateway.invalid:8400", "key", "invalid_url"),
        ("http://user:secret@gateway.invalid", "key", "invalid_url"),
        ("http://gateway.invalid", " ", "missing_api_key"),
        ("http://gateway.invalid", "secret\nX: y", "invalid_api_key"),
    ],
)
def test_bad_settings_are_refused_without_being_echoed(url, key, code):
    with pytest.raises(ErrandryError) as raised:
        Client(url, key)
    assert raised.value.code == code
    assert "secret" not in raised.value.detail


def test_the_address_comes_from_the_environment_and_loopback_skips_the_proxy(recorder, monkeypatch):
    monkeypatch.setenv("ERRANDRY_URL", f"{recorder.url}/prefix/")
    monkeypatch.setenv("ERRANDRY_API_KEY", "from-env\n")
    monkeypatch.setenv("http_proxy", recorder.url)
    monkeypatch.setenv("no_proxy", "")
    with Client() as client:
        assert client.request("GET", "/v1/key") == "ok"
    [request] = recorder.requests
    assert (request.path, request.headers["authorization"]) == ("/prefix/v1/key", "Bearer from-env")


async def test_streams_keep_text_whole_and_resume_after_the_last_whole_frame(recorder):
    odd = "a\u2028b\u2029c\x85d"
    unknown = 'id: 3\ndata: {"type": "from.the.future", "conversation_id": "c", "turn_id": null, "size": 9}\n\n'
    answers = stream(": ping\n\n", delta(1, odd), delta(2, "é", "\r\n"), delta(9, "cut")[:-1]), stream(unknown)

    def blocking():
        with Client(recorder.url, "key") as client:
            return list(islice(client.events("c", after="0"), 3))

    async def awaiting():
        async with AsyncClient(recorder.url, "key") as client:
            events = client.events("c", after="0")
            read = [await anext(events) for _ in range(3)]
            await events.aclose()
            return read

    for read in (lambda: asyncio.to_thread(blocking), awaiting):
        recorder.on(EVENTS, *answers)
        first, second, third = await read()
        assert (type(first), first.text, second.text, second.cursor) == (MessageDelta, odd, "é", "2")
        assert (type(third), third.type, third.size) == (Event, "from.the.future", 9)
        assert [request.query for request in recorder.requests[-2:]] == ["after=0", "after=2"]


def test_a_stream_that_only_ever_closes_is_given_up(recorder):
    recorder.on(EVENTS, stream())
    with Client(recorder.url, "key", retry_s=0.2) as client, pytest.raises(Unreachable):
        next(client.events("c"))


async def test_the_blocking_client_works_inside_a_running_loop(recorder, client):
    recorder.on(EVENTS, stream(delta(1, "as in a notebook")))
    assert next(client.events("c")).text == "as in a notebook"
