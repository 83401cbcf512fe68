import asyncio
import base64
import json
import socket
import threading
from urllib.parse import parse_qsl, quote, unquote

import pytest
from standardwebhooks import Webhook

from tests.support.recorder import Answer

METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
ORDER = {
    "type": "object",
    "properties": {"id": {"type": ["string", "integer"]}, "tag": {}, "note": {}, "key": {}},
    "required": ["id"],
}


async def test_arguments_are_the_body_and_the_body_is_the_result(bench, recorder):
    bench.declare(url=recorder.on("/reserve", Answer("Table 4, à 20 h")))
    outcome = await bench.run(seats=2, name="Zoë")
    assert (outcome.status, outcome.result) == ("succeeded", "Table 4, à 20 h")
    [request] = recorder.requests
    assert (request.method, request.json) == ("POST", {"seats": 2, "name": "Zoë"})
    assert request.headers["idempotency-key"] == "approval-1"
    assert request.headers["content-type"] == "application/json"


@pytest.mark.parametrize("method", METHODS)
async def test_path_query_and_body(bench, recorder, method):
    bench.declare(url=recorder.url + "/orders/{id}/lines?v=2", method=method, query=["tag"], parameters=ORDER)
    await bench.run(id=7, tag=["a&b=c", True, None], note="x y+z")
    [request] = recorder.requests
    assert (request.method, request.path) == (method, "/orders/7/lines")
    query = [("v", "2"), ("tag", "a&b=c"), ("tag", "true")]
    if method in ("GET", "DELETE"):
        assert (parse_qsl(request.query), request.body) == ([*query, ("note", "x y+z")], b"")
    else:
        assert (parse_qsl(request.query), request.json) == (query, {"note": "x y+z"})


async def test_an_argument_stays_inside_its_path_segment(bench, recorder, monkeypatch):
    monkeypatch.setenv("TOKEN", "must not be expanded")
    schema = ORDER | {"required": ["id", "tag"]}
    bench.declare(url=recorder.url + "/orders/{id}/{tag}", parameters=schema)
    for value in ["a?b=1", "a#b", "@x", "%2e%2e", "%2F", "${TOKEN}", "{tag}", "%7Btag%7D", "é ü", "a..b"]:
        assert (await bench.run(id=value, tag="t")).status == "succeeded"
        request = recorder.requests.pop()
        assert [unquote(part) for part in request.path.split("/")] == ["", "orders", value, "t"]
        assert request.query == ""
    for value in ["", ".", "..", "..;", "../admin", "a/b", "..\\admin", "a\r\nX-Admin: 1"]:
        assert (await bench.run(id=value, tag="t")).status == "failed"
    assert recorder.requests == []


async def test_an_argument_cannot_add_a_header_or_override_the_query(bench, recorder):
    bench.declare(url=recorder.url + "/orders?key=fixed", method="GET", parameters=ORDER)
    assert (await bench.run(id="1", key="mine")).status == "failed"
    assert (await bench.run(id="1", _method="DELETE")).status == "failed"
    assert (await bench.run(id=[])).status == "failed"
    assert recorder.requests == []
    await bench.run(id="1 HTTP/1.1\r\nX-Admin: 1")
    assert "x-admin" not in recorder.requests[0].headers


async def test_secrets_are_sent_and_never_shown(bench, recorder, monkeypatch, caplog):
    secret = 'k3y/"+&é-0123'
    monkeypatch.setenv("TOKEN", secret + "\n")
    monkeypatch.setenv("SHOP", recorder.url)
    echo = f"{secret} {json.dumps(secret)} {quote(secret, safe='')}"
    recorder.on("/x", Answer(echo, 401), lambda request: Answer(request.query), Answer(hang_up=True))
    bench.declare(url="${SHOP}/x?key=${TOKEN}", headers={"Authorization": "Bearer ${TOKEN}"})

    outcomes = [await bench.run() for _ in range(3)]
    assert outcomes[0].result == 'Refused with HTTP 401. [secret] "[secret]" [secret]'
    assert recorder.requests[0].headers["authorization"].encode("latin-1").decode() == f"Bearer {secret}"
    assert parse_qsl(recorder.requests[0].query) == [("key", secret)]
    assert "0123" not in f"{outcomes} {bench.toolbox.problems} {caplog.text}"
    assert "k3y" not in str(bench.toolbox.specs)


@pytest.mark.parametrize("value", [None, "", "two\nlines"])
async def test_a_missing_secret_is_named_and_nothing_is_sent(bench, recorder, monkeypatch, value):
    if value is not None:
        monkeypatch.setenv("SHOP_TOKEN", value)
    bench.declare(url=recorder.url, headers={"Authorization": "${SHOP_TOKEN}"})
    outcome = await bench.run()
    assert outcome.status == "failed"
    assert "SHOP_TOKEN" in outcome.result
    assert "SHOP_TOKEN" in bench.toolbox.problems[0]
    assert recorder.requests == []


async def test_a_signed_request_verifies_with_the_standard_library(bench, recorder, monkeypatch):
    secret = "whsec_" + base64.b64encode(b"s" * 24).decode()
    monkeypatch.setenv("SIGNING", secret)
    bench.declare(url=recorder.url, signing_secret="${SIGNING}")
    await bench.run(name="Zoë")
    [request] = recorder.requests
    assert Webhook(secret).verify(request.body, request.headers) == {"name": "Zoë"}
    assert request.headers["webhook-id"] == "approval-1"

    monkeypatch.setenv("SIGNING", "whsec_a")
    assert "not a signing secret" in (await bench.run()).result


@pytest.mark.parametrize(
    ("code", "status"),
    [
        (201, "succeeded"),
        *((code, "failed") for code in (404, 409, 429)),
        *((code, "unknown") for code in (303, 307, 408, 499, 503)),
    ],
)
async def test_the_status_code_decides_and_no_redirect_is_followed(bench, recorder, code, status):
    bench.declare(url=recorder.on("/x", Answer("the reason", code, {"Location": "/elsewhere"})), idempotent=True)
    outcome = await bench.run()
    assert outcome.status == status
    assert "the reason" in outcome.result
    assert [request.path for request in recorder.requests] == ["/x"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("answer", [Answer(hang_up=True), Answer("half", headers={"Content-Length": "99"})])
async def test_a_broken_connection_is_unknown_and_never_sent_again(bench, recorder, method, answer):
    bench.declare(url=recorder.on("/x", answer, Answer()), method=method)
    assert (await bench.run()).status == "unknown"
    assert len(recorder.requests) == 1


async def test_a_time_out_is_unknown_only_once_the_request_could_have_left(bench, recorder):
    bench.declare("slow", url=recorder.on("/x", Answer(gate=threading.Event())), timeout_s=0.3)
    with socket.create_server(("127.0.0.1", 0)) as mute, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        bench.declare("no_handshake", url=f"https://127.0.0.1:{mute.getsockname()[1]}/", timeout_s=0.3)
        bench.declare("refused", url=f"http://127.0.0.1:{closed.getsockname()[1]}/")
        await bench.open()
        outcomes = await asyncio.gather(bench.run("slow"), bench.run("no_handshake"), bench.run("refused"))
    assert [outcome.status for outcome in outcomes] == ["unknown", "failed", "failed"]
    assert "0.3 s" in outcomes[0].result
    assert "refused" in outcomes[2].result


async def test_no_connection_or_cookie_is_carried_to_the_next_call(bench):
    heads = []

    async def offer_keep_alive_then_drop(reader, writer):
        heads.append(await reader.readuntil(b"{}"))
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: keep-alive\r\nSet-Cookie: s=1\r\n\r\nok")
        await reader.read(1)
        writer.close()

    async with await asyncio.start_server(offer_keep_alive_then_drop, "127.0.0.1", 0) as server:
        bench.declare(url=f"http://localhost:{server.sockets[0].getsockname()[1]}/")
        assert [(await bench.run()).status for _ in range(3)] == ["succeeded"] * 3
    assert b"cookie" not in b"".join(heads).lower()


@pytest.mark.parametrize(
    ("body", "charset", "result"),
    [
        (b"caf\xe9", "iso-8859-1", "café"),
        ("café".encode("utf-16"), "utf-8", "café"),
        (b"\xef\xbb\xbfa\x00\xff", "utf-8", "a\ufffd\ufffd"),
        (b"ok", "no-such-charset", "ok"),
        (b"ok", "zlib", "ok"),
        (b"5 \x80", "iso-8859-1", "5 €"),
        ("<meta charset=koi8-r>café".encode(), "", "<meta charset=koi8-r>café"),
        ("café ".encode() + b"\xa9 2030", "", "café \ufffd 2030"),
    ],
)
async def test_any_body_becomes_storable_text(bench, recorder, body, charset, result):
    bench.declare(url=recorder.on("/x", Answer(body, headers={"Content-Type": f"text/plain; charset={charset}"})))
    assert (await bench.run()).result == result


async def test_an_endless_body_is_cut(bench):
    async def pour(reader, writer):
        await reader.readuntil(b"{}")
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n" + b"x" * 1_000_000)
        await asyncio.gather(reader.read(), return_exceptions=True)
        writer.close()

    async with await asyncio.start_server(pour, "127.0.0.1", 0) as server:
        bench.declare(url=f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/")
        await bench.open(max_output_chars=100)
        outcome = await bench.run()
    assert (outcome.status, len(outcome.result)) == ("succeeded", 100)


async def test_xml_is_read_in_the_encoding_that_it_declares(bench, recorder):
    xml = '<?xml version="1.0" encoding="iso-8859-1"?><name>Zoë</name>'
    bench.declare(url=recorder.on("/x", Answer(xml.encode("latin-1"), headers={"Content-Type": "text/xml"})))
    assert (await bench.run()).result == xml
