"""Ranks passages by their words with BM25, and by their meaning too where they are embedded."""

import heapq
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from errandry.formats.passages import Passage
from errandry.formats.terms import Tally, parse_query

NEAREST = 50
"""How many passages can be found by their meaning alone."""

_SATURATION = 1.2  # BM25's usual k1 and b
_LENGTH_SHARE = 0.75
_MEANING_SHARE = 0.2  # Scores by words are seldom over a half, so the two count about alike.
_LEAST_SPREAD = 0.1
_QUESTION_WEIGHT = 16  # That of about eight rare words.


@dataclass(frozen=True, slots=True)
class Statistics:
    """Of all the passages that are searched. `holding` says how many of them hold each of the query's terms."""

    passages: float
    mean_length: float
    holding: Mapping[int, float]


@dataclass(frozen=True, slots=True)
class Candidate:
    """`counts` has the query's terms that the passage holds. `likeness` is its cosine to the query, if known."""

    counts: Mapping[int, int]
    length: int
    likeness: float | None


@dataclass(frozen=True, slots=True)
class Match:
    index: int
    score: float
    coverage: float


def rank(passages: Sequence[Passage], query: str, limit: int, likeness: Sequence[float] | None = None) -> list[Match]:
    """The best passages, as the store's search gives them."""
    weights = parse_query(query).weights
    candidates = [
        Candidate(
            {term: counts[term] for term in weights if term in counts},
            length,
            None if likeness is None else likeness[index],
        )
        for index, (counts, length) in enumerate(_counted(tuple(passages)))
    ]
    statistics = Statistics(
        len(candidates),
        sum(each.length for each in candidates) / max(len(candidates), 1),
        Counter(term for each in candidates for term in each.counts),
    )
    return best(weights, statistics, candidates, limit)


def best(
    weights: Mapping[int, float], statistics: Statistics, candidates: Sequence[Candidate], limit: int
) -> list[Match]:
    """`weights` are the query's. Of two candidates with one score, the earlier comes first."""
    worth = {term: weight * _rarity(statistics, statistics.holding.get(term, 0)) for term, weight in weights.items()}
    whole = sum(worth.values()) or 1
    # Models differ in the range of their cosines, so a cosine counts by where it lies among the nearest.
    nearest = heapq.nlargest(NEAREST, (each.likeness for each in candidates if each.likeness is not None))
    floor = min(nearest[-1], nearest[0] - _LEAST_SPREAD) if nearest else 0
    by_words = [_bm25(each, worth, statistics) for each in candidates]
    # No passage holds all of a long message. Were it measured against that, only meaning would count.
    full = max([min(whole, _QUESTION_WEIGHT * _rarity(statistics, 1)), *by_words]) or 1
    scores = [score / full for score in by_words]
    best_by_words = max(scores, default=0) or 1
    matches = []
    for index, (each, score) in enumerate(zip(candidates, scores, strict=True)):
        if each.likeness is not None:
            score += _MEANING_SHARE * (max(each.likeness - floor, 0) / (nearest[0] - floor) - score)
        elif nearest:  # It waits to be embedded. Its words stand in for its meaning, or it would lose to all that are.
            score += _MEANING_SHARE * (score / best_by_words - score)
        if score > 0:
            matches.append(Match(index, score, min(sum(worth[term] for term in each.counts) / whole, 1)))
    return heapq.nlargest(limit, matches, key=lambda match: match.score)


def _bm25(candidate: Candidate, worth: Mapping[int, float], statistics: Statistics) -> float:
    relative_length = candidate.length / (statistics.mean_length or 1)
    half = _SATURATION * (1 - _LENGTH_SHARE + _LENGTH_SHARE * relative_length)
    return sum(worth[term] * count / (count + half) for term, count in candidate.counts.items())


def _rarity(statistics: Statistics, holding: float) -> float:
    return math.log((statistics.passages + 1) / (min(holding, statistics.passages) + 0.5))


@lru_cache(maxsize=4)
def _counted(passages: tuple[Passage, ...]) -> list[tuple[Counter[int], int]]:
    tally = Tally()
    return [(counts, counts.total()) for counts in (tally(passage.text) for passage in passages)]
