"""Promise: the ledger may go negative.

A row holds the provider's own usage beside an estimate of the usage without infold, both as tokens by price tier, so
that they can be priced later. The estimate carries none of infold's costs: rewrites that it caused, fetches, the unfold
tool's definition and keep-warm calls. Their difference is therefore net.
"""

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from infold.policy import models
from infold.policy.cache import LONG, Rule, Turn, chance_alive, first_difference
from infold.policy.prices import Prices
from infold.wire.model import HUNG_UP, Charge, Usage

Cause = Literal["pause", "client", "model", "infold", "unknown"]
# What a conversation waits for after a reply. "first" is a user who has spoken only once, as in a script or a subagent.
Waits = Literal["tool", "user", "first"]

_HIT = 0.9  # A request that read this share of the one before it did not miss. Providers round prefixes down.
_SMALLEST_CACHED = 1024
_CALIBRATION_PRIOR = 5000
_NEARLY_FULL = 0.9
OVERFULL = (
    "nears the model's window without folding. The client is told only the folded size, so it may compact late, "
    "and may be unable to go on without infold. Compact it soon"
)


class Act(Struct, frozen=True, omit_defaults=True):
    """What infold decided for one result."""

    pin: str
    original: str
    tool: str
    folders: tuple[str, ...]
    before: int
    after: int
    omits: bool
    reason: str
    aged: bool = False

    @property
    def is_fold(self) -> bool:
        """What every report counts as a fold: a result that got a smaller view at first sight."""
        return self.after < self.before and not self.aged

    @property
    def is_ageing(self) -> bool:
        return self.after < self.before and self.aged


class Checkpointed(Struct, frozen=True, omit_defaults=True):
    """The checkpoint that a request went out with."""

    key: str  # Of the stored `Checkpoint`, which has the record's text.
    is_new: bool  # This request made it.
    items: int  # How many it replaces.
    before: int  # Their tokens as the client sent them, and those of the record. Both by our count.
    after: int
    thinking: int  # The provider's tokens of hidden thinking that are no longer sent.
    is_signed_over: bool  # Later thinking is bound to it, so the conversation cannot go on without infold.


class Miss(Struct, frozen=True):
    cause: Cause
    where: str
    tokens: int  # Cached before, and paid for again.


class Row(Struct, kw_only=True, omit_defaults=True):
    """One request. Stored: only ever add fields with defaults."""

    id: str
    time: float
    conversation: str
    project: str = ""
    agent: str = ""  # Names its tool list, which tells a subagent or a script from the agent that a person talks to.
    wire: str
    model: str
    purpose: Literal["request", "fetch", "keep-warm"] = "request"
    held_out: bool = False
    drawn: bool = False  # The first request of a conversation that could have been held out.
    options: tuple[str, ...] = ()  # Which of "keep-warm" and "manage-cache" were on.
    status: int
    finished: bool
    usage: Usage | None = None  # Measured. None if the provider did not say.
    baseline: Usage | None = None  # Estimated.
    tokens_before: int = 0
    tokens_after: int = 0
    idle: float | None = None  # Seconds since the conversation's previous request.
    lifetime: float = 0  # The cache lifetime that the client asked for; 0 if it asked for no caching.
    shared: int = 0  # Tokens of that request which this one repeats, and which a live cache would have held.
    waits: Waits = "user"
    refreshable: bool = False  # Whether the provider would take a keep-warm call for it.
    miss: Miss | None = None
    gate: str = ""  # The gate's decision, with its reason.
    acts: tuple[Act, ...] = ()
    removed: dict[str, int] = {}  # Tokens not sent, less those fetched back, by tool.
    fetched: tuple[str, ...] = ()  # The tool behind each original that the newest results unfold.
    checkpoint: Checkpointed | None = None
    warning: str = ""  # Such as that unfold was denied, or that signed history could not be sent as it was signed.
    charges: tuple[Charge, ...] = ()  # These three are as in `Answer`.
    rates: tuple[str, ...] = ()
    thinking: int = 0
    user: str = ""  # The end user's id, if the request carries one.
    client: str = ""  # The coding agent, if the prompt names one.
    prefix: dict[str, int] = {}  # The tokens that were sent, by piece and by kind (see `makeup`).
    history: dict[str, int] = {}
    used: tuple[str, ...] = ()  # The pieces that the model's last reply used.

    @property
    def refused(self) -> bool:
        """Refused by the provider, and so not billed. A client that hung up may still have been billed."""
        return self.usage is None and self.status >= 300 and self.status != HUNG_UP


@dataclass(frozen=True, slots=True)
class Facts:
    """What the estimate for one request rests on."""

    usage: Usage
    turn: Turn
    previous: Turn | None
    rule: Rule  # By the client's own cache settings.
    is_fetch: bool  # The model's last reply did nothing but unfold.
    is_managed: bool = False  # infold may have chosen the cache's lifetime.

    @property
    def edited(self) -> bool:
        """Whether infold changed history that had been sent."""
        return self.previous is not None and self.previous.epoch != self.turn.epoch


def cost(usage: Usage, prices: Prices) -> float:
    return (
        usage.input * prices.input
        + usage.read * prices.read
        + usage.write * prices.write
        + usage.write_long * prices.write_long
        + usage.output * prices.output
    )


def scale(turn: Turn) -> float:
    """The provider's tokens for each of ours."""
    ours, theirs = turn.counted
    return min(max((theirs + _CALIBRATION_PRIOR) / (ours + _CALIBRATION_PRIOR), 0.7), 1.6)


def calibrated(turn: Turn, previous: Turn, usage: Usage) -> tuple[int, int]:
    """Compares growth rather than totals, since a provider adds text of its own that we never see."""
    if previous.usage is None or (previous.head, previous.epoch) != (turn.head, turn.epoch):
        return previous.counted
    ours, theirs = turn.sent - previous.sent, usage.prompt - previous.usage.prompt
    # A reply's hidden reasoning also joins the prompt, so only steps that dwarf the reply are evidence.
    if ours < 10 * previous.usage.output or not ours / 2 < theirs < ours * 2:
        return previous.counted
    return previous.counted[0] + ours, previous.counted[1] + theirs


def removed_tokens(turn: Turn, at_scale: float) -> float:
    """How many more of the provider's tokens the request would have had without infold."""
    return at_scale * (turn.tokens - turn.sent - turn.own) + turn.unseen_dropped


def unseen_dropped(turn: Turn, previous: Turn, usage: Usage) -> int:
    """At a new checkpoint, the fall in the provider's count shows how much went, hidden thinking included."""
    is_new = turn.checkpoint and turn.checkpoint != previous.checkpoint
    if not is_new or previous.usage is None or not turn.extends(previous) or turn.calls > previous.calls + 1:
        return turn.unseen_dropped
    thought = max(0, turn.hidden_thinking - previous.hidden_thinking)
    by_our_count = previous.usage.prompt + thought + scale(turn) * (turn.sent - previous.sent)
    return max(0, round(previous.unseen_dropped + by_our_count - usage.prompt))


def baseline(facts: Facts) -> Usage:
    """The usage that the same step would have had without infold."""
    usage, turn, previous = facts.usage, facts.turn, facts.previous
    if facts.is_fetch:
        # Without infold the call before this one would have given this reply, and not the fetch.
        return Usage(output=usage.output - (previous.usage.output if previous and previous.usage else 0))
    prompt = max(0, usage.prompt + round(removed_tokens(turn, scale(turn))))
    model = models.of(turn.model)
    if model.vendor not in ("other", "unknown") and usage.prompt <= model.window:
        prompt = min(prompt, model.window)  # The client could not have sent more.
    if not facts.rule.caches and turn.lifetime:  # Every breakpoint was infold's.
        return Usage(input=prompt, output=usage.output)
    read = min(prompt, _baseline_read(facts))
    has_breakpoints = facts.rule.look_back is not None and facts.rule.stated
    writes = usage.write + usage.write_long > 0 or (has_breakpoints and usage.read > 0)
    plain = min(usage.input, prompt - read) if writes else prompt - read
    written = prompt - read - plain
    is_long = facts.rule.lifetime >= LONG if facts.rule.look_back else usage.write_long > usage.write
    if is_long:
        return Usage(input=plain, read=read, write_long=written, output=usage.output)
    return Usage(input=plain, read=read, write=written, output=usage.output)


def _baseline_read(facts: Facts) -> int:
    usage, turn, previous = facts.usage, facts.turn, facts.previous
    if previous is None or previous.usage is None:
        # With nothing to go by, removed text is priced as read, the cheapest tier, if anything was read at all.
        is_warm = turn.calls > 1 and usage.read > usage.prompt / 2
        return max(0, usage.read + round(removed_tokens(turn, scale(turn)))) if is_warm else usage.read
    removed = removed_tokens(previous, scale(turn))
    before = previous.usage.prompt
    # What counts is the lifetime that the client had asked for then, which it may have changed since.
    lifetime = facts.rule.lifetime if facts.is_managed else previous.lifetime or facts.rule.lifetime
    alive = chance_alive(facts.rule, lifetime, turn.time - (previous.paused or previous.used))
    if facts.edited:
        cached = _cached(previous.usage, facts.rule)
        if not cached or not turn.extends(previous):
            return usage.read
        return max(usage.read, round(alive * (cached + removed)))
    prolonged = previous.paused or previous.lifetime > lifetime
    if not alive and prolonged and turn.time - previous.used <= previous.lifetime:
        return 0  # It was infold that kept this prefix cached.
    # Removed text follows the head, which is all that a miss still reads; so a partial hit earns only its share.
    share = min(1.0, usage.read / before / _HIT) if usage.read > before / 2 else 0.0
    return max(0, usage.read + round(removed * share))


def _cached(usage: Usage, rule: Rule) -> int:
    """What a request left in the cache. Where breakpoints decide that, plain input stayed out."""
    if rule.look_back is None:
        return usage.prompt
    return usage.prompt - usage.input


def shared(facts: Facts) -> int:
    previous = facts.previous
    if not (previous and previous.usage and previous.usage.prompt >= _SMALLEST_CACHED and facts.turn.extends(previous)):
        return 0
    if facts.edited and chance_alive(facts.rule, previous.lifetime, facts.turn.time - previous.used) >= 0.5:
        return facts.usage.read  # This edit would have been made whatever the cache's lifetime.
    return min(previous.usage.prompt, facts.usage.prompt)


def overfull(row: Row) -> bool:
    """Whether the client's own history nears the window while the usage that it is told does not."""
    if row.usage is None or row.baseline is None:
        return False
    return row.usage.prompt < _NEARLY_FULL * models.of(row.model).window <= row.baseline.prompt


def miss(facts: Facts, tool_names: list[str]) -> Miss | None:
    """Why a request paid again for what the one before it had cached."""
    usage, previous = facts.usage, facts.previous
    if previous is None or previous.usage is None or not previous.lifetime:
        return None
    missed = missed_tokens(usage, previous.usage, facts.rule)
    return Miss(*_cause(facts, previous, tool_names), missed) if missed else None


def missed_tokens(usage: Usage, before: Usage, rule: Rule) -> int:
    """How many tokens that the request before had cached were paid for again. 0 for a hit."""
    cached = min(_cached(before, rule), usage.prompt)
    if cached < _SMALLEST_CACHED or usage.read >= _HIT * cached:
        return 0
    return cached - usage.read


def _cause(facts: Facts, previous: Turn, tool_names: list[str]) -> tuple[Cause, str]:
    turn = facts.turn
    idle = turn.time - previous.used
    pause: tuple[Cause, str] = "pause", f"{idle / 60:.0f} minutes"
    if turn.model != previous.model:
        return "model", f"{previous.model} to {turn.model}"
    if chance_alive(facts.rule, previous.lifetime, idle) < 0.5:
        return pause
    if turn.tools != previous.tools:
        at = first_difference(previous.tools, turn.tools)
        at = len(previous.tools) // 2 if at is None else at
        return "client", f"the tool {tool_names[at]}" if at < len(tool_names) else "a tool was removed"
    if turn.system != previous.system:
        timestamp = turn.system[1] == previous.system[1]
        return "client", "a timestamp or number in the system prompt" if timestamp else "the system prompt"
    if (at := first_difference(previous.marks, turn.marks)) is not None:
        return "client", f"an old message, number {at + 1}"
    if facts.edited:
        return "infold", "ageing" if turn.checkpoint == previous.checkpoint else "a checkpoint"
    return pause if idle > 60 and not facts.rule.stated else ("unknown", "the provider dropped it")
