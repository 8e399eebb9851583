"""Decides what goes out for each result of one request.

| The result | What is sent |
|---|---|
| has a pin that can be used | that view |
| is old, and its call id and content have a pin under another lineage | that view, pinned again here |
| is old, and was never pinned | the original, as it was before |
| is new, or its pin cannot be used | a fresh view |

Promise: nothing is omitted without a way back. So a pin cannot be used if it omits and this request offers no unfold
tool, or if it refers to text that this request does not show. The view that replaces it is pinned under the next key.
"""

from dataclasses import dataclass, replace
from functools import partial

from msgspec import structs

from infold import tokens
from infold.calls.reads import LARGE_JSON
from infold.engine import lineage, turns
from infold.engine.ageing import UNSEEN, Ageing, Situation
from infold.engine.caching import Caching
from infold.engine.faults import Faults
from infold.engine.folding import Folding, source_of
from infold.engine.lineage import History, Slot
from infold.engine.pins import Pins
from infold.engine.turns import Held, Turns
from infold.folders.protocol import Allowance, Context, Folded
from infold.policy import cache
from infold.policy.allowance import allowance
from infold.policy.prices import weights
from infold.settings import Settings
from infold.store import Store
from infold.store.records import Batch, Decision, Pin
from infold.wire import jsontext
from infold.wire.model import digest
from infold.wire.request import Request


@dataclass
class Parts:
    """What one engine keeps between requests."""

    settings: Settings
    store: Store
    pins: Pins
    turns: Turns
    folding: Folding
    ageing: Ageing
    faults: Faults
    caching: Caching
    unfold_fails: bool = False  # The client's unfold tool reads another store.


@dataclass(frozen=True, slots=True)
class Options:
    assume_unfold: bool = False
    frozen: int | None = None
    idle: float | None = None
    counts_only: bool = False  # The request only asks for a token count, so nothing may be decided.
    may_read: bool = True  # These two are switched off by a fault in the store.
    may_write: bool = True


class Plan:
    def __init__(self, parts: Parts, request: Request, options: Options, now: float) -> None:
        self._parts, self._options, self.request = parts, options, request
        self.held = parts.turns.held.get(request.traits.follows) or Held()
        self.history: History = lineage.trace(request, self.held.calls, options.frozen)
        assumed = options.assume_unfold or parts.settings.assume_unfold
        self.offers_unfold = request.offers_unfold or self.held.offers_unfold or assumed
        self.decided: list[Slot] = []  # Those whose view was made for this request.
        self.gate, self.words = "", self.history.words or self.held.words

        slots = self.history.slots
        old = [slot for slot in slots if not slot.new]
        self._first = self._first_pins(old)
        self.unknown = [slot for slot in old if slot.lineage not in self._first]
        self.batch = self._batch_in_force()
        self.rule = parts.caching.rule_for(request)  # By the client's own settings.
        tip = old[-1].lineage if old else ""
        tip = pin.key if (pin := self._first.get(tip)) else tip
        follows = request.traits.follows
        self.previous = (
            self.held.turn if follows else parts.turns.previous(request, self.history, tip, now, options.may_read)
        )
        self.turn = turns.begin(request, self.history, self.rule, self.previous, now, parts.settings.holdout)
        self.managed = parts.caching.manage(request, self.rule, self.turn, self.previous)

        self._used: dict[str, tuple[Decision, str]] = {}
        self._visible = {call.digest for _, call in self.history.calls}
        if self.turn.held_out:  # It neither uses nor makes pins, which it may share with a folded conversation.
            self.batch = None
            for slot in slots:
                slot.pin = self._pin(slot, slot.lineage, _as_is(slot, "held out"))
            return
        self._settle(old)
        self._check_unfolds()
        if old and self._may_edit_history:
            self._age(old)
        self._settle(slots[len(old) :])
        self.turn.epoch = self._epoch

    @property
    def used(self) -> dict[str, tuple[Decision, str]]:
        """Every decision that this request rests on, with its original, by key."""
        return self._used | {self.batch.key: (self.batch, "")} if self.batch else self._used

    @property
    def _epoch(self) -> str:
        return self.batch.key if self.batch else ""

    @property
    def _may_decide(self) -> bool:
        return self._options.may_write and not self._options.counts_only

    @property
    def _may_edit_history(self) -> bool:
        return self._may_decide and self._parts.settings.mode == "auto" and not self.request.traits.follows

    @property
    def _may_omit(self) -> bool:
        works = self.offers_unfold and self.request.traits.may_call and not self._parts.unfold_fails
        return works and self._parts.settings.mode != "lossless"

    def _find(self, key: str) -> Decision | None:
        return self._parts.pins.find([key], self._options.may_read).get(key)

    def _first_pins(self, old: list[Slot]) -> dict[str, Pin]:
        found = self._parts.pins.find([slot.lineage for slot in self.history.slots], self._options.may_read)
        pins = {key: pin for key, pin in found.items() if isinstance(pin, Pin)}
        if self._options.may_read and (strays := [slot for slot in old if slot.lineage not in pins]):
            twins = self._parts.store.twins([slot.identity for slot in strays])
            pins |= {slot.lineage: twins[slot.identity] for slot in strays if slot.identity in twins}
        return pins

    def _batch_in_force(self) -> Batch | None:
        """The one that the latest pin was made under, or any decided at that pin since.

        A fork that had moved on before a batch was decided has later pins of its own, so the batch never reaches it.
        """
        latest = next(filter(None, (self._first.get(slot.lineage) for slot in reversed(self.history.slots))), None)
        if latest is None:
            return None
        batch = self._find(latest.epoch) if latest.epoch else None
        while later := self._find(_batch_key(latest.key, batch.key if batch else "")):
            batch = later
        return batch if isinstance(batch, Batch) else None

    def _settle(self, slots: list[Slot]) -> None:
        keys = self.batch.aged if self.batch else {}
        aged = self._parts.pins.find([keys[s.identity] for s in slots if s.identity in keys], self._options.may_read)
        for slot in slots:
            pin = self._first.get(slot.lineage)
            if pin is None or pin.key != slot.lineage:
                pin = self._first_pin(slot)
            self._used[pin.key] = pin, slot.result.text
            later = aged.get(keys[slot.identity]) if slot.identity in keys else None
            if later or pin.view is not None:  # A pin with no view is always usable.
                pin = later if isinstance(later, Pin) and self._usable(later) else self._usable_from(pin, slot)
                self._used[pin.key] = pin, slot.result.text
            slot.pin = pin
            self._visible.add(pin.shown)

    def _first_pin(self, slot: Slot) -> Pin:
        """For a result that has none under its own lineage."""
        pin = self._first.get(slot.lineage)
        if pin is None:
            pin = self._fresh(slot, slot.lineage) if slot.new else self._pin(slot, slot.lineage, _as_is(slot, UNSEEN))
        else:
            pin = structs.replace(pin, key=slot.lineage, epoch=self._epoch)
        self._first[slot.lineage] = pin
        return pin

    def _usable(self, pin: Pin) -> bool:
        if pin.omits and not self.offers_unfold:
            return False
        return not pin.refers or self._visible.issuperset(map(source_of, pin.refers))

    def _usable_from(self, pin: Pin, slot: Slot) -> Pin:
        while not self._usable(pin):
            key = digest("next", pin.key)
            pin = found if isinstance(found := self._find(key), Pin) else self._fresh(slot, key)
        return pin

    def _fresh(self, slot: Slot, key: str) -> Pin:
        if not self._may_decide:
            return self._pin(slot, key, _as_is(slot, "the store was down"))
        folding, traits = self._parts.folding, self.request.traits
        if traits.follows and not slot.call.name and len(slot.result.text) < LARGE_JSON:
            return self._pin(slot, key, _as_is(slot, "exact: its call is unknown, so it may be a file to edit"))
        context = Context(
            slot.result.id,
            slot.call,
            self.words,
            slot.block.is_error,
            # A result whose call is unknown could be a file about to be edited.
            self._allowance() if self._may_omit and slot.call.name else None,
            partial(folding.hint_for, slot.call.name),
        )
        shown = [] if traits.follows or traits.server_edits else folding.shown_before(slot, self.history)
        self.decided.append(slot)
        return self._pin(slot, key, folding.fold(slot.result.text, context, shown))

    def _allowance(self) -> Allowance:
        return allowance(weights(self.request.model), self.turn.tokens, self._parts.ageing.remaining_calls(self.turn))

    def _pin(self, slot: Slot, key: str, folded: Folded) -> Pin:
        pin = Pin(key=key, identity=slot.identity, original=slot.result.id, reason=folded.reason, epoch=self._epoch)
        if folded.text != slot.result.text:
            pin.view, pin.omits, pin.refers = jsontext.dumps(folded.text), folded.omits, folded.refers
            pin.tool, pin.folders = slot.call.name, folded.folders
            pin.before, pin.after = slot.result.tokens, tokens.count(folded.text)
        return pin

    def _age(self, old: list[Slot]) -> None:
        rule = replace(self.rule, lifetime=self.turn.lifetime, stated=True, caches=True) if self.managed else self.rule
        state = cache.state(self.request, rule, self.turn, self.previous)
        if (idle := self._options.idle) is not None:
            state = replace(state, idle=idle, alive=cache.chance_alive(rule, rule.lifetime, idle))
        situation = Situation(
            self.request, self.history, old, self.turn, self.previous, state, self._may_omit, self.words
        )
        verdict = None
        with self._parts.faults.contained("ageing"):
            verdict = self._parts.ageing.consider(situation)
            self.gate = verdict.reason
        if not verdict or not (views := {slot: view for slot, view in verdict.views.items() if not slot.bound}):
            return
        key = _batch_key(self.history.slots[-1].lineage, self._epoch)
        aged = dict(self.batch.aged) if self.batch else {}
        for slot, view in views.items():
            slot.pin = self._pin(slot, digest(key, slot.identity), view)
            slot.pin.aged, aged[slot.identity] = True, slot.pin.key
            self._used[slot.pin.key] = slot.pin, slot.result.text
        if self.batch:  # It is how a request finds this one.
            self._used[self.batch.key] = self.batch, ""
        self.batch = Batch(
            key=key, aged=aged, anchor=verdict.anchor.identity if verdict.anchor else "", reason=self.gate
        )
        self.decided += views
        self._visible = {call.digest for _, call in self.history.calls}
        for slot in old:  # A view that pointed into aged text is made again, within the same rewrite.
            if not self._usable(slot.pin):
                slot.pin = self._usable_from(self._first[slot.lineage], slot)
                self._used[slot.pin.key] = slot.pin, slot.result.text
            self._visible.add(slot.pin.shown)

    def _check_unfolds(self) -> None:
        """An id that we stored and the client's tool does not know means that the tool reads another store."""
        slots, parts = self.history.slots, self._parts
        latest = next((slot for slot in reversed(slots) if slot.result.is_fetch), None)
        if latest is None:
            return
        if latest.result.fetched:
            parts.unfold_fails &= not latest.new
        elif self._is_stored(latest.result.not_found[0]):
            parts.unfold_fails = True
            parts.faults.warn_once(
                "the client's unfold tool did not know an id that this store holds, so nothing more will be omitted. "
                f"Start `infold mcp` with INFOLD_HOME={parts.settings.home}"
            )

    def _is_stored(self, id: str) -> bool:
        if any(slot.result.id == id and not slot.new and slot.pin.view for slot in self.history.slots):
            return True
        return self._options.may_read and bool(self.request.traits.follows and self._parts.store.original(id))


def _as_is(slot: Slot, reason: str) -> Folded:
    return Folded(slot.result.text, reason=reason)


def _batch_key(lineage: str, parent: str) -> str:
    return digest("batch", lineage, parent)
