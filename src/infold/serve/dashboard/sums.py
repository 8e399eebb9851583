"""The figures of a period, kept quick on a long ledger.

The ledger is cut into stretches. `stats.summarize` sums each one once, and a period is those sums added up. A stretch
is known by its first time, last time and count, so a new, late or deleted row has only its own day summed again.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from infold.measure import stats
from infold.measure.stats import Amount, Report, Totals
from infold.memo import Memo
from infold.policy import ledger
from infold.policy.ledger import Row
from infold.policy.prices import dollars
from infold.store import Store, browsing
from infold.wire.model import Usage

HOUR, DAY, WEEK = timedelta(hours=1), timedelta(days=1), timedelta(weeks=1)
_STRETCH = 1000  # Rows.
_PARTS = {"read": "read", "write": "write", "write_long": "write", "input": "input", "output": "output"}


@dataclass(frozen=True)
class Conversation:
    latest: Row
    totals: Totals
    overfull: bool


@dataclass(slots=True)
class Sums:
    report: Report = field(default_factory=Report)  # Only its parts that can be added up.
    bill: dict[str, Amount] = field(default_factory=lambda: defaultdict(Amount))  # By tier, or by cause of a rewrite.
    last: dict[str, float] = field(default_factory=dict)  # When each conversation was last heard of.
    series: dict[datetime, Totals] = field(default_factory=dict)  # By the start of each step, with no gaps.
    step: timedelta = DAY
    has_holdout: bool = False


class Ledger:
    """Use from one thread."""

    def __init__(self) -> None:
        self._stretches: Memo[tuple[object, ...], Sums] = Memo(16 << 20)

    def period(self, store: Store, since: float, project: str | None = None) -> Sums:
        times, whole = browsing.times(store, since), Sums()
        span = timedelta(seconds=times[-1] - times[0] if times else 0)
        whole.step = HOUR if span < 2 * DAY else DAY if span < 120 * DAY else WEEK
        for first, last, count in _cut(times, min(whole.step, DAY)):
            key = store.tenant, project, first, last, count
            if (part := self._stretches.get(key)) is None:
                part = of([row for row in browsing.between(store, first, last) if project in (None, row.project)])
                groups = 5 + len(part.report.by_tool) + len(part.report.by_model) + len(part.report.by_project)
                self._stretches.put(key, part, 600 * groups + 130 * len(part.last))
            if part.last:
                _add_part(whole, part, _start(first, whole.step))
        _finish(whole)
        return whole


def of(rows: list[Row]) -> Sums:
    sums = Sums(stats.summarize(rows), last={row.conversation: row.time for row in rows})
    sums.has_holdout = any(row.drawn for row in rows)
    for model, totals in sums.report.by_model.items():
        for tier, count in totals.usage.items():
            sums.bill[_PARTS[tier]].add(Usage(**{tier: count}), model, dollars(model))
    for row in rows:
        if row.miss and row.usage and row.baseline:
            _move_rewrite(sums.bill, row, row.miss)
    return sums


def conversation(rows: list[Row]) -> Conversation:
    told = next((row for row in reversed(rows) if row.purpose == "request" and row.usage), rows[-1])
    return Conversation(rows[-1], stats.summarize(rows).total, ledger.overfull(told))


def _move_rewrite(bill: dict[str, Amount], row: Row, miss: ledger.Miss) -> None:
    """Takes what was paid for again out of its tier, so that the parts still add up to the bill."""
    left = miss.tokens
    for tier in ("write_long", "write", "input"):
        count = min(left, getattr(row.usage, tier))
        left -= count
        bill[_PARTS[tier]].add(Usage(**{tier: count}), row.model, dollars(row.model), -1)
        bill[miss.cause].add(Usage(**{tier: count}), row.model, dollars(row.model))


def _start(time: float, step: timedelta) -> datetime:
    hour = datetime.fromtimestamp(time).replace(minute=0, second=0, microsecond=0, fold=0)
    return hour if step == HOUR else hour.replace(hour=0) - DAY * hour.weekday() * (step == WEEK)


def _cut(times: list[float], step: timedelta) -> Iterator[tuple[float, float, int]]:
    """Never between two rows of the same time."""
    at = 0
    while at < len(times):
        end = bisect_left(times, (_start(times[at], step) + step).timestamp(), at + 1)
        end = bisect_right(times, times[min(end, at + _STRETCH) - 1], at)
        yield times[at], times[end - 1], end - at
        at = end


def _add_part(whole: Sums, part: Sums, start: datetime) -> None:
    for name in ("total", "by_day", "by_model", "by_project", "by_tool", "misses"):
        _add(getattr(whole.report, name), getattr(part.report, name))
    _add(whole.bill, part.bill)
    _add(whole.series.setdefault(start, Totals()), part.report.total)
    whole.last |= part.last
    whole.has_holdout |= part.has_holdout


def _add(into: Any, more: Any) -> None:
    """Adds figure to figure, through records and tables of any depth. None is unknown, and adds nothing."""
    if isinstance(into, Counter):
        into.update(more)
    elif isinstance(into, dict):
        for key, value in more.items():
            _add(into[key], value)
    else:
        for name in into.__slots__:
            if isinstance(value := getattr(more, name), int | float):
                setattr(into, name, (getattr(into, name) or 0) + value)
            elif value is not None:
                _add(getattr(into, name), value)


def _finish(whole: Sums) -> None:
    report = whole.report
    report.conversations = len(whole.last)
    report.by_tool = dict(sorted(report.by_tool.items(), key=lambda entry: -entry[1].tokens_not_sent))
    if stats.REST in report.by_tool:
        report.by_tool[stats.REST] = report.by_tool.pop(stats.REST)
    if known := whole.series:
        first = min(known)
        starts = (first + whole.step * n for n in range((max(known) - first) // whole.step + 1))
        whole.series = {start: known.get(start) or Totals() for start in starts}
