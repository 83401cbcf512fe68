"""The list of threads: why a conversation needs attention, what finds it, and paging."""

import json

import pytest

from errandry import resources
from errandry.store import threads
from errandry.testing import Gate, Refusal, Reply
from tests.support.recorder import Answer
from tests.support.scripts import draft, proposal, question, trigger
from tests.support.seeding import seed_conversations
from tests.support.tenants import add_tenant
from tests.support.tool_turns import ToolConversation
from tests.support.waiting import wait_until

TASK = "follow_up_email"
REASONS = ("consent", "unknown_outcome", "failed", "rated_down", "paused")


@pytest.fixture
def api(stack):
    return add_tenant(stack)


def listed(api, **query):
    return [thread["id"] for thread in api.get("/v1/threads", **query)["items"]]


def reasons(api, conversation):
    """Those of a tenant's only conversation, on which the thread, every list and every count must agree."""
    thread = api.get(f"/v1/threads/{conversation}")
    assert not resources.Thread.model_validate(thread).model_extra
    states = {"all", *thread["reasons"], *(["attention"] if thread["reasons"] else [])}
    counts = api.get("/v1/threads/counts")
    for state in ("all", "attention", *REASONS):
        assert api.get("/v1/threads", state=state)["items"] == [thread] * (state in states)
        assert counts[state] == (state in states)
    return thread["reasons"]


def test_a_failure_needs_attention_until_it_is_retried_answered_or_done(stack, api):
    conversation = api.conversation(TASK)

    def fail():
        stack.model.on(text := trigger(), Refusal.no_quota(), question("Who?"))
        turn = api.say(conversation, text)
        assert reasons(api, conversation) == ["failed"]
        return turn

    first = fail()
    failed = api.get(f"/v1/threads/{conversation}")["failed"]
    assert (failed["turn_id"], failed["error"]) == (first["id"], first["error"])
    assert listed(api, q=first["error"]["detail"][:30].upper()) == listed(api, q="Model quota") == [conversation]
    api.wait_turn(api.post(f"/v1/turns/{first['id']}/retry")["turn_id"])
    assert reasons(api, conversation) == []

    # The retry of an earlier message does not answer a later one.
    earlier, later = fail(), fail()
    api.wait_turn(api.post(f"/v1/turns/{earlier['id']}/retry")["turn_id"])
    failed = api.get(f"/v1/threads/{conversation}")["failed"]
    assert (failed["turn_id"], failed["can_retry"]) == (later["id"], True)
    stack.model.on(text := trigger(), Reply(gate := Gate(), question("When?")))
    answering = api.send(conversation, text)["turn_id"]
    gate.wait()
    assert not api.get(f"/v1/threads/{conversation}")["failed"]["can_retry"]
    gate.open()
    api.wait_turn(answering)
    assert reasons(api, conversation) == []

    fail()
    api.send(conversation, "A note", role="event", reply=False)
    planned = {"message": {"role": "agent", "text": "Good morning"}, "cron": "0 0 29 2 *", "timezone": "UTC"}
    schedule = api.post("/v1/schedules", planned | {"conversation_id": conversation})["id"]
    stack.sql("UPDATE schedules SET next_at = now(), due_at = now() WHERE id = %s", schedule)
    wait_until(lambda: api.get(f"/v1/threads/{conversation}")["last_role"] == "agent")
    assert reasons(api, conversation) == ["failed"]
    api.send(conversation, "I will see to it", role="agent")
    assert reasons(api, conversation) == []

    unseen = fail()
    assert api.post(f"/v1/threads/{conversation}/done", {"turn_ids": [first["id"]]})["reasons"] == ["failed"]
    assert api.post(f"/v1/threads/{conversation}/done", {"turn_ids": [unseen["id"]]})["reasons"] == []
    fail()


def test_a_rating_down_needs_attention_until_it_is_taken_back_or_done(stack, api):
    conversation = api.conversation(TASK)
    stack.model.on(text := trigger(), question("Who?"), question("When?"))
    first, second = (api.say(conversation, text)["id"] for _ in range(2))

    def rate(turn, rating, comment=None):
        api.post(f"/v1/turns/{turn}/feedback", {"rating": rating, "comment": comment})
        return (api.get(f"/v1/threads/{conversation}")["rated_down"] or {}).get("comment")

    assert [rate(first, "down", "Rude"), rate(second, "down", "Slow"), rate(second, "up")] == ["Rude", "Slow", "Rude"]
    assert listed(api, q="rude") == [conversation]
    api.http.patch(f"/v1/conversations/{conversation}", json={"paused": True})
    assert reasons(api, conversation) == ["rated_down", "paused"]
    assert api.post(f"/v1/threads/{conversation}/done")["reasons"] == ["paused"]
    assert [rate(second, "down", "Again"), rate(second, "up")] == ["Again", None]


def test_a_call_needs_attention_while_it_waits_in_the_background_and_while_its_outcome_is_unknown(stack, api, recorder):
    tool = stack.add_tool(url=recorder.on("/pay", Answer(status=500)), tenants=["*"], background=True)
    talk = ToolConversation(stack, [tool], api=api)
    approval = talk.propose(proposal(tool, amount=5), question("Did it arrive?"))
    assert reasons(api, talk.id) == ["consent"]
    waiting = api.get(f"/v1/threads/{talk.id}")["consent"]
    assert (waiting["approval_id"], waiting["tool"]) == (approval["id"], tool)
    assert listed(api, q=tool.replace("_", " "), state="attention") == [talk.id]
    talk.after(api.decide(approval["id"]))
    assert api.post(f"/v1/threads/{talk.id}/done")["reasons"] == reasons(api, talk.id) == ["unknown_outcome"]
    api.post(f"/v1/approvals/{approval['id']}/result", {"status": "succeeded"})
    assert reasons(api, talk.id) == []


def test_all_that_a_row_shows_finds_it_and_no_other(stack, api):
    task = {"name_for_system": "book_room", "definition_for_system": "A room", "final_instruction": "Book it"}
    api.post("/v1/tasks", task | {"task_displayed_data": [{"name_for_user": "Réserver une salle"}]})
    user = {"id": "emile+1@example.com", "name": "Émile Ρούσσος"}
    wanted = api.conversation("book_room", user=user, external_id="Ticket_9", metadata={"from": {"app": "x"}, "n": 1})
    stack.model.on(text := trigger(), draft("Quarterly (Q3) plan", "Hidden body"))
    turn = api.say(wanted, text)
    api.send(wanted, "100% sure,\n\n[really] c:\\temp", role="agent")
    other = api.conversation(TASK, user={"id": "emile1"}, external_id="ticket-9")
    stack.sql("UPDATE conversations SET trial = true WHERE id = %s", api.conversation("book_room", user=user))

    [row] = api.get("/v1/threads", task="book_room")["items"]
    shown = row["task_title"], row["draft_title"], row["last_role"], row["last_text"][:9]
    assert shown == ("Réserver une salle", "Quarterly (Q3) plan", "agent", "100% sure")
    who = ["éMILE ΡΟΎΣΣΟΣ", "EMILE+1@", user["id"], "ticket_", wanted[-8:].upper(), f" {wanted.upper()} ", turn["id"]]
    for query in [*who, "RÉSERVER", "book_room", "(q3)", "%", "sure, [really] c:\\"]:
        assert listed(api, q=query) == [wanted], query
    for query in ("hidden body", ".*", "e%e", "ticket.9", "\\", "***=", "(?i)", "[", "{1"):
        assert listed(api, q=f"{query}~") == listed(api, q=query, task=TASK) == [], query
    assert listed(api, metadata=json.dumps({"from": {"app": "x"}})) == listed(api, user_id=user["id"]) == [wanted]
    assert listed(api) == [other, wanted]
    assert listed(add_tenant(stack), q=wanted) == listed(add_tenant(stack), q=turn["id"]) == []
    api.send(wanted, "Anything else?", role="agent")
    assert listed(api, q="emile") == [wanted, other]
    assert listed(api, q="emile1") == [other]
    assert api.http.delete("/v1/tasks/book_room").is_success
    assert listed(api, q=api.get(f"/v1/threads/{wanted}")["task_title"]) == [wanted]


@pytest.mark.parametrize(
    "query",
    [
        *({"metadata": value} for value in ("[]", "{", '{"a": "\\u0000"}', '{"a": "\\ud800"}', '{"a": NaN}')),
        *({"after": value} for value in ("x", "0_1_x", f"0_{'9' * 17}_{'0' * 8}{'-0000' * 3}-{'0' * 12}")),
        {"state": "open"},
        {"q": "x" * 256},
    ],
)
def test_a_bad_query_is_refused(stack, query):
    assert stack.http.get("/v1/threads", params=query).json()["code"] in ("invalid_request", "bad_cursor")


def test_an_ordinary_turn_changes_no_indexed_column_of_its_conversation(stack, api):
    conversation = api.conversation(TASK)
    indexed = """SELECT jsonb_object_agg(attname, to_jsonb(c) -> attname) AS columns, min(active_hour) AS hour
        FROM conversations c, pg_depend d JOIN pg_index i ON i.indexrelid = d.objid
        JOIN pg_attribute ON (attrelid, attnum) = (d.refobjid, d.refobjsubid)
        WHERE c.id = %s AND attrelid = 'conversations'::regclass AND attname <> 'active_hour'"""
    [before] = stack.sql(indexed, conversation)
    stack.model.on(text := trigger(), draft("Thanks", "Dear Ana"))
    api.say(conversation, text)
    [after] = stack.sql(indexed, conversation)
    assert "failed_turn_id" in before["columns"] and after["columns"] == before["columns"]
    assert (after["hour"].minute, after["hour"].second) == (0, 0)


def test_ten_thousand_conversations_are_paged_counted_and_searched_a_part_at_a_time(new_stack):
    total = threads.MAX_SEARCHED + 50
    with new_stack(roles=dict.fromkeys(("llm", "parser", "tools", "files", "upkeep"), 0)) as stack:
        seed_conversations(stack.database_url, "default", total)

        def pages(**query):
            page = {"next": ""}
            while page["next"] is not None:
                page = stack.get("/v1/threads", after=page["next"], **query)
                yield [thread["metadata"]["number"] for thread in page["items"]]

        counts = stack.get("/v1/threads/counts")
        assert counts == dict.fromkeys(REASONS, total // 50) | dict.fromkeys(("all", "attention", "limit"), 1000)
        needing = [number for page in pages(state="attention", limit=400) for number in page]
        assert needing == [number for number in range(1, total + 1) if 1 <= number % 50 <= 5]

        assert list(pages(q="number 1000")) == [[1000, 10_000], list(range(10_001, 10_010))]
        assert list(pages(metadata='{"number": 10020}')) == [[], [10_020]]
        assert next(pages(q="seeded-10050")) == [10_050]
        assert list(pages(q="seeded-201", state="failed", limit=1)) == [[201]]
        assert list(pages(q="seeded-10", state="failed", limit=2)) == [[101, 1001], [1051, 10_001]]
        named_first = pages(q="user-1", limit=4)
        assert [next(named_first), next(named_first)] == [[1, 2001, 4001, 6001], [10_001, 10, 11, 12]]

        newest = pages(limit=3)
        assert next(newest) == [1, 2, 3]
        for number in (2, 5):
            stack.send(listed(stack, q=f"seeded-{number}", limit=1)[0], "Hello", role="agent")
        assert (next(newest), next(pages(limit=3))) == ([4, 6, 7], [5, 2, 1])
