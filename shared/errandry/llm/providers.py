"""What each provider's OpenAI-compatible endpoint takes, so that the first request is already right."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from errandry.settings.models import ModelProfile, RemoteModel, Roles, Server


@dataclass(frozen=True, slots=True)
class Provider:
    """A hosted provider is known by its `hosts`, and a self-hosted one by the `owner` in its list of models.

    `hosts` gives the API's path on each host. `left_out` are optional fields that all of its current models refuse.
    `with_tools` are fields that every assistant message must have in a request that offers tools.
    """

    hosts: Mapping[str, str] = field(default_factory=dict)
    owner: str = ""
    roles: Roles = "alternating"
    left_out: tuple[str, ...] = ()
    with_tools: Mapping[str, str] = field(default_factory=dict)
    takes_grammar: bool = False


_AZURE = ("*.openai.azure.*", "*.cognitiveservices.azure.*", "*.services.ai.azure.*")

# Most get alternating roles. As a tool message, a result needs more than Errandry keeps: Gemini's signature of the
# call, DeepSeek's reasoning, or Bedrock's list of tools. A self-hosted model's template may drop it in silence.
PROVIDERS: dict[Server, Provider] = {
    "generic": Provider(roles="all"),
    "openai": Provider({"api.openai.com": "/v1", "*.api.openai.com": "/v1"}, roles="all", left_out=("max_tokens",)),
    "azure": Provider(dict.fromkeys(_AZURE, "/openai/v1"), roles="all", left_out=("max_tokens",)),
    "anthropic": Provider({"api.anthropic.com": "/v1"}),
    "gemini": Provider({"generativelanguage.googleapis.com": "/v1beta/openai"}),
    "bedrock": Provider({"bedrock-runtime.*.amazonaws.com": "/openai/v1", "bedrock-mantle.*.api.aws": "/v1"}),
    "openrouter": Provider({"openrouter.ai": "/api/v1", "*.openrouter.ai": "/api/v1"}),
    "groq": Provider({"api.groq.com": "/openai/v1"}),
    "deepseek": Provider({"api.deepseek.com": ""}, left_out=("response_format",), with_tools={"reasoning_content": ""}),
    "mistral": Provider({"*.mistral.ai": "/v1"}, left_out=("stream_options",)),
    "vllm": Provider(owner="vllm", takes_grammar=True),
    "sglang": Provider(owner="sglang", takes_grammar=True),
    "llama.cpp": Provider(owner="llamacpp", takes_grammar=True),
    "ollama": Provider(owner="library"),
}


def provider_of(profile: ModelProfile) -> Provider:
    return PROVIDERS[profile.server or "generic"]


def hosted_at(base_url: str) -> Server | None:
    return _host(base_url)[0]


def api_url(profile: RemoteModel) -> str:
    """The URL that routes are added to. A provider's console may show a bare host, or a route's whole URL."""
    url = urlsplit(profile.address)
    path = re.sub("/(chat/completions|embeddings|audio/transcriptions)$", "", url.path.rstrip("/"))
    return url._replace(path=path or _host(profile.base_url)[1]).geturl()


def _host(base_url: str) -> tuple[Server | None, str]:
    host = urlsplit(base_url).hostname or ""
    known = (
        (name, path) for name, each in PROVIDERS.items() for at, path in each.hosts.items() if fnmatchcase(host, at)
    )
    return next(known, (None, ""))
