"""What the next request needs to know of history that it will leave to the server."""

from infold.engine import contents
from infold.engine.folding import Folding
from infold.engine.plan import Plan
from infold.engine.snapshot import Held
from infold.folders.protocol import Shown
from infold.wire.model import Answer


def name_of(plan: Plan, answer: Answer) -> str:
    """By which the next request may refer to this one. Empty if it cannot."""
    traits = plan.request.traits
    if not (traits.in_thread or plan.request.wire.holds_history) or not answer.id:
        return ""
    return traits.follows if traits.follows.startswith("conv") else answer.id


def held_after(plan: Plan, answer: Answer, folding: Folding) -> Held:
    request, earlier = plan.request, plan.snapshot.held
    folded = earlier.folded | {slot.result.id for slot in plan.history.slots if slot.pin.view is not None}
    # A thread keeps its tools. Responses keeps only those that came among its items.
    has_tools_among_items = any(item.toolset and item.toolset.loaded for item in request.items)
    offers_unfold = plan.offers_unfold if request.traits.in_thread else earlier.offers_unfold or has_tools_among_items
    return Held(
        turn=plan.turn,
        calls={call.id: call for call in answer.calls},
        words=plan.words,
        offers_unfold=offers_unfold,
        unfold_fault=plan.way_back.fault,
        signed_head=plan.snapshot.seals.head,
        seal=plan.seal,
        shown=_shown(plan, answer, folding) if request.traits.in_thread else (),
        folded=folded,
        makeup=contents.makeup_with_reply(plan, answer),
    )


def _shown(plan: Plan, answer: Answer, folding: Folding) -> tuple[Shown, ...]:
    history = plan.history
    calls = [*history.calls, *((len(history.items), call) for call in answer.calls)]
    visible_from = max(history.visible_from, plan.checkpoint.cut if plan.checkpoint else 0)
    return (*plan.snapshot.held.shown, *folding.shown(history.slots, calls, visible_from))
