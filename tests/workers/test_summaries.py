"""Summaries on real workers."""

from errandry.testing import Gate, Refusal, Reply
from tests.support.api import Api
from tests.support.scripts import trigger
from tests.support.tenants import add_tenant
from tests.support.waiting import wait_until

TASK = {"name_for_system": "thread", "definition_for_system": "A thread", "final_instruction": "Help"}
TASK |= {"summarize": True, "max_history_entries": 2}
FILLER = "and so on, and so forth. " * 40


def imported(api, mark, exchanges, filler=FILLER):
    """A thread whose messages all end in `mark`, so that the rule for `mark` answers the summary's calls."""
    api.http.put("/v1/tasks/thread", json=TASK).raise_for_status()
    texts = (f"Message <{number}> {filler}{mark}" for number in range(2 * exchanges))
    messages = [{"role": ("user", "assistant")[number % 2], "text": text} for number, text in enumerate(texts)]
    document = {"task": "thread", "user": {"id": "ana"}, "messages": messages}
    return api.post("/v1/conversations/import", document)["id"]


def job(stack, conversation):
    return next(iter(stack.sql("SELECT * FROM jobs WHERE subject = %s", conversation)), None)


def summary(stack, api, conversation):
    wait_until(lambda: not job(stack, conversation), "the summary's job to end")
    return api.get(f"/v1/conversations/{conversation}/export")["summary"]


def prompt(stack, api, conversation):
    rule = stack.model.on(text := trigger(), "Noted.")
    assert api.say(conversation, text)["message"] == "Noted."
    return rule.requests[0].text


def test_an_import_is_summarised_in_steps_and_the_summary_goes_with_its_conversation(stack):
    api, mark = add_tenant(stack), trigger()
    rule = stack.model.on(mark, "User says the boiler is loud.")
    conversation = imported(api, mark, 100)
    kept = summary(stack, api, conversation)
    assert kept == {"messages": 200, "parts": {"user": "\n".join(["- User says the boiler is loud."] * rule.count)}}
    assert (calls := rule.count) > 2
    assert {"".join(call.text for call in rule.requests).count(f"<{number}>") for number in range(200)} == {1}
    assert [(row["task"], row["calls"]) for row in api.get("/v1/usage")["items"]] == [("thread", calls)]

    path = f"/v1/conversations/{conversation}"
    token = Api(stack.url, api.post(f"{path}/tokens", {"access": "read"})["token"])
    assert "boiler" not in "".join(token.http.get(f"{path}/export?format={form}").text for form in ("json", "text"))
    assert "boiler" in api.http.get("/v1/users/export?user_id=ana").text
    exported = api.get(f"{path}/export")
    copy = api.post("/v1/conversations/import", exported)["id"]
    assert (summary(stack, api, copy), rule.count) == (exported["summary"], calls)
    refused = api.http.post("/v1/conversations/import", json=exported | {"messages": exported["messages"][:9]})
    assert (refused.status_code, "summary.messages" in refused.json()["detail"]) == (422, True)

    for text in ("First word.", "Second word.", "Third word."):
        api.send(copy, text, role="agent")
        seen = prompt(stack, api, copy)
    assert all(text in seen for text in ("boiler is loud", "First word.", "Third word.")) and "<199>" not in seen
    api.http.delete("/v1/users/ana").raise_for_status()
    assert not stack.sql("SELECT 1 FROM summaries WHERE conversation_id IN (%s, %s)", conversation, copy)


def test_a_paused_thread_is_summarised_and_a_task_that_does_not_ask_is_not(stack):
    api, mark = add_tenant(stack), trigger()
    stack.model.on(mark, "The plumber comes on Friday.")
    api.post("/v1/tasks", TASK)
    kept, plain = api.conversation("thread"), api.conversation("meeting_recap")
    for conversation in (plain, kept):
        api.http.patch(f"/v1/conversations/{conversation}", json={"paused": True}).raise_for_status()
        for _ in range(3):
            api.send(conversation, FILLER * 6 + mark, role="event")
    assert summary(stack, api, kept)["parts"]["event"].startswith("- The plumber comes on Friday.")
    assert summary(stack, api, plain) is None


def test_a_summary_holds_up_no_turn_and_is_rescued_if_its_worker_is_lost(stack):
    api, mark, gate = add_tenant(stack, concurrent_turns=1), trigger(), Gate()
    stack.model.on(mark, Reply("Too late.", gate))
    conversation = imported(api, mark, 10)
    gate.wait()
    assert "<14>" not in prompt(stack, api, conversation)
    stack.sql("UPDATE jobs SET claim = nextval('claims'), due_at = now() WHERE subject = %s", conversation)
    assert summary(stack, api, conversation)["parts"] == {"user": "- Noted."}


def test_a_failing_summary_is_given_up_and_what_a_filter_refuses_is_skipped(stack):
    api, broken, filtered = add_tenant(stack), trigger(), trigger()
    rule = stack.model.on(broken, Refusal(500))
    stack.model.on(filtered, Reply("No", finish="content_filter"))
    threads = [imported(api, mark, 2, FILLER * 9) for mark in (broken, filtered)]
    for conversation in threads:
        wait_until(lambda each=conversation: job(stack, each)["failures"])
        stack.sql("UPDATE jobs SET failures = 5, due_at = now() WHERE subject = %s", conversation)
    assert summary(stack, api, threads[0]) is None
    calls = rule.count
    prompt(stack, api, threads[0])
    [waits] = stack.sql("SELECT due_at > now() + '10 minutes' AS long FROM jobs WHERE subject = %s", threads[0])
    assert (waits["long"], rule.count) == (True, calls)
    skipped = wait_until(lambda: api.get(f"/v1/conversations/{threads[1]}/export")["summary"])
    assert skipped == {"messages": 2, "parts": {"user": "- Some messages could not be summarised."}}
    api.http.delete("/v1/users/ana").raise_for_status()


def test_a_summary_leaves_the_end_of_the_budget_to_turns(stack):
    api, mark = add_tenant(stack, tokens_per_day=100_000), trigger()
    rule = stack.model.on(mark, "Notes.")
    stack.sql("INSERT INTO usage VALUES (%s, today(), 'other', 'default', 99, 95000, 0)", api.tenant)
    conversation = imported(api, mark, 10)
    wait_until(lambda: stack.sql("SELECT 1 FROM jobs WHERE subject = %s AND due_at > now() + '1 min'", conversation))
    assert (bool(prompt(stack, api, conversation)), rule.count) == (True, 0)
    api.http.delete("/v1/users/ana").raise_for_status()
