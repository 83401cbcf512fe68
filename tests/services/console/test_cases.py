"""An expert saves a reply as a case, corrects it, and runs the cases."""

import json

from playwright.sync_api import expect

from errandry.testing import Gate, Reply
from tests.services.console.chatting import button, downloaded, press
from tests.support.accessibility import PHONE, check_accessibility
from tests.support.scripts import draft, question, trigger


def test_a_complaint_becomes_a_case_that_fails_until_the_task_is_mended(stack, api, page, visit, add_task):
    add_task()
    slow = Reply(gate := Gate(), draft("Thanks", "Dear all"))
    stack.model.on(said := trigger(), draft("Thanks", "Dear all"), slow, question("Who is it for?"))
    turn = api.say(api.conversation("note"), said)
    visit(f"inbox/{turn['conversation_id']}")
    button(page, "Save as a case").dblclick()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("Dear all")
    dialog.get_by_label("Name").fill("Asks first")
    dialog.get_by_label("The reply is", exact=True).select_option("a question")
    dialog.get_by_label("Kind of check").select_option("contains")
    press(page, "Add check")
    page.keyboard.type("who | whom")
    check_accessibility(page)

    # Someone else saves first, with a number that a double would round. Nothing typed is lost to that or a reload.
    [case] = api.get("/v1/tasks/note/cases")["items"]
    theirs = case["content"] | {"id": "Theirs", "x-order": 12345678901234567}
    api.http.patch(f"/v1/cases/{case['id']}", json={"base_revision": 1, "content": theirs}).raise_for_status()
    press(page, "Save")
    expect(dialog.get_by_role("alert")).to_contain_text("Someone else has changed this case")
    visit("workbench/note?tab=cases&pane=side")
    page.reload()
    page.get_by_text("Unsaved", exact=True).click()
    press(page, "Edit case")
    press(page, "Replace theirs")
    item = page.locator("details.case")
    expect(item).to_contain_text("The reply says “who” or “whom”")
    name, file = downloaded(page, "Download cases")
    assert (name, json.loads(file)["x-order"]) == ("note.jsonl", 12345678901234567)
    assert json.loads(file)["expect"] == {"outcome": "question", "contains": [["who", "whom"]]}

    press(page, "Run on published")
    gate.wait()
    page.reload()
    expect(page.get_by_text("Running: 0 of 1 done")).to_be_visible()
    gate.open()
    item.get_by_text("Failed").click()
    expect(item).to_contain_text("Instead: a draft")
    check_accessibility(page)
    press(page, "Run on my text")
    expect(page.get_by_text("1 of 1 passed")).to_be_visible()
    expect(item).to_contain_text("Who is it for?")

    other = api.post("/v1/tasks/note/cases", {"content": json.loads(file) | {"id": "Other"}})
    api.post("/v1/tasks/note/case-runs", {"cases": ["Other"]})
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(item.locator("summary")).to_have_text(["PassedOther", "PassedAsks first"])
    api.http.delete(f"/v1/cases/{other['id']}").raise_for_status()
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(item).to_have_count(1)

    page.set_viewport_size(PHONE)
    press(page, "New case")
    dialog.get_by_label("Name").fill("Asks first")
    dialog.get_by_label("The user says").fill("Hello")
    press(page, "Save")
    expect(dialog.get_by_role("alert")).to_have_text("A case has this name already. Choose another.")
    check_accessibility(page)
    press(page, "Discard my changes")
    press(page, "Edit case")
    press(page, "Edit as YAML")
    text = dialog.get_by_label("The case as YAML")
    text.fill("- id: new\n  messages: [{role: user, text: Hi}]\n  expect: {outcome: letter}")
    press(page, "Save")
    expect(dialog.get_by_role("alert")).to_contain_text("Line 3")
    text.fill(text.input_value().replace("letter", "draft") + "\n# Why")
    press(page, "Save")
    expect(item.locator("summary")).to_have_text("Changednew")
    press(page, "Edit case")
    expect(dialog).to_contain_text("drops the comments")
    press(page, "Close")
    item.get_by_role("button", name="Delete").click()
    dialog.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No cases yet")).to_be_visible()
    check_that_the_form_keeps_each_kind_of_check_and_reads_typed_values(page)


def check_that_the_form_keeps_each_kind_of_check_and_reads_typed_values(page):
    written = {
        "task": None,
        "outcome": "approval",
        "contains": ["a | b", ["c", "d"]],
        "excludes": ["e"],
        "facts": {"zip": "01234", "trade": {"any_of": ["a", None]}, "budget": None, "items": [1, "2"]},
        "missing": [],
        "tool": "pay",
        "arguments": {"amount": 12.5},
        "data": {"urgent": True},
        "draft": {"contains": ["f"], "excludes": ["g"]},
        "sources": ["a, b.txt"],
        "path": ["ask", "pay"],
        "language": "de",
        "x-why": "A note",
    }
    typed = {"zip": "99", "amount": "3 | 4", "urgent": "", "budget": "low", "e": "x | y"}
    kept, edited = page.evaluate(
        """async ([written, typed]) => {
            const { checksOf, expectOf } = await import(new URL("js/cases/expectations.js", document.baseURI));
            const edit = (check) => ({ ...check, text: typed[check.name || check.text] ?? check.text });
            return [expectOf(checksOf(written), written), expectOf(checksOf(written).map(edit), written)];
        }""",
        [written, typed],
    )
    assert (kept, edited["excludes"]) == (written, ["x", "y"])
    assert edited["facts"] == written["facts"] | {"zip": "99", "budget": "low"}
    assert (edited["arguments"], edited["data"]) == ({"amount": {"any_of": [3, 4]}}, {"urgent": None})
