"""The nginx example of docs/operations.md, in front of a gateway."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from errandry import Client
from errandry.client import InvalidRequest
from errandry.settings.limits import Limits
from tests.docs.pages import page_at
from tests.support.nginx import nginx
from tests.support.paths import ROOT
from tests.support.tenants import add_tenant


@pytest.fixture(scope="module")
def url(stack, tmp_path_factory):
    [example] = [block.content for block in page_at(ROOT / "docs/operations.md").blocks if block.info == "nginx"]
    with nginx(tmp_path_factory.mktemp("nginx"), example.replace("http://127.0.0.1:8400", stack.url)) as root:
        yield f"{root}/ai"


@pytest.mark.parametrize(
    ("path", "place"),
    [
        ("/", "/console/"),
        ("/console", "/console/"),
        ("/docs/", "/docs"),
        ("/v1/tasks/?limit=1", "/v1/tasks?limit=1"),
        ("/v1/tasks/follow_up_email/", "/v1/tasks/follow_up_email"),
    ],
)
def test_redirects_keep_the_prefix(stack, url, path, place):
    for base in (url, stack.url):
        answer = stack.http.get(base + path, follow_redirects=True)
        assert (answer.status_code, str(answer.url)) == (200, base + place)
        assert "//" not in answer.history[0].headers["location"]  # So it keeps a proxy's https too.


def test_the_docs_work_under_the_prefix_with_no_internet(stack, url, page):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{url}/docs")
    page.get_by_role("button", name="GET /healthz").first.click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"alive": true')
    assert f"{url}/healthz" in asked
    assert [other for other in asked if not other.startswith((f"{url}/", "data:"))] == []
    assert stack.http.get(f"{url}/v1/nothing/").status_code == 404


def test_an_id_in_a_path_arrives_as_it_was_sent(stack, url):
    with ThreadPoolExecutor(1) as pool:  # Playwright's event loop may be running in this thread.
        api = pool.submit(add_tenant, stack).result()
    kept, _ = (api.conversation("follow_up_email", user={"id": user_id}) for user_id in ("b", "a/../b"))
    assert api.http.delete(f"{url}/v1/users/a%2F..%2Fb").json()["deleted"] == 1
    assert [each["id"] for each in api.get(f"{url}/v1/conversations?user_id=b")["items"]] == [kept]


def test_the_console_works_under_the_prefix(stack, url, page):
    page.goto(f"{url}/")
    page.get_by_label("API key").fill(stack.key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Split a bill").last).to_be_visible()


def test_the_largest_file_passes_and_a_larger_one_is_refused_with_its_cause(stack, url):
    most = Limits().file_bytes
    with Client(url, stack.key) as client:
        client.delete_file(client.upload_file(bytes(most)).id)
        for size, cause in ((most + 1_000_000, "limits.file_bytes"), (Limits().import_bytes + 20_000_000, "A proxy")):
            with pytest.raises(InvalidRequest, match=cause):
                client.upload_file(bytes(size))
        assert client.put_document("proxied", "hr/a b.txt", b"Plums").name == "hr/a b.txt"
        client.delete_document("proxied", "hr/a b.txt")
