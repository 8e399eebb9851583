"""The figures of a period, kept quick on a long ledger.

The ledger is cut into stretches. Each one is summed once, and a period is those sums added up. A stretch
is known by its first time, last time and count, so a new, late or deleted row has only its own day summed again.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from infold.measure.stats import Report, Totals, adding
from infold.measure.stats.figures import SUMMED_GROUPS
from infold.memo import Memo
from infold.policy.ledger import Row
from infold.policy.prices import PriceOf, dollars
from infold.serve.dashboard import conversations
from infold.serve.dashboard.conversations import Conversation
from infold.store import Store, browsing

HOUR, DAY, WEEK = timedelta(hours=1), timedelta(days=1), timedelta(weeks=1)

_STRETCH = 1000  # Rows.
_MEMORY = 32 << 20  # Bytes, for the sums of stretches.
_BYTES_PER_ENTRY = 500


@dataclass(slots=True)
class Sums:
    report: Report = field(default_factory=Report)  # Only the figures that are plain sums are filled in.
    conversations: dict[str, Conversation] = field(default_factory=dict)
    series: dict[datetime, Totals] = field(default_factory=dict)  # By the start of each step, with no gaps.
    step: timedelta = DAY
    has_holdout: bool = False


class _Stretch(NamedTuple):
    first: float
    last: float
    rows: int


class Ledger:
    """Use from one thread."""

    def __init__(self, price_of: PriceOf = dollars) -> None:
        self.price_of = price_of
        self._known: Memo[tuple[str, str | None, _Stretch], Sums] = Memo(_MEMORY)

    def period(self, store: Store, since: float, project: str | None = None) -> Sums:
        times = browsing.times(store, since)
        whole = Sums(step=_step_for(times))
        for stretch in _stretches(times, min(whole.step, DAY)):
            part = self._sums_of(store, stretch, project)
            if part.conversations:
                _add_part(whole, part, _start_of_step(stretch.first, whole.step))
        whole.report.conversations = len(whole.conversations)
        whole.report.sort_tools()
        _fill_gaps(whole)
        return whole

    def _sums_of(self, store: Store, stretch: _Stretch, project: str | None) -> Sums:
        key = store.tenant, project, stretch
        part = self._known.get(key)
        if part is None:
            rows = browsing.between(store, stretch.first, stretch.last)
            part = of([row for row in rows if project in (None, row.project)], self.price_of)
            self._known.put(key, part, _size(part))
        return part


def of(rows: list[Row], price_of: PriceOf) -> Sums:
    added = adding.added(rows, price_of)
    report = added.finish()
    report.sort_tools()
    return Sums(report, conversations.among(rows, added.by_conversation()), has_holdout=any(row.drawn for row in rows))


def _size(part: Sums) -> int:
    bill = part.report.bill
    groups = [getattr(part.report, name) for name in SUMMED_GROUPS]
    entries = sum(map(len, [*groups, bill.parts, bill.pieces, part.conversations]))
    return _BYTES_PER_ENTRY * (entries + 1)


def _step_for(times: list[float]) -> timedelta:
    """The width of a chart's column."""
    span = timedelta(seconds=times[-1] - times[0] if times else 0)
    if span < 2 * DAY:
        return HOUR
    return DAY if span < 120 * DAY else WEEK


def _start_of_step(time: float, step: timedelta) -> datetime:
    hour = datetime.fromtimestamp(time).replace(minute=0, second=0, microsecond=0, fold=0)
    if step == HOUR:
        return hour
    day = hour.replace(hour=0)
    return day - day.weekday() * DAY if step == WEEK else day


def _stretches(times: list[float], step: timedelta) -> Iterator[_Stretch]:
    """Each ends with its step or after `_STRETCH` rows, but never between two rows of the same time."""
    start = 0
    while start < len(times):
        next_step = _start_of_step(times[start], step) + step
        end_of_step = bisect_left(times, next_step.timestamp(), start + 1)
        last = times[min(end_of_step, start + _STRETCH) - 1]
        end = bisect_right(times, last, start)
        yield _Stretch(times[start], last, end - start)
        start = end


def _add_part(whole: Sums, part: Sums, step_start: datetime) -> None:
    whole.report.include(part.report)
    whole.series.setdefault(step_start, Totals()).include(part.report.total)
    for id, conversation in part.conversations.items():
        whole.conversations.setdefault(id, Conversation(id)).extend(conversation)
    whole.has_holdout |= part.has_holdout


def _fill_gaps(whole: Sums) -> None:
    known = whole.series
    if not known:
        return
    first = min(known)
    steps = (max(known) - first) // whole.step + 1
    starts = [first + whole.step * number for number in range(steps)]
    whole.series = {start: known.get(start) or Totals() for start in starts}
