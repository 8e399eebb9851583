"""Promise: nothing is omitted without a way back. This says whether one conversation has one.

| The unfold tool | New text is omitted | Omitted text that is not signed |
|---|---|---|
| is offered, and its last call worked | yes | stays omitted |
| did not know an id of this conversation | no | stays omitted: this request stores the original again |
| was denied by the client | no | is sent again |
| is not offered | no | is sent again |
"""

import re
from dataclasses import dataclass

from infold import markers
from infold.engine.lineage import Slot
from infold.engine.snapshot import Snapshot
from infold.settings import Settings

UNKNOWN_ID = "the unfold tool did not know an id of this conversation"
DENIED = "the client denied the unfold tool"
GONE = "the unfold tool has gone, and what was omitted cannot be sent again"

# How clients word a call that they did not run. Only Anthropic's API has a flag for an error.
_DENIAL = re.compile(
    r"permission|denied|declined|rejected|not allowed|disallowed|approv|cancell?ed|blocked|doesn't want"
    r"|no such tool|unknown tool|unsupported call|unavailable tool|not (found|available|registered|a function)",
    re.IGNORECASE,
)
_LONGEST_DENIAL = 1500  # Characters.


@dataclass(frozen=True, slots=True)
class WayBack:
    is_offered: bool
    fault: str  # Empty if the tool works, as far as is known.
    may_omit: bool  # Whether new views may.

    @property
    def keeps_omissions(self) -> bool:
        return self.is_offered and self.fault != DENIED


def of(snapshot: Snapshot, settings: Settings) -> WayBack:
    request = snapshot.request
    is_assumed = snapshot.options.assume_unfold or settings.assume_unfold
    is_offered = is_assumed or request.offers_unfold or snapshot.held.offers_unfold
    fault = _fault(snapshot)
    may_omit = is_offered and not fault and request.traits.may_call and settings.mode != "lossless"
    return WayBack(is_offered, fault, may_omit)


def advice(fault: str, settings: Settings) -> str:
    if fault == UNKNOWN_ID:
        return f"nothing more will be omitted in it. Start `infold mcp` with INFOLD_HOME={settings.home}"
    if fault == DENIED:
        return "nothing more will be omitted in it. Allow the tool in the client's permissions, as `infold wrap` does"
    return "the model can only run those calls again. Give it the tool back, or start a new conversation"


def _fault(snapshot: Snapshot) -> str:
    """The latest call that says anything about the tool decides."""
    history = snapshot.history
    for at in reversed(history.unfolds):
        slot = history.slots[at]
        if slot.result.fetched:
            return ""
        if any(_was_sent(snapshot, id) for id in slot.result.not_found):
            return UNKNOWN_ID
        if _is_denial(slot):
            return DENIED
    return snapshot.held.unfold_fault


def _was_sent(snapshot: Snapshot, id: str) -> bool:
    """A model may also make an id up, which says nothing about the tool."""
    if snapshot.checkpoint and id in snapshot.checkpoint.originals:
        return True
    return id in snapshot.held.folded or any(pin.original == id and pin.view for pin in snapshot.first_pins.values())


def _is_denial(slot: Slot) -> bool:
    """All of the tool's own answers name infold, errors included."""
    text = slot.result.text
    if len(text) > _LONGEST_DENIAL or "[infold" in text or not _DENIAL.search(text):
        return False
    return any(markers.id_from(argument) for argument in slot.call.strings())
