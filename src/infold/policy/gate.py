"""The gate: whether an edit to history that has been sent lowers the bill. Amounts are in input tokens' worth.

    gain = D * (w + r * (R - 1)) - P * (w - r) * (S + D) - expected cost of fetches

D tokens are removed, and S other cached tokens must be written again. w and r are the prices of a cache write and a
cache read, R is the number of calls to come, and P is the chance that the cache is alive.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from infold.memo import lazy

_FETCH_CALL_TOKENS = 60
# A rewrite serves any number of edits, so one that only just pays is better put off until more can share it. It is
# made once waiting has cost this many times its price, as one buys skis after renting them for long enough.
PATIENCE = 1.4
PATIENCE_WITH_BUDGET = 0.9  # Who sets a context budget has asked for a small context.
_UPSET = 2000  # Added to that price. It keeps short conversations, with little to gain, from being edited at all.
_FAR = 0.8
_BANDS = ((100_000, "over 100k"), (10_000, "10k-100k"), (1000, "1k-10k"), (0, "under 1k"))


@dataclass(frozen=True)
class Terms:
    write: float
    read: float
    output: float
    remaining: float  # R, this call included.
    alive: float  # P.

    @lazy
    def life(self) -> float:
        """What one token costs from now on, if it has to be written."""
        return self.write + self.read * (self.remaining - 1)

    def gain(self, removed: float, rewritten: float, fetches: float = 0) -> float:
        return removed * self.life - self.alive * (self.write - self.read) * (rewritten + removed) - fetches

    def fetch(self, context: int, original: int) -> float:
        """One more call over the whole context, and the original back in it for good."""
        return context * self.read + _FETCH_CALL_TOKENS * self.output + original * self.life


class Edit(Struct, frozen=True, gc=False):
    result: int  # Which result, counting from the first.
    item: int  # Where it stands in the history.
    removed: int
    fetches: float  # Their expected cost.
    waited: int  # For how many calls it could have been made already.


class Decision(NamedTuple):
    reason: str
    edits: Sequence[Edit] = ()
    is_far: bool = False  # No batch is close to due.
    gain: float = 0


def judge(
    edits: Sequence[Edit], lost: Callable[[int], int], terms: Terms, patience: float, needed: int = 0
) -> Decision:
    """The batch that gains most. Later edits ride the rewrite of the first, so a batch runs from some edit to the last.

    `lost(item)` is S + D: the cached tokens that cannot be read once that item changes. A batch that removes `needed`
    tokens, if that is not 0, is admitted at any price: the window is nearly full. With no `patience`, any gain will do.
    """
    if needed and sum(edit.removed for edit in edits) >= needed:
        return Decision("aged: the context nears the window", edits, gain=math.inf)
    removed = fetches = forgone = 0.0
    best, best_due, start, is_far = float("-inf"), 0.0, None, patience > 0
    losses = [lost(edit.item) for edit in edits]
    for at in reversed(range(len(edits))):
        edit = edits[at]
        removed += edit.removed
        fetches += edit.fetches
        forgone += edit.waited * edit.removed * terms.read
        if at and losses[at - 1] == losses[at]:  # The edit before it rides free.
            continue
        rewritten = max(0.0, losses[at] - removed)
        gain = terms.gain(removed, rewritten, fetches)
        best = max(best, gain)
        price = terms.alive * (terms.write - terms.read) * (rewritten + _UPSET)
        is_far = is_far and forgone < _FAR * patience * price
        if gain > best_due and forgone >= patience * price:
            best_due, start = gain, at
    if start is not None:
        why = "it pays for its rewrite" if terms.alive >= 0.5 else "the cache is cold"
        return Decision(f"aged: {why}, gain {band(best_due)}", edits[start:], gain=best_due)
    why = "waiting for a larger batch, gain" if best > 0 else "loss"
    return Decision(f"kept: {why} {band(best)}", is_far=is_far and not needed)


def band(amount: float) -> str:
    """Reasons become labels, of which there must be few."""
    return next(name for least, name in _BANDS if abs(amount) >= least)


RUNGS = (4, 6, 9, 14, 20, 30, 45, 68, 100, 150, 225, 340, 500, 750, 1100)  # Each half as long again as the last.
_USUALLY_GOES_ON = 0.55  # The chance of reaching the next rung, before anything is known of this user.
_USUAL_WEIGHT = 6  # That guess counts as this many conversations.
_REMEMBERED = 500
_MOST_REMAINING = 100  # A client compacts its history sooner or later, which ends what an edit saves.


class Lengths(Struct, frozen=True):
    """How many of this user's conversations have reached each of `RUNGS`. Stored."""

    reached: tuple[float, ...] = (0,) * len(RUNGS)

    def with_one_at(self, calls: int) -> "Lengths":
        """`calls` is one of `RUNGS`."""
        fade = 0.5 if self.reached[0] >= _REMEMBERED else 1
        reached = [count * fade for count in self.reached]
        reached[RUNGS.index(calls)] += 1
        return Lengths(tuple(reached))

    @lru_cache(maxsize=64)  # noqa: B019
    def remaining(self, calls: int) -> float:
        """R, for a conversation that is making call number `calls`. The longer it has run, the longer it will."""
        expected, chance = 1.0, 1.0
        for (low, here), (high, there) in pairwise(zip(RUNGS, self.reached, strict=False)):
            if high > calls:
                share = (high - calls) / (high - low) if calls > low else 1
                goes_on = min(1, (there + _USUAL_WEIGHT * _USUALLY_GOES_ON) / (here + _USUAL_WEIGHT)) ** share
                expected += chance * (1 + goes_on) / 2 * (high - low) * share
                chance *= goes_on
        return min(expected + chance * calls / 2, _MOST_REMAINING)
