"""What a user's own pauses say about the cache: how long to keep it warm, and whether the long lifetime pays.

The evidence is the ledger itself, so it is there before either option is switched on.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable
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
_SHORT_CONVERSATION = 20  # Calls.
_SEEN_OFTEN = 8  # Pauses that make a habit,
_MOSTLY = 0.6  # and the share of all that they must be.

# Before there is evidence: so many imagined pauses, this share of which never end. The others have a heavy tail.
_PRIOR_PAUSES = 6
_PRIOR_NEVER: dict[Waits, float] = {"tool": 0.1, "user": 0.3, "first": 0.7}
_PRIOR_LENGTHS = 40  # Whether pauses end is one number and soon learned. How long they last is a curve, and takes more.
_PRIOR_TAIL = 0.8  # The share of pauses that outlast a time falls with this power of it.


def interval(lifetime: float) -> float:
    """Seconds from one use of a cache to its refresh."""
    return lifetime - min(_MARGIN, lifetime / 4)


def takes_breakpoints(wire: str, model: str) -> bool:
    return wire == "messages" and "claude" in model


def with_lifetime(row: Row, lifetime: float, lasted: float | None = None) -> Usage:
    """The usage that a request would have had with breakpoints of that lifetime, if its cache had `lasted` so long."""
    usage = row.usage or Usage()
    read = usage.read
    if row.idle is not None and row.idle <= (lasted or lifetime):
        read = max(read, row.shared)
    elif row.idle is not None and read >= row.shared / 2:  # A smaller hit is the head, which others keep cached.
        read = 0
    uncached = usage.input if usage.prompt > usage.input else 0
    plain = min(uncached, usage.prompt - read)
    written = usage.prompt - read - plain
    if lifetime >= LONG:
        return Usage(plain, read, write_long=written, output=usage.output)
    return Usage(plain, read, write=written, output=usage.output)


@dataclass(slots=True)
class _Balance:
    """What the long lifetime would have gained and lost, in price-weighted tokens."""

    gained: float = 0
    lost: float = 0
    time: float = 0
    conversations: int = 0

    def add(self, gain: float, now: float, is_first: bool) -> None:
        fade = 0.5 ** (max(0.0, now - self.time) / _HALF_LIFE)
        self.gained = self.gained * fade + max(0, gain)
        self.lost = self.lost * fade + max(0, -gain)
        self.time = now
        if is_first:
            self.conversations += 1


@dataclass(frozen=True, slots=True)
class _Waiting:
    """A conversation between two of its requests."""

    since: float
    waits: Waits
    agent: str  # That of its first request, since tools may join a conversation as it goes.
    calls: int
    lifetime: float


def _recent() -> deque[float]:
    return deque(maxlen=_REMEMBERED)


class Pauses:
    """A pause's length is in seconds. It is infinite if the conversation never came back."""

    def __init__(self) -> None:
        self._waiting: dict[str, _Waiting] = {}  # By conversation, the one quiet longest first.
        self._ended: defaultdict[Waits, deque[float]] = defaultdict(_recent)
        # Those of short conversations. They are told apart by cache lifetime too, as that marks another way of working.
        self._ended_early: defaultdict[tuple[Waits, float], deque[float]] = defaultdict(_recent)
        self._user = _Balance()
        self._agents: dict[str, _Balance] = {}  # The one used last comes last.

    def add(self, row: Row) -> None:
        """Takes rows in the order of time."""
        if row.usage is None or row.purpose == "keep-warm":
            return
        before = self._waiting.pop(row.conversation, None)
        if before is None:
            waiting = _Waiting(row.time, row.waits, row.agent, 1, row.lifetime)
        else:
            waiting = _Waiting(row.time, row.waits, before.agent, before.calls + 1, row.lifetime)
            pause = row.time - before.since
            if pause > interval(min(row.lifetime or SHORT, SHORT)):
                # Coming back with another prefix gains nothing from the cache, like not coming back.
                self._end(before, pause if row.shared else math.inf)
        self._waiting[row.conversation] = waiting
        self._give_up_on_the_quiet(row.time)
        if takes_breakpoints(row.wire, row.model):
            self._weigh_long_lifetime(row, waiting)

    def long_lifetime_pays(self, conversation: str, agent: str) -> bool:
        if conversation in self._waiting:
            agent = self._waiting[conversation].agent
        own = self._agents.get(agent)
        balance = own if own and own.conversations >= _KNOWN else self._user
        return balance.gained > _CLEARLY * balance.lost

    def patience(self, waits: Waits, prices: Prices, lifetime: float, now: float, at_stake: float = 1) -> int:
        """The number of refreshes with the greatest expected saving. Together they never cost more than a rewrite.

        `at_stake` is the share of the prompt that would have to be written again if the cache expired. Amounts here
        are per token of the prompt.
        """
        write = prices.write_long if lifetime >= LONG else prices.write
        gain = at_stake * (write - prices.read)
        step = interval(lifetime)
        lengths = _Lengths(self._ended[waits], waits, lifetime)
        running = sorted(now - each.since for each in self._waiting.values() if each.waits == waits)

        best_count, best_saving = 0, 0.0
        saving = 0.0
        still_paused = 1.0  # The chance that the pause lasts until this refresh.
        for count in range(1, int(gain / prices.read)):
            sent = count * step
            # A pause that is still running counts for as far as it has got.
            at_risk = lengths.outlasting(sent) + len(running) - bisect_right(running, sent + lifetime)
            rescued = lengths.ending_between(sent - step + lifetime, sent + lifetime)
            saving += still_paused * (gain * rescued / at_risk - prices.read)
            still_paused *= 1 - lengths.ending_between(sent, sent + step) / at_risk
            if saving > best_saving:
                best_count, best_saving = count, saving
        return best_count

    def short_conversations_return(self, waits: Waits, lifetime: float, longest: float) -> bool:
        """Whether most of their pauses that outlasted the cache were over by `longest`. No guess counts here."""
        outlasting = [pause for pause in self._ended_early[waits, lifetime] if pause > lifetime]
        in_time = sum(pause <= longest for pause in outlasting)
        return in_time >= _SEEN_OFTEN and in_time > _MOSTLY * len(outlasting)

    def _end(self, waiting: _Waiting, length: float) -> None:
        self._ended[waiting.waits].append(length)
        if waiting.calls <= _SHORT_CONVERSATION:
            self._ended_early[waiting.waits, waiting.lifetime].append(length)

    def _give_up_on_the_quiet(self, now: float) -> None:
        while True:
            conversation, quietest = next(iter(self._waiting.items()))
            if now - quietest.since <= _GIVEN_UP:
                return
            del self._waiting[conversation]
            self._end(quietest, math.inf)

    def _weigh_long_lifetime(self, row: Row, waiting: _Waiting) -> None:
        prices = weights(row.model)
        gain = cost(with_lifetime(row, SHORT), prices) - cost(with_lifetime(row, LONG), prices)
        own = self._agents.pop(waiting.agent, _Balance())
        self._agents[waiting.agent] = own
        for balance in self._user, own:
            balance.add(gain, row.time, is_first=waiting.calls == 1)
        if len(self._agents) > _REMEMBERED:
            del self._agents[next(iter(self._agents))]


class _Lengths:
    """How long pauses of one kind last: those that were seen, beside imagined ones. Answers are numbers of pauses."""

    def __init__(self, seen: Iterable[float], waits: Waits, lifetime: float) -> None:
        self._seen = sorted(seen)
        self._returned = bisect_left(self._seen, math.inf)
        self._never = len(self._seen) - self._returned + _PRIOR_PAUSES * _PRIOR_NEVER[waits]
        self._ending = len(self._seen) + _PRIOR_PAUSES - self._never
        self._shortest = interval(min(lifetime, SHORT))  # Anything shorter is not counted as a pause.

    def outlasting(self, seconds: float) -> float:
        seen = self._returned - bisect_right(self._seen, seconds)
        imagined = _PRIOR_LENGTHS * math.pow(self._shortest / seconds, _PRIOR_TAIL)
        share = (seen + imagined) / (self._returned + _PRIOR_LENGTHS)
        return self._never + self._ending * share

    def ending_between(self, earliest: float, latest: float) -> float:
        return self.outlasting(earliest) - self.outlasting(latest)
