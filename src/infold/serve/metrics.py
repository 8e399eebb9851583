"""Prometheus metrics. Every label is a fixed word or a tenant's name from the settings, never text from a request.

A request only adds to plain counters. The client library and the price catalogue are imported by the first scrape.
"""

import threading
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import Any

from msgspec import structs

from infold.engine.events import Exchange, Observer, Stage
from infold.policy.ledger import Act, Row
from infold.policy.prices import PriceOf
from infold.serve.spending import Spending
from infold.wire.model import Answer, Usage

Series = Mapping[tuple[str, ...], float]  # By label values.

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)
_TIERS = ("input", "read", "write", "write_long", "output")
# Each name's kind, labels and meaning.
METRICS = {
    "requests": ("counter", ("tenant", "api", "status"), "Model calls, by the class of their status."),
    "request_tokens": ("counter", ("tenant", "stage"), "Tokens before and after folding, by infold's count."),
    "usage_tokens": ("counter", ("tenant", "tier"), "Tokens that the provider reported for clients' calls."),
    "baseline_tokens": ("counter", ("tenant", "tier"), "An estimate of the same usage without infold."),
    "cost_dollars": ("counter", ("tenant",), "The provider's usage in dollars, keep-warm calls included."),
    "saved_dollars": ("gauge", ("tenant",), "An estimate of the net saving since the start. It can fall."),
    "unpriced_calls": ("counter", ("tenant",), "Calls that the dollars leave out, since their price is unknown."),
    "results": ("counter", ("tenant", "view"), "Tool results decided: unchanged, lossless, omits or aged."),
    "fetches": ("counter", ("tenant",), "Originals that the model unfolded."),
    "checkpoints": ("counter", ("tenant",), "New checkpoints that the provider accepted."),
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
        self.spending = Spending()
        self._tenant = tenant
        self._counts: Counter[tuple[str, ...]] = Counter()  # By name, then label values.
        self._buckets = [0] * (len(_BUCKETS) + 1)
        self._seconds = 0.0
        self._lock = threading.Lock()

    def observe(self, stage: Stage, exchange: Exchange) -> None:
        if stage == "folded":
            self._time(max(0.0, time.time() - exchange.time))
        elif stage == "answered":
            self._count(exchange)

    def add_to(self, families: Mapping[str, Any], price_of: PriceOf) -> None:
        """Call off the event loop, since it may load the price catalogue."""
        spent = self.spending.dollars(price_of)
        families["cost_dollars"].add_metric([self._tenant], spent.cost)
        families["saved_dollars"].add_metric([self._tenant], spent.baseline - spent.cost)
        families["unpriced_calls"].add_metric([self._tenant], spent.unpriced_calls)
        with self._lock:
            for (name, *labels), count in self._counts.items():
                families[name].add_metric([self._tenant, *labels], count)
            buckets = zip([*map(str, _BUCKETS), "+Inf"], accumulate(self._buckets), strict=True)
            families["fold_seconds"].add_metric([self._tenant], list(buckets), self._seconds)

    def _time(self, seconds: float) -> None:
        with self._lock:
            self._buckets[bisect_left(_BUCKETS, seconds)] += 1
            self._seconds += seconds

    def _count(self, exchange: Exchange) -> None:
        status = exchange.answer.status if exchange.answer else 0
        status_class = min(max(status // 100, 1), 5)
        with self._lock:
            self._counts["requests", exchange.request.wire.name, f"{status_class}xx"] += 1
            if exchange.row:
                self._counts.update(_counts_of(exchange.row))
        if exchange.row:
            self.spending.add(exchange.row)


def count_refresh(observers: Iterable[Observer], request: Row, answer: Answer) -> None:
    """No observer hears of a keep-warm call, but the dollars are net of them. `request` is the one that it repeats."""
    refresh = structs.replace(request, usage=answer.usage, baseline=Usage(), charges=(), rates=answer.rates)
    for observer in observers:
        if isinstance(observer, Meter):
            observer.spending.add(refresh)


def _counts_of(row: Row) -> Counter[tuple[str, ...]]:
    """A count of zero is listed too, so that its series exists from the first request on."""
    counts: Counter[tuple[str, ...]] = Counter()
    counts["request_tokens", "before"] = row.tokens_before
    counts["request_tokens", "after"] = row.tokens_after
    counts["fetches",] = len(row.fetched)
    counts["checkpoints",] = 1 if row.checkpoint and row.checkpoint.is_new and not row.refused else 0
    for name, usage in ("usage_tokens", row.usage), ("baseline_tokens", row.baseline):
        if usage:
            for tier in _TIERS:
                counts[name, tier] = max(0, getattr(usage, tier))
    for act in row.acts:
        counts["results", _view_of(act)] += 1
    if row.miss:
        counts["cache_misses", row.miss.cause] = 1
    return counts


def _view_of(act: Act) -> str:
    if act.aged:
        return "aged"
    if act.omits:
        return "omits"
    return "lossless" if act.after < act.before else "unchanged"


def exposition(meters: Iterable[Meter], shared: Mapping[str, Series], price_of: PriceOf) -> bytes:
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
        meter.add_to(families, price_of)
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
