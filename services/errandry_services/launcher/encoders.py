"""Writes a sentence-transformers model of the BERT family as a GGUF file."""

import base64
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import gguf
from gguf import GGMLQuantizationType as Encoding
from gguf import PoolingType, TokenType

from errandry_services.launcher.tensors import read_tensors, write_tensors
from errandry_services.launcher.vocabulary import steps

_ARCHITECTURES = ("BertModel", "XLMRobertaModel")
_POOLINGS = {"pooling_mode_cls_token": PoolingType.CLS, "pooling_mode_mean_tokens": PoolingType.MEAN}
_MODULES = ("Transformer", "Pooling", "Normalize")
_POSITIONS = "position_embd.weight"


class Encoder:
    """A model's folder. Only `convert` needs the weights to be there."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._config, self._tokenizer = self._read("config.json"), self._read("tokenizer.json")
        self._architecture: str = (self._config.get("architectures") or ["unnamed"])[0]
        modes = self._read("1_Pooling/config.json").items()
        self._poolings = [_POOLINGS.get(name) for name, value in modes if name.startswith("pooling_mode") and value]

    @property
    def convertible(self) -> bool:
        return (
            self._architecture in _ARCHITECTURES
            and self._config.get("position_embedding_type", "absolute") == "absolute"
            and self._poolings in ([PoolingType.CLS], [PoolingType.MEAN])
            and all(module["type"].endswith(_MODULES) for module in self._read("modules.json"))
            and self._tokenizer.get("model", {}).get("type") in ("Unigram", "WordPiece")
        )

    def convert(self, target: Path, progress: Callable[[float], object]) -> None:
        config = self._config
        layers = config["num_hidden_layers"]
        tensors = read_tensors(self._folder, gguf.MODEL_ARCH.BERT, layers, _is_unused)
        # RoBERTa numbers its positions from after the padding token's id, and llama.cpp from 0.
        skipped = config["pad_token_id"] + 1 if self._architecture == "XLMRobertaModel" else 0
        writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[gguf.MODEL_ARCH.BERT])
        writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
        writer.add_block_count(layers)
        writer.add_context_length(config["max_position_embeddings"] - skipped)
        writer.add_embedding_length(config["hidden_size"])
        writer.add_feed_forward_length(config["intermediate_size"])
        writer.add_head_count(config["num_attention_heads"])
        writer.add_layer_norm_eps(config["layer_norm_eps"])
        writer.add_causal_attention(False)
        writer.add_pooling_type(self._poolings[0] or PoolingType.MEAN)
        writer.add_token_type_count(config["type_vocab_size"])
        self._write_vocabulary(writer)
        positions = tensors[_POSITIONS]
        tensors[_POSITIONS] = _without_rows(positions, skipped)
        # llama.cpp adds these rows to others, which it can do only at 32 bits.
        added = (_POSITIONS, "token_types.weight")
        encodings = {
            name: Encoding.F32 if len(tensor.shape) == 1 or name in added else Encoding.Q8_0
            for name, tensor in tensors.items()
        }
        write_tensors(writer, tensors, encodings, lambda _, rows: rows, progress)

    def _write_vocabulary(self, writer: gguf.GGUFWriter) -> None:
        model, size = self._tokenizer["model"], self._config["vocab_size"]
        special = {added["id"] for added in self._tokenizer["added_tokens"] if added["special"]}
        if model["type"] == "Unigram":
            texts, unknown = [text for text, _ in model["vocab"]], model["unk_id"]
            writer.add_tokenizer_model("t5")
            writer.add_token_scores([score for _, score in model["vocab"]] + [-10_000.0] * (size - len(texts)))
            writer.add_add_space_prefix(True)
            writer.add_remove_extra_whitespaces(True)
            for step in steps(self._tokenizer.get("normalizer"), "normalizers"):
                if step["type"] == "Precompiled":
                    writer.add_precompiled_charsmap(base64.b64decode(step["precompiled_charsmap"]))
        else:
            # llama.cpp marks the piece that begins a word, and not those that follow it.
            by_id = enumerate(sorted(model["vocab"], key=model["vocab"].get))
            texts = [text if n in special else text[2:] if text[:2] == "##" else f"▁{text}" for n, text in by_id]
            unknown = model["vocab"][model["unk_token"]]
            writer.add_tokenizer_model("bert")
        kinds = [TokenType.CONTROL if number in special else TokenType.NORMAL for number in range(len(texts))]
        kinds[unknown] = TokenType.UNKNOWN
        writer.add_token_list(texts + [f"[PAD{number}]" for number in range(len(texts), size)])
        writer.add_token_types(kinds + [TokenType.UNUSED] * (size - len(texts)))
        template = self._tokenizer["post_processor"]
        first, last = (template["special_tokens"][template["single"][n]["SpecialToken"]["id"]] for n in (0, -1))
        writer.add_unk_token_id(unknown)
        writer.add_bos_token_id(first["ids"][0])
        writer.add_eos_token_id(last["ids"][0])
        writer.add_sep_token_id(last["ids"][0])
        writer.add_add_bos_token(True)
        writer.add_add_eos_token(True)

    def _read(self, name: str) -> Any:
        path = self._folder / name
        return json.loads(path.read_bytes()) if path.is_file() else {}


def _is_unused(tensor: str) -> bool:
    return tensor.startswith("pooler.") or tensor.endswith(".position_ids")


def _without_rows(tensor: gguf.utility.LocalTensor, count: int) -> gguf.utility.LocalTensor:
    rows, place = tensor.shape[0], tensor.data_range
    skipped = place.size // rows * count
    rest = replace(place, offset=place.offset + skipped, size=place.size - skipped)
    return replace(tensor, shape=(rows - count, *tensor.shape[1:]), data_range=rest)
