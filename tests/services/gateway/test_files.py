"""Uploading, reading and deleting files."""

import base64
import hashlib
import json
import os

import psutil
import pytest

from tests.support.api import Api
from tests.support.attachments import inline, upload
from tests.support.scripts import trigger
from tests.support.tenants import add_tenant
from tests.support.waiting import wait_until

BOUNDARY = {"Content-Type": "multipart/form-data; boundary=B"}


def form(*parts, end=b"--B--\r\n"):
    head = b"--B\r\nContent-Disposition: form-data; %b\r\n\r\n%b\r\n"
    return b"".join(head % part for part in parts) + end


def token_for(stack, conversation, access="use"):
    return Api(stack.url, stack.post(f"/v1/conversations/{conversation}/tokens", {"access": access})["token"])


def stored_bytes(stack, tenant):
    counted = stack.sql("SELECT sum(count) AS n FROM counters WHERE name = 'file_bytes' AND label = %s", tenant)[0]["n"]
    chunks = "SELECT sum(length(data)) AS n FROM file_chunks JOIN files ON id = file_id WHERE tenant = %s"
    assert (counted or 0) == (stack.sql(chunks, tenant)[0]["n"] or 0)
    return counted or 0


def test_a_large_file_goes_in_and_out_whole_and_is_never_held(stack):
    api, data, gateway = add_tenant(stack), os.urandom(48_000_000), psutil.Process(stack["gateway"].pid)
    upload(api, "warm.bin", data[:2_000_000])
    peak = before = gateway.memory_info().rss

    def pieces():
        nonlocal peak
        body = form((b'name="file"; filename="big.bin"', data))
        for start in range(0, len(body), 1_000_000):
            peak = max(peak, gateway.memory_info().rss)
            yield body[start : start + 1_000_000]

    file = api.http.post("/v1/files", content=pieces(), headers=BOUNDARY).json()
    assert (file["name"], file["size"], file["status"]) == ("big.bin", len(data), "uploaded")
    digest = hashlib.sha256()
    with api.http.stream("GET", f"/v1/files/{file['id']}/content") as response:
        for piece in response.iter_bytes():
            digest.update(piece)
            peak = max(peak, gateway.memory_info().rss)
    assert digest.digest() == hashlib.sha256(data).digest()
    assert peak - before < len(data) / 2
    assert api.http.delete(f"/v1/files/{file['id']}").status_code == 204
    assert api.http.get(f"/v1/files/{file['id']}").json()["code"] == "file_not_found"
    assert stored_bytes(stack, api.tenant) == 2_000_000


@pytest.mark.parametrize(
    ("declared", "served"),
    [
        ("text/html", "application/octet-stream"),
        ("image/svg+xml", "application/octet-stream"),
        ("text/javascript", "application/octet-stream"),
        ("application/xhtml+xml", "application/octet-stream"),
        ("image/png", "image/png"),
    ],
)
def test_a_browser_runs_no_file(stack, declared, served):
    file = upload(stack, "C:\\mine\\Über \u202e;a.html", b"<script>alert(1)</script>", declared)
    assert (file["name"], file["media_type"]) == ("Über ;a.html", declared)
    headers = stack.http.get(f"/v1/files/{file['id']}/content").headers
    assert (headers["content-type"], headers["x-content-type-options"]) == (served, "nosniff")
    assert headers["content-disposition"] == "attachment; filename*=UTF-8''%C3%9Cber%20%3Ba.html"
    assert headers["content-security-policy"].startswith("sandbox")


FILE = (b'name="file"; filename="a.txt"', b"text")


@pytest.mark.parametrize(
    ("body", "headers", "said"),
    [
        (b"{}", {"Content-Type": "application/json"}, "not a form"),
        (form((b'name="upload"; filename="a.txt"', b"text")), BOUNDARY, "no field `file`"),
        (form(FILE, FILE), BOUNDARY, "several files"),
        (form(FILE, end=b""), BOUNDARY, "cut off"),
        (b"--B\r\n\x00\x01 not a header\r\n\r\n", BOUNDARY, "malformed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_form_is_refused_with_its_cause_and_leaves_nothing(stack, body, headers, said):
    api = add_tenant(stack)
    response = api.http.post("/v1/files", content=body, headers=headers)
    assert (response.status_code, response.json()["code"]) == (422, "invalid_request")
    assert said in response.json()["detail"]
    assert not stack.sql("SELECT 1 FROM files WHERE tenant = %s", api.tenant)


def test_other_fields_of_the_form_are_skipped(stack):
    body = form((b'name="purpose"', b"assistants"), FILE, (b'name="more"', b"x"))
    assert stack.http.post("/v1/files", content=body, headers=BOUNDARY).json()["size"] == 4


def test_a_name_keeps_its_quotation_marks_and_percent_signs(stack):
    assert upload(stack, 'The "50%25" plan.txt', b"x")["name"] == 'The "50%25" plan.txt'


def test_a_repeated_upload_makes_one_file(stack):
    api, key = add_tenant(stack), {"Idempotency-Key": "once"}
    assert upload(api, "a.txt", b"one", headers=key) == upload(api, "a.txt", b"one", headers=key)
    assert (
        api.http.post("/v1/files", files={"file": ("a.txt", b"two")}, headers=key).json()["code"]
        == "idempotency_key_reused"
    )
    assert stored_bytes(stack, api.tenant) == 3


def test_limits_are_named_and_a_refused_file_takes_no_room(new_stack):
    limits = "[limits]\nfile_bytes = 1000\nconversation_file_bytes = 1500\ntenant_file_bytes = 2500"
    with new_stack(config=limits, roles=dict.fromkeys(("llm", "parser", "tools", "files", "upkeep"), 0)) as stack:

        def refusal(api, size):
            return api.http.post("/v1/files", files={"file": ("a", bytes(size))}).json()["code"]

        assert refusal(stack, 1001) == refusal(stack, 3_000_000) == "file_too_large"
        conversation = stack.conversation("follow_up_email")
        upload(token := token_for(stack, conversation), "a", bytes(1000))
        assert refusal(token, 1000) == "too_many_files"
        sent = token.http.post(
            f"/v1/conversations/{conversation}/messages", json={"attachments": [inline("a", bytes(600))]}
        )
        assert sent.json()["code"] == "too_many_files"
        upload(stack, "a", bytes(1000))
        assert refusal(stack, 1000) == "storage_full"
        assert stored_bytes(stack, "default") == 2000


def test_a_file_is_only_its_tenants_and_a_token_has_only_its_conversations(stack):
    own, other = stack.conversation("follow_up_email"), stack.conversation("follow_up_email")
    token, stranger = token_for(stack, own), add_tenant(stack)
    mine, backends = upload(token, "a.txt", b"mine"), upload(stack, "b.txt", b"the backend's")
    for api, file, conversation in (
        (token, backends, own),
        (token_for(stack, other), mine, other),
        (stranger, backends, stranger.conversation("follow_up_email")),
    ):
        path, message = f"/v1/files/{file['id']}", {"attachments": [{"file_id": file["id"]}]}
        responses = [api.http.get(path), api.http.get(f"{path}/content"), api.http.delete(path)]
        responses.append(api.http.post(f"/v1/conversations/{conversation}/messages", json=message))
        assert {response.json()["code"] for response in responses} == {"file_not_found"}
    assert token_for(stack, own, "read").http.post("/v1/files", files={"file": ("a", b"x")}).status_code == 403
    token.send(own, attachments=[{"file_id": mine["id"]}], reply=False)
    assert token.http.get(f"/v1/files/{mine['id']}/content").content == b"mine"
    assert token.http.delete(f"/v1/files/{mine['id']}").json()["code"] == "file_attached"


def test_a_token_learns_nothing_of_the_files_of_an_event(stack):
    conversation, text = stack.conversation("follow_up_email"), trigger()
    stack.model.on(text, "Noted.")
    stack.say(
        conversation, text, role="event", attachments=[inline("credit-check.txt", "Poor"), inline("empty.txt", "")]
    )
    token = token_for(stack, conversation)
    with token.events(conversation) as stream:
        seen = [frame.data for frame in stream.until_end()]
    seen += [token.get(f"/v1/conversations/{conversation}/{part}") for part in ("messages", "export")]
    assert "Noted." in json.dumps(seen) and ".txt" not in json.dumps(seen)
    file_id = stack.get(f"/v1/conversations/{conversation}/messages")["items"][0]["attachments"][0]["id"]
    assert token.http.get(f"/v1/files/{file_id}/content").status_code == 404
    taken = token.http.post(f"/v1/conversations/{conversation}/messages", json={"attachments": [{"file_id": file_id}]})
    assert taken.status_code == 404


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"attachments": [{"name": "a", "data": "not base64!"}]}, "is not base64"),
        ({"attachments": [{"name": "a"}]}, "either `file_id` alone, or `data`"),
        ({"attachments": [inline("a", "x")] * 21}, "20"),
        ({"attachments": [inline("a", "x")], "action": {"name": "start"}}, "or else `action`"),
        ({"attachments": []}, "needs either"),
    ],
)
def test_a_bad_attachment_is_refused(stack, fields, said):
    response = stack.http.post(f"/v1/conversations/{stack.conversation('follow_up_email')}/messages", json=fields)
    assert response.status_code == 422 and said in response.json()["detail"]


def test_base64_is_read_as_programs_write_it(stack):
    data, conversation = b"\xfb\xff" * 50, stack.conversation("follow_up_email")
    spellings = [
        base64.encodebytes(data),
        base64.urlsafe_b64encode(data).rstrip(b"="),
        b"data:a/b;base64," + base64.b64encode(data),
    ]
    stack.send(conversation, attachments=[{"name": "a", "data": each.decode()} for each in spellings], reply=False)
    files = stack.get(f"/v1/conversations/{conversation}/messages")["items"][0]["attachments"]
    assert [stack.http.get(f"/v1/files/{file['id']}/content").content for file in files] == [data] * 3


def test_a_users_export_has_their_files_and_their_erasure_leaves_none(stack):
    api, data = add_tenant(stack), b"Lantern harbour. " * 40_000
    conversation = api.conversation("follow_up_email", user={"id": "u1"})
    api.send(conversation, attachments=[inline("diary.txt", data)], reply=False)
    file = api.get(f"/v1/conversations/{conversation}/messages")["items"][0]["attachments"][0]
    wait_until(lambda: api.get(f"/v1/files/{file['id']}")["status"] == "ready")
    lines = [json.loads(line) for line in api.http.get("/v1/users/export?user_id=u1").text.splitlines()]
    assert b"".join(base64.b64decode(line["data"]["data"]) for line in lines if line["type"] == "file_chunk") == data
    assert api.http.delete("/v1/users/u1").is_success
    assert stored_bytes(stack, api.tenant) == 0
    assert not stack.sql("SELECT 1 FROM passages WHERE file_id = %s", file["id"])


def test_an_upload_that_no_message_takes_expires(stack):
    conversation = stack.conversation("follow_up_email")
    left, taken = (upload(stack, "a.txt", b"x")["id"] for _ in range(2))
    stack.send(conversation, attachments=[{"file_id": taken}], reply=False)
    stack.sql("UPDATE files SET expires_at = expires_at - interval '25 hours' WHERE id IN (%s, %s)", left, taken)
    stack.sql("SELECT delete_expired()")
    assert [stack.http.get(f"/v1/files/{each}").status_code for each in (left, taken)] == [404, 200]
