"""Promise: signed history goes out as it was signed, whatever happens around it.

`support/histories/` plays seeded histories against the real engine. To cover a new mode or switch, add a line to
VARIANTS. For a longer search, set TEST_HISTORIES to a factor, such as 20.
"""

import os
from collections import Counter

import pytest
from support.histories import events, search
from support.histories.search import Variant

EAGER = {"remaining_calls": 200}  # So that ageing pays in short conversations.
CHECKPOINTS = EAGER | {"mode": "checkpoint", "context_budget": 4000}
FULL = CHECKPOINTS | {"full": True, "serve_unfold": True, "context_budget": 8000}
# A store fault does harm only together with other events, which a draw from all of them seldom brings.
AROUND_OUTAGES = (events.outage, events.retry_across_outage, events.restart, events.slow_call, events.fork)
# A rejection withdraws a checkpoint only if it meets that checkpoint's first request, so it takes many.
REJECTIONS = (events.rejection,) * 8

VARIANTS = {
    "defaults": Variant(seeds=25),
    "eager ageing": Variant(EAGER, seeds=20),
    "no cache": Variant({"cache_alive": 0}, seeds=8),
    "managed cache": Variant(EAGER | {"manage_cache": True}, seeds=8),
    "append": Variant({"mode": "append"}, seeds=8),
    "lossless": Variant({"mode": "lossless"}, seeds=4),
    "store faults": Variant(seeds=20, disturbances=AROUND_OUTAGES),
    "store faults and fallbacks": Variant(EAGER, seeds=10, disturbances=(*AROUND_OUTAGES, events.fallback)),
    "checkpoints": Variant(CHECKPOINTS, seeds=20, disturbances=(*events.DISTURBANCES, *REJECTIONS)),
    "checkpoints and store faults": Variant(CHECKPOINTS, seeds=8, disturbances=(*AROUND_OUTAGES, events.rejection)),
    "full": Variant(FULL, seeds=16, steps=(events.step, events.served_unfold, events.served_unfold, events.screenshot)),
}
FACTOR = int(os.environ.get("TEST_HISTORIES", 1))


@pytest.mark.timeout(300 * FACTOR)
@pytest.mark.parametrize("name", VARIANTS)
def test_no_request_is_rejected_and_no_marker_dangles(name):
    variant, tally = VARIANTS[name], Counter()
    for seed in range(variant.seeds * FACTOR):
        history = search.history(variant, seed)
        outcome = search.play(history)
        if outcome.fault:
            short = search.play(search.shortened(history, outcome.fault.kind))
            pytest.fail("\n".join([f"seed {seed}: {short.fault}", *short.story]), pytrace=False)
        tally += outcome.tally

    # An engine that changed nothing would pass, as would a client whose own requests were refused.
    assert tally["signed over views"] > tally["calls"] / 10, tally
    assert tally["refused directly"] < tally["calls"] / 10, tally
    if name == "eager ageing":
        assert tally["history changed"], tally
    if name == "checkpoints":
        assert tally["checkpoints"] >= variant.seeds and tally["withdrawn"], tally
    if name == "full":
        assert tally["served"] >= variant.seeds, tally
