"""What a wrapped run came to, in a few lines for when the agent has ended."""

import json
import logging
import re
from collections.abc import Hashable
from contextlib import suppress

from infold.engine.events import Exchange, Stage
from infold.measure import stats
from infold.phrasing import counted
from infold.policy.ledger import Row
from infold.store import Store, browsing

_MOST_WARNINGS = 5


class Summary(logging.Handler):
    """An observer of the engine, and the log's handler too: a line on the terminal would tear the agent's screen."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.heard = False
        self.session = ""
        self._requests = 0
        self._folded: dict[Hashable, tuple[int, int]] = {}
        self._rows: list[Row] = []
        self._warnings: dict[str, None] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if len(self._warnings) < _MOST_WARNINGS:
            self._warnings[record.getMessage()] = None

    def observe(self, stage: Stage, exchange: Exchange) -> None:
        self.heard = True
        if stage != "answered":
            return
        with suppress(LookupError, TypeError, ValueError):  # Only Claude Code names its session here.
            self.name_session(json.loads(exchange.request.fields["metadata"]["user_id"])["session_id"])
        self._requests += 1
        if row := exchange.row:
            self._rows.append(row)
        if exchange.plan:  # Not only the views made just now: a resumed run saves by those pinned earlier.
            for slot in exchange.plan.history.slots:
                if slot.pin.view is not None:
                    self.count_result(slot.identity, slot.result.tokens, slot.tokens)

    def add_keep_warm_calls(self, store: Store) -> None:
        """No observer hears of these, but the saving is net of them."""
        if self._rows:
            ids, began = list({row.conversation for row in self._rows}), min(row.time for row in self._rows)
            self._rows += [row for row in browsing.conversations(store, ids, began) if row.purpose == "keep-warm"]

    def name_session(self, session: object) -> None:
        if isinstance(session, str) and re.fullmatch(r"\w[\w-]{0,80}", session):
            self.session = session

    def count_result(self, key: Hashable, before: int, after: int) -> None:
        """Each key counts once, with its latest view, however many requests carry it."""
        if after < before:
            self._folded[key] = before, after

    def lines(self) -> list[str]:
        total = stats.totals(*self._rows)
        parts = [counted(self._requests, "request")] if self._requests else []
        if total.failed:
            parts.append(f"{total.failed} failed")
        before, after = (sum(sizes[side] for sizes in self._folded.values()) for side in (0, 1))
        sizes = f" from {before:,} to {after:,} tokens" if self._folded else ""
        parts.append(f"folded {counted(len(self._folded), 'result')}{sizes}")
        if total.fetches:
            parts.append(counted(total.fetches, "unfold"))
        return [*self._warnings, *([", ".join(parts) + ".", *_saving(total)] if self.heard else [])]


def _saving(total: stats.Totals) -> list[str]:
    if (share := total.saved_share) is None:
        return []
    saved, without = total.saved.dollars or 0, total.baseline.dollars
    amount = "" if total.unknown_price else f"${abs(saved):,.2f} of ${without:,.2f} at list prices, "
    return [f"Estimated net {'loss' if share < 0 else 'saving'}: {amount}{abs(share):.0%} of the bill."]
