from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.tenants import add_tenant


@pytest.fixture
def new_tenant(stack):
    def add(**options):
        # In a thread, since Playwright's event loop is running in this one.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(add_tenant, stack, **options).result()

    return add


@pytest.fixture
def api(new_tenant):
    """A tenant of the test's own, so that lists hold only what the test put there."""
    return new_tenant()


@pytest.fixture
def visit(page, api):
    """Opens an address of the console, signed in."""

    def go(address="", who=api):
        if page.url == "about:blank":
            page.goto(f"{who.url}/console/#/{address}")
            page.get_by_label("API key").fill(who.key)
            page.keyboard.press("Enter")
        else:
            page.goto(f"{who.url}/console/#/{address}")

    return go


@pytest.fixture
def add_task(api):
    def add(name="note", tools=(), **fields):
        document = {"name_for_system": name, "definition_for_system": "A note", "final_instruction": "Write it"}
        named = [{"tool_name": tool, "usage_description": "Use it"} for tool in tools]
        return api.post("/v1/tasks", document | fields | ({"tools": named} if named else {}))["name"]

    return add
