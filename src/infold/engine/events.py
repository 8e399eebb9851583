"""The one way to watch requests. infold's own recorder, feedback and metrics use it too."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from infold.engine.plan import Plan
from infold.engine.snapshot import Expansion
from infold.memo import lazy
from infold.policy.ledger import Row
from infold.wire import jsontext
from infold.wire.model import Answer
from infold.wire.request import Request, read

Stage = Literal["received", "folded", "sent", "answered"]


@dataclass(frozen=True)
class Exchange:
    """One request on its way through. Its messages are copies, so nothing done to them changes what is sent."""

    request_id: str
    time: float
    request: Request
    body: bytes  # What is sent. Until "folded", what was received.
    plan: Plan | None = None  # From "folded" on, unless planning failed.
    answer: Answer | None = None  # From "answered" on.
    row: Row | None = None
    expansion: Expansion = field(default_factory=Expansion)  # What infold added to `request` before it was folded.

    @property
    def provider(self) -> str:
        return self.request.wire.provider

    @property
    def model(self) -> str:
        return self.request.model

    @lazy
    def original_messages(self) -> list[Any]:
        return [jsontext.loads(item.raw) for item in self.request.items]

    @lazy
    def folded_messages(self) -> list[Any]:
        sent = read(self.request.wire, self.body) or self.request
        return [jsontext.loads(item.raw) for item in sent.items]

    @property
    def tokens_before(self) -> int:
        return self.plan.turn.tokens if self.plan else 0

    @property
    def tokens_after(self) -> int:
        return self.plan.turn.sent if self.plan else 0

    @property
    def transforms(self) -> list[str]:
        """The name of each folder that has a view in this request."""
        slots = self.plan.history.slots if self.plan else []
        return list(dict.fromkeys(name for slot in slots for name in slot.pin.folders))


class Observer(Protocol):
    """One that has an attribute `stages` is called only for those."""

    def observe(self, stage: Stage, exchange: Exchange) -> None:
        """Called on a worker thread. "received" and "folded" delay the request; "sent" and "answered" do not."""
