"""A conversation's chat and draft, in Chromium, on a real stack."""

import re

from playwright.sync_api import expect

from errandry.testing import Gate, Refusal, Reply
from tests.services.console.chatting import (
    button,
    composer,
    downloaded,
    draft_text,
    lose_the_answer,
    move_to_plain_http,
    press,
    say,
    second_tab,
)
from tests.support.accessibility import PHONE, check_accessibility
from tests.support.recorder import Answer
from tests.support.scripts import draft, facts, proposal, question, trigger

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
HIDE = """value => {
    Object.defineProperty(document, "hidden", {value, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""


def test_a_reload_a_lost_answer_a_lost_stream_and_a_hidden_tab_lose_and_repeat_nothing(
    stack, api, page, visit, add_task
):
    ask, first, second = trigger(), Gate(), Gate()
    stack.model.on(ask, Reply("<execution><draft>**Un** café", first, " two", second, " three</draft></execution>"))
    conversation = api.conversation(add_task())
    visit(f"chat/{conversation}")
    expect(page.get_by_role("log")).to_contain_text("Nothing said yet")

    page.route("**/messages", lose_the_answer, times=1)
    say(page, ask)
    expect(draft_text(page).locator("strong")).to_have_text("Un")
    expect(composer(page)).to_be_empty()
    composer(page).fill("Half a thought")
    page.reload()
    expect(draft_text(page)).to_have_text("Un café")
    expect(composer(page)).to_have_value("Half a thought")

    page.route("**/events", lambda route: route.abort())
    page.evaluate("window.stop()")
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    first.open()
    second.wait()
    page.unroute("**/events")
    expect(draft_text(page)).to_have_text("Un café two")
    expect(page.get_by_text("Reconnecting")).to_have_count(0)

    with page.expect_event("requestfailed", lambda request: request.url.endswith("/events")):
        page.evaluate(HIDE, True)
    second.open()
    page.evaluate(HIDE, False)
    expect(button(page, "Draft, version 1")).to_be_visible()
    expect(draft_text(page)).to_have_text("Un café two three")
    assert len(api.get("/v1/turns", conversation_id=conversation)["items"]) == 1

    api.http.delete(f"/v1/conversations/{conversation}")
    expect(page.get_by_role("alert")).to_contain_text("It may have been deleted")
    press(page, "Shorter")
    expect(page.get_by_role("region", name="Draft").get_by_role("alert")).to_contain_text("It may have been deleted")
    expect(composer(page)).to_have_value("Half a thought")
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("It may have been deleted")


def test_two_tabs_and_quick_typing_neither_repeat_nor_drop_a_message_or_a_comment(stack, api, page, visit, add_task):
    stack.model.on(yes := trigger(), question("And then?"))
    conversation = api.conversation(add_task())
    visit(f"chat/{conversation}")
    other = second_tab(page, api)
    for deal_with_it in (lambda: composer(other).press("Enter"), lambda: composer(page).fill("")):
        page.route("**/messages", lose_the_answer)
        say(page, yes)
        expect(page.get_by_role("alert")).to_contain_text("does not answer")
        page.unroute("**/messages")
        deal_with_it()
        expect(page.get_by_role("alert")).to_have_count(0)

    held = []
    page.route("**/messages", lambda route: held.append(route), times=1)
    with page.expect_request("**/messages"):
        say(page, yes)
    page.keyboard.type("One\n\nTwo\nHalf")
    held[0].continue_()
    expect(composer(page)).to_have_value("Half")
    messages = api.get(f"/v1/conversations/{conversation}/messages")["items"]
    assert [message["text"] for message in messages if message["role"] == "user"] == [yes, yes, yes, "One", "Two"]

    button(page, "Good reply").first.click()
    press(page, "Add a comment")
    page.keyboard.insert_text("Too vague")
    press(page, "Save the comment")
    expect(button(page, "Edit the comment")).to_be_visible()
    button(other, "Bad reply").first.click()
    expect(other.get_by_text("Too vague")).to_be_visible()

    visit(f"inbox/{conversation}")
    expect(page.get_by_role("log")).to_contain_text("Rated downToo vague")
    expect(page.get_by_role("button", name=re.compile("(Good|Bad) reply|comment"))).to_have_count(0)


def test_waiting_a_reset_a_stop_a_failure_its_retry_and_a_rating(stack, api, page, visit, add_task):
    conversation = api.conversation(add_task())
    visit(f"chat/{conversation}")
    log = page.get_by_role("log")
    busy, cut, left, failing, gate = trigger(), trigger(), trigger(), trigger(), Gate()

    stack.model.on(busy, Refusal.busy(600))
    say(page, busy)
    expect(log).to_contain_text("Waiting for the model")
    page.reload()
    expect(log).to_contain_text("Waiting for the model")
    page.keyboard.press("Escape")
    expect(log.get_by_text("stopped")).to_have_count(1)

    opening = "<execution><draft>"
    stack.model.on(cut, Reply(f"{opening}Void words", gate, cut=True), Reply(f"{opening}Fresh words", Gate()))
    say(page, cut)
    expect(draft_text(page)).to_have_text("Void words")
    gate.open()
    expect(draft_text(page)).to_have_text("Fresh words")
    expect(log).to_contain_text("attempt 2")
    press(page, "Stop")
    expect(log.get_by_text("stopped")).to_have_count(2)
    expect(composer(page)).to_be_focused()
    expect(page.get_by_label("Version")).to_have_value("unfinished")
    check_accessibility(page)
    press(page, "Edit")

    def type_meanwhile(route):
        page.get_by_label("Text", exact=True).fill("Fresh words, and more")
        route.continue_()

    page.route("**/drafts", type_meanwhile, times=1)
    with page.expect_response("**/drafts"):
        press(page, "Save as a new version")
    press(page, "Save as a new version")
    expect(page.get_by_label("Version")).to_have_value("2")
    saved = api.get(f"/v1/conversations/{conversation}/drafts")["items"]
    assert [one["text"] for one in saved] == ["Fresh words", "Fresh words, and more"]

    stack.model.on(left, Refusal.no_quota())
    start, end = question("*Back*| again?").split("|")
    stack.model.on(failing, Refusal.no_quota(), Reply(start, gate := Gate(), end))
    say(page, left)
    expect(button(page, "Retry")).to_be_visible()
    expect(log.get_by_text("model_quota_exhausted")).to_be_hidden()
    say(page, failing)
    expect(log.get_by_text("failed", exact=True)).to_have_count(2)
    button(page, "Retry").last.click()
    expect(log.locator("[aria-busy] em")).to_have_text("Back")
    gate.open()
    expect(log.locator(".entry").last).to_contain_text("Back again?")
    expect(button(page, "Retry")).to_have_count(0)

    press(page, "Bad reply")
    press(page, "Add a comment")
    page.keyboard.insert_text("Too vague")
    page.reload()
    expect(button(page, "Bad reply")).to_have_attribute("aria-pressed", "true")
    check_accessibility(page)
    press(page, "Save the comment")
    expect(button(page, "Edit the comment")).to_be_visible()
    [rated] = api.get("/v1/turns", rating="down")["items"]
    assert rated["feedback"]["comment"] == "Too vague"


def test_versions_actions_the_users_own_edit_and_copying(stack, api, page, visit, add_task):
    shorten, language, ask, other = trigger(), trigger(), trigger(), trigger()
    data = {"card": 89014103211118510720, "urgent": False, "note": MARKUP}
    stack.model.on(ask, facts(amount=0) + draft("Note", "First text", **data))
    trims = stack.model.on(shorten, draft("Note", "Second text", a=1), draft("Note", "Trimmed again", a=1))
    stack.model.on(language, Refusal.no_quota(), draft("Note", "Translated text", a=1))
    stack.model.on(other, question("What for?"))
    actions = [
        {"name": "trim", "instruction": shorten},
        {"name": "pass_on", "instruction": other, "task": add_task("other")},
    ]
    amount = {"info_name": "amount", "description": "The amount", "type": "number"}
    task = add_task(actions=actions, infos_to_extract=[amount], output_schema={"type": "object"})
    conversation = api.conversation(task)
    visit(f"chat/{conversation}")
    version, values = page.get_by_label("Version"), page.get_by_role("group", name="Data", exact=True).locator("dd")
    expect(button(page, "Trim")).to_be_disabled()
    say(page, f"It cost 0; {ask}")
    expect(values).to_have_text(["89014103211118510720", MARKUP, "false"])
    expect(page.get_by_role("group", name="Facts").locator("dd")).to_have_text(["0"])
    button(page, "Trim").dblclick()
    expect(version).to_have_value("2")

    version.select_option("1")
    check_accessibility(page)
    press(page, "Trim")
    expect(draft_text(page)).to_have_text("Trimmed again")
    expect(version).to_have_value("4")
    assert ["Second text" in request.text for request in trims.requests] == [False, False]
    press(page, "Draft, version 1")
    press(page, "Use this version")
    expect(version).to_have_value("5")
    expect(page.get_by_label("Text of the draft")).to_be_focused()
    expect(values).to_have_count(3)

    press(page, "Edit")
    page.get_by_label("Text", exact=True).fill(" ")
    press(page, "Save as a new version")
    expect(page.get_by_role("alert")).to_have_text("The draft has no text. Write some, or cancel.")
    page.get_by_label("Text", exact=True).fill("My own text")
    api.post(f"/v1/conversations/{conversation}/drafts", {"base_version": 5, "text": "From elsewhere"})
    page.reload()
    press(page, "Save as a new version")
    expect(page.get_by_role("alert")).to_contain_text("Version 6 was written while you were editing")
    check_accessibility(page)
    press(page, "Save as a new version")
    expect(version).to_have_value("7")
    expect(values).to_have_count(0)
    assert downloaded(page, "Download") == ("Note.md", b"Note\n\nMy own text")

    move_to_plain_http(page, api)
    press(page, "Copy")
    composer(page).press("Control+V")
    expect(composer(page)).to_have_value("Note\n\nMy own text")
    press(page, "Record a voice note")
    expect(page.get_by_role("alert")).to_contain_text("only over https")

    page.set_viewport_size(PHONE)
    press(page, "Draft")
    press(page, "Translate…")
    page.keyboard.insert_text(language)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("the draft is unchanged")
    check_accessibility(page)
    press(page, "Try again")
    expect(draft_text(page)).to_have_text("Translated text")
    version.select_option("2")
    press(page, "Pass on")
    expect(page.get_by_role("heading", level=1)).to_have_text("Other")
    expect(page.get_by_role("log")).to_contain_text("Second text")


def test_text_stays_text_and_only_web_sources_are_links(stack, api, page, visit, add_task, recorder):
    tool, ask = stack.add_tool(url=recorder.on("/echo", Answer(MARKUP)), tenants=["*"]), trigger()
    stack.model.on(ask, proposal(tool, **{MARKUP: MARKUP}), f"{MARKUP}{draft(MARKUP, MARKUP)}")
    cited = [{"title": MARKUP, "url": url} for url in ("http://127.0.0.1/page", " JavaScript:document.title=1")]
    transcript = {
        "task": add_task(tools=[tool], greeting=MARKUP, definition_for_system=MARKUP, icon="<b>"),
        "user": {"name": MARKUP},
        "inputs": {MARKUP: MARKUP},
        "messages": [
            {"role": "user", "text": "**Imported** words"},
            {"role": "assistant", "text": MARKUP, "draft_version": 1},
        ],
        "drafts": [{"version": 1, "title": MARKUP, "text": "Old", "author": "assistant", "sources": cited}],
    }
    conversation = api.post("/v1/conversations/import", transcript)["id"]
    api.decide(api.say(conversation, f"{ask} {MARKUP}")["approval"]["id"])
    visit(f"chat/{conversation}")
    expect(page.get_by_role("log")).to_contain_text("**Imported** words")
    expect(draft_text(page)).to_have_text(MARKUP)
    sources = page.get_by_role("region", name="Draft").get_by_role("list", name="Sources")
    expect(sources.get_by_role("listitem")).to_contain_text([MARKUP, MARKUP])
    assert sources.get_by_role("link").evaluate_all("links => links.map(a => a.href)") == ["http://127.0.0.1/page"]
    assert page.locator("main img, main b").count() == 0


def test_a_trees_path_on_a_phone_by_keyboard_alone(stack, api, page, visit):
    problem, change = trigger(), f"Make it shorter {trigger()}"
    stack.model.on(problem, '{"answer": "bug"}', '{"answer": "urgent"}', "Export crashes")
    page.set_viewport_size(PHONE)
    conversation = api.conversation("support_triage")
    api.say(conversation, action={"name": "start"})
    visit(f"chat/{conversation}")
    path = page.get_by_label("Path through the tree")
    current = path.locator("[aria-current]")
    for text, node in [(problem + "x" * 200, "steps"), ("I clicked Export", "check")]:
        expect(composer(page)).to_be_focused()
        expect(composer(page)).to_be_empty()
        page.keyboard.insert_text(text)
        page.keyboard.press("Enter")
        expect(current).to_have_text(node)
    expect(path.get_by_role("listitem").nth(1)).to_have_text("teambug")
    stack.model.on(change, '{"answer": "change"}', "It crashes")
    say(page, change)
    chip = button(page, "Draft, version 2")
    expect(chip).to_be_visible()
    expect(current).to_have_text("check")
    expect(current).to_be_in_viewport(ratio=0.99)
    check_accessibility(page)

    expect(draft_text(page)).to_be_hidden()
    for _ in ("Bad reply", "Good reply", "the chip"):
        page.keyboard.press("Shift+Tab")
    expect(chip).to_be_focused()
    page.keyboard.press("Enter")
    expect(draft_text(page)).to_be_visible()
    expect(page.get_by_label("Text of the draft")).to_be_focused()
    assert page.locator(".paper").evaluate("paper => paper.scrollWidth <= paper.clientWidth")


def test_a_long_thread_opens_at_its_end_with_its_order_its_tasks_and_its_pause(stack, api, page, visit, add_task):
    old = [{"role": ("user", "assistant")[number % 2], "text": f"Old {number}."} for number in range(2000)]
    task = add_task("desk", tasks=[add_task("repair"), add_task("parking_permit")])
    conversation = api.post("/v1/conversations/import", {"task": task, "messages": old})["id"]
    stack.model.on(last := trigger(), "One reply." + draft("Order", "Mend the roof"))
    api.send(conversation, "The roof leaks", role="event", reply=False)
    api.send(conversation, "I am here", role="agent")
    burst = [api.send(conversation, text, debounce_s=60, use_task="repair") for text in ("First", last)]
    stack.sql("UPDATE jobs SET due_at = now() WHERE subject = %s", burst[-1]["turn_id"])
    visit(f"chat/{conversation}")
    log, said = page.get_by_role("log"), page.locator(".entry :is(.prose, .markdown)")
    expect(log.get_by_text("One reply.")).to_be_in_viewport()
    latest = [text.strip() for text in said.all_inner_texts()[-5:]]
    assert latest == ["The roof leaks", "I am here", "First", last, "One reply."]
    expect(page.locator(".entry-from strong")).to_have_text(["Backend", "Colleague"])
    expect(page.get_by_text("Serving now")).to_contain_text("Repair")
    expect(said.first).to_have_text("Old 1948.")
    press(page, "Show earlier messages")
    expect(said.first).to_have_text("Old 1888.")
    expect(log.get_by_text("Old 1948.")).to_be_in_viewport()

    reads = []
    page.on("response", lambda response: "/exchanges" in response.url and reads.append(response))
    stack.model.on(parking := trigger(), "Which car?")
    api.say(conversation, parking, use_task="parking_permit")
    expect(log).to_contain_text(re.compile("One reply.*Passed to Parking permit.*Which car", re.S))
    expect(page.get_by_text("Serving now")).to_contain_text("Parking permit")
    expect(page.get_by_role("region", name="Draft")).to_contain_text("This is a draft of Repair")
    expect(button(page, "Shorter")).to_be_disabled()
    expect(log.get_by_text("Old 1948.")).to_be_in_viewport()
    assert max(len(response.json()["items"]) for response in list(reads)) <= 2

    api.http.patch(f"/v1/conversations/{conversation}", json={"paused": True})
    expect(page.get_by_text("The assistant is paused")).to_be_visible()
    say(page, "Anyone there?")
    expect(log.get_by_text("Anyone there?")).to_be_in_viewport()

    visit(f"inbox/{conversation}")
    expect(page.locator(".entry").last).to_contain_text(re.compile("User.*Anyone there"))
    say(page, "Yes, I am")
    expect(page.locator(".entry").last).to_contain_text(re.compile("Colleague.*Yes, I am"))
    check_accessibility(page)
    press(page, "Draft")
    expect(draft_text(page)).to_be_visible()
    expect(button(page, "Shorter")).to_have_count(0)
