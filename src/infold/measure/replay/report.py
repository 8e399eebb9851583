"""A replay's result as JSON, and as a table of scenarios."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from rich.console import Console

from infold.measure.bill import Bill
from infold.measure.money import Amount, money, percent
from infold.measure.replay.run import Run
from infold.measure.replay.scenarios import Outcome
from infold.measure.stats import exports
from infold.measure.tables import table
from infold.phrasing import counted, plain

_UNITS = {"dollars": "In dollars", "weighted": "In weighted tokens"}
_HEADS = "Without", "With infold", "Saved", "Least saved", "Fetches", "Refreshes", "Checkpoints"
_BOUND_NOTE = (
    "The bound rows are not options. They replay on {model}, which has other prices and allows no ageing. "
    "Plain bound is auto."
)
_LEGEND = (
    "`infold wrap` uses checkpoint. The rows keep-warm and manage-cache add that option to auto. "
    "Least saved is the saving on the conversation that gained least. "
    "Fetches are the model's calls to unfold. Refreshes are calls by keep-warm."
)
_ALREADY_FOLDED = (
    "{conversations} may already have gone through infold. Replay then takes the lowered cost for the cost without "
    "infold, and misses the saving. `infold stats` shows what was saved through the proxy."
)
_CACHE_NOTES = {
    "none": "No cache use was recorded in {conversations}. Replay takes it that the provider offered none, so the "
    "cache options save nothing there. If you had switched caching off, `--manage-cache` may save much.",
    "unrecorded": "No usage was recorded in {conversations}. Replay takes it that Claude's cache lasted five minutes. "
    "If the client asked for an hour, the cache options save less than is shown.",
}


def summary(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """`bill` is the cost over the direct cost, in price-weighted tokens. Dollars leave out calls of unknown price."""
    cost = total(each.cost for each in outcomes)
    direct = total(each.direct for each in outcomes)
    calls = sum(each.calls for each in outcomes)
    fetches = sum(each.fetches for each in outcomes)
    return {
        "bill": _ratio(cost, direct),
        "worst_bill": max((_ratio(each.cost, each.direct) or 0 for each in outcomes), default=None),
        "ledger_bill": _ratio(cost, total(each.ledger_baseline for each in outcomes)),
        "direct": asdict(direct),
        "cost": asdict(cost),
        "saved": exports.as_json(direct - cost),
        "calls": calls,
        "unpriced_calls": sum(each.unpriced_calls for each in outcomes),
        "fetches": fetches,
        "fetch_rate": round(fetches / calls, 4) if calls else None,
        "keep_warm_calls": sum(each.keep_warm_calls for each in outcomes),
        "checkpoints": sum(each.checkpoints for each in outcomes),
    }


def as_json(run: Run) -> dict[str, Any]:
    scenarios = {}
    for name, scenario in run.scenarios.items():
        outcomes = run.of(name)
        clients = {
            client: summary(own) | {"where_the_bill_goes": exports.as_json(bill_of(own))}
            for client, own in by_client(outcomes).items()
        }
        parts = {"by_client": clients, "conversations": [_conversation(each) for each in outcomes]}
        scenarios[name] = asdict(scenario) | summary(outcomes) | parts
    return run.tally.as_json() | {"scenarios": scenarios}


def show(run: Run, console: Console) -> None:
    first = run.of(next(iter(run.scenarios)))
    console.print(
        f"Replayed {counted(len(first), 'conversation')} with {counted(sum(each.calls for each in first), 'call')}. "
        f"Files read: {run.tally.files_read:,}. Skipped: {len(run.tally.skipped):,}."
    )
    summaries = {name: summary(run.of(name)) for name in run.scenarios}
    for unit, title in _UNITS.items():  # A table for each, so that no column mixes them.
        lines = (_line(name, figures) for name, figures in summaries.items() if _unit(figures) == unit)
        table(console, (title, *_HEADS), lines)
    models = {scenario.model for name, scenario in run.scenarios.items() if name.startswith("bound")}
    notes = [_BOUND_NOTE.format(model=model) for model in models]
    notes += already_folded_note(run, first)
    notes += cache_notes(first)
    notes += unpriced_note(run.outcomes)
    notes += [_LEGEND, "Estimates, from a model of the provider's cache."]
    console.print("", *map(plain, notes), sep="\n")


def already_folded_note(run: Run, outcomes: Sequence[Outcome]) -> list[str]:
    folded = run.already_folded & {(each.path, each.conversation) for each in outcomes}
    if not folded:
        return []
    return [_ALREADY_FOLDED.format(conversations=counted(len(folded), "conversation"))]


def cache_notes(outcomes: Sequence[Outcome]) -> list[str]:
    """What replay had to assume about the cache, and for how many conversations. One call has nothing to reuse."""
    uses = Counter[str](each.cache_use for each in outcomes if each.calls > 1)
    return [
        note.format(conversations=counted(uses[use], "conversation")) for use, note in _CACHE_NOTES.items() if uses[use]
    ]


def unpriced_note(outcomes: Sequence[Outcome]) -> list[str]:
    unpriced = [each for each in outcomes if each.unpriced_calls]
    if not unpriced:
        return []
    conversations = counted(len({(each.path, each.conversation) for each in unpriced}), "conversation")
    models = sorted({each.model for each in unpriced if each.direct.dollars is None})
    names = f" ({', '.join(models)})" if models else ""
    return [f"Dollars leave out calls of unknown price{names}, in {conversations}. The setting `prices` can give one."]


def by_client(outcomes: Iterable[Outcome]) -> dict[str, list[Outcome]]:
    groups: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        groups.setdefault(outcome.client, []).append(outcome)
    return groups


def bill_of(outcomes: Iterable[Outcome]) -> Bill:
    bill = Bill()
    for outcome in outcomes:
        bill.include(outcome.bill)
    return bill


def total(amounts: Iterable[Amount]) -> Amount:
    whole = Amount()
    for amount in amounts:
        whole.include(amount)
    return Amount(round(whole.weighted or 0), None if whole.dollars is None else round(whole.dollars, 6))


def _conversation(outcome: Outcome) -> dict[str, Any]:
    names = {"id": outcome.conversation, "path": outcome.path, "client": outcome.client, "model": outcome.model}
    figures = summary([outcome])
    del figures["worst_bill"]
    return names | figures


def _unit(figures: dict[str, Any]) -> str:
    return "weighted" if figures["cost"]["dollars"] is None else "dollars"


def _line(name: str, figures: dict[str, Any]) -> tuple[str, ...]:
    unit = _unit(figures)
    direct, cost = figures["direct"][unit], figures["cost"][unit]
    amounts = [money(each) if unit == "dollars" else f"{each:,.0f}" for each in (direct, cost)]
    saved = percent(1 - cost / direct if direct else 0)
    worst = percent(1 - figures["worst_bill"])
    return (
        name,
        *amounts,
        saved,
        worst,
        *(f"{figures[count]:,}" for count in ("fetches", "keep_warm_calls", "checkpoints")),
    )


def _ratio(cost: Amount, direct: Amount) -> float | None:
    return round((cost.weighted or 0) / direct.weighted, 4) if direct.weighted else None
