"""Steady load without faults, to see whether memory stays flat: `python -m benchmarks.soak`. Exits with 1 if not."""

import argparse
import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil
import uvloop
from redis import Redis

from benchmarks.chaos.checks import check
from benchmarks.chaos.ledger import Ledger
from benchmarks.chaos.scene import crowd, deployed
from benchmarks.chaos.stored import Stored
from benchmarks.chaos.stores import PostgresServers
from benchmarks.chaos.trial import figures_of, show
from errandry.bus import keys

SAMPLE_S = 5
WARM_UP = 0.3
"""The share of the run that is left out of the slopes."""
FLAT_MB_PER_MINUTE = 0.1
FLAT_KEYS_PER_MINUTE = 1


def sample(stack, redis):
    """Resident size without mapped files. The kernel takes their pages back when it likes, which would hide growth."""
    roles = {role: psutil.Process(peers[0].pid).memory_info() for role, peers in stack.processes.items() if peers}
    return {
        **{f"{role}, MB": (memory.rss - memory.shared) / 1e6 for role, memory in roles.items()},
        "Redis, MB": redis.info("memory")["used_memory"] / 1e6,
        "Redis, keys": redis.dbsize(),
    }


async def soak(folder, minutes, users):
    ledger, samples = Ledger(), {}
    postgres = PostgresServers(folder, standby=False, pgbouncer=False, pgvector=True)
    async with deployed(folder, ledger, seed=1, copies=1, databases=postgres) as stack:
        with Redis.from_url(stack.redis_url) as redis:
            async with crowd(stack, ledger, seed=1, users=users, rest_s=1, timeout_s=60):
                began = time.monotonic()
                while (minute := (time.monotonic() - began) / 60) < minutes:
                    if minute >= WARM_UP * minutes:
                        samples[minute] = sample(stack, redis)
                    await asyncio.sleep(SAMPLE_S)
            left = {key.decode(): redis.ttl(key) for key in redis.scan_iter(keys.LOGS)}
        stored = Stored(stack.sql)
    findings = check(ledger, stored) | {"logs that never expire": [key for key, ttl in left.items() if ttl == -1]}
    show(figures_of(ledger, stored) | {"logs left in Redis, to expire": len(left)}, findings)
    return show_slopes(samples) and not any(findings.values())


def show_slopes(samples):
    """Says whether all are flat."""
    minutes, all_flat = list(samples), True
    print(f"\n| After warm-up | Minute {minutes[0]:.0f} | Minute {minutes[-1]:.0f} | Peak | Slope a minute | Flat |")
    print("| --- " * 6 + "|")
    for name in samples[minutes[0]]:
        values = [one[name] for one in samples.values()]
        slope = statistics.linear_regression(minutes, values).slope
        flat = slope <= (FLAT_MB_PER_MINUTE if name.endswith("MB") else FLAT_KEYS_PER_MINUTE)
        all_flat &= flat
        sizes = " | ".join(f"{value:.1f}" for value in (values[0], values[-1], max(values)))
        print(f"| {name} | {sizes} | {slope:+.3f} | {'yes' if flat else 'no'} |")
    return all_flat


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--users", type=int, default=12, help="Conversations at once.")
    options = parser.parse_args()
    if min(options.minutes, options.users) < 1:
        parser.error("--minutes and --users are at least 1")
    with tempfile.TemporaryDirectory(prefix="errandry-soak-") as folder:
        sys.exit(not uvloop.run(soak(Path(folder), options.minutes, options.users)))


if __name__ == "__main__":
    main()
