"""A report for a terminal, and in a few lines. Names come from outside, and stay text."""

from collections.abc import Callable

from rich.console import Console
from rich.text import Text

from infold.measure.money import Amount, money, percent
from infold.measure.stats.comparison import FEWEST, Comparison, Measure
from infold.measure.stats.figures import Report, Totals
from infold.measure.tables import SHOWN, show_bill, table
from infold.phrasing import counted, plain

_CAUSES = {
    "pause": "the cache expired in a pause",
    "client": "the client changed its prefix",
    "model": "the model changed",
    "infold": "infold shortened history",
    "unknown": "unknown",
}
_SAVED_HEADS = "Saved (est.)", "Saved in tokens"
_TOTALS_HEADS = "Requests", "Cost", "Cost in tokens", *_SAVED_HEADS, "Share saved"
_UNIT = "Tokens of cost and saving are weighted by price: one of plain input counts 1, and one from the cache far less."
_NO_CACHE = (
    "The agent already asks for caching, but the provider reported none. "
    "A transcript does not show the asking, so `infold replay` may promise more from --manage-cache than it can give."
)


def brief(report: Report) -> list[str]:
    total = report.total
    if not total.requests:
        return ["There are no requests to report. Only those that went through infold count, as under `infold wrap`."]
    share = "" if total.saved_share is None else f", {percent(total.saved_share)}"
    if share and total.unknown_price and total.cost.dollars is not None:
        share += " of the weighted tokens"
    lines = [
        f"Requests: {total.requests:,} in {counted(report.conversations, 'conversation')}. Folds: {total.folds:,}. "
        f"Aged: {total.aged:,}. Checkpoints: {total.checkpoints:,}. Fetches: {total.fetches:,}. "
        f"Keep-warm calls: {total.keep_warm_calls:,}.",
        f"Cost, from measured usage: {_both(total.cost)}",
        f"Without infold, estimated: {_both(total.baseline)}",
        f"Net saving, estimated: {_both(total.saved)}{share}",
    ]
    if total.unknown_usage:
        lines.append(f"Requests left out because the provider reported no usage: {total.unknown_usage:,}")
    if total.unknown_price:
        lines.append(f"Requests left out of the dollars because the price is unknown: {total.unknown_price:,}")
        lines.append(plain(f"The setting `prices` can give one for {', '.join(report.unpriced_models[:SHOWN])}."))
    return lines + [plain(warning) for warning in report.warnings]


def show(report: Report, console: Console) -> None:
    if report.period:
        console.print(Text(f"Period: {report.period}."))
    console.print(Text("\n".join(brief(report))))
    if report.total.requests:
        console.print(Text(_UNIT))
    show_bill(console, report.bill)
    _show_groups(report, console)
    _show_tools(report, console)
    misses = (
        (_CAUSES[cause], "; ".join(list(each.places)[:3]), f"{each.count:,}", *_apart(each.extra))
        for cause, each in report.misses.items()
    )
    table(console, ("Cache misses", "Most often", "Count", "Extra cost", "Extra in tokens"), misses, left=2)
    notes = _holdout(report.holdout) if report.holdout else []
    notes += (f"--{option} {_would(amount)}" for option, amount in report.would_save.items())
    if _asked_for_caching_in_vain(report):
        notes.append(_NO_CACHE)
    if round(report.would_save.get("keep-warm", Amount()).weighted or 0) > 0:
        notes.append(
            "Keep-warm needs an API key. The two options bridge the same pauses, so their savings do not add up."
        )
    if notes:
        console.print(Text("\n".join(["", *notes])))


def _show_groups(report: Report, console: Console) -> None:
    groups = {
        "Tenant": report.by_tenant,
        "User": report.by_user if len(report.by_user) > 1 else {},
        "Day": dict(list(report.by_day.items())[-SHOWN:]),
        "Model": report.by_model,
        "Project": report.by_project,
    }
    for title, group in groups.items():
        table(console, (title, *_TOTALS_HEADS), (_totals(name, totals) for name, totals in group.items()))


def _show_tools(report: Report, console: Console) -> None:
    tools = (
        (name or "(unnamed)", f"{tool.folds:,}", f"{tool.aged:,}", f"{tool.fetches:,}", *_apart(tool.saved))
        for name, tool in report.by_tool.items()
    )
    table(console, ("Tool", "Folds", "Aged", "Fetches", *_SAVED_HEADS), tools)
    hints = (
        (each.tool, each.kind, each.effect, each.reason, ", ".join(each.fields))
        for each in report.hints
        if each.effect != "as usual" or each.fields
    )
    table(console, ("Hint for", "Kind", "Effect", "Reason", "Fields kept"), hints, left=5, most=len(report.hints))


def _apart(amount: Amount) -> tuple[str, str]:
    return money(amount.dollars), "unknown" if amount.weighted is None else f"{round(amount.weighted):,}"


def _both(amount: Amount) -> str:
    return "unknown" if amount.weighted is None else "{} ({} weighted tokens)".format(*_apart(amount))


def _totals(name: str, totals: Totals) -> tuple[str, ...]:
    share = percent(totals.saved_share)
    return name or "(none)", f"{totals.requests:,}", *_apart(totals.cost), *_apart(totals.saved), share


def _would(amount: Amount) -> str:
    saving = round(amount.weighted or 0)
    if saving > 0:
        return f"was off, and would have saved an estimated {_both(amount)}."
    if saving < 0:
        loss = Amount()
        loss.include(amount, -1)
        return f"was off, and would have added an estimated {_both(loss)} to the cost."
    return "was off, and would have made no difference."


def _asked_for_caching_in_vain(report: Report) -> bool:
    """With nothing cached, --manage-cache changes nothing only if the agent had asked for caching itself."""
    if "manage-cache" not in report.would_save or report.would_save["manage-cache"].weighted:
        return False
    return not any(report.total.usage[tier] for tier in ("read", "write", "write_long"))


def _holdout(trial: Comparison) -> list[str]:
    def line(what: str, measure: Measure, spell: Callable[..., str]) -> str:
        said = f"  {what}: {spell(measure.folded)} against {spell(measure.held_out)}"
        if measure.low is None:
            return f"{said}; an interval needs {FEWEST} conversations on each side"
        return f"{said}; ratio {measure.ratio:.2f}, 95% interval {measure.low:.2f} to {measure.high:.2f}"

    folded = counted(trial.folded, "conversation")
    lines = [f"Holdout, measured: {folded} with infold against {trial.held_out} without."]
    if trial.left_out:
        lines.append(f"  Left out for unknown usage or price: {trial.left_out}")
    if trial.cost.ratio is not None:
        spell_cost = money if trial.unit == "dollars" else "{:,.0f} weighted tokens".format
        lines.append(line("Cost of each", trial.cost, spell_cost))
        lines.append(line("Calls of each", trial.calls, "{:,.1f}".format))
    return lines
