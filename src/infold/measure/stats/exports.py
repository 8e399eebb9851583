"""A report as JSON and as CSV. An estimate says so in its name."""

import csv
import io
from dataclasses import fields, is_dataclass
from typing import Any

from infold.measure.bill import Bill
from infold.measure.stats.comparison import Comparison
from infold.measure.stats.figures import Report, Totals
from infold.phrasing import plain

_COUNTS = ("requests", "fetches", "keep_warm_calls", "failed", "unknown_usage", "unknown_price", "folds")
_AMOUNTS = {"cost": "measured_cost", "baseline": "estimated_baseline", "saved": "estimated_saving"}
_RENAMED = _AMOUNTS | {"would_save": "estimated_saving_if_on", "bill": "where_the_bill_goes"}
_UNITS = ("dollars", "weighted")


def as_json(value: Any, names: dict[str, str] = _RENAMED) -> Any:
    """A `Report`, or any part of one."""
    if isinstance(value, Bill):
        return as_json({"parts": value.lines(), "prefix": value.prefix_lines()}, {})
    if isinstance(value, dict):
        return {key: as_json(entry, names) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(entry, names) for entry in value]
    if not is_dataclass(value):
        return round(value, 6) if isinstance(value, float) else value
    members = {each.name: getattr(value, each.name) for each in fields(value)}
    if isinstance(value, Totals):
        members |= {"saved": value.saved, "estimated_saving_share": value.saved_share}
    if isinstance(value, Comparison):
        names = {}
    return {names.get(name, name): as_json(member, names) for name, member in members.items()}


def as_csv(report: Report) -> str:
    """A line for the total, and one for each entry of each group. An empty cell is unknown."""
    groups: dict[str, dict[str, Any]] = {
        "total": {"": report.total},
        "day": report.by_day,
        "model": report.by_model,
        "project": report.by_project,
        "tool": report.by_tool,
        "user": report.by_user if any(report.by_user) else {},
        "tenant": report.by_tenant,
    }
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["group", "name", *_COUNTS, *(f"{name}_{unit}" for name in _AMOUNTS.values() for unit in _UNITS)])
    for group, entries in groups.items():
        for name, entry in entries.items():
            counts = [getattr(entry, count, "") for count in _COUNTS]
            amounts = [_cell(entry, amount, unit) for amount in _AMOUNTS for unit in _UNITS]
            writer.writerow([group, inert(name), *counts, *amounts])
    return text.getvalue()


def inert(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    cell = plain(cell)
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@＝＋－＠")) else cell


def _cell(entry: Any, amount: str, unit: str) -> str:
    figure = getattr(getattr(entry, amount, None), unit, None)
    return "" if figure is None else f"{figure:.6f}"
