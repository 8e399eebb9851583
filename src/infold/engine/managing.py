"""`--manage-cache`: the breakpoints and the lifetime that infold sets in the client's place."""

from dataclasses import dataclass, replace

from infold.engine.snapshot import Snapshot
from infold.policy import pauses
from infold.policy.cache import LONG, SHORT, Rule
from infold.settings import Settings
from infold.wire import breakpoints
from infold.wire.edits import Edit


@dataclass(frozen=True, slots=True)
class Managed:
    edits: list[Edit]
    rule: Rule  # With the settings that are sent.


def manage(snapshot: Snapshot, settings: Settings) -> Managed | None:
    """None where the client's own settings go out."""
    request, rule = snapshot.request, snapshot.rule
    if not settings.manage_cache or not pauses.takes_breakpoints(request.wire.name, request.model):
        return None
    if request.traits.in_thread:  # Its cache settings are fixed when it is created.
        return None
    lifetime = _lifetime(snapshot)
    if not rule.caches:
        edits = breakpoints.place(request, lifetime)
    elif rule.lifetime < lifetime == LONG:
        edits = breakpoints.lengthen(request)
    else:
        return None
    return Managed(edits, replace(rule, lifetime=lifetime, stated=True, caches=True)) if edits else None


def _lifetime(snapshot: Snapshot) -> float:
    previous = snapshot.previous
    # Cloud platforms, which name the model in the path, take the long lifetime only for some models.
    if "model" not in snapshot.request.fields.spans:
        return SHORT
    if previous and previous.lifetime and snapshot.now - previous.used <= previous.lifetime:
        return LONG if previous.lifetime >= LONG else SHORT  # A live cache keeps the lifetime that it was written with.
    return LONG if snapshot.long_lifetime_pays else SHORT
