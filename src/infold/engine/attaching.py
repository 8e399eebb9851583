"""Views of images, documents and large blocks: a reference to an earlier copy, a smaller image, or a marker.

Where its switch is on, an attachment has a slot as a result does. So it is pinned, sealed and aged by the same rules.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import structs

from infold import markers, tokens
from infold.engine.lineage import History, Slot
from infold.folders.protocol import Folded
from infold.policy import media
from infold.store.records import Pin, Switches
from infold.wire import attachments, images, jsontext
from infold.wire.media import measure
from infold.wire.parts import Attachment
from infold.wire.request import Request

NAME = "attachments"
AGED_TOKENS = 35

# A model that clicks on what it sees needs the screen at its real size.
_POINTS_AT_PIXELS = re.compile(
    rb'"(?:type|name)": ?"(?:computer|browser_toolset)|"coordinate"|"x": ?\{.{0,400}?"y": ?\{', re.DOTALL
)
_LABEL = 50  # Characters.


@dataclass(frozen=True, slots=True)
class Scene:
    """What an attachment's view depends on."""

    request: Request
    history: History
    switches: Switches
    visible: Sequence[Slot]  # The earlier slots that the model can see, each with its pin.


def pin_at_first_sight(slot: Slot, attachment: Attachment, blank: Pin, scene: Scene) -> Pin:
    """`blank` is the pin that sends it unchanged."""
    may_refer = scene.switches.folds_media if slot.block.kind == "result" else scene.switches.refers_in_messages
    copy = _earlier_copy(attachment, scene.visible) if may_refer else None
    if copy and (place := _place(copy, attachment, scene)):
        view = markers.marker(attachment.id, f"the same {attachment.kind} again, exactly as {place}")
        pin = _with_view(blank, slot, view, tokens.count(view), "lossless: the same as an earlier one")
        return structs.replace(pin, refers=(copy.pin.shown,))
    if smaller := _shrunk(attachment, scene):
        size = media.tokens(measure(smaller), scene.request.wire.provider, scene.request.model)
        if size < attachment.tokens:
            return _with_view(blank, slot, smaller, size, "shrunk to the size that --max-image sets")
    return blank


def aged(attachment: Attachment) -> Folded:
    view = markers.marker(attachment.id, "an image from an earlier step, no longer shown; unfold to see it")
    return Folded(view, omits=True, folders=("outline", NAME), reason="aged: an old image")


def _with_view(blank: Pin, slot: Slot, view: str, size: int, reason: str) -> Pin:
    return structs.replace(
        blank,
        view=jsontext.dumps(view),
        tool=slot.call.name,
        folders=(NAME,),
        reason=reason,
        before=slot.result.tokens,
        after=size,
    )


def _earlier_copy(attachment: Attachment, visible: Sequence[Slot]) -> Slot | None:
    return next((slot for slot in reversed(visible) if slot.result.id == attachment.id and _is_shown(slot)), None)


def _is_shown(slot: Slot) -> bool:
    return not slot.pin.omits and not slot.pin.refers


def _place(copy: Slot, attachment: Attachment, scene: Scene) -> str:
    """Names the copy so that a model can find it without counting. Empty if there is no such name."""
    alike = [
        slot
        for slot in scene.visible
        if isinstance(slot.result, Attachment) and slot.result.kind == attachment.kind and _is_shown(slot)
    ]
    if attachment.kind == "text":
        return f'the earlier one that starts "{_start(attachment.text)}"'
    if alike and alike[-1] is copy:
        return f"the last {attachment.kind} shown above"
    label = _label(copy, scene.history)
    return label if sum(_label(slot, scene.history) == label for slot in alike) == 1 else ""


def _label(slot: Slot, history: History) -> str:
    if slot.call.name:
        return f"in the result of {slot.call.name} {_start(' '.join(slot.call.strings()))}".rstrip()
    said = " ".join(block.text for block in history.items[slot.index].blocks if block.kind == "text")
    return f'in the message that says "{_start(said)}"' if said.strip() else ""


def _start(text: str) -> str:
    return " ".join(text[: 4 * _LABEL].split())[:_LABEL]


def _shrunk(attachment: Attachment, scene: Scene) -> str:
    limit = scene.switches.max_image
    image = attachments.image_in(attachment.text) if limit and attachment.kind == "image" else None
    if limit is None or image is None or _POINTS_AT_PIXELS.search(scene.request.tools.raw):
        return ""
    smaller = images.shrunk(image, *limit)
    return smaller.url if smaller else ""
