"""When a checkpoint is due, and whether it pays. Sizes are in the provider's tokens.

| Moment | Due from | With `--context-budget N` |
|---|---|---|
| A turn has ended | 100,000 | N |
| In the middle of a tool loop | 140,000 | N |
| Either, and the cache is cold | half of that | half of N |

A checkpoint that is due is made once the gate says that it pays. Near the window, or far past a budget that the user
has set, it is made at any price. It is never made if the record would exceed a third of what it drops.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from infold.policy.gate import Terms, band

NEARLY_FULL = 0.8  # Of the window.
FEEDBACK = ("history", "checkpoint")  # The tool and the kind of content under which checkpoints are in the feedback.

_TURN_END, _MID_ROUND = 100_000, 140_000
_RECENT = 10_000
_RECENT_SHARE = 1 / 12  # Of a budget.
_FAR_PAST = 1.5  # Times a budget.
_LARGEST_RECORD = 1 / 3
_COLD = 0.5  # The cache counts as cold below this chance of being alive.

# What a checkpoint is expected to cost in fetches: so many, each of about so many tokens.
_FETCHES, _FETCHED_TOKENS = 2.0, 3000
_CALLS_BETWEEN = 50
# One that pays is still put off, since a later one drops more for the same price. It is made once carrying what it
# would drop has cost this many times that price, or once the cache is to be rewritten anyway.
PATIENCE = 0.7
PATIENCE_WHILE_AGEING = 0.15  # The next batch of outlines would rewrite the cache too, and a checkpoint spares that.
_MANY_FETCHES, _MANY_SHARE = 3, 0.1
_FULLEST = 2

# A warm checkpoint is paid for at once, and the conversation may end before it has paid back. So it may stake what the
# conversation has saved so far, this share of what it has cost, and the saving of so many calls.
_STAKE_OF_COST, _SURE_CALLS = 0.01, 3


@dataclass(frozen=True, slots=True)
class Limits:
    turn_end: float
    mid_round: float
    urgent: float  # From here on, at any price.
    recent: float  # How much of the latest steps is kept as it was.

    def due_from(self, is_mid_round: bool, alive: float) -> float:
        warm_limit = self.mid_round if is_mid_round else self.turn_end
        return min(warm_limit / 2 if alive < _COLD else warm_limit, self.urgent)


@dataclass(frozen=True, slots=True)
class Sizes:
    context: float  # The whole request, with no new checkpoint.
    head: float  # Tools and system prompt.
    record: float
    recent: float
    waited: float  # For how many calls the tokens that it would remove could have gone already, on average.
    aged_away: float  # What outlines have already taken out of the history that it would drop.

    @property
    def after(self) -> float:
        return self.head + self.record + self.recent

    @property
    def dropped(self) -> float:
        return self.context - self.head - self.recent + self.aged_away


class Verdict(NamedTuple):
    reason: str
    is_due: bool = False
    gain: float = 0


def limits(budget: int | None, window: int, fullness: float) -> Limits:
    """`fullness` above 1 makes checkpoints rarer, and keeps more."""
    near_window = NEARLY_FULL * window
    if budget is None:
        return Limits(_TURN_END * fullness, _MID_ROUND * fullness, near_window, _RECENT * fullness)
    recent = min(_RECENT, _RECENT_SHARE * budget)
    return Limits(budget * fullness, budget * fullness, min(near_window, _FAR_PAST * budget), recent * fullness)


def are_many(fetches: int, replies: int) -> bool:
    """Whether the model has fetched so often since a checkpoint that the record cannot have been enough."""
    return fetches >= _MANY_FETCHES and fetches > _MANY_SHARE * replies


def fullness(detail: float, fetches: int, replies: int) -> float:
    """`detail` is the feedback's hint from this user's earlier checkpoints. The counts are since the latest one."""
    if are_many(fetches, replies):
        detail = 2 * detail
    return min(math.sqrt(detail), _FULLEST)


def stake(spent: float, saved: float) -> float:
    return max(0.0, saved) + _STAKE_OF_COST * spent


def judge(sizes: Sizes, terms: Terms, limits: Limits, stake: float, patience: float, is_guess: bool = False) -> Verdict:
    """`is_guess` says that the record has not been written, so that its size rules nothing out."""
    is_urgent = sizes.context >= limits.urgent
    if sizes.record > _LARGEST_RECORD * sizes.dropped and not (is_guess and is_urgent):
        return Verdict("no checkpoint: the record would be too large")
    if is_urgent:
        return Verdict("checkpoint: the context nears its limit", True, math.inf)
    until_next = replace(terms, remaining=min(terms.remaining, _CALLS_BETWEEN))  # Fetched text goes at the next one.
    fetches = _FETCHES * until_next.fetch(round(sizes.after), _FETCHED_TOKENS)
    removed, rewritten = sizes.context - sizes.after, sizes.record + sizes.recent
    gain = terms.gain(removed, rewritten, fetches)
    if gain <= 0:
        return Verdict(f"no checkpoint: loss {band(gain)}")
    price = terms.alive * (terms.write - terms.read) * rewritten + fetches
    if terms.alive >= _COLD and removed * sizes.waited * terms.read < patience * price:
        return Verdict(f"no checkpoint: waiting for more to drop, gain {band(gain)}")
    if replace(terms, remaining=_SURE_CALLS).gain(removed, rewritten) < -stake:
        return Verdict("no checkpoint: waiting until the conversation has saved its price")
    why = "the cache is cold" if terms.alive < _COLD else "it pays for its rewrite"
    return Verdict(f"checkpoint: {why}, gain {band(gain)}", True, gain)
