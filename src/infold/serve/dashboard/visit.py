"""One request for a page: whose store it reads, and what its address asks for."""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from infold.errors import InfoldError
from infold.measure import stats
from infold.measure.stats import Totals
from infold.serve.dashboard import conversations, lookup, sums
from infold.serve.dashboard.conversations import Conversation
from infold.store import Store

Page = tuple[str, dict[str, Any]]  # The name of a template, and its values.

PERIODS = {"1": "Today", "7": "7 days", "30": "30 days", "all": "All"}
_LISTED = 50
_MOST_DIGITS = 9


@dataclass(frozen=True)
class Visit:
    store: Store
    query: dict[str, str]
    ledger: sums.Ledger

    def number(self, name: str, default: int) -> int:
        given = self.query.get(name)
        if given is None:
            return default
        if not given.isdecimal() or len(given) > _MOST_DIGITS or int(given) == 0:
            raise InfoldError(f"{name} must be a whole number from 1 to {'9' * _MOST_DIGITS}")
        return int(given)

    def choice(self, name: str, allowed: Collection[str], default: str) -> str:
        given = self.query.get(name, default)
        if given not in allowed:
            raise InfoldError(f"{name} must be one of {', '.join(allowed)}")
        return given

    @property
    def days(self) -> int | None:
        """None is the whole ledger, which is also what `infold stats` reports unless told otherwise."""
        if self.query.get("days", "all") == "all":
            return None
        return self.number("days", 1)

    @property
    def since(self) -> float:
        return stats.since(self.days, time.time())

    @property
    def period_name(self) -> str:
        return stats.period_name(self.days, time.time())

    @property
    def project(self) -> str | None:
        return self.query.get("project")

    def period(self) -> sums.Sums:
        return self.ledger.period(self.store, self.since, self.project)

    def found(self) -> lookup.Found:
        return lookup.find(self.store, self.query.get("id", ""), self.query.get("pin", ""))

    def unit(self, total: Totals) -> str:
        """Dollars if any price is known, unless the address asks for weighted tokens."""
        if total.cost.dollars is None:
            return "weighted" if total.unknown_price else "dollars"
        return "weighted" if self.query.get("unit") == "weighted" else "dollars"

    @property
    def order(self) -> str:
        return self.choice("sort", conversations.ORDERS, "latest")

    def sorted_conversations(self, period: sums.Sums) -> list[Conversation]:
        unit = self.unit(period.report.total)
        return conversations.in_order(period.conversations.values(), self.order, unit, "ascending" in self.query)

    def paged(self, entries: Iterable[Any]) -> dict[str, Any]:
        """The values that a template needs for one page of a list."""
        page = self.number("page", 1)
        some = list(islice(entries, (page - 1) * _LISTED, page * _LISTED + 1))
        return {"listed": some[:_LISTED], "page": page, "more": len(some) > _LISTED}
