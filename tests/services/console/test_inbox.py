"""The inbox's list and a thread's page, in Chromium."""

import re
from datetime import date, timedelta

from playwright.sync_api import expect

from errandry.testing import Refusal
from tests.support.accessibility import DESKTOP, PHONE, check_accessibility
from tests.support.recorder import Answer
from tests.support.scripts import draft, proposal, question, trigger
from tests.support.seeding import seed_conversations

POLL_MS = 4000


def rows_of(page):
    return page.get_by_role("list", name="Threads").get_by_role("listitem")


def test_the_list_follows_the_address_and_the_server(stack, api, page, visit, add_task):
    page.clock.install()
    visit("inbox")
    rows, search, tabs = rows_of(page), page.get_by_label("Search"), page.get_by_role("navigation", name="States")
    expect(page.get_by_text("Nothing to do")).to_be_visible()

    # A failure arrives without a reload, says who and what, and is retried from the list.
    task, ask = add_task(task_displayed_data=[{"name_for_user": "Thank-you card"}]), trigger()
    stack.model.on(ask, Refusal.no_quota(), draft("For Bo", "At last"))
    conversation = api.conversation(task, user={"name": "<b>Åsa</b>"})
    failed = api.say(conversation, ask)
    page.clock.fast_forward(POLL_MS)
    for text in ("<b>Åsa</b>", "Thank-you card", "Failed Model quota exhausted", conversation[-8:]):
        expect(rows).to_contain_text(text)
    expect(tabs.get_by_role("link", name="Failed")).to_have_text("Failed 1")
    rows.get_by_role("button", name="Retry").dblclick()
    expect(rows).to_have_count(0)
    api.wait_turn(api.get(f"/v1/turns/{failed['id']}")["retried_by"])

    seed_conversations(stack.database_url, api.tenant, 60)
    page.clock.fast_forward(POLL_MS)
    expect(rows).to_have_count(10)
    page.set_viewport_size(PHONE)
    check_accessibility(page)
    page.set_viewport_size(DESKTOP)
    rows.filter(has_text="Far too formal").first.get_by_role("button", name="Mark as done").press("Enter")
    expect(rows).to_have_count(9)
    expect(rows.nth(1).get_by_role("link")).to_be_focused()

    # A row that moves keeps the focus, and a long list keeps its length and its place.
    tabs.get_by_role("link", name="All").click()
    page.get_by_role("button", name="Show more").click()
    expect(rows).to_have_count(50)
    moved, watched = (rows.filter(has_text=f"number {number}.") for number in (48, 30))
    watched.get_by_role("link").focus()
    place = watched.bounding_box()["y"]
    for row in (moved, watched):
        thread = row.get_attribute("data-id")
        api.send(thread, row.locator(".muted").inner_text(), role="agent")
        page.clock.fast_forward(2 * POLL_MS)
        expect(rows.first).to_have_attribute("data-id", thread)
        expect(watched.get_by_role("link")).to_be_focused()
        assert row is watched or abs(watched.bounding_box()["y"] - place) < 2
    page.keyboard.press("Enter")
    expect(page.get_by_role("log")).to_contain_text("number 30.")
    page.go_back()
    expect(rows).to_have_count(50)
    expect(watched.get_by_role("link")).to_be_focused()

    # The answer to an earlier search comes late, and is not shown.
    held = []
    page.route(re.compile("q=Kenji"), lambda route: held.append(route))
    with page.expect_request(re.compile("q=Kenji")):
        search.fill("Kenji")
    expect(rows).to_have_count(0)
    search.fill("thank-YOU CARD")
    expect(rows).to_have_text([re.compile("Åsa.*For Bo", re.S)])
    with page.expect_response(re.compile("q=Kenji")):
        held[0].continue_()
    page.get_by_label("Task").select_option("split_bill")
    expect(page.get_by_text("and not at earlier messages")).to_be_visible()
    page.go_back()
    expect(page.get_by_label("Task")).to_have_value("")
    page.reload()
    expect(search).to_have_value("thank-YOU CARD")
    expect(rows).to_have_count(1)
    page.go_back()
    expect(search).to_have_value("")
    expect(rows).to_have_count(50)


def test_a_colleague_decides_takes_over_hands_back_and_deletes(stack, api, page, visit, add_task, recorder, new_tenant):
    tool = stack.add_tool(url=recorder.on("/pay", Answer(status=500)), tenants=["*"], background=True)
    task, ask, meanwhile = add_task(tools=[tool, "remind"]), trigger(), trigger()
    user = {"id": "ana@example.com", "name": "Ana", "timezone": "UTC"}
    stack.model.on(ask, proposal(tool, amount=5), question("Did it arrive?"))
    earlier, conversation = (api.conversation(task, user=user, metadata={"plan": "gold"}) for _ in range(2))
    approval = api.say(conversation, ask)["approval"]
    later = {"conversation_id": conversation, "message": {"role": "event", "text": "Ask how it went"}}
    api.post("/v1/schedules", later | {"cron": "0 0 29 2 *", "timezone": "UTC"})

    visit("inbox?state=consent")
    rows_of(page).get_by_role("link", name="Ana").click()
    log, details = page.get_by_role("log"), page.get_by_role("region", name="Details")
    for text in ("for the user to decide", "gold", "Ask how it went", conversation):
        expect(details).to_contain_text(text)
    expect(details.get_by_role("list", name="Other threads").get_by_role("link")).to_have_attribute(
        "href", f"#/inbox/{earlier}"
    )
    check_accessibility(page)
    log.get_by_role("button", name="Approve").click()
    expect(log).to_contain_text("Did it arrive?")
    details.get_by_label("Result").fill("Paid at noon")
    details.get_by_role("button", name="It succeeded").click()
    expect(details).to_contain_text("Nothing at the moment")
    assert api.get(f"/v1/approvals/{approval['id']}")["result"] == "Paid at noon"

    details.get_by_role("button", name="Cancel schedule").click()
    page.get_by_role("button", name="Stop it").click()
    expect(details).to_contain_text("Nothing is scheduled")
    assert api.get("/v1/schedules", status="waiting")["items"] == []

    page.set_viewport_size(PHONE)
    page.get_by_role("button", name="Take over").dblclick()
    expect(page.get_by_role("button", name="Hand back")).to_be_visible()
    page.get_by_role("textbox", name="Message").fill("Bo here, let me look")
    page.keyboard.press("Enter")
    expect(log).to_contain_text("Bo here, let me look")
    assert api.get(f"/v1/threads/{conversation}")["last_role"] == "agent"
    assert api.send(conversation, meanwhile)["turn_id"] is None
    api.send(conversation, "The bank has answered", role="event")
    expect(log).to_contain_text(re.compile(f"{meanwhile}.*The bank", re.S))
    check_accessibility(page)

    stack.model.on(meanwhile, Refusal.no_quota(), draft("Receipt", "Five, paid"))
    page.get_by_role("button", name="Hand back").click()
    page.get_by_role("button", name="Hand back and answer").click()
    log.get_by_role("button", name="Retry").click()
    expect(page.get_by_role("button", name="Take over")).to_be_visible()
    page.get_by_role("group", name="Show").get_by_role("button", name="Draft").click()
    expect(page.get_by_text("Five, paid")).to_be_visible()
    expect(page.get_by_role("button", name="Shorter")).to_have_count(0)

    page.get_by_role("group", name="Show").get_by_role("button", name="Details").click()
    details.get_by_role("button", name="Delete conversation").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete conversation").click()
    expect(page).to_have_url(re.compile("#/inbox[?]state=consent$"))
    visit(f"inbox/{conversation}")
    expect(page.get_by_role("alert")).to_contain_text("may have been deleted")

    # A key that is not an admin's is offered nothing that would be refused.
    colleague = new_tenant(scopes=["use"], name=api.tenant)
    reminder = proposal("remind", text='Ring "Bo" <3', date=f"{date.today() + timedelta(9)}", time="09:00")
    stack.model.on(ask := trigger(), reminder, question("Which day?"))
    api.wait_turn(api.decide(api.say(earlier, ask)["approval"]["id"])["next_turn_id"])
    page.set_viewport_size(DESKTOP)
    visit(f"inbox/{earlier}")
    admins_only = page.get_by_text(re.compile("Details of turn|Delete conversation|Delete user"))
    expect(admins_only).to_have_count(4)
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("API key").fill(colleague.key)
    page.keyboard.press("Enter")
    expect(log).to_contain_text("Which day?")
    expect(details.get_by_text('Ring "Bo" <3', exact=True)).to_be_visible()
    expect(admins_only).to_have_count(0)
