"""All that a trial has cost, interrupted and set-aside runs included, against the user's cap."""

import threading

from infold.measure import money
from infold.measure.money import Amount
from infold.measure.trials.journal import Journal
from infold.policy.prices import PriceOf
from infold.wire.model import Answer


class OverBudget(Exception):
    """The budget allows no further call."""


class Budget:
    def __init__(self, journal: Journal, cap: float | None, price_of: PriceOf) -> None:
        self.cap = cap
        self.spent = journal.get("spent", float) or 0.0
        self.price_of = price_of
        self._journal = journal
        self._lock = threading.Lock()
        self._uncounted = ""  # Why `spent` is no longer the whole cost.

    def charge(self, model: str, answer: Answer) -> Amount:
        """What one answer cost. Its dollars are None unless every part of it has a price."""
        if answer.usage is None:
            self._uncounted = "the provider reports no usage"
            return Amount()
        calls = money.calls_of(answer.usage, model, answer.charges)
        amount = money.priced(calls, answer.rates, self.price_of)
        with self._lock:
            self.spent += amount.dollars or 0
            self._journal.put("spent", self.spent)
        for call in calls:
            if self.price_of(call.model) is None:
                self._uncounted = f"the price of {call.model!r} is not known, which the setting `prices` can mend"
                amount.dollars = None
        return amount

    def objection(self, expected: float = 0) -> str:
        """Why nothing more may be spent, or "" if it may."""
        if self.cap is None:
            return ""
        if self._uncounted:
            return f"--max-cost cannot be kept, since {self._uncounted}"
        if self.spent >= self.cap:
            return f"the cap of ${self.cap:g} is reached"
        if self.spent + expected > self.cap:
            return f"going on would pass the cap of ${self.cap:g}"
        return ""

    def allow_a_call(self) -> None:
        if objection := self.objection():
            raise OverBudget(objection)
