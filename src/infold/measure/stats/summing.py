"""Adds rows of the ledger up into a report, in one pass."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime

from msgspec import structs

from infold.measure.bill import rewrite_cost
from infold.measure.money import Receipt
from infold.measure.stats.comparison import Comparison, Trial
from infold.measure.stats.figures import REST, Report, Tool, Totals
from infold.measure.stats.options import WhatIf
from infold.policy import ledger
from infold.policy.feedback import Advice
from infold.policy.ledger import Row
from infold.policy.prices import PriceOf, dollars
from infold.wire.model import Usage

_PLACES = 5


def summarize(rows: Iterable[Row], hints: Iterable[Advice] = (), price_of: PriceOf = dollars) -> Report:
    """Takes rows oldest first."""
    summing = _Summing(price_of)
    for row in rows:
        summing.add(row)
    summing.report.hints = list(hints)
    return summing.finish()


def summarize_tenants(ledgers: Mapping[str, Iterable[Row]], price_of: PriceOf = dollars) -> Report:
    """One report over the rows of several tenants."""
    summing = _Summing(price_of)
    streams = [_of_tenant(tenant, rows) for tenant, rows in ledgers.items()]
    for tenant, row in heapq.merge(*streams, key=lambda entry: entry[1].time):
        summing.add(row, tenant)
    return summing.finish()


def totals(*rows: Row, price_of: PriceOf = dollars) -> Totals:
    total = Totals()
    for row in _each_act_once(rows):
        total.add(row, Receipt.of(row, price_of))
    return total


def holdout(rows: Iterable[Row], price_of: PriceOf = dollars) -> Comparison | None:
    """That part of `summarize` alone."""
    trial = Trial()
    for row in rows:
        trial.add(row, Receipt.of(row, price_of))
    return trial.comparison()


class _Summing:
    def __init__(self, price_of: PriceOf) -> None:
        self.report = Report()
        self._price_of = price_of
        self._trial = Trial()
        self._what_if: dict[str | None, WhatIf] = {}  # By tenant, since each learns its own habits.
        self._overfull: dict[str, Row | None] = {}  # By conversation: its latest request, if that nears the window.
        self._unanswered: set[tuple[str, str]] = set()
        self._unpriced: set[str] = set()

    def add(self, row: Row, tenant: str | None = None) -> None:
        report, row = self.report, _without_repeats(row, self._unanswered)
        receipt = Receipt.of(row, self._price_of)
        day = date.fromtimestamp(row.time).isoformat()
        groups = [report.total, report.by_day[day], report.by_model[row.model]]
        groups += [report.by_project[row.project], report.by_user[row.user]]
        if tenant is not None:
            groups.append(report.by_tenant[tenant])
        for group in groups:
            group.add(row, receipt)
        _count_for_tools(report.by_tool, row)
        self._trial.add(row, receipt)
        self._overfull.setdefault(row.conversation)
        if receipt:
            self._add_billed(row, receipt, tenant)

    def _add_billed(self, row: Row, receipt: Receipt, tenant: str | None) -> None:
        self.report.bill.add(row, receipt)
        _credit_tools(self.report.by_tool, row, receipt)
        if row.miss:
            misses = self.report.misses[row.miss.cause]
            misses.count += 1
            misses.tokens += row.miss.tokens
            misses.extra.include(rewrite_cost(receipt.calls[0].usage, row.miss.tokens, receipt.tariffs[0]))
            misses.places[row.miss.where] += 1
        if tenant not in self._what_if:
            self._what_if[tenant] = WhatIf()
        self._what_if[tenant].add(row)
        if row.purpose == "request":
            self._overfull[row.conversation] = row if ledger.overfull(row) else None
        self._unpriced.update(tariff.model for tariff in receipt.tariffs if not tariff.prices)

    def finish(self) -> Report:
        report = self.report
        for what_if in self._what_if.values():
            for (option, model), usage in what_if.savings().items():
                report.would_save[option].add(usage, model, self._price_of(model))
        _sort_and_balance(report)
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


def _each_act_once(rows: Iterable[Row]) -> Iterator[Row]:
    unanswered: set[tuple[str, str]] = set()
    return (_without_repeats(row, unanswered) for row in rows)


def _without_repeats(row: Row, unanswered: set[tuple[str, str]]) -> Row:
    """A retry lists its acts again if it went to another replica, or if the store was down."""
    if not row.acts:
        return row
    acts = tuple(act for act in row.acts if (row.conversation, act.pin) not in unanswered)
    if not row.finished:
        unanswered.update((row.conversation, act.pin) for act in acts)
    return row if len(acts) == len(row.acts) else structs.replace(row, acts=acts)


def _count_for_tools(tools: dict[str, Tool], row: Row) -> None:
    for act in row.acts:
        if act.is_fold:
            tools[act.tool].folds += 1
        elif act.is_ageing:
            tools[act.tool].aged += 1
    if row.refused:
        return
    for name in row.fetched:
        tools[name].fetches += 1
    for name, removed in row.removed.items():
        tools[name].tokens_not_sent += removed


def _credit_tools(tools: dict[str, Tool], row: Row, receipt: Receipt) -> None:
    """Removed tokens count at the tier that they would have had. A fetch is charged to the tools that it unfolds."""
    if row.purpose == "fetch":
        for name in row.fetched:
            tools[name].saved.include(receipt.baseline - receipt.cost, 1 / len(row.fetched))
        return
    new: Counter[str] = Counter()
    for act in row.acts:
        if act.is_fold:
            new[act.tool] += act.before - act.after
    would_hit = row.baseline and row.baseline.read > 0 and (row.miss is None or row.miss.cause == "infold")
    for name, removed in row.removed.items():
        read = removed - new[name] if would_hit else 0
        usage = Usage(read=read, **{_unread_tier(receipt.calls[0].usage): removed - read})
        tools[name].saved.include(receipt.tariffs[0](usage))


def _unread_tier(usage: Usage) -> str:
    """The tier at which a request paid for what was not cached."""
    if usage.write_long > usage.write:
        return "write_long"
    return "write" if usage.write else "input"


def _dearest_first(groups: dict[str, Totals]) -> dict[str, Totals]:
    return dict(
        sorted(groups.items(), key=lambda entry: (-(entry[1].cost.dollars or 0), -(entry[1].cost.weighted or 0)))
    )


def _sort_and_balance(report: Report) -> None:
    report.by_day = dict(sorted(report.by_day.items()))
    report.by_model = _dearest_first(report.by_model)
    report.by_project = _dearest_first(report.by_project)
    report.by_user = _dearest_first(report.by_user)
    report.by_tenant = _dearest_first(report.by_tenant)
    report.by_tool = dict(sorted(report.by_tool.items(), key=lambda entry: -entry[1].tokens_not_sent))
    rest = report.total.saved
    for tool in report.by_tool.values():
        rest -= tool.saved
    if rest.weighted:
        report.by_tool[REST] = Tool(saved=rest)
    report.misses = dict(sorted(report.misses.items(), key=lambda entry: -entry[1].tokens))
    for misses in report.misses.values():
        misses.places = Counter(dict(misses.places.most_common(_PLACES)))
    report.would_save = dict(report.would_save)
