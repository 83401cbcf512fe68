"""How long recovery takes with default settings. Run: python -m benchmarks.recovery [--runs N]

Real processes and stores, on loopback; the model is scripted. Exits with 1 if a target is missed.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from errandry.testing import Gate, Reply, ScriptedModel
from tests.faults.talks import Talk, frozen, new_task, refusal, until_shown
from tests.support.stack import Stack
from tests.support.waiting import wait_until


def killed(stack, role, talk, then_shown, gate=None):
    """The spare worker is started once the reply streams, so the first one is known to hold it."""
    victim = next(process for process in stack.processes[role] if process.alive)
    with stack.events(talk.id) as stream:
        talk.send()
        until_shown(stream, "Dear")
        spare = stack.start(role)
        wait_until(lambda: stack.sql("SELECT 1 FROM workers WHERE id LIKE %s", f"{role}-{spare.pid}-%"))
        began = time.monotonic()
        victim.kill()
        if gate:
            gate.open()
        until_shown(stream, then_shown)
        seconds = time.monotonic() - began
    stack.post(f"/v1/turns/{talk.turn_id}/cancel")
    return seconds


def llm_killed(stack, task):
    return killed(stack, "llm", Talk(stack, Reply("Dear", Gate()), Reply("Hello", Gate()), task=task), "Hello")


def parser_killed(stack, task):
    gate = Gate()
    return killed(stack, "parser", Talk(stack, Reply("Dear", gate, " team", Gate()), task=task), "Dear team", gate)


def cancelled(stack, task):
    talk = Talk(stack, Reply("Dear", Gate()), task=task)
    with stack.events(talk.id) as stream:
        talk.send()
        until_shown(stream, "Dear")
    began = time.monotonic()
    stack.post(f"/v1/turns/{talk.turn_id}/cancel")
    talk.rule.wait_until_idle()
    return talk.rule.requests[0].ended_at - began


def redis_back(stack, task):
    talk = Talk(stack, "Hello", task=task)
    stack.kill_redis()
    talk.send()
    time.sleep(3)
    stack.redis.start()
    began = time.monotonic()
    assert talk.end()["message"] == "Hello"
    return time.monotonic() - began


def refused(talk):
    began = time.monotonic()
    response = talk.stack.http.post(f"{talk.path}/messages", json={"text": talk.text})
    assert refusal(response) == (503, "database_unavailable")
    return time.monotonic() - began


def postgres_dead(stack, task):
    talk = Talk(stack, "Hello", task=task)
    stack.crash_postgres()
    seconds = refused(talk)
    stack.postgres.start()
    return seconds


def postgres_frozen(stack, task, earlier_requests=0):
    talk = Talk(stack, "Hello", task=task)
    with frozen(stack):
        return [refused(talk) for _ in range(earlier_requests + 1)][-1]


MEASURES = [
    ("SIGKILL of an llm worker, to the next delta", llm_killed, 10),
    ("SIGKILL of a parser worker, to the next delta", parser_killed, 10),
    ("Cancel sent, to the model's connection closed", cancelled, 1),
    ("Redis back and empty, to a waiting message answered", redis_back, None),
    ("503 with Postgres dead", postgres_dead, None),
    ("503 with Postgres frozen: the first", postgres_frozen, None),
    ("503 with Postgres frozen: the next", lambda stack, task: postgres_frozen(stack, task, 1), None),
]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recovery", description=__doc__)
    parser.add_argument("--runs", type=int, default=3, choices=range(1, 51), metavar="N", help="Default: 3.")
    runs, missed = parser.parse_args().runs, False
    print("| From, to | Median | Worst | Target |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model, Stack(Path(folder), model) as stack:
        task = new_task(stack)
        for name, measure, target_s in MEASURES:
            times = []
            for _ in range(runs):
                stack.wait_ready()
                times.append(measure(stack, task))
            missed |= bool(target_s and max(times) > target_s)
            target = f"{target_s} s" if target_s else ""
            print(f"| {name} | {statistics.median(times):.3f} s | {max(times):.3f} s | {target} |", flush=True)
    print(f"\n{runs} runs each, on {os.cpu_count()} cores at a load average of {os.getloadavg()[0]:.1f}.")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
