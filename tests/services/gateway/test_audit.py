"""An auditor's questions: who proposed and decided a call, all of a user's data, and what an erasure keeps."""

import re
from collections import Counter
from datetime import UTC, date, timedelta

import pytest

from errandry import Client, resources
from errandry.client import Conflict, InvalidRequest, NotAllowed, Unreachable
from errandry.store.exports import PARTS
from errandry.testing import Refusal
from tests.contract.dumps import dump
from tests.support.api import Api
from tests.support.chats import Chat
from tests.support.recorder import Answer
from tests.support.scripts import draft, proposal, trigger
from tests.support.tenants import add_tenant
from tests.support.tool_turns import DRAFT, ToolConversation

ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@pytest.fixture
def api(stack):
    return add_tenant(stack)


@pytest.fixture
def client(api):
    with Client(api.url, api.key) as opened:
        yield opened


@pytest.fixture
def tool(stack, recorder):
    parameters = {"type": "object", "properties": {"n": {}}}
    return stack.add_tool(url=recorder.url + "/x", tenants=["*"], parameters=parameters, editable=["n"])


def browser(issuer, conversation):
    return Api(issuer.url, issuer.post(f"/v1/conversations/{conversation}/tokens")["token"])


def test_a_call_names_its_proposer_decider_key_task_and_model(stack, api, client, tool):
    errand, issuer = ToolConversation(stack, [tool], api=api, user={"id": "sam"}), add_tenant(stack, name=api.tenant)
    choice = {"message": {"content": proposal(tool, n=1)}, "finish_reason": "stop"}
    named = Refusal(200, body={"model": "big-2030-01-31", "choices": [choice]})  # A `Reply` echoes the name.
    first, user = errand.propose(named, proposal(tool, n=3), DRAFT), browser(issuer, errand.id)
    seen = user.decide(first["id"], arguments={"n": 2}, remember=True)
    errand.after(errand.after(seen)["approval"])
    stack.sql("UPDATE api_keys SET revoked_at = now() WHERE id = %s", issuer.key_id)
    stack.sql("DELETE FROM attempts WHERE turn_id = %s", first["turn_id"])

    remembered, decided = client.approvals()
    conversation, turn = client.conversation(errand.id), client.turn(decided.turn_id)
    expected = {
        "proposed_by": "model",
        "user_id": "sam",
        "reported_model": "big-2030-01-31",
        "task": conversation.task,
        "task_version": conversation.task_version,
        "remember": True,
        "decided_by": "user:sam",
        "credential": "token",
        "key_id": issuer.key_id,
        "key_name": "tests",
    }
    assert decided.model_dump(include=set(expected)) == expected
    assert (decided.proposed_arguments, decided.arguments) == ({"n": 1}, {"n": 2})
    assert (turn.model, turn.reported_model, turn.task_version) == ("default", "big-2030-01-31", decided.task_version)
    assert (remembered.credential, remembered.remembered_from) == ("remembered", decided.id)
    assert remembered.key_id == issuer.key_id
    assert {seen[name] for name in expected if name != "task"} == {None}


def test_a_trees_call_names_its_node_and_the_operators_key_has_no_id(stack, tool):
    nodes = {"init": {"type": "message", "text": "Hello."}, "pay": {"type": "tool", "tool": tool, "text": "May I?"}}
    conversation = stack.conversation(stack.add_task(tree={"nodes": nodes, "edges": [{"from": "init", "to": "pay"}]}))
    approval_id = stack.say(conversation, "Hi")["approval"]["id"]
    browser(stack, conversation).decide(approval_id)
    approval = stack.get(f"/v1/approvals/{approval_id}")
    names = ("proposed_by", "node", "credential", "key_id", "key_name")
    assert [approval[name] for name in names] == ["tree", "pay", "token", None, "default"]


def test_a_decision_that_agrees_is_recorded_once_and_grants_nothing(stack, api, client, tool, recorder):
    errand = ToolConversation(stack, [tool], api=api)
    approval_id = errand.propose(proposal(tool), DRAFT)["id"]
    errand.after(api.decide(approval_id, decided_by="ana"))
    for _ in range(2):
        client.decide(approval_id, "approve", decided_by="ana")
        client.decide(approval_id, "approve", decided_by="bo", reason="Fine")
        approval = client.decide(approval_id, "approve", decided_by="ana", remember=True)

    repeats = [(each.decided_by, each.reason, each.remember, each.key_id) for each in approval.repeats]
    assert repeats == [("bo", "Fine", False, api.key_id), ("ana", None, True, api.key_id)]
    assert (approval.decided_by, approval.remember, len(recorder.requests)) == ("ana", False, 1)
    assert browser(api, errand.id).get(f"/v1/approvals/{approval_id}")["repeats"] == []
    assert errand.propose(proposal(tool))["status"] == "pending"
    with pytest.raises(Conflict, match="not recorded"):
        for number in range(19):
            client.decide(approval_id, "approve", decided_by=str(number))
    assert len(client.approval(approval_id).repeats) == 20


def test_approvals_filter_by_tool_decider_and_day(stack, api, client, tool):
    other, colleague = stack.add_tool(kind="caller", tenants=["*"]), add_tenant(stack, name=api.tenant)
    errand, ids = ToolConversation(stack, [tool, other], api=api), []
    for name, key, by in ((tool, api, "ana"), (other, api, "bo"), (tool, colleague, "bo")):
        ids.append(errand.propose(proposal(name), DRAFT)["id"])
        errand.after(key.decide(ids[-1], "deny", decided_by=by))

    def found(**filters):
        return [ids.index(each.id) for each in client.approvals(**filters)]

    assert (found(tool=tool), found(decided_by="bo"), found(tool=tool, decided_by="bo")) == ([2, 0], [2, 1], [2])
    assert found(key_id=api.key_id) == [1, 0]
    first, last = (client.approval(ids[place]).created_at.astimezone(UTC).date() for place in (0, 2))
    assert found(since=first, until=last) == found(since=date.min, until=date.max) == [2, 1, 0]
    assert found(until=first - timedelta(1)) == found(since=last + timedelta(1)) == found(until=date.min) == []
    with pytest.raises(InvalidRequest, match="later than"):
        found(since=date.max, until=date.min)


def test_a_user_is_exported_whole_and_erased_but_for_a_record(stack, api, client, tool, recorder):
    word = trigger()
    user_id = f"a/{word}/export"
    recorder.on("/x", Answer(word))
    url = recorder.on("/hook", Answer()).replace("127.0.0.1", "localhost")
    hook = api.post("/v1/webhooks", {"url": url, "types": ["approval.resolved"]})
    fields = {"user": {"id": user_id, "name": word}, "metadata": {word: word}, "inputs": {"notes": word}}
    errand = ToolConversation(stack, [tool], api=api, external_id=word, **fields)
    first = errand.propose(proposal(tool, n=word), proposal(tool, n=word), draft(word, f"{word}\u2028{word}"))
    decided = browser(api, errand.id).decide(first["id"], arguments={"n": f"{word}!"}, reason=word, remember=True)
    errand.after(errand.after(decided)["approval"])
    client.decide(first["id"], "approve", arguments={"n": f"{word}!"}, decided_by=user_id, reason=word)
    for _ in range(9):  # More attempts than one batch holds.
        errand.say(word)
    for target in ({"conversation_id": errand.id}, {"task": "meeting_recap", **fields}):
        client.create_schedule({"text": word}, cron="0 0 29 2 *", timezone="UTC", **target)
    history = [{"role": role, "text": f"{word} {n}"} for n in range(110) for role in ("user", "assistant")]
    document = {"task": "meeting_recap", "messages": history, "summary": {"messages": 2, "parts": {"user": word}}}
    imported = api.post("/v1/conversations/import", document | fields)["id"]
    api.conversation("meeting_recap", user={"id": "another"})
    stack.model.on(last := trigger(), "Seen.")
    Chat(api, "meeting_recap").say(last, metadata={"conversation_id": imported})

    lines = list(client.export_user(user_id))
    counts = Counter(line.type for line in lines if line.conversation_id == errand.id)
    tested_elsewhere = {"other_task", "file", "file_chunk", "case", "case_result"}
    assert {line.type for line in lines} == {"conversation", *PARTS} - tested_elsewhere
    assert {line.conversation_id for line in lines} == {None, errand.id, imported}
    assert (counts["turn"], counts["attempt"], counts["approval"]) == (12, 12, 2)
    texts = [line.data["text"] for line in lines if (line.type, line.conversation_id) == ("message", imported)]
    assert texts == [*(message["text"] for message in history), last, "Seen."]
    with Client(api.url, add_tenant(stack, ["use"], api.tenant).key) as backend, pytest.raises(NotAllowed):
        next(backend.export_user(user_id))

    ids = set(ID.findall(repr(lines))) - {api.key_id}
    assert all(each in dump(stack.database_url) for each in (word, errand.id, first["id"]))
    deleted = client.delete_user(user_id)
    everything = dump(stack.database_url)
    assert [each for each in (word, *ids) if each in everything] == []

    [erasure] = client.erasures()
    assert (erasure.id, erasure.cause, erasure.key_id) == (deleted.erasure_id, "user", api.key_id)
    assert (erasure.conversations, erasure.approvals) == (2, 2)
    kept = list(client.erased_approvals(erasure_id=erasure.id, tool=tool))
    assert [(each.status, each.credential) for each in kept] == [("succeeded", "remembered"), ("succeeded", "token")]
    assert kept[1].decided_at == resources.Approval.model_validate(decided).decided_at
    assert [each.credential for each in kept[1].repeats] == ["key:tests"]
    assert not any(each.model_extra for each in (erasure, *kept, *kept[1].repeats))
    assert (client.delete_user(user_id).erasure_id, list(client.export_user(user_id))) == (None, [])
    assert add_tenant(stack).get("/v1/erasures/approvals")["items"] == []
    api.http.delete(f"/v1/webhooks/{hook['id']}")


def test_deleting_a_conversation_leaves_a_record_if_it_had_approvals(stack, api, client, tool):
    errand = ToolConversation(stack, [tool], api=api)
    errand.propose(proposal(tool))
    for conversation in (errand.id, api.conversation("meeting_recap")):
        client.delete_conversation(conversation)
    assert [(each.cause, each.approvals) for each in client.erasures()] == [("conversation", 1)]
    assert [(each.tool, each.status) for each in client.erased_approvals()] == [(tool, "pending")]


def test_every_table_that_belongs_to_a_conversation_is_exported(stack):
    owned = stack.sql(
        """SELECT conrelid::regclass::text AS name FROM pg_constraint
        WHERE confrelid IN ('conversations'::regclass, 'turns'::regclass, 'approvals'::regclass)"""
    )
    # A job holds only ids, and an idempotency key a copy of an answer. State blocks are in the conversation's state.
    assert {row["name"] for row in owned} - {part.rows.split()[0] for part in PARTS.values()} == {
        "jobs",
        "idempotency_keys",
        "state_blocks",
    }


def test_an_export_that_is_cut_off_is_an_error(recorder):
    recorder.on("/v1/users/export", Answer('{"type": "message", "conversation_id": "1", "data": {}}\n'))
    with Client(recorder.url, "key") as client, pytest.raises(Unreachable, match="cut off"):
        list(client.export_user("sam"))
