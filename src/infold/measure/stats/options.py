"""What each option that was off would have saved: its own policy, run over the ledger without hindsight."""

import math
from collections import Counter, defaultdict
from itertools import takewhile

from infold.policy import pauses, warming
from infold.policy.cache import LONG, SHORT
from infold.policy.ledger import Row, cost
from infold.policy.pauses import Pauses
from infold.policy.prices import weights
from infold.policy.warming import Stake
from infold.wire.model import Usage


class WhatIf:
    def __init__(self) -> None:
        self._pauses = Pauses()
        self._last: dict[str, tuple[Row, float]] = {}  # By conversation, with the lifetime that infold would have set.
        self._stakes: defaultdict[str, Stake] = defaultdict(Stake)  # By conversation.
        self._quiet: dict[str, Row] = {}  # Last rows with no refreshes planned yet, the oldest first.
        self._planned: dict[str, int] = {}  # The refreshes that each paused conversation would get.
        self._saved: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)

    def add(self, row: Row) -> None:
        if row.usage is None or row.purpose == "keep-warm" or row.held_out:
            return
        self._plan_refreshes(row.time)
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
        self._stakes[row.conversation].add(row)
        self._quiet.pop(row.conversation, None)
        if "keep-warm" not in row.options and row.refreshable and row.lifetime:
            self._quiet[row.conversation] = row

    def savings(self) -> dict[tuple[str, str], Usage]:
        """Tokens saved, by option and model. Call once, after the last row."""
        self._plan_refreshes(math.inf)
        for last, _ in self._last.values():
            self._keep_warm(last, None)
        return {key: Usage(**tiers) for key, tiers in self._saved.items()}

    def _plan_refreshes(self, now: float) -> None:
        """For each conversation that has paused by now, from what was known when it did."""

        def has_paused(row: Row) -> bool:
            return now - row.time > pauses.interval(min(row.lifetime, SHORT))

        for last in list(takewhile(has_paused, self._quiet.values())):
            del self._quiet[last.conversation]
            stake, due = self._stakes[last.conversation], last.time + pauses.interval(last.lifetime)
            self._planned[last.conversation] = warming.refreshes_left(self._pauses, stake, last, last.lifetime, due)

    def _keep_warm(self, last: Row, back: Row | None) -> None:
        sent = self._planned.pop(last.conversation, 0)
        if not sent or not last.usage:
            return
        stake, prices, step = self._stakes[last.conversation], weights(last.model), pauses.interval(last.lifetime)
        if back:
            sent = min(sent, int((back.time - last.time) // step))
        refresh = warming.expected(last.usage)
        self._note("keep-warm", last, refresh, -sent)
        if sent and back and back.usage and back.time - last.time <= sent * step + last.lifetime:
            kept_warm = pauses.with_lifetime(back, last.lifetime, math.inf)
            self._note("keep-warm", back, back.usage, 1)
            self._note("keep-warm", back, kept_warm, -1)
        else:
            stake.lose(sent, cost(refresh, prices))

    def _note(self, option: str, row: Row, usage: Usage, times: int) -> None:
        tiers = self._saved[option, row.model]
        for tier in Usage.__slots__:
            tiers[tier] += times * getattr(usage, tier)
