"""A whole deployment on this machine: each role is a real process that runs its real command."""

import json
import secrets
import shutil
import signal
import subprocess
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import dict_row

from errandry.runtime.roles import ROLES
from errandry.settings.root import bundled_tasks
from errandry_services.launcher.ports import free_port, listening
from errandry_services.launcher.roles import errandry
from tests.support.api import Api, Json
from tests.support.roles import ForkedRole, Role, run_forked
from tests.support.stores import Databases, clean_environment, migrate, private_postgres, private_redis
from tests.support.waiting import wait_until


class Stack(Api):
    """Runs inside a `with` block, on a fresh database and a Redis of its own, and is an `Api` for its first gateway.

    With no `databases` it also has its own Postgres, which a test may then crash. `roles` overrides the count of
    one of each: `{"llm": 2, "upkeep": 0}`. `config` is the text of errandry.toml. `tasks` is a folder to copy.
    With `forked`, roles and commands are forked with their imports done, which saves a test ten seconds of CPU.
    """

    running: ClassVar[list["Stack"]] = []

    def __init__(
        self,
        folder: Path,
        model: Any = None,
        *,
        databases: Databases | None = None,
        roles: Mapping[str, int] | None = None,
        env: Mapping[str, str] | None = None,
        config: str = "",
        tasks: Path | None = None,
        forked: bool = False,
    ) -> None:
        """`model` is anything with a `url`, such as a ScriptedModel; else `env` or `config` names one."""
        self.port = free_port()
        super().__init__(f"http://127.0.0.1:{self.port}", secrets.token_hex(20))
        self.folder, self.model, self._databases, self._forked = folder, model, databases, forked
        self._counts = {"gateway": 1, **dict.fromkeys(ROLES, 1), **(roles or {})}
        self._exits = ExitStack()
        self._spare: list[psycopg.Connection[Json]] = []
        self.processes: dict[str, list[Role]] = {role: [] for role in (*self._counts, "flower")}
        without = None if tasks else shutil.ignore_patterns("knowledge")  # Converting it would slow every stack.
        self.tasks_dir = Path(shutil.copytree(tasks or bundled_tasks(), folder / "tasks", ignore=without))
        (self.tasks_dir / "tools").mkdir(exist_ok=True)
        (folder / "errandry.toml").write_text(config, encoding="utf-8")
        self.env = clean_environment() | {
            "ERRANDRY_HOME": str(folder),
            "ERRANDRY_CONFIG": str(folder / "errandry.toml"),
            "ERRANDRY_TASKS_DIR": str(self.tasks_dir),
            "ERRANDRY_URL": self.url,
            "ERRANDRY_API_KEY": self.key,
            "ERRANDRY_FLOWER_PASSWORD": secrets.token_hex(20),
            **({"ERRANDRY_LLM_BASE_URL": model.url, "ERRANDRY_LLM_MODEL": "scripted"} if model else {}),
            **(env or {}),
        }

    def __enter__(self) -> Self:
        with ExitStack() as exits:
            exits.callback(self.http.close)
            if self._databases:
                self.database_url = exits.enter_context(self._databases.fresh())
            else:
                self.postgres = exits.enter_context(private_postgres(self.folder))
                self.database_url = self.postgres.url()
                migrate(self.database_url)
            self.redis = exits.enter_context(private_redis(self.folder))
            self.redis_url = self.redis.url
            self.env = {"ERRANDRY_DATABASE_URL": self.database_url, "ERRANDRY_REDIS_URL": self.redis_url} | self.env
            exits.callback(self._disconnect)
            exits.callback(self._kill_roles)
            for role, count in self._counts.items():
                for _ in range(count):
                    self.start(role)
            self.wait_ready()
            Stack.running.append(self)
            exits.callback(Stack.running.remove, self)
            self._exits = exits.pop_all()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error:
            error.add_note(self.logs())
        self.close()

    def close(self) -> None:
        self._exits.close()

    def __getitem__(self, role: str) -> Role:
        """The first process of a role; `processes[role]` has them all."""
        return self.processes[role][0]

    def start(self, role: str, *arguments: str, env: Mapping[str, str] | None = None) -> Role:
        """Adds a worker, a `gateway` or `flower`, without waiting for it."""
        peers = self.processes[role]
        port = None if role in ROLES else self.port if role == "gateway" and not peers else free_port()
        command = errandry(role, "--port", str(port), *arguments) if port else errandry("worker", role, *arguments)
        name = f"{role}-{len(peers) + 1}"
        can_fork = self._forked and role != "flower" and "PYTHONPATH" not in (env or {})
        process = (ForkedRole if can_fork else Role)(
            name, command, self.env | dict(env or {}), self.folder / f"{name}.log"
        )
        process.options, process.port = {"cwd": self.folder}, port
        peers.append(process)
        process.start()
        return process

    @contextmanager
    def extra_gateway(self, **env: str) -> Iterator[str]:
        """The address of one more gateway, with these variables changed."""
        gateway = self.start("gateway", env=env)
        try:
            wait_until(lambda: listening(gateway.port), "the gateway to listen")
            yield f"http://127.0.0.1:{gateway.port}"
        finally:
            gateway.kill()

    def wait_ready(self) -> None:
        """Waits until every live server listens, and /v1/status counts every live worker."""
        live = {role: [one for one in processes if one.alive] for role, processes in self.processes.items()}
        everyone = [process for processes in live.values() for process in processes]

        def ready() -> bool:
            if dead := next((process for process in everyone if not process.alive), None):
                raise dead.failure(f"ended with code {dead.exit_code}")
            if not all(listening(process.port) for process in everyone if process.port):
                return False
            if not any(gateway.port == self.port for gateway in live["gateway"]):
                return True
            if not (status := self.status()):
                return False
            counted = all(status["workers"][role] >= len(live[role]) for role in ROLES)
            return counted and (status["ready"] or not all(live[role] for role in ROLES))

        try:
            wait_until(ready, timeout_s=150)
        except TimeoutError:
            raise TimeoutError(f"The stack is not ready: {self.status()}\n{self.logs()}") from None

    def crash_postgres(self) -> None:
        """Stops its own Postgres with no checkpoint. `postgres.start()` brings it back through crash recovery."""
        self.postgres.child.send(signal.SIGQUIT)
        self.postgres.child.wait()

    def restart_postgres(self) -> None:
        self.crash_postgres()
        self.postgres.start()

    def kill_redis(self) -> None:
        """`redis.start()` brings it back, empty."""
        self.redis.child.kill()

    def restart_redis(self) -> None:
        self.kill_redis()
        self.redis.start()

    def add_task(self, **fields: Any) -> str:
        """Writes a task file, with the required fields made up if absent. Gives its name once it is served."""
        task = {
            "name_for_system": f"task_{uuid.uuid4().hex[:12]}",
            "definition_for_system": "The user wants a short note",
            "final_instruction": "Write the note",
        } | fields
        name = task["name_for_system"]

        def served() -> bool:
            response = self.http.get(f"/v1/tasks/{name}")
            return response.is_success and response.json()["document"] == task

        self.write(f"{name}.json", json.dumps(task))
        wait_until(served, f"task {name} to be served")
        return name

    def add_tool(self, **fields: Any) -> str:
        """Writes a tool file, of kind `http` unless told. Gives its name once the tools worker has published it."""
        tool = {
            "name": f"tool_{uuid.uuid4().hex[:12]}",
            "description": "Does one thing",
            "kind": "http",
            "parameters": {"type": "object"},
        } | fields
        name = tool["name"]

        def published() -> list[Json]:
            return self.sql("SELECT spec FROM tools WHERE name = %s", name)

        before = published()
        self.write(f"tools/{name}.json", json.dumps(tool))
        wait_until(lambda: published() != before, f"tool {name} to be published")
        return name

    def write(self, name: str, text: str) -> Path:
        """Puts a file in the tasks folder in one step, so that no role reads half of it."""
        unfinished = self.folder / f"{uuid.uuid4().hex}.tmp"
        unfinished.write_text(text, encoding="utf-8")
        return unfinished.replace(self.tasks_dir / name)

    def sql(self, statement: str, *parameters: Any) -> list[Json]:
        with self._connection() as connection:
            cursor = connection.execute(statement.encode(), parameters or None, prepare=False)  # It may be PgBouncer's.
            return cursor.fetchall() if cursor.description else []

    def cli(
        self, *arguments: str, input: str = "", env: Mapping[str, str] | None = None, cwd: Path | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Runs an `errandry` command against this stack."""
        options = {"input": input, "env": self.env | dict(env or {}), "cwd": cwd or self.folder, "timeout": 150}
        # Python reads some other variables, such as TZ, only as it starts.
        if self._forked and all(name.startswith("ERRANDRY_") for name in env or {}):
            return run_forked(arguments, **options)
        return subprocess.run(errandry(*arguments), capture_output=True, encoding="utf-8", **options)

    def logs(self, lines: int = 30) -> str:
        return log_tails(self.folder, lines)

    @contextmanager
    def _connection(self) -> Iterator[psycopg.Connection[Json]]:
        """Connecting costs more than most statements. But a Postgres that a test may crash gets a new one each time."""
        try:
            connection = self._spare.pop()
        except IndexError:
            connection = psycopg.connect(self.database_url, autocommit=True, row_factory=dict_row)
        try:
            yield connection
        finally:
            if isinstance(self._databases, Databases) and connection.info.transaction_status == TransactionStatus.IDLE:
                self._spare.append(connection)
            else:
                connection.close()

    def _disconnect(self) -> None:
        while self._spare:
            self._spare.pop().close()

    def _kill_roles(self) -> None:
        for processes in self.processes.values():
            for process in processes:
                process.kill()


def log_tails(folder: Path, lines: int = 30) -> str:
    tails = {log: log.read_text(errors="replace").splitlines()[-lines:] for log in sorted(folder.glob("*.log"))}
    return "\n".join(f"--- {log}\n" + "\n".join(tail) for log, tail in tails.items())
