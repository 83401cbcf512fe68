import json
import os

import pytest
from click.testing import CliRunner

from errandry.errors import ErrandryError
from errandry.settings import load_settings
from errandry.settings.file import default_home
from errandry.settings.models import ModelProfile
from errandry.settings.root import bundled_tasks
from errandry_services.cli.connection import deployed_settings, ensure_running, gateway_address
from errandry_services.cli.main import main
from errandry_services.launcher.files import make_folder, write_private
from errandry_services.launcher.home import Home, RunRecord
from errandry_services.launcher.system import role_environment
from tests.support.stores import clean_environment

RUN = RunRecord(
    url="http://127.0.0.1:1",
    flower_url="http://127.0.0.1:2",
    tasks_dir="/tasks",
    api_key="generated",
    flower_password="petal",
    database_url="postgresql://private",
    redis_url="redis://private",
    local_profile=ModelProfile(base_url="http://127.0.0.1:3/v1", model="small", strategy="guided"),
)
OTHER = "http://127.0.0.1:6/v1"
TASK = {"name_for_system": "only_here", "definition_for_system": "A", "final_instruction": "B"}
TASK["tools"] = [{"tool_name": "missing"}]


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in os.environ.keys() - clean_environment().keys():
        monkeypatch.delenv(name)
    monkeypatch.setenv("ERRANDRY_CONFIG", os.devnull)
    monkeypatch.setenv("ERRANDRY_HOME", str(tmp_path / "home"))
    return Home(make_folder(tmp_path / "home"))


def test_commands_find_the_running_up(home):
    with home.publish(RUN), ensure_running() as address:
        assert address == gateway_address() == (RUN.url, "generated")


def test_the_record_of_a_killed_up_is_ignored(home):
    write_private(home.path / "up.json", RUN.model_dump_json())
    with pytest.raises(ErrandryError, match="Start it with `errandry up`"):
        gateway_address()
    assert deployed_settings().database_url is None


def test_the_running_up_fills_in_only_what_is_unset(home, monkeypatch):
    monkeypatch.setenv("ERRANDRY_REDIS_URL", "redis://mine")
    monkeypatch.setenv("ERRANDRY_LIMITS__TURN_S", "5")
    with home.publish(RUN):
        settings = deployed_settings()
    assert (settings.required("database_url"), settings.required("redis_url")) == (RUN.database_url, "redis://mine")
    assert (settings.tasks_dir, settings.limits.turn_s) == (RUN.tasks_dir, 5)
    assert settings.profile(None) == RUN.local_profile


def test_the_generated_key_is_never_sent_to_another_gateway(home, monkeypatch):
    monkeypatch.setenv("ERRANDRY_URL", "http://127.0.0.1:4/")
    with home.publish(RUN):
        with pytest.raises(ErrandryError, match="Set ERRANDRY_API_KEY"):
            gateway_address()
        assert deployed_settings().api_key is None
        monkeypatch.setenv("ERRANDRY_API_KEY", "theirs")
        assert gateway_address() == ("http://127.0.0.1:4", "theirs")


def test_a_role_on_another_database_takes_nothing_from_the_running_up(home, monkeypatch):
    with home.publish(RUN):
        monkeypatch.setenv("ERRANDRY_DATABASE_URL", RUN.database_url)
        assert deployed_settings().required("redis_url") == RUN.redis_url
        monkeypatch.setenv("ERRANDRY_DATABASE_URL", "postgresql://elsewhere")
        settings = deployed_settings()
    assert (settings.api_key, settings.redis_url, settings.url) == (None, None, None)


@pytest.mark.parametrize("command", ["tasks check", "tasks graph only_here", "tools check"])
def test_commands_read_the_tasks_folder_of_the_running_up(home, tmp_path, command):
    (tmp_path / "only_here.json").write_text(json.dumps(TASK))
    with home.publish(RUN.model_copy(update={"tasks_dir": tmp_path})):
        assert str(tmp_path / "only_here.json") in CliRunner().invoke(main, command).output


def test_a_system_that_cannot_start_says_why(home, monkeypatch, capfd):
    monkeypatch.setenv("ERRANDRY_LOCAL_MODEL", "/no/such/folder")
    with pytest.raises(ErrandryError, match="did not start"), ensure_running():
        pass
    assert "neither a folder nor a hub name" in capfd.readouterr().err


def test_roles_read_back_every_setting_that_up_hands_them(home, monkeypatch):
    for name, value in role_environment(home, RUN, drain_s=3).items():
        monkeypatch.setenv(name, value)
    settings = load_settings()
    assert (settings.workers.drain_s, settings.flower_url, settings.tasks_dir) == (3, RUN.flower_url, RUN.tasks_dir)
    assert settings.profile(None) == RUN.local_profile


@pytest.mark.parametrize("folder", [None, RUN.tasks_dir])
def test_a_tasks_folder_counts_as_named_only_if_the_operator_named_it(home, monkeypatch, folder):
    run = RUN.model_copy(update={"tasks_dir": folder})
    with home.publish(run):
        beside = deployed_settings()
        for name, value in role_environment(home, run, drain_s=3).items():
            monkeypatch.setenv(name, value)
        for settings in (beside, deployed_settings()):
            assert ("tasks_dir" in settings.model_fields_set) == bool(folder)
            assert settings.tasks_dir == (folder or bundled_tasks())


def test_roles_read_the_file_that_up_read_though_it_names_another_home(home, tmp_path, monkeypatch):
    for name in ("ERRANDRY_CONFIG", "ERRANDRY_HOME"):
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    (make_folder(default_home()) / "errandry.toml").write_text(f'home = "{home.path}"\nretention_days = 7')
    for name, value in role_environment(home, RUN, drain_s=3).items():
        monkeypatch.setenv(name, value)
    assert load_settings().retention_days == 7


def test_a_command_beside_a_local_model_does_not_turn_to_openai(home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-program")
    with home.publish(RUN):
        assert deployed_settings().profile(None) == RUN.local_profile


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, ("http://127.0.0.1:5/v1", "large", "of-up")),
        ({"ERRANDRY_LLM_MODEL": "other"}, ("http://127.0.0.1:5/v1", "other", "of-up")),
        ({"ERRANDRY_LLM_BASE_URL": OTHER, "ERRANDRY_LLM_MODEL": "other"}, (OTHER, "other", "")),
        ({"OPENAI_BASE_URL": OTHER, "OPENAI_MODEL": "other", "OPENAI_API_KEY": "mine"}, (OTHER, "other", "mine")),
    ],
)
def test_a_command_with_no_endpoint_takes_that_of_up_and_only_then_its_key(home, monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    given = {"llm_base_url": "http://127.0.0.1:5/v1", "llm_model": "large", "llm_api_key": "of-up"}
    with home.publish(RUN.model_copy(update={"local_profile": None, "llm_settings": given})):
        profile = deployed_settings().profile(None)
    assert (profile.base_url, profile.model, profile.api_key.get_secret_value() if profile.api_key else "") == expected


@pytest.mark.parametrize(("given", "handed"), [("", "127.0.0.1"), (".corp", ".corp,127.0.0.1"), ("*", "*")])
def test_roles_reach_loopback_and_all_that_the_user_exempts_without_a_proxy(home, monkeypatch, given, handed):
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv("no_proxy", given)
    assert role_environment(home, RUN, drain_s=3)["no_proxy"] == handed
