"""The real engine in front of a modelled provider, on a clock that tests move by hand."""

import json
import time
from dataclasses import replace
from functools import cache

from infold import markers, settings
from infold.engine import Engine
from infold.measure.replay.cache import PromptCache
from infold.policy import ledger, pauses
from infold.policy.prices import weights
from infold.store import open_store
from infold.wire.formats import MESSAGES as WIRE
from infold.wire.model import Answer
from support import samples
from support.dialects import MESSAGES, Step

PROMPT = samples.source(20, seed=99)  # Long enough to be cached.


class Desk:
    def __init__(self, **flags):
        chosen = settings.load(**flags)
        self.now = time.time() - 10 * 86_400
        self.engine = Engine(chosen, open_store(chosen), clock=lambda: self.now)
        self.engine.tidy()
        self.start()

    def start(self):
        """Begins another conversation, with a cache of its own."""
        self.cache, self.last = PromptCache(), None

    def send(self, body, after=10, output=50):
        """Returns the ledger's row."""
        self.wait(after)
        self.last = self.engine.prepare(WIRE, json.dumps(body).encode())
        usage = replace(self.cache.bill(self.last.body, self.now, {}), output=output)
        row = self.engine.answered(self.last, Answer(200, usage, finished=True)).row
        assert not self.engine.faults.counts
        return row

    def wait(self, seconds):
        """Keeps the cache warm meanwhile, if that is on."""
        end, caching = self.now + seconds, self.engine.caching
        if self.last and caching.may_keep_warm(self.last.request, turn := self.last.plan.turn):
            while (due := turn.used + pauses.interval(turn.lifetime)) < end and (row := caching.claim(turn, due)):
                caching.refreshed(turn, row, Answer(200, self.cache.bill(self.last.body, due, {}), True), due)
        self.now = end

    def play(self, results, gaps=(), **more):
        """A conversation in which each call adds one result. Returns its rows."""
        self.start()
        gaps = [*gaps, *[10] * (len(results) + 1)]
        return [self.send(request(*results[:count], **more), gaps[count]) for count in range(len(results) + 1)]

    @property
    def rows(self):
        return list(self.engine.store.rows())

    @property
    def sent(self):
        return json.loads(self.last.body)


def request(*results, system=PROMPT, marks=True, **more):
    body = MESSAGES.request(*results, **more)
    body["system"][0]["text"] = system
    if not marks:
        del body["system"][0]["cache_control"], body["messages"][-1]["content"][-1]["cache_control"]
    return body


@cache
def _rows(seed):
    return samples.rows(800, seed)


def listing(seed):
    """A result whose view omits, from a call of its own."""
    return Step(_rows(seed), arguments={"command": f"./list.sh {seed}"})


def unfolding(step, **arguments):
    id = markers.id_of(step.result)
    return Step(f"{markers.unfolded(id, 'lines')}\n{step.result}", "unfold", {"id": id, **arguments})


def direct(results, gaps=(), **more):
    """What the provider bills for the same conversation without infold, in weighted tokens."""
    provider, now, total = PromptCache(), 0, 0
    for count, gap in zip(range(len(results) + 1), [*gaps, *[10] * (len(results) + 1)], strict=False):
        now += gap
        body = request(*results[:count], unfold=False, **more)
        usage = replace(provider.bill(json.dumps(body).encode(), now, {}), output=50)
        total += ledger.cost(usage, weights(body["model"]))
    return total
