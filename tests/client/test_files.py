"""Both clients' files and knowledge."""

import asyncio
import inspect
import os
import socket
import socketserver
import struct
import threading
import tracemalloc

import pytest

from errandry import AsyncClient, Client, ErrandryError
from errandry.client import InvalidRequest, NotFound, Unreachable
from tests.support import documents
from tests.support.recorder import Answer
from tests.support.scripts import trigger

FILE = {"id": "f", "name": "a", "media_type": "a/b", "size": 1, "status": "uploaded", "created_at": "2030-01-01T00:00Z"}


class Blocking:
    """Lets one test body drive either client."""

    def __init__(self, client, runner):
        self._client, self._runner = client, runner

    def __getattr__(self, name):
        async def collect(items):
            return [item async for item in items]

        def call(*arguments, **options):
            result = getattr(self._client, name)(*arguments, **options)
            if inspect.isgenerator(result):
                return list(result)
            result = collect(result) if inspect.isasyncgen(result) else result
            return self._runner.run(result) if inspect.iscoroutine(result) else result

        return call


@pytest.fixture(params=[Client, AsyncClient])
def connect(request):
    opened = []

    def connect(url, key="key", **options):
        opened.append(Blocking(request.param(url, key, **options), runner))
        return opened[-1]

    with asyncio.Runner() as runner:
        yield connect
        for client in opened:
            client.close()


@pytest.fixture
def client(connect, stack):
    return connect(stack.url, stack.key)


def sparse(path, size):
    path.touch()
    os.truncate(path, size)
    return path


def serving(handle):
    server = socketserver.ThreadingTCPServer(
        ("127.0.0.1", 0), type("Handler", (socketserver.StreamRequestHandler,), {"handle": handle})
    )
    server.url = f"http://127.0.0.1:{server.server_address[1]}"
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    return server


def test_a_file_is_uploaded_read_back_and_deleted(client, tmp_path):
    (path := tmp_path / "reçu 1.pdf").write_bytes(data := os.urandom(1_200_000))
    file = client.upload_file(str(path))
    assert (file.name, file.media_type, file.size) == ("reçu 1.pdf", "application/pdf", len(data))
    assert client.file(file.id) == file
    pieces = client.file_content(file.id)
    assert b"".join(pieces) == data and len(pieces) > 1
    assert client.upload_file(b"", name="b.txt", media_type="text/csv").media_type == "text/csv"
    client.delete_file(file.id)
    with pytest.raises(NotFound):
        client.file_content(file.id)


def test_each_kind_of_attachment_reaches_the_model_and_a_repeat_stores_nothing(stack, client, errand, tmp_path):
    (path := tmp_path / f"{(word := trigger())}.txt").write_text("plums")
    rule = stack.model.on(word, "Read.")
    uploaded, by_id = client.upload_file(b"pears", name="b.txt"), client.upload_file(b"figs", name="c.txt")
    attachments = [path, uploaded, {"file_id": by_id.id}, {"name": "d.txt", "data": b"limes"}]
    options = {"attachments": attachments, "idempotency_key": word, "user": {"vocabulary": ["Zoé"]}}
    accepted = client.push(errand.task, word, word, **options)
    assert client.push(errand.task, word, word, **options) == accepted
    assert client.wait(accepted.turn_id).message == "Read."
    assert all(fruit in rule.requests[0].text for fruit in ("plums", "pears", "figs", "limes"))
    assert len(stack.sql(f"SELECT id FROM files WHERE name = '{path.name}'")) == 1
    assert client.conversation(accepted.conversation_id).user == {"vocabulary": ["Zoé"]}
    assert client.ask(accepted.conversation_id, word, attachments=[path], idempotency_key=word).message == "Read."


@pytest.mark.parametrize("name", ["hr/2030/leave 50% #1?.pdf", "año/{x}+.pdf"])
def test_a_document_is_put_awaited_searched_and_deleted(client, tmp_path, name):
    shelf = trigger().replace(" ", "-")
    (path := tmp_path / "a.pdf").write_bytes(data := documents.pdf("Cover", "Holiday is 27 days"))
    assert client.put_document(shelf, name, path).status == "processing"
    document = client.wait_document(shelf, name)
    assert (document.name, document.status) == (name, "ready")
    assert client.documents(shelf) == [document] == [client.document(shelf, name)]
    assert (shelf, 1) in [(each.name, each.documents) for each in client.collections()]
    assert [(each.document, each.page) for each in client.search_knowledge(shelf, "holiday", limit=1)] == [(name, 2)]
    client.put_document(shelf, name, b"")
    assert client.wait_document(shelf, name).error.code == "file_empty"
    assert b"".join(client.document_content(shelf, name)) == data
    client.delete_document(shelf, name)
    with pytest.raises(NotFound):
        client.wait_document(shelf, name)


def test_the_gateways_413_is_raised_as_such(client, tmp_path):
    path = sparse(tmp_path / "large", 51_000_000)
    for send in (lambda: client.upload_file(path), lambda: client.put_document("large", "a", path)):
        with pytest.raises(InvalidRequest) as raised:
            send()
        assert (raised.value.status, raised.value.code) == (413, "file_too_large")


def test_a_413_from_a_proxy_that_then_hangs_up_is_not_retried(connect, tmp_path):
    tries = []

    def refuse(handler):
        tries.append(handler.rfile.readline())
        handler.wfile.write(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        handler.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        handler.request.close()

    path = sparse(tmp_path / "large", 30_000_000)
    with serving(refuse) as server:
        client = connect(server.url, retry_s=1)
        for send in (
            lambda: client.upload_file(path),
            lambda: client.put_document("c", "a", path),
            lambda: client.send("c", attachments=[{"name": "a", "data": path.read_bytes()}]),
        ):
            with pytest.raises(InvalidRequest, match="too large"):
                send()
        server.shutdown()
    assert len(tries) == 3


def test_a_path_is_never_held_whole(client, tmp_path):
    path = sparse(tmp_path / "large", 20_000_000)
    client.upload_file(b"It loads what the first call needs.")
    tracemalloc.start()
    try:
        file = client.upload_file(path)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
    client.delete_file(file.id)


def test_each_try_sends_the_whole_file_under_one_key(connect, recorder, tmp_path):
    (path := tmp_path / "a").write_bytes(data := os.urandom(200_000))
    client = connect(recorder.url)
    recorder.on("/v1/files", Answer(hang_up=True), Answer("", 503), Answer(FILE, 201))
    client.upload_file(path)
    assert [data in request.body for request in recorder.requests] == [True] * 3
    assert len({request.headers["idempotency-key"] for request in recorder.requests}) == 1
    recorder.on(put := "/v1/knowledge/c/documents/a", Answer(hang_up=True), Answer("", 422))
    with pytest.raises(InvalidRequest):
        client.put_document("c", "a", path)
    assert [request.body for request in recorder.at(put)] == [data, data]


@pytest.mark.parametrize("size", [10, 300_000])
def test_a_file_that_changes_between_tries_is_named(connect, recorder, tmp_path, size):
    path = sparse(tmp_path / "growing", 200_000)
    recorder.on("/v1/files", lambda _: sparse(path, size) and Answer("", 503))
    with pytest.raises(ErrandryError, match="growing changed"):
        connect(recorder.url).upload_file(path)


def test_a_download_that_is_cut_off_raises(connect):
    def cut(handler):
        while handler.rfile.readline().strip():
            pass
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nhalf")

    with serving(cut) as server:
        with pytest.raises(Unreachable, match="cut off"):
            connect(server.url).file_content("f")
        server.shutdown()


def test_what_is_no_file_is_refused_before_anything_is_sent(connect, recorder, tmp_path):
    client = connect(recorder.url)
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path, tmp_path / "missing", tmp_path / "pipe", "a\0b"):
        with pytest.raises(ErrandryError, match="Give the path of a file"):
            client.upload_file(path)
    with pytest.raises(ErrandryError, match="Give a Path"):
        client.send("c", attachments=[__file__])
    assert not recorder.requests
