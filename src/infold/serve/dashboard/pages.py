"""What each page shows. A page is the name of a template and its values."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from infold import markers
from infold.engine import feedback
from infold.errors import InfoldError
from infold.measure import stats
from infold.measure.stats import Totals
from infold.policy.ledger import Row
from infold.serve.dashboard import charts, lookup, sums, words
from infold.store import Store, browsing

Page = tuple[str, dict[str, Any]]

PERIODS = {"1": "Today", "7": "7 days", "30": "30 days", "all": "All"}
_LISTED = 50
_MOST_LINES, _MOST_CHARACTERS = 3000, 300_000  # Of one text in a page. The whole is a download.


@dataclass(frozen=True)
class Visit:
    store: Store
    query: dict[str, str]
    ledger: sums.Ledger

    def number(self, name: str, default: int) -> int:
        given = self.query.get(name, str(default))
        if not (given.isdecimal() and len(given) < 7 and int(given)):
            raise InfoldError(f"{name} must be a whole number from 1 to 999999")
        return int(given)

    @property
    def since(self) -> float:
        return stats.since(None if self.query.get("days") == "all" else self.number("days", 30), time.time())

    def period(self) -> sums.Sums:
        return self.ledger.period(self.store, self.since, self.query.get("project"))

    def found(self) -> lookup.Result | Row | list[Row]:
        return lookup.find(self.store, self.query.get("id", ""), self.query.get("pin", ""))

    def of_project(self, rows: Iterable[Row]) -> Iterator[Row]:
        return (row for row in rows if self.query.get("project") in (None, row.project))

    def unit(self, total: Totals) -> str:
        """Dollars, unless they would leave out much of the ledger."""
        if total.cost.dollars is None:
            return "weighted" if total.unknown_price else "dollars"
        usual = "weighted" if total.unknown_price > total.requests / 10 else "dollars"
        return self.query["unit"] if self.query.get("unit") in ("dollars", "weighted") else usual

    def listed(self, entries: Iterable[Any]) -> dict[str, Any]:
        page = self.number("page", 1)
        some = list(islice(entries, (page - 1) * _LISTED, page * _LISTED + 1))
        return {"listed": some[:_LISTED], "page": page, "more": len(some) > _LISTED}


def overview(visit: Visit) -> Page:
    period = visit.period()
    if not period.last:
        return "empty", {"has_older": next(browsing.newest(visit.store), None) is not None}
    unit, form = visit.unit(period.report.total), "%a %H:%M" if period.step == sums.HOUR else "%b %d"
    return "overview", {
        "sums": period,
        "unit": unit,
        "step": {sums.HOUR: "hour", sums.DAY: "day", sums.WEEK: "week"}[period.step],
        "savings": charts.savings(period.series, unit, form),
        "costs": charts.costs(period.series, unit, form),
        "hints": [hint for hint in feedback.hints(visit.store, time.time()) if hint.effect != "as usual"],
        "listed": _described(visit, _latest(period)[:6]),
        # It compares whole conversations, which stretches cut through.
        "trial": stats.holdout(visit.of_project(visit.store.rows(visit.since))) if period.has_holdout else None,
    }


def conversations(visit: Visit) -> Page:
    period = visit.period()
    page = visit.listed(_latest(period))
    return "conversations", page | {
        "listed": _described(visit, page["listed"]),
        "unit": visit.unit(period.report.total),
    }


def _latest(period: sums.Sums) -> list[str]:
    return sorted(period.last, key=period.last.__getitem__, reverse=True)


def _described(visit: Visit, ids: list[str]) -> list[sums.Conversation]:
    rows: dict[str, list[Row]] = {id: [] for id in ids}
    for row in visit.of_project(browsing.conversations(visit.store, ids, visit.since)):
        rows[row.conversation].append(row)
    return [sums.conversation(each) for each in rows.values() if each]


def results(visit: Visit) -> Page:
    tool, everything = visit.query.get("tool"), "all" in visit.query
    acts = (
        (row, act)
        for row in visit.of_project(browsing.newest(visit.store, tool or "", visit.since))
        for act in reversed(row.acts)
        if tool in (None, act.tool) and (everything or act.after < act.before)
    )
    return "results", visit.listed(acts)


def inspect(visit: Visit) -> Page:
    found = visit.found()
    if isinstance(found, lookup.Result):
        return "result", _result(found, chosen(found, visit))
    if isinstance(found, Row):
        return "request", {"row": found, "decided": [(found, act) for act in found.acts]}
    whole = sums.of(found)
    values = {"sums": whole, "about": sums.conversation(found), "first": found[0], "chart": charts.context(found)}
    calls = reversed(list(enumerate(found, 1)))
    return "conversation", values | visit.listed(calls) | {"unit": visit.unit(whole.report.total)}


def chosen(result: lookup.Result, visit: Visit) -> lookup.Choice | None:
    """The decision that the link names, or else the first that has a view."""
    named = (each for each in result.choices if each.act.pin == visit.query.get("pin"))
    return next(named, None) or min(result.choices, key=lambda each: each.view is None, default=None)


def _result(result: lookup.Result, choice: lookup.Choice | None) -> dict[str, Any]:
    view = choice.view if choice else None
    shown = set(words.lines(view or ""))
    original = [(line, "kept" * (line in shown and any(map(str.isalnum, line)))) for line in _start(result.original)]
    return {
        "result": result,
        "choice": choice,
        "decided": [(each.row, each.act) for each in result.choices],
        "original": original,
        "view": [(line, "marker" * bool(markers.ids_in(line))) for line in _start(view)],
        "cut": {"original": _is_long(result.original or ""), "view": _is_long(view or "")},
    }


def _start(text: str | None) -> list[str]:
    return [] if text is None else words.lines(text[:_MOST_CHARACTERS])[:_MOST_LINES]


def _is_long(text: str) -> bool:
    return len(text) > _MOST_CHARACTERS or len(words.lines(text)) > _MOST_LINES
