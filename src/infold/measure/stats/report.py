"""The ledger's summary as JSON, as CSV, for a terminal and in a few lines. Names come from outside, and stay text."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from infold.measure.stats import Amount, Report, Totals
from infold.measure.stats.comparison import FEWEST, Comparison, Measure
from infold.phrasing import counted, plain

_SHOWN = 14
_CAUSES = {
    "pause": "the cache expired in a pause",
    "client": "the client changed its prefix",
    "model": "the model changed",
    "infold": "infold aged history",
    "unknown": "unknown",
}
_COUNTS = ("requests", "fetches", "keep_warm_calls", "failed", "unknown_usage", "unknown_price", "folds")
_AMOUNTS = {"cost": "measured_cost", "baseline": "estimated_baseline", "saved": "estimated_saving"}


def as_json(value: Any) -> Any:
    """A `Report`, or any part of one. An estimate says so in its name."""
    if isinstance(value, dict):
        return {key: as_json(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    if not is_dataclass(value):
        return round(value, 6) if isinstance(value, float) else value
    members = {each.name: getattr(value, each.name) for each in fields(value)}
    if isinstance(value, Totals):
        members |= {"saved": value.saved, "estimated_saving_share": value.saved_share}
    names = {} if isinstance(value, Comparison) else _AMOUNTS | {"would_save": "estimated_saving_if_on"}
    return {names.get(name, name): as_json(member) for name, member in members.items()}


def as_csv(report: Report) -> str:
    """One line for the total, and one for each day, model, project and tool. An empty cell is unknown."""
    amounts = [(name, unit) for name in _AMOUNTS for unit in ("dollars", "weighted")]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["group", "name", *_COUNTS, *(f"{_AMOUNTS[name]}_{unit}" for name, unit in amounts)])
    groups: dict[str, dict[str, Any]] = {"total": {"": report.total}, "day": report.by_day, "model": report.by_model}
    groups["project"], groups["tool"] = report.by_project, report.by_tool
    for group, entries in groups.items():
        for name, entry in entries.items():
            money = (getattr(getattr(entry, name, None), unit, None) for name, unit in amounts)
            figures = ["" if figure is None else f"{figure:.6f}" for figure in money]
            writer.writerow([group, _inert(name), *(getattr(entry, count, "") for count in _COUNTS), *figures])
    return text.getvalue()


def brief(report: Report) -> list[str]:
    total = report.total
    if not total.requests:
        return ["The ledger has no requests for this period. It is written by `infold proxy` and `infold wrap`."]
    share = "" if total.saved_share is None else f", {total.saved_share:.1%}"
    lines = [
        f"Requests: {total.requests:,} in {counted(report.conversations, 'conversation')}. Folds: {total.folds:,}. "
        f"Fetches: {total.fetches:,}. Keep-warm calls: {total.keep_warm_calls:,}.",
        f"Cost, from measured usage: {_both(total.cost)}",
        f"Without infold, estimated: {_both(total.baseline)}",
        f"Net saving, estimated: {_both(total.saved)}{share}",
    ]
    if total.unknown_usage:
        lines.append(f"Requests left out because the provider reported no usage: {total.unknown_usage:,}")
    if total.unknown_price:
        lines.append(f"Requests left out of the dollars because the price is unknown: {total.unknown_price:,}")
    return lines + [plain(warning) for warning in report.warnings]


def show(report: Report, console: Console) -> None:
    console.print(Text("\n".join(brief(report))))
    days = dict(list(report.by_day.items())[-_SHOWN:])
    for title, group in ("Day", days), ("Model", report.by_model), ("Project", report.by_project):
        heads = "Requests", "Cost", "Weighted", "Saved (est.)", "Weighted (est.)", "Share"
        table(console, (title, *heads), (_totals(name, totals) for name, totals in group.items()))
    tools = (
        (name or "(unnamed)", f"{tool.folds:,}", f"{tool.aged:,}", f"{tool.fetches:,}", *_apart(tool.saved))
        for name, tool in report.by_tool.items()
    )
    table(console, ("Tool", "Folds", "Aged", "Fetches", "Saved (est.)", "Weighted (est.)"), tools)
    misses = (
        (_CAUSES[cause], "; ".join(list(each.places)[:3]), f"{each.count:,}", *_apart(each.extra))
        for cause, each in report.misses.items()
    )
    table(console, ("Cache misses", "Most often", "Count", "Extra cost", "Weighted"), misses, left=2)
    hints = (
        (each.tool, each.kind, each.effect, each.reason, ", ".join(each.fields))
        for each in report.hints
        if each.effect != "as usual" or each.fields
    )
    table(console, ("Hint for", "Kind", "Effect", "Reason", "Fields kept"), hints, left=5, most=len(report.hints))
    notes = _holdout(report.holdout) if report.holdout else []
    notes += (f"--{option} {_would(amount)}" for option, amount in report.would_save.items())
    if round(report.would_save.get("keep-warm", Amount()).weighted or 0) > 0:
        notes.append(
            "Keep-warm needs an API key. The two options bridge the same pauses, so their savings do not add up."
        )
    if notes:
        console.print(Text("\n".join(["", *notes])))


def table(
    console: Console, heads: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1, most: int = _SHOWN
) -> None:
    """The first `left` columns are words, and the others figures. The last row is always shown."""
    if not (lines := list(rows)):
        return
    if len(lines) > most + 1:
        lines[most - 1 : -1] = [[f"({len(lines) - most} more)"]]
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for at, head in enumerate(heads):
        grid.add_column(head, justify="left" if at < left else "right", overflow="fold")
    for line in lines:
        grid.add_row(*(Text(plain(cell)) for cell in line))
    console.print()
    console.print(grid)


def money(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    return f"{'-' * (dollars < 0)}${abs(dollars):,.{4 if 0 < abs(dollars) < 0.1 else 2}f}"


def _inert(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    cell = plain(cell)
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@＝＋－＠")) else cell


def _apart(amount: Amount) -> tuple[str, str]:
    return money(amount.dollars), "unknown" if amount.weighted is None else f"{round(amount.weighted):,}"


def _both(amount: Amount) -> str:
    return "unknown" if amount.weighted is None else "{} ({} weighted tokens)".format(*_apart(amount))


def _totals(name: str, totals: Totals) -> tuple[str, ...]:
    share = "unknown" if totals.saved_share is None else f"{totals.saved_share:.1%}"
    return name or "(none)", f"{totals.requests:,}", *_apart(totals.cost), *_apart(totals.saved), share


def _would(amount: Amount) -> str:
    if round(amount.weighted or 0) > 0:
        return f"was off, and would have saved an estimated {_both(amount)}."
    return "was off, and would not have paid."


def _holdout(trial: Comparison) -> list[str]:
    def line(what: str, measure: Measure, figure: str) -> str:
        said = f"  {what}: {figure.format(measure.folded)} against {figure.format(measure.held_out)}"
        if measure.low is None:
            return f"{said}; an interval needs {FEWEST} conversations on each side"
        return f"{said}; ratio {measure.ratio:.2f}, 95% interval {measure.low:.2f} to {measure.high:.2f}"

    folded = counted(trial.folded, "conversation")
    lines = [f"Holdout, measured: {folded} with infold against {trial.held_out} without."]
    if trial.left_out:
        lines.append(f"  Left out for unknown usage: {trial.left_out}")
    if trial.cost.ratio is not None:
        unit = "${:,.2f}" if trial.unit == "dollars" else "{:,.0f} weighted tokens"
        lines += line("Cost of each", trial.cost, unit), line("Calls of each", trial.calls, "{:,.1f}")
    return lines
