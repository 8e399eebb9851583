"""Adds rows of the ledger up into a report, in one pass."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

from msgspec import structs

from infold.measure.money import Receipt
from infold.measure.stats.adding import Adding, added
from infold.measure.stats.comparison import Comparison, Trial
from infold.measure.stats.figures import Report, Totals
from infold.measure.stats.options import WhatIf
from infold.policy import ledger
from infold.policy.feedback import Advice
from infold.policy.ledger import Row
from infold.policy.prices import PriceOf, dollars

_PLACES = 5


def summarize(rows: Iterable[Row], hints: Iterable[Advice] = (), price_of: PriceOf = dollars) -> Report:
    """Takes rows oldest first."""
    summing = _Summing(price_of)
    for row in rows:
        summing.add(row)
    report = summing.finish()
    report.hints = list(hints)
    return report


def summarize_tenants(ledgers: Mapping[str, Iterable[Row]], price_of: PriceOf = dollars) -> Report:
    """One report over the rows of several tenants."""
    summing = _Summing(price_of)
    streams = [_of_tenant(tenant, rows) for tenant, rows in ledgers.items()]
    for tenant, row in heapq.merge(*streams, key=lambda entry: entry[1].time):
        summing.add(row, tenant)
    return summing.finish()


def totals(*rows: Row, price_of: PriceOf = dollars) -> Totals:
    return added(rows, price_of).finish().total


def holdout(rows: Iterable[Row], price_of: PriceOf = dollars) -> Comparison | None:
    """That part of `summarize` alone."""
    trial = Trial()
    for row in rows:
        trial.add(row, Receipt.of(row, price_of))
    return trial.comparison()


class _Summing:
    def __init__(self, price_of: PriceOf) -> None:
        self._adding = Adding()
        self._price_of = price_of
        self._trial = Trial()
        self._what_if: dict[str | None, WhatIf] = {}  # By tenant, since each learns its own habits.
        self._overfull: dict[str, Row | None] = {}  # By conversation: its latest request, if that nears the window.
        self._unpriced: set[str] = set()

    def add(self, row: Row, tenant: str | None = None) -> None:
        receipt = Receipt.of(row, self._price_of)
        self._adding.add(row, receipt, tenant)
        self._trial.add(row, receipt)
        self._overfull.setdefault(row.conversation)
        if receipt:
            self._add_billed(row, receipt, tenant)

    def _add_billed(self, row: Row, receipt: Receipt, tenant: str | None) -> None:
        if tenant not in self._what_if:
            self._what_if[tenant] = WhatIf()
        self._what_if[tenant].add(row)
        if row.purpose == "request":
            self._overfull[row.conversation] = row if ledger.overfull(row) else None
        self._unpriced.update(tariff.model for tariff in receipt.tariffs if not tariff.prices)

    def finish(self) -> Report:
        report = self._adding.finish()
        for what_if in self._what_if.values():
            for (option, model), usage in what_if.savings().items():
                report.would_save[option].add(usage, model, self._price_of(model))
        _sort(report)
        report.conversations = len(self._overfull)
        report.holdout = self._trial.comparison()
        report.unpriced_models = sorted(self._unpriced)
        latest = sorted(filter(None, self._overfull.values()), key=lambda row: -row.time)[:_PLACES]
        report.warnings = [
            f"Conversation {row.conversation} ({row.project or row.model}, "
            f"{datetime.fromtimestamp(row.time):%Y-%m-%d %H:%M}) {ledger.OVERFULL}."
            for row in latest
        ]
        return report


def _of_tenant(tenant: str, rows: Iterable[Row]) -> Iterator[tuple[str, Row]]:
    """Two tenants' conversations can have one id, since an id is made from a conversation's opening."""
    for row in rows:
        yield tenant, structs.replace(row, conversation=f"{tenant}/{row.conversation}".removeprefix("/"))


def _dearest_first(groups: dict[str, Totals]) -> dict[str, Totals]:
    return dict(
        sorted(groups.items(), key=lambda entry: (-(entry[1].cost.dollars or 0), -(entry[1].cost.weighted or 0)))
    )


def _sort(report: Report) -> None:
    report.by_day = dict(sorted(report.by_day.items()))
    report.by_model = _dearest_first(report.by_model)
    report.by_project = _dearest_first(report.by_project)
    report.by_user = _dearest_first(report.by_user)
    report.by_tenant = _dearest_first(report.by_tenant)
    report.sort_tools()
    report.misses = dict(sorted(report.misses.items(), key=lambda entry: -entry[1].tokens))
    for misses in report.misses.values():
        misses.places = Counter(dict(misses.places.most_common(_PLACES)))
    report.would_save = dict(report.would_save)
