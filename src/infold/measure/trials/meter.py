"""One run's model calls, as its provider sees them: what they cost, what they showed, and how they ended."""

import asyncio
import time
from dataclasses import dataclass, field

from infold.measure.money import Amount
from infold.measure.trials.budget import Budget, OverBudget
from infold.measure.trials.halting import DENIALS, is_outage
from infold.measure.trials.seen import Seen
from infold.measure.trials.tagging import Tagger
from infold.wire.base import Wire
from infold.wire.model import Answer, Usage
from infold.wire.request import read


@dataclass
class ModelCall:
    model: str
    has_tools: bool
    generates: bool  # False for a request that only warms a connection.
    began: float = field(default_factory=time.monotonic)
    heard_from: bool = False  # Whether the provider has begun to answer.
    status: int = 0
    usage: Usage | None = None
    broke_off: bool = False

    @property
    def met_outage(self) -> bool:
        return is_outage(self.status) or self.broke_off


class Meter:
    def __init__(self, budget: Budget) -> None:
        self.calls: list[ModelCall] = []
        self.seen = Seen()
        self.cost = Amount()
        self.is_priced = True
        self.unmetered = 0
        self.halted = asyncio.Event()
        self._budget = budget
        self._tagger = Tagger()

    def begin(self, wire: Wire, body: bytes, path: str) -> tuple[bytes, ModelCall]:
        """The body to send, and the call to report back on. Raises `OverBudget`."""
        try:
            self._budget.allow_a_call()
        except OverBudget:
            self.halted.set()
            raise
        request = read(wire, body, path)
        if request is None:
            call = ModelCall("", has_tools=False, generates=True)
        else:
            has_tools = bool(request.tools.blocks) or bool(request.traits.follows)
            has_tools |= any(block.kind == "tool" for item in request.items for block in item.blocks)
            call = ModelCall(request.model, has_tools, generates=request.fields.get("generate") is not False)
            self.seen.add(request)
            body = self._tagger.tagged(wire, body)
        self.calls.append(call)
        return body, call

    def end(self, call: ModelCall, answer: Answer) -> None:
        call.status, call.usage = answer.status, answer.usage
        if answer.usage:
            amount = self._budget.charge(call.model, answer)
            self.cost.include(amount)
            self.is_priced &= amount.dollars is not None
        elif answer.finished and call.generates:
            self._budget.charge(call.model, answer)
            self.unmetered += 1

    def denial(self) -> str:
        """Why the provider will not serve this run at all, or ""."""
        last = self._last_of_the_agent()
        if last and last.status in DENIALS:
            return f"the provider answered {last.status}"
        return ""

    def outage(self, timeout: float | None = None) -> str:
        """How the provider kept the agent from finishing, or "". `timeout` is the time limit, if that ran out.

        An error that the agent got past by trying again is no outage, unless time then ran out.
        """
        last = self._last_of_the_agent()
        if last is None:
            return ""
        if timeout and not last.heard_from and time.monotonic() - last.began > timeout / 2:
            return "the provider did not answer"
        for call in self.calls if timeout else [last]:
            if call.met_outage:
                return "the provider's answer broke off" if call.broke_off else f"the provider answered {call.status}"
        return ""

    def _last_of_the_agent(self) -> ModelCall | None:
        """Clients also make calls without tools, as for a title. The work does not depend on those."""
        own = [call for call in self.calls if call.has_tools and call.generates] or self.calls
        return own[-1] if own else None
