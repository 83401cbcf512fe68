"""Runs load under random faults, then checks the promises. Exits with 1 if one is broken or the run fell short."""

import argparse
import shutil
import sys
import tempfile
from dataclasses import fields
from pathlib import Path

import uvloop

from benchmarks.chaos.plants import PLANTS
from benchmarks.chaos.trial import Plan, run, show


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos", description=__doc__)
    for one in fields(Plan):
        text = f"{one.metadata['help']} ({one.default})"
        kind = {"action": "store_true"} if one.type is bool else {"type": one.type}
        parser.add_argument(f"--{one.name.replace('_', '-')}", **kind, default=one.default, help=text)
    parser.add_argument("--plant", choices=PLANTS, help="A bug to plant in the run's own database.")
    options = vars(parser.parse_args())
    planted, folder = options.pop("plant"), Path(tempfile.mkdtemp(prefix="errandry-chaos-"))
    print(f"Logs and data are in {folder}, and stay there if the run fails.", flush=True)
    report = uvloop.run(run(Plan(**options), folder, planted))
    show(report.figures, report.findings)
    if not report.complete:
        sys.exit("The deadline came before the run had reached its size.")
    if any(report.findings.values()):
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
