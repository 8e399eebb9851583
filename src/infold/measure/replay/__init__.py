"""Runs past conversations through the real engine, on a scratch store and a model of the provider's cache.

    for outcome in replay(transcripts.read(paths), {"auto": Scenario()}):
        print(outcome.conversation, outcome.cost.weighted / outcome.direct.weighted)

Each scenario has one engine for all conversations, so that it learns from them in turn as a proxy would.
"""

from infold.measure.replay.client import add_fetch, steps_of
from infold.measure.replay.player import FETCH_OUTPUT, replay
from infold.measure.replay.scenarios import BOUND_MODEL, SCENARIOS, Outcome, Scenario

__all__ = ["BOUND_MODEL", "FETCH_OUTPUT", "SCENARIOS", "Outcome", "Scenario", "add_fetch", "replay", "steps_of"]
