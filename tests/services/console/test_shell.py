"""Signing in and out, addresses, and what every page is built from, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.accessibility import DESKTOP, PHONE, check_accessibility


def test_a_key_stays_in_the_tab_and_opens_only_what_its_scopes_allow(stack, page, new_tenant):
    user, urls = new_tenant(scopes=["use"]), []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(stack.url)
    for wrong in ("not-a-key", "clé ☃"):
        page.get_by_label("API key").fill(wrong)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("does not accept this key")
    check_accessibility(page)
    page.keyboard.press("ControlOrMeta+A")
    page.keyboard.type(f" {user.key} \n")
    sections = page.get_by_role("navigation", name="Sections").get_by_role("link")
    expect(sections).to_have_text(["Playground", "Inbox"])
    assert page.evaluate("[Object.values(sessionStorage), localStorage.length, document.cookie]") == [[user.key], 0, ""]
    page.set_viewport_size(PHONE)
    for address, message in [("nowhere", "no page"), ("status", "scope admin"), ("tasks/%", "no page")]:
        page.goto(f"{stack.url}/console/#/{address}")
        expect(page.get_by_role("alert")).to_contain_text(message)
    check_accessibility(page)
    assert all(url.startswith(stack.url) and user.key not in url for url in urls)

    expect(sections).to_have_count(0)
    page.get_by_role("button", name="Menu").click()
    sections.first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Playground")
    page.set_viewport_size(DESKTOP)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("API key")).to_be_focused()
    assert page.evaluate("sessionStorage.length") == 0
    page.keyboard.type(f"{new_tenant(scopes=['tasks']).key}\n")
    expect(sections).to_have_text(["Workbench", "Knowledge"])
    expect(page).to_have_url(f"{stack.url}/console/#/workbench")


RENDER = """async (text) => {
    const { html, render } = await import("./vendor/preact.js");
    const { Markdown } = await import("./js/ui/markdown.js");
    const node = document.createElement("div");
    render(html`<${Markdown} text=${text} />`, node);
    return node.firstChild.innerHTML.replaceAll("\\n", "");
}"""
LINK = 'href="https://example.com/a" target="_blank" rel="noopener noreferrer" title="https://example.com/a"'
MARKDOWN = {
    "**a** _b_\nc": "<p><strong>a</strong> <em>b</em><br>c</p>",
    "3. a": '<ol start="3"><li>a</li></ol>',
    "|a|\n|-:|": '<table tabindex="0"><thead><tr><th>a</th></tr></thead></table>',
    "[a](https://example.com/a)": f"<p><a {LINK}>a</a></p>",
    "![a](https://example.com/a)": f"<p>!<a {LINK}>a</a></p>",
    "[a](javascript:b) [c](#/users) [d](//e)": "<p>[a](javascript:b) [c](#/users) [d](//e)</p>",
    "<img src=x onerror=a>": "<p>&lt;img src=x onerror=a&gt;</p>",
    "Dear <name>, 2 * 3 * 4": "<p>Dear &lt;name&gt;, 2 * 3 * 4</p>",
}


def test_markdown_is_rendered_and_nothing_in_it_runs_or_loads(stack, page):
    page.goto(stack.url)
    assert {text: page.evaluate(RENDER, text) for text in MARKDOWN} == MARKDOWN


def test_a_page_with_no_control_can_be_scrolled_by_keyboard(page, visit):
    page.set_viewport_size(PHONE)
    visit("status")
    expect(page.get_by_role("status")).to_contain_text("Ready.")
    check_accessibility(page)


def test_the_accessibility_check_finds_a_field_without_a_label(stack, page):
    page.goto(stack.url)
    page.locator("label").evaluate("label => label.remove()")
    with pytest.raises(AssertionError, match="label: <input"):
        check_accessibility(page)
