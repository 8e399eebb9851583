"""The figures of a report."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from infold.measure.bill import Bill
from infold.measure.money import Amount, Receipt
from infold.measure.stats.comparison import Comparison
from infold.policy.feedback import Advice
from infold.policy.ledger import Row
from infold.wire.model import Usage

REST = "(cache and overhead)"  # Stands among the tools, so that they add up to the total.
SUMMED_GROUPS = ("by_day", "by_model", "by_project", "by_user", "by_tenant", "by_tool", "misses")  # Of a `Report`.


@dataclass(slots=True)
class Totals:
    requests: int = 0  # The client's, fetches included.
    fetches: int = 0
    keep_warm_calls: int = 0
    failed: int = 0  # Refused by the provider, and so not billed.
    unknown_usage: int = 0
    unknown_price: int = 0
    folds: int = 0  # Results that got a smaller view at first sight.
    aged: int = 0  # Times that a result got a smaller view later.
    checkpoints: int = 0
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

    def add(self, row: Row, receipt: Receipt | None) -> None:
        self._count(row)
        if row.refused:
            self.failed += 1
            return
        if row.checkpoint and row.checkpoint.is_new and row.usage:  # Until one is answered, each try makes it anew.
            self.checkpoints += 1
        self.tokens_before += row.tokens_before
        self.tokens_after += row.tokens_after
        if receipt is None:
            self.unknown_usage += 1
            return
        if not receipt.has_price:
            self.unknown_price += 1
        for call in receipt.calls:
            for tier in Usage.__slots__:
                self.usage[tier] += getattr(call.usage, tier)
        self.cost.include(receipt.cost)
        self.baseline.include(receipt.baseline)

    def include(self, other: "Totals") -> None:
        self.requests += other.requests
        self.fetches += other.fetches
        self.keep_warm_calls += other.keep_warm_calls
        self.failed += other.failed
        self.unknown_usage += other.unknown_usage
        self.unknown_price += other.unknown_price
        self.folds += other.folds
        self.aged += other.aged
        self.checkpoints += other.checkpoints
        self.tokens_before += other.tokens_before
        self.tokens_after += other.tokens_after
        self.usage.update(other.usage)
        self.cost.include(other.cost)
        self.baseline.include(other.baseline)

    def _count(self, row: Row) -> None:
        if row.purpose == "keep-warm":
            self.keep_warm_calls += 1
        else:
            self.requests += 1
        if row.purpose == "fetch":
            self.fetches += 1
        # A view is made once, even for a request that fails. Its retry finds the view pinned, and lists no act.
        for act in row.acts:
            if act.is_fold:
                self.folds += 1
            elif act.is_ageing:
                self.aged += 1


@dataclass(slots=True)
class Tool:
    folds: int = 0
    aged: int = 0
    fetches: int = 0
    tokens_not_sent: int = 0  # Over all requests.
    saved: Amount = field(default_factory=Amount)  # Estimated, less its fetches.

    def include(self, other: "Tool") -> None:
        self.folds += other.folds
        self.aged += other.aged
        self.fetches += other.fetches
        self.tokens_not_sent += other.tokens_not_sent
        self.saved.include(other.saved)


@dataclass(slots=True)
class Misses:
    count: int = 0
    tokens: int = 0
    extra: Amount = field(default_factory=Amount)  # What they cost beyond a read.
    places: Counter[str] = field(default_factory=Counter)

    def include(self, other: "Misses") -> None:
        self.count += other.count
        self.tokens += other.tokens
        self.extra.include(other.extra)
        self.places.update(other.places)


@dataclass(slots=True)
class Report:
    period: str = ""
    total: Totals = field(default_factory=Totals)
    conversations: int = 0
    by_day: dict[str, Totals] = field(default_factory=lambda: defaultdict(Totals))  # In local time.
    by_model: dict[str, Totals] = field(default_factory=lambda: defaultdict(Totals))
    by_project: dict[str, Totals] = field(default_factory=lambda: defaultdict(Totals))
    by_user: dict[str, Totals] = field(default_factory=lambda: defaultdict(Totals))
    by_tenant: dict[str, Totals] = field(default_factory=lambda: defaultdict(Totals))  # Only over several tenants.
    by_tool: dict[str, Tool] = field(default_factory=lambda: defaultdict(Tool))
    bill: Bill = field(default_factory=Bill)
    misses: dict[str, Misses] = field(default_factory=lambda: defaultdict(Misses))  # By cause.
    holdout: Comparison | None = None
    would_save: dict[str, Amount] = field(default_factory=lambda: defaultdict(Amount))  # By option that was off.
    hints: list[Advice] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unpriced_models: list[str] = field(default_factory=list)

    def include(self, other: "Report") -> None:
        """Adds the figures that are plain sums."""
        self.total.include(other.total)
        self.bill.include(other.bill)
        for group in SUMMED_GROUPS:
            ours = getattr(self, group)
            for name, figures in getattr(other, group).items():
                ours[name].include(figures)

    def sort_tools(self) -> None:
        """By the tokens that were not sent, with the rest last."""
        tools = sorted(self.by_tool.items(), key=lambda entry: (entry[0] == REST, -entry[1].tokens_not_sent))
        self.by_tool = dict(tools)
