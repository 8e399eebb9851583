"""A replay's result as JSON, and for a terminal."""

from dataclasses import asdict
from typing import Any

from rich.console import Console

from infold.measure.money import money
from infold.measure.replay import Outcome
from infold.measure.replay.run import Run
from infold.measure.stats import Amount
from infold.measure.tables import table
from infold.phrasing import counted, plain

_UNITS = {"dollars": "In dollars", "weighted": "In weighted tokens"}
_HEADS = "Without", "With infold", "Saved", "Worst case", "Fetches", "Keep-warm"


def summary(outcomes: list[Outcome]) -> dict[str, Any]:
    """`bill` is the cost over the direct cost, in price-weighted tokens. Dollars are None if any price is unknown."""
    cost, direct, estimate = (
        _sum([getattr(o, name) for o in outcomes]) for name in ("cost", "direct", "ledger_baseline")
    )
    calls, fetches = sum(each.calls for each in outcomes), sum(each.fetches for each in outcomes)
    return {
        "bill": _ratio(cost, direct),
        "worst_bill": max((_ratio(each.cost, each.direct) or 0 for each in outcomes), default=None),
        "ledger_bill": _ratio(cost, estimate),
        "direct": asdict(direct),
        "cost": asdict(cost),
        "saved": asdict(direct - cost),
        "calls": calls,
        "fetches": fetches,
        "fetch_rate": round(fetches / calls, 4) if calls else None,
        "keep_warm_calls": sum(each.keep_warm_calls for each in outcomes),
    }


def as_json(run: Run) -> dict[str, Any]:
    scenarios = {}
    for name, scenario in run.scenarios.items():
        outcomes = [each for each in run.outcomes if each.scenario == name]
        conversations = [{"id": o.conversation, "path": o.path, "model": o.model} | summary([o]) for o in outcomes]
        for conversation in conversations:
            del conversation["worst_bill"]
        scenarios[name] = asdict(scenario) | summary(outcomes) | {"conversations": conversations}
    return run.tally.as_json() | {"scenarios": scenarios}


def show(run: Run, console: Console) -> None:
    by_scenario = {name: [each for each in run.outcomes if each.scenario == name] for name in run.scenarios}
    first = next(iter(by_scenario.values()))
    console.print(
        f"Replayed {counted(len(first), 'conversation')} of {counted(sum(each.calls for each in first), 'call')}. "
        f"Files read: {run.tally.files_read:,}. Skipped: {len(run.tally.skipped):,}."
    )
    summaries = {name: summary(outcomes) for name, outcomes in by_scenario.items()}
    for unit, title in _UNITS.items():  # A table for each, so that no column mixes them.
        lines = (_line(name, figures) for name, figures in summaries.items() if _unit(figures) == unit)
        table(console, (title, *_HEADS), lines)
    models = {scenario.model for name, scenario in run.scenarios.items() if name.startswith("bound")}
    notes = [f"The bound scenarios run on {model}, whose thinking forbids ageing." for model in models]
    if "weighted" in map(_unit, summaries.values()):
        notes.append("Costs are in price-weighted tokens where a model's price is unknown.")
    notes.append("Estimates, from a model of the provider's cache.")
    console.print("", *map(plain, notes), sep="\n")


def _unit(figures: dict[str, Any]) -> str:
    return "weighted" if figures["cost"]["dollars"] is None else "dollars"


def _line(name: str, figures: dict[str, Any]) -> tuple[str, ...]:
    unit = _unit(figures)
    direct, cost = figures["direct"][unit], figures["cost"][unit]
    amounts = (money(each) if unit == "dollars" else f"{each:,.0f}" for each in (direct, cost))
    shares = f"{1 - cost / direct if direct else 0:.1%}", f"{1 - figures['worst_bill']:.1%}"
    return name, *amounts, *shares, f"{figures['fetches']:,}", f"{figures['keep_warm_calls']:,}"


def _sum(amounts: list[Amount]) -> Amount:
    priced = [each.dollars for each in amounts if each.dollars is not None]
    dollars = round(sum(priced), 6) if len(priced) == len(amounts) else None
    return Amount(round(sum(each.weighted or 0 for each in amounts)), dollars)


def _ratio(cost: Amount, direct: Amount) -> float | None:
    return round((cost.weighted or 0) / direct.weighted, 4) if direct.weighted else None
