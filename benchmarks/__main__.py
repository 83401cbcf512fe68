"""Runs the cost benchmarks: `python -m benchmarks [NAME...]`. Nothing else should run on the machine meanwhile."""

import argparse
import resource
import shutil
import sys
from pathlib import Path

import uvloop

from benchmarks.costs import adapters, backlogs, distance, histories, isolation, side_by_side, streams, threads
from benchmarks.costs.model import model_server

BENCHMARKS = {
    "side-by-side": side_by_side.run,
    "openai": adapters.run,
    "streams": streams.live,
    "memory": streams.memory,
    "idle": streams.idle,
    "burst": backlogs.burst,
    "fairness": backlogs.fairness,
    "distant-tenant": distance.one_tenant,
    "distant-recovery": distance.killed_worker,
    "isolation-reads": isolation.reads,
    "isolation-turns": isolation.turns,
    "long-conversation": histories.long_conversation,
    "long-thread": threads.long_thread,
    "full-database": histories.full_database,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"Of {', '.join(BENCHMARKS)}. Default: all.")
    parser.add_argument("--runs", type=int, default=3, help="How often each measure is repeated.")
    parser.add_argument(
        "--aegra-python",
        default=sys.executable if sys.version_info >= (3, 12) else shutil.which("python3.12"),
        help="The Python to install Aegra with: 3.12 or later. Empty leaves Aegra out.",
    )
    parser.add_argument("--streams", type=int, help="Try only this many live streams, and not ever more.")
    parser.add_argument("--chart", type=Path, help="Where to write the chart of CPU per turn, as SVG.")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is named {min(unknown)}")
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    sys.stdout.reconfigure(line_buffering=True)
    with model_server() as url:
        for name in options.names or BENCHMARKS:
            print(f"\n{name}")
            uvloop.run(BENCHMARKS[name](url, options))


if __name__ == "__main__":
    main()
