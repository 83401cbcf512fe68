"""Attachments, voice notes and a message's sources, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.services.console.chatting import button, composer, downloaded, press, say, sign_in_at
from tests.support import documents
from tests.support.accessibility import PHONE, check_accessibility
from tests.support.attachments import put_document
from tests.support.scripts import trigger

GIVE = """(node, [type, names]) => {
    const data = new DataTransfer();
    for (const name of names) data.items.add(new File([name === "empty.txt" ? " " : "Pears"], name));
    const options = { clipboardData: data, dataTransfer: data, bubbles: true, cancelable: true };
    node.dispatchEvent(new (type === "paste" ? ClipboardEvent : DragEvent)(type, options));
}"""


@pytest.fixture
def voice_gateway(stack):
    """One that offers voice notes. The workers are the shared ones, and cannot transcribe."""
    settings = {"ERRANDRY_TRANSCRIPTION__BASE_URL": stack.model.url, "ERRANDRY_TRANSCRIPTION__MODEL": "scripted"}
    with stack.extra_gateway(**settings) as url:
        yield url


def test_files_and_a_voice_note_outlast_failures_and_a_reload(stack, api, voice_gateway, page, visit, add_task):
    leave = documents.pdf("Cover", "Holiday: 27 days, which lapse in March.")
    put_document(api, "rules", "hr/leave.pdf", leave)
    conversation = api.conversation(add_task(knowledge=["rules"]))
    stack.model.on(word := trigger(), "You have 27 days; they lapse in March.")
    visit(f"chat/{conversation}")
    waiting = page.get_by_label("Files to send").get_by_role("listitem")
    with page.expect_file_chooser() as chooser:
        press(page, "Attach files")
    chooser.value.set_files({"name": "<b>a.txt", "mimeType": "text/plain", "buffer": b"Plums"})
    expect(waiting).to_have_text(["<b>a.txt"])
    composer(page).evaluate(GIVE, ["paste", ["wrong.txt"]])
    press(page, "Remove wrong.txt")

    def refuse(route):
        route.fulfill(status=409, json={"code": "storage_full"})

    page.route("**/v1/files", refuse, times=1)
    page.get_by_role("log").evaluate(GIVE, ["drop", ["empty.txt"]])
    expect(waiting.last).to_contain_text("There is no room for more files")
    say(page, f"What holiday? {word}")
    expect(page.get_by_role("alert").first).to_contain_text("empty.txt is not uploaded")
    check_accessibility(page)
    press(page, "Try again: empty.txt")
    expect(waiting).to_have_text(["<b>a.txt", "empty.txt"])
    page.reload()
    press(page, "Send")
    expect(page.get_by_label("Attachments").get_by_role("listitem")).to_contain_text(["<b>a.txt", "is empty"])
    expect(waiting).to_have_count(0)
    assert downloaded(page, "<b>a.txt")[1] == b"Plums"
    assert downloaded(page, "hr/leave.pdf, page 2") == ("leave.pdf", leave)

    page.set_viewport_size(PHONE)
    press(page, "Record a voice note")
    expect(page.get_by_role("alert")).to_contain_text("not set up for voice notes")
    sign_in_at(page, page.url.replace(stack.url, voice_gateway), api)
    press(page, "Record a voice note")
    expect(page.get_by_role("alert")).to_contain_text("does not allow the microphone")
    page.context.grant_permissions(["microphone"])
    press(page, "Record a voice note")
    press(page, "Discard")
    expect(composer(page)).to_be_focused()
    press(page, "Record a voice note")
    check_accessibility(page)
    expect(page.get_by_role("timer")).not_to_contain_text("0:00")
    page.route("**/v1/files", refuse, times=1)
    press(page, "Send voice note")
    expect(page.get_by_role("alert")).to_contain_text("Your recording is kept")
    page.reload()
    expect(page.get_by_label("Your recording")).to_be_visible()
    check_accessibility(page)
    press(page, "Send voice note")
    expect(button(page, "Voice note.webm")).to_be_visible()
    expect(page.get_by_label("Your recording")).to_have_count(0)
    expect(page.get_by_text("Being read")).to_have_count(0)
    messages = api.get(f"/v1/conversations/{conversation}/messages")["items"]
    # Only a file that has been recognised as sound gets as far as this error.
    assert [file["error"]["code"] for file in messages[2]["attachments"]] == ["no_transcription"]
