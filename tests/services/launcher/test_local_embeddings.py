"""The built-in embedding model: its conversion, and the real server."""

import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import httpx
import numpy as np
import psycopg
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, processors

from errandry.errors import ErrandryError
from errandry.settings import Settings
from errandry.testing import ScriptedModel
from errandry_services.launcher import first_use
from errandry_services.launcher.child import Child
from errandry_services.launcher.home import Home
from errandry_services.launcher.importing import convert_embeddings
from errandry_services.launcher.local_embeddings import LocalEmbeddings
from errandry_services.launcher.ports import listening
from errandry_services.launcher.programs import cache_folder
from errandry_services.launcher.roles import errandry
from tests.support.stores import CACHE
from tests.support.up import Up
from tests.support.waiting import wait_until

POSITIONS = np.arange(10 * 32, dtype=np.float32).reshape(10, 32)


def write_encoder(folder, pooling="pooling_mode_cls_token"):
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 1}
    sizes |= {"max_position_embeddings": 10, "vocab_size": 6, "type_vocab_size": 1, "layer_norm_eps": 1e-5}
    files = {
        "config.json": sizes | {"architectures": ["XLMRobertaModel"], "pad_token_id": 1},
        "1_Pooling/config.json": {pooling: True},
    }
    (folder / "1_Pooling").mkdir()
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    tokenizer = Tokenizer(models.Unigram([("<s>", 0), ("<pad>", 0), ("</s>", 0), ("<unk>", 0), ("▁a", -2)], 3))
    tokenizer.add_special_tokens(["<s>", "<pad>", "</s>", "<unk>"])
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)])
    tokenizer.save(str(folder / "tokenizer.json"))
    weights = {
        "embeddings.word_embeddings.weight": POSITIONS[:6].copy(),
        "embeddings.position_embeddings.weight": POSITIONS,
        "encoder.layer.0.output.dense.weight": np.eye(32, dtype=np.float32),
        "pooler.dense.weight": np.eye(32, dtype=np.float32),
    }
    save_file(weights, folder / "model.safetensors")


def test_a_roberta_model_loses_the_positions_that_it_never_uses_and_keeps_its_vocabulary(tmp_path):
    write_encoder(tmp_path)
    convert_embeddings(str(tmp_path), tmp_path / "scratch", tmp_path / "model.gguf")
    file = gguf.GGUFReader(tmp_path / "model.gguf")
    fields, tensors = {name: each.contents() for name, each in file.fields.items()}, {t.name: t for t in file.tensors}
    assert np.array_equal(tensors["position_embd.weight"].data, POSITIONS[2:]) and fields["bert.context_length"] == 8
    assert fields["tokenizer.ggml.tokens"][4:] == ["▁a", "[PAD5]"] and fields["tokenizer.ggml.scores"][4] == -2
    assert (fields["tokenizer.ggml.eos_token_id"], fields["bert.pooling_type"]) == (2, gguf.PoolingType.CLS)


def test_a_model_that_would_give_other_embeddings_is_refused(tmp_path):
    write_encoder(tmp_path, pooling="pooling_mode_max_tokens")
    with pytest.raises(ErrandryError, match="cannot embed"):
        convert_embeddings(str(tmp_path), tmp_path / "scratch", tmp_path / "model.gguf")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "expected"),
    [  # As sentence-transformers computes them.
        (Settings.model_fields["local_embeddings"].default, [0.969, 0.952, 0.490]),
        ("sentence-transformers/all-MiniLM-L6-v2", [0.047, None, 0.031]),
    ],
)
def test_the_served_model_gives_the_cosines_of_the_original(tmp_path, source, expected):
    texts = ["The heating is broken", "Die Heizung ist kaputt", "暖房が壊れています", "Where can I park?"]
    with LocalEmbeddings(source, tmp_path / "log", CACHE) as served:
        answer = httpx.post(f"{served.profile.base_url}/embeddings", json={"input": texts}, trust_env=False).json()
    first, *others = (np.array(item["embedding"]) for item in answer["data"])
    for other, cosine in zip(others, expected, strict=True):
        assert cosine is None or first @ other == pytest.approx(cosine, abs=0.01)


def test_a_download_begins_at_the_first_call_and_is_tried_again_after_a_failure(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(first_use, "RETRY_S", 0)
    (tmp_path / "model").mkdir()
    write_encoder(tmp_path / "model", pooling="pooling_mode_max_tokens")
    home, log = Home(tmp_path), tmp_path / "log"
    embeddings = LocalEmbeddings(str(tmp_path / "model"), log, tmp_path / "cache")
    monkeypatch.setattr(embeddings, "download", lambda: Child("It", ["sh", "-c", "echo offline; exit 1"], {}, log))
    with first_use.FirstUse(embeddings, home) as waiting:
        steps = waiting.steps(Child("files", ["true"], {}), grace_s=1)
        assert (next(steps), next(steps), log.exists()) == (None, None, False)

        def tries():
            listening(embeddings.port)
            assert next(steps) is None
            return log.read_text().count("offline") if log.exists() else 0

        wait_until(lambda: tries() >= 3)
        assert home.awaits_embeddings and capsys.readouterr().err.count("It failed") == 1
    assert not home.awaits_embeddings and not listening(embeddings.port)


@pytest.fixture
def cache_without_models():
    with TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)  # Under root, Postgres runs as another user.
        Path(folder, "programs").symlink_to(cache_folder(CACHE, "programs", 0o755))
        yield folder


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("first", ["assistant", "eval"])
def test_up_downloads_it_at_its_first_use_and_then_serves_every_role(tmp_path, cache_without_models, first):
    log = tmp_path / "home" / "logs" / "embeddings.log"
    with ScriptedModel("Noted.") as model:
        env = {"ERRANDRY_LLM_BASE_URL": model.url, "ERRANDRY_LLM_MODEL": "scripted", "ERRANDRY_LOCAL_EMBEDDINGS": ""}
        with Up(tmp_path, env | {"ERRANDRY_CACHE_DIR": cache_without_models}) as up:
            home = Home(up.home)

            def embedded():
                with psycopg.connect(home.running().database_url) as db:
                    rows = db.execute("SELECT embedded_with FROM files WHERE status = 'ready'").fetchall()
                return [name for (name,) in rows]

            def command(*arguments):
                return subprocess.run(errandry(*arguments), env=up.env, capture_output=True, text=True).stdout

            def asks_the_model_only_for_the_reply():
                before = model.count
                turn = up.api.say(up.api.conversation("assistant"), "Schreib das Protokoll unserer Besprechung")
                return (turn["task"], model.count - before) == ("meeting_recap", 1)

            wait_until(lambda: embedded() == [""] * 3)
            assert up.api.say(up.api.conversation("follow_up_email"), "I met Ana.")["status"] == "completed"
            assert "embeddings" not in command("doctor")
            assert home.awaits_embeddings and not log.exists()

            if first == "eval":
                assert "passed" in command("eval", "handbook") and not home.awaits_embeddings
            wait_until(asks_the_model_only_for_the_reply, timeout_s=150)
            wait_until(lambda: embedded() == ["granite-embedding-107m-multilingual"] * 3)
            assert "restarting" not in up.output
            up.child_running("llama-server").kill()
            wait_until(lambda: "embeddings ended" in up.output)
