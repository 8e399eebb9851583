"""Compares the conversations that were left untouched with the others. Nothing here rests on an estimate."""

import math
from dataclasses import dataclass, field
from statistics import fmean, variance

from infold.measure.money import Amount, Receipt
from infold.policy.ledger import Row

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
    left_out: int  # For unknown usage or price.
    unit: str  # Of `cost`: "dollars", or "weighted" if most conversations have no known price.
    cost: Measure
    calls: Measure


@dataclass(slots=True)
class _Conversation:
    held_out: bool
    calls: int = 0
    cost: Amount = field(default_factory=Amount)
    known: bool = True
    has_price: bool = True


class Trial:
    """Takes only conversations that began while the holdout was on: only those were assigned by chance."""

    def __init__(self) -> None:
        self._conversations: dict[str, _Conversation] = {}

    def add(self, row: Row, receipt: Receipt | None) -> None:
        if row.refused:
            return
        if row.drawn:
            self._conversations.setdefault(row.conversation, _Conversation(row.held_out))
        conversation = self._conversations.get(row.conversation)
        if conversation is None:
            return
        if row.purpose != "keep-warm":
            conversation.calls += 1
        if receipt:
            conversation.cost.include(receipt.cost)
            conversation.has_price &= receipt.has_price
        elif row.finished:  # Leaving out every conversation that a user interrupted would leave out the long ones.
            conversation.known = False

    def comparison(self) -> Comparison | None:
        if not self._conversations:
            return None
        compared = [each for each in self._conversations.values() if each.known and each.cost.weighted]
        priced = [each for each in compared if each.has_price]
        unit = "weighted"
        if 2 * len(priced) >= len(compared):
            compared, unit = priced, "dollars"
        folded = [each for each in compared if not each.held_out]
        held_out = [each for each in compared if each.held_out]
        return Comparison(
            folded=len(folded),
            held_out=len(held_out),
            left_out=len(self._conversations) - len(compared),
            unit=unit,
            cost=_measure(*([getattr(each.cost, unit) for each in side] for side in (folded, held_out))),
            calls=_measure([each.calls for each in folded], [each.calls for each in held_out]),
        )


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
