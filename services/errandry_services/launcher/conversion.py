"""Writes the safetensors of a Llama or SmolLM3 model as a GGUF file, one tensor at a time.

Ollama's own importer does not know SmolLM3, and gives SmolLM2 the wrong rules for splitting text.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
from gguf import GGMLQuantizationType as Encoding
from gguf.utility import LocalTensor

from errandry_services.launcher.tensors import Rows, parameters, read_tensors, write_tensors
from errandry_services.launcher.vocabulary import Vocabulary

FOUR_BITS_FROM = 2_000_000_000
"""A model with fewer parameters loses too much at 4 bits, and is quick enough at 8."""

_ARCHITECTURES = {"LlamaForCausalLM": gguf.MODEL_ARCH.LLAMA, "SmolLM3ForCausalLM": gguf.MODEL_ARCH.SMOLLM3}
_FILE_TYPES = {Encoding.Q8_0: gguf.LlamaFileType.MOSTLY_Q8_0, Encoding.Q4_0: gguf.LlamaFileType.MOSTLY_Q4_0}


class Checkpoint:
    """A model's folder. Only `convert` needs the weights to be there."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
        self._rope = self._config.get("rope_scaling") or self._config.get("rope_parameters") or {}
        self._vocabulary = Vocabulary(folder) if (folder / "tokenizer.json").is_file() else None
        self.architecture: str = (self._config.get("architectures") or ["unnamed"])[0]

    @property
    def convertible(self) -> bool:
        return (
            self.architecture in _ARCHITECTURES
            and bool(self._vocabulary and self._vocabulary.splitter)
            and not self._config.get("quantization_config")
            and self._rope.get("rope_type", self._rope.get("type", "default")) == "default"
            and self._config.get("no_rope_layer_interval", 4) == 4  # llama.cpp has this number built in.
        )

    def converted_bytes(self, weight_bytes: int) -> int:
        """An estimate from above."""
        count = weight_bytes // (4 if self._config.get("dtype", self._config.get("torch_dtype")) == "float32" else 2)
        return int(count * (0.65 if count >= FOUR_BITS_FROM else 1.1))

    def convert(self, target: Path, progress: Callable[[float], object]) -> None:
        """Calls `progress` with the share that is written."""
        assert self._vocabulary
        tensors = self._tensors()
        usual = Encoding.Q4_0 if parameters(tensors) >= FOUR_BITS_FROM else Encoding.Q8_0
        encodings = {name: _encoding(name, tensor.shape, usual) for name, tensor in tensors.items()}
        writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[_ARCHITECTURES[self.architecture]])
        writer.add_file_type(_FILE_TYPES[usual])
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        self._write_dimensions(writer)
        self._vocabulary.write(writer, self._config["vocab_size"])
        write_tensors(writer, tensors, encodings, self._paired, progress)

    @property
    def _head_size(self) -> int:
        return int(self._config.get("head_dim") or self._config["hidden_size"] // self._config["num_attention_heads"])

    def _tensors(self) -> dict[str, LocalTensor]:
        architecture, layers = _ARCHITECTURES[self.architecture], self._config["num_hidden_layers"]
        tensors = read_tensors(self._folder, architecture, layers, lambda name: name.endswith(".inv_freq"))
        if self._config.get("tie_word_embeddings"):
            tensors.pop("output.weight", None)  # The server then uses the embeddings.
        if "output_norm.weight" not in tensors:
            raise ValueError("no *.safetensors file holds output_norm")
        return tensors

    def _write_dimensions(self, writer: gguf.GGUFWriter) -> None:
        config = self._config
        writer.add_block_count(config["num_hidden_layers"])
        writer.add_context_length(config["max_position_embeddings"])
        writer.add_embedding_length(config["hidden_size"])
        writer.add_feed_forward_length(config["intermediate_size"])
        writer.add_head_count(config["num_attention_heads"])
        writer.add_head_count_kv(config.get("num_key_value_heads") or config["num_attention_heads"])
        writer.add_key_length(self._head_size)
        writer.add_value_length(self._head_size)
        writer.add_rope_dimension_count(self._head_size)
        writer.add_rope_freq_base(self._rope.get("rope_theta") or config.get("rope_theta", 10_000))
        writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
        writer.add_vocab_size(config["vocab_size"])

    def _paired(self, name: str, rows: Rows) -> Rows:
        """Transformers rotates each row of a head with the one half a head on. llama.cpp rotates neighbours."""
        if ".attn_q." not in name and ".attn_k." not in name:
            return rows
        return rows.reshape(-1, 2, self._head_size // 2, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)


def _encoding(name: str, shape: tuple[int, ...], usual: Encoding) -> Encoding:
    if len(shape) == 1:
        return Encoding.F32
    if shape[-1] % gguf.GGML_QUANT_SIZES[usual][0]:
        return Encoding.F16
    # Rounding does the most harm in the matrix that scores the next token.
    return Encoding.Q8_0 if name in ("token_embd.weight", "output.weight") else usual
