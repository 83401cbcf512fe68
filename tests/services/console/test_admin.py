"""Signing in, and the views for admins, in Chromium."""

import re

from playwright.sync_api import expect

from errandry.testing import Refusal
from tests.support.recorder import Answer
from tests.support.scripts import draft, proposal, question, trigger


def test_a_key_stays_in_the_tab_and_opens_only_what_its_scopes_allow(stack, page, new_tenant):
    user, urls = new_tenant(scopes=["use"]), []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(stack.url)
    for wrong in ("not-a-key", "clé ☃"):
        page.get_by_label("API key").fill(wrong)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("does not accept this key")
    page.get_by_label("API key").fill(f" {user.key} ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Playground"])
    assert page.evaluate("[Object.values(sessionStorage), localStorage.length, document.cookie]") == [[user.key], 0, ""]
    for address, message in [("status", "scope admin"), ("nowhere", "no page"), ("chat/1", "No conversation")]:
        page.goto(f"{stack.url}/console/#/{address}")
        expect(page.get_by_role("alert")).to_contain_text(message)

    page.goto(f"{stack.url}/console/#/chat/{user.conversation('split_bill')}")
    expect(page.get_by_role("log")).to_contain_text("How much was the bill")
    assert page.get_by_role("link", name="Inspect").count() == 0
    stack.sql("UPDATE api_keys SET revoked_at = now() WHERE id = %s", user.key_id)
    expect(page.get_by_role("alert")).to_contain_text("no longer valid")
    assert page.evaluate("sessionStorage.length") == 0
    assert all(url.startswith(stack.url) and user.key not in url for url in urls)


def test_conversations_are_paged_and_show_timing_the_exact_prompt_and_the_raw_reply(stack, api, page, visit, add_task):
    ask, raw = trigger(), f"<user_language>en</user_language>\n{question('Which day?')}"
    rule = stack.model.on(ask, raw)
    turn = api.say(api.conversation(add_task(), external_id="ticket-1"), ask)
    for _ in range(25):
        api.conversation("split_bill")
    visit("conversations")
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(25)
    page.get_by_role("button", name="Show more").click()
    expect(rows).to_have_count(26)
    page.get_by_label("External id").fill("ticket-1")
    page.keyboard.press("Enter")
    expect(rows).to_have_count(1)
    rows.get_by_role("link").click()

    card = page.get_by_label("Turn 1")
    expect(card).to_contain_text(re.compile(r"Queued[\d.]+ m?sFirst token after[\d.]+ m?sEnded after[\d.]+ m?s"))
    expect(card).to_contain_text("{input_tokens} / {output_tokens}".format(**turn["usage"]))
    card.get_by_text("Prompt and raw reply").click()
    expect(card.locator("pre").last).to_be_visible()
    assert card.locator("pre").all_text_contents() == [*(sent["content"] for sent in rule.requests[0].messages), raw]


def test_an_admin_decides_a_call_and_settles_it_when_its_outcome_is_unknown(
    stack, api, page, visit, add_task, recorder
):
    visit("approvals")
    pending, unknown = page.get_by_role("region", name="Pending"), page.get_by_role("region", name="Outcome unknown")
    expect(pending.get_by_text("Nothing to decide")).to_be_visible()
    tool, ask = stack.add_tool(url=recorder.on("/pay", Answer(status=500)), tenants=["*"]), trigger()
    stack.model.on(ask, proposal(tool, amount=5), question("Did it arrive?"))
    approval = api.say(api.conversation(add_task(tools=[tool])), ask)["approval"]
    page.get_by_role("button", name="Refresh").click()
    pending.get_by_role("button", name="Approve").click()
    expect(pending).to_contain_text("Approved by key:tests")
    api.wait_turn(api.get(f"/v1/approvals/{approval['id']}")["next_turn_id"])

    page.get_by_role("button", name="Refresh").click()
    unknown.get_by_label("Result").fill("Paid at noon")
    unknown.get_by_role("button", name="It succeeded").click()
    expect(unknown).to_contain_text("Result posted by key:tests")
    settled = api.get(f"/v1/approvals/{approval['id']}")
    assert (settled["status"], settled["result"]) == ("succeeded", "Paid at noon")


def test_a_failed_turn_is_retried_or_says_why_it_cannot_be(stack, api, page, visit, add_task):
    task, old, new = add_task(), trigger(), trigger()
    for ask in (old, new):
        stack.model.on(ask, Refusal.no_quota(), draft("Done", "At last"))
    moved_on = api.conversation(task)
    api.say(moved_on, old)
    api.say(moved_on, old)
    failed = api.say(api.conversation(task), new)
    visit("failures")
    newer, older = page.get_by_role("article").first, page.get_by_role("article").last
    expect(newer).to_contain_text(failed["error"]["detail"])
    newer.get_by_role("button", name="Retry").click()
    expect(newer.get_by_role("status")).to_contain_text("completed")
    assert api.get(f"/v1/conversations/{failed['conversation_id']}")["draft"]["text"] == "At last"
    older.get_by_role("button", name="Retry").click()
    expect(older.get_by_role("alert")).to_contain_text("A later message has been answered")


def test_the_status_follows_the_backlog_and_names_what_is_missing(new_stack, page, visit):
    roles, flower = dict.fromkeys(("llm", "parser", "tools", "upkeep"), 0), "http://127.0.0.1:5555/"
    page.clock.install()
    with new_stack(roles=roles, env={"ERRANDRY_FLOWER_URL": flower}) as idle:
        visit("status", idle)
        expect(page.get_by_text("Not ready")).to_contain_text("errandry worker llm")
        expect(page.get_by_role("link", name="Open Flower")).to_have_attribute("href", flower)
        idle.send(idle.conversation("split_bill"), "Anyone there?")
        page.clock.fast_forward(2000)
        expect(page.get_by_label("Backlog").get_by_role("definition")).to_have_text("1")
    page.clock.fast_forward(2000)
    expect(page.get_by_role("alert")).to_contain_text("The gateway does not answer")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("API key")).to_be_focused()


def test_dark_mode_follows_the_system(stack, page):
    page.goto(stack.url)
    colours = "() => ['color', 'backgroundColor'].map(name => getComputedStyle(document.body)[name].match(/\\d+/)[0])"
    ink, paper = map(int, page.evaluate(colours))
    page.emulate_media(color_scheme="dark")
    dark_ink, dark_paper = map(int, page.evaluate(colours))
    assert max(ink, dark_paper) < 64 and min(paper, dark_ink) > 192
