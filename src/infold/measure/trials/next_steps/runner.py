"""Asks the model at each point. Every step is kept as it arrives, so that none is paid for twice."""

import json
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from infold.errors import InfoldError
from infold.live import Model, Refused
from infold.measure import money
from infold.measure.trials import halting
from infold.measure.trials.budget import Budget, OverBudget
from infold.measure.trials.halting import DENIALS, INTERRUPTION, Halt, is_outage
from infold.measure.trials.journal import Journal
from infold.measure.trials.next_steps import asking
from infold.measure.trials.next_steps.asking import Unfold
from infold.measure.trials.next_steps.points import Point
from infold.measure.trials.next_steps.steps import Step, ToolCall
from infold.wire.base import Json
from infold.wire.model import Charge, Usage, digest

_USUAL_OUTPUT = 500  # Tokens, for the estimate.


@dataclass(frozen=True)
class Outcome:
    point: Point
    full: Step
    full_again: Step
    folded: Step


class Runner:
    def __init__(self, journal: Journal, budget: Budget, unfold: Unfold) -> None:
        self.budget = budget
        self.outcomes: list[Outcome] = []
        self.refusals: list[str] = []  # Why the provider would not take a point, such as for its length.
        self.halt: Halt | None = None
        self._journal = journal
        self._unfold = unfold

    def pending(self, points: Sequence[Point]) -> list[Point]:
        """The step for the folded history is asked for last."""
        return [point for point in points if self._journal.get(_key(point, point.folded, 1), Step) is None]

    def estimate(self, points: Sequence[Point]) -> float | None:
        """In dollars, with no unfold and no help from the cache. None if a price is not known."""
        total = 0.0
        for point in points:
            for tokens in (point.full_tokens, point.full_tokens, point.folded_tokens):
                call = Charge("message", Usage(input=tokens, output=_USUAL_OUTPUT), point.model)
                dollars = money.priced([call], (), self.budget.price_of).dollars
                if dollars is None:
                    return None
                total += dollars
        return total

    def run(self, points: Sequence[Point], parallel: int, advance: Callable[[], None]) -> None:
        """After Ctrl+C it still waits for the calls under way, which are paid for."""
        with ThreadPoolExecutor(parallel) as workers:
            try:
                for outcome in workers.map(self._outcome, points):
                    if outcome:
                        self.outcomes.append(outcome)
                    advance()
            except KeyboardInterrupt:
                self.halt = INTERRUPTION

    def _outcome(self, point: Point) -> Outcome | None:
        try:
            asked = (point.full, 1), (point.full, 2), (point.folded, 1)
            return Outcome(point, *(self._step(point, *each) for each in asked))
        except OverBudget as error:
            self.halt = self.halt or Halt(str(error))
        except InfoldError as error:
            if _concerns_only_one_point(error):
                self.refusals.append(f"{point.source}, message {point.reply}: {error}")
            else:
                self.halt = self.halt or Halt(str(error), is_fault=True)
        return None

    def _step(self, point: Point, request: Json, draw: int) -> Step:
        key = _key(point, request, draw)
        step = self._journal.get(key, Step)
        if step is None:
            step = self._ask(point, request)
            self._journal.put(key, step)
        return step

    def _ask(self, point: Point, request: Json) -> Step:
        # The full history is sent twice, so the cache pays.
        sent = _with_a_breakpoint(request) if request is point.full else request
        try:
            return asking.next_step(Model.named(point.model), sent, self._unfold, self._send)
        except Refused as refusal:
            is_infolds_doing = request is point.folded and refusal.status == 400
            if not is_infolds_doing:
                raise
            # The full history was accepted just before, so this counts against infold.
            return Step((ToolCall("(refused)", {"error": str(refusal)}),))

    def _send(self, model: Model, request: Json) -> Json:
        if self.halt:
            raise InfoldError(self.halt.why)
        self.budget.allow_a_call()
        response = _patiently(model, request)
        self.budget.charge(model.name, asking.usage_in(model, response))
        return response


def _concerns_only_one_point(error: InfoldError) -> bool:
    if not isinstance(error, Refused):
        return False
    is_retired_model = error.status == 404  # Other points may have been recorded on another.
    return is_retired_model or not (is_outage(error.status) or error.status in DENIALS)


def _with_a_breakpoint(request: Json) -> Json:
    *earlier, last = request["messages"]
    *blocks, final = last["content"]
    marked = last | {"content": [*blocks, final | {"cache_control": {"type": "ephemeral"}}]}
    return request | {"messages": [*earlier, marked]}


def _patiently(model: Model, request: Json) -> Json:
    for pause in halting.PAUSES:
        try:
            return model.send(request)
        except Refused as refusal:
            if not is_outage(refusal.status):
                raise
        time.sleep(pause)
    return model.send(request)


def _key(point: Point, request: Json, draw: int) -> str:
    return digest(point.model, json.dumps(request), str(draw))
