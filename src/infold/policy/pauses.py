"""What a user's own pauses say about the cache: how long to keep it warm, and whether the long lifetime pays.

The evidence is the ledger itself, so it is there before either option is switched on.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from dataclasses import dataclass

from infold.policy.cache import LONG, SHORT
from infold.policy.ledger import Row, Waits, cost
from infold.policy.prices import Prices, weights
from infold.wire.model import Usage

MEMORY = 21 * 86_400  # Seconds of the ledger that are worth reading.
_HALF_LIFE = MEMORY / 3
_GIVEN_UP = 12 * 3600  # A conversation that is quiet for this long is over, as far as any cache goes.
_REMEMBERED = 400  # Pauses of each kind.
_MARGIN = 15  # Seconds before expiry at which a refresh is sent.
_CLEARLY = 1.25  # How far the long lifetime's gains must outweigh its costs, since they come in rare lumps.
_KNOWN = 3  # Conversations after which an agent is judged by its own pauses, and not by all of the user's.

# Before there is evidence: so many imagined pauses, this share of which never end. The others have a heavy tail.
_PRIOR_PAUSES = 6
_PRIOR_NEVER: dict[Waits, float] = {"tool": 0.1, "user": 0.3, "first": 0.7}
_PRIOR_LENGTHS = 40  # Whether pauses end is one number and soon learned. How long they last is a curve, and takes more.


def interval(lifetime: float) -> float:
    """Seconds from one use of a cache to its refresh."""
    return lifetime - min(_MARGIN, lifetime / 4)


def takes_breakpoints(wire: str, model: str) -> bool:
    return wire == "messages" and "claude" in model


def with_lifetime(row: Row, lifetime: float, lasted: float | None = None) -> Usage:
    """The usage that a request would have had with breakpoints of that lifetime, if its cache had `lasted` so long."""
    usage = row.usage or Usage()
    read = usage.read
    if row.idle is not None:
        read = max(read, row.shared) if row.idle <= (lasted or lifetime) else read * (read < row.shared / 2)
    plain = min(usage.input if usage.prompt > usage.input else 0, usage.prompt - read)
    written = usage.prompt - read - plain
    return Usage(plain, read, written * (lifetime < LONG), written * (lifetime >= LONG), usage.output)


@dataclass(slots=True)
class _Balance:
    """What the long lifetime would have gained and lost, in price-weighted tokens."""

    gained: float = 0
    lost: float = 0
    time: float = 0
    conversations: int = 0

    def add(self, gain: float, now: float, is_first: bool) -> None:
        fade = 0.5 ** (max(0.0, now - self.time) / _HALF_LIFE)
        self.gained, self.lost = self.gained * fade + max(0, gain), self.lost * fade + max(0, -gain)
        self.time, self.conversations = now, self.conversations + is_first


class Pauses:
    def __init__(self) -> None:
        self._waiting: dict[str, tuple[float, Waits, str]] = {}  # By conversation, the one quiet longest first.
        self._ended: defaultdict[Waits, deque[float]] = defaultdict(lambda: deque(maxlen=_REMEMBERED))
        self._user = _Balance()
        self._agents: dict[str, _Balance] = {}  # The one used last comes last.

    def add(self, row: Row) -> None:
        """Takes rows in the order of time."""
        if row.usage is None or row.purpose == "keep-warm":
            return
        if before := self._waiting.pop(row.conversation, None):
            since, waits, _ = before
            if (pause := row.time - since) > interval(min(row.lifetime or SHORT, SHORT)):
                # Coming back with another prefix gains nothing from the cache, like not coming back.
                self._ended[waits].append(pause if row.shared else math.inf)
        agent = before[2] if before else row.agent  # Tools may join a conversation as it goes.
        self._waiting[row.conversation] = row.time, row.waits, agent
        while row.time - self._waiting[oldest := next(iter(self._waiting))][0] > _GIVEN_UP:
            self._ended[self._waiting.pop(oldest)[1]].append(math.inf)
        if takes_breakpoints(row.wire, row.model):
            prices = weights(row.model)
            gain = cost(with_lifetime(row, SHORT), prices) - cost(with_lifetime(row, LONG), prices)
            self._agents[agent] = self._agents.pop(agent, _Balance())
            for balance in self._user, self._agents[agent]:
                balance.add(gain, row.time, before is None)
            if len(self._agents) > _REMEMBERED:
                del self._agents[next(iter(self._agents))]

    def long_lifetime_pays(self, conversation: str, agent: str) -> bool:
        own = self._agents.get(before[2] if (before := self._waiting.get(conversation)) else agent)
        balance = own if own and own.conversations >= _KNOWN else self._user
        return balance.gained > _CLEARLY * balance.lost

    def patience(self, waits: Waits, prices: Prices, lifetime: float, now: float) -> int:
        """The number of refreshes with the greatest expected saving. Together they never cost more than a rewrite."""
        gain = (prices.write_long if lifetime >= LONG else prices.write) - prices.read
        ended = sorted(self._ended[waits])
        running = sorted(now - since for since, kind, _ in self._waiting.values() if kind == waits)
        back, step = bisect_left(ended, math.inf), interval(lifetime)
        never = len(ended) - back + _PRIOR_PAUSES * _PRIOR_NEVER[waits]
        ending = len(ended) + _PRIOR_PAUSES - never

        def outlasting(seconds: float) -> float:
            imagined = _PRIOR_LENGTHS * math.pow(interval(min(lifetime, SHORT)) / seconds, 0.8)
            return never + ending * (back - bisect_right(ended, seconds) + imagined) / (back + _PRIOR_LENGTHS)

        best, patience, total, paused = 0.0, 0, 0.0, 1.0
        for count in range(1, int(gain / prices.read)):
            sent = count * step
            # A pause that is still running counts for as far as it has got.
            at_risk = outlasting(sent) + len(running) - bisect_right(running, sent + lifetime)
            rescued = outlasting(sent - step + lifetime) - outlasting(sent + lifetime)
            total += paused * (gain * rescued / at_risk - prices.read)
            paused *= 1 - (outlasting(sent) - outlasting(sent + step)) / at_risk
            if total > best:
                best, patience = total, count
        return patience
