"""The first step: reads all that a request's plan can depend on into a snapshot."""

from collections.abc import Mapping

from infold.engine import seals, turns
from infold.engine.ageing import batch_key
from infold.engine.caching import Caching
from infold.engine.checkpoints import finding
from infold.engine.decisions import Decisions, Lookup
from infold.engine.feedback import Feedback
from infold.engine.lineage import History, Tracer
from infold.engine.snapshot import Access, Expansion, Options, Seals, Snapshot
from infold.engine.turns import Turns
from infold.policy.cache import Turn
from infold.store import Store
from infold.store.records import Batch, Pin
from infold.wire.request import Request

_MOST_NEW = 20  # Results in one request, as a rule.


class Loader:
    def __init__(self, store: Store, decisions: Decisions, turns: Turns, caching: Caching, feedback: Feedback) -> None:
        self._store, self._decisions, self._turns = store, decisions, turns
        self._caching, self._feedback = caching, feedback
        self._tracer = Tracer()

    def load(self, request: Request, options: Options, expansion: Expansion, access: Access, now: float) -> Snapshot:
        """Raises StoreError where `access` promises more than the store can do."""
        held = self._turns.held(request.traits.follows, access.may_read)
        history = self._tracer.trace(request, held.calls, expansion.switches.has_attachments)
        head = held.signed_head or seals.head_of(request)

        lookup = self._decisions.lookup(access.may_read, len(history.slots), len(request.body))
        lineages = [slot.lineage for slot in history.slots]
        likely_keys = seals.likely_keys(request, history, head) + finding.likely_keys(history)
        lookup.fetch([*lineages, *likely_keys, self._likely_batch_key(lineages)])
        may_have_twins = (expansion.switches.hides_calls or history.has_compaction) and seals.may_bind(request)
        first_pins = self._first_pins(history, lookup, access, may_have_twins)
        previous, earlier_run = held.turn, ""
        if not request.traits.follows:
            previous = self._turns.previous(request, history, first_pins, now, access.may_read)
            if previous and turns.opens_another_run(history, previous, now):
                earlier_run = previous.conversation
                previous = None
        found_seals = seals.find(request, history, head, lookup)
        checkpoint, has_withdrawal = finding.in_force(history, previous, found_seals, lookup)
        batch = _batch_in_force(history, first_pins, held.seal.batch if held.seal else "", lookup)
        _fetch_other_pins(lookup, batch, found_seals)

        # A replacement that is not in memory is made again, and the commit shows if another writer was first. That
        # cannot be relied on where nothing is committed, or where signed history may have had one.
        is_unsealed = found_seals.signed_items < history.last_thinking and seals.may_bind(request)
        must_ask = lookup.is_cold or is_unsealed or options.counts_only or access != Access()
        _fetch_replacements(lookup, first_pins, memory_only=not must_ask)

        is_shared = (
            bool(lineages) and lineages[-1] in first_pins and not _is_warm_retry(request, history, previous, now)
        )
        return Snapshot(
            request=request,
            options=options,
            expansion=expansion,
            access=access,
            now=now,
            history=history,
            held=held,
            rule=self._caching.rule_for(request),
            previous=previous,
            earlier_run=earlier_run,
            sharers=self._turns.ending_in(lineages[-1], access.may_read) if is_shared else (),
            measured=self._turns.measured(previous),
            decisions=lookup.found,
            first_pins=first_pins,
            provisional=frozenset(lookup.provisional),
            batch=batch,
            checkpoint=checkpoint,
            has_withdrawal=has_withdrawal,
            seals=found_seals,
            lengths=self._turns.lengths,
            hints=self._feedback.hints,
            long_lifetime_pays=self._caching.long_lifetime_pays(request, previous),
        )

    def _likely_batch_key(self, lineages: list[str]) -> str:
        """Asked for with the pins, it spares a second question to the store."""
        remembered = map(self._decisions.remembered, reversed(lineages[-_MOST_NEW:]))
        latest = next((pin for pin in remembered if isinstance(pin, Pin)), None)
        return batch_key(latest.key, latest.epoch) if latest else ""

    def _first_pins(self, history: History, lookup: Lookup, access: Access, may_have_twins: bool) -> dict[str, Pin]:
        """When a client prunes its history, the later lineages change. Those results are found by their identity.

        So are the last ones, where a missing detour or a compaction may have given a sent result another lineage.
        With two first pins for one result, a compaction could not tell which of them thinking is signed over.
        """
        pins = {key: pin for key, pin in lookup.found.items() if isinstance(pin, Pin)}
        if len(pins) == len(history.slots) or not access.may_read:
            return pins
        answered = turns.last_reply(history)
        unpinned = [slot for slot in history.slots if slot.lineage not in pins]
        strays = [slot for slot in unpinned if slot.index < answered or (may_have_twins and slot.call.id)]
        twins = self._store.twins([slot.identity for slot in strays])
        return pins | {slot.lineage: twins[slot.identity] for slot in strays if slot.identity in twins}


def _is_warm_retry(request: Request, history: History, previous: Turn | None, now: float) -> bool:
    """It goes out as before, so nobody who shares its history is affected."""
    if previous is None or now - previous.used > previous.lifetime:
        return False
    return (previous.key, previous.head) == (history.keys[-1], turns.head_of(request))


def _batch_in_force(history: History, first_pins: Mapping[str, Pin], inherited: str, lookup: Lookup) -> Batch | None:
    """The one that the latest pin was made under, or any decided at that pin since.

    A fork that had moved on before a batch was decided has later pins of its own, so the batch never reaches it.
    """
    pins = (first_pins.get(slot.lineage) for slot in reversed(history.slots))
    latest = next(filter(None, pins), None)
    if latest is None:
        return lookup.get(inherited, Batch)
    batch = lookup.get(latest.epoch, Batch)
    while later := lookup.get(batch_key(latest.key, batch.key if batch else ""), Batch):
        batch = later
    return batch


def _fetch_other_pins(lookup: Lookup, in_force: Batch | None, found: Seals) -> None:
    """Those that batches and seals name."""
    keys = list(in_force.aged.values()) if in_force else []
    for seal in filter(None, (found.signed, found.own)):
        keys += seal.exceptions.values()
        if batch := lookup.get(seal.batch, Batch):
            keys += batch.aged.values()
    lookup.fetch(keys)


def _fetch_replacements(lookup: Lookup, first_pins: Mapping[str, Pin], memory_only: bool) -> None:
    pins = list(first_pins.values())
    while keys := [pin.next_key for pin in pins if pin.omits or pin.refers]:
        lookup.fetch(keys, memory_only)
        pins = [found for key in keys if isinstance(found := lookup.found.get(key), Pin)]
