"""A URL, a model and a key are enough."""

import asyncio

import pytest

from errandry.conversation.calls import ModelError, PromptMessage, Request
from errandry.llm import endpoint as endpoint_module
from errandry.llm.providers import api_url, hosted_at
from errandry.llm.session import ModelSession
from errandry.settings.models import ModelProfile
from errandry.testing import Refusal, ScriptedModel
from tests.support.recorder import Answer
from tests.support.waiting import eventually

ASK = Request([PromptMessage("user", "ask")])


@pytest.mark.parametrize(
    ("given", "server", "path"),
    [
        ("api.openai.com/v1/", "openai", "/v1"),
        ("acme.openai.azure.com/", "azure", "/openai/v1"),
        ("acme.openai.azure.com/openai/deployments/d/chat/completions?api-version=1", "azure", "/openai/deployments/d"),
        ("api.anthropic.com", "anthropic", "/v1"),
        ("generativelanguage.googleapis.com/v1beta/openai/", "gemini", "/v1beta/openai"),
        ("bedrock-runtime.eu-west-1.amazonaws.com", "bedrock", "/openai/v1"),
        ("bedrock-mantle.us-east-1.api.aws", "bedrock", "/v1"),
        ("openrouter.ai/api/v1/chat/completions", "openrouter", "/api/v1"),
        ("api.groq.com/openai/v1", "groq", "/openai/v1"),
        ("api.deepseek.com", "deepseek", ""),
        ("api.mistral.ai", "mistral", "/v1"),
        ("api.openai.com.example/v1", None, "/v1"),
    ],
)
def test_a_hosted_provider_is_known_by_its_host(given, server, path):
    profile = ModelProfile(base_url=f"https://{given}", model="m")
    assert (hosted_at(profile.base_url), api_url(profile)) == (server, f"https://{given.partition('/')[0]}{path}")


@pytest.mark.parametrize("provider", ["vllm", "sglang", "llama.cpp", "ollama"])
async def test_a_self_hosted_server_tells_its_kind_and_window(connect, provider):
    with ScriptedModel(provider=provider, context_tokens=2048, api_key="key") as model:
        endpoints = [
            connect(base_url=model.url, api_key="key", **fields)
            for fields in ({}, {"server": provider}, {"context_tokens": 1024})
        ]
        await asyncio.gather(*(endpoint.prepare() for endpoint in endpoints * 2))
    found = [(endpoint.profile.server, endpoint.profile.context_tokens) for endpoint in endpoints]
    assert found == [(provider, 2048), (provider, 2048), (provider, 1024)]


async def test_an_ollama_model_in_a_users_namespace_is_known(connect, recorder):
    recorder.on("/v1/models", Answer({"data": [{"id": "ana/m:latest", "owned_by": "ana"}, {"id": "other:1b"}]}))
    recorder.on("/api/ps", Answer({"models": [{"name": "ana/m:latest", "context_length": 4096}]}))
    endpoint = connect(base_url=recorder.url + "/v1", model="ana/m")
    await endpoint.prepare()
    assert (endpoint.profile.server, endpoint.profile.context_tokens) == ("ollama", 4096)


@pytest.mark.parametrize("answer", [Answer("<html>"), Answer([1]), Answer({"data": [3, {"id": []}]}), Answer("", 404)])
async def test_a_server_that_does_not_tell_is_generic_and_is_asked_once(connect, recorder, answer):
    recorder.on("/v1/models", answer)
    endpoint = connect(base_url=recorder.url + "/v1")
    for _ in range(2):
        await endpoint.prepare()
    assert (endpoint.profile.server, endpoint.profile.context_tokens, len(recorder.requests)) == (None, 32768, 1)


async def test_a_server_that_is_starting_or_has_restarted_is_asked_again(connect, recorder, monkeypatch):
    endpoint = connect(base_url=recorder.url + "/v1")
    recorder.on("/v1/models", Answer("Loading", 503))
    await endpoint.prepare()
    recorder.on("/v1/models", Answer({"data": [{"id": "scripted", "owned_by": "vllm", "max_model_len": 2048}]}))
    await endpoint.prepare()
    assert endpoint.profile.context_tokens == 2048
    recorder.on("/v1/models", Answer({"data": [{"id": "scripted", "owned_by": "vllm", "max_model_len": 8192}]}))
    monkeypatch.setattr(endpoint_module, "DISCOVER_EVERY_S", 0)
    await endpoint.prepare()
    await eventually(lambda: endpoint.profile.context_tokens == 8192)


async def test_azures_dated_url_works_and_its_query_is_not_shown(connect):
    with ScriptedModel("Yes", Refusal(500, "Bad code s3cr3t-value"), provider="azure", api_key="key") as model:
        url = model.url.replace("/v1", "/openai/deployments/d?api-version=2024-10-21&code=s3cr3t-value")
        session = ModelSession(connect(base_url=url, api_key="key"))
        assert (await session(ASK)).text == "Yes"
        with pytest.raises(ModelError) as caught:
            await session(ASK)
    assert "s3cr3t" not in caught.value.detail


async def test_azures_key_does_not_follow_a_redirect_to_another_server(model, connect, recorder):
    recorder.on("/v1/chat/completions", Answer("", 307, headers={"Location": f"{model.url}/chat/completions"}))
    await ModelSession(connect(base_url=recorder.url + "/v1", server="azure", api_key="the-key"))(ASK)
    assert "the-key" in str(recorder.requests[0].headers) and "the-key" not in str(model.requests[0].headers)
