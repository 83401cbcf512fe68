"""Facts and a draft's data, from the model's reply to everyone who reads them."""

import csv
import signal
from decimal import Decimal

import pytest

from errandry import Client
from errandry.formats import jsontext
from errandry.testing import Gate, Reply
from tests.support.api import Api
from tests.support.recorder import Answer
from tests.support.scripts import draft, facts, question, trigger
from tests.support.waiting import WAIT_TIMEOUT_S, wait_until

AMOUNT, CARD = Decimal("1234567.123456789012345678"), 89014103211118510720
REFUND = AMOUNT.copy_negate()
FACTS = {"amount": AMOUNT, "day": "2026-03-02"}
DATA = {"total": REFUND, "card": CARD, "note": "=1+1", "lines": [{"rate": AMOUNT}]}
CLAIM = facts(**FACTS) + draft("Claim", "Please pay.", **DATA)
TYPED = {
    "infos_to_extract": [
        {"info_name": "amount", "description": "What it cost", "type": "number", "minimum": 0},
        {"info_name": "day", "description": "When", "type": "date"},
        {"info_name": "shop", "description": "Where", "required": False},
    ],
    "output_schema": {
        "type": "object",
        "properties": {"total": {"type": "number"}, "urgent": {"type": "boolean"}},
        "required": ["total"],
    },
}


@pytest.fixture(scope="module")
def site(new_stack, shared_model):
    config = f"""
        webhook_networks = ["127.0.0.0/8"]
        models.guided = {{ base_url = "{shared_model.url}", model = "scripted", strategy = "guided" }}
    """
    with new_stack(config=config) as stack:
        stack.task, stack.plain = stack.add_task(**TYPED), stack.add_task()
        yield stack


@pytest.fixture
def client(site):
    with Client(site.url, site.key) as opened:
        yield opened


def saying(site, words, *replies):
    """A message with these words, which gets these replies."""
    site.model.on(mark := trigger(), *replies)
    return f"It cost {words}, on 2 March 2026; {mark}"


def claimed(site, client, **fields):
    conversation = client.create_conversation(site.task, **fields).id
    return client.ask(conversation, saying(site, AMOUNT, CLAIM))


def run_agent(api, task, thread, messages):
    """The state of a front end at the start of the run, and after each change."""
    run = {"threadId": thread, "runId": trigger(), "messages": messages}
    states = []
    for line in api.http.post(f"/v1/ag-ui/{task}", json=run).raise_for_status().text.splitlines():
        event = jsontext.loads(line.removeprefix("data:")) if line.startswith("data:") else {}
        if "snapshot" in event:
            states.append(event["snapshot"])
        elif event.get("type") == "STATE_DELTA":
            states.append(states[-1] | {change["path"][1:]: change["value"] for change in event["delta"]})
    return states


def user_message(text):
    return {"id": trigger(), "role": "user", "content": text}


def test_facts_add_up_over_turns_and_reach_every_reader_with_every_digit(site, client, recorder):
    hook = site.post("/v1/webhooks", {"url": recorder.on("/all", Answer())})
    conversation = client.create_conversation(site.task).id
    first = client.ask(conversation, saying(site, AMOUNT, facts(amount=AMOUNT) + question("When?")))
    assert (first.message, first.facts) == ("When?", {"amount": AMOUNT})

    text = saying(site, "that", facts(day="2026-03-02") + draft("Claim", "Please pay.", **DATA))
    accepted = client.send(conversation, text)
    followed = {event.type: event for event in client.follow(accepted)}
    replayed = {event.type: event for event in client.events(conversation, turn_id=accepted.turn_id)}
    for events in (followed, replayed):
        assert (events["draft.completed"].data, events["turn.completed"].facts) == (DATA, FACTS)
    for read in (client.turn(accepted.turn_id), client.conversation(conversation)):
        assert (read.facts, read.draft.data) == (FACTS, DATA)
    assert client.turn(first.id).facts == {"amount": AMOUNT}

    def delivered():
        events = [jsontext.loads(call.body) for call in recorder.at("/all")]
        return {event["type"]: event for event in events if event["turn_id"] == accepted.turn_id}

    wait_until(lambda: delivered().keys() >= {"draft.completed", "turn.completed"})
    site.http.delete(f"/v1/webhooks/{hook['id']}")
    assert (delivered()["draft.completed"]["data"], delivered()["turn.completed"]["facts"]) == (DATA, FACTS)
    listed = site.cli("turns", "list", "--json", "--conversation", conversation).stdout.splitlines()
    assert jsontext.loads(listed[0])["facts"] == FACTS


@pytest.mark.parametrize("typed", [True, False])
def test_the_tags_are_hidden_as_they_stream_only_if_the_task_has_them(site, typed):
    conversation, gate = site.conversation(site.task if typed else site.plain), Gate()
    with site.events(conversation) as stream:
        accepted = site.send(conversation, saying(site, 5, Reply(facts(amount=5), "Noted so far", gate, ".")))
        frames = stream.until(lambda frame: "far" in frame.data.get("text", ""))
        gate.open()
    shown = "Noted so far" if typed else facts(amount=5) + "Noted so far"
    assert "".join(frame.data.get("text", "") for frame in frames) == shown
    turn = site.wait_turn(accepted["turn_id"])
    assert (turn["message"], turn["facts"]) == (f"{shown}.", {"amount": 5} if typed else {})


def test_data_that_does_not_fit_gets_one_repair_and_a_failed_turn_keeps_no_facts(site, client):
    conversation = claimed(site, client).conversation_id
    unfit = facts(amount=7) + draft("Claim", "Pay less.", total="a little")
    failed = site.say(conversation, saying(site, 7, unfit, unfit, unfit, draft("Claim", "Pay less.", total=7)))
    assert (failed["error"]["code"], failed["attempt"], failed["facts"]) == ("invalid_data", 2, {})
    assert failed["partial"] == {"message": None, "title": "Claim", "text": "Pay less."}
    kept = client.conversation(conversation)
    assert (kept.facts, kept.draft.data) == (FACTS, DATA)

    # The retry's first reply claims the new amount, and is rejected. Its repair claims none.
    repaired = client.wait(client.retry(failed["id"]).turn_id)
    assert (repaired.attempt, repaired.draft.data, repaired.facts) == (2, {"total": 7}, FACTS)


def test_a_stored_reply_keeps_its_facts_through_a_crash_and_loses_them_if_cancelled(site):
    saved, cancelled = site.conversation(site.task), site.conversation(site.task)
    reply = facts(amount=5) + question("When?")
    site["parser"].kill()
    try:
        victim = site.start("parser", env={"ERRANDRY_CRASH_AT": "before complete_turn"})
        turn_id = site.send(saved, saying(site, 5, reply))["turn_id"]
        assert victim.wait(WAIT_TIMEOUT_S) == -signal.SIGKILL
        doomed = site.send(cancelled, saying(site, 5, reply))["turn_id"]
        wait_until(lambda: site.sql("SELECT 1 FROM attempts WHERE turn_id = %s AND facts ->> 'amount' = '5'", doomed))
        assert site.post(f"/v1/turns/{doomed}/cancel")["facts"] == {}
        assert site.get(f"/v1/conversations/{saved}")["facts"] == {}
    finally:
        site["parser"].start()
    turn = site.wait_turn(turn_id)
    assert (turn["attempt"], turn["facts"]) == (1, {"amount": 5})
    assert site.say(cancelled, saying(site, "nothing", question("How much?")))["facts"] == {}


def test_a_hand_edit_has_no_data_until_the_assistant_writes_again(site, client):
    conversation = claimed(site, client).conversation_id
    with site.events(conversation, client.conversation(conversation).cursor) as stream:
        assert client.edit_draft(conversation, "Please pay 9.", base_version=1).data is None
        assert stream.until("draft.completed")[-1].data["data"] is None
    assert client.conversation(conversation).draft.data is None
    client.ask(conversation, saying(site, "that", draft("Claim", "Kindly pay 9.", total=9)))
    assert [each.data for each in client.drafts(conversation)] == [DATA, None, {"total": 9}]


def test_ag_ui_has_them_in_its_state_and_a_turn_shown_again_does_not_bring_old_facts_back(site):
    thread, asked = trigger(), user_message(saying(site, AMOUNT, CLAIM))
    states = run_agent(site, site.task, thread, [asked])
    assert (states[0]["facts"], states[-1]["facts"], states[-1]["draft"]["data"]) == ({}, FACTS, DATA)

    site.say(states[0]["conversationId"], saying(site, 7, facts(amount=7) + "Noted."))
    assert all(state["facts"] == FACTS | {"amount": 7} for state in run_agent(site, site.task, thread, [asked]))


def test_a_token_sees_the_data_of_a_draft_but_no_fact_since_inputs_give_facts_too(site, client):
    thread, shop = trigger(), "Hushhush Stores"
    conversation = site.conversation(site.task, external_id=thread, inputs={"notes": f"Bought at {shop}"})
    browser = Api(site.url, site.post(f"/v1/conversations/{conversation}/tokens")["token"])
    message = user_message(saying(site, "that", facts(shop=shop) + draft("Claim", "Please pay.", total=5)))
    states = run_agent(browser, site.task, thread, [message])
    [turn] = client.turns(conversation_id=conversation)
    assert (turn.facts, states[-1]["draft"]["data"]) == ({"shop": shop}, {"total": 5})

    path = f"/v1/conversations/{conversation}"
    with browser.events(conversation) as stream:
        seen = [str(stream.until_end()), str(states)]
    seen += [browser.http.get(each).text for each in (path, f"{path}/export", f"{path}/export?format=text")]
    seen.append(browser.http.get(f"/v1/turns/{turn.id}").text)
    assert [("total" in text, shop in text) for text in seen] == [(True, False)] * 6


def test_an_import_brings_them_back_and_the_next_turn_goes_on_from_them(site, client):
    exported = client.request("GET", f"/v1/conversations/{claimed(site, client).conversation_id}/export")
    imported = client.request("POST", "/v1/conversations/import", exported)
    assert (imported["facts"], imported["draft"]["data"]) == (FACTS, DATA)
    assert f"amount: {AMOUNT}" in site.http.get(f"/v1/conversations/{imported['id']}/export?format=text").text
    assert client.ask(imported["id"], saying(site, 7, facts(amount=7) + "Noted.")).facts == FACTS | {"amount": 7}

    elsewhere = client.request("POST", "/v1/conversations/import", exported, query={"task": site.plain})
    assert (elsewhere["facts"], elsewhere["draft"]["data"]) == ({}, None)


def test_the_guided_strategy_keeps_facts_that_were_imported_without_its_state(site):
    document = {"task": site.add_task(model="guided", **TYPED), "messages": [], "facts": {"day": "2026-03-02"}}
    turn = site.say(site.post("/v1/conversations/import", document)["id"], saying(site, "a lot", "{}"))
    assert (turn["outcome"], turn["facts"]) == ("question", {"day": "2026-03-02"})


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"facts": {"amount": -1}}, "facts.amount: does not fit the task: -1 is less than the minimum of 0"),
        ({"facts": {"day": "Friday"}}, "facts.day: does not fit"),
        ({"facts": ["amount"]}, "facts: must be"),
        ({"drafts": [{"version": 1, "text": "Pay.", "data": {}}]}, "'total' is a required property"),
        ({"drafts": [{"version": 1, "text": "Pay.", "author": "user", "data": {"total": 1}}]}, "on a user's edit"),
    ],
)
def test_an_import_is_refused_if_they_do_not_fit(site, fields, cause):
    refusal = site.http.post("/v1/conversations/import", json={"task": site.task, "messages": [], **fields}).json()
    assert (refusal["code"], cause in refusal["detail"]) == ("invalid_transcript", True), refusal


def test_an_imported_fact_with_no_type_must_fit_the_tool_parameter_of_its_name(site):
    tool = site.add_tool(kind="caller", parameters={"type": "object", "properties": {"people": {"type": "integer"}}})
    task = site.add_task(infos_to_extract=[{"info_name": "people", "description": "Who"}], tools=[{"tool_name": tool}])
    statuses = [
        site.http.post("/v1/conversations/import", json={"task": task, "messages": [], "facts": {"people": people}})
        for people in (4, "four")
    ]
    assert [response.status_code for response in statuses] == [201, 422]


def test_a_batch_has_a_column_for_each_also_for_rows_of_an_earlier_run(site, tmp_path):
    rows = [saying(site, AMOUNT, CLAIM), saying(site, 5, facts(amount=5) + question("When?"))]
    (tmp_path / "rows.jsonl").write_text("\n".join(jsontext.spaced({"text": text}) for text in rows))
    for _ in range(2):
        done = site.cli("batch", site.task, "rows.jsonl", "--output", "out.csv", cwd=tmp_path)
        with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
            whole, asked = csv.DictReader(file)
        assert {name: cell for name, cell in whole.items() if "." in name} == {
            "facts.amount": str(AMOUNT),
            "facts.day": "2026-03-02",
            "facts.shop": "",
            "data.total": str(REFUND),
            "data.urgent": "",
            "data.card": str(CARD),
            "data.note": "'=1+1",
            "data.lines": f'[{{"rate": {AMOUNT}}}]',
        }
        assert (asked["status"], asked["facts.amount"], asked["data.total"]) == ("question", "5", "")
    assert "1 row(s) were done by an earlier run" in done.stderr


def test_the_chat_shows_them(site):
    shown = site.cli("chat", site.task, input=f"{saying(site, AMOUNT, CLAIM)}\n/facts\n/draft\n").stdout
    assert (shown.count(f'"total": {REFUND}'), shown.count(f"amount: {AMOUNT}\n")) == (2, 1)


@pytest.mark.parametrize(("user", "languages"), [({}, ["en", "de", "de"]), ({"language": "fr"}, ["fr"] * 3)])
def test_the_language_follows_the_replies_unless_the_caller_set_it(site, user, languages):
    conversation, seen = site.conversation(site.plain, user=user), []
    for text, reply in (
        ("Please write a short note to the neighbours about the party", "<user_language>en</user_language>When?"),
        ("Bitte schreib lieber auf Deutsch, das verstehe ich viel besser", "<user_language>de</user_language>Gern."),
        ("Die Feier ist am Samstag und beginnt schon am frühen Abend", "Gut."),
    ):
        site.model.on(text, reply)
        site.say(conversation, text)
        seen.append(site.get(f"/v1/conversations/{conversation}")["language"])
    assert seen == languages
