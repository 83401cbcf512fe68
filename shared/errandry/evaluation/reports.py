"""Formats an evaluation run as lines of text."""

from collections.abc import Iterator, Sequence
from statistics import fmean, median
from textwrap import indent

from errandry.evaluation.runs import CaseResult, EvalRun
from errandry.evaluation.scores import compare, scores

_SIGNIFICANCE = 0.05


def failure_lines(results: Sequence[CaseResult]) -> Iterator[str]:
    for result in results:
        if result.passed:
            continue
        yield f"FAILED {result.case}"
        if result.error:
            yield f"  {result.error}"
        yield from (f"  {check.measure}: {check.detail}" for check in result.checks if not check.passed)
        for label, reply in zip(("reply", "repaired reply"), result.replies, strict=False):
            yield f"  {label}:\n{indent(reply.strip() or '(empty)', '    | ', lambda _: True)}"
        yield ""


def score_lines(run: EvalRun) -> Iterator[str]:
    yield f"{run.task} (version {run.task_version}) on {run.model}, strategy {run.strategy}"
    yield from (f"  {name:16}{share}" for name, share in scores(run.results).items())
    yield f"  {cost_line(run.results)}"


def cost_line(results: Sequence[CaseResult]) -> str:
    counts = [(r.input_tokens, r.output_tokens) for r in results]
    known = [(read, written) for read, written in counts if read is not None and written is not None]
    tokens = "tokens not reported"
    if len(known) == len(results):
        tokens = f"{fmean(read for read, _ in known):.0f} tokens in, {fmean(written for _, written in known):.0f} out"
    seconds = [result.seconds for result in results]
    return (
        f"per turn: {fmean(result.calls for result in results):.2f} calls, {tokens}, "
        f"{fmean(seconds):.1f} s (median {median(seconds):.1f}, longest {max(seconds):.1f})"
    )


def comparison_lines(before: EvalRun, after: EvalRun) -> Iterator[str]:
    comparison = compare(before.results, after.results)
    if not comparison.shared:
        yield "The two runs have no case in common."
        return
    fixed, broken = comparison.fixed, comparison.broken
    yield f"Of {comparison.shared} cases in both runs, {len(fixed)} now pass and {len(broken)} now fail."
    yield from (f"  now passes: {case}" for case in fixed)
    yield from (f"  now fails:  {case}" for case in broken)
    if fixed or broken:
        direction = "Better" if len(fixed) > len(broken) else "Worse"
        is_clear = comparison.p_value < _SIGNIFICANCE
        yield f"{direction if is_clear else 'This could be chance'} (p = {comparison.p_value:.3f})."
