"""Compares the conversations that were left untouched with the others. Nothing here rests on an estimate."""

import math
from dataclasses import dataclass
from statistics import fmean, variance

from infold.policy.ledger import Row, cost
from infold.policy.prices import Prices, weights

FEWEST = 5  # Conversations on each side, for an interval.


@dataclass(frozen=True, slots=True)
class Measure:
    """Means for each conversation, their ratio, and its 95% interval."""

    folded: float | None
    held_out: float | None
    ratio: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, slots=True)
class Comparison:
    folded: int  # Conversations.
    held_out: int
    left_out: int  # For unknown usage.
    unit: str  # Of `cost`: "dollars", or "weighted" if any price is unknown.
    cost: Measure
    calls: Measure


@dataclass(slots=True)
class _Conversation:
    held_out: bool
    calls: int = 0
    weighted: float = 0
    dollars: float = 0
    known: bool = True


class Trial:
    """Takes only conversations that began while the holdout was on: only those were assigned by chance."""

    def __init__(self) -> None:
        self._conversations: dict[str, _Conversation] = {}
        self._unit = "dollars"

    def add(self, row: Row, prices: Prices | None) -> None:
        if row.drawn:
            self._conversations.setdefault(row.conversation, _Conversation(row.held_out))
        if (conversation := self._conversations.get(row.conversation)) is None:
            return
        conversation.calls += row.purpose != "keep-warm"
        if row.usage is None:
            # Leaving out every conversation that a user interrupted would leave out the long ones.
            conversation.known &= not row.finished
            return
        conversation.weighted += cost(row.usage, weights(row.model))
        conversation.dollars += cost(row.usage, prices) if prices else 0
        self._unit = self._unit if prices else "weighted"

    def comparison(self) -> Comparison | None:
        if not self._conversations:
            return None
        known = [each for each in self._conversations.values() if each.known and each.weighted]
        sides = [[each for each in known if each.held_out == held_out] for held_out in (False, True)]
        costs, calls = (
            _measure(*([getattr(c, name) for c in side] for side in sides)) for name in (self._unit, "calls")
        )
        return Comparison(len(sides[0]), len(sides[1]), len(self._conversations) - len(known), self._unit, costs, calls)


def _measure(folded: list[float], held_out: list[float]) -> Measure:
    """The interval is Student's, around the logarithm of the ratio, with the smaller side's degrees of freedom."""
    ours, theirs = (fmean(side) if side else None for side in (folded, held_out))
    if not ours or not theirs:
        return Measure(ours, theirs)
    if (fewer := min(len(folded), len(held_out))) < FEWEST:
        return Measure(ours, theirs, ours / theirs)
    error = math.sqrt(sum(variance(side) / len(side) / fmean(side) ** 2 for side in (folded, held_out)))
    quantile = 1.96 + 2.37 / (fewer - 1) + 3.5 / (fewer - 1) ** 2  # Within 0.01 of Student's from 4 degrees on.
    spread = math.exp(quantile * error)
    return Measure(ours, theirs, ours / theirs, ours / theirs / spread, ours / theirs * spread)
