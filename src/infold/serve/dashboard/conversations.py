"""One line of figures for each conversation, and the orders in which they can be listed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from infold.measure import stats
from infold.measure.money import Amount
from infold.policy.ledger import Row
from infold.serve.dashboard import notices
from infold.serve.dashboard.notices import Notice


@dataclass(slots=True)
class Conversation:
    """A conversation, or a part of one. The parts of successive periods can be joined."""

    id: str
    time: float = 0  # These three are those of its latest row.
    project: str = ""
    model: str = ""
    calls: int = 0
    folds: int = 0
    misses: int = 0
    checkpoints: frozenset[str] = frozenset()  # Their keys.
    cost: Amount = field(default_factory=Amount)
    baseline: Amount = field(default_factory=Amount)
    lacks_a_price: bool = False
    warning: str = ""  # That of its latest request.
    resuming: Notice | None = None  # As of its latest request with usage.
    has_usage: bool = False

    @property
    def saved(self) -> Amount:
        return self.baseline - self.cost

    @property
    def saved_share(self) -> float | None:
        totals = stats.Totals(unknown_price=int(self.lacks_a_price), cost=self.cost, baseline=self.baseline)
        return totals.saved_share

    @property
    def notices(self) -> list[Notice]:
        return notices.listed(self.warning, self.resuming)

    def extend(self, later: "Conversation") -> None:
        self.time, self.project, self.model = later.time, later.project, later.model
        self.calls += later.calls
        self.folds += later.folds
        self.misses += later.misses
        self.checkpoints |= later.checkpoints
        self.cost.include(later.cost)
        self.baseline.include(later.baseline)
        self.lacks_a_price |= later.lacks_a_price
        if later.calls:
            self.warning = later.warning
        if later.has_usage:
            self.resuming, self.has_usage = later.resuming, True


def of(rows: Sequence[Row], totals: stats.Totals) -> Conversation:
    """Takes the rows of one conversation, oldest first, and their totals."""
    latest = rows[-1]
    requests = [row for row in rows if row.purpose != "keep-warm"]
    measured = [row for row in rows if row.purpose == "request" and row.usage]
    return Conversation(
        id=latest.conversation,
        time=latest.time,
        project=latest.project,
        model=latest.model,
        calls=totals.requests,
        folds=totals.folds,
        misses=len([row for row in rows if row.miss]),
        checkpoints=frozenset(first_calls_after_checkpoints(rows)),
        cost=totals.cost,
        baseline=totals.baseline,
        lacks_a_price=totals.unknown_price > 0,
        warning=requests[-1].warning if requests else "",
        resuming=notices.of_resuming(measured[-1]) if measured else None,
        has_usage=bool(measured),
    )


def among(rows: Iterable[Row], totals: Mapping[str, stats.Totals]) -> dict[str, Conversation]:
    """Takes the rows of any conversations, oldest first, and the totals of each."""
    grouped: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        grouped[row.conversation].append(row)
    return {id: of(own, totals[id]) for id, own in grouped.items()}


def first_calls_after_checkpoints(rows: Iterable[Row]) -> dict[str, Row]:
    """By the key of each checkpoint that reached the model, the first request that it did so in."""
    firsts: dict[str, Row] = {}
    for row in rows:
        if row.checkpoint and not row.refused:
            firsts.setdefault(row.checkpoint.key, row)
    return firsts


# What each order sorts by, given the unit of amounts. None is unknown.
ORDERS: dict[str, Callable[[Conversation, str], float | None]] = {
    "latest": lambda each, unit: each.time,
    "calls": lambda each, unit: each.calls,
    "folds": lambda each, unit: each.folds,
    "misses": lambda each, unit: each.misses,
    "cost": lambda each, unit: getattr(each.cost, unit),
    "saving": lambda each, unit: getattr(each.saved, unit),
    "share": lambda each, unit: each.saved_share,
}


def in_order(every: Iterable[Conversation], order: str, unit: str, ascending: bool = False) -> list[Conversation]:
    """Ties go to the latest. Those whose figure is unknown come last, whichever way the others run."""
    figure_of = ORDERS[order]
    latest_first = sorted(every, key=lambda each: -each.time)
    known = [each for each in latest_first if figure_of(each, unit) is not None]
    unknown = [each for each in latest_first if figure_of(each, unit) is None]
    known.sort(key=lambda each: figure_of(each, unit) or 0, reverse=not ascending)
    return known + unknown
