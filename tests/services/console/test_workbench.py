"""The workbench, in Chromium, on a real stack."""

import json
import re

from playwright.sync_api import expect

from tests.services.console.chatting import composer, downloaded, draft_text, press, say
from tests.support.accessibility import PHONE, check_accessibility
from tests.support.scripts import draft, facts, trigger
from tests.support.waiting import wait_until

NOTE = """\
# Kept by Legal
name_for_system: note
x-desk: 007
definition_for_system: The user wants a note  # from the brief
final_instruction: >
  Write it,
  briefly.
infos_to_extract:
  # Ask this first
  - {info_name: recipient,   description: Who gets it}
  - info_name: flat
    description: The flat
    required: Yes
    pattern: "^[0-9]+$"
greeting: Hello
"""


def open_tab(page, name):
    page.get_by_role("tab", name=name, exact=True).click()


def field(scope, label):
    return scope.get_by_label(label, exact=True)


def problems(page):
    return page.get_by_role("region", name="Problems")


def published(api, name="note"):
    return api.get(f"/v1/tasks/{name}/text")


def save(api, text, name="note"):
    """As another editor does."""
    revision = api.http.get(f"/v1/tasks/{name}/text").json().get("revision")
    api.http.put(f"/v1/tasks/{name}/text", json={"text": text, "base_revision": revision}).raise_for_status()


def publish_now(page):
    expect(page.get_by_role("button", name="Publish now")).to_be_enabled()
    press(page, "Publish now")


def publish(page):
    press(page, "Publish")
    publish_now(page)
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_the_form_and_the_yaml_edit_one_text_and_leave_the_rest_of_it_alone(api, page, visit):
    save(api, NOTE)
    visit("workbench/note")
    first, second, third = (page.get_by_role("group", name=f"Fact {number}") for number in (1, 2, 3))
    expect(page.get_by_role("button", name="x-desk")).to_be_visible()
    expect(second.get_by_role("button", name="pattern")).to_be_visible()
    expect(field(second, "Required")).to_be_checked()

    field(page, "Greeting").fill("")
    page.keyboard.type("#4: a")
    press(page, "Add a fact")
    page.keyboard.type("tone")
    expect(field(third, "Description")).to_have_accessible_description(re.compile("missing|empty"))
    check_accessibility(page)
    problems(page).get_by_role("button", name="Fact 3").click()
    page.keyboard.type("true")
    field(third, "Choices").press_sequentially("a\n1.10")
    field(third, "Question").fill("Which?")
    field(third, "Question").fill("")
    expect(problems(page)).to_have_text("No problems")
    field(third, "Required").uncheck()
    press(page, "Move fact 3 up")
    expect(field(second, "Name")).to_have_value("tone")
    press(page, "Remove fact 1")
    press(page, "Undo")
    page.reload()
    publish(page)
    added = '  - info_name: tone\n    description: "true"\n'
    added += '    choices:\n      - a\n      - "1.10"\n    required: false\n'
    expected = NOTE.replace("Hello", '"#4: a"').replace("  - info_name: flat", f"{added}  - info_name: flat")
    assert published(api)["text"] == expected

    press(page, "x-desk")
    page.keyboard.type("oops: [\n")
    expect(page.locator(".cm-lintRange-error")).to_be_visible()
    page.emulate_media(color_scheme="dark")
    check_accessibility(page)
    page.keyboard.press("Tab")
    expect(problems(page)).to_be_focused()
    open_tab(page, "Form")
    expect(page.get_by_text("The form cannot read this text")).to_be_visible()
    press(page, "Publish")
    expect(page.get_by_role("alert")).to_contain_text("cannot be published")
    expect(page.get_by_role("button", name="Publish now")).to_be_disabled()
    press(page, "Cancel")
    press(page, "Discard changes")
    press(page, "Discard")
    expect(field(first, "Name")).to_have_value("recipient")
    expect(page.get_by_role("main")).to_be_focused()  # The button is gone.

    # The answer about a text with an error comes only once that is mended.
    held = []
    page.route("**/tasks/check", lambda route: held.append(route))
    with page.expect_request(lambda request: "bad/name" in (request.post_data or "")):
        field(page, "Name that programs use").fill("bad/name")
    with page.expect_request(lambda request: "name_for_system: memo" in (request.post_data or "")):
        field(page, "Name that programs use").fill("memo")
    expect(problems(page)).to_contain_text("Checking")
    for route in reversed(held):
        with page.expect_response("**/tasks/check"):
            route.continue_()
    page.unroute("**/tasks/check")
    expect(page.get_by_text("published as a new task")).to_be_visible()
    expect(problems(page)).to_have_text("No problems")
    save(api, NOTE.replace(": note", ": taken"), "taken")
    field(page, "Name that programs use").fill("taken")
    press(page, "Publish")
    expect(page.get_by_role("alert")).to_contain_text("named “taken” already")
    press(page, "Cancel")
    field(page, "Name that programs use").fill("memo ")
    publish(page)
    expect(page).to_have_url(re.compile("workbench/memo$"))
    renamed = expected.replace(": note", ': "memo "')
    assert (published(api)["text"], published(api, "memo")["text"]) == (expected, renamed)
    assert downloaded(page, "Download") == ("memo.yaml", renamed.encode())


def test_two_editors_and_two_tabs_lose_nothing(api, page, visit):
    save(api, NOTE)
    visit("workbench/note")
    field(page, "Greeting").fill("Mine")
    with page.expect_popup() as opened:
        page.evaluate("open(location.href)")
    other = opened.value
    expect(field(other, "Greeting")).to_have_value("Mine")
    field(other, "Greeting").fill("Mine too")
    expect(field(page, "Greeting")).to_have_value("Mine too")

    # Their change comes between the review and the click, and only the refusal can tell of it.
    def overtake(route):
        save(api, NOTE.replace("007", "008"))
        route.continue_()

    page.route(
        "**/tasks/note/text", lambda route: overtake(route) if route.request.method == "PUT" else route.continue_()
    )
    press(page, "Publish")
    publish_now(page)
    expect(page.get_by_role("dialog", name="This task has changed")).to_contain_text("008")
    page.unroute("**/tasks/note/text")
    check_accessibility(page)
    press(page, "Merge both")
    publish_now(page)
    expect(page.get_by_role("dialog")).to_be_hidden()
    merged = NOTE.replace("007", "008").replace("Hello", "Mine too")
    assert published(api)["text"] == merged
    expect(other.get_by_text("Published", exact=True)).to_be_visible()
    expect(field(other, "Greeting")).to_have_value("Mine too")
    other.close()

    def clash(mine, theirs):
        field(page, "Greeting").fill(mine)
        save(api, merged.replace("Mine too", theirs))
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        press(page, "Review")
        expect(page.get_by_role("dialog")).to_contain_text("You both changed the same part")

    clash("Second", "Theirs")
    press(page, "Keep only mine")
    publish(page)
    assert published(api)["text"] == merged.replace("Mine too", "Second")
    clash("Third", "Theirs again")
    press(page, "Take theirs")
    press(page, "Discard")
    expect(field(page, "Greeting")).to_have_value("Theirs again")
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()

    field(page, "Greeting").fill("Last")
    api.http.delete("/v1/tasks/note").raise_for_status()
    page.reload()
    press(page, "Review")
    press(page, "Keep mine as a new task")
    publish(page)
    assert published(api)["text"] == merged.replace("Mine too", "Last")

    # No lines overlap, but the second would give their question to my fact, and the third has a key twice.
    flat = NOTE[NOTE.index("  - info_name: flat") : NOTE.index("greeting")]
    asks = NOTE.replace(flat, flat + "    question: Which?\n")
    pairs = [
        (NOTE.replace("Write it,", "Say it,"), asks.replace("briefly", "warmly")),
        (NOTE.replace(flat, "  - info_name: house\n    description: The house\n"), asks),
        (NOTE + "icon: A\n", "icon: B\n" + NOTE),
    ]
    script = """async ([base, pairs]) => {
        const { joined } = await import(new URL("js/workbench/joining.js", document.baseURI));
        return pairs.map((pair) => joined(base, ...pair));
    }"""
    assert page.evaluate(script, [NOTE, pairs]) == [pairs[0][1].replace("Write it,", "Say it,"), None, None]


def test_new_tasks_are_tried_before_they_are_published(stack, api, page, visit):
    def create(title, begin_with):
        visit("workbench")
        press(page, "New task")
        field(page, "Title").fill(title)
        field(page, "Begin with").select_option(label=begin_with)
        press(page, "Create")

    def trials():
        return [row["id"] for row in stack.sql("SELECT id FROM conversations WHERE tenant = %s", api.tenant)]

    create("Launch post", "A copy of LinkedIn post")
    found = facts(news="A launch", audience="Customers")
    stack.model.on(news := trigger(), found + draft("Launch", "We have launched"))
    page.get_by_role("tabpanel", name="Try").get_by_label("What do you want to share?").fill(
        f"A launch, for Customers. {news}"
    )
    press(page, "Start")
    expect(page.get_by_role("group", name="Facts")).to_contain_text("Customers")
    page.evaluate("Object.keys(sessionStorage).forEach((item) => item.endsWith('.key') || delete sessionStorage[item])")
    page.reload()  # As in a new tab.
    press(page, "Save as a case")
    press(page, "Close")
    check_accessibility(page)
    [first] = trials()

    field(page, "Instruction").fill(instruction := trigger())
    expect(page.get_by_text("The text has changed since this trial began")).to_be_visible()
    composer(page).fill("Not sent yet")
    page.get_by_role("button", name="Start again").dblclick()
    expect(page.get_by_text("The text has changed since this trial began")).to_be_hidden()
    expect(composer(page)).to_have_value("Not sent yet")
    page.get_by_text("Details of turn").click()
    page.get_by_text("Prompt and raw reply").click()
    expect(page.get_by_role("log")).to_contain_text(instruction)
    press(page, "Draft")
    expect(draft_text(page)).to_have_text("We have launched")
    wait_until(lambda: first not in trials(), "the first trial to be deleted")
    assert len(trials()) == len(api.get("/v1/tasks/launch_post/cases")["items"]) == 1
    assert api.http.get("/v1/tasks/launch_post").status_code == 404

    create("Refund desk", "A small decision tree")
    page.get_by_role("tabpanel", name="Tree").get_by_role("button", name=re.compile("^help")).click()
    expect(page.locator(".cm-activeLine")).to_have_text("help:")
    stack.model.on(word := trigger(), "yes")
    open_tab(page, "Try")
    press(page, "Start")
    say(page, f"My money back {word}")
    expect(page.get_by_role("log")).to_contain_text("What is the order number?")
    open_tab(page, "Tree")
    expect(page.get_by_role("tabpanel", name="Tree").locator("[aria-current]")).to_contain_text("order")
    publish(page)
    assert "wants_refund" in api.get("/v1/tasks/refund_desk")["document"]["tree"]["nodes"]

    visit("workbench")
    expect(page.get_by_role("main").get_by_role("listitem").first).to_contain_text(
        re.compile("Launch post.*Not published")
    )
    check_accessibility(page)


def test_a_key_that_only_edits_hides_a_files_task_and_brings_it_back_on_a_phone(new_tenant, page, visit):
    author = new_tenant(scopes=("tasks",))
    original = published(author, "follow_up_email")
    page.set_viewport_size(PHONE)
    visit("workbench?q=follow_up", author)
    expect(page.get_by_role("listitem")).to_contain_text(["From a file"])
    page.get_by_role("link", name="Follow-up email").click()
    field(page, "Question in French").first.fill('À "qui" ?')
    check_accessibility(page)
    press(page, "Try and review")
    expect(page.get_by_text("Trying needs a key that also has the scope use")).to_be_visible()
    expect(field(page, "Greeting")).to_be_hidden()
    press(page, "Publish")
    expect(page.get_by_role("dialog")).to_contain_text("Deleting the copy brings the file's task back")
    publish_now(page)
    expect(page.get_by_text("Hides a file's task")).to_be_visible()
    assert published(author, "follow_up_email")["text"] == original["text"].replace("À qui écrivez-vous ?", 'À "qui" ?')

    press(page, "Delete")
    press(page.get_by_role("dialog"), "Delete")
    expect(page.get_by_role("heading", name="Workbench")).to_be_visible()
    assert published(author, "follow_up_email") == original

    as_json = {"name_for_system": "note", "definition_for_system": "A note", "final_instruction": "Write", "x-n": 2**70}
    save(author, json.dumps(as_json, indent=4) + "\n")
    visit("workbench/note", author)
    field(page, "Instruction").fill('Say "no"\nkindly')
    field(page, "Keep a summary of long conversations").check()
    field(page, "LinkedIn post").check()
    publish(page)
    as_json |= {"final_instruction": 'Say "no"\nkindly', "summarize": True, "tasks": ["linkedin_post"]}
    assert published(author)["text"] == json.dumps(as_json, indent=4) + "\n"
