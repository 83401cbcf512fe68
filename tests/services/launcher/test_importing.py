"""What fails before Ollama is called. test_local_model.py has the imports into a real one."""

import shutil
from types import SimpleNamespace

import pytest

from errandry.errors import ErrandryError
from errandry_services.launcher.importing import import_model
from errandry_services.launcher.ports import LOOPBACK, free_port
from tests.support.tiny_model import write_tiny_model


def refusal(tmp_path):
    with pytest.raises(ErrandryError) as caught:
        import_model(str(tmp_path / "tiny"), f"http://{LOOPBACK}:{free_port()}", "tiny", tmp_path / "scratch")
    assert not list((tmp_path / "scratch").iterdir())
    return caught.value.detail


def test_a_full_disk_is_noticed_before_the_work_starts(tmp_path, monkeypatch):
    write_tiny_model(tmp_path / "tiny")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    assert "Make room, or set ERRANDRY_CACHE_DIR" in refusal(tmp_path)


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_file_that_is_cut_short_is_reported(tmp_path, file):
    write_tiny_model(tmp_path / "tiny")
    path = tmp_path / "tiny" / file
    path.write_bytes(path.read_bytes()[:-100])
    assert "damaged or incomplete" in refusal(tmp_path)


def test_a_missing_shard_is_reported(tmp_path):
    write_tiny_model(tmp_path / "tiny", num_hidden_layers=2)
    assert "no *.safetensors file holds blk.1" in refusal(tmp_path)
