"""The top level of the settings, and how they are read."""

import difflib
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import platformdirs
from pydantic import Field, IPvAnyNetwork, SecretStr, ValidationError, field_validator
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from errandry.conversation.calls import Strategy
from errandry.errors import ErrandryError
from errandry.formats.passwords import is_misread
from errandry.settings.endpoints import DEFAULT_MODEL as DEFAULT_MODEL
from errandry.settings.endpoints import OPENAI_URL, move_model, openai_model, without_moved_credentials
from errandry.settings.file import config_path, default_home, read_config
from errandry.settings.limits import CollectionRules, Limits, WorkerSettings
from errandry.settings.models import EmbeddingModel, ModelProfile, TranscriptionModel
from errandry.settings.redis_url import read_redis_url
from errandry.settings.section import Folder
from errandry.settings.tools import ToolSettings
from errandry.settings.variables import drop_carriage_returns, refuse_misspelt


def bundled_tasks() -> Path:
    """The tasks that ship with Errandry: at the top of a checkout, or inside the installed package."""
    package = Path(__file__).parents[1]
    installed = package / "bundled"
    return installed if installed.is_dir() else package.parents[1] / "tasks"


def default_cache() -> Path:
    """Root gets the system's cache folder, since its Postgres runs as `nobody`, who cannot enter root's own."""
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    return platformdirs.site_cache_path("errandry") if is_root else platformdirs.user_cache_path("errandry")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="ERRANDRY_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="forbid",
        hide_input_in_errors=True,
        allow_inf_nan=False,
    )

    home: Folder = Field(
        default_factory=default_home,
        description="Embedded servers' data, logs and generated keys. Default: the user's data folder.",
    )
    cache_dir: Folder = Field(
        default_factory=default_cache,
        description="Programs and models that `up` installs. Default: the user's cache folder; for root, the system's.",
    )
    database_url: SecretStr | None = Field(None, description="Postgres. Unset, `up` runs a private one.")
    redis_url: SecretStr | None = Field(
        None, description="Redis or Valkey, or its sentinels. Unset, `up` runs a private one."
    )
    api_key: SecretStr | None = Field(None, description="A key for the default tenant. Unset, `up` generates one.")
    metrics_key: SecretStr | None = Field(None, description="A key that reads the gateway's `/metrics`, and no more.")
    url: str | None = Field(None, description="The gateway that commands talk to. Unset: this home's running `up`.")
    public_url: str | None = Field(
        None, description="The gateway as people's browsers reach it, for consent links. Unset: `url`, which `up` sets."
    )
    flower_url: str | None = Field(None, description="Where the console links to Flower. `up` sets it.")
    flower_password: SecretStr | None = Field(None, description="Flower's password. Unset, `up` generates one.")
    tasks_dir: Folder = Field(
        default_factory=bundled_tasks,
        description="Task and tool files. Unset: the bundled ones, which replace no stored ones.",
    )
    llm_base_url: str | None = Field(
        None, repr=False, description="The default model's endpoint. Unset: `[models.default]`, else `OPENAI_*`."
    )
    llm_model: str | None = Field(None, description="The default model's name.")
    llm_api_key: SecretStr | None = Field(
        None, description="The default model's key, for `llm_base_url` or `[models.default]`."
    )
    llm_strategy: Strategy | None = Field(None, description="The default model's strategy.")
    local_model: str = Field(
        "HuggingFaceTB/SmolLM3-3B",
        description="The hub name or folder of the model that `up` runs when no endpoint is set.",
    )
    local_embeddings: str = Field(
        "ibm-granite/granite-embedding-107m-multilingual",
        description="The hub name or folder of the model that `up` runs unless `[embeddings]` is set, or `none`.",
    )
    persona: str = Field(
        "You are Errandry, a careful assistant who helps people get one piece of work done.",
        description="Who the assistant is. It opens every prompt.",
    )
    cors_origins: list[str] = Field([], description="Web origins that may call the gateway from a browser.")
    webhook_networks: list[IPvAnyNetwork] = Field([], description="Private networks that webhooks may also reach.")
    retention_days: float | None = Field(None, gt=0, description="Delete conversations idle for this long.")
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = Field("INFO", description="The least that is logged.")

    models: dict[str, ModelProfile] = Field({}, description="Models by name. A task picks one with `model`.")
    embeddings: EmbeddingModel | None = Field(None, description="The model that ranks tasks and passages by meaning.")
    transcription: TranscriptionModel | None = Field(None, description="The model that transcribes voice notes.")
    knowledge: dict[str, CollectionRules] = Field({}, description="Who may use each collection of the tasks folder.")
    limits: Limits = Limits()
    workers: WorkerSettings = WorkerSettings()
    tools: ToolSettings = ToolSettings()

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    @field_validator("public_url")
    @classmethod
    def _is_a_base(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url):
            raise ValueError("must read like https://assist.example.com/ai, with no password, query or fragment")
        return url

    @field_validator("models")
    @classmethod
    def _fallbacks_exist(cls, models: dict[str, ModelProfile]) -> dict[str, ModelProfile]:
        for name, profile in models.items():
            others = sorted({*models, DEFAULT_MODEL} - {name})
            if unknown := [fallback for fallback in profile.fallbacks if fallback not in others]:
                raise ValueError(f"{name} falls back on {unknown[0]!r}. Name another model; there are: {others}")
        return models

    @cached_property
    def profiles(self) -> dict[str, ModelProfile]:
        """`models`, with the `llm_*` settings overriding the one named `default`. That one is absent if unset."""
        named = self.models.get(DEFAULT_MODEL)
        fields: dict[str, Any] = named.model_dump(exclude_unset=True) if named else {}
        move_model(fields, self.llm_base_url)
        if not named and not self.llm_base_url:
            if self.llm_api_key:
                raise ErrandryError(
                    "bad_settings",
                    "ERRANDRY_LLM_API_KEY is set but its endpoint is not. Set ERRANDRY_LLM_BASE_URL, "
                    f"which for OpenAI is {OPENAI_URL}.",
                )
            if "local_model" not in self.model_fields_set:  # OPENAI_* may be set for some other program.
                fields = openai_model()
        given = {
            "base_url": self.llm_base_url,
            "model": self.llm_model,
            "api_key": self.llm_api_key,
            "strategy": self.llm_strategy,
        }
        fields |= {name: value for name, value in given.items() if value}
        if "base_url" not in fields:
            return self.models
        if "model" not in fields:
            raise ErrandryError("bad_settings", "A model endpoint is set but no model. Set ERRANDRY_LLM_MODEL.")
        return self.models | {DEFAULT_MODEL: ModelProfile(**fields)}

    def profile(self, name: str | None) -> ModelProfile:
        """The model that a task names, or the default one."""
        if found := self.profiles.get(name or DEFAULT_MODEL):
            return found
        if name and name != DEFAULT_MODEL:
            raise ErrandryError("unknown_model", f"No model is named {name!r}. Add [models.{name}] to errandry.toml.")
        raise ErrandryError("unknown_model", "No model is set. Set ERRANDRY_LLM_BASE_URL and ERRANDRY_LLM_MODEL.")

    def required(self, name: Literal["database_url", "redis_url"]) -> str:
        secret: SecretStr | None = getattr(self, name)
        if secret is None:
            raise ErrandryError(
                "bad_settings", f"ERRANDRY_{name.upper()} is not set. Set it, or start everything with `errandry up`."
            )
        url = secret.get_secret_value()
        if name == "redis_url":
            read_redis_url(url)
        elif is_misread(url):
            raise ErrandryError(
                "bad_settings",
                "ERRANDRY_DATABASE_URL must read like postgresql://USER:PASSWORD@HOST:PORT/NAME. "
                "Percent-encode the password: %40 for @, %2F for /.",
            )
        return url


def load_settings() -> Settings:
    drop_carriage_returns()
    path = config_path()
    written, used = read_config(path) if path else ({}, set())
    refuse_misspelt({name: value for name, value in os.environ.items() if name not in used}, Settings)
    try:
        return Settings(**without_moved_credentials(written, EnvSettingsSource(Settings)()))
    except SettingsError as error:
        raise ErrandryError("bad_settings", f"{error}. Write lists and tables as JSON.") from None
    except ValidationError as error:
        diagnostics = "\n".join(_describe(item["loc"], item["type"], item["msg"]) for item in error.errors())
        raise ErrandryError(
            "bad_settings", f"Fix these settings (in {path or 'the environment'}):\n{diagnostics}"
        ) from None


def _describe(place: tuple[int | str, ...], kind: str, message: str) -> str:
    name = ".".join(map(str, place))
    variable = f"ERRANDRY_{name.upper().replace('.', '__')}"
    if kind != "extra_forbidden":
        return f"  {name} ({variable}): {message}"
    schema = Settings.model_json_schema()
    known = {field for table in (schema, *schema["$defs"].values()) for field in table.get("properties", ())}
    close = difflib.get_close_matches(str(place[-1]), known - {place[-1]}, n=1)
    source = f" ({variable})" if variable in os.environ else ""
    return f"  {name}{source}: no such setting" + (f"; did you mean {close[0]}?" if close else "")
