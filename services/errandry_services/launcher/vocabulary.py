"""A model's tokenizer.json, as the tokenizer fields of a GGUF file."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gguf import GGUFWriter, SpecialVocab, TokenType

_LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+"
    r"|\s+(?!\S)|\s+"
)
_BYTES = {"type": "ByteLevel", "add_prefix_space": False}

# A GGUF file cannot hold the rules that split text into words. It names one of the sets that llama.cpp has built in.
_SPLITTERS: dict[str, list[dict[str, Any]]] = {
    "gpt-2": [{**_BYTES, "use_regex": True}],
    "smollm": [{"type": "Digits", "individual_digits": True}, {**_BYTES, "use_regex": True}],
    "llama-bpe": [
        {"type": "Split", "pattern": {"Regex": _LLAMA_3_WORDS}, "behavior": "Isolated", "invert": False},
        {**_BYTES, "use_regex": False},
    ],
}


class Vocabulary:
    """`splitter` is llama.cpp's name for the way that this tokenizer splits text, or None if we know of none."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
        self.splitter = None
        if self._tokenizer["model"].get("type") == "BPE" and not self._tokenizer.get("normalizer"):
            found = list(steps(self._tokenizer.get("pre_tokenizer"), "pretokenizers"))
            self.splitter = next((name for name, known in _SPLITTERS.items() if _same(found, known)), None)

    def write(self, writer: GGUFWriter, size: int) -> None:
        """`size` is the number of embeddings, which may be more than the number of tokens."""
        assert self.splitter
        tokens = [(f"[PAD{number}]", TokenType.UNUSED) for number in range(size)]
        for text, number in self._tokenizer["model"]["vocab"].items():
            tokens[number] = text, TokenType.NORMAL
        for added in self._tokenizer.get("added_tokens", ()):
            tokens[added["id"]] = added["content"], TokenType.CONTROL if added["special"] else TokenType.USER_DEFINED
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(self.splitter)
        writer.add_token_list([text for text, _ in tokens])
        writer.add_token_types([kind for _, kind in tokens])
        special = SpecialVocab(self._folder, load_merges=True, n_vocab=size)
        # Left unsaid, llama.cpp decides this from the splitter's name.
        special.add_special_token["bos"] = self._adds_first_token()
        special.add_to_gguf(writer, quiet=True)

    def _adds_first_token(self) -> bool:
        found = steps(self._tokenizer.get("post_processor"), "processors")
        return any("SpecialToken" in step["single"][0] for step in found if step["type"] == "TemplateProcessing")


def steps(stage: dict[str, Any] | None, key: str) -> Iterator[dict[str, Any]]:
    if stage and stage["type"] == "Sequence":
        for step in stage[key]:
            yield from steps(step, key)
    elif stage:
        yield stage


def _same(found: list[dict[str, Any]], known: list[dict[str, Any]]) -> bool:
    return len(found) == len(known) and all(
        wanted.items() <= ({"use_regex": True} | step).items() for step, wanted in zip(found, known, strict=True)
    )
