"""Whether an arm succeeds as often as the baseline.

no worse    the whole interval of the difference lies above minus the margin
worse       it does not, and it lies wholly below 0
too few     neither
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from infold.measure.trials.intervals import Interval, success_bounds

Finding = Literal["no worse", "too few", "worse"]

_MOST_PAIRS = 1_000_000
_GRAVITY: tuple[Finding, ...] = ("no worse", "too few", "worse")


@dataclass(frozen=True)
class Verdict:
    finding: Finding
    difference: Interval | None = None  # The arm's share of successes, less the baseline's.
    more_pairs: int = 0  # How many more would settle it, if they went like those so far.

    def __str__(self) -> str:
        if self.finding == "no worse":
            return "no worse within the margin"
        if self.finding == "worse":
            return "worse"
        return f"too few runs, about {self.more_pairs} more needed"


def judge(arm: Sequence[bool], baseline: Sequence[bool], margin: float) -> Verdict:
    pairs = list(zip(arm, baseline, strict=True))
    if not pairs:
        return Verdict("too few", None, _pairs_needed(0, 0, 0, margin))
    gained = pairs.count((True, False))
    lost = pairs.count((False, True))
    low, high = success_bounds(gained, lost, len(pairs))
    difference = Interval((gained - lost) / len(pairs), low, high)
    finding = _finding(low, high, margin)
    if finding != "too few":
        return Verdict(finding, difference)
    needed = _pairs_needed(gained / len(pairs), lost / len(pairs), len(pairs), margin)
    return Verdict(finding, difference, needed - len(pairs))


def gravest(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=lambda verdict: (_GRAVITY.index(verdict.finding), verdict.more_pairs))


def _finding(low: float, high: float, margin: float) -> Finding:
    if low > -margin:
        return "no worse"
    if high < 0:
        return "worse"
    return "too few"


def _pairs_needed(gained_share: float, lost_share: float, so_far: int, margin: float) -> int:
    def is_settled(pairs: int) -> bool:
        low, high = success_bounds(gained_share * pairs, lost_share * pairs, pairs)
        return _finding(low, high, margin) != "too few"

    return bisect_left(range(_MOST_PAIRS), True, lo=so_far + 1, key=is_settled)
