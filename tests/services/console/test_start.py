"""From the playground's first page, through a task's form, to a conversation, and back to it another day."""

import base64

from playwright.sync_api import expect

from tests.services.console.chatting import lose_the_answer, second_tab
from tests.support.accessibility import PHONE, check_accessibility
from tests.support.scripts import draft, trigger

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
FIELDS = [
    {"input_name": "notes", "type": "text_area", "required": True},
    {"input_name": "tone", "type": "drop_down_list", "possible_values": [{"value": "w", "displayed_text": "Warm"}]},
    {"input_name": "photo", "type": "image"},
]


def test_a_form_outlasts_a_reload_and_lost_requests_and_starts_one_conversation(
    stack, api, page, visit, add_task, new_tenant
):
    add_task("día 50% #1?", task_displayed_data=[{"language_code": "en", "json_input": FIELDS}])
    stack.model.on(notes := trigger(), draft("The plan", "Un café"))
    user = new_tenant(scopes=["use"], name=api.tenant)
    visit(who=user)
    page.get_by_role("link", name="Día 50% #1?").click()
    start = page.get_by_role("button", name="Start", exact=True)
    page.get_by_label("Notes").fill(" ")
    start.click()
    expect(page.get_by_role("alert")).to_have_text("Notes is empty. Fill it in.")
    page.get_by_label("Notes").fill(notes)
    page.get_by_label("Tone").select_option(label="Warm")
    page.get_by_label("Photo").set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"a"})
    expect(page.get_by_role("alert")).to_contain_text("a.txt is not an image")
    image = {"name": "a.png", "mimeType": "image/png", "buffer": base64.b64decode(PIXEL)}
    page.get_by_label("Photo").set_input_files(image)
    expect(page.get_by_alt_text("Chosen image 1")).to_be_visible()
    check_accessibility(page)

    second = second_tab(page, user)
    expect(second.get_by_label("Notes")).to_have_value(notes)
    second.get_by_label("Notes").fill(notes := f"{notes}, and more")
    expect(page.get_by_label("Notes")).to_have_value(notes)
    second.close()

    for lost in ("**/v1/conversations", "**/v1/conversations/*/messages"):
        page.route(lost, lose_the_answer)
        start.dblclick()
        expect(page.get_by_role("alert")).to_contain_text("does not answer")
        page.unroute(lost)
        page.reload()
    start.click()
    expect(page.get_by_role("region", name="Draft")).to_contain_text("Un café")
    [made] = api.get("/v1/conversations")["items"]
    stored = api.get(f"/v1/conversations/{made['id']}")
    assert stored["inputs"] == {"notes": notes, "tone": "w", "photo": f"data:image/png;base64,{PIXEL}"}
    assert stored["user"]["timezone"] == "Europe/Paris"
    assert len(api.get("/v1/turns")["items"]) == 1
    assert page.evaluate("localStorage.length") == 0

    api.conversation("split_bill")  # A customer's.
    page.get_by_role("link", name="Playground").click()
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("API key").fill(user.key)
    page.keyboard.press("Enter")
    recent = page.get_by_role("region", name="Recent conversations").get_by_role("link")
    expect(recent).to_contain_text(["The plan"])
    expect(recent).to_have_count(1)
    page.set_viewport_size(PHONE)
    check_accessibility(page)
    recent.click()
    expect(page).to_have_url(f"{stack.url}/console/#/chat/{made['id']}")
    stack.sql("UPDATE api_keys SET revoked_at = now() WHERE id = %s", user.key_id)
    expect(page.get_by_role("alert")).to_contain_text("no longer valid")
    assert page.evaluate("sessionStorage.length") == 0


def test_another_language_relabels_the_form_and_signing_out_asks_about_unsent_text(api, page, visit):
    visit("tasks/follow_up_email")
    page.get_by_label("Your notes from the meeting").fill("Bonjour")
    page.get_by_label("Language").select_option(label="French")
    expect(page.get_by_label("Vos notes de réunion")).to_have_value("Bonjour")
    page.get_by_role("button", name="Skip the form and chat").click()
    expect(page.get_by_role("log")).to_be_visible()
    stored = api.get(f"/v1/conversations/{page.url.rpartition('/')[2]}")
    assert (stored["user"]["language"], stored["inputs"], stored["active_turn_id"]) == ("fr", {}, None)

    for choice, left in [("Keep it", 1), ("Discard it", 0)]:
        page.get_by_role("button", name="Sign out").click()
        page.get_by_role("button", name=choice).click()
        page.get_by_label("API key").fill(api.key)
        assert page.evaluate("localStorage.length") == left
        page.keyboard.press("Enter")
        expect(page.get_by_role("log")).to_be_visible()
