"""Lays charts out in percent of their box, so that they fit any width while their text keeps its size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from infold.measure.money import money
from infold.measure.stats import Totals
from infold.policy.ledger import Row
from infold.serve.dashboard import conversations, words

_MOST_COLUMNS = 160
_FEWEST_SLOTS = 8  # Otherwise a single column would fill the whole width.
_LABEL_WIDTH = 22  # Percent of the width that each label of the horizontal axis is given.
_LAST_LABEL = 95  # A label further right than this would stick out.


@dataclass
class Column:
    label: str
    tip: str
    parts: dict[str, float] = field(default_factory=dict)  # By class, stacked from zero. A negative one hangs below.
    line: float | None = None
    id: str = ""  # What it links to.
    has_checkpoint: bool = False
    boxes: list[tuple[str, float, float]] = field(default_factory=list)  # Class, top and height.


@dataclass(frozen=True)
class Chart:
    columns: list[Column]
    slot: float  # The width that each column has.
    ticks: list[tuple[float, str]]
    labels: list[tuple[float, str]]
    zero: float
    points: list[tuple[float, float]]


@dataclass(frozen=True)
class _Axis:
    """The vertical one, in the chart's own unit."""

    bottom: float
    top: float
    step: float

    def y(self, value: float) -> float:
        return round(100 * (self.top - value) / (self.top - self.bottom), 2)

    def marks(self) -> list[float]:
        steps = range(math.ceil(self.bottom / self.step), round(self.top / self.step) + 1)
        return [number * self.step for number in steps]


def savings(series: dict[datetime, Totals], unit: str, form: str) -> Chart:
    """The running total, from zero."""
    columns, so_far = [], 0.0
    for start, totals in series.items():
        so_far += getattr(totals.saved, unit) or 0
        label = start.strftime(form)
        columns.append(Column(label, f"{label}: {_spelled(so_far, unit)} so far, estimated", line=so_far))
    return _lay_out(columns, unit, is_running=True)


def costs(series: dict[datetime, Totals], unit: str, form: str) -> Chart:
    columns = []
    for start, totals in series.items():
        cost, saved = getattr(totals.cost, unit) or 0, getattr(totals.saved, unit) or 0
        label = start.strftime(form)
        tip = f"{label}: cost {_spelled(cost, unit)}, measured; net saving {_spelled(saved, unit)}, estimated"
        columns.append(Column(label, tip, {"cost": cost, "loss" if saved < 0 else "saved": saved}))
    return _lay_out(columns, unit)


def context(rows: Sequence[Row]) -> Chart:
    """In a long conversation each column stands for several calls: a checkpoint or a rewrite if there was one."""
    checkpointed = {row.id for row in conversations.first_calls_after_checkpoints(rows).values()}

    def interest(at: int) -> tuple[bool, bool, int]:
        return rows[at].id in checkpointed, rows[at].miss is not None, at

    calls_per_column = math.ceil(len(rows) / _MOST_COLUMNS)
    columns = []
    for start in range(0, len(rows), calls_per_column):
        at = max(range(start, min(start + calls_per_column, len(rows))), key=interest)
        columns.append(_call(at + 1, rows[at], rows[at].id in checkpointed))
    return _lay_out(columns, "tokens")


def _call(number: int, row: Row, has_checkpoint: bool) -> Column:
    parts: dict[str, float] = {"guess": row.tokens_after}
    if row.usage:
        unread = row.usage.prompt - row.usage.read
        again = min(row.miss.tokens, unread) if row.miss else 0
        parts = {"read": row.usage.read, "rewrite": again, "write": unread - again}
    without = row.baseline.prompt if row.baseline and row.purpose == "request" else None
    said = [f"Call {number}: {round(sum(parts.values())):,} tokens", *words.notes(row)]
    if has_checkpoint:
        said.append("Checkpoint")
    return Column(str(number), "; ".join(said), parts, without, row.id, has_checkpoint)


def _spelled(value: float, unit: str) -> str:
    return money(value) if unit == "dollars" else f"{round(value):,} wt"


def _tick(value: float, step: float, unit: str) -> str:
    if unit != "dollars":
        return words.short(value)
    sign = "-" if value < 0 else ""
    if step >= 1:
        return f"{sign}${words.short(abs(value))}"
    places = max(2, -math.floor(math.log10(step)))
    return f"{sign}${abs(value):.{places}f}"


def _axis_for(columns: list[Column], unit: str) -> _Axis:
    """About four steps of a round size."""
    ends = [0.0]
    for column in columns:
        ends.append(column.line or 0)
        ends.append(sum(value for value in column.parts.values() if value > 0))
        ends.append(sum(value for value in column.parts.values() if value < 0))
    smallest_step = 0.001 if unit == "dollars" else 1
    rough = max((max(ends) - min(ends)) / 4, smallest_step)
    power = 10 ** math.floor(math.log10(rough))
    step: float = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    top = math.ceil(max(ends) / step) * step
    bottom = min(ends) * 1.15  # A small loss does not take a whole step of the height.
    return _Axis(bottom, step if top == bottom else top, step)


def _stack(column: Column, axis: _Axis) -> None:
    stacked = 0.0
    for kind, value in column.parts.items():
        if value > 0:
            lower, upper = stacked, stacked + value
            stacked = upper
        elif value < 0:
            lower, upper = value, 0
        else:
            continue
        column.boxes.append((kind, axis.y(upper), round(axis.y(lower) - axis.y(upper), 2)))


def _lay_out(columns: list[Column], unit: str, is_running: bool = False) -> Chart:
    """A running total starts from zero, and reaches each value at the end of its column."""
    axis = _axis_for(columns, unit)
    slot = 100 / max(len(columns), 1 if is_running else _FEWEST_SLOTS)
    labelled_every = math.ceil(_LABEL_WIDTH / slot)
    points = [(0.0, axis.y(0))] if is_running else []
    labels = []
    for at, column in enumerate(columns):
        _stack(column, axis)
        middle = round(slot * (at + 0.5), 2)
        if column.line is not None:
            points.append((slot * (at + 1) if is_running else middle, axis.y(column.line)))
        if at % labelled_every == 0 and middle < _LAST_LABEL:
            labels.append((middle, column.label))
    ticks = [(axis.y(value), _tick(value, axis.step, unit)) for value in axis.marks()]
    return Chart(columns, slot, ticks, labels, axis.y(0), points)
