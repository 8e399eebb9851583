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
from infold.wire.base import table
from infold.wire.media import measure
from infold.wire.model import Item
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
    if copy and (place := _place(copy, slot, attachment, scene)):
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


def _place(copy: Slot, repeat: Slot, attachment: Attachment, scene: Scene) -> str:
    """Names the copy so that a model can find it without counting. Empty if there is no such name.

    The name must stay true, so the others count whether they are shown now or not: any may be sent whole again.
    """
    alike = [
        slot for slot in scene.visible if isinstance(slot.result, Attachment) and slot.result.kind == attachment.kind
    ]
    others = [slot for slot in alike if slot.result.id != attachment.id]
    if attachment.kind == "text":
        start = _start(attachment.text)
        if all(_start(other.result.text) != start for other in others):
            return f'the earlier one that starts "{start}"'
    elif not _has_rivals(scene.history.items[copy.index : repeat.index + 1], attachment):
        return f"the last {attachment.kind} shown above"
    elif _shares_its_label(copy, attachment, scene.history):
        return ""
    label = _label(copy, scene.history)
    return "" if any(_label(other, scene.history) == label for other in others) else label


def _has_rivals(items: Sequence[Item], attachment: Attachment) -> bool:
    """Whether these items hold any other image or document.

    Some have no slot: those given by address, those that were unfolded, and the screens of a computer-use tool.
    """
    for item in reversed(items):
        if not item.media and all(block.kind != "other" for block in item.blocks):
            continue
        for _, part in attachments.media_parts(table(jsontext.loads(item.raw))):
            if attachment.text not in (attachments.data_url(part), table(part.get("source")).get("data")):
                return True
    return False


def _shares_its_label(copy: Slot, attachment: Attachment, history: History) -> bool:
    """A label names a whole result or message."""
    if copy.block.kind == "result":
        return len(copy.block.media) > 1
    return _has_rivals([history.items[copy.index]], attachment)


def _label(slot: Slot, history: History) -> str:
    if slot.call.name:
        return f"in the result of {slot.call.name} {_start(' '.join(slot.call.strings()))}".rstrip()
    texts = [block.text for block in history.items[slot.index].blocks if block.kind == "text"]
    said = " ".join(text for text in texts if text != slot.result.text)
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
