"""Prices a request, and spells amounts. Every report prices and rounds through here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec import Struct

from infold.policy.ledger import Row, cost
from infold.policy.prices import PriceOf, Prices, at_rates, weights
from infold.wire.model import Charge, Usage
from infold.wire.usage import OWN_CALLS


@dataclass(slots=True)
class Amount:
    """In price-weighted tokens, where a token of plain input counts 1, and in dollars. None is unknown."""

    weighted: float | None = None
    dollars: float | None = None

    def add(self, usage: Usage, model: str, prices: Prices | None, sign: float = 1) -> None:
        self.weighted = (self.weighted or 0) + sign * cost(usage, weights(model))
        if prices:
            self.dollars = (self.dollars or 0) + sign * cost(usage, prices)

    def include(self, other: "Amount", share: float = 1) -> None:
        """What is unknown of the other adds nothing, and takes nothing away."""
        if other.weighted is not None:
            self.weighted = (self.weighted or 0) + share * other.weighted
        if other.dollars is not None:
            self.dollars = (self.dollars or 0) + share * other.dollars

    def __sub__(self, other: "Amount") -> "Amount":
        return Amount(
            None if self.weighted is None else self.weighted - (other.weighted or 0),
            None if self.dollars is None else self.dollars - (other.dollars or 0),
        )


class Tariff(Struct, frozen=True):
    """The prices that held for one model call."""

    model: str
    prices: Prices | None

    @classmethod
    def of(cls, call: Charge, rates: tuple[str, ...], price_of: PriceOf) -> "Tariff":
        listed = price_of(call.model)
        return cls(call.model, listed and at_rates(listed, call.model, call.usage.prompt, rates))

    def __call__(self, usage: Usage) -> Amount:
        dollars = cost(usage, self.prices) if self.prices else None
        return Amount(cost(usage, weights(self.model)), dollars)


def calls_of(usage: Usage, model: str, charges: Sequence[Charge] = ()) -> list[Charge]:
    """Every model call that a request is billed for, had its own first call the given usage. That call comes first.

    Later calls of the same model read the same prompt again, so they grow or shrink with it.
    """
    if not charges:
        return [Charge("message", usage, model)]
    named = [replace(charge, model=charge.model or model) for charge in charges]
    first = next((charge for charge in named if charge.kind in OWN_CALLS), named[0])
    growth = usage.prompt - first.usage.prompt if usage.prompt else 0
    calls = [replace(first, usage=usage)]
    for charge in named:
        if charge is not first:
            calls.append(replace(charge, usage=_grown(charge.usage, growth)) if charge.kind in OWN_CALLS else charge)
    return calls


def priced(calls: Sequence[Charge], rates: tuple[str, ...], price_of: PriceOf) -> Amount:
    amount = Amount()
    for call in calls:
        amount.include(Tariff.of(call, rates, price_of)(call.usage))
    return amount


class Receipt(Struct, frozen=True):
    """One row of the ledger, priced."""

    calls: list[Charge]
    tariffs: list[Tariff]  # One for each call.
    cost: Amount
    baseline: Amount

    @classmethod
    def of(cls, row: Row, price_of: PriceOf) -> "Receipt | None":
        """None if the provider reported no usage."""
        if row.usage is None or row.baseline is None:
            return None
        calls = calls_of(row.usage, row.model, row.charges)
        tariffs = [Tariff.of(call, row.rates, price_of) for call in calls]
        measured = Amount()
        for call, tariff in zip(calls, tariffs, strict=True):
            measured.include(tariff(call.usage))
        return cls(
            calls, tariffs, measured, priced(calls_of(row.baseline, row.model, row.charges), row.rates, price_of)
        )

    @property
    def has_price(self) -> bool:
        return all(tariff.prices for tariff in self.tariffs)


def _grown(usage: Usage, tokens: int) -> Usage:
    if usage.read >= usage.input:
        return replace(usage, read=max(0, usage.read + tokens))
    return replace(usage, input=max(0, usage.input + tokens))


def money(dollars: float | None) -> str:
    """To the cent, or to a hundredth of one below ten cents."""
    if dollars is None:
        return "unknown"
    sign = "-" if dollars < 0 else ""
    places = 4 if 0 < abs(dollars) < 0.1 else 2
    return f"{sign}${abs(dollars):,.{places}f}"


def percent(share: float | None) -> str:
    return "unknown" if share is None else f"{share:.1%}"


def spelled(amount: Amount) -> str:
    """In dollars, or in weighted tokens where no price is known."""
    if amount.dollars is None and amount.weighted is not None:
        return f"{round(amount.weighted):,} weighted tokens"
    return money(amount.dollars)
