"""Proxies, redirects and compressed bodies, on the way to a model or the gateway."""

import gzip

import httpx2
import pytest

from errandry import Client, ErrandryError, render_chat_template
from errandry.conversation.calls import ModelError, PromptMessage, Request
from errandry.llm.session import ModelSession
from errandry.llm.transport import AiohttpTransport
from tests.support.recorder import Answer, Recorder

ASK = Request([PromptMessage("user", "ask")])


@pytest.fixture
def proxy(monkeypatch):
    for name in ("http_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with Recorder() as server:
        yield server


@pytest.mark.parametrize(
    ("variable", "scheme", "exempt", "proxied"),
    [
        ("HTTP_PROXY", "http://", "", True),
        ("HTTP_PROXY", "", "other.test", True),
        ("ALL_PROXY", "http://", "", True),
        ("HTTPS_PROXY", "http://", "", False),
        ("HTTP_PROXY", "http://", "other.test, 127.0.0.1", False),
        ("HTTP_PROXY", "http://", "*.0.0.1", False),
        ("HTTP_PROXY", "http://", "*", False),
    ],
)
async def test_the_proxy_variables_apply(recorder, proxy, monkeypatch, variable, scheme, exempt, proxied):
    monkeypatch.setenv(variable, scheme + proxy.url.removeprefix("http://"))
    monkeypatch.setenv("NO_PROXY", exempt)
    async with httpx2.AsyncClient(transport=AiohttpTransport(trust_env=True)) as client:
        await client.post(recorder.url, content=b"{}")
    assert (len(proxy.requests), len(recorder.requests)) == ((1, 0) if proxied else (0, 1))


async def test_a_model_on_this_machine_is_reached_without_the_proxy(connect, proxy, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    assert (await ModelSession(connect())(ASK)).text == "Fine."
    assert proxy.requests == []


async def test_a_redirect_is_followed_with_the_same_body(model, connect, recorder):
    recorder.on("/v1/chat/completions", Answer(status=307, headers={"Location": f"{model.url}/chat/completions"}))
    assert (await ModelSession(connect(base_url=f"{recorder.url}/v1"))(ASK)).text == "Fine."
    assert model.requests[0].last_user == "ask"


async def test_a_compressed_stream_is_read(connect, recorder):
    body = gzip.compress(b'data: {"choices":[{"delta":{"content":"Yes"},"finish_reason":"stop"}]}\n\n')
    recorder.on("/v1/chat/completions", Answer(body=body, headers={"Content-Encoding": "gzip"}))
    assert (await ModelSession(connect(base_url=f"{recorder.url}/v1"))(ASK)).text == "Yes"


@pytest.fixture
def remote(monkeypatch):
    """Has the proxy variables apply to the tests' loopback servers."""
    for module in ("errandry.llm.sdk", "errandry.client.session"):
        monkeypatch.setattr(f"{module}.is_loopback", lambda host: False)


async def test_a_socks_proxy_fails_at_once_unless_the_model_is_exempt(model, connect, proxy, remote, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http", "socks"))
    url = model.url
    with pytest.raises(ModelError, match="ALL_PROXY") as caught:
        await ModelSession(connect(base_url=url))(ASK)
    assert (caught.value.kind, caught.value.code, model.requests) == ("fatal", "unusable_proxy", [])
    monkeypatch.setenv("NO_PROXY", url)
    assert (await ModelSession(connect(base_url=url))(ASK)).text == "Fine."


def test_the_client_follows_the_same_variables(recorder, proxy, remote, monkeypatch):
    url = recorder.url
    monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http", "socks"))
    with pytest.raises(ErrandryError, match="ALL_PROXY"):
        Client(url, "key")
    for variable, value, server in (("HTTP_PROXY", proxy.url, proxy), ("NO_PROXY", url, recorder)):
        monkeypatch.setenv(variable, value)
        with Client(url, "key") as client:
            client.delete_conversation("c")
        assert len(server.requests) == 1


def test_the_hub_names_a_proxy_that_it_cannot_use(proxy, monkeypatch):
    import huggingface_hub.constants

    monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", proxy.url)
    monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http", "socks"))
    huggingface_hub.close_session()
    with pytest.raises(ErrandryError, match="ALL_PROXY"):
        render_chat_template("owner/model", [{"role": "user", "content": "Hi"}])
