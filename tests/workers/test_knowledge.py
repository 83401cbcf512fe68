"""Collections of documents, and the tasks that answer from them."""

import json
import threading

import pytest

from tests.faults.talks import paused
from tests.support import documents
from tests.support.api import Api
from tests.support.assistants import embedding
from tests.support.attachments import found, inline, put_document
from tests.support.recorder import Answer
from tests.support.scripts import draft, question, trigger
from tests.support.stores import databases_with_pgvector
from tests.support.tenants import add_tenant
from tests.support.waiting import wait_until

LEAVE = documents.pdf("Welcome aboard", "Holiday: staff receive 27 days, which lapse in March.")
TRAVEL = b"Hotels in capital cities may cost 160 euros nightly."


@pytest.fixture(scope="module")
def site(new_stack, shared_model):
    config = f"""
        [models.small]\nbase_url = "{shared_model.url}"\nmodel = "scripted"\nstrategy = "guided"
        [knowledge.public]\ntenants = ["*"]
    """
    with new_stack(config=config) as stack:
        yield stack


@pytest.fixture(scope="module")
def rules(site):
    put_document(site, "rules", "hr/leave.pdf", LEAVE)
    put_document(site, "rules", "travel.txt", TRAVEL)
    return "rules"


def ask(stack, conversation, words, reply, api=None):
    text = trigger()
    rule = stack.model.on(text, reply)
    return (api or stack).say(conversation, f"{words} {text}"), rule.requests[-1]


def in_folder(stack, path, data):
    target = stack.tasks_dir / "knowledge" / path
    target.parent.mkdir(parents=True, exist_ok=True)
    stack.write(f"knowledge/{path}", data)
    return target


def texts(api, collection, query):
    response = api.http.post(f"/v1/knowledge/{collection}/search", json={"query": query})
    return [item["text"] for item in response.json().get("items", ())]


def test_a_document_is_listed_searched_read_and_deleted(site):
    document = put_document(site, "shelf", "hr/leave.pdf", LEAVE)
    assert (document["status"], document["pages"], document["media_type"]) == ("ready", 2, "application/pdf")
    assert site.get("/v1/knowledge/shelf/documents")["items"] == [document]
    assert {"name": "shelf", "documents": 1} in site.get("/v1/knowledge")["items"]
    [passage] = found(site, "shelf", "holidays")
    assert (passage["document"], passage["page"], set(passage)) == (
        "hr/leave.pdf",
        2,
        {"document", "text", "page", "score"},
    )
    assert site.http.get("/v1/knowledge/shelf/documents/hr/leave.pdf/content").content == LEAVE
    assert site.http.put("/v1/knowledge/shelf/documents/hr/leave.pdf", content=LEAVE).json() == document
    assert site.http.delete("/v1/knowledge/shelf/documents/hr/leave.pdf").status_code == 204
    assert found(site, "shelf", "holidays") == []
    assert site.http.delete("/v1/knowledge/shelf/documents/hr/leave.pdf").json()["code"] == "document_not_found"
    assert site.http.post("/v1/knowledge/shelv/search", json={"query": "a"}).json()["code"] == "collection_not_found"


def test_every_search_sees_exactly_one_version_of_a_document_that_is_replaced(site):
    def version(number):
        return "\n\n".join(f"Parking rule {rule} of edition{number}. " * 30 for rule in range(20)).encode()

    put_document(site, "editions", "a.txt", version(0))
    seen, done = [], threading.Event()

    def search():
        while not done.is_set():
            seen.append({text.split()[4] for text in texts(site, "editions", "parking rule")})

    reader = threading.Thread(target=search)
    reader.start()
    try:
        for number in range(1, 4):
            site.http.put("/v1/knowledge/editions/documents/a.txt", content=version(number + 100))
            put_document(site, "editions", "a.txt", version(number))
        wait_until(lambda: seen[-1] == {"edition3."})
    finally:
        done.set()
        reader.join()
    assert {len(each) for each in seen} == {1}
    assert (
        len(site.sql("SELECT 1 FROM files f JOIN collections c ON c.id = collection_id WHERE c.name = 'editions'")) == 1
    )


@pytest.mark.parametrize(
    ("data", "code"),
    [(documents.scanned_pdf(), "file_has_no_text"), (documents.photo(), "file_has_no_text")],
    ids=["scan", "photo"],
)
def test_a_replacement_that_fails_leaves_the_old_version_in_service(site, data, code):
    put_document(site, "kept", "a.pdf", LEAVE)
    failed = put_document(site, "kept", "a.pdf", data)
    assert (failed["status"], failed["error"]["code"], failed["is_searched"]) == ("failed", code, True)
    assert "27 days" in found(site, "kept", "holiday")[0]["text"]


def test_a_reply_cites_the_passages_that_it_was_written_from(site, rules):
    conversation = site.conversation(site.add_task(knowledge=[rules]))
    turn, call = ask(site, conversation, "What of holiday and hotels?", "You receive 27 days; they lapse in March.")
    assert "27 days" in call.text and "160 euros" in call.text
    source = {"title": "hr/leave.pdf", "page": 2, "url": "/v1/knowledge/rules/documents/hr%2Fleave.pdf/content"}
    assert turn["sources"] == site.get(f"/v1/conversations/{conversation}/messages")["items"][1]["sources"] == [source]
    assert site.http.get(source["url"]).content == LEAVE
    with site.events(conversation) as stream:
        assert stream.until("message.completed")[-1].data["sources"] == [source]
    assert not site.get("/v1/approvals", conversation_id=conversation)["items"]

    turn, _ = ask(
        site, conversation, "Write about hotels", draft("Stay", "Up to 160 euros nightly, in capital cities.")
    )
    assert [each["title"] for each in turn["draft"]["sources"]] == ["travel.txt"]
    assert ask(site, conversation, "Holiday?", question("Do you mean the 27 days that lapse?"))[0]["sources"] == []
    imported = site.post("/v1/conversations/import", site.get(f"/v1/conversations/{conversation}/export"))["id"]
    assert site.get(f"/v1/conversations/{imported}/messages")["items"][1]["sources"] == [source]
    token = Api(site.url, site.post(f"/v1/conversations/{conversation}/tokens", {})["token"])
    assert "leave.pdf" not in json.dumps(token.get(f"/v1/conversations/{conversation}/messages"))


def test_the_model_is_told_when_no_passage_fits(site, rules):
    turn, call = ask(site, site.conversation(site.add_task(knowledge=[rules])), "Dogs?", "The documents do not say.")
    assert "No passage" in call.last_user and "27 days" not in call.text
    assert turn["sources"] == []


def test_a_brief_follow_up_is_searched_with_the_message_before(site, rules):
    conversation = site.conversation(site.add_task(knowledge=[rules]))
    ask(site, conversation, "Tell me of hotels", "Yes.")
    rule = site.model.on("why so?", "Because.")
    site.say(conversation, "why so?")
    assert "160 euros" in rule.requests[-1].text


@pytest.mark.parametrize(
    ("quote", "is_enough", "message", "titles"),
    [
        ("staff receive 27 days", True, "You get 27.", ["hr/leave.pdf"]),
        ("staff receive 27 days", False, "The documents that I have do not say.", []),
        ("Weddings give a week off for everyone", True, "The documents that I have do not say.", []),
    ],
)
def test_a_small_models_answer_counts_only_with_a_quote_that_is_there(site, rules, quote, is_enough, message, titles):
    conversation = site.conversation(site.add_task(knowledge=[rules], model="small"), user={"language": "en"})
    reply = json.dumps({"quote": quote, "is_enough": is_enough, "answer": "You get 27."})
    site.model.on("Claim: You get 27.", '{"claim": "stated"}')
    turn, _ = ask(site, conversation, "How much holiday is there for me?", reply)
    assert (turn["message"], [each["title"] for each in turn["sources"]]) == (message, titles)


def test_a_small_models_answer_that_its_passage_does_not_bear_out_is_not_given(site, rules):
    conversation, claim = site.conversation(site.add_task(knowledge=[rules], model="small")), trigger()
    check = site.model.on(claim, '{"claim": "added"}')
    reply = json.dumps({"quote": "staff receive 27 days", "is_enough": True, "answer": claim})
    turn, _ = ask(site, conversation, "How much holiday is there for my wedding?", reply)
    assert (turn["message"], turn["sources"]) == ("The documents that I have do not say.", [])
    assert "27 days" in check.requests[0].last_user


def test_the_folders_documents_follow_its_files(site):
    path = in_folder(site, "desk/it/wifi.md", "The wifi is called Heron")
    in_folder(site, "desk/~$wifi.md", "The wifi lock file")
    wait_until(lambda: texts(site, "desk", "wifi") == ["The wifi is called Heron"])
    for response in (
        site.http.put(url := "/v1/knowledge/desk/documents/it/wifi.md", content=b"x"),
        site.http.delete(url),
    ):
        assert response.json()["code"] == "document_in_folder"
    in_folder(site, "desk/it/wifi.md", "The wifi is called Stork")
    wait_until(lambda: texts(site, "desk", "wifi") == ["The wifi is called Stork"])
    path.unlink()
    wait_until(lambda: texts(site, "desk", "wifi") == [])


def test_a_tenant_reaches_its_own_documents_and_only_those_of_the_operators_that_are_granted(site, rules):
    in_folder(site, "public/a.md", "Lunch is at noon")
    in_folder(site, "private/a.md", "Lunch money is in the safe")
    wait_until(lambda: texts(site, "public", "lunch") and texts(site, "private", "lunch"))
    api = add_tenant(site)
    put_document(api, "private", "a.md", b"Lunch is soup")
    assert [texts(api, name, "lunch holiday") for name in ("public", "private", rules)] == [
        ["Lunch is at noon"],
        ["Lunch is soup"],
        [],
    ]
    assert api.http.get("/v1/knowledge/private/documents/a.md/content").content == b"Lunch is soup"
    assert texts(site, "private", "lunch") == ["Lunch money is in the safe"]

    fields = {"definition_for_system": "Ask", "final_instruction": "Answer", "knowledge": ["public", "private", rules]}
    api.post("/v1/tasks", {"name_for_system": "own", **fields})
    prompt = ask(site, api.conversation("own"), "Lunch or holiday?", "Yes.", api)[1].text
    assert ["noon" in prompt, "soup" in prompt, "safe" in prompt, "27 days" in prompt] == [True, True, False, False]
    assert "safe" in ask(site, api.conversation(site.add_task(**fields)), "Lunch?", "Yes.", api)[1].text
    user = add_tenant(site, scopes=("use",), name=api.tenant)
    assert user.http.put("/v1/knowledge/private/documents/b.md", content=b"x").status_code == 403


def test_one_tenants_uploads_leave_slots_for_anothers(site):
    busy, other = add_tenant(site), add_tenant(site)

    def offered(api):
        return len(
            site.sql("SELECT 1 FROM jobs WHERE tenant = %s AND role = 'files' AND stage <> 'waiting'", api.tenant)
        )

    with paused(site["files"]):
        site.sql("UPDATE workers SET alive_until = now() + interval '1 minute' WHERE role = 'files'")
        for number in range(10):
            busy.http.put(f"/v1/knowledge/bulk/documents/{number}.txt", content=b"text")
        for api in (*[busy] * 10, other):
            api.send(api.conversation("follow_up_email"), attachments=[inline("a.txt", "x")] * 2, reply=False)
        assert (offered(busy), offered(other)) == (2 + 4, 1)
        assert ask(site, busy.conversation("follow_up_email"), "", "Hi.", busy)[0]["message"] == "Hi."
        site.sql("DELETE FROM files WHERE tenant = %s", busy.tenant)


@pytest.mark.slow
def test_passages_are_found_by_meaning_and_embedded_again_for_a_new_model(new_stack, recorder, tmp_path):
    def embed(request):
        turned = -1 if request.json["model"] == "second" else 1
        vectors = [[*embedding(text), 0][::turned] for text in request.json["input"]]
        return Answer({"data": [{"index": index, "embedding": each} for index, each in enumerate(vectors)]})

    url = recorder.on("/v1/embeddings", embed).removesuffix("/embeddings")
    config = f'[embeddings]\nbase_url = "{url}"\nmodel = "first"'
    with databases_with_pgvector(tmp_path) as databases, new_stack(config=config, databases=databases) as stack:
        put_document(stack, "flats", "a.txt", b"The boiler needs a plumber")
        put_document(stack, "flats", "b.txt", b"A permit for each car")
        assert found(stack, "flats", "heizung")[0]["document"] == "a.txt"
        assert "boiler" in ask(stack, stack.conversation(stack.add_task(knowledge=["flats"])), "heizung", "Ja.")[1].text

        recorder.on("/v1/embeddings", Answer("down", status=503))
        assert put_document(stack, "flats", "c.txt", b"Notice ends the lease")["status"] == "ready"
        assert found(stack, "flats", "lease")[0]["document"] == "c.txt"

        recorder.on("/v1/embeddings", embed)
        stack["files"].kill()
        stack.start("files", env={"ERRANDRY_EMBEDDINGS__MODEL": "second"})
        wait_until(lambda: stack.sql("SELECT DISTINCT embedded_with FROM files") == [{"embedded_with": "second"}])
        with stack.extra_gateway(ERRANDRY_EMBEDDINGS__MODEL="second") as address:
            api = Api(address, stack.key)
            assert [found(api, "flats", word)[0]["document"] for word in ("heizung", "kündigen")] == ["a.txt", "c.txt"]
