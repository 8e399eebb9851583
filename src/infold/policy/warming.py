"""Who may refresh which cache, and how much has been spent on it. Every replica shares this one record."""

from msgspec import Struct

from infold.policy.ledger import cost
from infold.policy.prices import dollars, weights
from infold.wire.model import Usage

_DAY = 86_400
_DEAR = 10e-6  # Dollars for an input token of a model with no known price: high, so that the cap still holds.


class Warming(Struct):
    """Stored: only ever add fields with defaults."""

    leases: dict[str, tuple[float, float]] = {}  # By conversation: when its request was sent, and the lease's end.
    spent: dict[int, float] = {}  # Dollars in each of the last 24 hours.

    def claim(self, conversation: str, sent: float, until: float, price: float, cap: float, now: float) -> str:
        """Takes the lease and books the price. Otherwise says why not."""
        self.leases = {name: lease for name, lease in self.leases.items() if lease[1] > now}
        if conversation in self.leases and self.leases[conversation][0] >= sent:
            return "leased"
        self.spend(0, now)
        if sum(self.spent.values()) + price > cap:
            return "capped"
        self.leases[conversation] = sent, until
        self.spend(price, now)
        return ""

    def spend(self, price: float, now: float) -> None:
        self.spent = {hour: spent for hour, spent in self.spent.items() if (hour + 1) * 3600 > now - _DAY}
        self.spent[int(now // 3600)] = self.spent.get(int(now // 3600), 0) + price


def expected(usage: Usage) -> Usage:
    """The usage of refreshing a request that had this one."""
    return Usage(usage.input, usage.prompt - usage.input)


def price(usage: Usage, model: str) -> float:
    return cost(usage, prices) if (prices := dollars(model)) else cost(usage, weights(model)) * _DEAR
