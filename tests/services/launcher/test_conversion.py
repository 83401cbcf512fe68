import json

import gguf
import numpy as np
import pytest

from errandry_services.launcher import conversion
from errandry_services.launcher.conversion import Checkpoint
from tests.support.tiny_model import EMBEDDINGS, write_tiny_model


def converted(folder):
    """The GGUF file's fields, and its tensors."""
    shares = []
    Checkpoint(folder).convert(folder / "model.gguf", shares.append)
    assert shares == sorted(shares) and shares[-1] == 1
    file = gguf.GGUFReader(folder / "model.gguf")
    return {name: field.contents() for name, field in file.fields.items()}, {one.name: one for one in file.tensors}


def values(tensor):
    return gguf.dequantize(tensor.data, tensor.tensor_type)


def edit_tokenizer(folder, **fields):
    path = folder / "tokenizer.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


@pytest.mark.parametrize(("architecture", "name"), [("SmolLM3ForCausalLM", "smollm3"), ("LlamaForCausalLM", "llama")])
def test_the_file_describes_the_model_and_its_tokenizer(tmp_path, architecture, name):
    write_tiny_model(tmp_path, architectures=[architecture])
    fields, _ = converted(tmp_path)
    assert fields["general.architecture"] == name
    assert (fields[f"{name}.attention.head_count_kv"], fields[f"{name}.rope.freq_base"]) == (2, 5e6)
    assert (fields["tokenizer.ggml.pre"], fields["tokenizer.ggml.merges"]) == ("smollm", ["a b"])
    assert (fields["tokenizer.ggml.eos_token_id"], fields["tokenizer.ggml.add_bos_token"]) == (257, False)
    assert len(fields["tokenizer.ggml.tokens"]) == EMBEDDINGS
    assert fields["tokenizer.ggml.tokens"][256:259] == ["ab", "<|im_end|>", "<think>"]
    kinds = [gguf.TokenType(kind).name for kind in fields["tokenizer.ggml.token_type"][256:260]]
    assert kinds == ["NORMAL", "CONTROL", "USER_DEFINED", "UNUSED"]


def test_the_weights_keep_their_values_and_only_queries_and_keys_change_order(tmp_path):
    weights = write_tiny_model(tmp_path)
    _, tensors = converted(tmp_path)
    assert np.array_equal(values(tensors["output_norm.weight"]), weights["model.norm.weight"])
    assert np.array_equal(values(tensors["blk.0.ffn_down.weight"]), weights["model.layers.0.mlp.down_proj.weight"])
    paired = [head * 8 + row for head in range(4) for row in (0, 4, 1, 5, 2, 6, 3, 7)]
    for letter, rows in {"q": paired, "k": paired[:16], "v": range(16)}.items():
        stored = weights[f"model.layers.0.self_attn.{letter}_proj.weight"]
        assert np.allclose(values(tensors[f"blk.0.attn_{letter}.weight"]), stored[rows], atol=0.01)


@pytest.mark.parametrize("tied", [True, False])
def test_tied_embeddings_are_stored_once(tmp_path, tied):
    write_tiny_model(tmp_path, tie_word_embeddings=tied)
    assert ("output.weight" in converted(tmp_path)[1]) is not tied


def test_a_large_model_gets_4_bits_except_for_its_embeddings(tmp_path, monkeypatch):
    write_tiny_model(tmp_path)
    assert converted(tmp_path)[1]["blk.0.ffn_up.weight"].tensor_type.name == "Q8_0"
    monkeypatch.setattr(conversion, "FOUR_BITS_FROM", 1000)
    _, tensors = converted(tmp_path)
    assert [tensors[f"{name}.weight"].tensor_type.name for name in ("blk.0.ffn_up", "token_embd")] == ["Q4_0", "Q8_0"]


def test_the_rope_parameters_of_transformers_5_are_read(tmp_path):
    write_tiny_model(tmp_path, rope_theta=None, rope_parameters={"rope_type": "default", "rope_theta": 2e6})
    assert Checkpoint(tmp_path).convertible
    assert converted(tmp_path)[0]["smollm3.rope.freq_base"] == 2e6


def test_a_tokenizer_that_adds_a_first_token_still_does(tmp_path):
    write_tiny_model(tmp_path)
    single = [{"SpecialToken": {"id": "<|im_end|>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    edit_tokenizer(tmp_path, post_processor={"type": "TemplateProcessing", "single": single})
    assert converted(tmp_path)[0]["tokenizer.ggml.add_bos_token"] is True


@pytest.mark.parametrize(
    ("config", "tokenizer"),
    [
        ({"architectures": ["Qwen2ForCausalLM"]}, {}),
        ({"rope_scaling": {"rope_type": "llama3", "factor": 32}}, {}),
        ({"no_rope_layer_interval": 3}, {}),
        ({"quantization_config": {"bits": 4}}, {}),
        ({}, {"pre_tokenizer": {"type": "Metaspace"}}),
        ({}, {"normalizer": {"type": "NFC"}}),
    ],
)
def test_what_the_file_could_not_express_is_not_convertible(tmp_path, config, tokenizer):
    write_tiny_model(tmp_path, **config)
    edit_tokenizer(tmp_path, **tokenizer)
    assert not Checkpoint(tmp_path).convertible
