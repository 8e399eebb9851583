"""Runs past conversations through the real engine, on a scratch store and a model of the provider's cache.

    for outcome in replay(transcripts.read(paths), {"auto": Scenario()}):
        print(outcome.conversation, outcome.cost.weighted / outcome.direct.weighted)

Each scenario has one engine for all conversations, so that it learns from them in turn as a proxy would.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from infold import markers
from infold.engine import Engine
from infold.engine.events import Exchange
from infold.library import tool
from infold.measure.replay.cache import PromptCache
from infold.measure.replay.needs import hidden
from infold.measure.replay.script import WIRE, Client, Script, Step
from infold.measure.stats import Amount
from infold.policy import pauses
from infold.policy.prices import dollars
from infold.settings import Mode, Settings
from infold.store import open_store
from infold.transcripts import Conversation
from infold.wire.model import Answer, Result

BOUND_MODEL = "claude-opus-5-6"
FETCH_OUTPUT = 60  # Tokens that the model spends on calling unfold.
_BETWEEN = 25 * 3600  # Each conversation has a day to itself.


@dataclass(frozen=True, slots=True)
class Scenario:
    mode: Mode = "auto"  # Except in "lossless", the client has the unfold tool.
    keep_warm: bool = False
    manage_cache: bool = False
    model: str = ""  # In place of the recorded one, on both sides of the comparison.


SCENARIOS = {
    "lossless": Scenario("lossless"),
    "append": Scenario("append"),
    "auto": Scenario(),
    "keep-warm": Scenario(keep_warm=True),
    "manage-cache": Scenario(manage_cache=True),
    "bound": Scenario(model=BOUND_MODEL),
    "bound-keep-warm": Scenario(keep_warm=True, model=BOUND_MODEL),
    "bound-manage-cache": Scenario(manage_cache=True, model=BOUND_MODEL),
}


@dataclass(slots=True)
class Outcome:
    """One conversation in one scenario."""

    scenario: str
    conversation: str
    path: str
    model: str
    calls: int  # As recorded.
    direct: Amount  # The bill without infold.
    cost: Amount = field(default_factory=Amount)  # With infold: its fetches, rewrites and keep-warm calls included.
    ledger_baseline: Amount = field(default_factory=Amount)  # The ledger's own estimate of `direct`.
    fetches: int = 0
    keep_warm_calls: int = 0


def replay(
    conversations: Iterable[Conversation],
    scenarios: Mapping[str, Scenario],
    settings: Settings | None = None,
    folder: Path | None = None,
) -> Iterator[Outcome]:
    """`settings` gives whatever a scenario does not set. Its store is never touched: scratch ones go in `folder`."""
    with TemporaryDirectory(prefix="infold-replay-", dir=folder) as scratch, ExitStack() as stack:
        players = {
            name: stack.enter_context(closing(_Player(scenario, settings or Settings(), Path(scratch, str(number)))))
            for number, (name, scenario) in enumerate(scenarios.items())
        }
        for number, conversation in enumerate(conversations):
            script, direct = Script(conversation), dict[str, Amount]()
            for name, player in players.items() if script.steps else ():
                model = scenarios[name].model or script.model
                direct[model] = direct.get(model) or _direct(script, Client(script, str(number), model, False), model)
                outcome = Outcome(
                    name, conversation.id, str(conversation.path), model, len(script.steps), direct[model]
                )
                player.play(script, Client(script, str(number), model, scenarios[name].mode != "lossless"), outcome)
                yield outcome


def steps_of(script: Script, client: Client) -> Iterator[Step]:
    """Brings the client's history up to each call in turn."""
    done = 0
    for step in script.steps:
        for message in script.conversation.messages[done : step.index]:
            client.add(message["role"], message["content"])
        client.grow(step.unrecorded)
        done = step.index
        yield step


def _direct(script: Script, client: Client, model: str) -> Amount:
    cache, bill = PromptCache(), Amount()
    for step in steps_of(script, client):
        usage = cache.bill(client.request(), step.time, client.unrecorded)
        bill.add(replace(usage, output=step.output), model, dollars(model))
    return bill


class _Player:
    """One scenario's engine and clock."""

    def __init__(self, scenario: Scenario, settings: Settings, home: Path) -> None:
        own = Settings(home=home, mode=scenario.mode, keep_warm=scenario.keep_warm, manage_cache=scenario.manage_cache)
        kept = ("exclude_tools", "keep_warm_cap", "remaining_calls", "cache_alive")
        own = replace(own, **{name: getattr(settings, name) for name in kept})
        self._now = 0.0
        self._engine = Engine(own, open_store(own), clock=lambda: self._now)
        self._engine.observers.clear()  # A plug-in must not take a replay for traffic.

    def close(self) -> None:
        self._engine.store.close()

    def play(self, script: Script, client: Client, outcome: Outcome) -> None:
        cache, start, fetched, last = PromptCache(), self._now + _BETWEEN, set[str](), None
        for step in steps_of(script, client):
            if last:
                self._keep_warm(last, start + step.time, cache, client, outcome)
            self._now = start + step.time
            while True:
                last = self._engine.prepare(WIRE, client.request())
                assert last
                wanted = hidden(script.needs[step.index], last.plan.history.slots if last.plan else [], fetched)
                usage = cache.bill(last.body, self._now, client.unrecorded)
                usage = replace(usage, output=FETCH_OUTPUT if wanted else step.output)
                calls = any(block.kind == "call" for block in script.items[step.index].blocks)
                row = self._engine.answered(last, Answer(200, usage, True, awaits_tool=bool(wanted) or calls)).row
                outcome.cost.add(usage, outcome.model, prices := dollars(outcome.model))
                outcome.ledger_baseline.add((row and row.baseline) or usage, outcome.model, prices)
                if not wanted:
                    break
                outcome.fetches += 1
                fetched.update(result.id for result in wanted)
                add_fetch(client, wanted)
        if last:  # infold cannot know that the conversation is over.
            self._keep_warm(last, math.inf, cache, client, outcome)

    def _keep_warm(self, last: Exchange, until: float, cache: PromptCache, client: Client, outcome: Outcome) -> None:
        caching = self._engine.caching
        if not last.plan or not caching.may_keep_warm(last.request, turn := last.plan.turn):
            return
        while (due := turn.used + pauses.interval(turn.lifetime)) < until and (row := caching.claim(turn, due)):
            self._now, usage = due, cache.bill(last.body, due, client.unrecorded)
            outcome.cost.add(usage, outcome.model, dollars(outcome.model))
            outcome.keep_warm_calls += 1
            if not caching.refreshed(turn, row, Answer(200, usage, True), due):
                return


def add_fetch(client: Client, originals: list[Result]) -> None:
    """The model is taken to ask for each original whole, which costs the most."""
    ids = {f"unfold_{result.id}": result for result in originals}
    calls = [{"type": "tool_use", "id": id, "name": tool.NAME, "input": {"id": each.id}} for id, each in ids.items()]
    client.add("assistant", calls)
    pages = {id: f"{markers.unfolded(each.id, 'all lines')}\n{each.text}" for id, each in ids.items()}
    client.add("user", [{"type": "tool_result", "tool_use_id": id, "content": page} for id, page in pages.items()])
