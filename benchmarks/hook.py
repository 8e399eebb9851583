"""How much less `infold wrap claude --via hook` saves than the proxy.

    python benchmarks/hook.py FOLDER

Replays each conversation in FOLDER by both routes, on `infold replay`'s model of the prompt cache and of fetches, and
prints each bill as a share of the bill without infold.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from infold import transcripts
from infold.engine import Engine
from infold.measure import replay
from infold.store import open_store


class ByHook(Engine):
    """Takes each view from the call that the plugin makes. Its pins stand in for the client's transcript."""

    def __init__(self, settings, *others, **more):
        super().__init__(settings, *others, **more)
        apart = replace(settings, home=settings.home / "hook")  # The hook sees no fetches, so it learns from none.
        self._alone = Engine(apart, open_store(apart))
        self.folding.fold = lambda text, context, shown=(): self._alone.fold_result(
            text, context.call, words=context.request
        )


def measure(conversations, scenario):
    outcomes = list(replay.replay(conversations, {"": scenario}))
    share = sum(each.cost.weighted for each in outcomes) / sum(each.direct.weighted for each in outcomes)
    return share, sum(each.fetches for each in outcomes) / sum(each.calls for each in outcomes)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    conversations = [each for each in transcripts.read([parser.parse_args().folder]) if len(each.messages) > 1]
    if not conversations:
        parser.error("the folder holds no conversation")
    conversations.sort(key=lambda each: each.began)
    print(f"{len(conversations)} conversations\n")
    print("| Model | Route | Bill | Calls that need a fetch | Share of the proxy's saving |\n|---|---|---|---|---|")
    for label, model in (("Bound thinking", replay.BOUND_MODEL), ("As recorded", "")):
        proxy = measure(conversations, replay.Scenario(model=model))
        with patch.object(replay, "Engine", ByHook):
            hook = measure(conversations, replay.Scenario("append", model=model))
        for route, (bill, fetches) in (("proxy", proxy), ("hook", hook)):
            kept = f"{(1 - bill) / (1 - proxy[0]):.0%}" if proxy[0] < 1 else "-"
            print(f"| {label} | {route} | {bill:.3f} | {fetches:.1%} | {kept} |", flush=True)


if __name__ == "__main__":
    main()
