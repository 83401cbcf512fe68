"""docker-compose.yml, without a Docker engine: as Compose reads it, and its commands as local processes."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import httpx
import pytest

from errandry.runtime.roles import ROLES
from errandry.settings import load_settings
from errandry_services.launcher.child import Child
from errandry_services.launcher.ports import free_port
from errandry_services.launcher.programs import installed
from errandry_services.launcher.roles import errandry
from tests.support.api import Api
from tests.support.attachments import found, put_document
from tests.support.paths import ROOT
from tests.support.stores import CACHE, clean_environment
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

SECRETS = ("POSTGRES_PASSWORD", "REDIS_PASSWORD", "ERRANDRY_API_KEY", "ERRANDRY_FLOWER_PASSWORD")


@pytest.fixture
def variables(shared_model):
    model = {"ERRANDRY_LLM_BASE_URL": shared_model.url, "ERRANDRY_LLM_MODEL": "scripted"}
    return model | {"ERRANDRY_TASKS_DIR": "./tasks"} | {name: secrets.token_hex(24) for name in SECRETS}


def config(variables, tools_env=None):
    """Reads the file beside a `.env` with these variables, and with Windows line ends."""
    compose = installed("docker-compose", CACHE, "leave out the slow tests") / "docker-compose"
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(ROOT / "docker-compose.yml", folder)
        Path(folder, ".env").write_text("".join(f"{name}={value}\r\n" for name, value in variables.items()))
        if tools_env:
            Path(folder, "tools.env").write_text(tools_env)
        return subprocess.run(
            [compose, "config", "--format", "json"], cwd=folder, env={}, capture_output=True, text=True
        )


@pytest.mark.parametrize("secret", [*SECRETS, "ERRANDRY_TASKS_DIR"])
def test_no_secret_has_a_default_nor_has_the_tasks_folder(variables, secret):
    del variables[secret]
    refused = config(variables)
    assert refused.returncode != 0
    assert secret in refused.stderr


def test_services_are_checked_published_on_loopback_and_given_no_secret_as_an_argument(variables):
    services = json.loads(config(variables).stdout)["services"]
    assert {name for name, service in services.items() if "healthcheck" not in service} == {"migrate"}
    published = {name: port["host_ip"] for name, service in services.items() for port in service.get("ports", ())}
    assert published == {"gateway": "127.0.0.1", "flower": "127.0.0.1"}
    arguments = json.dumps([(service["command"], service.get("healthcheck")) for service in services.values()])
    assert not [name for name in SECRETS if variables[name] in arguments]


def test_a_models_key_goes_only_to_the_roles_that_call_it(variables):
    keys = {f"ERRANDRY_{kind}API_KEY": secrets.token_hex(8) for kind in ("LLM_", "EMBEDDINGS__", "TRANSCRIPTION__")}
    services = json.loads(config(variables | keys).stdout)["services"]
    holders = [
        {name for name, each in services.items() if key in each["environment"].values()} for key in keys.values()
    ]
    assert holders == [{"llm"}, {"gateway", "llm", "files"}, {"files"}]


def test_errandrys_own_secrets_go_only_to_their_services(variables):
    services = json.loads(config(variables).stdout)["services"]
    holders = [
        {name for name, each in services.items() if variables[key] in each["environment"].values()} for key in SECRETS
    ]
    assert holders == [{"postgres"}, {"redis"}, {"gateway"}, {"flower"}]


def test_a_tools_secret_goes_only_to_the_tools_worker_and_errandry_toml_names_the_models(variables, tmp_path):
    (file := tmp_path / "errandry.toml").write_text(
        'public_url = "https://example.com/ai"\n'
        'tools.search = { provider = "brave", api_key = "${SHOP_TOKEN}" }\n'
        'models.default = { base_url = "http://127.0.0.1:1/v1", model = "of-the-file", api_key = "${MODEL_KEY}" }'
    )
    del variables["ERRANDRY_LLM_BASE_URL"], variables["ERRANDRY_LLM_MODEL"]
    added = {"MODEL_KEY": "key", "ERRANDRY_CONFIG": file, "ERRANDRY_RETENTION_DAYS": 7}
    services = json.loads(config(variables | added, "SHOP_TOKEN='to$ken'").stdout.replace("$$", "$"))["services"]
    assert services["tools"]["environment"]["SHOP_TOKEN"] == "to$ken"
    assert [name for name, each in services.items() if "SHOP_TOKEN" in each["environment"]] == ["tools"]
    for name in ("gateway", *ROLES):
        env, mounts = services[name]["environment"], {one["target"]: one["source"] for one in services[name]["volumes"]}
        with mock.patch.dict(os.environ, env | {"ERRANDRY_CONFIG": mounts[env["ERRANDRY_CONFIG"]]}, clear=True):
            settings = load_settings()
            model = settings.profile(None)
        assert (model.model, model.api_key.get_secret_value()) == ("of-the-file", "key")
        assert (settings.public_url, settings.retention_days) == ("https://example.com/ai", 7)


def test_pgvectors_image_never_opens_alpines_volume(variables):
    def postgres(**chosen):
        service = json.loads(config(variables | chosen).stdout)["services"]["postgres"]
        return service["image"], [volume["source"] for volume in service["volumes"]]

    assert postgres() == postgres(PGVECTOR_IMAGE="") == ("postgres:17-alpine", ["postgres"])
    image = "pgvector/pgvector:pg17-trixie"
    assert postgres(PGVECTOR_IMAGE=image) == (image, ["postgres-pgvector"])


def test_its_command_lines_make_a_working_system(variables, databases, shared_model, tmp_path):
    """Only addresses and paths are changed. Postgres is the tests' own, since its image does the set-up."""
    assert 'ENTRYPOINT ["errandry"]' in (ROOT / "Dockerfile").read_text()
    gateway_port, flower_port, redis_port = free_port(), free_port(), free_port()
    valkey = installed("valkey-server 9.*", CACHE, "leave out the slow tests")
    local = {
        "$$": "$",
        "0.0.0.0": "127.0.0.1",
        '"8400"': f'"{gateway_port}"',
        ":8400": f":{gateway_port}",
        '"5555"': f'"{flower_port}"',
        ":5555": f":{flower_port}",
        "@redis:6379": f"@127.0.0.1:{redis_port}",
        "valkey-server -": f"{valkey}/valkey-server --bind 127.0.0.1 --port {redis_port} -",
        "valkey-cli": f"{valkey}/valkey-cli -p {redis_port}",
        '"/tasks"': json.dumps(str(ROOT / "tasks")),
        '"python"': json.dumps(sys.executable),
    }
    with ExitStack() as exits:
        database_url = exits.enter_context(databases.fresh(migrated=False))
        local[f"postgresql://errandry:{variables['POSTGRES_PASSWORD']}@postgres:5432/errandry"] = database_url
        text = config(variables).stdout
        for there, here in local.items():
            assert there in text
            text = text.replace(there, here)
        services = json.loads(text)["services"]

        def process(name, command):
            env = clean_environment() | services[name]["environment"] | {"ERRANDRY_HOME": str(tmp_path)}
            return Child(name, command, env, tmp_path / f"{name}.log", options={"cwd": tmp_path})

        def healthy(name):
            kind, *check = services[name]["healthcheck"]["test"]
            return process(name, ["sh", "-c", *check] if kind == "CMD-SHELL" else check).run()

        def start(name, *program):
            child = process(name, [*program, *services[name]["command"]])
            exits.callback(child.kill)
            child.start()
            return child

        assert not healthy("redis")
        start("redis").await_ready(lambda: healthy("redis"))
        assert start("migrate", *errandry()).wait() == 0
        assert not healthy("gateway")
        assert not healthy("llm")
        for child in [start(name, *errandry()) for name in ("gateway", *ROLES, "flower")]:
            child.await_ready(lambda name=child.name: healthy(name))

        api = Api(f"http://127.0.0.1:{gateway_port}", variables["ERRANDRY_API_KEY"])
        wait_until(lambda: api.status().get("ready"), "every role")
        shared_model.on("sent through compose", "<ask_user_primary_info>Who was there?</ask_user_primary_info>")
        assert api.say(api.conversation("meeting_recap"), "sent through compose")["message"] == "Who was there?"
        assert put_document(api, "notes", "a.txt", b"The gate code is 7412")["status"] == "ready"
        assert found(api, "notes", "gate")
        login = ("errandry", variables["ERRANDRY_FLOWER_PASSWORD"])
        assert httpx.get(f"http://127.0.0.1:{flower_port}/", auth=login, trust_env=False).status_code == 200
