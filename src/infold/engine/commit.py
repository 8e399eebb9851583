"""The third step: stores the decisions of a plan, with the originals that their markers stand for."""

from collections.abc import Sequence

from infold import markers
from infold.engine.checkpoints import making
from infold.engine.decisions import Decisions
from infold.engine.plan import Plan
from infold.store import Store
from infold.store.records import Checkpoint, Decision


def commit(plan: Plan, decisions: Decisions, store: Store) -> bool:
    """False: another writer was first, so the request must be planned again."""
    generation, now = store.generation(), plan.snapshot.now
    due = decisions.unconfirmed(plan.used, generation, now)
    if not due:
        return True
    originals = _of_views(plan, due)
    if plan.checkpoint and any(decision is plan.checkpoint for decision in due):
        originals |= _of_record(plan, plan.checkpoint, store)
    return decisions.save(due, originals, generation, now)


def originals_in_use(plan: Plan) -> set[str]:
    """The ids that the model can see in a request's markers."""
    ids = {slot.result.id for slot in plan.history.slots if slot.pin.view is not None and not slot.dropped}
    return ids | set(plan.checkpoint.originals if plan.checkpoint else ())


def _of_views(plan: Plan, due: Sequence[Decision]) -> dict[str, str | None]:
    """None stands for an original that is only marked as used."""
    keys = {decision.key for decision in due}
    slots = [slot for slot in plan.history.slots if slot.pin.key in keys or slot.lineage in keys]
    # A result may itself be a view, made by a hook or the library. Its marker is live too.
    originals: dict[str, str | None] = {id: None for slot in slots for id in markers.ids_in(slot.result.text)}
    return originals | {slot.result.id: slot.result.text for slot in slots if slot.pin.view is not None}


def _of_record(plan: Plan, checkpoint: Checkpoint, store: Store) -> dict[str, str | None]:
    if plan.record_originals:
        return dict(plan.record_originals)
    marked: dict[str, str | None] = dict.fromkeys(checkpoint.originals)
    if store.has_originals(checkpoint.originals):
        return marked
    return marked | making.originals_again(plan.request, plan.history.slots, checkpoint)
