"""Prometheus metrics. Every label is a fixed word or a tenant's name from the settings, never text from a request.

A request only adds to plain counters. The client library is imported by the first scrape.
"""

import threading
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from typing import Any

from infold.engine.events import Exchange, Stage

Series = Mapping[tuple[str, ...], float]  # By label values.

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)
_TIERS = ("input", "read", "write", "write_long", "output")
# Each name's kind, labels and meaning.
METRICS = {
    "requests": ("counter", ("tenant", "api", "status"), "Model calls, by the class of their status."),
    "request_tokens": ("counter", ("tenant", "stage"), "Tokens before and after folding, by infold's count."),
    "usage_tokens": ("counter", ("tenant", "tier"), "Tokens that the provider reported for clients' calls."),
    "baseline_tokens": ("counter", ("tenant", "tier"), "An estimate of the same usage without infold."),
    "results": ("counter", ("tenant", "view"), "Tool results decided: unchanged, lossless, omits or aged."),
    "fetches": ("counter", ("tenant",), "Originals that the model unfolded."),
    "cache_misses": ("counter", ("tenant", "cause"), "Calls that missed the provider's cache."),
    "fold_seconds": ("histogram", ("tenant",), "Time to decide and pin a request's views."),
    "faults": ("counter", ("where",), "Faults that infold contained."),
    "refusals": ("counter", ("status",), "Requests that infold answered by itself with an error."),
    "unreadable": ("counter", ("api",), "Requests in a shape that infold cannot read, which it passed on."),
    "in_flight": ("gauge", (), "Model calls that await the end of their answer."),
    "store_readable": ("gauge", (), "1 if the store can be read."),
    "store_writable": ("gauge", (), "1 if the store can be written."),
    "store_pending_writes": ("gauge", (), "Writes that wait in memory for the store to return."),
}


class Meter:
    """An observer that counts one tenant's requests."""

    stages = ("folded", "answered")

    def __init__(self, tenant: str) -> None:
        self._tenant = tenant
        self._counts: Counter[tuple[str, ...]] = Counter()  # By name, then label values.
        self._buckets, self._seconds = [0] * (len(_BUCKETS) + 1), 0.0
        self._lock = threading.Lock()

    def observe(self, stage: Stage, exchange: Exchange) -> None:
        if stage == "folded":
            took = max(0.0, time.time() - exchange.time)
            with self._lock:
                self._buckets[bisect_left(_BUCKETS, took)] += 1
                self._seconds += took
        elif stage == "answered":
            with self._lock:
                for key, amount in _amounts(exchange):
                    self._counts[key] += amount

    def add_to(self, families: Mapping[str, Any]) -> None:
        with self._lock:
            for (name, *labels), count in self._counts.items():
                families[name].add_metric([self._tenant, *labels], count)
            buckets = zip([*map(str, _BUCKETS), "+Inf"], accumulate(self._buckets), strict=True)
            families["fold_seconds"].add_metric([self._tenant], list(buckets), self._seconds)


def _amounts(exchange: Exchange) -> Iterator[tuple[tuple[str, ...], int]]:
    status = exchange.answer.status if exchange.answer else 0
    yield ("requests", exchange.request.wire.name, f"{min(max(status // 100, 1), 5)}xx"), 1
    if not (row := exchange.row):
        return
    yield ("request_tokens", "before"), row.tokens_before
    yield ("request_tokens", "after"), row.tokens_after
    yield ("fetches",), len(row.fetched)
    for name, usage in (("usage_tokens", row.usage), ("baseline_tokens", row.baseline)):
        yield from (((name, tier), max(0, getattr(usage, tier))) for tier in (_TIERS if usage else ()))
    for act in row.acts:
        view = "aged" if act.aged else "omits" if act.omits else "lossless" if act.after < act.before else "unchanged"
        yield ("results", view), 1
    if row.miss:
        yield ("cache_misses", row.miss.cause), 1


def exposition(meters: Iterable[Meter], shared: Mapping[str, Series]) -> bytes:
    from prometheus_client import CollectorRegistry, ProcessCollector, core, generate_latest

    kinds: dict[str, Any] = {
        "counter": core.CounterMetricFamily,
        "gauge": core.GaugeMetricFamily,
        "histogram": core.HistogramMetricFamily,
    }
    families = {
        name: kinds[kind](f"infold_{name}", meaning, labels=labels) for name, (kind, labels, meaning) in METRICS.items()
    }
    for meter in meters:
        meter.add_to(families)
    for name, series in shared.items():
        for labels, value in series.items():
            families[name].add_metric(labels, value)

    class Ours:
        def collect(self) -> Iterable[Any]:
            return families.values()

    registry = CollectorRegistry()
    registry.register(Ours())
    ProcessCollector(registry=registry)
    return generate_latest(registry)
