"""What each option that was off would have saved: its own policy, run over the ledger without hindsight."""

import math
from collections import Counter, defaultdict

from infold.policy import pauses, warming
from infold.policy.cache import LONG, SHORT
from infold.policy.ledger import Row
from infold.policy.pauses import Pauses
from infold.policy.prices import weights
from infold.wire.model import Usage


class WhatIf:
    def __init__(self) -> None:
        self._pauses = Pauses()
        self._last: dict[str, tuple[Row, float]] = {}  # By conversation, with the lifetime that infold would have set.
        self._saved: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)

    def add(self, row: Row) -> None:
        if row.usage is None or row.purpose == "keep-warm" or row.held_out:
            return
        last, lifetime = self._last.get(row.conversation, (None, 0))
        if last:
            self._keep_warm(last, row)
        if "manage-cache" not in row.options and pauses.takes_breakpoints(row.wire, row.model) and row.lifetime < LONG:
            was = lifetime or SHORT
            if not lifetime or (row.idle or 0) > lifetime:
                lifetime = LONG if self._pauses.long_lifetime_pays(row.conversation, row.agent) else SHORT
            unchanged = row.lifetime and was == lifetime == SHORT
            self._note("manage-cache", row, row.usage, 1)
            self._note("manage-cache", row, row.usage if unchanged else pauses.with_lifetime(row, lifetime, was), -1)
        self._last[row.conversation] = row, lifetime
        self._pauses.add(row)

    def savings(self) -> dict[tuple[str, str], Usage]:
        """Tokens saved, by option and model. Call once, after the last row."""
        for last, _ in self._last.values():
            self._keep_warm(last, None)
        return {key: Usage(**tiers) for key, tiers in self._saved.items()}

    def _keep_warm(self, last: Row, back: Row | None) -> None:
        if "keep-warm" in last.options or not (last.refreshable and last.lifetime and last.usage):
            return
        step, sent = pauses.interval(last.lifetime), 0
        if back is None or back.time - last.time > step:
            sent = self._pauses.patience(last.waits, weights(last.model), last.lifetime, last.time + step)
            sent = min(sent, int((back.time - last.time) // step)) if back else sent
        self._note("keep-warm", last, warming.expected(last.usage), -sent)
        if sent and back and back.usage and back.time - last.time <= sent * step + last.lifetime:
            self._note("keep-warm", back, back.usage, 1)
            self._note("keep-warm", back, pauses.with_lifetime(back, last.lifetime, math.inf), -1)

    def _note(self, option: str, row: Row, usage: Usage, times: int) -> None:
        tiers = self._saved[option, row.model]
        for tier in Usage.__slots__:
            tiers[tier] += times * getattr(usage, tier)
