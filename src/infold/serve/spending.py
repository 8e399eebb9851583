"""Dollar totals for /metrics, without the price catalogue until someone asks for them.

A call's price per token depends only on its model, its special rates and whether its prompt is past the model's
long-context limit. So the tokens of calls that agree in those are pooled, and each pool is priced at the next scrape.
"""

import threading
from collections import Counter
from dataclasses import dataclass, field, replace

from infold.measure.money import Tariff, calls_of
from infold.policy.ledger import Row
from infold.policy.prices import PriceOf, Prices, at_rates, weights
from infold.wire.model import Charge, Usage

# Requests name their own models. Without a limit, a proxy that nobody scrapes could fill its memory with names.
_MOST_POOLS = 1000
_LONGEST_NAME = 300


@dataclass(slots=True)
class Dollars:
    cost: float = 0
    baseline: float = 0
    unpriced_calls: int = 0


@dataclass(slots=True)
class _Pool:
    example: Charge  # Any one of its calls, since they all have the same prices.
    rates: tuple[str, ...]
    calls: int = 0
    measured: Counter[str] = field(default_factory=Counter)  # Tokens, by tier.
    estimated: Counter[str] = field(default_factory=Counter)


class Spending:
    """Safe to use from any thread."""

    def __init__(self) -> None:
        self._pools: dict[tuple[str, Prices], _Pool] = {}
        self._turned_away = 0
        self._so_far = Dollars()
        self._pooling = threading.Lock()
        self._pricing = threading.Lock()  # A lock of its own, so that no request waits for the catalogue.

    def add(self, row: Row) -> None:
        if row.usage is None or row.baseline is None:
            return
        with self._pooling:
            measured = calls_of(row.usage, row.model, row.charges)
            if len(self._pools) >= _MOST_POOLS or any(len(call.model) > _LONGEST_NAME for call in measured):
                self._turned_away += len(measured)
                return
            for call in measured:
                pool = self._pool_of(call, row.rates)
                pool.calls += 1
                pool.measured.update(_tiers(call.usage))
            for call in calls_of(row.baseline, row.model, row.charges):
                self._pool_of(call, row.rates).estimated.update(_tiers(call.usage))

    def dollars(self, price_of: PriceOf) -> Dollars:
        """The totals since the start."""
        with self._pricing:
            with self._pooling:
                pools, self._pools = self._pools, {}
                self._so_far.unpriced_calls += self._turned_away
                self._turned_away = 0
            for pool in pools.values():
                self._price(pool, price_of)
            return replace(self._so_far)

    def _pool_of(self, call: Charge, rates: tuple[str, ...]) -> _Pool:
        relative_prices = at_rates(weights(call.model), call.model, call.usage.prompt, rates)
        key = call.model, relative_prices
        if key not in self._pools:
            self._pools[key] = _Pool(call, rates)
        return self._pools[key]

    def _price(self, pool: _Pool, price_of: PriceOf) -> None:
        tariff = Tariff.of(pool.example, pool.rates, price_of)
        if tariff.prices is None:
            self._so_far.unpriced_calls += pool.calls
            return
        self._so_far.cost += tariff(Usage(**pool.measured)).dollars or 0
        self._so_far.baseline += tariff(Usage(**pool.estimated)).dollars or 0


def _tiers(usage: Usage) -> dict[str, int]:
    return {tier: getattr(usage, tier) for tier in Usage.__slots__}
