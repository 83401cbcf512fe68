import os

import pytest

from errandry import ErrandryError
from errandry.runtime.proxies import Proxies


@pytest.fixture
def proxy_for(monkeypatch):
    def proxy_for(url, **variables):
        monkeypatch.setattr(os, "environ", variables)
        return Proxies().for_url(url)

    return proxy_for


@pytest.mark.parametrize(
    ("url", "entries", "exempt"),
    [
        ("http://llm.test:8000/v1", "llm.test", True),
        ("http://llm.test:8000/v1", "http://llm.test", True),
        ("http://llm.test:8000/v1", "a.test, HTTP://LLM.test:8000/v1/", True),
        ("http://llm.test:8000/v1", "http://llm.test:9000", False),
        ("https://llm.test/v1", "llm.test:443", True),
        ("https://llm.test/v1", "a.test *.test", True),
        ("https://llm.test/v1", "a.test,*", True),
        ("https://llm.test/v1", "lm.test,http://,10.0.0.0/8", False),
        ("http://10.1.2.3:8000", "10.0.0.0/8", True),
        ("http://10.1.2.3:8000", "http://10.1.2.3/", True),
        ("http://10.1.2.3:8000", "10.1.3.0/24", False),
        ("http://[fd00::1]:8000", "fd00::1", True),
        ("http://[fd00::1]:8000", "http://[fd00::1]:8000", True),
    ],
)
def test_no_proxy_exempts(proxy_for, url, entries, exempt):
    assert proxy_for(url, ALL_PROXY="proxy.test:3128", NO_PROXY=entries) == (
        None if exempt else "http://proxy.test:3128"
    )


@pytest.mark.parametrize("variable", ["ALL_PROXY", "all_proxy", "HTTPS_PROXY"])
@pytest.mark.parametrize(
    "proxy", ["socks://me:sesame@p.test:1080", "socks5h://p.test", "http://p.test:port", "http://"]
)
def test_an_unusable_proxy_is_named_only_where_it_applies(proxy_for, variable, proxy):
    assert proxy_for("https://llm.test", **{variable: proxy}, NO_PROXY="llm.test") is None
    assert proxy_for("http://llm.test", **{variable: proxy}, HTTP_PROXY="http://p.test") == "http://p.test"
    with pytest.raises(ErrandryError, match=f"^{variable} .* add llm.test to NO_PROXY") as caught:
        proxy_for("https://llm.test", **{variable: proxy})
    assert "sesame" not in caught.value.detail
