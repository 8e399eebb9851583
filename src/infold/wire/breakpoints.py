"""Anthropic's cache breakpoints. The only request values other than results that infold ever writes."""

from infold.wire import jsontext
from infold.wire.base import objects, string
from infold.wire.jsontext import Edit, Path, Span
from infold.wire.model import Block, breakpoints_in
from infold.wire.request import Request

SLOTS = 4
_MAY_CARRY = ("tool_result", "tool_use", "image", "document")


def free_slots(request: Request) -> int:
    if request.wire.name != "messages":
        return 0
    return max(0, SLOTS - _count(request))


def lifetime_after(request: Request, index: int) -> int | None:
    """What a new breakpoint in the item at `index` must ask for: longer lifetimes have to come first."""
    return next((item.ttl for item in request.items[index:] if item.ttl), request.traits.ttl)


def add(request: Request, index: int, block: Block, ttl: float) -> Edit:
    """A breakpoint on a block of the item at `index`, which has none."""
    assert block.path is not None
    [(_, end)] = jsontext.locate(request.items[index].raw, [block.path])
    brace = request.starts[index] + end - 1
    return (brace, brace), b',"cache_control":' + control(ttl)


def place(request: Request, ttl: float) -> list[Edit]:
    """Breakpoints for a request that has none: after the tools and system prompt, and at the end."""
    if free_slots(request) < SLOTS:
        return []
    spans, mark = request.fields.spans, b',"cache_control":' + control(ttl)
    head = _at_end(request.body, spans.get("system"), mark)
    if not head and request.tools.blocks:
        head = _inside(request.body, spans["tools"], request.tools.blocks[-1].path or (), mark)
    # A lone question with no tools is seldom continued, and writing it would only add to its price.
    if not request.items or not (request.tools.blocks or len(request.items) > 1):
        return head
    last = jsontext.members(request.body, _span(request, len(request.items) - 1))
    return head + _at_end(request.body, last.get("content"), mark)


def lengthen(request: Request) -> list[Edit]:
    """Gives every breakpoint the long lifetime; or none, if one stands where infold does not read."""
    body, spans = request.body, request.fields.spans
    holders = [request.fields.span]
    for name, item in ("tools", request.tools), ("system", request.system):
        if item.ttl:
            holders += jsontext.elements(body, spans[name])
    for index, item in enumerate(request.items):
        if item.ttl:
            blocks = jsontext.elements(body, jsontext.members(body, _span(request, index))["content"])
            holders += blocks
            holders += (part for block in blocks for part in _parts(body, block))
    controls = [span for holder in holders if (span := _members(body, holder).get("cache_control"))]
    if len(controls) != _count(request):
        return []
    values = ((span, jsontext.loads(body[slice(*span)])) for span in controls)
    return [(span, jsontext.dumps(value | {"ttl": "1h"})) for span, value in values if isinstance(value, dict)]


def control(ttl: float) -> bytes:
    return jsontext.dumps({"type": "ephemeral"} | ({"ttl": "1h"} if ttl >= 3600 else {}))


def _span(request: Request, index: int) -> Span:
    return request.starts[index], request.starts[index] + len(request.items[index].raw)


def _count(request: Request) -> int:
    start, end = request.fields.spans[request.wire.history]
    outside = breakpoints_in(request.body[:start]) + breakpoints_in(request.body[end:])
    return outside + sum([item.breakpoints for item in request.items])


def _members(body: bytes, span: Span) -> dict[str, Span]:
    return jsontext.members(body, span) if body[span[0]] == ord("{") else {}


def _parts(body: bytes, block: Span) -> list[Span]:
    content = _members(body, block).get("content")
    return jsontext.elements(body, content) if content and body[content[0]] == ord("[") else []


def _inside(body: bytes, span: Span, path: Path, mark: bytes) -> list[Edit]:
    [(_, end)] = jsontext.locate(body[slice(*span)], [path])
    return [((span[0] + end - 1, span[0] + end - 1), mark)]


def _at_end(body: bytes, content: Span | None, mark: bytes) -> list[Edit]:
    """On the last block that may carry one. A string becomes one text block, which is the same prompt."""
    value = jsontext.loads(body[slice(*content)]) if content else None
    if content and string(value).strip():
        start, end = content
        return [((start, start), b'[{"type":"text","text":'), ((end, end), mark + b"}]")]
    able = [
        index
        for index, block in objects(value)
        if block.get("type") in _MAY_CARRY or (block.get("type") == "text" and string(block.get("text")).strip())
    ]
    return _inside(body, content, (able[-1],), mark) if content and able else []
