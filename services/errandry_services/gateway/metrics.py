"""The deployment's metrics in Prometheus's text format. They come from Postgres, so every gateway reports the same."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from errandry.formats.jsontext import Json
from errandry.store import Database, Unavailable, metrics
from errandry.store.health import CAUSES, STORES, Fault, Health

_BY_ROLE = {
    "workers": ("workers", "Live workers."),
    "slots": ("slots", "Slots of live workers."),
    "busy": ("slots_busy", "Slots in use, as of each worker's last heartbeat."),
    "backlog": ("backlog", "Jobs that are ready, and that no worker has taken."),
    "oldest_s": ("backlog_oldest_seconds", "How long the oldest of those has been ready."),
    "backing_off": ("backing_off", "Jobs that wait to try a model or a tool again."),
}
_OF_WEBHOOKS = {
    "pending": ("webhook_pending", "Deliveries that no endpoint has taken yet."),
    "oldest_s": ("webhook_oldest_seconds", "The age of the oldest of those."),
    "lag_s": ("webhook_lag_seconds", "How long the most overdue try has been due."),
}
# Known labels start at zero, since a rate misses the first count of a series that is new.
_COUNTERS = {
    "turns_completed": ("outcomes", "Completed turns.", "outcome", "approval draft message question"),
    "turns_failed": ("failures", "Failed turns.", "code", ""),
    "setbacks": ("setbacks", "Attempts that gave no usable reply.", "remedy", "again fail lose repair wait"),
    "approvals": ("approvals", "Ended approvals.", "status", "denied expired failed succeeded superseded unknown"),
    "summaries": ("summaries", "Steps of summaries.", "outcome", "given_up retried stored"),
    "files": ("files", "Converted files, by their kind or their error's code.", "outcome", "audio document image"),
    "calls": ("model_calls", "Calls to models.", "model", ""),
    "input_tokens": ("input_tokens", "Prompt tokens, as models report them.", "model", ""),
    "output_tokens": ("output_tokens", "Reply tokens, as models report them.", "model", ""),
}
_HISTOGRAMS = {
    "first_token_seconds": "From a turn's acceptance to its first token.",
    "turn_seconds": "From a turn's acceptance to its end.",
}


class Metrics:
    """Concurrent scrapes share one query and one connection."""

    def __init__(self, db: Database, health: Health) -> None:
        self._db, self._health = db, health
        self._lock = asyncio.Lock()
        self._read_at = -math.inf
        self._families: list[Metric] = []

    async def text(self) -> bytes:
        asked_at = time.monotonic()
        async with self._lock:
            if self._read_at < asked_at:
                started_at = time.monotonic()
                try:
                    families, error = list(_families(await metrics.read(self._db))), None
                except Unavailable as unavailable:
                    families, error = [], unavailable
                self._families, self._read_at = [*_of_stores(self._health.faults_after(error)), *families], started_at
            return generate_latest(self)

    def collect(self) -> Iterable[Metric]:
        return self._families


def _of_stores(faults: list[Fault]) -> Iterator[Metric]:
    broken, codes = {fault.store for fault in faults}, {fault.code for fault in faults}
    up = _gauge("store_up", "Whether the store passes this gateway's checks.", "store")
    yield _filled(up, {store: store not in broken for store in STORES})
    yield _filled(_gauge("store_fault", "Why it does not.", "code"), {code: code in codes for code in CAUSES})


def _families(found: Json) -> Iterator[Metric]:
    for key, (name, meaning) in _BY_ROLE.items():
        yield _filled(_gauge(name, meaning, "role"), {role: values[key] for role, values in found["roles"].items()})
    for key, (name, meaning) in _OF_WEBHOOKS.items():
        yield GaugeMetricFamily(f"errandry_{name}", meaning, found["webhooks"][key])
    yield GaugeMetricFamily("errandry_queued_turns", "Accepted turns that have not started.", found["queued_turns"])
    yield GaugeMetricFamily(
        "errandry_low_priority_jobs", "Open jobs that give way to turns.", found["low_priority_jobs"]
    )
    yield GaugeMetricFamily("errandry_pending_approvals", "Approvals that await a person.", found["pending_approvals"])

    counts: dict[str, dict[str, int]] = defaultdict(dict)
    totals: dict[str, float] = defaultdict(float)
    for row in found["counters"]:
        counts[row["name"]][row["label"]] = row["count"]
        totals[row["name"]] += row["total"]
    ended = {status: sum(counts[f"turns_{status}"].values()) for status in ("cancelled", "completed", "failed")}
    yield _filled(_counter("turns", "Ended turns.", "status"), ended)
    for key, (name, meaning, label, known) in _COUNTERS.items():
        yield _filled(_counter(name, meaning, label), dict.fromkeys(known.split(), 0) | counts[key])
    bounds = [*found["bounds"], math.inf]
    labels = [*(str(float(bound)) for bound in found["bounds"]), "+Inf"]
    for name, meaning in _HISTOGRAMS.items():
        within = {float(bound): count for bound, count in counts[name].items()}
        buckets = zip(labels, accumulate(within.get(bound, 0) for bound in bounds), strict=True)
        yield HistogramMetricFamily(f"errandry_{name}", meaning, list(buckets), totals[name])


def _gauge(name: str, meaning: str, label: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"errandry_{name}", meaning, labels=[label])


def _counter(name: str, meaning: str, label: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"errandry_{name}", meaning, labels=[label])


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: Mapping[str, float]) -> Metric:
    for label, value in values.items():
        family.add_metric([label], value)
    return family
