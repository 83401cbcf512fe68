"""Two measures of how alike a message is to each of a list of texts. Both are cosines."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from errandry.formats.unspaced import UNSPACED, pieces

Numbers = NDArray[np.float32]

_PIECE = 4


def terms(text: str) -> set[str]:
    """The overlapping pieces of the text's words, so that their forms match in any language, with no stemmer."""
    text = unicodedata.normalize("NFKC", text).casefold()
    spaced = (f" {word} " for word in re.findall(r"[^\W_]+", re.sub(UNSPACED, " ", text)))
    return {word[start : start + _PIECE] for word in spaced for start in range(max(len(word) - _PIECE, 0) + 1)} | {
        *pieces(text)
    }


class Spelling:
    """Compares by shared `terms`, weighted by their rarity. `starts` are the places where the groups of texts begin.

    `lengths` has the length of each group's sum of unit vectors.
    """

    def __init__(self, texts: Sequence[str], starts: Sequence[int]) -> None:
        self._terms = [terms(text) for text in texts]
        places = defaultdict(list)
        for place, found in enumerate(self._terms):
            for term in found:
                places[term].append(place)
        self._places = {term: np.array(found) for term, found in places.items()}
        self._norms = np.array([self._norm(found) for found in self._terms], np.float32)
        groups = pairwise([*starts, len(texts)])
        self.lengths = np.array([self._length(range(*group)) for group in groups], np.float32)

    def to_text(self, text: str) -> Numbers:
        return self._cosines(terms(text))

    def to_own(self, place: int) -> Numbers:
        return self._cosines(self._terms[place])

    def known_share(self, text: str, places: range) -> float:
        """How much of `text` is found in the texts at `places`."""
        found = terms(text)
        known = {term for place in places for term in found & self._terms[place]}
        return (self._norm(known) / self._norm(found)) ** 2 if known else 0

    def _cosines(self, found: set[str]) -> Numbers:
        products = np.zeros(len(self._terms), np.float32)
        for term in sorted(found & self._places.keys()):
            products[self._places[term]] += self._weight(term) ** 2
        return products / self._norms / np.float32(self._norm(found))

    def _weight(self, term: str) -> float:
        return math.log((len(self._terms) + 1) / (len(self._places.get(term, ())) + 0.5))

    def _norm(self, found: set[str]) -> float:
        return math.sqrt(math.fsum(self._weight(term) ** 2 for term in found)) or 1

    def _length(self, places: range) -> float:
        total: defaultdict[str, float] = defaultdict(float)
        for place in places:
            for term in self._terms[place]:
                total[term] += self._weight(term) / float(self._norms[place])
        return math.sqrt(math.fsum(value**2 for value in total.values()))


class Meaning:
    """Compares by embeddings. `starts` and `lengths` are as in `Spelling`."""

    def __init__(self, embeddings: Numbers, starts: Sequence[int]) -> None:
        self._vectors = _unit(embeddings)
        self.lengths: Numbers = np.linalg.norm(np.add.reduceat(self._vectors, starts), axis=1)

    @property
    def dimensions(self) -> int:
        return int(self._vectors.shape[1])

    def to_embedding(self, embedding: Sequence[float]) -> Numbers:
        return self._vectors @ _unit(np.array(embedding, np.float32))

    def to_own(self, place: int) -> Numbers:
        cosines: Numbers = self._vectors @ self._vectors[place]
        return cosines


def _unit(vectors: Numbers) -> Numbers:
    unit: Numbers = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return unit
