"""Plays scripts through one real engine for each scenario."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from infold.engine.events import Exchange
from infold.measure.money import calls_of, priced
from infold.measure.replay.cache import Prompt
from infold.measure.replay.client import Client, add_fetch, steps_of
from infold.measure.replay.direct import Direct, bill_directly, charges_of
from infold.measure.replay.provider import Provider
from infold.measure.replay.scenarios import Outcome, Scenario
from infold.measure.replay.scratch import ScratchEngine
from infold.measure.replay.script import WIRE, Forks, Script, Step
from infold.policy import pauses, prices
from infold.settings import Settings
from infold.transcripts import Conversation
from infold.wire.model import Answer, Result

FETCH_OUTPUT = 60  # Tokens that the model spends on calling unfold.
_KEPT_SETTINGS = ("exclude_tools", "keep_warm_cap", "remaining_calls", "cache_alive", "context_budget", "prices")


@dataclass(frozen=True, slots=True)
class Sent:
    """One request, as it reached the provider."""

    script: Script
    client: Client
    step: Step
    body: bytes
    prompt: Prompt
    wanted: list[Result]  # What the model must fetch before it can reply. A witness may add to it.


Witness = Callable[[Sent], None]


def replay(
    conversations: Iterable[Conversation],
    scenarios: Mapping[str, Scenario],
    settings: Settings | None = None,
    folder: Path | None = None,
    witness: Witness | None = None,
) -> Iterator[Outcome]:
    """`settings` gives whatever a scenario does not set. Its store is never touched: scratch ones go in `folder`.

    `witness` is shown every request but those that keep a cache warm.
    """
    settings = settings or Settings()
    price_of, forks = prices.chosen(settings.prices), Forks()
    with TemporaryDirectory(prefix="infold-replay-", dir=folder) as scratch, ExitStack() as stack:
        players = {
            name: stack.enter_context(closing(_Player(scenario, settings, Path(scratch, str(number)), witness)))
            for number, (name, scenario) in enumerate(scenarios.items())
        }
        for number, conversation in enumerate(conversations):
            script = Script(conversation)
            forks.mark_copies(script)
            if all(step.copied for step in script.steps):
                continue
            directs: dict[str, Direct] = {}  # By the scenario's model.
            for name, scenario in scenarios.items():
                if scenario.model not in directs:
                    client = Client(script, str(number), scenario.model, can_unfold=False)
                    directs[scenario.model] = bill_directly(script, client, price_of)
                direct = directs[scenario.model]
                client = Client(script, str(number), scenario.model, can_unfold=scenario.mode != "lossless")
                outcome = _blank_outcome(name, scenario, script, direct)
                players[name].play(_Run(script, client, Provider(script, direct.recording), outcome))
                yield outcome


def _blank_outcome(name: str, scenario: Scenario, script: Script, direct: Direct) -> Outcome:
    return Outcome(
        scenario=name,
        conversation=script.conversation.id,
        path=str(script.conversation.path),
        model=scenario.model or script.model,
        calls=sum(not step.copied for step in script.steps),
        direct=direct.cost,
        client=script.conversation.client,
        unpriced_calls=direct.unpriced_calls,
        bill=direct.bill,
        cache_use=script.cache_use,
    )


@dataclass(frozen=True, slots=True)
class _Run:
    """One conversation in one scenario."""

    script: Script
    client: Client
    provider: Provider
    outcome: Outcome


class _Player(ScratchEngine):
    """Plays one scenario."""

    def __init__(self, scenario: Scenario, settings: Settings, home: Path, witness: Witness | None) -> None:
        own = Settings(home=home, mode=scenario.mode, keep_warm=scenario.keep_warm, manage_cache=scenario.manage_cache)
        own = replace(own, **{name: getattr(settings, name) for name in _KEPT_SETTINGS})
        if scenario.context_budget:
            own = replace(own, context_budget=scenario.context_budget)
        super().__init__(own)
        self._price_of = prices.chosen(settings.prices)
        self._witness = witness

    def play(self, run: _Run) -> None:
        start, last = self.next_start(), None
        # A fork's copied calls are played for the state that they leave, but their cost is thrown away.
        unbilled = replace(run, outcome=Outcome("", "", "", "", 0, run.outcome.direct))
        for step in steps_of(run.script, run.client):
            if last:
                self._keep_warm(run, last, until=start + step.time)
            self.now = start + step.time
            if step.copied:
                self._call(unbilled, step)
            else:
                last = self._call(run, step)
        if last:  # infold cannot know that the conversation is over.
            self._keep_warm(run, last, until=math.inf)

    def _call(self, run: _Run, step: Step, after_fetch: bool = False) -> Exchange:
        """Makes one recorded call. If the model cannot see what it needs for its reply, it fetches that first."""
        exchange = self.engine.prepare(WIRE, run.client.request())
        assert exchange
        prompt = run.provider.see(exchange.body)
        usage = run.provider.charge(prompt, self.now, None if after_fetch else step)
        wanted = [] if after_fetch else run.script.needs.unmet(step.index, prompt.request.items)
        if self._witness:
            self._witness(Sent(run.script, run.client, step, exchange.body, prompt, wanted))
        answer = Answer(200, replace(usage, output=FETCH_OUTPUT), True, awaits_tool=True, rates=step.billing.rates)
        if not wanted:
            answer.usage = replace(usage, output=step.output)
            answer.awaits_tool = any(block.kind == "call" for block in run.script.items[step.index].blocks)
            answer.thinking = step.thinking
            answer.charges = charges_of(step, run.client.model)
        self._book(run, exchange, answer)
        if not wanted:
            return exchange
        run.outcome.fetches += 1
        add_fetch(run.client, wanted)
        return self._call(run, step, after_fetch=True)

    def _book(self, run: _Run, exchange: Exchange, answer: Answer) -> None:
        assert answer.usage
        model, outcome = run.client.model, run.outcome
        calls = calls_of(answer.usage, model, answer.charges)
        row = self.engine.answered(exchange, answer).row
        estimated = calls_of(row.baseline, model, calls) if row and row.baseline else calls
        if row and row.checkpoint and row.checkpoint.is_new:
            outcome.checkpoints += 1
        outcome.cost.include(priced(calls, answer.rates, self._price_of))
        outcome.ledger_baseline.include(priced(estimated, answer.rates, self._price_of))

    def _keep_warm(self, run: _Run, last: Exchange, until: float) -> None:
        caching = self.engine.caching
        if not last.plan or not caching.may_keep_warm(last.request, last.plan.turn):
            return
        turn = last.plan.turn
        while True:
            due = turn.used + pauses.interval(turn.lifetime)
            row = caching.claim(turn, due) if due < until else None
            if row is None:
                return
            self.now = due
            usage = run.provider.charge(run.provider.see(last.body), due)
            run.outcome.cost.include(priced(calls_of(usage, last.request.model), (), self._price_of))
            run.outcome.keep_warm_calls += 1
            if not caching.refreshed(turn, row, Answer(200, usage, True), due):
                return
