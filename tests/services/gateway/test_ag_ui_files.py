"""Files and sources over AG-UI."""

import base64
import hashlib
import json
from urllib.parse import quote

import pytest
from ag_ui import core as ag

from errandry_services.gateway.ag_ui.run_request import read_run_request
from tests.services.gateway.test_ag_ui import node, post, said, tab  # noqa: F401
from tests.support import documents
from tests.support.attachments import put_document, upload
from tests.support.scripts import draft, trigger


@pytest.fixture(scope="module")
def stack(new_stack, shared_model):
    with new_stack(config=f'[transcription]\nbase_url = "{shared_model.url}"\nmodel = "scripted"') as stack:
        yield stack


@pytest.fixture(scope="module")
def errand(stack):
    put_document(stack, "rules", "leave.pdf", documents.pdf("Cover", "Holiday: 27 days, which lapse in March."))
    return type("Errand", (), {"task": stack.add_task(knowledge=["rules"])})


def encoded(data):
    return base64.b64encode(data).decode()


def part(kind, source, value, name=None, **fields):
    return {"type": kind, "source": {"type": source, "value": value, **fields}, "metadata": {"filename": name}}


def inline(data, name="a.txt"):
    return part("document", "data", encoded(data), name, mimeType="text/plain")


def message(text, *parts, id="1"):
    return {"id": id, "role": "user", "content": [{"type": "text", "text": text}, *parts]}


def stored(stack, thread):
    [conversation] = stack.get("/v1/conversations", external_id=thread)["items"]
    messages = stack.get(f"/v1/conversations/{conversation['id']}/messages")["items"]
    files = [file for each in messages for file in each["attachments"]]
    assert len(stack.sql(f"SELECT id FROM files WHERE conversation_id = '{conversation['id']}'")) == len(files)
    return [
        (each["text"], [file["name"] for file in each["attachments"]]) for each in messages if each["role"] == "user"
    ]


def test_every_kind_of_part_becomes_an_attachment(stack, errand):
    rule = stack.model.on(word := trigger(), "Read.")
    binary = {"type": "binary", "mimeType": "text/plain"}
    parts = [
        inline(b"plums"),
        part("image", "url", f"data:image/jpeg;base64,{encoded(documents.photo((40, 30)))}"),
        part("document", "url", f"data:text/csv,{quote('pears,2 €')}"),
        part("document", "file", upload(stack, "b.txt", b"figs")["id"], provider="errandry"),
        binary | {"data": encoded(b"limes"), "filename": "c.txt"},
        binary | {"url": f"data:text/plain;charset=utf-8;base64,{encoded(b'dates')}", "filename": "d.txt"},
        binary | {"id": upload(stack, "e.txt", b"melons")["id"]},
    ]
    for _ in range(2):
        assert "RUN_FINISHED" in post(stack, errand, word, [message(word, *parts)]).text
    assert stored(stack, word) == [(word, ["a.txt", "image.jpg", "document.csv", "b.txt", "c.txt", "d.txt", "e.txt"])]
    [call] = rule.requests
    assert all(fruit in call.text for fruit in ("plums", "pears", "2 €", "figs", "limes", "dates", "melons"))


def test_a_resent_voice_note_is_stored_once_and_a_reload_names_it(stack, tab):  # noqa: F811
    heard = stack.model.on_audio(note := documents.wav(0.33), word := trigger())
    rule = stack.model.on(word, draft("A", "B"))  # A draft is no chat message, so the note stays among the last.
    run = tab(word)
    run([part("audio", "data", encoded(note), "note.wav", mimeType="audio/wav")])
    run()
    run([inline(word.encode())])
    assert stored(stack, word) == [(word, ["note.wav"]), ("", ["a.txt"])]
    assert (len(heard.requests), rule.count) == (1, 2)
    reloaded = tab(word)
    restored = reloaded()
    assert said(restored)[-2:] == [("user", f"{word}\n[note.wav]"), ("user", "[a.txt]")]
    [file] = restored["messages"][-2]["metadata"]["attachments"]
    assert stack.http.get(f"/v1/files/{file['id']}/content").content == note
    reloaded()
    assert rule.count == 2


def test_other_files_make_another_message_even_of_a_text_that_came_by_another_route(stack, errand):
    stack.model.on(word := trigger(), "Read.")
    stack.say(stack.conversation(errand.task, external_id=word), word)
    post(stack, errand, word, [message(word, inline(b"one")), message(f"{word}!", id="2")])
    post(stack, errand, word, [message(word, inline(b"two"))])
    assert stored(stack, word) == [(word, []), (word, ["a.txt"]), (f"{word}!", []), (word, ["a.txt"])]


def test_a_text_keeps_its_stored_id_and_files_are_not_decoded_to_find_theirs():
    def read(content):
        run = ag.RunAgentInput.model_validate({"threadId": "t", "runId": "r", "messages": [content]})
        return read_run_request("task", run).messages[0].client_id("c")

    assert read(message("Hi")) == hashlib.sha256(b'["ag-ui","c","1",{"action":null,"text":"Hi"}]').hexdigest()
    assert read(message("Hi", part("image", "data", "not base64!", mimeType="image/png"))) != read(message("Hi"))


def test_a_part_that_cannot_be_taken_is_refused_and_nothing_is_fetched_or_stored(stack, errand, recorder):
    for parts, cause in [
        ([part("image", "url", f"{recorder.url}/a.png")], "POST /v1/files"),
        ([{"type": "binary", "mimeType": "image/png", "url": f"{recorder.url}/a.png"}], "fetches none"),
        ([{"type": "binary"}], "messages"),
        ([part("document", "file", "file-abc", provider="openai")], "openai"),
        ([part("document", "file", "file-abc")], "not an id"),
        ([part("image", "data", "not base64!", mimeType="image/png")], "base64"),
        ([inline(b"a")] * 21, "20"),
    ]:
        response = post(stack, errand, thread := trigger(), [message("Fine", id="0"), message("Look", *parts)])
        assert (response.status_code, cause in response.json()["detail"]) == (422, True), response.text
        assert not stack.get("/v1/conversations", external_id=thread)["items"]
    assert not recorder.requests


def test_a_key_gets_each_messages_sources_and_a_token_none(stack, tab):  # noqa: F811
    stack.model.on(
        word := trigger(), "You have 27 days; they lapse in March.", "Bye.", "27 days, which lapse in March."
    )
    source = {"title": "leave.pdf", "page": 2, "url": "/v1/knowledge/rules/documents/leave.pdf/content"}
    run = tab(word)
    first = run(f"What holiday? {word}")
    cited = {first["messages"][-1]["id"]: [source]}
    assert first["state"]["messageSources"] == run(f"Thanks {word}")["state"]["messageSources"] == cited
    reloaded = tab(word)()
    assert reloaded["state"]["messageSources"] == {reloaded["messages"][-3]["id"]: [source]}
    token = stack.post(f"/v1/conversations/{first['state']['conversationId']}/tokens", {"access": "use"})["token"]
    user = tab(word, key=token)
    shown = json.dumps([user(), user(f"What holiday? {word}")])
    assert "which lapse" in shown and "leave.pdf" not in shown
