"""The figures of a report that are plain sums, so that those of two periods can be added together.

A ledger may have many thousands of rows, so each is added once, to the narrowest group that it belongs to.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

from msgspec import structs

from infold.measure.bill import rewrite_cost
from infold.measure.money import Receipt, Tariff
from infold.measure.stats.figures import REST, Report, Tool, Totals
from infold.policy.ledger import Miss, Row
from infold.policy.prices import PriceOf
from infold.wire.model import Usage


class _Group(NamedTuple):
    """Rows that have in common everything that a report is broken down by."""

    tenant: str | None
    conversation: str
    day: date
    model: str
    project: str
    user: str


class Adding:
    """Takes rows oldest first."""

    def __init__(self) -> None:
        self._report = Report()
        self._groups: dict[_Group, Totals] = defaultdict(Totals)
        self._not_sent: dict[Tariff, Counter[tuple[str, str]]] = defaultdict(Counter)  # Tokens, by tool and tier.
        self._unanswered: set[tuple[str, str]] = set()

    def add(self, row: Row, receipt: Receipt | None, tenant: str | None = None) -> None:
        row = self._without_repeats(row)
        group = _Group(tenant, row.conversation, date.fromtimestamp(row.time), row.model, row.project, row.user)
        self._groups[group].add(row, receipt)
        self._count_for_tools(row)
        if receipt is None:
            return
        self._report.bill.add(row, receipt)
        if row.purpose == "fetch":
            self._charge_fetch(row, receipt)
        else:
            self._credit_tools(row, receipt)
        if row.miss:
            self._add_miss(row.miss, receipt)

    def by_conversation(self) -> dict[str, Totals]:
        conversations: dict[str, Totals] = defaultdict(Totals)
        for group, totals in self._groups.items():
            conversations[group.conversation].include(totals)
        return dict(conversations)

    def finish(self) -> Report:
        """Call once, after the last row. The report is not sorted."""
        report = self._report
        for group, totals in self._groups.items():
            report.total.include(totals)
            report.by_day[group.day.isoformat()].include(totals)
            report.by_model[group.model].include(totals)
            report.by_project[group.project].include(totals)
            report.by_user[group.user].include(totals)
            if group.tenant is not None:
                report.by_tenant[group.tenant].include(totals)
        for tariff, not_sent in self._not_sent.items():
            for (tool, tier), tokens in not_sent.items():
                report.by_tool[tool].saved.include(tariff(Usage(**{tier: tokens})))
        rest = report.total.saved
        for each in report.by_tool.values():
            rest -= each.saved
        if rest.weighted:
            report.by_tool[REST] = Tool(saved=rest)
        return report

    def _without_repeats(self, row: Row) -> Row:
        """A retry lists its acts again if it went to another replica, or if the store was down."""
        if row.finished and not self._unanswered:
            return row
        acts = tuple(act for act in row.acts if (row.conversation, act.pin) not in self._unanswered)
        if not row.finished:
            self._unanswered.update((row.conversation, act.pin) for act in acts)
        return row if len(acts) == len(row.acts) else structs.replace(row, acts=acts)

    def _count_for_tools(self, row: Row) -> None:
        tools = self._report.by_tool
        for act in row.acts:
            if act.is_fold:
                tools[act.tool].folds += 1
            elif act.is_ageing:
                tools[act.tool].aged += 1
        if row.refused:
            return
        for name in row.fetched:
            tools[name].fetches += 1
        for name, removed in row.removed.items():
            tools[name].tokens_not_sent += removed

    def _charge_fetch(self, row: Row, receipt: Receipt) -> None:
        """A fetch is charged to the tools that it unfolds."""
        for name in row.fetched:
            self._report.by_tool[name].saved.include(receipt.baseline - receipt.cost, 1 / len(row.fetched))

    def _credit_tools(self, row: Row, receipt: Receipt) -> None:
        """Removed tokens count at the tier that they would have had."""
        new: dict[str, int] = defaultdict(int)
        for act in row.acts:
            if act.is_fold:
                new[act.tool] += act.before - act.after
        would_hit = row.baseline and row.baseline.read > 0 and (row.miss is None or row.miss.cause == "infold")
        unread_tier = _unread_tier(receipt.calls[0].usage)
        not_sent = self._not_sent[receipt.tariffs[0]]
        for name, removed in row.removed.items():
            read = removed - new[name] if would_hit else 0
            not_sent[name, "read"] += read
            not_sent[name, unread_tier] += removed - read

    def _add_miss(self, miss: Miss, receipt: Receipt) -> None:
        misses = self._report.misses[miss.cause]
        misses.count += 1
        misses.tokens += miss.tokens
        misses.extra.include(rewrite_cost(receipt.calls[0].usage, miss.tokens, receipt.tariffs[0]))
        misses.places[miss.where] += 1


def added(rows: Iterable[Row], price_of: PriceOf) -> Adding:
    adding = Adding()
    for row in rows:
        adding.add(row, Receipt.of(row, price_of))
    return adding


def _unread_tier(usage: Usage) -> str:
    """The tier at which a request paid for what was not cached."""
    if usage.write_long > usage.write:
        return "write_long"
    return "write" if usage.write else "input"
