"""Conversations by a backend's own ids: pushing, listing and deleting."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import redis

from errandry.testing import Gate, Reply
from tests.support.scripts import draft, proposal, question, trigger
from tests.support.tenants import add_tenant
from tests.support.waiting import wait_until


def rows_holding(stack, text):
    tables = [row["tablename"] for row in stack.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
    return [table for table in tables if stack.sql(f"SELECT 1 FROM {table} t WHERE strpos(t::text, %s) > 0", text)]


def test_simultaneous_first_pushes_share_one_conversation(stack):
    text, body = trigger(), {"task": "follow_up_email", "external_id": f"+33 6/{trigger()}"}
    stack.model.on(text, question("When?"))
    with ThreadPoolExecutor(8) as pool:
        accepted = list(pool.map(lambda _: stack.post("/v1/messages", body | {"text": text}), range(8)))

    [conversation] = stack.get("/v1/conversations", external_id=body["external_id"])["items"]
    assert {each["conversation_id"] for each in accepted} == {conversation["id"]}
    assert {stack.wait_turn(each["turn_id"])["message"] for each in accepted} == {"When?"}
    other_task = stack.http.post("/v1/messages", json=body | {"task": "meeting_recap", "text": text})
    assert other_task.json()["code"] == "task_mismatch"
    assert stack.http.post("/v1/conversations", json=body).json()["code"] == "external_id_taken"


def test_lists_are_filtered_and_paged_newest_first(stack):
    api = add_tenant(stack)
    made = [("meeting_recap", "a"), ("linkedin_post", "a"), ("meeting_recap", "b"), ("meeting_recap", "a")]
    ids = [api.conversation(task, user={"id": user}) for task, user in made]

    def listed(**params):
        page = api.get("/v1/conversations", **params)
        return [ids.index(item["id"]) for item in page["items"]], page["next"]

    first, after = listed(limit=3)
    assert (first, listed(limit=3, after=after)) == ([3, 2, 1], ([0], None))
    assert listed(user_id="a", task="meeting_recap") == ([3, 0], None)
    assert api.http.get("/v1/conversations", params={"after": "x"}).json()["code"] == "bad_cursor"


def test_deleting_a_user_in_mid_turn_leaves_nothing_in_postgres_or_redis(stack):
    api, secret, gate, tool = add_tenant(stack), trigger(), Gate(), stack.add_tool(kind="caller")
    rule = stack.model.on(secret, draft(secret, secret), proposal(tool, note=secret), Reply(f"{secret} and", gate, "."))
    task, user = stack.add_task(tools=[{"tool_name": tool}]), {"id": "mail/sam@example.org", "name": secret}
    kept, ended = api.conversation(task, user={"id": "other"}), api.conversation(task, user=user)
    api.say(ended, secret)
    api.say(ended, secret)
    headers = {"Idempotency-Key": "k"}
    running = api.http.post("/v1/conversations", json={"task": task, "user": user}, headers=headers).json()["id"]

    with api.events(running) as stream, redis.Redis.from_url(stack.redis_url) as client:
        api.send(running, secret)
        api.send(running, secret)
        stream.until("message.delta")
        assert client.keys(f"*{running}*") and len(rows_holding(stack, secret)) == 7
        assert api.http.delete(f"/v1/users/{user['id']}").json()["deleted"] == 2
        rule.wait_until_idle()
        wait_until(lambda: not client.keys(f"*{running}*"))
        with pytest.raises(EOFError):
            stream.until_end()

    assert rule.requests[-1].hung_up and rule.count == 3
    assert rows_holding(stack, secret) == rows_holding(stack, running) == []
    assert api.status()["backlog"] == 0
    assert [api.http.delete(f"/v1/conversations/{kept}").status_code for _ in range(2)] == [204, 404]


def test_retention_deletes_only_idle_conversations_and_old_trials(new_stack):
    with new_stack(config="retention_days = 30", roles=dict.fromkeys(("llm", "parser", "tools", "upkeep"), 0)) as stack:
        model = stack.conversation("meeting_recap")
        trials = ("old trial", 8, 0), ("trial", 6, 6)
        for name, made, used in (("idle", 40, 31), ("in use", 40, 29), ("new", 1, 1), *trials):
            stack.sql(
                """INSERT INTO conversations (id, external_id, updated_at, tenant, task, task_version, user_profile,
                                              inputs, metadata, trial)
                SELECT id_at(now() - %s * interval '1 day'), %s, now() - %s * interval '1 day', tenant, task,
                       task_version, '{}', '{}', '{}', %s FROM conversations WHERE id = %s""",
                *(made, name, used, "trial" in name, model),
            )
        stack.start("upkeep")
        wait_until(lambda: len(stack.get("/v1/conversations")["items"]) < 5)
        kept = [each["external_id"] for each in stack.get("/v1/conversations")["items"]]
        assert kept == [None, "new", "trial", "in use"]


@pytest.mark.parametrize(
    ("path", "content", "status", "words"),
    [
        ("/v1/conversations", '{"task": "follow_up_emial"}', 404, "follow_up_email"),
        ("/v1/conversations", '{"task": ', 400, "line 1 column 10"),
        ("/v1/conversations", "", 422, "missing"),
        ("/v1/conversations", '{"task": "meeting_recap", "user": {"timezone": "Europe/Pari"}}', 422, "Europe/Paris"),
        ("/v1/conversations", '{"task": "meeting_recap", "usr": {}}', 422, "usr"),
        ("/v1/conversations/nonsense/messages", '{"text": "hello"}', 404, "No conversation"),
        ("/v1/messages", '{"task": "meeting_recap", "external_id": "a", "text": " "}', 422, "text: is empty"),
        ("/v1/messages", '{"task": "meeting_recap", "external_id": "a"}', 422, "or else `action`"),
        ("/v1/nothing", "{}", 404, "/docs"),
    ],
)
def test_bad_input_gets_a_problem_that_names_the_cause(stack, path, content, status, words):
    response = stack.http.post(path, content=content)
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert words in response.json()["detail"]


def test_an_early_message_stays_in_the_prompt_while_the_window_has_room(stack):
    said = ["I am allergic to nuts", *(f"Message {number}" for number in range(60))]
    messages = [{"role": role, "text": text} for text in said for role in ("user", "assistant")]
    conversation = stack.post("/v1/conversations/import", {"task": "meeting_recap", "messages": messages})["id"]
    rule = stack.model.on(text := trigger(), question("When?"))
    stack.say(conversation, text)
    assert "I am allergic to nuts" in rule.requests[0].text


def push_during(stack, body, statement, *parameters):
    """Pushes while a transaction that has run `statement` is open, and commits that once the push has met it."""
    with psycopg.connect(stack.database_url) as rival, ThreadPoolExecutor(1) as pool:
        rival.execute(statement, parameters)
        pushing = pool.submit(stack.http.post, "/v1/messages", json=body | {"text": "Hello", "reply": False})
        blocked = "SELECT 1 FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))"
        wait_until(lambda: stack.sql(blocked, rival.info.backend_pid))
        rival.commit()
        return pushing.result()


@pytest.mark.parametrize("cause", ["user", "retention"])
def test_a_push_that_races_a_deletion_opens_a_new_conversation(stack, cause):
    body = {"task": "follow_up_email", "external_id": trigger()}
    old = stack.conversation(**body)
    deletion = "SELECT delete_conversation('default', %s, jsonb_build_object('cause', %s::text))"
    response = push_during(stack, body, deletion, old, cause)
    [new] = stack.get("/v1/conversations", external_id=body["external_id"])["items"]
    assert (response.status_code, response.json()["conversation_id"]) == (202, new["id"])
    assert new["id"] != old


def test_the_loser_of_two_first_pushes_does_not_join_the_other_task(stack):
    body = {"task": "follow_up_email", "external_id": trigger()}
    winner = "UPDATE conversations SET external_id = %s WHERE id = %s"
    response = push_during(stack, body, winner, body["external_id"], stack.conversation("meeting_recap"))
    assert (response.status_code, response.json()["code"]) == (409, "task_mismatch")
