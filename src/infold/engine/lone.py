"""Lone pins: copies of the views that no row of the ledger mentions, kept so that the dashboard can list them.

Hooks and `infold.fold` fold a result outside any request, and `infold.compress` never hears the provider's answer.
No request looks a lone pin up, so it decides nothing.
"""

from msgspec import structs

from infold import tokens
from infold.engine import views
from infold.engine.plan import Plan
from infold.folders.protocol import Folded
from infold.store.records import Pin
from infold.store.store import LONE, Store, Taken
from infold.wire import jsontext
from infold.wire.model import Call, digest


def key_of(original_id: str, view: str) -> str:
    return digest(LONE, original_id, view)


def save(store: Store, call: Call, original_id: str, original: str, folded: Folded, now: float) -> None:
    """Stores the original of a result that was folded on its own, and its view with it."""
    try:
        store.save({original_id: original}, [_pin_of(call, original_id, original, folded)], now)
    except Taken as taken:  # Another call gave the same text and the same view.
        store.save({original_id: original}, taken.winners, now)


def _pin_of(call: Call, original_id: str, original: str, folded: Folded) -> Pin:
    return Pin(
        key=key_of(original_id, folded.text),
        identity=LONE,
        original=original_id,
        view=jsontext.dumps(folded.text),
        omits=folded.omits,
        tool=call.name,
        subject=views.subject_of(call),
        folders=folded.folders,
        reason=folded.reason,
        before=tokens.count(original),
        after=tokens.count(folded.text),
    )


def pins_of(plan: Plan) -> list[Pin]:
    """For the views that were made for a request whose answer will not be heard."""
    made = (slot.pin for slot in plan.decided)
    return [structs.replace(pin, key=key_of(pin.original, pin.text), identity=LONE) for pin in made if pin.text]
