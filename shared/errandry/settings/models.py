"""Settings of one model: `[models.NAME]`, `[embeddings]` or `[transcription]` in errandry.toml."""

import base64
import ipaddress
import re
from decimal import Decimal
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from errandry.conversation.calls import Strategy
from errandry.errors import ErrandryError
from errandry.formats.passwords import is_misread
from errandry.settings.section import Section

Roles = Literal["all", "alternating", "no_system"]
Server = Literal[
    "generic",
    "openai",
    "azure",
    "anthropic",
    "gemini",
    "bedrock",
    "openrouter",
    "groq",
    "deepseek",
    "mistral",
    "vllm",
    "sglang",
    "llama.cpp",
    "ollama",
]

_OWN_FIELDS = ("model", "messages", "prompt", "stream")


def _is_usable(address: str) -> bool:
    try:
        url = urlsplit(address)
        host = (url.hostname or "").encode("idna").decode()
        if re.fullmatch(r"[\d.]+", host):
            ipaddress.ip_address(host)
        shaped = url.scheme in ("http", "https") and re.fullmatch(r"[\w.:-]+", host) and url.port != 0
    except ValueError:
        return False
    return bool(shaped) and address.isprintable() and not re.search(r"[ #]", address) and not is_misread(address)


Price = Annotated[Decimal, Field(ge=0, max_digits=16, decimal_places=8)]


class Prices(Section):
    """What a million tokens cost."""

    input: Price = Field(description="For a million tokens of a prompt.")
    output: Price = Field(description="For a million tokens of a reply, reasoning included.")
    cached_input: Price | None = Field(None, description="For those read from the provider's cache. Unset: `input`.")
    cache_write_input: Price | None = Field(None, description="For those written to that cache. Unset: `input`.")
    currency: str = Field("USD", pattern="^[A-Z]{3}$", description="An ISO 4217 code.")


class RemoteModel(Section):
    """Where a model of any kind is served."""

    base_url: str = Field(repr=False, description="An OpenAI-compatible endpoint, such as `http://127.0.0.1:8080/v1`.")
    model: str = Field(description="The model's name at that endpoint.")
    api_key: SecretStr | None = Field(None, description="Its key. Write `${NAME}` to read it from the environment.")
    server: Server | None = Field(None, description="The provider. Unset, the address or the server itself tells.")

    variables: ClassVar[str] = "ERRANDRY_LLM_"

    @classmethod
    def named(cls, field: str) -> str:
        return f"A model's {field} ({cls.variables}{field.upper()})"

    # These raise ErrandryError, not ValueError: the default model is put together after the settings are read.

    @field_validator("base_url")
    @classmethod
    def _is_an_address(cls, value: str) -> str:
        value = value.strip()
        if not _is_usable(value):
            raise ErrandryError(
                "bad_settings",
                f"{cls.named('base_url')} must be an http or https address, "
                "such as http://127.0.0.1:8080/v1. Percent-encode a password in it.",
            )
        return value

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, value: SecretStr | None) -> SecretStr | None:
        key = value.get_secret_value().strip() if value else ""
        if not re.fullmatch(r"[!-~]*", key):
            raise ErrandryError(
                "bad_settings",
                f"{cls.named('api_key')} holds a space or an unusual character. Copy it again.",
            )
        return SecretStr(key) if key else None

    @property
    def authorization(self) -> str | None:
        """The header's value, which is a secret: the key, or else the user name and password in `base_url`."""
        if self.api_key:
            return f"Bearer {self.api_key.get_secret_value()}"
        credentials = unquote(urlsplit(self.base_url).netloc.rpartition("@")[0])
        return f"Basic {base64.b64encode(credentials.encode()).decode()}" if credentials else None

    @property
    def address(self) -> str:
        """`base_url` with no user name, password or query, for messages."""
        url = urlsplit(self.base_url)
        return url._replace(netloc=url.netloc.rpartition("@")[2], query="").geturl()


class EmbeddingModel(RemoteModel):
    timeout_s: float = Field(10, gt=0, description="The longest wait for one call.")

    variables: ClassVar[str] = "ERRANDRY_EMBEDDINGS__"


class TranscriptionModel(RemoteModel):
    timeout_s: float = Field(300, gt=0, description="The longest wait for one voice note.")

    variables: ClassVar[str] = "ERRANDRY_TRANSCRIPTION__"


class ModelProfile(RemoteModel):
    strategy: Strategy = Field("single", description="`guided` suits small models.")
    native_tools: bool = Field(False, description="`single` offers tools in the request's `tools`, not in the prompt.")
    vision: bool | None = Field(
        None, description="Whether it sees images. Unset, it gets those that a task's form asks for, and no others."
    )
    context_tokens: int = Field(
        32768, ge=512, description="The context window, unless the server has a smaller one. History is trimmed to fit."
    )
    max_output_tokens: int = Field(4096, ge=16, description="The longest reply; half the window at most.")
    temperature: float | None = Field(None, ge=0, description="Unset leaves it to the server.")
    chat_template: str | None = Field(
        None,
        description="Render prompts here and call `/completions`: a built-in name, a file, a folder or a hub name.",
    )
    chat_template_variables: dict[str, Any] = Field(
        {}, description="Variables for that template, such as `eos_token` or `enable_thinking`."
    )
    roles: Roles | None = Field(
        None, description="Which messages the model's template takes. Unset, it is found out or goes by `server`."
    )
    opens_think: bool = Field(
        False, description="The server's template opens `<think>`, so a reply is reasoning up to `</think>`."
    )
    extra_body: dict[str, Any] = Field({}, description="More fields for every request.")
    max_concurrent_calls: int | None = Field(None, ge=1, description="A cap that holds across all workers.")
    fallbacks: list[str] = Field([], description="Models to try, in order, when this one cannot answer.")
    prices: Prices | None = Field(None, description="For a million tokens, as `{ input = 2, output = 8 }`.")
    first_token_timeout_s: float = Field(120, gt=0, description="The longest wait for the first token.")
    idle_timeout_s: float = Field(60, gt=0, description="The longest wait between tokens; reasoning counts.")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.chat_template and self.server == "ollama":
            raise ErrandryError(
                "bad_settings",
                f"The model {self.model!r} has a chat_template, but Ollama would apply its own on top. "
                "Remove chat_template, and put the template in Ollama's Modelfile.",
            )
        if self.chat_template and self.native_tools:
            raise ErrandryError(
                "bad_settings",
                f"The model {self.model!r} has native_tools, which only the chat endpoint takes, and a chat_template. "
                "Remove one of them.",
            )
        if taken := [name for name in _OWN_FIELDS if name in self.extra_body]:
            raise ErrandryError(
                "bad_settings", f"Errandry sets {taken[0]!r} itself. Remove it from the extra_body of {self.model!r}."
            )
        return self

    @property
    def reply_tokens(self) -> int:
        return min(self.max_output_tokens, self.context_tokens // 2)

    @property
    def prompt_tokens(self) -> int:
        return self.context_tokens - self.reply_tokens
