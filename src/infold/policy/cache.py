"""The provider's prompt cache: whether a prefix is still in it, and how much of it an edit would rewrite.

| Cache | A hit lands | Lifetime |
|---|---|---|
| Anthropic | where an earlier request had a breakpoint, at most 20 blocks before one of today's | stated |
| OpenAI, gpt-5.6 on | where an earlier request ended | stated |
| Older OpenAI, Gemini, others | at the end of any shared prefix | unstated, so it decays as usage has shown |

Unknown always means alive, since that is the guess that never causes a rewrite.
"""

from array import array
from dataclasses import dataclass, replace
from typing import Literal

from msgspec import Struct

from infold.policy import models
from infold.wire.model import Usage
from infold.wire.request import Request

Ending = Literal["unheard", "cut", "finished"]  # What is known of a request's answer.

SHORT, LONG = 300, 3600
LOOK_BACK = 20
_GRACE = 2  # Seconds. The provider's clock for a request starts a little after ours.
_BRIEF = 90  # Seconds. No provider is known to drop a prefix sooner, so a miss by then says nothing of lifetimes.
_PRIOR_PAUSES = 2
_PRIOR_HITS = 20
_PAUSES_KEPT, _MODELS_KEPT = 100, 20
_DAY, _USUAL_OF_A_DAY = 86_400, 1800  # OpenAI's "24h" is a maximum, not a promise. Half an hour is typical.


@dataclass(frozen=True, slots=True)
class Rule:
    lifetime: float  # Seconds. If not `stated`, the time for which the cache is sure to last.
    stated: bool
    any_prefix: bool = False
    look_back: int | None = None
    caches: bool = True  # False for a request to Anthropic with no breakpoint.
    seen: tuple[tuple[float, bool], ...] = ()  # Where not `stated`: past pauses, and whether the cache outlived each.


class Survival(Struct):
    """What usage has shown of lifetimes that are not stated. Stored: only ever add fields with defaults."""

    seen: dict[str, tuple[tuple[float, bool], ...]] = {}

    def add(self, rule: Rule, model: str, idle: float, hit: bool) -> None:
        name = f"{model} {rule.lifetime:.0f}"
        self.seen[name] = (*self.seen.pop(name, ()), (idle, hit))[-_PAUSES_KEPT:]
        self.seen = dict(list(self.seen.items())[-_MODELS_KEPT:])

    def taught(self, rule: Rule, model: str) -> Rule:
        return replace(rule, seen=self.seen.get(f"{model} {rule.lifetime:.0f}", ()))


class Turn(Struct, kw_only=True, omit_defaults=True):
    """What the next request of a conversation needs to know of this one. Stored: only ever add fields with defaults."""

    key: str  # The messages as the client sent them.
    head: str  # What precedes them: model, tools and system prompt.
    tip: str = ""  # The last result, by which it is found after the client has changed an earlier message.
    conversation: str
    project: str = ""
    held_out: bool = False
    calls: int = 1  # How many the conversation has made, this one included.
    time: float  # When it was sent.
    used: float  # When the provider last read this prefix, for any request.
    paused: float = 0  # What `used` was before infold first refreshed it.
    lifetime: float  # As sent, which is not the client's own where infold manages the cache.
    epoch: str = ""  # Names the batch and the checkpoint in force, so it changes when infold edits sent history.
    items: int
    entries: tuple[tuple[int, float], ...] = ()  # The item count and time of recent requests, this one last.
    anchor: int | None = None  # How many items lie up to infold's own breakpoint.
    model: str
    system: tuple[str, str] = ("", "")  # Its digest, and its digest with the digits left out.
    tools: bytes = b""  # Two bytes of each tool's digest, and of each item's: enough to say where a change is.
    marks: bytes = b""
    tokens: int  # As the client sent it.
    sent: int
    own: int = 0  # Tokens that are there only because of infold: its tools, their calls and their results.
    usage: Usage | None = None
    counted: tuple[int, int] = (0, 0)  # Tokens added so far by our count and by the provider's, to calibrate ours.
    unseen_head: int = 0  # What the provider counts before the messages, beyond our count of the tools and the prompt.
    thinking: int = 0  # The tokens of thinking in its answer, where the provider says.
    thoughts: bytes = b""  # The tokens of hidden thinking in each reply so far, in two bytes each.
    spent: float = 0  # What the conversation has cost so far, and what infold has saved it, in input tokens' worth.
    saved: float = 0
    repeated: int = 0  # The tokens that it has sent again within the cache's lifetime, and those of them that missed.
    missed: int = 0
    signed: bool = False  # The conversation holds thinking that is bound to its history.
    checkpoint: str = ""  # The key of the one in force.
    record_size: int = 0  # Of the last record that was written for it, less any recent steps that it quotes.
    has_withdrawal: bool = False  # The provider has refused one.
    rest_until: int = 0  # Up to this call, the gate's last answer about ageing will do.
    gate: str = ""  # That answer.
    ending: Ending = "unheard"
    unseen_dropped: int = 0  # The provider's tokens that its checkpoint has dropped beyond our count: mostly thinking.

    @property
    def hidden_thinking(self) -> int:
        return sum(array("H", self.thoughts))

    def extends(self, earlier: "Turn") -> bool:
        """Whether the client left that request's prefix as it was."""
        return earlier.head == self.head and self.marks.startswith(earlier.marks)


@dataclass(frozen=True, slots=True)
class Cache:
    """The cache as one request finds it. Positions are counts of history items."""

    rule: Rule
    alive: float  # P: the chance that the previous request's prefix is still cached.
    cached: int  # How many items of that prefix this request still has.
    entries: tuple[int, ...] = ()  # Shorter prefixes on which a hit could land.
    head_survives: bool = True  # Whether tools and system prompt have an entry of their own.
    idle: float | None = None

    def kept(self, edited: int) -> int:
        """How many items are still read from the cache if the item at index `edited` changes."""
        return edited if self.rule.any_prefix else max((n for n in self.entries if n <= edited), default=0)


def rule_for(request: Request) -> Rule:
    model = models.of(request.model, request.wire.provider)
    asked = request.traits.ttl
    if model.caching == "breakpoints":
        marks = (item.ttl for item in reversed(request.items) if item.ttl)
        ttl = asked or next(marks, None)
        return Rule(ttl or model.lifetime, stated=ttl is not None, look_back=LOOK_BACK, caches=ttl is not None)
    if model.caching == "request-ends":
        return Rule(asked if asked and asked < _DAY else model.lifetime, stated=True)
    return Rule(min(asked, _USUAL_OF_A_DAY) if asked else model.lifetime, stated=False, any_prefix=True)


def chance_alive(rule: Rule, lifetime: float, idle: float) -> float:
    """A step at expiry where the lifetime is stated. Elsewhere it halves with every further lifetime.

    That guess gives way to what was seen after pauses of about this length, and to hits after longer ones.
    """
    if idle <= lifetime + _GRACE:
        prior = 1.0
    elif rule.stated or not lifetime:
        prior = 0.0
    else:
        prior = float(0.5 ** (idle / lifetime - 1))
    if not rule.seen or idle <= _BRIEF:
        return prior
    alike = [hit for pause, hit in rule.seen if pause >= idle / 1.5 and (hit or pause <= idle * 1.5)]
    return (sum(alike) + _PRIOR_PAUSES * prior) / (len(alike) + _PRIOR_PAUSES)


def miss_rate(turn: Turn) -> float:
    """How often this conversation has paid for its prefix again, although the cache should have been alive."""
    return turn.missed / (turn.repeated + _PRIOR_HITS * turn.sent + 1)


def outcome(turn: Turn, previous: Turn) -> tuple[float, bool] | None:
    """A pause and whether the cache outlived it, if nothing else can explain a miss and the provider reports hits."""
    idle = turn.time - previous.used
    if idle <= _BRIEF or not (turn.usage and previous.usage and previous.usage.read):
        return None
    if previous.epoch != turn.epoch or not turn.extends(previous):
        return None
    return (idle, turn.usage.read > previous.usage.prompt / 2) if turn.calls <= previous.calls + 1 else None


def state(request: Request, rule: Rule, turn: Turn, previous: Turn | None) -> Cache:
    head_survives = rule.look_back is None or bool(request.tools.ttl or request.system.ttl)
    if previous is None or turn.calls > previous.calls + 1:  # The last call went by unseen.
        replied = (index for index in reversed(range(turn.items)) if request.items[index].role == "assistant")
        return Cache(rule, 1.0, next(replied, 0), head_survives=head_survives)
    idle, lifetime = max(0.0, turn.time - previous.used), previous.lifetime or rule.lifetime
    changed = first_difference(previous.marks, turn.marks)
    cached = previous.items if changed is None else changed
    uncached = not rule.caches and previous.usage is not None and previous.usage.prompt == previous.usage.input
    alive = 0.0 if uncached or previous.head != turn.head else chance_alive(rule, lifetime, idle)
    reach = _reach(request, rule)
    entries = [items for items, time in previous.entries if turn.time - time <= lifetime and items >= reach]
    if previous.anchor is not None:
        entries.append(previous.anchor)
    return Cache(rule, alive, cached, tuple(n for n in entries if n <= cached), head_survives, idle)


def renews(turn: Turn, previous: Turn) -> bool:
    """Whether a request read the previous one's prefix, which keeps it cached for any fork that shares it."""
    same_prefix = previous.epoch == turn.epoch and turn.extends(previous)
    return same_prefix and previous.key != turn.key and turn.time - previous.used <= previous.lifetime


def first_difference(before: bytes, after: bytes) -> int | None:
    """The index of the first mark in `before` that `after` does not repeat."""
    if after.startswith(before):
        return None
    return next(at // 2 for at in range(len(before)) if before[at : at + 1] != after[at : at + 1])


def _reach(request: Request, rule: Rule) -> int:
    """The fewest items that a cache entry may end after, for the provider to find it from the request's end."""
    if rule.look_back is None:
        return 0
    blocks = 0
    for at in reversed(range(len(request.items))):
        blocks += len(request.items[at].blocks)
        if blocks >= rule.look_back:
            return at + 1
    return 0
