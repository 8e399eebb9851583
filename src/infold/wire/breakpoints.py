"""Anthropic's cache breakpoints: where a request has them, and the edits that set them."""

from collections.abc import Iterator
from typing import Any

from infold.wire import jsontext
from infold.wire.base import Json, cache_control, entry_of, objects, string
from infold.wire.edits import Add, Edit, Replace
from infold.wire.jsontext import Path
from infold.wire.model import Block, breakpoints_in
from infold.wire.request import Request

SLOTS = 4

_MEMBER = "cache_control"
_MAY_CARRY = ("tool_result", "tool_use", "image", "document")


def free_slots(request: Request) -> int:
    if not request.wire.takes_breakpoints:
        return 0
    return max(0, SLOTS - _count(request))


def lifetime_after(request: Request, index: int) -> int | None:
    """What a new breakpoint in the item at `index` must ask for: longer lifetimes have to come first."""
    return next((item.ttl for item in request.items[index:] if item.ttl), request.traits.ttl)


def add(request: Request, index: int, block: Block, ttl: float) -> Edit:
    """A breakpoint on a block of the item at `index`, which has none."""
    assert block.path is not None
    return _mark(request.path_to(index, block.path), ttl)


def place(request: Request, ttl: float) -> list[Edit]:
    """Breakpoints for a request that has none: after the tools and system prompt, and at the end."""
    if free_slots(request) < SLOTS:
        return []
    edits = _at_end(request, ("system",), request.fields.get("system"), ttl)
    if not edits and request.tools.blocks:
        edits = [_mark(("tools", *(request.tools.blocks[-1].path or ())), ttl)]
    # A lone question with no tools is seldom continued, and writing it would only add to its price.
    if not request.tools.blocks and len(request.items) < 2:
        return edits
    # The provider refuses a breakpoint on a message that it will clear.
    last = next((index for index in reversed(range(len(request.items))) if not request.items[index].expires), None)
    if last is None:
        return edits
    content = entry_of(request.items[last]).get("content")
    return edits + _at_end(request, request.path_to(last, ("content",)), content, ttl)


def lengthen(request: Request) -> list[Edit]:
    """Gives every breakpoint the long lifetime; or none, if one stands where infold does not read."""
    controls = [(path, holder[_MEMBER]) for path, holder in _holders(request) if _MEMBER in holder]
    if len(controls) != _count(request):
        return []
    return [
        Replace((*path, _MEMBER), jsontext.dumps(value | {"ttl": "1h"}))
        for path, value in controls
        if isinstance(value, dict)
    ]


def _mark(path: Path, ttl: float) -> Edit:
    return Add(path, _MEMBER, jsontext.dumps(cache_control(ttl)))


def _count(request: Request) -> int:
    start, end = request.fields.spans[request.wire.history]
    outside = breakpoints_in(request.body[:start]) + breakpoints_in(request.body[end:])
    return outside + sum([item.breakpoints for item in request.items])


def _holders(request: Request) -> Iterator[tuple[Path, Json]]:
    """Every object that may have a breakpoint, with its path."""
    if _MEMBER in request.fields.spans:
        yield (), {_MEMBER: request.fields[_MEMBER]}
    for name, item in ("tools", request.tools), ("system", request.system):
        if item.ttl:
            yield from _within((name,), request.fields[name])
    for index, item in enumerate(request.items):
        if item.ttl:
            for path, block in _within(request.path_to(index, ("content",)), entry_of(item)["content"]):
                yield path, block
                yield from _within((*path, "content"), block.get("content"))


def _within(path: Path, array: Any) -> list[tuple[Path, Json]]:
    return [((*path, index), entry) for index, entry in objects(array)]


def _at_end(request: Request, path: Path, content: Any, ttl: float) -> list[Edit]:
    """On the last block that may carry one. A string becomes one text block, which is the same prompt."""
    if string(content).strip():
        start, end = request.locate(path)
        block = b'[{"type":"text","text":%s,"cache_control":%s}]'
        return [Replace(path, block % (request.body[start:end], jsontext.dumps(cache_control(ttl))))]
    able = [index for index, block in objects(content) if _may_carry(block)]
    return [_mark((*path, able[-1]), ttl)] if able else []


def _may_carry(block: Json) -> bool:
    if block.get("type") == "text":
        return bool(string(block.get("text")).strip())
    return block.get("type") in _MAY_CARRY
