"""A request, read in place: its items, and where each lies in the client's bytes."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

from infold.memo import Memo, lazy
from infold.wire import jsontext, toolset
from infold.wire.base import Wire, string, table
from infold.wire.jsontext import Path, Span
from infold.wire.model import Item, Traits

ITEM_OVERHEAD = 1000  # Bytes of memory that an item takes beyond its text.

_MARKED_BYTES = 1 << 19
_BOM = b"\xef\xbb\xbf"
_MODEL_IN_PATH = re.compile(r"/(?:models|deployments)/([^/:]+)|/model/(.+)/(?:invoke|converse|count-tokens)")


class KnownItems:
    """Items that have been read, by their kind and their bytes.

    A breakpoint moves on with each request, so an item that has one is seldom seen again. Few of those are kept.
    """

    def __init__(self, budget: int = 0) -> None:
        self._plain: Memo[tuple[str, bytes], Item] = Memo(budget)
        self._marked: Memo[tuple[str, bytes], Item] = Memo(min(budget, _MARKED_BYTES))

    def expect(self, size: int) -> None:
        self._plain.expect(size)

    def get(self, kind: str, raw: bytes) -> Item | None:
        return self._plain.get((kind, raw)) or self._marked.get((kind, raw))

    def put(self, kind: str, item: Item, is_passing: bool) -> Item:
        memo = self._marked if is_passing else self._plain
        return memo.put((kind, item.raw), item, len(item.raw) + ITEM_OVERHEAD)


class Fields(Mapping[str, Any]):
    """An object's members, each parsed when it is asked for."""

    def __init__(self, body: bytes, span: Span, spans: dict[str, Span] | None = None) -> None:
        self._body = body
        self.span = span
        self.spans = jsontext.members(body, span) if spans is None else spans

    def __getitem__(self, name: str) -> Any:
        return jsontext.loads(self.raw(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self.spans)

    def __len__(self) -> int:
        return len(self.spans)

    def raw(self, name: str) -> bytes:
        start, end = self.spans[name]
        return self._body[start:end]


@dataclass(frozen=True, eq=False)
class Request:
    wire: Wire
    body: bytes
    fields: Fields
    model: str
    tools: Item
    system: Item
    items: list[Item]
    starts: list[int]  # Where each item begins in the body.

    @lazy
    def traits(self) -> Traits:
        return self.wire.traits(self.fields)

    @lazy
    def toolsets(self) -> list[toolset.Toolset]:
        return [item.toolset for item in (self.tools, *self.items) if item.toolset]

    @lazy
    def offers_unfold(self) -> bool:
        return toolset.offers_unfold(self.toolsets)

    @property
    def has_item_list(self) -> bool:
        """False where the history is one user message, given as a bare string."""
        return self.body[self.fields.spans[self.wire.history][0]] == ord("[")

    def path_to(self, index: int, within: Path = ()) -> Path:
        """The path to the item at `index`, or to a value within it."""
        return (self.wire.history, index, *within)

    def locate(self, path: Path) -> Span:
        """Where the value at `path` lies in the body."""
        if not path:
            return self.fields.span
        if path[0] == self.wire.history and len(path) > 1:
            index = int(path[1])
            offset = self.starts[index]
            start, end = self.items[index].locate(path[2:])
            return offset + start, offset + end
        return jsontext.locate(self.body, [path[1:]], self.fields.spans[str(path[0])])[0]

    def elements(self, path: Path) -> list[Span]:
        """Where each element of the array at `path` lies."""
        if path == (self.wire.history,):
            return [(start, start + len(item.raw)) for start, item in zip(self.starts, self.items, strict=True)]
        return jsontext.elements(self.body, self.locate(path))


def read(wire: Wire, body: bytes, path: str = "", known: KnownItems | None = None) -> Request | None:
    """None for a body that is not JSON or not in the wire's shape. `known` spares reading an item twice."""
    try:
        return _read(wire, body, path, known or KnownItems())
    except ValueError:
        return None


def _read(wire: Wire, body: bytes, path: str, known: KnownItems) -> Request | None:
    def item_of(kind: str, raw: bytes, reader: Callable[[Any], Item]) -> Item:
        kind_on_wire = f"{wire.name} {kind}"
        if item := known.get(kind_on_wire, raw):
            return item
        item = replace(reader(jsontext.loads(raw)), raw=raw)
        return known.put(kind_on_wire, item, is_passing=kind == "item" and item.ttl is not None)

    def field(name: str) -> bytes:
        return fields.raw(name) if name in fields.spans else b"null"

    def tools(value: Any) -> Item:
        listed = wire.tool_list(value)
        return wire.tools(listed if isinstance(listed, list) else [])

    start = len(_BOM) if body.startswith(_BOM) else 0
    outer = fields = Fields(body, (start, len(body.rstrip())))
    for envelope in wire.envelopes:
        if envelope in fields.spans:
            fields = Fields(body, fields.spans[envelope])
    history = fields.spans.get(wire.history)
    if history is None:
        return None

    if body[history[0]] == ord('"'):  # Responses takes one user message as a bare string.
        spans = [history]
        items = [item_of("words", field(wire.history), lambda words: wire.item({"role": "user", "content": words}))]
    else:
        spans = jsontext.elements(body, history)
        items = [item_of("item", body[first:last], lambda value: wire.item(table(value))) for first, last in spans]
    system = next((name for name in wire.system if name in fields.spans), "")
    return Request(
        wire,
        body,
        fields,
        model=string(outer.get("model") or outer.get("modelId")) or _model_in(path),
        tools=item_of("tools", field(wire.tools_field), tools),
        system=item_of("system", field(system), wire.system_item),
        items=items,
        starts=[first for first, _ in spans],
    )


def _model_in(path: str) -> str:
    found = _MODEL_IN_PATH.search(unquote(path))
    return (found[1] or found[2]) if found else ""
