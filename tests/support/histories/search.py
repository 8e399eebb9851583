"""Makes a history from a seed, plays it, and shortens one that fails."""

import tempfile
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random

from infold import settings
from support.histories import apis, events
from support.histories.world import Fault, World
from support.signing import BOUND, UNBOUND

# The histories of a variant take turns on these. Only the first two check signatures over the history.
SIGNING_APIS = (apis.Messages, apis.Converse)
EVERY_API = (*SIGNING_APIS, apis.Interactions, apis.HeldInteractions, *SIGNING_APIS, apis.Messages)

_ONLY_ON_MESSAGES = (events.compaction, events.deferred_tool)
_IMPOSSIBLE = {
    apis.Messages: (),
    apis.Converse: _ONLY_ON_MESSAGES,
    apis.Interactions: (*_ONLY_ON_MESSAGES, events.tool_change),
    apis.HeldInteractions: (*_ONLY_ON_MESSAGES, events.tool_change),
}


@dataclass(frozen=True)
class Variant:
    """One way to run infold, and the histories to try it on."""

    settings: dict = field(default_factory=dict)
    seeds: int = 20
    length: int = 30  # Events in each history.
    disturbances: tuple = events.DISTURBANCES
    steps: tuple = ()  # What happens in place of plain steps.
    apis: tuple = EVERY_API
    traits: dict = field(default_factory=dict)  # Those of the first conversation that are not left to chance.


@dataclass(frozen=True)
class History:
    settings: dict
    api: type
    traits: dict  # Of its first conversation.
    events: list  # Each with the seed of its own chance.


@dataclass(frozen=True)
class Outcome:
    fault: Fault | None
    story: list
    tally: Counter


def history(variant, seed):
    """Each has only some kinds of event. If all had every kind, the common faults would hide the rare ones."""
    pick = Random(f"{variant.settings} {seed}")
    api = variant.apis[seed % len(variant.apis)]
    kinds = [kind for kind in variant.disturbances if kind not in _IMPOSSIBLE[api]]
    pick.shuffle(kinds)
    kinds = kinds[: pick.choice([2, 4, 7, len(kinds)])]
    unfold = ["listed", "listed", "listed", "absent"]
    if events.deferred_tool in kinds:
        unfold += ["deferred", "deferred", "dropped"]
    traits = {
        "task": seed,  # The opening words decide the draw for a holdout.
        "model": pick.choice([BOUND, BOUND, BOUND, UNBOUND]),
        "unfold": pick.choice(unfold),
        "breakpoints": pick.choice([0, 2, 2, 4]) if api.takes_breakpoints else 0,
        **variant.traits,
    }
    if traits["model"] == UNBOUND:
        kinds.append(events.switch_model)
    chosen = []
    for _ in range(variant.length):
        step = pick.choice(variant.steps) if variant.steps else events.step
        event = step if pick.random() < 0.45 else pick.choice(kinds)
        chosen.append((event, pick.getrandbits(32)))
    return History(variant.settings, api, traits, chosen)


def play(history):
    with (
        tempfile.TemporaryDirectory() as home,
        closing(World(settings.load(home=Path(home), **history.settings), history.api())) as world,
    ):
        try:
            _play(history, world)
        except Fault as fault:
            return Outcome(fault, world.story, world.tally)
        return Outcome(None, world.story, world.tally)


def _play(history, world):
    events.begin(world, Random(0), **history.traits)
    for event, seed in history.events:
        pick = Random(seed)
        if pick.random() < 0.25:
            events.recover(world)
        lands = pick.random() < 0.4
        if world.in_flight and (lands or all(each.busy for each in world.conversations)):
            events.land(world, pick)
        event(world, pick.choice([each for each in world.conversations if not each.busy]), pick)

    # In the end everything works, and each conversation must be able to go on, on the model that checks.
    events.recover(world)
    while world.in_flight:
        events.land(world, Random(0))
    for conversation in world.conversations:
        conversation.model = BOUND
        for replica in world.replicas:
            world.send(conversation, replica)


def shortened(history, kind):
    """Leaves out runs of events, from long runs to single ones, as long as the same kind of fault remains."""
    run = len(history.events) // 2
    while run:
        for start in reversed(range(0, len(history.events), run)):
            shorter = replace(history, events=history.events[:start] + history.events[start + run :])
            fault = play(shorter).fault
            if fault and fault.kind == kind:
                history = shorter
        run //= 2
    return history
