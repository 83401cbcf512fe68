"""The scores at which a match is believed. None is a fixed number: all come from an assistant's own examples.

Each example is scored as if it were a message, with itself left out. Its score for its own task shows what a true
match is like, and its best score for another task shows what a false one is like.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from errandry.strategies.assistant.similarity import Numbers


@dataclass(frozen=True, slots=True)
class Thresholds:
    spread: float
    """The standard deviation of true matches."""
    far: float
    """Below nearly all true matches, and most false ones."""
    near: float
    """Above half of the false matches, and at least halfway from there to the weaker true ones."""
    likely: float
    """Above the weakest true matches, and most false ones. It is `certain` if the weakest score like false ones."""
    typical: float
    """Above half of the true matches, and nine in ten false ones."""
    certain: float
    """Above half of the true matches, and nearly all false ones."""
    lead: float
    """How far a true match is typically ahead of the next task."""

    @classmethod
    def of(cls, scores: Numbers, owners: list[int], least_spread: float) -> Self:
        """`scores` has a row for each example and a column for each task. `owners` has each example's column."""
        is_own = np.array(owners)[:, None] == np.arange(scores.shape[1])
        true = scores[is_own]
        spread = max(float(true.std()), least_spread)
        outlier = float(true.mean()) - 3 * spread
        false = np.where(is_own, -np.inf, scores).max(axis=1) if scores.shape[1] > 1 else np.full_like(true, outlier)
        weak, middle = map(float, np.quantile(true, [0.1, 0.5]))
        few, half, most, nine_in_ten, nearly_all = map(float, np.quantile(false, [0.25, 0.5, 0.75, 0.9, 0.99]))
        return cls(
            spread=spread,
            far=min(outlier, few),
            near=max(half, (half + weak) / 2),
            likely=max(weak, most) if weak > half else max(middle, nearly_all),
            typical=max(middle, nine_in_ten),
            certain=max(middle, nearly_all),
            lead=max(float(np.median(true - false)), spread),
        )
