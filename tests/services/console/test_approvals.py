"""The approval card, in Chromium."""

import re
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from errandry.formats import jsontext
from tests.services.console.chatting import press
from tests.support.accessibility import check_accessibility
from tests.support.browser import watched_page
from tests.support.recorder import Answer
from tests.support.scripts import proposal, question, trigger


def test_fields_follow_their_types_keep_what_is_typed_and_leave_the_rest_unchanged(
    stack, api, page, visit, add_task, recorder
):
    properties = {
        "seats": {"type": "integer", "maximum": 12},
        "deposit": {"anyOf": [{"type": "number"}, {"type": "null"}]},
        "code": {"type": "string", "pattern": "^[A-Z]+$", "maxLength": 3},
        "room": {"enum": ["bar", "garden"]},
        "quiet": {"type": "boolean"},
        "dishes": {"type": "array", "items": {"type": "string"}},
    }
    parameters = {"type": "object", "properties": properties, "required": ["seats"]}
    tool = stack.add_tool(url=recorder.on("/book", Answer("Table 7")), parameters=parameters, tenants=["*"])
    same = {"guest": 2**63 - 1, "note": "\none\r\ntwo\u202e", "code": "AB", "__proto__": {"a": [1]}}
    first = proposal(tool, seats=2, room="bar", host={"name": "Ana", "age": 3}, **same)
    rule = stack.model.on(ask := trigger(), first, proposal(tool, seats=9), proposal(tool, seats=8), question("Why?"))
    conversation = api.conversation(add_task(tools=[tool]))
    api.say(conversation, ask)
    visit(f"chat/{conversation}")
    cards = page.get_by_role("group", name=f"Call to {tool}")
    expect(page.get_by_label("Guest")).to_have_value(str(2**63 - 1))
    for wrong, message in [("many", "Write a number"), ("2.5", "whole number"), ("13", "12 or less"), ("", "Fill it")]:
        page.get_by_label("Seats").fill(wrong)
        press(page, "Approve")
        expect(page.get_by_label("Seats")).to_have_accessible_description(re.compile(message))
    expect(cards.get_by_role("alert")).to_contain_text("Correct Seats")
    expect(cards.get_by_label("Note")).to_have_accessible_description(re.compile(r"do not show: one two\[U\+202E]"))
    check_accessibility(page)
    for label, text in {"Seats": "4", "Deposit": "€ 86,40", "Dishes": "soup\n\npie ", "Host: Name": "Bo\n"}.items():
        page.get_by_label(label).fill(text)
    page.get_by_label("Code").fill("ab")
    press(page, "Approve")
    expect(cards.get_by_role("alert")).to_contain_text("Code. It takes at most 3 characters, a value of the same form")
    page.get_by_label("Code").fill("AB")
    page.get_by_label("Room").select_option(label="garden")
    page.get_by_label("Quiet").select_option(label="Yes")
    page.reload()
    expect(page.get_by_label("Deposit")).to_have_accessible_description("Read as 86.4. (optional)")
    page.get_by_role("button", name="Approve", exact=True).dblclick()
    expect(cards.first).to_contain_text(re.compile("succeeded.*Table 7Edited", re.S))
    edited = {"seats": 4, "deposit": 86.4, "room": "garden", "quiet": True, "dishes": ["soup", "pie"]}
    assert [request.json for request in recorder.requests] == [{**edited, "host": {"name": "Bo", "age": 3}, **same}]

    page.get_by_text("More options").click()
    page.get_by_label("Reason").fill("One table is enough")
    press(page, "Deny")
    expect(cards).to_have_count(3)
    assert "One table is enough" in rule.requests[-1].text

    def denied_meanwhile(route):
        api.post(route.request.url, {"decision": "deny", "decided_by": "the manager"})
        route.continue_()

    page.route("**/decision", denied_meanwhile)
    press(page, "Approve")
    expect(cards.last).to_contain_text(re.compile("Denied by the manager.*Someone else decided first"))
    expect(cards.get_by_role("button")).to_have_count(0)
    assert (len(recorder.requests), page.evaluate("localStorage.length")) == (1, 0)


def test_staff_decide_a_call_that_a_message_waits_behind(stack, api, page, visit, add_task, recorder):
    properties = {"customer": {"type": "string"}, "amount": {"type": "number"}, "rate": {"type": "number"}}
    rules = {"approver": "staff", "bind": {"customer": "user.id"}, "tenants": "*"}
    tool = stack.add_tool(url=recorder.on("/pay", Answer("Paid")), parameters={"properties": properties}, **rules)
    call = proposal(tool, amount=200, rate="RATE").replace('"RATE"', "1.123456789012345678")
    stack.model.on(ask := trigger(), call, question("It is paid?"), question("Still here?"))
    conversation = api.conversation(add_task(tools=[tool]), user={"id": "ana"})
    api.say(conversation, ask)
    api.post(f"/v1/conversations/{conversation}/messages", {"text": "Any news?"})
    visit(f"chat/{conversation}")
    card, log = page.get_by_role("group", name=f"Call to {tool}"), page.get_by_role("log")
    expect(card).to_contain_text("For staff to approve")
    expect(log).to_contain_text(re.compile("For staff only.*Waiting for staff", re.S))
    expect(card.get_by_label("Customer")).to_have_value("ana")
    expect(card.get_by_label("Customer")).not_to_be_editable()
    expect(card.get_by_label("Rate")).to_have_value("1.123456789012345678")

    card.get_by_label("Amount").fill("150.000000000000000001")
    press(page, "Approve as staff")
    expect(log).to_contain_text(re.compile("It is paid.*Any news.*Still here", re.S))
    for words in ("ana (fixed)", "150.000000000000000001 (proposed: 200)", "approved by key:"):
        expect(card).to_contain_text(words)
    sent = {"customer": "ana", "amount": Decimal("150.000000000000000001"), "rate": Decimal("1.123456789012345678")}
    assert [jsontext.loads(request.body) for request in recorder.requests] == [sent]


def test_a_call_from_before_the_messages_shown_is_decided_and_its_outcome_stays(
    stack, api, page, visit, add_task, recorder
):
    tool = stack.add_tool(url=recorder.on("/slow", Answer(result := trigger())), background=True, tenants="*")
    stack.model.on(ask := trigger(), proposal(tool, seats=2))
    stack.model.on(result, question("It is booked?"))
    conversation = api.conversation(add_task(tools=[tool]))
    api.say(conversation, ask)
    for number in range(30):
        api.send(conversation, f"Note {number}", role="agent")
    visit(f"chat/{conversation}")
    card, log = page.get_by_role("group", name=f"Call to {tool}"), page.get_by_role("log")
    expect(log).to_contain_text(re.compile("Note 29.*Shall I", re.S))
    press(page, "Approve")
    outcome = re.compile(f"Note 29.*succeeded.*{result}.*It is booked", re.S)
    expect(log).to_contain_text(outcome)
    expect(card).to_contain_text("Approved by")
    page.reload()
    expect(log).to_contain_text(outcome)
    press(page, "Show earlier messages")
    expect(card).to_contain_text(result)
    expect(log.get_by_text(result)).to_have_count(1)


def test_a_browser_that_would_round_a_number_does_not_send_it_and_a_callers_result_is_posted(
    stack, api, page, visit, add_task
):
    page.add_init_script("delete JSON.rawJSON")
    tool = stack.add_tool(kind="caller", tenants="*")
    stack.model.on(ask := trigger(), proposal(tool, sim=0.5, note='"89014103211118510720"'), question("Anything else?"))
    conversation = api.conversation(add_task(tools=[tool]))
    approval = f"/v1/approvals/{api.say(conversation, ask)['approval']['id']}"
    visit(f"chat/{conversation}")
    page.get_by_label("Sim").fill("89014103211118510720")
    press(page, "Approve")
    expect(page.get_by_label("Sim")).to_have_accessible_description(re.compile("would round 89014103211118510720"))
    assert api.get(approval)["status"] == "pending"

    page.get_by_label("Sim").fill("0.5")
    press(page, "Approve")
    page.get_by_label("Result").fill("No such card")
    press(page, "It failed")
    expect(page.get_by_role("log")).to_contain_text("Anything else?")
    assert [api.get(approval)[name] for name in ("status", "result")] == ["failed", "No such card"]


READ = """async (texts) => {
    const { plainNumber } = await import("./js/approvals/numbers.js");
    return texts.map((text) => { try { return plainNumber(text); } catch (error) { return error.message; } });
}"""
NUMBERS = {
    "86,40": "86.40",
    "$100": "100",
    "-$5": "-5",
    "−0,125 €": "-0.125",
    ".5": "0.5",
    "007": "7",
    "1e-7": "1e-7",
    "1 234,5": "1234.5",
    "1.234,56": "1234.56",
    "1,234.567": "1234.567",
    "1'234": "1234",
    "1.234.567": "1234567",
    "1,23,456": "123456",
    "1234,567": "1234.567",
    "1,234": "This can be read in two ways. Write 1234 or 1.2340.",
    **dict.fromkeys(
        ["", "-", "1,2,3", "1.234.56", "12 34", "5k", "10%", "1$2", "2²"], "Write a number, such as 86.40."
    ),
}


@pytest.mark.parametrize(("locale", "point"), [("en-GB", "1.234"), ("de-DE", NUMBERS["1,234"])])
def test_numbers_are_read_as_people_write_them_and_never_guessed(stack, browser, locale, point):
    expected = NUMBERS | {"1.234": point}
    with watched_page(browser, locale=locale) as page:
        page.goto(stack.url)
        assert dict(zip(expected, page.evaluate(READ, list(expected)), strict=True)) == expected
