"""Which statements infold's compactor marks as superseded, and which it keeps when the user's words exceed the budget.

python benchmarks/ranking.py
"""

import random
import tomllib
from pathlib import Path
from statistics import mean

from infold.compaction import conversation, statements
from infold.compaction.fitting import compacted

SESSIONS, ROUNDS, SHARE = 100, 3, 0.6


def talk(said):
    return [{"role": role, "content": text} for each in said for role, text in (("user", each), ("assistant", "Done."))]


def marked(old, new):
    return statements.noted([old, "Thanks.", new])[0] != old


def session(cases, seed):
    """What is in sight after some rounds, with a budget of SHARE of the user's words."""
    pick = random.Random(seed)
    standing, revised, distinct = (
        pick.sample(cases["standing"], 8),
        *map(pick.choice, (cases["revised"], cases["distinct"])),
    )
    said = [*standing, *pick.sample(cases["passing"], 20), revised[0], distinct[0]]
    pick.shuffle(said)
    for first, second in (revised, distinct):
        said.insert(pick.randint(said.index(first) + 1, len(said)), second)
    messages, budget = talk(said), int(conversation.weight(" ".join(said)) * SHARE)
    for _ in range(ROUNDS):
        messages = compacted([*messages, *talk(["Go on."])], budget).messages
    shown = conversation.transcript(messages)
    return (
        mean(each in shown for each in standing),
        revised[1] in shown,
        revised[0] in shown and revised[1] not in shown,
        all(each in shown for each in distinct),
    )


def main():
    print("| Cases | Replaced, and marked | Standing, but marked | Rules and facts kept | Updates kept ", end="")
    print("| Stale without its update | Distinct pairs kept |\n" + "|---" * 7 + "|")
    for name, cases in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items():
        marks = [
            f"{sum(marked(*pair) for pair in cases[kind])} of {len(cases[kind])}" for kind in ("revised", "distinct")
        ]
        shares = [f"{mean(each):.0%}" for each in zip(*(session(cases, n) for n in range(SESSIONS)), strict=True)]
        print(f"| {' | '.join([name, *marks, *shares])} |")


if __name__ == "__main__":
    main()
