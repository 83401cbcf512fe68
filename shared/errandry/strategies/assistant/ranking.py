"""Ranks an assistant's tasks for a message, and says how far that ranking can be trusted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from errandry.strategies.assistant.similarity import Meaning, Numbers, Spelling
from errandry.strategies.assistant.thresholds import Thresholds
from errandry.tasks.model import Task, as_words

FEWEST_EXAMPLES = 4
"""With fewer in all, nothing is known of the scores, and the model always chooses."""

_FEW = 5
"""How many of the best the model chooses among. Spelling alone ranks worse, so it then gets twice as many."""
_MOST_MEASURED = 1000
_MEANING_WEIGHT = 3
"""Against 1 for spelling, which catches the names and trade words that an embedding model does not know."""
_SAME_WORDING = 0.8
_LEAST_SPREAD = 0.01


@dataclass(frozen=True, slots=True)
class Match:
    task: Task
    examples: Sequence[str]
    """The task's examples, with the one most like the message first."""


@dataclass(frozen=True, slots=True)
class Ranking:
    """All that is said of a match is said of the best one."""

    matches: Sequence[Match]
    """The best few, in order."""
    is_near: bool = True
    """It may be a true match."""
    is_likely: bool = False
    """It scores like a true match, and is well ahead of the second."""
    is_certain: bool = False
    """It scores as hardly any false match does, and is far ahead of the second."""
    is_tied: bool = False
    """It may be a true match, and the second is level with it."""
    is_shared: bool = False
    """The message is worded like an example that the best two both have."""
    is_far: bool = False
    """It scores lower than true matches do."""
    is_none: bool = False
    """It scores far lower still, so no task fits."""


def texts_of(task: Task) -> list[str]:
    return [f"{as_words(task.name_for_system)}: {task.definition_for_system}", *task.examples]


class Ranker:
    """`embeddings` are those of each task's `texts_of`, in order."""

    def __init__(self, tasks: Sequence[Task], embeddings: Numbers | None = None) -> None:
        self.tasks = tasks
        self._texts = [text for task in tasks for text in texts_of(task)]
        *self._starts, _ = accumulate((len(texts_of(task)) for task in tasks), initial=0)
        self._owners = [number for number, task in enumerate(tasks) for _ in texts_of(task)]
        self._spelling = Spelling(self._texts, self._starts)
        self.meaning = None if embeddings is None else Meaning(embeddings, self._starts)
        self._measures = [measure for measure in (self.meaning, self._spelling) if measure]
        examples = [place for place, owner in enumerate(self._owners) if place != self._starts[owner]]
        self._weights = [_MEANING_WEIGHT, 1.0][-len(self._measures) :]
        self._thresholds: tuple[Thresholds, Thresholds] | None = None
        """For the scores, and for those of the first measure alone."""
        if len(examples) >= FEWEST_EXAMPLES:
            self._measure(examples[:: len(examples) // _MOST_MEASURED + 1])

    def rank(self, texts: Sequence[str], embeddings: Sequence[Sequence[float]]) -> Ranking:
        """`texts` are the parts of one message, and `embeddings` are theirs. A task gets its best part's score."""
        cosines = [np.max([self._spelling.to_text(text) for text in texts], axis=0)]
        if self.meaning:
            cosines.insert(0, np.max([self.meaning.to_embedding(each) for each in embeddings], axis=0))
        parts = [self._scores(each, measure.lengths) for each, measure in zip(cosines, self._measures, strict=True)]
        scores, likeness = np.dot(self._weights, parts), np.dot(self._weights, cosines)
        order = np.argsort(-scores, kind="stable")[: _FEW if self.meaning else 2 * _FEW]
        matches = [self._match(int(number), likeness) for number in order]
        if self._is_shared(order[:2].tolist(), cosines[-1]):
            return Ranking(matches, is_tied=True, is_shared=True)
        shares_words = self._spelling.known_share(texts[0], self._places(int(order[0]))) >= 0.5
        best = float(scores[order[0]])
        lead = best - float(scores[order[1]]) if len(order) > 1 else None
        if self._thresholds is None:
            is_level = lead is not None and best > 0 and lead <= float(scores.std()) / 8
            return Ranking(matches, shares_words, is_tied=is_level)
        at, by_meaning = self._thresholds
        # Unrelated texts share words by chance, so spelling alone must do better.
        is_true = best > (at.likely if self.meaning else at.typical)
        # A message in another language than the examples shares no word with them.
        is_true |= bool(self.meaning and parts[0][order[0]] > by_meaning.typical)
        # A task with no examples scores low even where it fits.
        is_judged = self.meaning and not shares_words and all(task.examples for task in self.tasks)
        shortfall = (by_meaning.far - float(parts[0].max())) / by_meaning.spread if is_judged else 0
        # Examples may be more alike than real messages are. A true match then scores lower, but still stands out.
        is_true |= bool(self.meaning and lead is not None and lead >= at.lead and parts[0].max() > by_meaning.far)
        is_near = is_true or shares_words or best >= at.near
        spreads_ahead = np.inf if lead is None else lead / at.spread
        return Ranking(
            matches,
            is_near=is_near,
            is_likely=is_true and spreads_ahead >= 1 / 2,
            is_certain=best > at.certain and spreads_ahead >= 1,
            is_tied=is_near and spreads_ahead < 1 / 8,
            is_far=shortfall > 0,
            is_none=shortfall > 1,
        )

    def overlaps(self) -> Iterator[tuple[Task, Task, str, str]]:
        """Yields a task, an earlier one, an example of the first, and a text of the second that is worded alike."""
        for place, owner in enumerate(self._owners):
            if (start := self._starts[owner]) not in (0, place):
                cosines = self._spelling.to_own(place)[:start]
                if cosines[twin := int(cosines.argmax())] >= _SAME_WORDING:
                    yield self.tasks[owner], self.tasks[self._owners[twin]], self._texts[place], self._texts[twin]

    def _measure(self, examples: Sequence[int]) -> None:
        parts = np.array([[self._left_out(measure, place) for place in examples] for measure in self._measures])
        # One embedding model spreads its cosines far wider than another, so each measure is brought to one scale.
        scales = [max(float(part.std()), _LEAST_SPREAD) for part in parts]
        self._weights = [weight / scale for weight, scale in zip(self._weights, scales, strict=True)]
        scores, owners = np.tensordot(self._weights, parts, 1), [self._owners[place] for place in examples]
        least = _LEAST_SPREAD * sum(self._weights)
        self._thresholds = Thresholds.of(scores, owners, least), Thresholds.of(parts[0], owners, _LEAST_SPREAD)

    def _is_shared(self, pair: Sequence[int], cosines: Numbers) -> bool:
        """Whether two tasks have a text that is worded like the message. `cosines` are the message's, by spelling."""
        places = [max(self._places(number), key=lambda place: cosines[place]) for number in pair]
        found = cosines[places]
        return bool(len(pair) == 2 and found.min() >= _SAME_WORDING and np.ptp(found) < _LEAST_SPREAD)

    def _left_out(self, measure: Meaning | Spelling, place: int) -> Numbers:
        cosines, lengths, owner = measure.to_own(place), measure.lengths.copy(), self._owners[place]
        # The square of the sum's length, without this text's vector.
        squared = lengths[owner] ** 2 - 2 * cosines[self._places(owner)].sum() + cosines[place]
        lengths[owner], cosines[place] = np.sqrt(max(squared, 0)), 0
        return self._scores(cosines, lengths)

    def _scores(self, cosines: Numbers, lengths: Numbers) -> Numbers:
        """For each task, the mean of two cosines: to its nearest text, and to the mean of its texts."""
        to_mean = np.add.reduceat(cosines, self._starts) / np.maximum(lengths, 1e-3)
        return np.asarray((np.maximum.reduceat(cosines, self._starts) + to_mean) / 2, np.float32)

    def _places(self, number: int) -> range:
        return range(self._starts[number], self._starts[number] + len(self.tasks[number].examples) + 1)

    def _match(self, number: int, likeness: Numbers) -> Match:
        places = sorted(self._places(number)[1:], key=lambda place: -likeness[place])
        return Match(self.tasks[number], [self._texts[place] for place in places])
