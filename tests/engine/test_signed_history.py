"""Promise: signed history goes out as it was signed, whatever happens around it.

`support/histories/` plays seeded histories against the real engine, on Messages, Converse and Interactions. To cover a
new mode or switch, add a line to VARIANTS. For a longer search, set TEST_HISTORIES to a factor, such as 20.
"""

import os
from collections import Counter, defaultdict
from dataclasses import replace

import pytest
from support.histories import apis, client, events, search
from support.histories.search import SIGNING_APIS, Variant

EAGER = {"remaining_calls": 200}  # So that ageing pays in short conversations.
CHECKPOINTS = EAGER | {"mode": "checkpoint", "context_budget": 4000}
FULL = CHECKPOINTS | {"full": True, "context_budget": 8000}
MEDIA = FULL | {"serve_unfold": False, "max_image": client.MAX_IMAGE}
# A store fault does harm only together with other events, which a draw from all of them seldom brings.
AROUND_OUTAGES = (events.outage, events.retry_across_outage, events.restart, events.slow_call, events.fork)
WITH_MEDIA = (events.step, events.screenshot, events.screenshot, events.attachment)
WITH_DETOURS = (events.step, events.served_unfold, events.served_unfold, events.tool_search, events.screenshot)
WITH_CURT_REPLIES = (
    events.served_unfold,
    events.curt_unfold,
    events.curt_unfold,
    events.curt_answer,
    events.tool_search,
)
# Each of these takes away a name by which a hidden reply is known, or gives that name to another reply.
AROUND_NAMES = (events.compaction, events.drop_old_thinking, events.rewind, events.fork, events.interruption)
# Of the APIs here, infold hides calls only on Messages.
SERVED = Variant(FULL, steps=WITH_DETOURS, apis=(apis.Messages,), traits={"unfold": "absent"})
WHOLE_HISTORY_APIS = (*SIGNING_APIS, apis.Interactions)

VARIANTS = {
    "defaults": Variant(seeds=18),
    "eager ageing": Variant(EAGER, seeds=16),
    "no cache": Variant({"cache_alive": 0}, seeds=7),
    "managed cache": Variant(EAGER | {"manage_cache": True}, seeds=7),
    "append": Variant({"mode": "append"}, seeds=7),
    "lossless": Variant({"mode": "lossless"}, seeds=4),
    "store faults": Variant(seeds=18, disturbances=AROUND_OUTAGES),
    "store faults and fallbacks": Variant(
        EAGER, seeds=8, disturbances=(*AROUND_OUTAGES, events.fallback), apis=SIGNING_APIS
    ),
    "checkpoints": Variant(CHECKPOINTS, seeds=14, disturbances=(*events.DISTURBANCES, events.rejection)),
    "refused checkpoints": Variant(
        CHECKPOINTS, seeds=6, steps=(events.refused_checkpoint,), apis=WHOLE_HISTORY_APIS, traits={"unfold": "listed"}
    ),
    "checkpoints and store faults": Variant(CHECKPOINTS, seeds=7, disturbances=(*AROUND_OUTAGES, events.rejection)),
    "checkpoints and compactions": Variant(
        CHECKPOINTS, seeds=4, disturbances=(events.compaction, events.crash_after_answer), apis=(apis.Messages,)
    ),
    "media": Variant(MEDIA, seeds=10, steps=WITH_MEDIA),
    "served unfolds": replace(SERVED, seeds=10),
    "curt replies": replace(
        SERVED,
        settings={"serve_unfold": True, "defer_tools": True},
        seeds=8,
        steps=WITH_CURT_REPLIES,
        disturbances=(*AROUND_NAMES, events.crash_after_answer, events.outage, events.fallback),
        traits={"unfold": "absent", "has_many_tools": True},
    ),
    "deferred tools and a holdout": replace(
        SERVED,
        settings=FULL | {"holdout": 0.25},
        seeds=8,
        disturbances=(*events.DISTURBANCES, *(events.namesake,) * 4),
        traits={"unfold": "absent", "has_many_tools": True},
    ),
}
# What a variant's histories must come to, or they would not test it, and the APIs on which they must.
MUST_REACH = {
    "eager ageing": {"history changed": WHOLE_HISTORY_APIS},
    "checkpoints": {"checkpoints": WHOLE_HISTORY_APIS},
    "refused checkpoints": {"withdrawn": WHOLE_HISTORY_APIS},
    "media": {"attachment referred to": WHOLE_HISTORY_APIS, "image shrunk": SIGNING_APIS},
    "served unfolds": {"served": SERVED.apis},
    "curt replies": {"served": SERVED.apis, "searches": SERVED.apis},
    "deferred tools and a holdout": {"searches": SERVED.apis, "held out": SERVED.apis},
}
FACTOR = int(os.environ.get("TEST_HISTORIES", 1))


@pytest.mark.timeout(300 * FACTOR)
@pytest.mark.parametrize("name", VARIANTS)
def test_no_request_is_rejected_and_no_marker_dangles(name):
    variant, tallies = VARIANTS[name], defaultdict(Counter)
    for seed in range(variant.seeds * FACTOR):
        history = search.history(variant, seed)
        outcome = search.play(history)
        if outcome.fault:
            short = search.play(search.shortened(history, outcome.fault.kind))
            pytest.fail("\n".join([f"seed {seed}, on {history.api.name}: {short.fault}", *short.story]), pytrace=False)
        tallies[history.api] += outcome.tally

    # An engine that changed nothing would pass, as would a client whose own requests were refused.
    tally = sum(tallies.values(), Counter())
    assert tally["signed over views"] > tally["calls"] / 10, tally
    assert tally["refused directly"] < tally["calls"] / 10, tally
    for what, some_apis in MUST_REACH.get(name, {}).items():
        assert all(tallies[api][what] for api in some_apis), (what, tallies)
