"""Plans an ageing batch: the only way into history that has been sent."""

from dataclasses import dataclass, field

from infold.engine.folding import Folding
from infold.engine.lineage import History, Slot
from infold.folders.protocol import Folded
from infold.policy.cache import Cache, Turn
from infold.settings import Settings
from infold.store import Store
from infold.wire.request import Request


@dataclass(frozen=True, slots=True)
class Situation:
    request: Request
    history: History
    old: list[Slot]  # The results that were sent before, each with the pin now in force.
    turn: Turn
    previous: Turn | None
    cache: Cache
    may_omit: bool
    words: str


@dataclass(frozen=True, slots=True)
class Verdict:
    reason: str  # For the ledger.
    views: dict[Slot, Folded] = field(default_factory=dict)  # Empty: leave history alone.
    anchor: Slot | None = None  # Where infold's own breakpoint goes from now on, if a slot is free.


class Ageing:
    def __init__(self, settings: Settings, store: Store, folding: Folding) -> None:
        self._settings = settings

    def remaining_calls(self, turn: Turn) -> float:
        return self._settings.remaining_calls or 30

    def consider(self, situation: Situation) -> Verdict:
        return Verdict("")
