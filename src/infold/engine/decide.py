"""The second step: a snapshot in, a plan out. It reads no store and no clock, and changes nothing that it is given."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from msgspec import structs

from infold.engine import beginning, managing, outgoing, seals, views, way_back
from infold.engine.ageing import Ageing, Verdict
from infold.engine.checkpoints import making
from infold.engine.faults import Faults
from infold.engine.folding import Folding
from infold.engine.plan import Plan
from infold.engine.situation import Situation, remaining_calls
from infold.engine.snapshot import Snapshot
from infold.engine.views import Form, Setting, Settled
from infold.engine.way_back import WayBack
from infold.policy import models
from infold.policy.ageing import Measured
from infold.policy.allowance import allowance
from infold.policy.cache import Turn
from infold.settings import Settings
from infold.store.records import Decision, Pin, Seal
from infold.wire.model import digest


@dataclass(frozen=True, slots=True)
class _Outcome:
    """What came of asking the gate."""

    settled: Settled
    reason: str = ""
    aged: Mapping[str, Pin] = field(default_factory=dict)
    record_originals: Mapping[str, str] = field(default_factory=dict)
    measured: Mapping[str, Measured] = field(default_factory=dict)
    rest_until: int = 0
    record_size: int = 0


class Planner:
    def __init__(self, settings: Settings, folding: Folding, faults: Faults) -> None:
        self._settings, self._folding, self._faults = settings, folding, faults
        self._ageing = Ageing(folding)

    def decide(self, snapshot: Snapshot) -> Plan:
        turn = beginning.begin(snapshot, self._settings)
        way = way_back.of(snapshot, self._settings)
        if turn.held_out:
            return _untouched(snapshot, turn, way)

        managed = managing.manage(snapshot, self._settings)
        if managed:
            turn = structs.replace(turn, lifetime=managed.rule.lifetime)
        setting = self._setting(snapshot, turn, way)
        in_force = Form(snapshot.batch, snapshot.checkpoint if _keeps_checkpoint(snapshot, turn, way) else None)
        outcome = _Outcome(views.settle(setting, in_force, {}))
        if self._may_edit_history(snapshot):
            sized = structs.replace(turn, sent=turn.sent - outgoing.tokens_saved(snapshot, outcome.settled))
            rule = managed.rule if managed else snapshot.rule
            with self._faults.contained("ageing"):
                outcome = self._ask_gate(Situation(self._settings, setting, outcome.settled, sized, rule))
        return _plan(setting, turn, outcome, managed)

    def _setting(self, snapshot: Snapshot, turn: Turn, way: WayBack) -> Setting:
        permitted = None
        if way.may_omit:
            # History that a checkpoint has dropped is no part of what a fetch costs.
            context = turn.tokens - (snapshot.checkpoint.before if snapshot.checkpoint else 0)
            remaining = remaining_calls(self._settings, snapshot, turn)
            permitted = allowance(models.of(turn.model).weights, context, remaining)
        return Setting(
            snapshot=snapshot,
            folding=self._folding,
            way_back=way,
            allowance=permitted,
            unsent_from=beginning.unsent_from(snapshot, turn.signed),
            is_signed=turn.signed,
            signatures_hold=_signatures_hold(snapshot, turn),
        )

    def _may_edit_history(self, snapshot: Snapshot) -> bool:
        is_allowed = self._settings.edits_history or seals.is_void(snapshot)
        return is_allowed and snapshot.may_decide and not snapshot.request.traits.follows

    def _ask_gate(self, situation: Situation) -> _Outcome:
        """Takes the checkpoint or the batch that gains more, or waits."""
        settled = situation.settled
        if situation.snapshot.seals.own:
            return _Outcome(settled, "kept: a retry goes out as before")
        proposal = making.propose(situation)
        may_age = proposal.gain < math.inf and any(not slot.new for slot in settled.slots)
        verdict = self._ageing.consider(situation) if may_age else None
        if verdict and verdict.batch and not proposal.checkpoint:  # The cache is to be rewritten anyway.
            proposal = making.propose(situation, may_wait=False)
        return replace(_chosen(situation, proposal, verdict), record_size=proposal.record_size)


def _chosen(situation: Situation, proposal: making.Proposal, verdict: Verdict | None) -> _Outcome:
    setting, settled = situation.setting, situation.settled
    if proposal.checkpoint and (verdict is None or proposal.gain >= verdict.gain):
        form = replace(settled.form, checkpoint=proposal.checkpoint)
        resettled = views.settle(setting, form, settled.made)
        return _Outcome(resettled, proposal.reason, record_originals=proposal.originals)
    if verdict is None:
        return _Outcome(settled, proposal.reason)
    if verdict.batch is None:
        reason = proposal.reason or verdict.reason
        return _Outcome(settled, reason, measured=verdict.measured, rest_until=verdict.rest_until)
    resettled = views.settle(setting, replace(settled.form, batch=verdict.batch), {**settled.made, **verdict.pins})
    return _Outcome(resettled, verdict.reason, aged=verdict.pins, measured=verdict.measured)


def _untouched(snapshot: Snapshot, turn: Turn, way: WayBack) -> Plan:
    """A held-out conversation neither uses nor makes pins, which it may share with a folded one."""
    unsent_from = beginning.unsent_from(snapshot, turn.signed)
    slots = [
        slot.planned(slot.index >= unsent_from, False, False, views.unchanged(slot, slot.lineage, "held out"))
        for slot in snapshot.history.slots
    ]
    turn = structs.replace(turn, own=turn.own + outgoing.own_tokens(snapshot, slots))
    seal = Seal(key="", story=snapshot.history.stories[-1], is_untouched=True) if _needs_seal(snapshot, turn) else None
    return Plan(snapshot, structs.replace(snapshot.history, slots=slots), turn, way, seal=seal)


def _keeps_checkpoint(snapshot: Snapshot, turn: Turn, way: WayBack) -> bool:
    """With no way back, the dropped history is sent again, if the provider would take it."""
    if way.keeps_omissions or snapshot.seals.own:
        return True
    has_signatures = seals.may_bind(snapshot.request) and bool(snapshot.history.thoughts)
    return has_signatures or turn.tokens > making.most_tokens(snapshot.request)


def _signatures_hold(snapshot: Snapshot, turn: Turn) -> bool:
    """The provider's compaction can hide the previous request, and it keeps the thinking in its tail valid."""
    previous = snapshot.previous
    if previous is None:
        return snapshot.history.has_compaction
    return (previous.tools, previous.system) == (turn.tools, turn.system)


def _needs_seal(snapshot: Snapshot, turn: Turn) -> bool:
    return turn.signed or seals.binds(snapshot.request)


def _plan(setting: Setting, turn: Turn, outcome: _Outcome, managed: managing.Managed | None) -> Plan:
    snapshot, settled, form = setting.snapshot, outcome.settled, outcome.settled.form
    anchor = outgoing.anchor(setting, settled, managed)
    seal = seals.make(snapshot, settled.slots, form.batch, form.checkpoint) if _needs_seal(snapshot, turn) else None
    turn = structs.replace(
        turn,
        sent=turn.sent - outgoing.tokens_saved(snapshot, settled),
        own=turn.own + outgoing.own_tokens(snapshot, settled.slots),
        epoch=_epoch(snapshot, form),
        entries=_live_entries(turn, outcome),
        anchor=anchor.items if anchor else None,
        checkpoint=form.checkpoint.key if form.checkpoint else "",
        unseen_dropped=_unseen_dropped(snapshot.previous, form),
        record_size=outcome.record_size or turn.record_size,
        has_withdrawal=snapshot.has_withdrawal,
        gate=outcome.reason if outcome.rest_until else "",
        rest_until=outcome.rest_until,
    )
    made = settled.made.keys() | outcome.aged.keys()
    return Plan(
        snapshot=snapshot,
        history=structs.replace(snapshot.history, slots=settled.slots),
        turn=turn,
        way_back=setting.way_back,
        edits=outgoing.edits(snapshot, settled, anchor, managed),
        used=_used(snapshot, outcome, seal),
        decided=[slot for slot in settled.slots if slot.pin.key in made and not slot.dropped],
        checkpoint=form.checkpoint,
        record_originals=outcome.record_originals,
        seal=seal,
        gate=outcome.reason,
        warning=_warning(setting, settled),
        measured=outcome.measured,
    )


def _epoch(snapshot: Snapshot, form: Form) -> str:
    if snapshot.request.traits.follows and snapshot.previous:
        return snapshot.previous.epoch
    return digest(form.batch_key, form.checkpoint.key) if form.checkpoint else form.batch_key


def _unseen_dropped(previous: Turn | None, form: Form) -> int:
    """For a new checkpoint this is a first estimate, which the provider's usage corrects."""
    if form.checkpoint is None:
        return 0
    if previous and previous.checkpoint == form.checkpoint.key:
        return previous.unseen_dropped
    return form.checkpoint.thinking


def _live_entries(turn: Turn, outcome: _Outcome) -> tuple[tuple[int, float], ...]:
    """What earlier requests wrote to the cache is of no use once something within it has changed."""
    if outcome.record_originals:
        return turn.entries[-1:]
    edited = next((slot.index for slot in outcome.settled.slots if slot.pin.key in outcome.aged), turn.items)
    return (*(entry for entry in turn.entries[:-1] if entry[0] <= edited), turn.entries[-1])


def _used(snapshot: Snapshot, outcome: _Outcome, seal: Seal | None) -> dict[str, Decision]:
    form = outcome.settled.form
    # The batch that was in force is how a later request finds one that is new.
    others: list[Decision | None] = [snapshot.batch, form.batch, form.checkpoint, snapshot.seals.own or seal]
    if seal and form.checkpoint:
        others.append(seals.witness(snapshot))
    for earlier in filter(None, (snapshot.seals.signed, snapshot.seals.own)):
        others += [earlier, snapshot.decisions.get(earlier.batch)]
    return {**outcome.settled.used, **outcome.aged, **{each.key: each for each in others if each}}


def _warning(setting: Setting, settled: Settled) -> str:
    snapshot, way = setting.snapshot, setting.way_back
    if settled.has_lost_pins or (seals.is_void(snapshot) and not settled.form.checkpoint):
        return seals.LOST
    if way.fault or way.is_offered:
        return way.fault
    hides_text = settled.form.checkpoint or any(slot.pin.omits for slot in settled.slots)
    return way_back.GONE if hides_text else ""
