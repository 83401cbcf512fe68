"""The admin's pages in Chromium: usage, knowledge, users, a turn's details and the status."""

import json
import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from errandry.testing import Refusal
from errandry_services.launcher.roles import FLOWER_USER
from tests.support.accessibility import DESKTOP, PHONE, check_accessibility
from tests.support.browser import watched_page
from tests.support.flower import flower_client
from tests.support.recorder import Answer
from tests.support.scripts import proposal, trigger
from tests.support.usage import add_usage
from tests.support.waiting import wait_until

CONFIG = """
limits.file_bytes = 100000
models.priced = { base_url = "URL", model = "scripted", prices = { input = 1000000, output = 0, currency = "EUR" } }
"""
DROP = """([name, text, times]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text.repeat(times)], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""
BARS = """async () => {
    const { Chart } = await import("/console/vendor/chart.js");
    const { datasets = [] } = Chart.getChart(document.querySelector("canvas"))?.data ?? {};
    return datasets.map(({ label, data, backgroundColor }) => ({ label, data, backgroundColor }));
}"""


@pytest.fixture(scope="module")
def stack(new_stack, shared_model):
    """Its own, since these tests need Flower and prices, and stop its processes."""
    with new_stack(roles={"gateway": 0}, config=CONFIG.replace("URL", shared_model.url)) as own:
        own.flower_url = f"http://127.0.0.1:{own.start('flower').port}/"
        own.start("gateway", env={"ERRANDRY_FLOWER_URL": own.flower_url})
        own.wait_ready()
        yield own


@pytest.fixture
def page(browser, stack):
    login = {"username": FLOWER_USER, "password": stack.env["ERRANDRY_FLOWER_PASSWORD"]}
    with watched_page(browser, viewport=DESKTOP, http_credentials=login | {"origin": stack.flower_url[:-1]}) as opened:
        yield opened


@contextmanager
def paused(process):
    process.pause()
    try:
        yield
    finally:
        process.resume()


def check_on_a_phone(page):
    page.set_viewport_size(PHONE)
    check_accessibility(page)
    page.set_viewport_size(DESKTOP)


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path().read_bytes()


def test_usage_is_summed_exactly_by_currency_and_only_the_operator_sees_every_tenant(stack, page, visit, new_tenant):
    acme, _ = new_tenant(name="acme"), new_tenant(name="globex")
    add_usage(stack, "acme", "2020-03-01", cost="0.1")
    add_usage(stack, "acme", "2020-03-02", cost="0.2")
    add_usage(stack, "acme", "2020-03-02", task="recap", model="local")
    add_usage(stack, "globex", "2020-03-02", cost="123456789.000000001")
    add_usage(stack, "globex", "2020-03-03", model="paris", cost="5", currency="EUR")

    def expect_table(*rows):
        cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent).join('|'))"
        wait_until(lambda: page.locator("tr").evaluate_all(cells) == list(rows), f"the table {rows}")

    def expect_bars(**series):
        wait_until(lambda: {one["label"]: one["data"] for one in page.evaluate(BARS)} == series, f"the bars {series}")

    visit("usage?since=2020-03-01&until=2020-03-03", stack)
    expect_table(
        "Tenant|Cost in EUR|Cost in USD|Tokens without a price|Calls|Tokens in|Tokens out",
        "globex|5.00|123,456,789.000000001|–|2|2,000|200",
        "acme|Not known|0.300000000|1,100|3|3,000|300",
        "Total|5.00|123,456,789.300000001|1,100|5|5,000|500",
    )
    expect_bars(globex=[0, 0, 5])
    page.get_by_role("combobox", name="Chart of").select_option("Calls")
    expect_bars(acme=[1, 2, 0], globex=[0, 1, 1])
    light = page.evaluate(BARS)
    page.emulate_media(color_scheme="dark")
    wait_until(lambda: page.evaluate(BARS) != light, "the chart's dark colours")
    check_on_a_phone(page)

    page.get_by_role("combobox", name="Tenant").select_option("acme")
    for field in ("Day", "Task", "Tenant"):
        page.get_by_role("checkbox", name=field).click()
    page.get_by_label("First day").fill("2020-03-02")
    page.reload()
    expect_table(
        "Day|Task|Cost in USD|Tokens without a price|Calls|Tokens in|Tokens out",
        "2 Mar 2020|note|0.20|–|1|1,000|100",
        "2 Mar 2020|recap|Not known|1,100|1|1,000|100",
        "Total|0.20|1,100|2|2,000|200",
    )
    page.get_by_role("combobox", name="Model").select_option("local")
    expect(page.get_by_role("definition").first).to_have_text("Not known")
    for query, words in [("since=2020-02-30", "Choose a first"), ("since=2021-01-01&until=2020-01-01", "comes after")]:
        visit(f"usage?{query}")
        expect(page.get_by_role("alert")).to_contain_text(words)

    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("API key").fill(acme.key)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Last 7 days").click()
    expect(page.get_by_text("No usage")).to_be_visible()
    visit("usage?since=2020-01-01&until=2020-12-31&tenant=globex&by=tenant")
    expect_bars(note=[0, 0, 0.3, *[0] * 9])
    expect(page.get_by_role("main")).not_to_contain_text("globex")


def test_documents_are_added_replaced_searched_and_deleted(stack, page, visit, new_tenant):
    author, name = new_tenant(name="default", scopes=["tasks"]), "50% <b>leave #1?.txt"
    first, second = b"Leave is 25 days a year.", b"Leave is 30 days a year."
    uploads = page.get_by_role("region", name="Add documents")
    documents = page.get_by_role("region", name="Documents", exact=True)
    results = page.get_by_role("region", name="Trial search")

    def choose(files):
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Add files").press("Enter")
        chooser.value.set_files([{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()])

    def row(name):
        return documents.get_by_role("listitem").filter(has_text=name)

    visit("knowledge", author)
    page.get_by_label("New collection").fill("staff rules")
    page.keyboard.press("Enter")
    expect(page.get_by_label("New collection")).to_have_accessible_description(re.compile("no spaces"))
    check_accessibility(page)
    page.get_by_label("New collection").fill("règles")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No documents yet")).to_be_visible()
    (stack.tasks_dir / "knowledge/règles").mkdir(parents=True)
    stack.write("knowledge/règles/bicycles.txt", "Bicycles are kept in the cellar.")
    wait_until(lambda: author.http.get("/v1/knowledge/règles/documents/bicycles.txt").json().get("is_searched"))

    with paused(stack["files"]):
        choose({name: first, "empty.txt": b"", "bicycles.txt": b"Mine"})
        page.evaluate(DROP, ["huge.txt", "x", 5_000_000])
        expect(row(name)).to_contain_text("Being read")
    expect(row(name)).to_contain_text("Ready")
    expect(row("empty.txt")).to_contain_text("The file is empty")
    expect(uploads.get_by_role("alert")).to_contain_text(["a file on the server", "too large"])
    expect(row("bicycles.txt")).to_contain_text("From the server's folder")
    expect(row("bicycles.txt").get_by_role("button")).to_have_text(["Download"])
    page.get_by_label("Question").fill("How many days of leave?")
    page.keyboard.press("Enter")
    expect(results).to_contain_text(re.compile("leaves out 1 document.*25 days", re.S))

    choose({name: second})
    expect(uploads).to_contain_text("has this name already")
    assert downloaded(page, f"Download {name}") == first
    check_on_a_phone(page)
    page.get_by_role("button", name=f"Replace {name}").dblclick()
    expect(results.get_by_role("listitem").first).to_contain_text("30 days")

    page.route("**/dropped.md", lambda route: route.abort(), times=1)
    page.evaluate(DROP, ["dropped.md", "Parking is free.", 1])
    expect(uploads).to_contain_text("does not answer")
    page.get_by_role("link", name="All collections").click()
    page.get_by_role("link", name="règles 3 documents").click()
    page.get_by_role("button", name="Try again dropped.md").click()
    expect(row("dropped.md")).to_be_visible()

    page.get_by_role("button", name=f"Delete {name}").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_role("heading", name="Documents")).to_be_focused()
    left = [each["name"] for each in author.get("/v1/knowledge/règles/documents")["items"]]
    assert left == ["bicycles.txt", "dropped.md", "empty.txt"]
    expect(documents.locator("strong")).to_have_text(left)


def test_a_user_with_any_id_is_exported_and_deleted(api, page, visit):
    ids = ["b", f"{'very.long.' * 20}name+tag@example.com", "%62 &#/../b"]
    for user_id in ids:
        api.conversation("follow_up_email", user={"id": user_id, "name": "Ana"})
    visit("users?id=nobody")
    expect(page.get_by_text("Nothing is stored")).to_be_visible()
    while len(ids) > 1:
        page.get_by_label("User id").fill(user_id := ids.pop())
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=2)).to_have_text(user_id)
        assert json.loads(downloaded(page, "Download their data").splitlines()[0])["data"]["user"]["id"] == user_id
        if len(ids) == 1:
            check_on_a_phone(page)
        page.get_by_role("button", name="Delete user").click()
        expect(page.get_by_role("dialog")).to_contain_text("1 conversation and 0 schedules")
        page.get_by_role("dialog").get_by_role("button", name="Delete user").click()
        expect(page.get_by_role("status")).to_contain_text("deleted, with 1 conversation")
        expect(page.get_by_role("status")).to_contain_text(api.get("/v1/erasures")["items"][0]["id"])
        assert [each["user"]["id"] for each in api.get("/v1/conversations")["items"]] == ids[::-1]


def test_a_turn_shows_its_exact_prompt_and_leads_to_its_tasks_in_flower(stack, api, page, visit, add_task, recorder):
    tool, ask = stack.add_tool(url=recorder.on("/pay", Answer("Paid")), tenants=["*"]), trigger()
    raw = f"<user_language>en</user_language>\n{proposal(tool, amount=5)}"
    rule = stack.model.on(ask, raw, Refusal.no_quota())
    conversation = api.conversation(add_task(tools=[tool], model="priced"))
    with flower_client(stack):
        proposing = api.say(conversation, ask)
        failed = api.wait_turn(api.decide(proposing["approval"]["id"])["next_turn_id"])

    def details(turn):
        found = page.locator("details", has_text=f"Details of turn {turn['id'][-8:]}")
        found.locator("summary").first.press("Enter")
        expect(found).to_contain_text(turn["id"])
        return found

    def expect_in_flower(shown, *tasks):
        with page.expect_popup() as popup:
            shown.get_by_role("link", name="Its tasks in Flower").click()

        def listed():
            popup.value.reload()
            expect(popup.value.locator("#tasks-table_info")).to_contain_text("tasks")
            rows = popup.value.locator("#tasks-table tbody tr")
            return sorted(" ".join(row.split()[:2]) for row in rows.all_inner_texts())

        wait_until(lambda: listed() == list(tasks), f"Flower to list {tasks}")
        popup.value.close()

    visit(f"inbox/{conversation}")
    shown, tokens = details(proposing), proposing["usage"]["input_tokens"]
    expect(shown).to_contain_text(re.compile(r"Queued[\d.]+ m?sFirst token after[\d.]+ m?sEnded after[\d.]+ m?s"))
    expect(shown).to_contain_text(f"{tokens:,} / {proposing['usage']['output_tokens']}Cost{tokens:,}.00 EUR")
    expect(shown.locator("time").first).to_have_text(re.compile(r"\d\d:\d\d:\d\d"))
    shown.get_by_text("Prompt and raw reply").click()
    expect(shown.locator("pre").last).to_be_visible()
    assert shown.locator("pre").all_text_contents() == [*(sent["content"] for sent in rule.requests[0].messages), raw]
    check_on_a_phone(page)
    expect_in_flower(shown, "llm SUCCESS", "parser SUCCESS", "tools SUCCESS")
    shown = details(failed)
    expect(shown).to_contain_text(failed["error"]["code"])
    expect_in_flower(shown, "llm FAILURE", "parser REVOKED", "tools SUCCESS")

    stack.sql("UPDATE api_keys SET scopes = '{use}' WHERE id = %s", api.key_id)
    wait_until(lambda: api.get("/v1/key")["scopes"] == ["use"])
    shown.get_by_text("Prompt and raw reply").click()
    expect(shown).to_contain_text("Your key may not read these prompts")

    page.get_by_role("button", name="Delete conversation").click()
    expect(page.get_by_role("dialog")).to_contain_text("messages, drafts, files")
    page.keyboard.press("Escape")
    assert api.http.get(f"/v1/conversations/{conversation}").is_success
    page.get_by_role("button", name="Delete conversation").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete conversation").dblclick()
    expect(page).not_to_have_url(re.compile(conversation))
    assert api.http.get(f"/v1/conversations/{conversation}").status_code == 404


def test_the_status_names_its_faults_and_says_how_old_it_is_when_the_gateway_hangs(stack, api, page, visit):
    page.clock.install()
    visit("status")
    verdict = page.get_by_role("status")
    expect(verdict).to_contain_text("Ready.")
    expect(page.get_by_role("link", name="Open Flower")).to_have_attribute("href", stack.flower_url)
    with paused(stack["gateway"]):
        page.clock.fast_forward(9000)
        expect(verdict).to_have_text("Not known. No new status has come from the gateway.")
        expect(page.get_by_text(re.compile(r"is from [\d:]+, \d+ seconds ago"))).to_be_visible()
        check_accessibility(page)
    expect(verdict).to_contain_text("Ready.")

    stack["llm"].stop()
    api.send(api.conversation("split_bill"), "Anyone there?")
    page.clock.fast_forward(2000)
    expect(verdict).to_contain_text(re.compile("Not ready.*No llm worker is alive.*errandry worker llm"))
    expect(page.get_by_label("Backlog").get_by_role("definition")).to_have_text("1")
    check_on_a_phone(page)
    stack["llm"].start()
