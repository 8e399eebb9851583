"""What a wrapped run came to, in a few lines for when the agent has ended."""

import json
import logging
import re
from collections import Counter
from contextlib import suppress

from infold.engine.events import Exchange, Stage
from infold.policy import ledger, prices
from infold.wire.model import Usage

_MOST_WARNINGS = 5


class Summary(logging.Handler):
    """An observer of the engine, and the log's handler too: a line on the terminal would tear the agent's screen."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.heard = False
        self.session = ""
        self._counts: Counter[str] = Counter()
        self._bills: list[tuple[str, Usage, Usage]] = []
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
        self._counts["requests"] += 1
        if row := exchange.row:
            self._counts["failed"] += row.status >= 400 and row.status != 499
            self._counts["unfolds"] += row.purpose == "fetch"
            for act in row.acts:
                self.count_result(act.before, act.after)
            if row.usage and row.baseline:
                self._bills.append((row.model, row.usage, row.baseline))

    def name_session(self, session: object) -> None:
        if isinstance(session, str) and re.fullmatch(r"\w[\w-]{0,80}", session):
            self.session = session

    def count_result(self, before: int, after: int) -> None:
        if after < before:
            self._counts.update(folded=1, before=before, after=after)

    def lines(self) -> list[str]:
        counts = self._counts
        parts = [_some(counts["requests"], "request")] if counts["requests"] else []
        if counts["failed"]:
            parts.append(f"{counts['failed']} failed")
        sizes = f" from {counts['before']:,} to {counts['after']:,} tokens" if counts["folded"] else ""
        parts.append(f"folded {_some(counts['folded'], 'result')}{sizes}")
        if counts["unfolds"]:
            parts.append(_some(counts["unfolds"], "unfold"))
        return [*self._warnings, *([", ".join(parts) + ".", *self._saving()] if self.heard else [])]

    def _saving(self) -> list[str]:
        """In dollars if every model has a list price, else as a share by the usual ratios between tiers."""
        listed = all(prices.dollars(model) for model, _, _ in self._bills)
        paid = without = 0.0
        for model, usage, baseline in self._bills:
            rates = (prices.dollars(model) if listed else None) or prices.weights(model)
            paid += ledger.cost(usage, rates)
            without += ledger.cost(baseline, rates)
        if without <= 0:
            return []
        word = "saving" if paid <= without else "loss"
        amount = f"${abs(without - paid):,.2f} of ${without:,.2f} at list prices, " if listed else ""
        return [f"Estimated net {word}: {amount}{abs(without - paid) / without:.0%} of the bill."]


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
