"""What `errandry doctor` says of a model."""

import pytest

from errandry.settings.models import ModelProfile
from errandry.testing import Reasoning, Refusal, Reply, ScriptedModel
from errandry_services.doctor.probe import probe
from tests.services.doctor.able_model import NATIVE, able


def unless(condition, reply):
    return lambda call: reply if condition(call) else able(call)


def has_tool_message(call):
    return any(message["role"] == "tool" for message in call.messages)


async def report(script, provider=None, window=None, **fields):
    with ScriptedModel(script, provider=provider, context_tokens=window) as model:
        findings = await probe(ModelProfile(base_url=model.url, model="scripted", **fields), "You help.")
    return [" ".join(finding.text for finding in findings if finding.ok == ok) for ok in (True, False)]


@pytest.mark.parametrize(
    ("script", "options", "words"),
    [
        (able, {"provider": "vllm"}, "(vllm) answered a history with a tool result"),
        (
            able,
            {"provider": "sglang"},
            "It proposed a tool with tags. It enforces a JSON schema. It enforces a grammar",
        ),
        (able, {"provider": "llama.cpp", "native_tools": True}, "It proposed a tool with native calls. It"),
        (able, {"provider": "ollama", "window": 4096}, "window is 4,096 tokens, so history is trimmed to that. Start"),
        (able, {"provider": "anthropic"}, "deprecated for this model), so requests are now sent without temperature"),
        (able, {"provider": "bedrock"}, 'start with a user message), so requests are now sent with roles = "altern'),
        (able, {"provider": "openrouter", "window": 4096}, "now sent with context_tokens = 4096"),
        (unless(lambda call: "crate 9" in call.last_user, NATIVE), {}, "set native_tools = true"),
        ("Hello", {}, "does not enforce a JSON schema"),
    ],
)
async def test_a_model_that_works_is_described(script, options, words):
    said, faults = await report(script, **options)
    assert words in said and not faults


@pytest.mark.parametrize(
    ("script", "options", "words"),
    [
        ("Hello", {"server": "vllm"}, "vLLM 0.12"),
        ("Hello", {"strategy": "guided"}, "does not enforce a JSON schema"),
        (able, {"provider": "deepseek", "server": "deepseek", "strategy": "guided"}, 'Set strategy = "single"'),
        (Refusal(401), {}, "ERRANDRY_LLM_API_KEY"),
        ("Hello", {"chat_template": "chatlm"}, "Did you mean 'chatml'"),
        (unless(has_tool_message, "I cannot tell"), {}, 'Set roles = "alternating"'),
        ("Let me see.</think>Quince", {}, "Set opens_think = true"),
        ("Let me see.[/THINK]Quince", {}, "Set opens_think = true"),
        (able, {"opens_think": True}, "Remove opens_think"),
        (Reply(Reasoning("Hmm"), finish="length"), {}, "Raise max_output_tokens"),
        (unless(lambda call: "crate 9" in call.text, "<draft>…"), {}, 'set strategy = "guided"'),
        (unless(lambda call: "tools" in call.body, "I would."), {"native_tools": True}, "native_tools = false"),
        (able, {"provider": "openai", "native_tools": True}, "set reasoning_effort to 'none'"),
        (able, {"provider": "mistral", "extra_body": {"seed": 1}}, "remove 'seed'"),
    ],
)
async def test_a_fault_names_the_setting_to_change(script, options, words):
    assert words in (await report(script, **options))[1]
