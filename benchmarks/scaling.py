"""Throughput with 1, 2, 4 and 8 llm workers: `python -m benchmarks.scaling`. Nothing else should run meanwhile.

The model is slow and each worker has few slots, so slots are the limit, as they are with a real model. Each step
sends five turns for every slot, and is timed from the first acceptance to the last end.
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from errandry.testing import Reply, ScriptedModel
from tests.support.scripts import draft
from tests.support.stack import Stack
from tests.support.waiting import wait_until

ROUNDS = 5
TOKENS = 100
TARGET = 0.9
TEXT = " ".join(["word"] * TOKENS)

RESULT = """
SELECT count(*) FILTER (WHERE t.status = 'completed' AND d.text = %s) AS answered,
       extract(epoch FROM max(t.ended_at) - min(t.created_at))::float AS seconds
FROM conversations c JOIN turns t ON t.conversation_id = c.id LEFT JOIN drafts d ON d.conversation_id = c.id
WHERE c.external_id LIKE %s
"""


def throughput(stack, model, name, turns):
    def push(number):
        stack.post("/v1/messages", {"task": "follow_up_email", "external_id": f"{name} {number}", "text": "Write it"})

    calls = model.count + turns
    with ThreadPoolExecutor(8) as senders:
        list(senders.map(push, range(turns)))
    wait_until(lambda: model.count >= calls, "the model to be called", timeout_s=600)
    while stack.sql("SELECT subject FROM jobs LIMIT 1"):
        time.sleep(0.5)
    [result] = stack.sql(RESULT, TEXT, f"{name} %")
    assert result["answered"] == turns, result
    return turns / result["seconds"]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--workers", type=int, nargs="+", default=[2, 4, 8], help="The counts to compare with one.")
    parser.add_argument("--slots", type=int, default=8, help="Of each worker.")
    parser.add_argument("--turn-s", type=float, default=2, help="How long the model takes over a reply.")
    options = parser.parse_args()
    reply = Reply(draft("Note", TEXT), token_s=options.turn_s / TOKENS)
    shares, alone = [], None
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel(reply, record=False) as model,
        Stack(Path(folder), model, config=f"workers.llm_slots = {options.slots}") as stack,
    ):
        print(f"{options.slots} slots a worker; {TOKENS} tokens in {options.turn_s:g} s")
        print("workers  turns/s  of linear  of slots / model time")
        for workers in sorted({1, *options.workers}):
            while len(stack.processes["llm"]) < workers:
                stack.start("llm")
            stack.wait_ready()
            slots = workers * options.slots
            throughput(stack, model, f"warm-up-{workers}", slots)
            rate = throughput(stack, model, f"step-{workers}", ROUNDS * slots)
            alone = alone or rate
            shares.append(rate / (workers * alone))
            print(f"{workers:7}  {rate:7.2f}  {shares[-1]:9.1%}  {rate * options.turn_s / slots:21.1%}", flush=True)
    if min(shares) < TARGET:
        raise SystemExit(f"Below the target of {TARGET:.0%}.")


if __name__ == "__main__":
    main()
