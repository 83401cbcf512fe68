"""py3langid's identifier, with its two large tables packed. They give the same answers in a quarter of the memory.

Importing this module loads the model, which takes a second.
"""

from array import array
from typing import Any

import numpy as np
from numpy.typing import NDArray
from py3langid.langid import MODEL_DIR, MODEL_FILE, LanguageIdentifier
from py3langid.modelio import load_model

_BLOCK = 16
_ROWS_AT_ONCE = 1000


class _Transitions:
    """An array whose blocks mostly repeat. Each distinct block is kept once."""

    def __init__(self, table: "array[int]") -> None:
        starts: dict[bytes, int] = {}
        view = memoryview(table)
        blocks = (view[at : at + _BLOCK].tobytes() for at in range(0, len(table), _BLOCK))
        self._starts = array("I", (starts.setdefault(block, _BLOCK * len(starts)) for block in blocks))
        self._values = array(table.typecode, b"".join(starts))

    def __getitem__(self, index: int) -> int:
        return self._values[self._starts[index // _BLOCK] + index % _BLOCK]


class _Weights:
    """A matrix in which most cells hold the least value of their column. Only the other cells are kept."""

    def __init__(self, table: NDArray[np.float16]) -> None:
        parts = np.array_split(table, len(table) // _ROWS_AT_ONCE)
        self._least = np.min([part.astype(np.float32).min(axis=0) for part in parts], axis=0).astype(table.dtype)
        kept = table.view(np.uint16) != self._least.view(np.uint16)
        self._values, self._kept = table[kept], np.packbits(kept, axis=1)
        self._starts = np.concatenate([[0], kept.sum(axis=1).cumsum()])

    def __getitem__(self, rows: NDArray[np.intp]) -> NDArray[np.float16]:
        starts = self._starts[rows]
        counts = self._starts[rows + 1] - starts
        places = np.repeat(starts - counts.cumsum() + counts, counts) + np.arange(counts.sum())
        found = np.tile(self._least, (len(rows), 1))
        found[np.unpackbits(self._kept[rows], axis=1, count=len(self._least)).view(bool)] = self._values[places]
        return found


def _load() -> Any:
    weights, priors, classes, transitions, rows, outputs = load_model(MODEL_DIR / MODEL_FILE)
    outputs = array("i", outputs)
    return LanguageIdentifier(
        _Weights(weights), priors, classes, _Transitions(transitions), outputs, norm_probs=True, tk_row=rows
    )


IDENTIFIER = _load()
