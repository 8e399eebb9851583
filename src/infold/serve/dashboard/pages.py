"""What the three pages of the menu show."""

import time
from collections import defaultdict
from dataclasses import dataclass

from infold.engine import feedback
from infold.measure import stats, switches
from infold.measure.bill import Bill, PrefixLine
from infold.measure.money import Amount
from infold.measure.stats.comparison import Comparison
from infold.measure.tables import CLIENT_NAMES
from infold.serve.dashboard import charts, decisions, sums
from infold.serve.dashboard.conversations import in_order
from infold.serve.dashboard.visit import Page, Visit
from infold.store import browsing

_LATEST = 6  # Conversations on the overview.
_STEP_NAMES = {sums.HOUR: "hour", sums.DAY: "day", sums.WEEK: "week"}


@dataclass(frozen=True)
class Prefix:
    """The fixed prefix of one client, piece by piece."""

    client: str  # Empty if it is not known.
    lines: list[PrefixLine]
    unused_tokens: int
    unused_cost: Amount
    advice: str  # The client's setting that leaves the unused pieces out.


def overview(visit: Visit) -> Page:
    period = visit.period()
    if not period.conversations:
        return _empty(visit)
    unit = visit.unit(period.report.total)
    label_form = "%a %H:%M" if period.step == sums.HOUR else "%b %d"
    latest = in_order(period.conversations.values(), "latest", unit)[:_LATEST]
    return "overview", {
        "sums": period,
        "unit": unit,
        "step": _STEP_NAMES[period.step],
        "savings": charts.savings(period.series, unit, label_form),
        "costs": charts.costs(period.series, unit, label_form),
        "prefixes": prefixes(period.report.bill),
        "hints": [hint for hint in feedback.hints(visit.store, time.time()) if hint.effect != "as usual"],
        "listed": latest,
        "titles": visit.store.titles(each.id for each in latest),
        "trial": _trial(visit) if period.has_holdout else None,
    }


def conversations(visit: Visit) -> Page:
    period = visit.period()
    page = visit.paged(visit.sorted_conversations(period))
    return "conversations", page | {
        "titles": visit.store.titles(each.id for each in page["listed"]),
        "order": visit.order,
        "unit": visit.unit(period.report.total),
    }


def results(visit: Visit) -> Page:
    query = visit.query
    wanted = decisions.Filter(
        view=visit.choice("view", decisions.VIEWS, "all" if "all" in query else "folded"),
        tool=query.get("tool", ""),
        conversation=query.get("conversation", ""),
        about=query.get("about", ""),
        project=visit.project,
        since=visit.since,
    )
    page = visit.paged(decisions.newest(visit.store, wanted))
    listed: list[decisions.Decided] = page["listed"]
    tools = {*visit.period().report.by_tool, *(each.act.tool for each in listed), wanted.tool} - {stats.REST, ""}
    named = {wanted.conversation, *(each.row.conversation for each in listed if each.row)}
    return "results", page | {"wanted": wanted, "tools": sorted(tools), "titles": visit.store.titles(named)}


def prefixes(bill: Bill) -> list[Prefix]:
    """Leaves out a prefix that is only a system prompt, which the bill has already shown."""
    by_client: dict[str, list[PrefixLine]] = defaultdict(list)
    for line in bill.prefix_lines():
        by_client[line.client].append(line)
    return [
        _prefix(client, lines) for client, lines in by_client.items() if any(line.key != "system" for line in lines)
    ]


def _prefix(client: str, lines: list[PrefixLine]) -> Prefix:
    unused = [line for line in lines if line.switch]
    cost = Amount()
    for line in unused:
        cost.include(line.cost)
    advice = switches.advice(client, [line.key for line in unused])
    return Prefix(CLIENT_NAMES.get(client, ""), lines, sum(line.tokens for line in unused), cost, advice)


def _empty(visit: Visit) -> Page:
    return "empty", {
        "has_other_rows": next(browsing.newest(visit.store), None) is not None,
        "has_lone_folds": next(browsing.lone_pins(visit.store), None) is not None,
    }


def _trial(visit: Visit) -> Comparison | None:
    """It compares whole conversations, which the stretches of `sums` cut through, so it reads the rows again."""
    rows = (row for row in visit.store.rows(visit.since) if visit.project in (None, row.project))
    return stats.holdout(rows, visit.ledger.price_of)
