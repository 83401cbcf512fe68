import json
import re
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from errandry.runtime.roles import ROLES
from errandry.testing import ScriptedModel
from errandry_services.launcher.files import is_locked
from errandry_services.launcher.home import Home
from errandry_services.launcher.ports import free_port, listening
from errandry_services.launcher.roles import errandry
from errandry_services.launcher.system import role_environment
from tests.support.needs import need_program
from tests.support.stores import clean_environment
from tests.support.up import Up, survivors
from tests.support.waiting import wait_until

DRAFT = "<execution><title>Thanks</title><draft>Dear Ada, thank you.</draft></execution>"


@pytest.fixture(scope="module")
def shared_up(tmp_path_factory):
    """In a folder whose path is awkward, and far too long for a Unix socket."""
    folder = tmp_path_factory.mktemp("up") / ("Zoë's home $x " + "long" * 30)
    folder.mkdir()
    with (
        ScriptedModel(DRAFT) as model,
        Up(folder, {"ERRANDRY_LLM_BASE_URL": model.url, "ERRANDRY_LLM_MODEL": "scripted"}) as up,
    ):
        yield up


@pytest.fixture
def up(shared_up):
    if not shared_up.alive:
        shared_up.launch()
    return shared_up


def run(*arguments, env, input=None):
    return subprocess.run(errandry(*arguments), env=env, input=input, capture_output=True, text=True, timeout=150)


def test_the_printed_curl_and_addresses_work(up):
    need_program("curl")
    answer = subprocess.check_output(up.printed(r"(curl .*)") + " --silent --fail --noproxy '*'", shell=True)
    assert "follow_up_email" in [task["name"] for task in json.loads(answer)["items"]]
    for name in ("Console", "API docs"):
        assert httpx.get(up.printed(rf"{name} +(\S+)"), trust_env=False, follow_redirects=True).status_code == 200


def test_the_printed_key_is_the_operators(up):
    assert up.api.get("/v1/key")["is_operator"]


def test_flower_shows_every_worker_and_queue_behind_its_password(up):
    url, password = up.printed(r"Flower +(\S+)"), up.printed(r"password (\w+)")
    with httpx.Client(base_url=url, auth=("errandry", password), trust_env=False, timeout=30) as flower:
        assert flower.get("/api/workers", auth=None).status_code == 401
        assert flower.get("/", auth=("errandry", "guess")).status_code == 401
        assert [queue["name"] for queue in flower.get("/api/queues/length").json()["active_queues"]] == list(ROLES)
        wait_until(lambda: len(flower.get("/api/workers").json()) == len(ROLES), "Flower to find the workers")


def test_secrets_are_on_no_command_line_in_no_log_and_in_no_readable_file(up):
    files = [up.home / name for name in ("api_key", "flower_password", "postgres/password")]
    secrets = [path.read_text().strip() for path in files] + [(up.home / "valkey/valkey.conf").read_text().split()[5]]
    assert [len(secret) for secret in secrets] == [40] * 4
    shown = [log.read_text() for log in (up.home / "logs").iterdir()]
    shown.append(subprocess.check_output([need_program("ps"), "-Awwo", "args"], text=True, errors="replace"))
    assert not [secret for secret in secrets if secret in "\n".join(shown)]
    for path in (up.home, up.home / "up.json", *files):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_no_role_is_given_a_tasks_folder_that_nobody_named(up):
    home = Home(up.home)
    assert "ERRANDRY_TASKS_DIR" not in role_environment(home, home.running(), drain_s=3)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks the roles.")
def test_the_roles_share_their_libraries_and_hold_none_of_the_launchers_files(up):
    for name in ("gateway", "flower", *(f"worker {role}" for role in ROLES)):
        role = up.child_running(name)
        assert sum(part.shared_dirty for part in role.memory_maps()) > 30e6, name
        held = {Path(file.path).name for file in role.open_files() if file.path.startswith(str(up.home))}
        assert held == {f"{name.removeprefix('worker ')}.log"}


def test_a_signal_to_one_role_ends_only_that_role(up):
    others = [up.child_running(words) for words in ("gateway", "/postgres -D")]
    up.child_running("worker files").terminate()
    wait_until(lambda: "files ended with code 0; restarting it" in up.output, "the worker to be restarted")
    assert survivors(others) == others


def test_a_second_up_in_the_same_home_points_to_the_first(up):
    second = run("up", env=up.env)
    assert second.returncode == 1
    assert f"already running in {up.home}, at {up.api.url}" in second.stderr


def test_children_that_die_are_restarted(up):
    for words in ("worker parser", "/postgres -D"):
        old = up.child_running(words)
        old.kill()
        wait_until(lambda: up.child_running(words) not in (None, old), f"a new {words}")  # noqa: B023
    wait_until(lambda: up.api.status().get("ready"), "the system to recover")
    assert up.api.say(up.api.conversation("follow_up_email"), "I met Ada")["outcome"] == "draft"
    assert "parser ended with code -9; restarting it" in up.output


def test_a_killed_up_leaves_no_process_and_loses_no_data(up):
    key, conversation = up.api.key, up.api.conversation("follow_up_email")
    up.api.say(conversation, "I met Ada")
    family = up.descendants()
    assert len(family) > 16
    up.kill()

    up.launch()  # At once: it waits for the orphans itself.
    assert survivors(family) == []
    assert up.api.key == key
    assert up.api.get(f"/v1/conversations/{conversation}")["draft"]["text"] == "Dear Ada, thank you."


def test_a_signal_stops_everything(up):
    family = up.descendants()
    up.send(signal.SIGINT)
    assert up.wait(60) == 0
    assert survivors(family) == []
    assert "Traceback" not in up.output
    assert not (up.home / "up.json").exists()


def test_chat_runs_the_system_for_as_long_as_it_lasts(shared_up):
    shared_up.stop(grace_s=60)
    chat = run("chat", "follow_up_email", env=shared_up.env, input="I met Ada\n")
    assert chat.returncode == 0, chat.stderr
    assert "Dear Ada, thank you." in chat.stdout
    assert not listening(int(re.search(r":(\d+) until this command ends", chat.stderr)[1]))
    assert not any(is_locked(shared_up.home / name) for name in ("up.lock", "children.lock"))


@pytest.fixture
def env(tmp_path, shared_model):
    model = {"ERRANDRY_LLM_BASE_URL": shared_model.url, "ERRANDRY_LLM_MODEL": "never-called"}
    return clean_environment() | model | {"ERRANDRY_HOME": str(tmp_path / "home")}


@pytest.mark.parametrize("command", ["up", "flower"])
def test_a_busy_port_is_named(env, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused = run(command, "--port", str(port), env=env | {"ERRANDRY_FLOWER_PASSWORD": "a password"})
    assert refused.returncode == 1
    assert f"port {port} of 127.0.0.1: it is already in use" in refused.stderr


def test_a_redis_that_does_not_answer_is_named_without_its_password(env):
    stores = {"ERRANDRY_DATABASE_URL": "unused", "ERRANDRY_REDIS_URL": f"redis://:hunter2@127.0.0.1:{free_port()}"}
    refused = run("up", env=env | stores)
    assert refused.returncode == 1
    assert "check ERRANDRY_REDIS_URL" in refused.stderr
    assert "hunter2" not in refused.stderr


def test_flower_refuses_to_run_without_a_password(env):
    refused = run("flower", env=env)
    assert refused.returncode == 1
    assert "Set ERRANDRY_FLOWER_PASSWORD" in refused.stderr
