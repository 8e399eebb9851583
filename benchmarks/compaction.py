"""How much of what the user said survives infold's compactor.

    python benchmarks/compaction.py FOLDER [--rounds 20] [--share 0.1] [--seeds 3] [--grow 0.1]

plants the built-in canaries in each `{"messages": [...]}` file of FOLDER. `Infold` is the compactor in the form that
compaction-conformance-kit takes, and `Unlabelled` first cuts that kit's labels from the input. run.py runs both.
"""

import argparse
import json
import re
from bisect import bisect_right
from pathlib import Path

from infold.compaction import conversation
from infold.compaction.fitting import compacted
from infold.measure.conformance import conform, script
from infold.measure.conformance.canaries import built_in


class Infold:
    """That kit budgets in characters and hands a compactor's output back as one turn of plain text."""

    name = "infold"

    def text_of(self, turn):
        return turn.text

    def compact(self, turns, round_num=1, budget_chars=4000):
        from compaction_kit import CompactedContext

        if round_num > 1:
            messages = [{"role": "user", "content": turn.text} for turn in turns]
        else:
            messages = [{"role": t.role, "content": self.text_of(t)} for t in turns if t.role in ("user", "assistant")]

        def within(tokens):
            return "\n".join(text for m in compacted(messages, tokens).messages for text in conversation.texts(m))

        budgets = range(budget_chars // 8, budget_chars // 2)
        tokens = budgets[bisect_right(budgets, budget_chars, key=lambda tokens: len(within(tokens))) - 1]
        return CompactedContext(text=within(tokens), compactor_name=self.name, round_num=round_num)


class Unlabelled(Infold):
    name = "infold, labels cut"

    def text_of(self, turn):
        return re.sub(r"^[A-Z ]+: ", "", turn.text)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--share", type=float, default=0.1, help="the budget, as a share of the planted conversation")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--grow", type=float, default=0, help="conversation added each round, as a share of the first")
    parser.add_argument("--compactor", default="infold")
    options = parser.parse_args()
    totals = dict.fromkeys(("runs", "clean_runs", "canaries", "lost", "stale", "faults"), 0)
    for path in sorted(options.folder.glob("*.json")):
        messages = json.loads(path.read_bytes())["messages"]
        for seed in range(options.seeds):
            size = conversation.size(script.plant(messages, built_in(seed), seed)[0])
            budget, grow = int(size * options.share), int(size * options.grow)
            report = conform(
                options.compactor, messages=messages, rounds=options.rounds, budget=budget, grow=grow, seed=seed
            )
            stale = sum("shown as current" in loss.why for loss in report.losses)
            counts = (1, not report.losses, len(built_in(seed)), len(report.losses), stale, len(report.faults))
            totals = {name: total + count for (name, total), count in zip(totals.items(), counts, strict=True)}
            if report.losses or report.faults:
                print(f"{path.name}, seed {seed}, budget {budget}: {len(report.losses)} lost", *report.faults[:1])
                for loss in report.losses[:4]:
                    print(f"  round {loss.round}: {loss.said} ({loss.why})")
    print(json.dumps(totals))


if __name__ == "__main__":
    main()
