"""The built-in embedding model: its conversion, and the real server."""

import json

import gguf
import httpx
import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, processors

from errandry.errors import ErrandryError
from errandry.settings import Settings
from errandry.testing import ScriptedModel
from errandry_services.launcher.importing import convert_embeddings
from errandry_services.launcher.local_embeddings import LocalEmbeddings
from tests.support.stores import CACHE
from tests.support.up import Up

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


@pytest.mark.slow
def test_up_serves_it_to_the_workers(tmp_path):
    with ScriptedModel("Noted.") as model:
        env = {"ERRANDRY_LLM_BASE_URL": model.url, "ERRANDRY_LLM_MODEL": "scripted", "ERRANDRY_LOCAL_EMBEDDINGS": ""}
        with Up(tmp_path, env) as up:
            turn = up.api.say(up.api.conversation("assistant"), "Schreib das Protokoll unserer Besprechung")
    assert (turn["task"], len(model.requests)) == ("meeting_recap", 1)
