"""The starter suite: tasks on which a wrong view, or a forgetful checkpoint, would cost the agent its answer.

Each task is generated when it is set up. Its data differs from one repeat to the next, and is the same in every arm.
"""

import sys

from infold.measure.trials.starter import code, data, long, output
from infold.measure.trials.starter.scene import Recipe
from infold.measure.trials.suite import DEFAULT_TIMEOUT, Suite, Task

NAME = "starter"
RECIPES: dict[str, Recipe] = {recipe.name: recipe for module in (code, output, data, long) for recipe in module.RECIPES}

_SECONDS_FOR_A_TURN = 300


def suite() -> Suite:
    return Suite(NAME, tuple(map(_task, RECIPES.values())))


def _task(recipe: Recipe) -> Task:
    # -P keeps the agent's files off the import path.
    program = (sys.executable, "-P", "-m", __name__)
    return Task(
        name=recipe.name,
        prompts=recipe.prompts,
        setup=(*program, "setup", recipe.name),
        check=(*program, "check", recipe.name),
        timeout=max(DEFAULT_TIMEOUT, _SECONDS_FOR_A_TURN * len(recipe.prompts)),
    )
