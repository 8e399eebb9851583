"""Plays the same conversations through infold or a peer, against replay's model of the provider."""

import asyncio
from dataclasses import dataclass, field, replace

from audit import Audit, reply_to
from proxies import started

from infold.measure import replay
from infold.measure.money import calls_of, priced
from infold.measure.replay.client import Client
from infold.measure.replay.direct import bill_directly, charges_of
from infold.measure.replay.player import Sent
from infold.measure.replay.provider import Provider
from infold.measure.replay.script import Forks, Script
from infold.policy.prices import dollars
from infold.settings import Settings


@dataclass
class Score:
    """One conversation through one contender. Costs are in input tokens."""

    calls: int
    direct: float
    cost: float
    requests: int = 0  # The calls, and those that fetch.
    fetches: int = 0
    lost: int = 0
    rejected: int = 0
    reasons: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Infold:
    """The real engine, as `infold replay` runs it: on a clock that has the recorded pauses."""

    mode: str
    keep_warm: bool = False
    budget: int | None = None
    witness = Audit

    @property
    def label(self):
        return f"{self.mode}-{self.budget or 'default'}-{'warm' if self.keep_warm else 'plain'}"

    def play(self, conversations, model):
        scenarios = {"": replay.Scenario(self.mode, self.keep_warm, model=model)}
        audit, scores = self.witness(), []
        for outcome in replay.replay(conversations, scenarios, Settings(context_budget=self.budget), witness=audit):
            costs = outcome.direct.weighted, outcome.cost.weighted
            scores.append(Score(outcome.calls, *costs, **audit.counts, reasons=dict(audit.reasons)))
        return scores


@dataclass(frozen=True)
class Peer:
    """A proxy in a process of its own, on the real clock."""

    name: str
    program: str = ""
    flags: tuple = ()

    @property
    def label(self):
        return "".join([self.name, *self.flags])

    def play(self, conversations, model):
        return asyncio.run(self._play(conversations, model))

    async def _play(self, conversations, model):
        forks, scores = Forks(), []
        # Preparing a long conversation takes seconds, in which a peer would close an idle connection unnoticed.
        async with started(self.name, self.program, self.flags, reuses_connections=False) as proxy:
            for number, conversation in enumerate(conversations):
                script = Script(conversation)
                forks.mark_copies(script)
                if not all(step.copied for step in script.steps):
                    scores.append(await _Conversation(script, str(number), model).through(proxy))
        return scores


class _Conversation:
    """Stands on both sides of a peer: as the client, and as the provider."""

    def __init__(self, script, name, model):
        self._script = script
        self._direct = bill_directly(script, Client(script, name, model, can_unfold=False), dollars)
        self._client = Client(script, name, model, can_unfold=False)
        self._provider = Provider(script, self._direct.recording)
        self._audit = Audit()
        self._cost = 0.0
        self._step, self._after_fetch, self._wanted = None, False, []

    async def through(self, proxy):
        proxy.model = self._answer
        for step in replay.steps_of(self._script, self._client):
            self._step, self._after_fetch = step, False
            await proxy.send(self._client.request())
            if self._wanted:  # What cannot be fetched is billed alike, as if the agent ran its command again.
                replay.add_fetch(self._client, self._wanted)
                self._after_fetch = True
                await proxy.send(self._client.request())
        calls = sum(not step.copied for step in self._script.steps)
        costs = self._direct.cost.weighted, self._cost
        return Score(calls, *costs, **self._audit.counts, reasons=dict(self._audit.reasons))

    def _answer(self, body):
        step, model = self._step, self._client.model
        prompt = self._provider.see(body)
        usage = self._provider.charge(prompt, step.time, None if self._after_fetch else step)
        self._wanted = [] if self._after_fetch else self._script.needs.unmet(step.index, prompt.request.items)
        if self._wanted:
            usage, charges = replace(usage, output=replay.FETCH_OUTPUT), ()
        else:
            usage, charges = replace(usage, output=step.output), charges_of(step, model)
        if not step.copied:
            self._cost += priced(calls_of(usage, model, charges), step.billing.rates, dollars).weighted
        sent = Sent(self._script, self._client, step, body, prompt, self._wanted)
        self._audit(sent)
        return _message(model, reply_to(sent), usage)


def _message(model, blocks, usage):
    """A peer may steer by the usage, so it is told what the cache did."""
    counts = {
        "input_tokens": usage.input,
        "cache_read_input_tokens": usage.read,
        "cache_creation_input_tokens": usage.write + usage.write_long,
        "output_tokens": usage.output,
    }
    stop = "tool_use" if any(block["type"] == "tool_use" for block in blocks) else "end_turn"
    return {"model": model, "content": blocks, "stop_reason": stop, "usage": counts}
