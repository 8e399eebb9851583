"""The files that pages link to. Each is named for what it holds, so that two downloads can be told apart."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime

from infold.measure.money import Amount
from infold.measure.stats import exports
from infold.serve.dashboard import lookup
from infold.serve.dashboard.conversations import Conversation
from infold.serve.dashboard.visit import Visit

_LONGEST_PART = 40  # Characters of a tenant's or project's name in a file's name.
_COLUMNS = (
    *("conversation", "title", "project", "model", "latest_call", "requests", "folds", "cache_misses", "checkpoints"),
    *("measured_cost_dollars", "measured_cost_weighted", "estimated_saving_dollars", "estimated_saving_weighted"),
)


@dataclass(frozen=True)
class Download:
    name: str
    text: str
    kind: str = "text/plain"


def _report(visit: Visit) -> Download:
    return Download(_table_name("stats", visit), exports.as_csv(visit.period().report), "text/csv")


def _conversations(visit: Visit) -> Download:
    """All of the period's, in the order of the page. An empty cell is unknown."""
    listed = visit.sorted_conversations(visit.period())
    titles = visit.store.titles(each.id for each in listed)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    writer.writerows(_cells(each, titles.get(each.id, "")) for each in listed)
    return Download(_table_name("conversations", visit), text.getvalue(), "text/csv")


def _cells(each: Conversation, title: str) -> list[object]:
    names = map(exports.inert, (each.id, title, each.project, each.model))
    latest = datetime.fromtimestamp(each.time).astimezone().isoformat(timespec="seconds")
    counts = each.calls, each.folds, each.misses, len(each.checkpoints)
    return [*names, latest, *counts, *_both_units(each.cost), *_both_units(each.saved)]


def _both_units(amount: Amount) -> list[str]:
    return ["" if figure is None else f"{figure:.6f}" for figure in (amount.dollars, amount.weighted)]


def _table_name(what: str, visit: Visit) -> str:
    start = date.fromtimestamp(visit.since).isoformat() if visit.since else "all"
    owners = [name[:_LONGEST_PART] for name in (visit.store.tenant, visit.project) if name]
    name = "-".join(["infold", what, *owners, start, "to", date.today().isoformat()])
    return re.sub(r"[^A-Za-z0-9_]+", "-", name) + ".csv"


def _original(visit: Visit) -> Download:
    found = visit.found()
    if isinstance(found, lookup.Replacement) and found.history is not None:
        return Download(f"infold-{found.id}-history.txt", found.history)
    if isinstance(found, lookup.Result) and found.original is not None:
        return Download(f"infold-{found.id}-original.txt", found.original)
    raise lookup.NotFound("that text is not in the store")


def _view(visit: Visit) -> Download:
    found = visit.found()
    if isinstance(found, lookup.Replacement):
        return Download(f"infold-{found.id}-record.txt", found.checkpoint.text)
    if isinstance(found, lookup.Result) and found.chosen and found.chosen.view is not None:
        return Download(f"infold-{found.id}-view-{found.chosen.act.pin[:6]}.txt", found.chosen.view)
    raise lookup.NotFound("that text is not in the store")


DOWNLOADS: dict[str, Callable[[Visit], Download]] = {
    "export.csv": _report,
    "conversations.csv": _conversations,
    "original.txt": _original,
    "view.txt": _view,
}
