"""Which cache may be refreshed, how often, by which replica, and how much has been spent on it."""

from collections.abc import Iterable

from msgspec import Struct

from infold.policy import models
from infold.policy.cache import LONG
from infold.policy.checkpoints import Limits
from infold.policy.ledger import Row, cost
from infold.policy.pauses import Pauses, interval
from infold.policy.prices import dollars, weights
from infold.wire import refresh
from infold.wire.model import Usage
from infold.wire.request import Request

_DAY = 86_400
STAKE_MEMORY = _DAY  # Seconds of a conversation's rows that its stake is worked out from.
_STAKE = 0.05
_HIT = 0.9  # The share of a prefix that a request reads if the cache was alive.
_USUAL_HEAD = 20_000  # Tokens of tools and system prompt, where a row does not say.
_USUAL_RECORD = 5000
# However short, a conversation may have one refresh. While it waits for a tool it has hardly ended, so it may have as
# many as bridge a quarter of an hour.
_FOR_A_TOOL = 3
_DEAR = 10e-6  # Dollars for an input token of a model with no known price: high, so that the cap still holds.


def can_refresh(request: Request) -> bool:
    """Whether the provider would renew this request's cache, and do nothing else."""
    model = models.of(request.model)
    if request.wire.provider == "anthropic":
        return model.vendor == "anthropic" and refresh.is_allowed(request)
    # OpenAI's models with a stated lifetime are those that take `prewarm`.
    return model.caching == "request-ends" and refresh.is_allowed(request)


class Stake:
    """What one conversation can afford to lose on refreshes. Nobody can tell its end from a pause.

    The refreshes that rescue nothing may add a twentieth to its bill. So a short conversation gets few, and a long
    one gets all that are likely to pay.
    """

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self._left = 0.0  # In price-weighted tokens.
        self._refreshes = 0  # Those that have rescued nothing, so far.
        self._in_this_pause: list[float] = []  # What each refresh since the last request has cost.
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> None:
        if row.usage is None:
            return
        price = cost(row.usage, weights(row.model))
        if row.purpose == "keep-warm":
            self.lose(1, price)
            self._in_this_pause.append(price)
            return
        self._left += _STAKE * price
        # A smaller hit is only the tools and system prompt, which other conversations keep cached.
        is_rescued = (row.idle or 0) > row.lifetime and row.usage.read >= _HIT * row.shared > 0
        if is_rescued:
            self._left += sum(self._in_this_pause)
            self._refreshes -= len(self._in_this_pause)
        self._in_this_pause = []

    def lose(self, refreshes: int, price: float) -> None:
        self._refreshes += refreshes
        self._left -= refreshes * price

    def affordable(self, last: Row) -> int:
        """How many more refreshes of the conversation's last request."""
        each = cost(expected(last.usage or Usage()), weights(last.model))
        paid_for = int(self._left // each) if each else 0
        granted = _FOR_A_TOOL if last.waits == "tool" and last.lifetime < LONG else 1
        return max(0, paid_for, granted - self._refreshes)


def share_at_stake(last: Row, limits: Limits) -> float:
    """The share of a prompt that an expiry would cost, where the next request may get a checkpoint.

    A cold cache is the cheapest moment for one, so what it would drop is not worth keeping warm.
    """
    prompt = last.usage.prompt if last.usage else 0
    is_mid_round = last.waits == "tool"
    if prompt < limits.due_from(is_mid_round, alive=0):
        return 1
    rewritten = _head(last, prompt)
    if prompt < limits.due_from(is_mid_round, alive=1):  # A warm cache would spare it the record and the recent steps.
        rewritten += int(limits.recent) + _USUAL_RECORD
    return min(1, rewritten / prompt)


def _head(last: Row, prompt: int) -> int:
    """What no checkpoint drops. The provider may count far more of it than infold can see in the request."""
    seen = sum(last.prefix.values()) or _USUAL_HEAD
    if not last.history:
        return seen
    return max(seen, prompt - sum(last.history.values()))


def refreshes_left(
    pauses: Pauses, stake: Stake, last: Row, lifetime: float, now: float, sent: int = 0, at_stake: float = 1
) -> int:
    """How many more refreshes the pause after `last` is worth, when it has had `sent`."""
    patience = pauses.patience(last.waits, weights(last.model), lifetime, now, at_stake)
    left = max(0, patience - sent)
    covered = patience * interval(lifetime) + lifetime
    if pauses.short_conversations_return(last.waits, last.lifetime, covered):  # Then it is hardly a bet.
        return left
    return min(left, stake.affordable(last))


class Warming(Struct):
    """The one record that all replicas share. Stored: only ever add fields with defaults."""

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
