"""CPU, memory and the way that figures are written."""

import statistics
from contextlib import contextmanager, suppress

import psutil


def family(process):
    return [process, *process.children(recursive=True)]


def cpu_s(process):
    """User and system time of a process and all its descendants, those that have ended too."""
    total = 0.0
    for member in family(process):
        with suppress(psutil.NoSuchProcess):
            total += sum(member.cpu_times()[:4])
    return total


def memory_mb(process):
    """Proportional set size, so that pages shared between processes count once."""
    total = 0
    for member in family(process):
        with suppress(psutil.NoSuchProcess):
            total += member.memory_full_info().pss
    return total / 1e6


@contextmanager
def cpu_spent(parts):
    """Gives a dictionary that, after the block, holds the CPU seconds of each named process."""
    before, spent = {name: cpu_s(process) for name, process in parts.items()}, {}
    yield spent
    spent.update({name: cpu_s(process) - before[name] for name, process in parts.items()})


def spread(values, digits=1):
    """The median, with the lowest and the highest."""
    return f"{statistics.median(values):,.{digits}f} ({min(values):,.{digits}f} to {max(values):,.{digits}f})"


def percentile(values, share):
    return sorted(values)[min(int(len(values) * share), len(values) - 1)]
