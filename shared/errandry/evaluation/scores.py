"""Shares with their confidence intervals, and whether two runs differ by more than chance."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import comb, sqrt
from typing import Self, get_args

from errandry.evaluation.checks import Measure
from errandry.evaluation.runs import CaseResult

_Z = 1.959964


@dataclass(frozen=True, slots=True)
class Share:
    hits: int
    total: int

    @classmethod
    def of(cls, outcomes: Iterable[bool]) -> Self:
        listed = list(outcomes)
        return cls(sum(listed), len(listed))

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which holds for few cases and for shares near 0 or 1."""
        share, weight = self.hits / self.total, _Z**2 / self.total
        centre = (share + weight / 2) / (1 + weight)
        reach = sqrt(weight * (share * (1 - share) + weight / 4)) / (1 + weight)
        return max(centre - reach, 0), min(centre + reach, 1)

    def __str__(self) -> str:
        if not self.total:
            return "no case"
        low, high = self.interval
        return f"{self.hits / self.total:6.1%}  {f'{self.hits}/{self.total}':>9}  (95%: {low:.1%} to {high:.1%})"


@dataclass(frozen=True, slots=True)
class Comparison:
    """Cases that both runs hold, by their names."""

    shared: int
    fixed: list[str]
    broken: list[str]

    @property
    def p_value(self) -> float:
        """McNemar's exact test: how often a fair coin would split the changed cases as unevenly."""
        changed, fewer = len(self.fixed) + len(self.broken), min(len(self.fixed), len(self.broken))
        return min(2 * sum(comb(changed, count) for count in range(fewer + 1)) / (1 << changed), 1)


def scores(results: Sequence[CaseResult]) -> dict[str, Share]:
    """Each measure counts cases, since the checks within one case are not independent."""
    shares = {"passed": Share.of(result.passed for result in results)}
    for measure in get_args(Measure):
        by_case = ([check.passed for check in result.checks if check.measure == measure] for result in results)
        shares[measure] = Share.of(all(passed) for passed in by_case if passed)
    asking = (result for result in results if result.expected == "question")
    shares["acted too early"] = Share.of(result.outcome in ("approval", "draft") for result in asking)
    return {name: share for name, share in shares.items() if share.total}


def compare(before: Mapping[str, CaseResult], after: Mapping[str, CaseResult]) -> Comparison:
    pairs = [(name, before[name].passed, result.passed) for name, result in after.items() if name in before]
    return Comparison(
        shared=len(pairs),
        fixed=[case for case, was, now in pairs if now and not was],
        broken=[case for case, was, now in pairs if was and not now],
    )
