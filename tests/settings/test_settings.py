import json
import os

import pytest

from errandry import ChatClient, ErrandryError
from errandry.settings import load_settings
from errandry.settings.file import require_tool_secrets


@pytest.fixture
def config(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("ERRANDRY_", "OPENAI_")):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ERRANDRY_HOME", "~/data")
    (tmp_path / "data").mkdir()
    return tmp_path / "data/errandry.toml"


def test_a_tilde_is_the_users_folder(config, tmp_path):
    config.write_text('tasks_dir = "~/tasks"\ntools.mcp.desk = { command = ["desk"], cwd = "~" }')
    settings = load_settings()
    assert (settings.home, settings.tasks_dir) == (tmp_path / "data", tmp_path / "tasks")
    assert settings.tools.mcp["desk"].cwd == tmp_path


@pytest.mark.parametrize("name", ["retention_days", "limits.turn_s", "workers.lease_s"])
def test_a_time_must_be_finite(config, name):
    config.write_text(f"{name} = inf")
    with pytest.raises(ErrandryError, match=f"{name} .*finite"):
        load_settings()


@pytest.fixture
def load(config, monkeypatch):
    def loaded(text="", **variables):
        config.write_text(text)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return load_settings()

    return loaded


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("ERRANDRY_LLM_URL", "LLM_BASE_URL"),
        ("errandry_llm_url", "LLM_BASE_URL"),
        ("ERRANDRY_LLM_ENDPOINT", "LLM_BASE_URL"),
        ("ERRANDRY_LLM__BASE_URL", "LLM_BASE_URL"),
        ("ERRANDRY_BASE_URL", "LLM_BASE_URL"),
        ("ERANDRY_LLM_BASE_URL", "LLM_BASE_URL"),
        ("ERRANDRY_LLM_KEY", "LLM_API_KEY"),
        ("ERRANDRY_OPENAI_API_KEY", "LLM_API_KEY"),
        ("ERRANDRY_LLM_MODEL_NAME", "LLM_MODEL"),
        ("ERRANDRY_MODEL", "LLM_MODEL"),
        ("ERRANDRY_DB_URL", "DATABASE_URL"),
        ("ERRANDRY_API_KEY_FILE", "API_KEY"),
        ("ERRANDRY_TASK_DIR", "TASKS_DIR"),
        ("ERRANDRY_TASKS_PATH", "TASKS_DIR"),
        ("ERRANDRY_API_BASE", r"\w+"),
        ("ERRANDRY_API_URL", r"\w+"),
        ("ERRANDRY_MODEL_URL", r"\w+"),
        ("ERRANDRY_RETENTION", "RETENTION_DAYS"),
        ("ERRANDRY_CONFIG_FILE", "CONFIG"),
        ("ERRANDRY_LIMITS_TURN_S", "LIMITS__TURN_S"),
        ("ERRANDRY_LIMIT__TURN_S", "LIMITS__TURN_S"),
        ("ERRANDRY_TURN_S", "LIMITS__TURN_S"),
        ("ERRANDRY_MODEL__FAST__BASE_URL", "MODELS__NAME__BASE_URL"),
        ("ERRANDRY_TOOLS_SEARCH_API_KEY", "TOOLS__SEARCH__API_KEY"),
    ],
)
def test_a_misspelt_variable_is_refused_without_its_value(load, written, meant):
    with pytest.raises(ErrandryError, match=f"{written} is no setting. Did you mean ERRANDRY_{meant}\\?") as refused:
        load(**{written: "hunter2"})
    assert "hunter2" not in refused.value.detail


@pytest.mark.parametrize(
    ("name", "meant"),
    [("LIMITS__TURNS", "turn_s"), ("MODELS__FAST__BASEURL", "base_url"), ("TOOLS__MCP__DESK__HEADER", "headers")],
)
def test_a_misspelt_variable_in_a_table_is_refused(load, name, meant):
    with pytest.raises(ErrandryError, match=f"ERRANDRY_{name}.*did you mean {meant}"):
        load(**{f"ERRANDRY_{name}": "1"})


def test_variables_of_the_platform_and_of_the_operator_pass(load):
    services = ["", "_REDIS", "_GATEWAY", "_LLM", "_TOOLS", "_DATABASE", "_FLOWER", "_WORKERS_LLM"]
    endings = ["SERVICE_HOST", "SERVICE_PORT", "SERVICE_PORT_HTTP", "PORT", "PORT_8400_TCP", "PORT_53_UDP_ADDR"]
    variables = {f"ERRANDRY{name}_{end}": "10" for name in services for end in [*endings, "ENV_ERRANDRY_API_KEY"]}
    variables |= {f"ERRANDRY{name}_NAME": f"/web/errandry{name.lower().replace('_', '-')}" for name in services}
    variables |= {f"ERRANDRY_{name}": "1" for name in ("CRASH_AT", "ENV", "VERSION", "WEBHOOK_SECRET", "TOKEN")}
    variables |= {"ERRANDRY_LLM_URL": "", "ERRANDRY_PERSONA_TEXT": "Kim", "OLD_ERRANDRY_URL": "1"}
    assert load('persona = "${ERRANDRY_PERSONA_TEXT}"', **variables).persona == "Kim"


HERE, THERE = "https://here.example/v1", "https://there.example/v1"
PROFILE = f"""[models.default]
base_url = "{HERE}"
model = "big"
api_key = "of-the-file"
extra_body = {{ token = "of-the-file" }}
server = "openai"
context_tokens = 9000
"""
FLAT = f'llm_base_url = "{HERE}"\nllm_model = "big"\nllm_api_key = "of-the-file"\n'


@pytest.mark.parametrize("text", [PROFILE, FLAT + PROFILE, f'llm_api_key = "of-the-file"\n{PROFILE}'])
@pytest.mark.parametrize("address", [THERE, "http://here.example/v1", "https://here.example/other/v1"])
@pytest.mark.parametrize("variable", ["ERRANDRY_LLM_BASE_URL", "ERRANDRY_MODELS__DEFAULT__BASE_URL", "ERRANDRY_MODELS"])
def test_the_files_credentials_stay_with_its_address(load, text, address, variable):
    value = json.dumps({"default": {"base_url": address}}) if variable == "ERRANDRY_MODELS" else address
    profile = load(text, OPENAI_API_KEY="ambient", **{variable: value}).profile(None)
    assert (profile.base_url, profile.authorization, profile.extra_body) == (address, None, {})
    assert (profile.server, profile.model, profile.context_tokens) == (None, "big", 9000)


@pytest.mark.parametrize(
    ("text", "variables", "address", "key"),
    [
        (FLAT, {"ERRANDRY_LLM_BASE_URL": THERE}, THERE, None),
        (PROFILE, {"ERRANDRY_LLM_BASE_URL": "https://HERE.example:443/v1/"}, None, "of-the-file"),
        (PROFILE, {"ERRANDRY_LLM_BASE_URL": THERE, "ERRANDRY_LLM_API_KEY": "own"}, THERE, "own"),
        (PROFILE, {"ERRANDRY_LLM_API_KEY": "own"}, HERE, "own"),
        (PROFILE, {"OPENAI_BASE_URL": THERE, "OPENAI_API_KEY": "ambient"}, HERE, "of-the-file"),
        ("", {"OPENAI_BASE_URL": THERE, "OPENAI_API_KEY": "ambient"}, THERE, "ambient"),
        ("", {"OPENAI_API_KEY": "ambient"}, "https://api.openai.com/v1", "ambient"),
    ],
)
def test_each_key_goes_to_its_own_address(load, text, variables, address, key):
    profile = load(text, ERRANDRY_LLM_MODEL="big", **variables).profile(None)
    assert profile.base_url == (address or variables["ERRANDRY_LLM_BASE_URL"])
    assert profile.authorization == (key and f"Bearer {key}")


@pytest.mark.parametrize(
    ("variables", "fix"),
    [
        ({"ERRANDRY_LLM_API_KEY": "own"}, "ERRANDRY_LLM_BASE_URL"),
        ({"ERRANDRY_LLM_API_KEY": "own", "OPENAI_API_KEY": "ambient"}, "ERRANDRY_LLM_BASE_URL"),
        ({"ERRANDRY_LLM_API_KEY": "own", "OPENAI_BASE_URL": THERE}, "ERRANDRY_LLM_BASE_URL"),
        ({"OPENAI_API_KEY": "ambient", "OPENAI_API_BASE": THERE}, "OPENAI_BASE_URL"),
        ({"OPENAI_API_KEY": "ambient", "ERRANDRY_LOCAL_MODEL": "owner/small"}, "ERRANDRY_LLM_BASE_URL"),
    ],
)
def test_no_address_is_guessed(load, variables, fix):
    with pytest.raises(ErrandryError, match=f"Set {fix}"):
        load(ERRANDRY_LLM_MODEL="big", **variables).profile(None)


def test_a_chat_client_guesses_no_address(load):
    load(f'models.private = {{ base_url = "{HERE}", model = "small" }}', OPENAI_API_KEY="ambient")
    with pytest.raises(ErrandryError, match="Pass `base_url`"):
        ChatClient("big", api_key="own")
    with pytest.raises(ErrandryError, match="Did you mean 'private'"):
        ChatClient("privat")
    assert (ChatClient("private", api_key="own").model, ChatClient("big").model) == ("small", "big")


def test_the_credentials_of_tools_and_of_a_gateway_stay_with_their_addresses(load):
    desk = f'tools.mcp.desk = {{ url = "{HERE}", headers = {{ X-Key = "of-the-file" }} }}'
    assert load(desk, ERRANDRY_TOOLS__MCP__DESK__URL=HERE).tools.mcp["desk"].headers.keys() == {"X-Key"}
    assert load(desk, ERRANDRY_TOOLS__MCP__DESK__URL=THERE).tools.mcp["desk"].headers == {}
    with pytest.raises(ErrandryError, match="Set ERRANDRY_API_KEY"):
        load(f'url = "{HERE}"\napi_key = "of-the-file"', ERRANDRY_URL=THERE)
    with pytest.raises(ErrandryError, match="brave needs `api_key`"):
        load('tools.search = { provider = "brave", api_key = "of-the-file" }', ERRANDRY_TOOLS__SEARCH__URL=THERE)


def test_two_files_are_refused_unless_one_is_named(config, tmp_path, monkeypatch):
    local = tmp_path / "errandry.toml"
    config.write_text("retention_days = 30")
    local.write_text('home = "~/data"\nretention_days = 7')
    with pytest.raises(ErrandryError, match=f"{local} and {config}.*ERRANDRY_CONFIG"):
        load_settings()
    monkeypatch.delenv("ERRANDRY_HOME")
    with pytest.raises(ErrandryError, match=f"{local} and {config}"):
        load_settings()
    monkeypatch.setenv("ERRANDRY_CONFIG", str(local))
    assert load_settings().retention_days == 7


def test_one_file_by_two_paths_is_one_file(config, tmp_path, monkeypatch):
    config.write_text("retention_days = 30")
    (tmp_path / "errandry.toml").symlink_to(config)
    assert load_settings().retention_days == 30
    monkeypatch.chdir(config.parent)
    assert load_settings().retention_days == 30


def test_a_broken_link_is_not_taken_for_no_file(config, tmp_path):
    config.symlink_to(tmp_path / "gone.toml")
    with pytest.raises(ErrandryError, match=str(config)):
        load_settings()


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("database_url", "postgresql://app:a?b#c%40@db:5432,db2:5432/errandry?application_name=me@home"),
        ("database_url", "host=db password=a@b/c"),
        ("redis_url", "rediss://app:a@b@redis:6379/0?ssl_ca_certs=/etc/a@b.crt"),
        ("redis_url", "unix://:secret@/run/redis.sock?db=1"),
    ],
)
def test_store_urls_that_their_drivers_read_rightly_pass(load, name, url):
    assert load(f'{name} = "{url}"').required(name) == url


def test_a_windows_line_end_is_no_part_of_a_variable(load):
    variables = {
        "ERRANDRY_DATABASE_URL": "postgresql://db/b",
        "ERRANDRY_FLOWER_PASSWORD": "secret",
        "ERRANDRY_LOG_LEVEL": "DEBUG",
        "ERRANDRY_RETENTION_DAYS": "",
        "SHOP_TOKEN": "token",
    }
    settings = load('persona = "${SHOP_TOKEN}"', **{name: f"{value}\r" for name, value in variables.items()})
    assert (settings.required("database_url"), settings.flower_password.get_secret_value()) == (
        "postgresql://db/b",
        "secret",
    )
    assert (settings.log_level, settings.retention_days, settings.persona) == ("DEBUG", None, "token")
    assert os.environ["SHOP_TOKEN"] == "token"


def test_only_a_process_that_loads_tools_needs_their_secrets(tmp_path, monkeypatch):
    (path := tmp_path / "tools.toml").write_text(
        'tools.mcp.desk = { url = "http://127.0.0.1:1", headers = { Authorization = "Bearer ${DESK_TOKEN}" } }'
    )
    monkeypatch.setenv("ERRANDRY_CONFIG", str(path))
    assert list(load_settings().tools.mcp) == ["desk"]
    with pytest.raises(ErrandryError, match="Export DESK_TOKEN"):
        require_tool_secrets()
    monkeypatch.setenv("DESK_TOKEN", "secret")
    require_tool_secrets()
    assert load_settings().tools.mcp["desk"].headers["Authorization"].get_secret_value() == "Bearer secret"
