"""95% intervals for paired runs. Each takes two lists in which equal places belong to one task and repeat."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, pstdev

from infold.errors import InfoldError

CONFIDENCE = 0.95
FEWEST_PAIRS = 5  # For an interval of amounts, whose spread must be estimated from the runs themselves.
_TAIL = (1 - CONFIDENCE) / 2


@dataclass(frozen=True)
class Interval:
    """An estimate, and the bounds that the data allow if there is enough of it."""

    estimate: float
    low: float | None = None
    high: float | None = None


def require_library() -> None:
    """To be called before anything is spent."""
    from importlib.util import find_spec

    if find_spec("scipy") is None:
        raise InfoldError("a trial needs an extra; in infold's clone: pip install '.[eval]'")


def success_bounds(gained: float, lost: float, pairs: int) -> tuple[float, float]:
    """For the difference in success, from the pairs that only the arm, or only the baseline, solved.

    This is Tango's score interval (Statistics in Medicine 17, 1998), which also holds where no pair differs. On very
    few differing pairs it leaves out 0 too readily, so it does that only where the exact sign test agrees.
    """
    from scipy import optimize, special

    critical = NormalDist().inv_cdf(1 - _TAIL)
    estimate = (gained - lost) / pairs

    def bound(end: float) -> float:
        if estimate == end:
            return end

        def beyond(difference: float) -> float:
            return float(abs(_score(gained, lost, pairs, difference)) - critical)

        return float(optimize.brentq(beyond, estimate, end * (1 - 1e-12)))

    low, high = bound(-1.0), bound(1.0)
    fewer, differing = round(min(gained, lost)), round(gained + lost)
    if special.bdtr(fewer, differing, 0.5) > _TAIL:  # The binomial distribution's lower tail.
        return min(low, 0.0), max(high, 0.0)
    return low, high


def _score(gained: float, lost: float, pairs: int, difference: float) -> float:
    """How many standard errors the data lie from a supposed difference."""
    # The likeliest share of lost pairs, given that difference, is the root of a quadratic.
    a = 2 * pairs
    b = (2 * pairs - gained + lost) * difference - gained - lost
    c = -lost * difference * (1 - difference)
    lost_share = (math.sqrt(max(0.0, b * b - 4 * a * c)) - b) / (2 * a)
    variance = pairs * (2 * lost_share + difference * (1 - difference))
    if variance <= 0:
        return 0.0
    return (gained - lost - pairs * difference) / math.sqrt(variance)


def ratio(arm: Sequence[float], baseline: Sequence[float]) -> Interval | None:
    """Of the totals, as a bill adds up. None if either is 0."""
    return _ratio_of_totals([arm, baseline], lambda ours, theirs: ours / theirs)


def ratio_per_success(
    arm: Sequence[float], arm_solved: Sequence[bool], baseline: Sequence[float], baseline_solved: Sequence[bool]
) -> Interval | None:
    """Of the totals, each divided by the tasks that it solved. Failed runs are paid for too."""

    def compare(ours: float, we_solved: float, theirs: float, they_solved: float) -> float:
        return (ours / we_solved) / (theirs / they_solved)

    return _ratio_of_totals([arm, arm_solved, baseline, baseline_solved], compare)


def difference(arm: Sequence[float], baseline: Sequence[float]) -> Interval:
    """Of the means, by Student's t."""
    gaps = [ours - theirs for ours, theirs in zip(arm, baseline, strict=True)]
    estimate = fmean(gaps)
    if len(gaps) < FEWEST_PAIRS:
        return Interval(estimate)
    reach = _quantile(len(gaps)) * pstdev(gaps) / math.sqrt(len(gaps) - 1)
    return Interval(estimate, estimate - reach, estimate + reach)


def _ratio_of_totals(columns: list[Sequence[float]], compare: Callable[..., float]) -> Interval | None:
    """By the jackknife, on the ratio's logarithm."""
    totals = [math.fsum(column) for column in columns]
    if min(totals) <= 0:
        return None
    estimate = compare(*totals)
    pairs = list(zip(*columns, strict=True))
    without_each = [[total - value for total, value in zip(totals, pair, strict=True)] for pair in pairs]
    if len(pairs) < FEWEST_PAIRS or min(map(min, without_each)) <= 0:
        return Interval(estimate)
    logarithms = [math.log(compare(*rest)) for rest in without_each]
    error = pstdev(logarithms) * math.sqrt(len(pairs) - 1)
    # Where a few runs cost most, the pairs tell less than their number says. This is Kish's effective sample size.
    shares = [fmean(value / total for total, value in zip(totals, pair, strict=True)) for pair in pairs]
    effective_pairs = 1 / math.fsum(share**2 for share in shares)
    spread = math.exp(_quantile(max(2, effective_pairs)) * error)
    return Interval(estimate, estimate / spread, estimate * spread)


def _quantile(pairs: float) -> float:
    """Of Student's t. `scipy.stats` calls the same function, but takes half a second more to import."""
    from scipy import special

    return float(special.stdtrit(pairs - 1, 1 - _TAIL))
