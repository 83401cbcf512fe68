"""How the gateway serves the console's files."""

import httpx
import pytest


@pytest.mark.parametrize("path", ["/", "/console", "/console/"])
def test_the_console_needs_no_key_and_has_a_strict_policy(stack, path):
    response = httpx.get(stack.url + path, follow_redirects=True, trust_env=False)
    assert (response.status_code, response.url.path) == (200, "/console/")
    policy = response.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "require-trusted-types-for 'script'" in policy
    assert "unsafe" not in policy and "http" not in policy and "*" not in policy


@pytest.mark.parametrize("path", ["nothing.js", "js/", "%2e%2e/site.py", "%00", "x" * 5000], ids=lambda path: path[:16])
def test_nothing_but_its_files_is_served(stack, path):
    response = stack.http.get(f"/console/{path}")
    assert (response.status_code, response.json()["code"]) == (404, "not_found")


def test_the_console_is_no_part_of_the_api_document(stack):
    assert not [path for path in stack.get("/openapi.json")["paths"] if path == "/" or "console" in path]
