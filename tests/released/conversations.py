"""Whole conversations, and how to send them through an engine. Add cases to `CASES`, but edit none."""

import json
from contextlib import closing
from dataclasses import dataclass, field, replace

from released import apis
from released.results import Result, json_rows, log, ran, read

from infold.engine import Engine
from infold.settings import Settings
from infold.store import open_store
from infold.wire.formats import WIRES
from infold.wire.model import Answer, Usage

START = 1_800_000_000
DAY = 86_400
AGAIN = "the same request again"


@dataclass(frozen=True)
class Call:
    time: float
    body: bytes


@dataclass(frozen=True)
class Case:
    name: str
    wire: str
    model: str
    steps: list  # Each is a result or AGAIN, which make a call; seconds to pause; or a dict of fields that change.
    settings: dict = field(default_factory=dict)
    offers_unfold: bool = True
    sets_breakpoints: bool = True
    thinks: bool = False

    @property
    def task(self):
        return f"Find the lost parcel of case {self.name}."

    def calls(self):
        case, now, results = self, START, {}
        calls = [Call(now, case.body(results))]
        for step in self.steps:
            if isinstance(step, Result):
                now += 10
                results[f"{self.name}_{len(results)}"] = step
                calls.append(Call(now, case.body(results)))
            elif step == AGAIN:
                calls.append(Call(now, case.body(results)))
            elif isinstance(step, dict):
                case = replace(case, **step)
            else:
                now += step
        return calls

    def body(self, results):
        return json.dumps(apis.SPELLINGS[self.wire](self, results)).encode()


def send(case, calls, **settings):
    """Starts an engine, and returns the bytes that it sends for each call."""
    chosen = Settings(**case.settings | settings)
    now, sent = calls[0].time, []
    with closing(open_store(chosen)) as store:
        engine = Engine(chosen, store, clock=lambda: now)
        for call in calls:
            now = call.time
            exchange = engine.prepare(WIRES[case.wire], call.body, apis.PATHS[case.wire])
            usage = Usage(input=3, read=len(exchange.body) // 4, output=40)
            engine.answered(exchange, Answer(200, usage, finished=True))
            sent.append(exchange.body)
    return sent


def _chores(first, count):
    return [ran(f"./chore {n}", ["ok"]) for n in range(first, first + count)]


def _reads(*names):
    return [read(name, functions=20) for name in names]


_FIRST_SIGHT = [log(), json_rows(), json_rows(12), read("rates"), ran("./greet", ["café \ud83d"])]
_REFERENCES = [read("rates"), *_chores(0, 1), read("rates"), log(), log()]
_AGEING = [*_reads("rates", "zones"), *_chores(0, 22), DAY, *_chores(22, 2)]
_TWO_BATCHES = [
    *_reads("rates", "zones"),
    *_chores(0, 22),
    *_reads("vans", "belts"),
    DAY,
    *_chores(22, 22),
    DAY,
    *_chores(44, 2),
]
_LONG_LIVED = {"remaining_calls": 30}


def _cases():
    for wire, model in apis.MODELS.items():
        yield Case(f"{wire}-first-sight", wire, model, _FIRST_SIGHT)
        yield Case(f"{wire}-references", wire, model, _REFERENCES)
        yield Case(f"{wire}-ageing", wire, model, _AGEING, _LONG_LIVED)
    claude = apis.MODELS["messages"]
    yield Case("anchors", "messages", claude, _TWO_BATCHES, _LONG_LIVED)
    # No later pin names this batch, so it is found only by the recipe of its key.
    resumed = [*_reads("rates", "zones"), *_chores(0, 22), DAY, AGAIN]
    yield Case("aged-with-no-new-result", "messages", claude, resumed, _LONG_LIVED)
    yield Case("managed-cache", "messages", claude, _FIRST_SIGHT, {"manage_cache": True}, sets_breakpoints=False)
    yield Case("no-unfold-tool", "messages", claude, [json_rows(40), read("rates"), read("rates")], offers_unfold=False)
    yield Case("unfold-tool-goes", "messages", claude, [json_rows(), {"offers_unfold": False}, *_chores(0, 2)])

    bound = {"model": "claude-opus-5-6", "thinks": True}
    yield Case("signed", "messages", steps=[*_REFERENCES, json_rows(), DAY, *_chores(1, 2)], **bound)
    aged_first = [*_AGEING, {"model": bound["model"]}, *_reads("vans", "vans"), log()]
    yield Case("aged-then-signed", "messages", claude, aged_first, _LONG_LIVED, thinks=True)


CASES = {case.name: case for case in _cases()}
