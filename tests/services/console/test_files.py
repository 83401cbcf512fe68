"""Attachments and a message's sources, in Chromium."""

from playwright.sync_api import expect

from tests.support import documents
from tests.support.attachments import inline, put_document
from tests.support.scripts import trigger


def test_a_message_names_its_files_and_its_source_downloads(stack, api, page, visit, add_task):
    leave = documents.pdf("Cover", "Holiday: 27 days, which lapse in March.")
    put_document(api, "rules", "hr/leave.pdf", leave)
    conversation = api.conversation(add_task(knowledge=["rules"]))
    stack.model.on(word := trigger(), "You have 27 days; they lapse in March.")
    visit(f"chat/{conversation}")
    api.say(conversation, f"What holiday? {word}", attachments=[inline("<b>a.txt", "Plums"), inline("b.txt", "")])
    expect(page.locator(".entry.user li")).to_contain_text(["<b>a.txt", "empty"])
    with page.expect_download() as download:
        page.get_by_role("button", name="hr/leave.pdf, page 2").click()
    assert (download.value.suggested_filename, download.value.path().read_bytes()) == ("leave.pdf", leave)
