"""How often the intervals of `infold eval` hold the truth, and how often each verdict comes, in simulated trials.

python benchmarks/intervals.py [TRIALS]
"""

import random
import sys
from collections import Counter
from functools import cache

from infold.measure.trials import intervals
from infold.measure.trials.verdict import judge

TASKS = 15
MARGIN = 0.1  # The default of `infold eval`.
COST_RATIO = 0.8


@cache
def judged(gained, lost, pairs):
    arm = [True] * gained + [False] * lost + [True] * (pairs - gained - lost)
    baseline = [False] * gained + [True] * (pairs - gained)
    return judge(arm, baseline, MARGIN)


def holds(interval, truth):
    return interval is None or interval.low is None or interval.low <= truth <= interval.high


def simulate(rng, repeats, chances, loss):
    """One trial. The arm solves each task less often by `loss`. Tasks differ in size by a factor of about e."""
    sizes = [rng.lognormvariate(0, 1) for _ in chances] * repeats
    baseline = [rng.random() < chance for chance in chances * repeats]
    arm = [rng.random() < chance - loss for chance in chances * repeats]
    their_costs = [size * rng.lognormvariate(0, 0.4) for size in sizes]
    our_costs = [COST_RATIO * size * rng.lognormvariate(0, 0.4) for size in sizes]

    outcomes = Counter(zip(arm, baseline, strict=True))
    verdict = judged(outcomes[True, False], outcomes[False, True], len(arm))
    success = sum(chances) / len(chances)
    per_solved = intervals.ratio_per_success(our_costs, arm, their_costs, baseline)
    return {
        "success": holds(verdict.difference, -loss),
        "cost": holds(intervals.ratio(our_costs, their_costs), COST_RATIO),
        "per solved": holds(per_solved, COST_RATIO * success / (success - loss)),
        verdict.finding: True,
    }


def main(trials=2000):
    rng = random.Random(0)
    columns = ("success", "cost", "per solved", "no worse", "too few", "worse")
    print("tasks   pairs  loss", *(f"{name:>10}" for name in columns))
    suites = {"easy": [0.99] * TASKS, "mixed": [0.35 + 0.6 * task / (TASKS - 1) for task in range(TASKS)]}
    for name, chances in suites.items():
        for repeats in (1, 3, 10):
            for loss in (0, MARGIN, 0.3):
                counts = Counter()
                for _ in range(trials):
                    counts.update(simulate(rng, repeats, chances, loss))
                shares = (f"{counts[column] / trials:>10.1%}" for column in columns)
                print(f"{name:<7}{repeats * TASKS:>6}{loss:>6.2f}", *shares, flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
