import pytest

from errandry import ErrandryError
from errandry.settings import load_settings


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ERRANDRY_HOME", "~/data")
    for name in ("ERRANDRY_CONFIG", "ERRANDRY_TASKS_DIR"):
        monkeypatch.delenv(name, raising=False)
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
