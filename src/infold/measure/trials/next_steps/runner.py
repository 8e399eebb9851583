"""Asks the model at each point. Every step is kept as it arrives, so that none is paid for twice."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from infold.errors import InfoldError
from infold.live import Model, Refused
from infold.measure import money
from infold.measure.trials.budget import Budget, Halted
from infold.measure.trials.journal import Journal
from infold.measure.trials.meter import DENIALS, is_outage
from infold.measure.trials.next_steps import asking
from infold.measure.trials.next_steps.asking import Unfold
from infold.measure.trials.next_steps.points import Point
from infold.measure.trials.next_steps.steps import Step, ToolCall
from infold.measure.trials.runner import PAUSES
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
        self.stopped = ""
        self.is_broken = False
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

    def run(self, points: Sequence[Point], advance: Callable[[], None]) -> None:
        for point in points:
            try:
                asked = (point.full, 1), (point.full, 2), (point.folded, 1)
                self.outcomes.append(Outcome(point, *(self._step(point, *each) for each in asked)))
            except Halted as halted:
                self.stopped = str(halted)
            except Refused as refusal:
                is_retired_model = refusal.status == 404  # Other points may have been recorded on another.
                if is_outage(refusal.status) or (refusal.status in DENIALS and not is_retired_model):
                    self.stopped, self.is_broken = str(refusal), True
                else:
                    self.refusals.append(f"{point.source}, message {point.reply}: {refusal}")
            except InfoldError as error:
                self.stopped, self.is_broken = str(error), True
            if self.stopped:
                return
            advance()

    def _step(self, point: Point, request: Json, draw: int) -> Step:
        key = _key(point, request, draw)
        step = self._journal.get(key, Step)
        if step is None:
            step = self._ask(point, request)
            self._journal.put(key, step)
        return step

    def _ask(self, point: Point, request: Json) -> Step:
        try:
            return asking.next_step(Model.named(point.model), request, self._unfold, self._send)
        except Refused as refusal:
            is_infolds_doing = request is point.folded and refusal.status == 400
            if not is_infolds_doing:
                raise
            # The full history was accepted just before, so this counts against infold.
            return Step((ToolCall("(refused)", {"error": str(refusal)}),))

    def _send(self, model: Model, request: Json) -> Json:
        self.budget.allow_a_call()
        response = _patiently(model, request)
        self.budget.charge(model.name, asking.usage_in(model, response))
        return response


def _patiently(model: Model, request: Json) -> Json:
    for pause in PAUSES:
        try:
            return model.send(request)
        except Refused as refusal:
            if not is_outage(refusal.status):
                raise
        time.sleep(pause)
    return model.send(request)


def _key(point: Point, request: Json, draw: int) -> str:
    return digest(point.model, json.dumps(request), str(draw))
