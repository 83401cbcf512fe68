"""How a command finds the system that it works on."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import click
from pydantic import SecretStr

from errandry.errors import ErrandryError
from errandry.settings import Settings, load_settings
from errandry.settings.root import DEFAULT_MODEL
from errandry_services.launcher.child import Child
from errandry_services.launcher.home import MODELS, Home, RunRecord
from errandry_services.launcher.local_embeddings import download_embeddings, wants_local_embeddings
from errandry_services.launcher.ports import listening
from errandry_services.launcher.roles import errandry

_EMBEDDINGS_S = 180


def gateway_address() -> tuple[str, str]:
    """The URL and the key: `ERRANDRY_URL` and `ERRANDRY_API_KEY`, else those of this home's running `up`."""
    settings = load_settings()
    if address := _address(settings):
        return address
    raise ErrandryError(
        "not_running",
        f"Errandry is not running in {settings.home}. Start it with `errandry up`, "
        "or set ERRANDRY_URL and ERRANDRY_API_KEY.",
    )


def deployed_settings() -> Settings:
    """The settings, with unset ones filled in from this home's running `up`."""
    settings = load_settings()
    if not (run := _meant_run(settings)):
        return settings
    fields: dict[str, Any] = {name: getattr(settings, name) for name in Settings.model_fields}
    taken = run.model_dump(exclude=MODELS | settings.model_fields_set, exclude_none=True)
    if run.llm_settings and not _names_a_model(settings):
        taken |= {name: value for name, value in run.llm_settings.items() if not fields[name]}
    for name, value in taken.items():
        fields[name] = SecretStr(value) if Settings.model_fields[name].annotation == SecretStr | None else value
    if run.local_profile and not settings.llm_base_url and DEFAULT_MODEL not in settings.models:
        # This shell's OPENAI_* variables do not count: the system runs on its local model.
        fields["models"] = settings.models | {DEFAULT_MODEL: run.local_profile}
    if not settings.embeddings and not Home(settings.home).awaits_embeddings:
        fields["embeddings"] = run.local_embedding_model
    return Settings.model_construct({*settings.model_fields_set, *taken}, **fields)


def await_embeddings() -> None:
    """Has this home's running `up` start its embedding model, if nothing has used that yet."""
    settings = load_settings()
    home, run = Home(settings.home), _meant_run(settings)
    if not (run and run.local_embedding_model and home.awaits_embeddings and wants_local_embeddings(settings)):
        return
    download_embeddings(settings.local_embeddings, settings.cache_dir)  # Here, its progress and errors can be seen.
    deadline = time.monotonic() + _EMBEDDINGS_S
    while home.awaits_embeddings:
        if time.monotonic() > deadline:
            raise ErrandryError("cannot_start", f"The embedding model did not start. See {home.log('embeddings')}")
        listening(urlsplit(run.local_embedding_model.base_url).port or 0)  # A connection counts as a use.
        time.sleep(0.1)


@contextmanager
def ensure_running() -> Iterator[tuple[str, str]]:
    """Yields `gateway_address()`. If no system is running, runs `errandry up` for as long as the block lasts."""
    settings = load_settings()
    home = Home(settings.home)
    up = Child("errandry up", errandry("up"), os.environ, options={"stdout": subprocess.DEVNULL})
    started = False
    if home.claimed and not _address(settings):
        click.echo(f"Waiting for the `errandry up` that is starting in {home.path}", err=True)
    try:
        while not (address := _address(settings)):
            if not up.alive and not home.claimed:
                if started:
                    raise ErrandryError("cannot_start", "Errandry did not start, for the reason given above.")
                up.start()
                started = True
            time.sleep(0.1)
        if up.alive:
            click.echo(f"Errandry runs at {address[0]} until this command ends.", err=True)
        yield address
    finally:
        up.stop(grace_s=60)


def _meant_run(settings: Settings) -> RunRecord | None:
    """This home's running `up`, unless the settings name another deployment, which its secrets must not reach."""
    if not (run := Home(settings.home).running()):
        return None
    other_gateway = settings.url and settings.url.rstrip("/") != run.url
    other_database = settings.database_url and settings.required("database_url") != run.database_url
    return None if other_gateway or other_database else run


def _names_a_model(settings: Settings) -> bool:
    """Whether the settings give the default model an endpoint or a key, even a wrong one."""
    try:
        return DEFAULT_MODEL in settings.profiles
    except ErrandryError:
        return True


def _address(settings: Settings) -> tuple[str, str] | None:
    run = Home(settings.home).running()
    url = settings.url.rstrip("/") if settings.url else run and run.url
    if not url:
        return None
    if settings.api_key:
        return url, settings.api_key.get_secret_value()
    if run and run.url == url:
        return url, run.api_key
    raise ErrandryError("bad_settings", "ERRANDRY_URL is set but no key is. Set ERRANDRY_API_KEY.")
