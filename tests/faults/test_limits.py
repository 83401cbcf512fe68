"""Each stated limit: what fits passes, and what does not is refused by name, with nothing stored."""

import json

import httpx
import pytest

from errandry.formats.json_limits import MAX_JSON_DEPTH
from errandry.settings.limits import Limits
from errandry.testing import Gate, Refusal, Reply
from tests.faults.talks import TASK, Talk, paused, refusal
from tests.support.recorder import Answer
from tests.support.tenants import add_tenant
from tests.support.waiting import wait_until

LIMITS = Limits()


@pytest.fixture(scope="module")
def tight(new_stack, plain_tasks):
    limits = "[limits]\nopen_streams = 2\nqueued_turns = 2"
    with new_stack(roles={"tools": 0}, config=limits, tasks=plain_tasks) as stack:
        yield stack


@pytest.mark.parametrize("chunked", [False, True])
def test_body_bytes(pair, chunked):
    def post(size):
        body = json.dumps({"task": TASK}).encode().ljust(size)
        return pair.http.post("/v1/conversations", content=iter([body]) if chunked else body)

    assert post(LIMITS.body_bytes).status_code == 201
    assert refusal(post(LIMITS.body_bytes + 1)) == (413, "body_too_large")


def test_json_depth(pair):
    def post(depth):
        lists = "[" * (depth - 2) + "]" * (depth - 2)
        return pair.http.post("/v1/conversations", content=f'{{"task": "{TASK}", "metadata": {{"a": {lists}}}}}')

    assert post(MAX_JSON_DEPTH).status_code == 201
    assert refusal(post(MAX_JSON_DEPTH + 1)) == refusal(post(40_000)) == (422, "invalid_request")
    assert refusal(post(1_000_000)) == (413, "body_too_large")


def test_message_chars(pair):
    talk = Talk(pair, "Hello")
    for path, body in (("drafts", {"base_version": 0}), ("messages", {})):
        over, most = (
            pair.http.post(f"{talk.path}/{path}", json=body | {"text": "é" * (LIMITS.message_chars + more)})
            for more in (1, 0)
        )
        assert (refusal(over), most.is_success) == ((422, "message_too_long"), True)
    assert len(talk.messages()) == 1


@pytest.mark.parametrize("text", ["\\u0000", "\\ud800"])
def test_text_that_cannot_be_stored(pair, text):
    response = pair.http.post(f"{Talk(pair, 'Hello').path}/messages", content=f'{{"text": "a{text}"}}')
    assert refusal(response) == (422, "invalid_request")


def test_metadata_key_and_page_sizes(pair):
    def create(metadata="", key="k"):
        body = {"task": TASK, "metadata": {"a": metadata}}
        return pair.http.post("/v1/conversations", json=body, headers={"Idempotency-Key": key}).status_code

    assert [create("x" * 16_376, "k" * 255), create("x" * 16_377), create(key="k" * 256)] == [201, 422, 422]
    assert [pair.http.get("/v1/turns", params={"limit": limit}).status_code for limit in (1000, 1001)] == [200, 422]


def test_reply_chars(pair):
    most = ["x" * 1000] * (LIMITS.reply_chars // 1000)
    fitting, endless = Talk(pair, Reply(most)).send(), Talk(pair, Reply(most, "x", Gate())).send()
    assert len(fitting.end()["message"]) == LIMITS.reply_chars
    assert endless.end()["error"]["code"] == "reply_too_long"
    endless.rule.wait_until_idle()


def test_tool_output(pair, recorder):
    talk = Talk.proposing(pair, pair.add_tool(url=recorder.on("/long", Answer("x" * 5_000_000))))
    approval = talk.approve().final_approval()
    assert approval["status"] == "succeeded"
    assert 19_000 < approval["result"].count("x") <= 20_000


def test_open_streams_counts_waits_too_and_a_closed_one_makes_room(tight):
    talk = Talk(tight, Refusal.busy(retry_after=600))

    def has_room():
        with tight.http.stream("GET", f"{talk.path}/events") as response:
            return response.is_success

    with tight.events(talk.id):
        with tight.events(talk.id):
            refused = tight.http.get(f"{talk.path}/events")
            assert (refusal(refused), refused.headers["retry-after"]) == ((503, "too_many_streams"), "1")
            talk.send()
            assert refusal(tight.http.get(f"/v1/turns/{talk.turn_id}?wait=5")) == (503, "too_many_streams")
        wait_until(has_room)


def test_a_wait_whose_client_has_left_makes_room(tight):
    talk = Talk(tight, "Hello")
    with paused(tight["llm"]), tight.events(talk.id):
        path = f"/v1/turns/{talk.send().turn_id}"
        with pytest.raises(httpx.ReadTimeout):
            wait_until(lambda: tight.http.get(path, params={"wait": 900}, timeout=1).is_success)
        wait_until(lambda: tight.http.get(path, params={"wait": 0.01}).is_success)
    wait_until(lambda: "turn.completed" in talk.types())


def test_queued_turns(tight):
    talk, other = Talk(tight, "Hello"), add_tenant(tight)
    with paused(tight["llm"]):
        talk.send().send()
        refused = tight.http.post(f"{talk.path}/messages", json={"text": "One too many"})
        assert (refusal(refused), refused.headers["retry-after"]) == ((429, "backlog_full"), "5")
        assert (talk.messages(), tight.status()["backlog"]) == ([talk.text] * 2, 2)
        other.send(other.conversation(TASK), talk.text)
    talk.end()
    assert tight.say(talk.id, "Now there is room")["message"] == "Hello"


def test_turn_s_ends_a_reply_that_drags_on_and_a_wait_that_does(new_stack, plain_tasks):
    with new_stack(roles={"tools": 0}, config="[limits]\nturn_s = 6", tasks=plain_tasks) as stack:
        Talk(stack, "Hello").send().end()  # A worker's first turn is slow.
        dragging = Talk(stack, Reply("Dear", Gate())).send()
        waiting = Talk(stack, Refusal.busy(retry_after=600)).send()
        assert [talk.end()["error"]["code"] for talk in (dragging, waiting)] == ["deadline_exceeded"] * 2
        assert dragging.end()["partial"]["message"] == "Dear"
        assert ("is busy" in waiting.end()["error"]["detail"], waiting.rule.count) == (True, 1)
        dragging.rule.wait_until_idle()
