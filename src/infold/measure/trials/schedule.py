"""The order of a trial's runs.

Every arm runs one task before any arm runs the next, so a change at the provider falls on all arms alike, and a trial
that is stopped early leaves whole pairs. The arms take turns to go first.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from infold.measure.trials.arms import Arm
from infold.measure.trials.suite import Task


@dataclass(frozen=True)
class Job:
    """A run that is planned."""

    task: Task
    arm: Arm
    repeat: int  # From 1.


def plan(tasks: Sequence[Task], arms: Sequence[Arm], repeats: int) -> list[Job]:
    jobs = []
    for repeat in range(1, repeats + 1):
        # Shuffled, so that an early stop does not always leave out the end of the suite.
        numbered = list(enumerate(tasks))
        random.Random(repeat).shuffle(numbered)
        for number, task in numbered:
            first = (number + repeat - 1) % len(arms)
            jobs += [Job(task, arm, repeat) for arm in (*arms[first:], *arms[:first])]
    return jobs
