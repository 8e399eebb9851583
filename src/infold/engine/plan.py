"""What `decide` gives: the edits to one request, and the decisions that they rest on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from infold.engine.lineage import History, Slot
from infold.engine.snapshot import Snapshot
from infold.engine.way_back import WayBack
from infold.policy.ageing import Measured
from infold.policy.cache import Rule, Turn
from infold.store.records import Checkpoint, Decision, Seal
from infold.wire.edits import Edit
from infold.wire.request import Request


@dataclass(frozen=True, slots=True)
class Plan:
    snapshot: Snapshot
    history: History  # The snapshot's, with the pin that each result goes out by.
    turn: Turn
    way_back: WayBack
    edits: Sequence[Edit] = ()
    used: Mapping[str, Decision] = field(default_factory=dict)  # Every decision that it rests on, by key.
    decided: Sequence[Slot] = ()  # The results whose view was made for this request.
    checkpoint: Checkpoint | None = None  # The one in force.
    record_originals: Mapping[str, str] = field(default_factory=dict)  # By id. Only of a checkpoint that is new.
    seal: Seal | None = None
    gate: str = ""  # Why sent history was edited, or left alone.
    warning: str = ""  # What the user should know about this conversation.
    measured: Mapping[str, Measured] = field(default_factory=dict)

    @property
    def request(self) -> Request:
        return self.snapshot.request

    @property
    def previous(self) -> Turn | None:
        return self.snapshot.previous

    @property
    def rule(self) -> Rule:
        return self.snapshot.rule

    @property
    def words(self) -> str:
        return self.snapshot.words

    @property
    def offers_unfold(self) -> bool:
        return self.way_back.is_offered

    @property
    def makes_checkpoint(self) -> bool:
        """Whether this is the first request to carry its checkpoint, or a retry of one that got no answer."""
        if self.checkpoint is None or self.checkpoint.end != len(self.history.items):
            return False
        return self.previous is None or self.previous.checkpoint != self.checkpoint.key or not self.previous.usage
