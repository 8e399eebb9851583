"""Settles which view each result of a request goes out as. The first row that fits decides.

| The result | What is sent |
|---|---|
| lies before a checkpoint's cut | nothing |
| is covered by a seal | what the seal says |
| has signed thinking after it, but no seal | what it most likely went out as: see `_as_signed` |
| has a pin that can be used, in the batch or from first sight | that view |
| has a pin that cannot be used | the pin under the next key, or a fresh view |
| was sent before, and never pinned | the original, as it was before |
| is new | a fresh view |

A pin cannot be used if it omits and there is no way back, or if it refers to text that the model may not see.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from msgspec import structs

from infold import tokens
from infold.calls.reads import LARGE_JSON, command_of, files_read
from infold.engine import attaching, seals
from infold.engine.folding import Folding, source_of
from infold.engine.lineage import Slot
from infold.engine.snapshot import Snapshot
from infold.engine.way_back import WayBack
from infold.folders import router
from infold.folders.protocol import Allowance, Context, Folded
from infold.store.records import AS_IT_IS, Batch, Checkpoint, Pin, Seal
from infold.wire import jsontext
from infold.wire.model import Call
from infold.wire.parts import Attachment

UNSEEN = "sent before infold saw it"
STORE_DOWN = "the store was down"
STORE_FULL = "the store is full"
# Results that went out whole for a reason that has nothing to do with their text. The gate may still fold them.
NEVER_FOLDED = (UNSEEN, STORE_DOWN, STORE_FULL)
_LONGEST_SUBJECT = 200  # Characters.


@dataclass(frozen=True, slots=True)
class Setting:
    """What holds for every result of one request."""

    snapshot: Snapshot
    folding: Folding
    way_back: WayBack
    allowance: Allowance | None  # None: new views must be lossless.
    unsent_from: int  # The items from this index on have never been sent.
    is_signed: bool
    signatures_hold: bool  # False where the client has changed its tools or system prompt, which voids them.

    def context(self, slot: Slot, may_omit: bool = True) -> Context:
        # A result whose call is unknown could be a file about to be edited.
        allowance = self.allowance if may_omit and slot.call.name else None
        hint_for = partial(self.snapshot.hints.get, slot.call.name)
        return Context(slot.result.id, slot.call, self.snapshot.words, slot.block.is_error, allowance, hint_for)


@dataclass(frozen=True, slots=True)
class Form:
    """The edits to sent history that are in force."""

    batch: Batch | None = None
    checkpoint: Checkpoint | None = None

    @property
    def batch_key(self) -> str:
        return self.batch.key if self.batch else ""

    @property
    def cut(self) -> int:
        return self.checkpoint.cut if self.checkpoint else 0


@dataclass(slots=True)
class Settled:
    form: Form
    slots: list[Slot] = field(default_factory=list)
    used: dict[str, Pin] = field(default_factory=dict)  # Every pin that the request rests on, by key.
    made: dict[str, Pin] = field(default_factory=dict)  # Those among them that were folded for it.
    has_lost_pins: bool = False  # A seal names a view that is no longer in the store.


def settle(setting: Setting, form: Form, made: Mapping[str, Pin]) -> Settled:
    """`made` are pins that this request has made already, which are used again where they still can be."""
    return _Settler(setting, form, made).run()


def pin_of(slot: Slot, key: str, folded: Folded, epoch: str) -> Pin:
    pin = Pin(key=key, identity=slot.identity, original=slot.result.id, reason=folded.reason, epoch=epoch)
    if folded.text == slot.result.text:
        return pin
    return structs.replace(
        pin,
        view=jsontext.dumps(folded.text),
        omits=folded.omits,
        refers=folded.refers,
        tool=slot.call.name,
        subject=subject_of(slot.call),
        folders=folded.folders,
        before=slot.result.tokens,
        after=tokens.count(folded.text),
    )


def unchanged(slot: Slot, key: str, reason: str, epoch: str = "") -> Pin:
    return pin_of(slot, key, Folded(slot.result.text, reason=reason), epoch)


def subject_of(call: Call) -> str:
    """The command, or else the first argument that is text, which is a tool's file, pattern or address."""
    said = command_of(call) or next(iter(files_read(call)), "") or next(call.strings(), "")
    return " ".join(said.lstrip()[:_LONGEST_SUBJECT].split())


class _Settler:
    def __init__(self, setting: Setting, form: Form, made: Mapping[str, Pin]) -> None:
        self._setting, self._snapshot, self._form = setting, setting.snapshot, form
        self._made_before = made
        self._settled = Settled(form)
        self._aged = form.batch.aged if form.batch else {}

        history, signed_items = self._snapshot.history, self._snapshot.seals.signed_items
        thinking_from = form.checkpoint.thinking_from if form.checkpoint else 0
        is_bound = setting.is_signed and history.last_thinking >= thinking_from
        self._bound_until = history.last_thinking if is_bound else 0
        self._sealed_until = signed_items if signed_items >= thinking_from else 0

        self._visible_from = max(form.cut, history.visible_from)
        self._visible = {call.digest for index, call in history.calls if index >= self._visible_from}
        self._visible.update(source_of(shown.key) for shown in self._snapshot.held.shown)

    def run(self) -> Settled:
        cut, unsent_from = self._form.cut, self._setting.unsent_from
        for slot in self._snapshot.history.slots:
            first = self._first_pin(slot)
            pin = first if slot.index < cut else self._pin(slot, first)
            if slot.index >= self._visible_from:
                self._visible.add(pin.shown)
            planned = slot.planned(slot.index >= unsent_from, slot.index < self._bound_until, slot.index < cut, pin)
            self._settled.slots.append(planned)
        return self._settled

    def _first_pin(self, slot: Slot) -> Pin:
        pin = self._snapshot.first_pins.get(slot.lineage)
        if pin is None:
            pin = self._first_sight(slot)
        elif pin.key != slot.lineage:
            pin = structs.replace(pin, key=slot.lineage, epoch=self._form.batch_key)
        return self._use(pin)

    def _first_sight(self, slot: Slot) -> Pin:
        seal = self._seal_over(slot)
        if seal and not seal.is_untouched and slot.identity not in seal.exceptions:
            self._settled.has_lost_pins = True
        if slot.index < self._setting.unsent_from or seal:
            return unchanged(slot, slot.lineage, UNSEEN, self._form.batch_key)
        return self._fresh(slot, slot.lineage)

    def _pin(self, slot: Slot, first: Pin) -> Pin:
        if seal := self._seal_over(slot):
            return self._as_sealed(slot, first, seal)
        aged = self._find(self._aged[slot.identity]) if slot.identity in self._aged else None
        is_signed_over = slot.index < self._bound_until and self._setting.signatures_hold
        if is_signed_over and (as_signed := self._as_signed(slot, aged or first)):
            return as_signed
        if aged and self._is_usable(aged):
            return self._use(aged)
        pin = first
        while not self._is_usable(pin):
            pin = self._use(self._snapshot.pin(pin.next_key) or self._fresh(slot, pin.next_key))
        return pin

    def _seal_over(self, slot: Slot) -> Seal | None:
        found = self._snapshot.seals
        return found.signed if slot.index < self._sealed_until else found.own

    def _as_sealed(self, slot: Slot, first: Pin, seal: Seal) -> Pin:
        key = AS_IT_IS if seal.is_untouched else self._named_by(seal, slot)
        if key is None and seal.batch:
            batch = self._snapshot.decisions.get(seal.batch)
            self._settled.has_lost_pins |= batch is None
            key = batch.aged.get(slot.identity) if isinstance(batch, Batch) else None
        if key is None or key == first.key:
            return first
        if key == AS_IT_IS:
            return first if first.view is None else unchanged(slot, AS_IT_IS, "signed as it is")
        pin = self._find(key)
        self._settled.has_lost_pins |= pin is None
        return self._use(pin) if pin else first

    def _named_by(self, seal: Seal, slot: Slot) -> str | None:
        by_identity = seal.exceptions.get(slot.identity)
        if not (self._snapshot.history.has_compaction and seal.items):
            return by_identity
        items = self._sealed_until if slot.index < self._sealed_until else len(self._snapshot.history.items)
        return seal.exceptions.get(seals.place_of(slot, items), by_identity)

    def _as_signed(self, slot: Slot, pin: Pin) -> Pin | None:
        """For history from before there were seals. None: the client has pruned it, which voids the signatures.

        A view that cannot be used now went out all the same, unless a replacement was made for it at the time.
        """
        found = self._snapshot.first_pins.get(slot.lineage, pin)
        if found.key != slot.lineage and not self._snapshot.history.has_compaction:
            return None
        replaced = found
        while not self._is_usable(pin):
            replacement = self._snapshot.pin(replaced.next_key)
            if replacement is None:
                break
            pin = replaced = self._use(replacement)
        return self._use(pin)

    def _is_usable(self, pin: Pin) -> bool:
        if pin.omits and not self._setting.way_back.keeps_omissions:
            return False
        if not pin.refers:
            return True
        if self._snapshot.request.traits.server_edits:
            return False
        return self._visible.issuperset(map(source_of, pin.refers))

    def _fresh(self, slot: Slot, key: str) -> Pin:
        epoch = self._form.batch_key
        pin = self._made_before.get(key)
        if pin and (slot.index < self._form.cut or self._is_usable(pin)):
            pin = structs.replace(pin, epoch=epoch)
        elif reason := self._why_not_fold(slot):
            return structs.replace(unchanged(slot, key, reason, epoch), replaces=key != slot.lineage)
        else:
            pin = structs.replace(self._folded(slot, key, epoch), replaces=key != slot.lineage)
        self._settled.made[key] = pin
        return pin

    def _why_not_fold(self, slot: Slot) -> str:
        snapshot = self._snapshot
        if not snapshot.may_decide:
            return STORE_DOWN if snapshot.access.has_room else STORE_FULL
        if snapshot.request.traits.follows and not slot.call.name and len(slot.result.text) < LARGE_JSON:
            return "exact: its call is unknown, so it may be a file to edit"
        return ""

    def _folded(self, slot: Slot, key: str, epoch: str) -> Pin:
        if not isinstance(slot.result, Attachment):
            return pin_of(slot, key, self._fold(slot), epoch)
        snapshot = self._snapshot
        earlier = [] if snapshot.request.traits.server_edits else self._settled.slots
        visible = [each for each in earlier if each.index >= self._visible_from]
        scene = attaching.Scene(snapshot.request, snapshot.history, snapshot.switches, visible)
        return attaching.pin_at_first_sight(slot, slot.result, unchanged(slot, key, "no smaller view", epoch), scene)

    def _fold(self, slot: Slot) -> Folded:
        snapshot, folding = self._snapshot, self._setting.folding
        traits = snapshot.request.traits
        sees_history = not traits.server_edits and (traits.in_thread or not traits.follows)
        shown = []
        if sees_history and len(slot.result.text) >= router.MIN_SIZE:
            calls = [(index, call) for index, call in snapshot.history.calls if index < slot.index]
            shown = [*snapshot.held.shown, *folding.shown(self._settled.slots, calls, self._visible_from)]
        return folding.fold(slot.result.text, self._setting.context(slot), shown)

    def _find(self, key: str) -> Pin | None:
        return self._made_before.get(key) or self._snapshot.pin(key)

    def _use(self, pin: Pin) -> Pin:
        self._settled.used[pin.key] = pin
        return pin
