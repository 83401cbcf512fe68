"""Which passages a reply cites. A model's own word on that is unreliable, so this goes by the words that they share."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from errandry.conversation.context import Excerpt
from errandry.strategies.reading.quotes import words

_LEAST_SHARED = 2
_LEAST_COVERAGE = 0.5
_SHORTEST_WORD = 4
_STEM_LETTERS = 6


def cited(excerpts: Sequence[Excerpt], question: str, reply: str) -> list[Mapping[str, Any]]:
    """A reply that shares no words with any, as one in another language, cites the first if that fits the question."""
    passages = [each for each in excerpts if each.source]
    said = _stems(reply) - _stems(question)
    shared = [said & _stems(each.text) for each in passages]
    holders = Counter(stem for each in shared for stem in each)
    scores = [sum((1 + stem.isdigit()) / holders[stem] for stem in each) for each in shared]
    least = max(_LEAST_SHARED, max(scores, default=0) / 2)
    used = [each for each, score in zip(passages, scores, strict=True) if score >= least]
    used = used or [each for each in passages[:1] if (each.coverage or 0) >= _LEAST_COVERAGE]
    return list({str(each.source): each.source for each in used if each.source}.values())


def _stems(text: str) -> set[str]:
    """Short words are mostly those that every text has. Where each character is a word, two in a row count."""
    found = words(text)
    pairs = {one + other for one, other in pairwise(found) if len(one + other) == 2 and not (one + other).isascii()}
    return pairs | {word[:_STEM_LETTERS] for word in found if len(word) >= _SHORTEST_WORD or word.isdigit()}
