"""What `decide` is given: one request, and all that the store knows about its prefix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from infold.engine.lineage import History
from infold.folders.protocol import Shown
from infold.policy.ageing import Measured
from infold.policy.cache import Rule, Turn
from infold.policy.feedback import Hints
from infold.policy.gate import Lengths
from infold.policy.makeup import Makeup
from infold.store.records import Batch, Checkpoint, Decision, Pin, Seal, Switches, Trail
from infold.wire.edits import Edit
from infold.wire.merging import Hidden
from infold.wire.model import Block, Call
from infold.wire.request import Request

NO_SWITCHES = Switches(key="")


@dataclass(frozen=True, slots=True)
class Options:
    """What the caller says about one request."""

    assume_unfold: bool = False
    frozen: int | None = None  # The items from this index on were never sent.
    idle: float | None = None  # Seconds since the conversation's last request.
    counts_only: bool = False  # The request only asks for a token count, so nothing may be decided.
    can_serve: bool = False  # The caller can hold a response back, and go on with another call.


@dataclass(frozen=True, slots=True)
class Begun:
    """Where the reply to a request starts. That is within a request that has a prefill, or resumes a pause."""

    story: str = ""  # Of the client's own items before the reply.
    head: str = ""  # Names the client's own tools and system prompt.
    is_first: bool = False  # Whether it is the conversation's first reply.
    last_signature: str = ""  # Of the thinking that the client holds.
    seen: tuple[Block, ...] = ()  # The reply so far, as the client has it.
    entries: tuple[bytes, ...] = ()  # The same as it really was.
    has_detour: bool = False  # Whether those differ.


@dataclass(frozen=True, slots=True)
class Expansion:
    """What infold adds to a client's request before it plans for it."""

    switches: Switches = NO_SWITCHES
    edits: tuple[Edit, ...] = ()
    hidden: Hidden | None = None  # What must be kept from the client in the response. None if it is relayed as it is.
    begun: Begun = Begun()
    trail: Trail | None = None  # To be stored under the signatures in the answer.
    agent: str = ""  # Names the client's own tools.
    deferred_tokens: int = 0  # Of their definitions, which the model is not sent.
    is_complete: bool = True  # False if the store has failed, so that something may be missing here or there.
    shares_draw: bool = False  # An earlier run has made its draw for the holdout, so it is no sample of its own.


@dataclass(frozen=True, slots=True)
class Access:
    """What the store can do for one request."""

    may_read: bool = True
    may_write: bool = True
    has_room: bool = True


@dataclass(frozen=True, slots=True)
class Held:
    """What infold saw of history that now only the server holds."""

    turn: Turn | None = None
    calls: Mapping[str, Call] = field(default_factory=dict)  # Of the last reply, by id.
    words: str = ""
    offers_unfold: bool = False
    unfold_fault: str = ""
    signed_head: str = ""
    seal: Seal | None = None
    shown: tuple[Shown, ...] = ()  # Empty where the server may have cleared some of it.
    folded: frozenset[str] = frozenset()  # The ids of the originals that went out as views.
    makeup: Makeup | None = None


@dataclass(frozen=True, slots=True)
class Seals:
    """The seals that fix how a request's history goes out."""

    head: str = ""  # Names the tools and system prompt, which a signature covers too.
    signed: Seal | None = None  # That of the request which the latest sealed thinking answered.
    signed_items: int = 0  # How many items that request had.
    own: Seal | None = None  # That of an earlier try at this very request.
    has_unsealed_checkpoint: bool = False  # The latest thinking has lost its seal, and is signed over a checkpoint.


@dataclass(frozen=True, slots=True)
class Snapshot:
    request: Request
    options: Options
    expansion: Expansion
    access: Access
    now: float
    history: History
    held: Held
    rule: Rule  # By the client's own cache settings.

    previous: Turn | None  # The latest request that this one repeats or continues.
    earlier_run: str  # For a first request: the latest conversation that opened in the same way.
    sharers: Sequence[Turn]  # The requests whose last result is this one's, in flight or answered.
    measured: Mapping[str, Measured]  # Sizes of views that the gate has asked about, by their result's identity.

    decisions: Mapping[str, Decision]  # By key.
    first_pins: Mapping[str, Pin]  # By lineage. One that was found by its identity has another key.
    provisional: frozenset[str]  # The keys of decisions that the store has not accepted yet.
    batch: Batch | None
    checkpoint: Checkpoint | None
    has_withdrawal: bool  # The provider has refused a checkpoint in this conversation.
    seals: Seals

    lengths: Lengths
    hints: Hints
    long_lifetime_pays: bool  # By the pauses of this conversation and its agent.

    @property
    def switches(self) -> Switches:
        return self.expansion.switches

    @property
    def words(self) -> str:
        return self.history.words or self.held.words

    @property
    def may_decide(self) -> bool:
        return self.access.may_write and self.access.has_room and not self.options.counts_only

    def pin(self, key: str) -> Pin | None:
        found = self.decisions.get(key)
        return found if isinstance(found, Pin) else None
