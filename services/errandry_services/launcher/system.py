"""The whole system on one machine: stores, model, migration, then every role. It stops in the reverse order."""

import asyncio
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from pydantic import SecretStr

from errandry.errors import ErrandryError
from errandry.runtime.roles import ROLES
from errandry.settings import Settings
from errandry.settings.file import config_path
from errandry.settings.models import EmbeddingModel
from errandry.settings.root import DEFAULT_MODEL
from errandry_services.launcher.child import Child, stop_all
from errandry_services.launcher.files import stored_secret
from errandry_services.launcher.first_use import FirstUse, report_unavailable
from errandry_services.launcher.forks import Command
from errandry_services.launcher.home import MODELS, Home, RunRecord
from errandry_services.launcher.local_embeddings import LocalEmbeddings, wants_local_embeddings
from errandry_services.launcher.local_model import LocalModel
from errandry_services.launcher.ports import (
    FLOWER_PORT,
    GATEWAY_PORT,
    LOOPBACK,
    answer_of,
    free_port,
    listening,
    require_free,
)
from errandry_services.launcher.postgres import Postgres
from errandry_services.launcher.valkey import Valkey

DRAIN_S = 3
"""No other worker is there to take over, so a stop does not wait long: unfinished turns go on at the next start."""
_STOP_S = 4
"""What a role needs to end, once it has drained."""


@dataclass(frozen=True)
class System:
    run: RunRecord
    children: list[Child]
    later: Iterable[Child | None]
    """What the supervisor starts when it is needed."""


@contextmanager
def running_system(settings: Settings, home: Home, port: int | None) -> Iterator[System]:
    """Enters once the system is ready. With no `port`, takes the usual one if it is free and another if not."""
    with ExitStack() as exits:
        exits.enter_context(home.claim())
        if port:
            require_free(port)
        model = _local_model(settings, home)
        servers: list[Child] = []
        redis_url = _redis(settings, home, exits, servers)
        database_url = _database(settings, home, exits, servers)
        _migrate(home, database_url)
        if model:
            servers.append(exits.enter_context(model).child)
        embeddings, first_use = _local_embeddings(settings, home, exits, servers)

        def start_roles(gateway_port: int, flower_port: int) -> System:
            run = RunRecord(
                url=f"http://{LOOPBACK}:{gateway_port}",
                flower_url=f"http://{LOOPBACK}:{flower_port}",
                tasks_dir=settings.tasks_dir.absolute() if "tasks_dir" in settings.model_fields_set else None,
                api_key=_secret(settings.api_key, home, "api_key"),
                flower_password=_secret(settings.flower_password, home, "flower_password"),
                database_url=database_url,
                redis_url=redis_url,
                local_profile=model.profile if model else None,
                local_embedding_model=embeddings,
                llm_settings=_llm_settings(settings),
            )
            roles = exits.enter_context(_roles(settings, home, run, gateway_port, flower_port))
            later = first_use.steps(roles["files"], _drain_s(settings) + _STOP_S) if first_use else ()
            return System(run, [*servers, *roles.values()], later)

        try:
            system = start_roles(port or free_port(GATEWAY_PORT), free_port(None if port else FLOWER_PORT))
        except ErrandryError:
            # Another home, starting at the same moment, may have seen the usual ports free as well.
            if port or not (listening(GATEWAY_PORT) or listening(FLOWER_PORT)):
                raise
            system = start_roles(free_port(), free_port())
        with home.publish(system.run):
            yield system


def _local_model(settings: Settings, home: Home) -> LocalModel | None:
    if DEFAULT_MODEL in settings.profiles:
        return None
    if settings.llm_model:
        raise ErrandryError(
            "bad_settings",
            "ERRANDRY_LLM_MODEL is set but no endpoint is. Set ERRANDRY_LLM_BASE_URL too, "
            "or choose the local model with ERRANDRY_LOCAL_MODEL instead.",
        )
    return LocalModel(settings.local_model, home.path / "ollama", home.log("ollama"), settings.cache_dir)


def _local_embeddings(
    settings: Settings, home: Home, exits: ExitStack, servers: list[Child]
) -> tuple[EmbeddingModel | None, FirstUse | None]:
    """A model that the operator named must start. The default one is downloaded at its first use."""
    if not wants_local_embeddings(settings):
        return None, None
    embeddings = LocalEmbeddings(settings.local_embeddings, home.log("embeddings"), settings.cache_dir)
    is_named = "local_embeddings" in settings.model_fields_set
    if is_named or embeddings.is_downloaded:
        try:
            servers.append(exits.enter_context(embeddings).child)
            return embeddings.profile, None
        except ErrandryError as error:
            if is_named:
                raise
            report_unavailable(error)
    return embeddings.profile, exits.enter_context(FirstUse(embeddings, home))


def _llm_settings(settings: Settings) -> dict[str, str]:
    if not settings.llm_base_url:
        return {}
    given = {
        "llm_base_url": settings.llm_base_url,
        "llm_model": settings.profile(None).model,
        "llm_api_key": settings.llm_api_key.get_secret_value() if settings.llm_api_key else None,
        "llm_strategy": settings.llm_strategy,
    }
    return {name: value for name, value in given.items() if value}


def _secret(given: SecretStr | None, home: Home, name: str) -> str:
    return given.get_secret_value() if given else stored_secret(home.path / name)


def _database(settings: Settings, home: Home, exits: ExitStack, servers: list[Child]) -> str:
    if settings.database_url:
        return settings.required("database_url")
    postgres = exits.enter_context(Postgres(home.path / "postgres", home.log("postgres"), settings.cache_dir))
    servers.append(postgres.child)
    return postgres.url()


def _redis(settings: Settings, home: Home, exits: ExitStack, servers: list[Child]) -> str:
    if settings.redis_url:
        return _answering(settings.required("redis_url"))
    valkey = exits.enter_context(Valkey(home.path / "valkey", home.log("valkey"), settings.cache_dir))
    servers.append(valkey.child)
    return valkey.url


def _answering(url: str) -> str:
    """Returns `url`, or raises if Redis fails its check. The roles would wait for ever, which `up` should not."""
    from errandry.store.health import check_redis_at

    if fault := asyncio.run(check_redis_at(url)):
        raise ErrandryError("cannot_start", str(fault))
    return url


def _migrate(home: Home, database_url: str) -> None:
    env = {**os.environ, "ERRANDRY_DATABASE_URL": database_url}
    home.log("migrate").unlink(missing_ok=True)
    migration = Command("The migration", ["migrate"], env, home.log("migrate"))
    if not migration.run():
        raise migration.failure("failed")


def _drain_s(settings: Settings) -> float:
    return settings.workers.drain_s if "drain_s" in settings.workers.model_fields_set else DRAIN_S


@contextmanager
def _roles(
    settings: Settings, home: Home, run: RunRecord, gateway_port: int, flower_port: int
) -> Iterator[dict[str, Child]]:
    drain_s = _drain_s(settings)
    env = role_environment(home, run, drain_s)
    commands: dict[str, list[str]] = {
        "gateway": ["gateway", "--port", str(gateway_port)],
        **{role: ["worker", role] for role in ROLES},
        "flower": ["flower", "--port", str(flower_port)],
    }
    roles: dict[str, Child] = {name: Command(name, command, env, home.log(name)) for name, command in commands.items()}
    if home.awaits_embeddings:  # Documents can wait for a search. Afterwards, this worker finds the model in `run`.
        roles["files"].env = role_environment(home, run.model_copy(update={"local_embedding_model": None}), drain_s)

    def ready() -> bool:
        if dead := next((role for role in roles.values() if not role.alive), None):
            raise dead.failure(f"ended with code {dead.exit_code} while starting")
        status = answer_of(gateway_port, "/v1/status", run.api_key) if listening(flower_port) else {}
        return status.get("ready") is True and all(status["workers"].values())

    try:
        for role in roles.values():
            role.start()
        roles["gateway"].await_ready(ready)
        yield roles
    finally:
        stop_all(roles.values(), drain_s + _STOP_S)


def role_environment(home: Home, run: RunRecord, drain_s: float) -> dict[str, str]:
    values = run.model_dump(exclude=MODELS, exclude_none=True)
    values |= {"home": home.path, "workers__drain_s": drain_s}
    if config := config_path():  # The file may set another home, where the roles would not find the file.
        values["config"] = config
    if run.local_profile:
        fields = run.local_profile.model_dump(exclude_unset=True)
        values |= {f"models__{DEFAULT_MODEL}__{name}": value for name, value in fields.items()}
    if run.local_embedding_model:
        fields = run.local_embedding_model.model_dump(exclude_unset=True)
        values |= {f"embeddings__{name}": value for name, value in fields.items()}
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    direct = "*" if exempt == "*" else ",".join(filter(None, [exempt, LOOPBACK]))  # The wildcard counts only alone.
    ours = {f"ERRANDRY_{name.upper()}": str(value) for name, value in values.items()}
    return {**os.environ, **ours, "no_proxy": direct, "NO_PROXY": direct}
