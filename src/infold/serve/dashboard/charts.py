"""Lays charts out in percent of their box, so that they fit any width while their text keeps its size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import accumulate

from infold.measure.money import money
from infold.measure.stats import Totals
from infold.policy.ledger import Row
from infold.serve.dashboard import words

_MOST_COLUMNS = 160
_FEWEST_SLOTS = 8  # Or one column would be a wall.


@dataclass
class Column:
    label: str
    tip: str
    parts: dict[str, float] = field(default_factory=dict)  # By class, stacked from zero. A negative one hangs below.
    line: float | None = None
    id: str = ""  # What it links to.
    boxes: list[tuple[str, float, float]] = field(default_factory=list)  # Class, top and height.


@dataclass(frozen=True)
class Chart:
    columns: list[Column]
    slot: float
    ticks: list[tuple[float, str]]
    labels: list[tuple[float, str]]
    zero: float
    points: list[tuple[float, float]]


def savings(series: dict[datetime, Totals], unit: str, form: str) -> Chart:
    """The running total, from zero."""
    sums = accumulate(getattr(totals.saved, unit) or 0 for totals in series.values())
    columns = [
        Column(f"{start:{form}}", f"{start:{form}}: {_spell(unit)(so_far)} so far, estimated", line=so_far)
        for start, so_far in zip(series, sums, strict=True)
    ]
    return _lay_out(columns, unit, running=True)


def costs(series: dict[datetime, Totals], unit: str, form: str) -> Chart:
    columns = []
    for start, totals in series.items():
        cost, saved, spell = getattr(totals.cost, unit) or 0, getattr(totals.saved, unit) or 0, _spell(unit)
        tip = f"{start:{form}}: cost {spell(cost)}, measured; net saving {spell(saved)}, estimated"
        columns.append(Column(f"{start:{form}}", tip, {"cost": cost, "loss" if saved < 0 else "saved": saved}))
    return _lay_out(columns, unit)


def context(rows: Sequence[Row]) -> Chart:
    """In a long conversation each column stands for several calls, and shows a rewrite if there was one."""
    numbered, size, columns = list(enumerate(rows, 1)), math.ceil(len(rows) / _MOST_COLUMNS), []
    for at in range(0, len(rows), size):
        number, row = max(numbered[at : at + size], key=lambda each: (bool(each[1].miss), each[0]))
        parts: dict[str, float] = {"guess": row.tokens_after}
        if usage := row.usage:
            again = min(row.miss.tokens, usage.prompt - usage.read) if row.miss else 0
            parts = {"read": usage.read, "rewrite": again, "write": usage.prompt - usage.read - again}
        without = row.baseline.prompt if row.baseline and row.purpose == "request" else None
        tip = "; ".join([f"Call {number}: {round(sum(parts.values())):,} tokens", *words.notes(row)])
        columns.append(Column(str(number), tip, parts, without, row.id))
    return _lay_out(columns, "tokens")


def _spell(unit: str) -> Callable[[float], str]:
    return money if unit == "dollars" else lambda value: f"{words.short(value)} wt"


def _tick(value: float, step: float, unit: str) -> str:
    if unit != "dollars":
        return words.short(value)
    size = words.short(abs(value)) if step >= 1 else f"{abs(value):.{max(2, -math.floor(math.log10(step)))}f}"
    return f"{'-' * (value < 0)}${size}"


def _lay_out(columns: list[Column], unit: str, running: bool = False) -> Chart:
    ends = [0.0, *(column.line or 0 for column in columns)]
    for column in columns:
        ends += sum(v for v in column.parts.values() if v > 0), sum(v for v in column.parts.values() if v < 0)
    rough = max((max(ends) - min(ends)) / 4, 0.001 if unit == "dollars" else 1)
    power = 10 ** math.floor(math.log10(rough))
    step: float = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    high = max(math.ceil(max(ends) / step), min(ends) == 0)
    bottom = min(ends) * 1.15  # A small loss does not take a whole step of the height.

    def y(value: float) -> float:
        return round(100 * (high * step - value) / (high * step - bottom), 2)

    for column in columns:
        top = 0.0
        for kind, value in column.parts.items():
            upper, lower = (top + value, top) if value > 0 else (0, value)
            top += max(value, 0)
            column.boxes += [(kind, y(upper), round(y(lower) - y(upper), 2))] * bool(value)
    slot = 100 / max(len(columns), 1 if running else _FEWEST_SLOTS)
    middles = [round(slot * (at + 0.5), 2) for at in range(len(columns))]
    points = [(x + slot / 2 * running, y(c.line)) for x, c in zip(middles, columns, strict=True) if c.line is not None]
    ticks = [(y(n * step), _tick(n * step, step, unit)) for n in range(math.ceil(bottom / step), high + 1)]
    every = max(math.ceil(22 / slot), 1)
    labels = [(middles[at], columns[at].label) for at in range(0, len(columns), every) if middles[at] < 95]
    return Chart(columns, slot, ticks, labels, y(0), [(0, y(0))] * running + points)
