"""A short chaos run, and proof that its checker can fail."""

import pytest

from benchmarks.chaos.plants import PLANTS
from benchmarks.chaos.trial import Plan, run
from tests.support.stack import log_tails

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


@pytest.mark.ci
async def test_random_faults_break_no_promise(tmp_path):
    """Twenty faults are one of each kind."""
    sizes = {"turns": 300, "tool_calls": 30, "faults": 20, "lease_s": 3, "deadline_s": 400}
    report = await run(Plan(**sizes, plain=True, failover=True, pgbouncer=True, forked=True), tmp_path)
    assert not any(report.findings.values()), f"{report.findings}\n{log_tails(tmp_path)}"
    assert report.complete
    assert all(report.figures[name] for name in ("attempts voided", "streams resumed", "requests sent again"))
    assert report.figures["events read"]["deltas"]


async def test_the_features_break_no_promise_together(tmp_path):
    report = await run(Plan(turns=800, tool_calls=30, faults=18, lease_s=3, deadline_s=400, forked=True), tmp_path)
    assert not any(report.findings.values()), f"{report.findings}\n{log_tails(tmp_path)}"
    assert report.complete
    assert len(report.figures["turns by protocol"]) == 3
    assert all(report.figures[name] for name in ("switches of task", "turns with a file or knowledge", "cases run"))


async def test_the_checker_finds_a_planted_bug(tmp_path):
    report = await run(Plan(turns=0, tool_calls=40, faults=0, copies=1, forked=True), tmp_path, "denial-approves")
    assert report.findings[PLANTS["denial-approves"].kind]
