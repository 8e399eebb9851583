"""What can be replayed, and what comes of it."""

from dataclasses import dataclass, field

from infold.measure.bill import Bill
from infold.measure.money import Amount
from infold.measure.replay.script import CacheUse
from infold.settings import Mode

BOUND_MODEL = "claude-opus-5-6"


@dataclass(frozen=True, slots=True)
class Scenario:
    mode: Mode = "auto"  # Except in "lossless", the client has the unfold tool.
    keep_warm: bool = False
    manage_cache: bool = False
    model: str = ""  # In place of the recorded ones, on both sides of the comparison.
    context_budget: int | None = None  # In place of the user's own.


SCENARIOS = {
    "lossless": Scenario("lossless"),
    "append": Scenario("append"),
    "auto": Scenario(),
    "checkpoint": Scenario("checkpoint"),
    "keep-warm": Scenario(keep_warm=True),
    "manage-cache": Scenario(manage_cache=True),
    "bound": Scenario(model=BOUND_MODEL),
    "bound-checkpoint": Scenario("checkpoint", model=BOUND_MODEL),
    "bound-keep-warm": Scenario(keep_warm=True, model=BOUND_MODEL),
    "bound-manage-cache": Scenario(manage_cache=True, model=BOUND_MODEL),
}


@dataclass(slots=True)
class Outcome:
    """One conversation in one scenario."""

    scenario: str
    conversation: str
    path: str
    model: str  # That of most of its calls.
    calls: int  # As recorded, without those that a fork copied.
    direct: Amount  # The bill without infold.
    cost: Amount = field(default_factory=Amount)  # With infold: its fetches, rewrites and keep-warm calls included.
    ledger_baseline: Amount = field(default_factory=Amount)  # The ledger's own estimate of `direct`.
    fetches: int = 0
    keep_warm_calls: int = 0
    checkpoints: int = 0
    client: str = ""
    unpriced_calls: int = 0  # Left out of the dollars.
    bill: Bill = field(default_factory=Bill)  # Where `direct` goes.
    cache_use: CacheUse = "some"
