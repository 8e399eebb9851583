"""Writes a plan into the request's bytes."""

from infold.engine.accounts import own_tokens
from infold.engine.plan import Plan
from infold.wire import breakpoints, jsontext
from infold.wire.jsontext import Edit


def body(plan: Plan) -> bytes:
    """Also notes in the plan's turn what is really sent."""
    request, turn = plan.request, plan.turn
    folded = [(slot, slot.pin.view) for slot in plan.history.slots if slot.pin.view is not None]
    turn.sent -= sum([slot.pin.before - slot.pin.after for slot, _ in folded])
    turn.own += own_tokens(plan)
    edits = [*request.edits((slot.index, slot.result, view) for slot, view in folded), *_anchor(plan)]
    edits += plan.managed
    return jsontext.splice(request.body, edits)


def _anchor(plan: Plan) -> list[Edit]:
    """A breakpoint after the aged part of history, so that the next batch rewrites only what follows it."""
    if not plan.batch or not plan.batch.anchor or not plan.offers_unfold:
        return []
    request = plan.request
    slot = next((slot for slot in plan.history.slots if slot.identity == plan.batch.anchor), None)
    if slot is None or slot.block.ttl or not breakpoints.free_slots(request):
        return []
    ttl = plan.turn.lifetime if plan.managed else breakpoints.lifetime_after(request, slot.index)
    if ttl is None:
        return []
    plan.turn.anchor = slot.index + 1
    return [breakpoints.add(request, slot.index, slot.block, ttl)]
