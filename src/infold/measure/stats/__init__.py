"""Sums the ledger. Whatever shows a saving takes it from here, so that no two places can disagree.

    report = summarize(store.rows(since), feedback.hints(store, now))

`cost` is measured: the provider's usage at list prices. `baseline` is an estimate of the cost without infold, and so
is `saved`. Money leaves out requests whose usage or price is unknown, and is None if that is all of them.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from infold.measure.stats.comparison import Comparison, Trial
from infold.measure.stats.options import WhatIf
from infold.policy import ledger
from infold.policy.feedback import Advice
from infold.policy.ledger import Row, cost
from infold.policy.prices import Prices, dollars, weights
from infold.wire.model import HUNG_UP, Usage

PriceOf = Callable[[str], Prices | None]
REST = "(cache and overhead)"  # Stands among the tools, so that they add up to the total.
_PLACES = 5


@dataclass(slots=True)
class Amount:
    """In price-weighted tokens, where a token of plain input counts 1, and in dollars."""

    weighted: float | None = None
    dollars: float | None = None

    def add(self, usage: Usage, model: str, prices: Prices | None, sign: float = 1) -> None:
        self.weighted = (self.weighted or 0) + sign * cost(usage, weights(model))
        if prices:
            self.dollars = (self.dollars or 0) + sign * cost(usage, prices)

    def __sub__(self, other: "Amount") -> "Amount":
        return Amount(
            None if self.weighted is None else self.weighted - (other.weighted or 0),
            None if self.dollars is None else self.dollars - (other.dollars or 0),
        )


@dataclass(slots=True)
class Totals:
    requests: int = 0  # The client's, fetches included.
    fetches: int = 0
    keep_warm_calls: int = 0
    failed: int = 0  # Refused by the provider, and so not billed.
    unknown_usage: int = 0
    unknown_price: int = 0
    folds: int = 0
    tokens_before: int = 0
    tokens_after: int = 0
    usage: Counter[str] = field(default_factory=Counter)  # Measured tokens, by price tier.
    cost: Amount = field(default_factory=Amount)
    baseline: Amount = field(default_factory=Amount)

    @property
    def saved(self) -> Amount:
        return self.baseline - self.cost

    @property
    def saved_share(self) -> float | None:
        """Of the baseline: in money where every price is known, and otherwise in weighted tokens."""
        unit = "weighted" if self.unknown_price else "dollars"
        whole = getattr(self.baseline, unit)
        return getattr(self.saved, unit) / whole if whole else None

    def add(self, row: Row, prices: Prices | None) -> None:
        self.requests += row.purpose != "keep-warm"
        self.fetches += row.purpose == "fetch"
        self.keep_warm_calls += row.purpose == "keep-warm"
        if _refused(row):
            self.failed += 1
            return
        self.folds += sum(act.after < act.before for act in row.acts)
        self.tokens_before += row.tokens_before
        self.tokens_after += row.tokens_after
        if row.usage is None or row.baseline is None:
            self.unknown_usage += 1
            return
        self.unknown_price += prices is None
        for tier in Usage.__slots__:
            self.usage[tier] += getattr(row.usage, tier)
        self.cost.add(row.usage, row.model, prices)
        self.baseline.add(row.baseline, row.model, prices)


@dataclass(slots=True)
class Tool:
    folds: int = 0
    aged: int = 0
    fetches: int = 0
    tokens_not_sent: int = 0  # Over all requests.
    saved: Amount = field(default_factory=Amount)  # Estimated, less its fetches.


@dataclass(slots=True)
class Misses:
    count: int = 0
    tokens: int = 0
    extra: Amount = field(default_factory=Amount)  # What they cost beyond a read.
    places: Counter[str] = field(default_factory=Counter)


@dataclass(slots=True)
class Report:
    total: Totals = field(default_factory=Totals)
    conversations: int = 0
    by_day: dict[str, Totals] = field(default_factory=lambda: defaultdict(Totals))  # In local time.
    by_model: dict[str, Totals] = field(default_factory=lambda: defaultdict(Totals))
    by_project: dict[str, Totals] = field(default_factory=lambda: defaultdict(Totals))
    by_tool: dict[str, Tool] = field(default_factory=lambda: defaultdict(Tool))
    misses: dict[str, Misses] = field(default_factory=lambda: defaultdict(Misses))  # By cause.
    holdout: Comparison | None = None
    would_save: dict[str, Amount] = field(default_factory=lambda: defaultdict(Amount))  # By option that was off.
    hints: list[Advice] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def summarize(rows: Iterable[Row], hints: Iterable[Advice] = (), price_of: PriceOf = dollars) -> Report:
    """Takes rows oldest first, in one pass."""
    report, trial, what_if = Report(hints=list(hints)), Trial(), WhatIf()
    overfull: dict[str, Row | None] = {}
    for row in rows:
        prices, day = price_of(row.model), datetime.fromtimestamp(row.time).date().isoformat()
        for group in report.total, report.by_day[day], report.by_model[row.model], report.by_project[row.project]:
            group.add(row, prices)
        if not _refused(row):
            _add_tools(report.by_tool, row, prices)
            _add_miss(report.misses, row, prices)
            trial.add(row, prices)
            what_if.add(row)
        overfull.setdefault(row.conversation)
        if row.purpose == "request" and row.usage:
            overfull[row.conversation] = row if ledger.overfull(row) else None
    for (option, model), usage in what_if.savings().items():
        report.would_save[option].add(usage, model, price_of(model))
    _sort_and_balance(report)
    report.conversations, report.holdout = len(overfull), trial.comparison()
    latest = sorted(filter(None, overfull.values()), key=lambda row: -row.time)[:_PLACES]
    report.warnings = [
        f"Conversation {row.conversation} ({row.project or row.model}, "
        f"{datetime.fromtimestamp(row.time):%Y-%m-%d %H:%M}) {ledger.OVERFULL}."
        for row in latest
    ]
    return report


def totals(*rows: Row) -> Totals:
    total = Totals()
    for row in rows:
        total.add(row, dollars(row.model))
    return total


def holdout(rows: Iterable[Row]) -> Comparison | None:
    """That part of `summarize` alone."""
    trial = Trial()
    for row in rows:
        if not _refused(row):
            trial.add(row, dollars(row.model))
    return trial.comparison()


def since(days: int | None, now: float) -> float:
    """The local midnight at which the last so many days began, today included."""
    if days is None or days * 86_400 > now:
        return 0
    return datetime.combine(date.fromtimestamp(now) - timedelta(days - 1), datetime.min.time()).timestamp()


def _refused(row: Row) -> bool:
    """A client that hung up may still have been billed."""
    return row.usage is None and row.status >= 300 and row.status != HUNG_UP


def _unread(row: Row, tokens: int) -> Usage:
    """So many tokens, at the tier at which this request paid for what was not cached."""
    usage = row.usage or Usage()
    if usage.write_long > usage.write:
        return Usage(write_long=tokens)
    return Usage(write=tokens) if usage.write else Usage(input=tokens)


def _add_tools(tools: dict[str, Tool], row: Row, prices: Prices | None) -> None:
    first: Counter[str] = Counter()
    for act in row.acts:
        if act.after < act.before:
            tools[act.tool].aged += act.aged
            tools[act.tool].folds += not act.aged
            first[act.tool] += (act.before - act.after) * (not act.aged)
    for name in row.fetched:
        tools[name].fetches += 1
    for name, removed in row.removed.items():
        tools[name].tokens_not_sent += removed
    if row.usage is None or row.baseline is None:
        return
    if row.purpose == "fetch":
        for name in row.fetched:
            tools[name].saved.add(row.usage, row.model, prices, -1 / len(row.fetched))
            tools[name].saved.add(row.baseline, row.model, prices, 1 / len(row.fetched))
        return
    warm = row.baseline.read > 0 and (row.miss is None or row.miss.cause == "infold")
    for name, removed in row.removed.items():
        read = (removed - first[name]) * warm
        tools[name].saved.add(Usage(read=read), row.model, prices)
        tools[name].saved.add(_unread(row, removed - read), row.model, prices)


def _add_miss(misses: dict[str, Misses], row: Row, prices: Prices | None) -> None:
    if miss := row.miss:
        entry = misses[miss.cause]
        entry.count += 1
        entry.tokens += miss.tokens
        entry.extra.add(_unread(row, miss.tokens), row.model, prices)
        entry.extra.add(Usage(read=miss.tokens), row.model, prices, -1)
        entry.places[miss.where] += 1


def _sort_and_balance(report: Report) -> None:
    report.by_day = dict(sorted(report.by_day.items()))
    report.by_model, report.by_project = (
        dict(sorted(group.items(), key=lambda entry: -(entry[1].cost.weighted or 0)))
        for group in (report.by_model, report.by_project)
    )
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
