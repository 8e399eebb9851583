"""Verdicts on known counts, and how often each interval holds the truth. benchmarks/intervals.py simulates more."""

import random

import pytest

from infold.measure.trials import intervals
from infold.measure.trials.verdict import gravest, judge


def verdict(both=0, lost=0, gained=0, neither=0, margin=0.1):
    pairs = [(True, True)] * both + [(False, True)] * lost + [(True, False)] * gained + [(False, False)] * neither
    return judge([arm for arm, _ in pairs], [baseline for _, baseline in pairs], margin)


@pytest.mark.parametrize(
    ("counts", "said"),
    [
        ({}, "too few runs, about 35 more needed"),
        ({"both": 3}, "too few runs, about 32 more needed"),
        ({"lost": 3}, "too few runs, about 3 more needed"),
        ({"lost": 5}, "too few runs, about 1 more needed"),
        ({"lost": 6}, "worse"),
        ({"both": 34}, "too few runs, about 1 more needed"),
        ({"both": 35}, "no worse within the margin"),
        ({"gained": 6}, "no worse within the margin"),
        ({"both": 30, "lost": 12, "gained": 2}, "worse"),
        ({"both": 990, "lost": 10}, "no worse within the margin"),
    ],
)
def test_verdicts(counts, said):
    assert str(verdict(**counts)) == said


def test_as_many_more_runs_as_were_asked_for_settle_it():
    asked = verdict(both=8, lost=1, gained=1).more_pairs + 10
    times = -(-asked // 10)
    assert verdict(both=8 * times, lost=times, gained=times).finding == "no worse"
    assert verdict(both=8 * (times - 1), lost=times - 1, gained=times - 1).finding == "too few"


def test_the_gravest_arm_gives_the_overall_verdict():
    assert gravest([verdict(both=40), verdict(lost=9), verdict(both=2)]).finding == "worse"


def test_tangos_interval_has_its_published_value():
    """The approval ratings in Agresti's Categorical Data Analysis: 150 and 86 of 1,600 changed their answer."""
    assert intervals.success_bounds(86, 150, 1600) == pytest.approx((-0.059, -0.021), abs=0.0005)


@pytest.mark.parametrize(("gained", "lost"), [(0.05, 0.05), (0.02, 0.12), (0.2, 0.3)])
def test_the_success_interval_covers_at_its_rate(gained, lost):
    """Summed over every likely outcome of 30 pairs, so there is no sampling error."""
    from scipy import stats  # It is slow to load, and every worker reads this file.

    covered = 0.0
    for up in range(16):
        for down in range(min(20, 31 - up)):
            chance = stats.multinomial.pmf([up, down, 30 - up - down], 30, [gained, lost, 1 - gained - lost])
            if chance > 1e-5:
                low, high = intervals.success_bounds(up, down, 30)
                covered += chance * (low <= gained - lost <= high)
    assert covered > 0.945
    assert covered < 0.98 or gained + lost <= 0.15, "only few differing pairs excuse a wider interval"


def test_the_cost_interval_covers_at_its_rate_on_skewed_costs():
    rng, covered = random.Random(1), 0
    for _ in range(4000):
        sizes = [rng.lognormvariate(0, 1) for _ in range(36)]
        baseline = [size * rng.lognormvariate(0, 0.3) for size in sizes]
        arm = [0.8 * size * rng.lognormvariate(0, 0.3) for size in sizes]
        interval = intervals.ratio(arm, baseline)
        covered += interval.low <= 0.8 <= interval.high
    assert 0.93 < covered / 4000 < 0.97


def test_failed_runs_are_part_of_the_cost_of_a_solved_task():
    interval = intervals.ratio_per_success([1] * 6, [True, False] * 3, [2] * 6, [True] * 6)
    assert interval.estimate == 1
    assert intervals.ratio_per_success([1] * 6, [False] * 6, [2] * 6, [True] * 6) is None


def test_a_difference_is_students():
    from scipy import stats

    arm, baseline = [3, 0, 2, 5, 1, 1], [0, 0, 1, 1, 0, 2]
    ours, theirs = intervals.difference(arm, baseline), stats.ttest_rel(arm, baseline).confidence_interval()
    assert (ours.low, ours.high) == pytest.approx((theirs.low, theirs.high))
