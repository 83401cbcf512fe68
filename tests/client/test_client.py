"""Both clients against a real deployment."""

import asyncio
import socket
import socketserver
import threading
from contextlib import suppress
from select import select

import pytest

from errandry import AsyncClient, Client
from errandry.client import Conflict, InvalidRequest, NotAllowed, NotFound, TurnNotCompleted
from errandry.events import DraftDelta, ToolStarted
from errandry.testing import Gate, Refusal, Reply
from tests.support.scripts import draft, proposal, question, trigger
from tests.support.tenants import add_tenant


@pytest.fixture
def client(stack):
    with Client(stack.url, stack.key) as client:
        yield client


@pytest.fixture
def relay(stack):
    """A proxy for the gateway. For each of its `traps`, it hangs up on the first response that contains it."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", stack.port)) as gateway, suppress(ConnectionError):
                while data := (source := select([self.request, gateway], [], [])[0][0]).recv(65536):
                    if source is gateway and (sprung := [trap for trap in server.traps if trap in data]):
                        server.traps.remove(sprung[0])
                        return
                    (self.request if source is gateway else gateway).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads, server.traps = True, []
        server.url = f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_conversation_from_question_to_edited_draft_to_deletion(stack, client, errand):
    stack.model.on(word := trigger(), question("For whom?"), draft("Dinner", "For Ana."))
    user = f"mail/{word}@example.com"
    conversation = client.create_conversation(errand.task, user={"id": user}, metadata={"ticket": 7})
    assert client.ask(conversation.id, word).message == "For whom?"
    written = client.ask(conversation.id, "Ana").draft
    client.edit_draft(conversation.id, "For Ana and Li.", base_version=written.version)
    with pytest.raises(Conflict) as raised:
        client.edit_draft(conversation.id, "Too late.", base_version=written.version)
    assert raised.value.code == "stale_draft"
    assert [(d.title, d.text) for d in client.drafts(conversation.id)] == [
        ("Dinner", "For Ana."),
        ("Dinner", "For Ana and Li."),
    ]
    assert [m.text for m in client.messages(conversation.id) if m.role == "user"] == [word, "Ana"]
    with Client(stack.url, client.create_token(conversation.id, "read").token) as reader:
        assert [each.conversation(conversation.id).metadata for each in (client, reader)] == [{"ticket": 7}, {}]
    assert "For Ana and Li." in client.request("GET", f"/v1/conversations/{conversation.id}/export?format=text")
    assert client.delete_user(user).deleted == 1
    with pytest.raises(NotFound):
        client.conversation(conversation.id)


def test_an_earlier_draft_is_restored_or_worked_on(stack, client, errand):
    rule = stack.model.on(word := trigger(), draft("Dinner", "For Ana."), draft("Dinner", "Shorter."))
    conversation = client.create_conversation(errand.task).id
    client.ask(conversation, word)
    client.edit_draft(conversation, "For Li.", base_version=1)
    with pytest.raises(Conflict):
        client.restore_draft(conversation, 1, base_version=1)
    restored = client.restore_draft(conversation, 1, base_version=2)
    assert (restored.version, restored.text) == (3, "For Ana.")
    assert client.ask(conversation, action="shorter", draft_version=2).draft.version == 5
    assert "For Li." in rule.requests[-1].text


def test_a_backend_pushes_its_tasks_and_works_through_the_threads_that_need_someone(stack):
    task = {"name_for_system": "own", "definition_for_system": "The user wants a note", "final_instruction": "Write"}
    stack.model.on(word := trigger(), Refusal.no_quota())
    with Client(stack.url, add_tenant(stack).key) as client:
        changes = [client.push_tasks([task], dry_run=dry_run).changes[0].change for dry_run in (True, False, False)]
        assert changes == ["created", "created", "unchanged"]
        failed, quiet = (client.create_conversation("own", metadata={"flat": flat}).id for flat in ("4é", "5"))
        turn = client.wait(client.send(failed, word).turn_id)
        assert [each.id for each in client.threads()] == [failed, quiet]
        assert [each.id for each in client.threads(metadata={"flat": "4é"})] == [failed]
        assert [each.failed.turn_id for each in client.threads(state="attention")] == [turn.id]
        assert client.thread(failed).reasons == ["failed"]
        assert client.mark_thread_done(failed, turn_ids=[turn.id]).reasons == []


async def test_pushes_by_external_id_meet_in_one_conversation(stack, errand):
    stack.model.on(word := trigger(), question("Go on?"))
    async with AsyncClient(stack.url, stack.key) as client:
        accepted = await asyncio.gather(*(client.push(errand.task, word, f"{word} {n}") for n in range(3)))
        assert [(await client.wait(one.turn_id)).outcome for one in accepted] == ["question"] * 3
        assert {one.conversation_id for one in accepted} == {c.id async for c in client.conversations(external_id=word)}
        assert [event.type async for event in client.follow(accepted[1])][-2:] == [
            "message.completed",
            "turn.completed",
        ]


def test_lists_page_by_themselves(client, errand):
    user = trigger()
    made = {client.create_conversation(errand.task, user={"id": user}).id for _ in range(105)}
    assert client.request("GET", "/v1/conversations", query={"user_id": user})["next"]
    assert sorted(conversation.id for conversation in client.conversations(user_id=user)) == sorted(made)


def test_a_lost_answer_makes_no_second_message_and_a_cut_stream_loses_no_text(stack, client, errand, relay):
    gate = Gate()
    stack.model.on(
        word := trigger(), Reply("<execution><title>T</title><draft>one", gate, " two three</draft></execution>")
    )
    conversation = client.create_conversation(errand.task)
    relay.traps += [b" 202 ", b"two"]
    text = ""
    with Client(relay.url, stack.key) as unlucky:
        for event in unlucky.follow(unlucky.send(conversation.id, word)):
            if isinstance(event, DraftDelta) and event.field == "text":
                text += event.text
                gate.open()
            elif event.type == "draft.completed":
                assert event.text == "one two three"
                assert event.text.startswith(text)
    assert (relay.traps, event.type) == ([], "turn.completed")
    assert text.startswith("one")
    assert len(list(client.turns(conversation_id=conversation.id))) == 1


def test_a_decision_with_edited_arguments_and_a_late_one(stack, client, errand):
    stack.model.on(word := trigger(), proposal(errand.tool, note=word, seats=2), draft("Booked", "Table 12."))
    conversation = client.create_conversation(errand.task)
    approval = client.ask(conversation.id, word).approval
    assert list(client.approvals(status="pending", conversation_id=conversation.id)) == [approval]
    with pytest.raises(InvalidRequest):
        client.decide(approval.id, "approve", arguments={"seats": "many"})
    decided = client.decide(approval.id, "approve", arguments={"note": word, "seats": 4})
    assert client.wait(decided.next_turn_id).draft.title == "Booked"
    assert errand.calls(word) == [{"note": word, "seats": 4}]
    with pytest.raises(Conflict) as raised:
        client.decide(approval.id, "deny")
    assert raised.value.problem["approval"]["status"] == "succeeded"


def test_a_tool_that_the_caller_runs(stack, client, errand):
    rule = stack.model.on(word := trigger(), proposal(errand.caller_tool, seats=2), draft("Booked", "Done."))
    conversation = client.create_conversation(errand.task)
    approval = client.decide(client.ask(conversation.id, word).approval.id, "approve")
    for event in client.events(conversation.id, turn_id=approval.next_turn_id):
        if isinstance(event, ToolStarted):
            client.post_result(event.approval_id, f"{event.arguments['seats']} seats by the window")
    assert event.outcome == "draft"
    assert "2 seats by the window" in rule.requests[-1].text


def test_ask_raises_unless_the_turn_completes(stack, client, errand):
    gate = Gate()
    stack.model.on(word := trigger(), Refusal.no_quota(), question("Back?"), Reply(gate, question("Never")))
    conversation = client.create_conversation(errand.task)
    with pytest.raises(TurnNotCompleted) as failed:
        client.ask(conversation.id, word)
    assert failed.value.code == client.turn(failed.value.turn_id).error.code
    assert client.wait(client.retry(failed.value.turn_id).turn_id).message == "Back?"
    with pytest.raises(TurnNotCompleted) as slow:
        client.ask(conversation.id, word, timeout_s=0.1)
    assert slow.value.code == "timeout"
    assert client.cancel(slow.value.turn_id).status == "cancelled"


def test_the_gateways_refusals_arrive_typed(stack, client, errand):
    with Client(stack.url, "not-the-key") as stranger, pytest.raises(NotAllowed):
        stranger.status()
    with pytest.raises(InvalidRequest):
        client.push(errand.task, trigger(), "half a pair \ud83d")
    with pytest.raises(NotFound):
        client.turn("../status")


def test_a_repeated_put_of_a_tasks_text_gets_its_first_answer_even_after_a_later_change(stack):
    text = "{name_for_system: own, definition_for_system: A note, final_instruction: Write}"
    with Client(stack.url, add_tenant(stack).key) as client:

        def save(text, base_revision, key):
            body = {"text": text, "base_revision": base_revision}
            return client.request("PUT", "/v1/tasks/own/text", body, idempotency_key=key)

        first = save(text, None, "first")
        later = save(text.replace("Write", "Sing"), first["revision"], "later")
        assert save(text, None, "first") == first
        assert client.task("own").version == later["version"]
