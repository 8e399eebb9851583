"""Anthropic's cache breakpoints. The only request values other than results that infold ever writes."""

from infold.wire import jsontext
from infold.wire.jsontext import Edit
from infold.wire.model import Block
from infold.wire.request import Request

SLOTS = 4


def free_slots(request: Request) -> int:
    if request.wire.name != "messages":
        return 0
    # Counted in the bytes, so that a breakpoint in a place that infold does not read still takes its slot.
    return max(0, SLOTS - request.body.count(b'"cache_control"'))


def lifetime_after(request: Request, index: int) -> int | None:
    """What a new breakpoint in the item at `index` must ask for: longer lifetimes have to come first."""
    later = (block.ttl for item in request.items[index:] for block in item.blocks if block.ttl)
    return next(later, request.traits.ttl)


def add(request: Request, index: int, block: Block, ttl: int) -> Edit:
    """A breakpoint on a block of the item at `index`, which has none."""
    assert block.path is not None
    [(_, end)] = jsontext.locate(request.items[index].raw, [block.path])
    brace = request.starts[index] + end - 1
    return (brace, brace), b',"cache_control":' + control(ttl)


def control(ttl: int) -> bytes:
    return jsontext.dumps({"type": "ephemeral"} | ({"ttl": "1h"} if ttl >= 3600 else {}))
