"""What a wrapped run came to, in a few lines for when the agent has ended."""

import logging
import re
from collections.abc import Hashable

from infold.agents.sessions import session_of
from infold.engine.events import Exchange, Stage
from infold.engine.plan import Plan
from infold.measure import stats
from infold.measure.money import money, percent
from infold.phrasing import counted
from infold.policy.ledger import Row
from infold.policy.prices import PriceOf, dollars
from infold.store import Store, browsing

_MOST_WARNINGS = 5


class Summary(logging.Handler):
    """An observer of the engine, and the log's handler too: a line on the terminal would tear the agent's screen."""

    def __init__(self, price_of: PriceOf = dollars) -> None:
        super().__init__(logging.WARNING)
        self.heard = False
        self.session = ""
        self._requests = 0
        self._folded: dict[Hashable, tuple[int, int]] = {}  # Tokens before and after.
        self._sent_as_views: set[Hashable] = set()
        self._aged: set[Hashable] = set()
        self._price_of = price_of
        self._rows: list[Row] = []
        self._warnings: dict[str, None] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if len(self._warnings) < _MOST_WARNINGS:
            self._warnings[record.getMessage()] = None

    def observe(self, stage: Stage, exchange: Exchange) -> None:
        self.heard = True
        if stage != "answered":
            return
        self.name_session(session_of(exchange))
        self._requests += 1
        if row := exchange.row:
            self._rows.append(row)
        if exchange.plan:
            self._count_views(exchange.plan)

    def _count_views(self, plan: Plan) -> None:
        self._sent_as_views.update(slot.identity for slot in plan.history.slots if slot.pin.view is not None)
        for slot in plan.decided:
            if slot.pin.aged:
                self._aged.add(slot.identity)
            else:
                self.count_result(slot.identity, slot.result.tokens, slot.tokens)

    def add_keep_warm_calls(self, store: Store) -> None:
        """No observer hears of these, but the saving is net of them."""
        if self._rows:
            ids, began = list({row.conversation for row in self._rows}), min(row.time for row in self._rows)
            self._rows += [row for row in browsing.conversations(store, ids, began) if row.purpose == "keep-warm"]

    def add_rows(self, rows: list[Row]) -> None:
        """Of requests that did not pass through infold, as by hook."""
        self._requests += len(rows)
        self._rows += rows

    def name_session(self, session: object) -> None:
        if isinstance(session, str) and re.fullmatch(r"\w[\w-]{0,80}", session):
            self.session = session

    def count_result(self, key: Hashable, before: int, after: int) -> None:
        """Counts a fold. Each key counts once, however often its request is tried."""
        if after < before:
            self._folded[key] = before, after

    def lines(self) -> list[str]:
        if not self.heard:
            return list(self._warnings)
        total = stats.totals(*self._rows, price_of=self._price_of)
        return [*self._warnings, self._counts(total), *_checkpoints(self._rows), *_saving(total, self._price_of)]

    def _counts(self, total: stats.Totals) -> str:
        parts = [counted(self._requests, "request")] if self._requests else []
        if total.failed:
            parts.append(f"{total.failed} failed")
        before = sum(before for before, _ in self._folded.values())
        after = sum(after for _, after in self._folded.values())
        sizes = f" from {before:,} to {after:,} tokens" if self._folded else ""
        parts.append(f"folded {counted(len(self._folded), 'result')}{sizes}")
        if total.aged:
            parts.append(f"aged {total.aged:,}")
        earlier = self._sent_as_views - self._folded.keys() - self._aged
        if earlier:  # A resumed run saves by these too.
            parts.append(f"kept {counted(len(earlier), 'earlier view')}")
        if total.fetches:
            parts.append(counted(total.fetches, "unfold"))
        return ", ".join(parts) + "."


def _checkpoints(rows: list[Row]) -> list[str]:
    """A later checkpoint covers all that an earlier one did, so the sizes are those of each conversation's last."""
    made = [
        (row.conversation, row.checkpoint) for row in rows if row.checkpoint and row.checkpoint.is_new and row.usage
    ]
    if not made:
        return []
    latest = dict(made).values()
    before = sum(checkpoint.before for checkpoint in latest)
    after = sum(checkpoint.after for checkpoint in latest)
    thinking = sum(checkpoint.thinking for checkpoint in latest)
    line = f"{counted(len(made), 'checkpoint')} cut old history from {before:,} to {after:,} tokens"
    if thinking:
        line += f", and dropped {thinking:,} tokens of thinking for good"
    return [f"{line}."]


def _saving(total: stats.Totals, price_of: PriceOf) -> list[str]:
    """The word, the amount and the share all rest on one unit: dollars, if any price is known."""
    saved, baseline = total.saved.dollars, total.baseline.dollars
    if saved is None or not baseline:
        return [] if total.saved_share is None else [_estimate(total.saved_share)]
    whose = "list" if price_of is dollars else "your"
    line = _estimate(saved / baseline, f"{money(abs(saved))} at {whose} prices, ", f"{money(baseline)} ")
    if total.unknown_price:
        line += f" That leaves out {counted(total.unknown_price, 'request')} of unknown price."
    return [line]


def _estimate(share: float, amount: str = "", bill: str = "") -> str:
    word = "loss" if share < 0 else "saving"
    return f"Estimated net {word}: {amount}{percent(abs(share))} of the {bill}bill without infold."
