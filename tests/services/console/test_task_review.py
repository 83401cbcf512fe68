"""A task's versions and its tree, in Chromium."""

from playwright.sync_api import expect

from tests.support.accessibility import PHONE, check_accessibility

TEXT = "# For <b>Ana</b>\nname_for_system: note\ndefinition_for_system: A note\nfinal_instruction: Write it briefly\n"


def test_versions_are_compared_and_a_rollback_overwrites_no_newer_change(api, page, visit, add_task):
    def save(text):
        body = {"text": text, "base_revision": api.get("/v1/tasks/note/text")["revision"]}
        api.http.put("/v1/tasks/note/text", json=body).raise_for_status()

    add_task()
    save(TEXT)
    save(TEXT.replace("briefly", "warmly"))
    visit("workbench/note?tab=versions&edit=yaml")
    changed = page.locator(".diff-line:is(.added, .removed)")
    expect(changed.locator("mark")).to_have_text(["briefly", "warmly"])
    page.get_by_label("Compare").select_option("Version 1")
    expect(changed).to_contain_text(["added: # For <b>Ana</b>", "removed: final_instruction: Write it", "warmly"])
    check_accessibility(page)

    page.get_by_role("button", name="Roll back to version 2").click()
    save(TEXT + "# Somebody else's\n")
    confirm = page.get_by_role("dialog").get_by_role("button", name="Roll back")
    confirm.click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("Someone has changed this task")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Roll back to version 2").click()
    confirm.dblclick()
    expect(page.locator(".versions-list li").first).to_contain_text("Version 5In service")
    expect(page.get_by_role("button", name="Roll back to version 2")).to_be_focused()
    assert api.get("/v1/tasks/note/text")["text"] == TEXT

    page.get_by_role("button", name="Edit version 3").click()
    expect(changed.locator("mark")).to_have_text(["briefly", "warmly"])
    expect(page.locator(".diff-key")).to_contain_text(["Version 5", "Your text"])
    page.set_viewport_size(PHONE)
    page.get_by_role("button", name="Try and review").click()
    page.get_by_role("button", name="Edit version 1").click()
    expect(page.get_by_role("dialog")).to_contain_text("unpublished changes")
    page.keyboard.press("Escape")
    check_accessibility(page)


def test_a_tree_shows_a_conversations_path_and_is_read_by_keyboard(api, page, visit, add_task):
    chain = [f"step{number}" for number in range(20)]
    nodes = {name: {"type": "question", "text": f"<i>{name}</i>?"} for name in ("init", "constructor", "other", *chain)}
    edges = [
        {"from": "init", "to": "constructor", "equals": "left"},
        {"from": "init", "to": "other"},
        {"from": "other", "to": "other", "equals": "again", "limit": 2},
        *({"from": source, "to": target} for source, target in zip(["constructor", *chain], chain, strict=False)),
    ]
    conversation = api.conversation(add_task(tree={"nodes": nodes, "edges": edges}))
    for text in ("Hello", "left"):
        api.say(conversation, text)
    visit(f"inbox/{conversation}")
    current = page.locator(".tree-node[aria-current]")
    expect(current).to_have_accessible_description("Now here. Leads to step0")
    api.say(conversation, "Go on")
    expect(current).to_contain_text("step0")
    expect(page.locator(".tree-node.passed .tag")).to_have_text(["✓ 1", "✓ 2"])
    expect(page.locator(".tree-edge.taken")).to_have_count(2)
    assert sorted(page.locator(".tree-label text").all_text_contents()) == ["again, limit 2", "else", "left"]

    page.get_by_role("button", name="Fit width").focus()
    for key, details in (("Tab", "<i>step0</i>?"), ("ArrowUp", "Go on"), ("End", "step19"), ("Home", "left")):
        page.keyboard.press(key)
        expect(page.locator(".tree-details")).to_contain_text(details)
        expect(page.locator(".tree-node:focus")).to_be_in_viewport()
    page.get_by_label("Go to a node").select_option("step12")
    expect(page.locator(".tree-node", has_text="step12")).to_be_in_viewport()
    check_accessibility(page)
