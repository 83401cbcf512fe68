"""Saved cases: how an author runs them, and the check that each got its own result, once."""

import asyncio
import random

from benchmarks.chaos.findings import CASES
from benchmarks.chaos.ledger import CaseRun
from benchmarks.chaos.writers import Writer

CASES_IN_A_RUN = 4

_OUTCOMES = {"question": "question", "draft": "draft", "pay": "approval"}


async def author(gateways, seed, task, enough):
    """Saves a few cases, runs them, reads the results as they come, and deletes the cases. Then does so again."""
    dice = random.Random(f"{seed} cases of {task}")
    writer = Writer(gateways, f"{seed}.0.{dice.randrange(10**9)}", dice, task)
    while not enough.is_set():
        gateways.ledger.case_runs.append(run := CaseRun())
        case_ids = [await _save(gateways, writer, dice, run) for _ in range(CASES_IN_A_RUN)]
        body, key = {"cases": list(run.should_pass)}, next(iter(run.should_pass))
        starts = [gateways.send(f"/v1/tasks/{task}/case-runs", body, {202}, key) for _ in range(dice.choice([1, 2]))]
        run.ids = [answer["id"] for _, answer in await asyncio.gather(*starts)]
        while run.status == "running":
            await asyncio.sleep(0.5)
            state = await gateways.get(f"/v1/case-runs/{run.ids[0]}")
            for result in (await gateways.get(f"/v1/case-runs/{run.ids[0]}/results"))["items"]:
                seen = run.results[result["name"]]
                if (seen or result["passed"] is not None) and result not in seen:
                    seen.append(result)
            run.status, run.error = state["status"], state["error"]
        for case_id in case_ids:
            await gateways.send(f"/v1/cases/{case_id}", None, {204, 404}, method="DELETE")


async def _save(gateways, writer, dice, run):
    writer.move_on()
    mark, wanted = writer.new_mark(), dice.choice(list(_OUTCOMES))
    expected = _OUTCOMES[wanted] if dice.random() < 0.7 else "message"
    run.should_pass[mark] = expected != "message"
    messages = [{"role": "user", "text": writer.text(mark, wanted)}]
    body = {"content": {"id": mark, "messages": messages, "expect": {"outcome": expected}}}
    return (await gateways.send(f"/v1/tasks/{writer.task}/cases", body, {201}))[1]["id"]


def results(ledger, stored):
    for run in ledger.case_runs:
        if len(set(run.ids)) > 1:
            yield CASES, f"one request started the runs {run.ids}"
        elif run.status != "completed":
            yield CASES, f"the run {run.ids} of {list(run.should_pass)} is {run.status}: {run.error}"
        else:
            for mark, should_pass in run.should_pass.items():
                if error := _result_error(ledger, mark, should_pass, run.results[mark]):
                    yield CASES, f"the case {mark} {error}: {run.results[mark]}"


def _result_error(ledger, mark, should_pass, seen):
    if len(seen) != 1:
        return f"had {len(seen)} results"
    [result] = seen
    if error := result["error"]:
        bad_luck = error["code"] == "unknown_tool" or (
            error["code"] == "model_stream_cut" and len(ledger.replies[mark]) > 2
        )
        return None if bad_luck and not result["passed"] else "failed"
    reply = result["reply"]
    fields = {"message": reply["message"], "title": reply["title"] or "", "text": reply["draft"] or ""}
    if fields not in ledger.replies[mark]:
        return "has a reply that the model did not give it"
    return None if result["passed"] == should_pass else "has the wrong verdict"
