"""Settings of one model: `[models.NAME]` in errandry.toml."""

from typing import Any, Literal

from pydantic import Field, SecretStr

from errandry.settings.section import Section


class ModelProfile(Section):
    base_url: str = Field(description="An OpenAI-compatible endpoint, such as `http://127.0.0.1:8080/v1`.")
    model: str = Field(description="The model's name at that endpoint.")
    api_key: SecretStr | None = Field(None, description="Its key. Write `${NAME}` to read it from the environment.")
    strategy: Literal["single", "guided"] = Field("single", description="`guided` suits small models.")
    server: Literal["generic", "openai", "ollama", "llama.cpp", "vllm", "sglang"] = Field(
        "generic", description="Which server this is. It decides how output is constrained."
    )
    context_tokens: int = Field(32768, ge=512, description="The context window. History is trimmed to fit it.")
    max_output_tokens: int = Field(4096, ge=16, description="The longest reply.")
    temperature: float | None = Field(None, ge=0, description="Unset leaves it to the server.")
    chat_template: str | None = Field(
        None,
        description="Render prompts here and call `/completions`: a built-in name, a file, a folder or a hub name.",
    )
    extra_body: dict[str, Any] = Field({}, description="More fields for every request.")
    max_concurrent_calls: int | None = Field(None, ge=1, description="A cap that holds across all workers.")
    fallbacks: list[str] = Field([], description="Models to try, in order, when this one cannot answer.")
    first_token_timeout_s: float = Field(120, gt=0, description="The longest wait for the first token.")
    idle_timeout_s: float = Field(60, gt=0, description="The longest wait between tokens; reasoning counts.")
