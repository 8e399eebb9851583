"""Promise: only the text of tool results changes.

A request is read in place and its views are spliced into the client's own bytes. A conversation resends its whole
history on every call, so each item is parsed once and then known by its bytes, and a body that starts like a recent one
is scanned only from there on.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote

from infold.memo import Memo, lazy
from infold.wire import jsontext
from infold.wire.base import Wire, string, table
from infold.wire.jsontext import Edit, Span
from infold.wire.model import Item, Result, Traits

_BOM = b"\xef\xbb\xbf"
_MODEL_IN_PATH = re.compile(r"/(?:models|deployments)/([^/:]+)|/model/(.+)/invoke")
_ITEMS: Memo[tuple[str, bytes], Item] = Memo(16 << 20)
_ITEM_OVERHEAD = 1000
_RECENT: deque["Request"] = deque(maxlen=32)
_RECENT_BYTES = 8 << 20
_UNSETTLED = 3  # The last items of a request differ in the next, as their breakpoints move on.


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
    # What a reader worked out from the first items. It is handed on to a request that starts like this one.
    heirlooms: dict[type, Any] = field(default_factory=dict)

    @property
    def settled(self) -> int:
        """How many items the conversation's next request will repeat byte for byte."""
        return max(0, len(self.items) - _UNSETTLED)

    @lazy
    def traits(self) -> Traits:
        return self.wire.traits(self.fields)

    @lazy
    def offers_unfold(self) -> bool:
        return self.tools.offers_unfold or any(item.offers_unfold for item in self.items)

    def edits(self, views: Iterable[tuple[int, Result, bytes]]) -> Iterator[Edit]:
        """The edits that put each view, a JSON string, in place of a result of the item at that index."""
        for index, result, view in views:
            start, end = self.items[index].spans[result]
            yield (self.starts[index] + start, self.starts[index] + end), view


def read(wire: Wire, body: bytes, path: str = "") -> Request | None:
    """None for a body that is not JSON or not in the wire's shape."""
    earlier = next((each for each in tuple(_RECENT) if each.wire is wire and _continues(body, each)), None)
    request = (earlier and _read_after(earlier, body, path)) or _read(wire, body, path)
    if request and len(request.items) > 2 * _UNSETTLED and len(body) < _RECENT_BYTES / 2:
        with suppress(ValueError, IndexError):  # Another thread was there first.
            if earlier:
                _RECENT.remove(earlier)
            while _RECENT and sum([len(each.body) for each in tuple(_RECENT)]) + len(body) > _RECENT_BYTES:
                _RECENT.pop()
        _RECENT.appendleft(request)
    return request


def _continues(body: bytes, earlier: Request) -> bool:
    return body.startswith(memoryview(earlier.body)[: earlier.starts[-_UNSETTLED]])


def _read_after(earlier: Request, body: bytes, path: str) -> Request | None:
    """Reads the body with the items that it shares cut out, then puts them back."""
    start, end = earlier.starts[0], earlier.starts[-_UNSETTLED]
    rest = _read(earlier.wire, body[:start] + body[end:], path)
    if rest is None or rest.starts[:1] != [start]:
        return None

    def moved(span: Span) -> Span:
        return span[0] + (end - start) * (span[0] > start), span[1] + (end - start) * (span[1] > start)

    return replace(
        rest,
        body=body,
        fields=Fields(body, moved(rest.fields.span), {name: moved(span) for name, span in rest.fields.spans.items()}),
        items=earlier.items[:-_UNSETTLED] + rest.items,
        starts=earlier.starts[:-_UNSETTLED] + [at + end - start for at in rest.starts],
        heirlooms=dict(earlier.heirlooms),
    )


def _read(wire: Wire, body: bytes, path: str) -> Request | None:
    try:
        outer = fields = Fields(body, (len(_BOM) * body.startswith(_BOM), len(body)))
        if envelope := next((name for name in wire.envelopes if name in outer.spans), None):
            fields = Fields(body, outer.spans[envelope])
        history = fields.spans.get(wire.history)
        if history is None:
            return None
        if body[history[0]] == ord('"'):  # Responses takes one user message as a bare string.
            said = wire.item({"role": "user", "content": fields[wire.history]})
            spans, items = [history], [replace(said, raw=fields.raw(wire.history))]
        else:
            spans = jsontext.elements(body, history)
            items = _items(wire, body, spans)
        system = next((name for name in wire.system if name in fields.spans), "")
        return Request(
            wire,
            body,
            fields,
            model=string(outer.get("model")) or _model_in(path),
            tools=_field(wire, fields, "tools", lambda value: wire.tools(value if isinstance(value, list) else [])),
            system=_field(wire, fields, system, wire.system_item),
            items=items,
            starts=[start for start, _ in spans],
        )
    except ValueError:
        return None


def _items(wire: Wire, body: bytes, spans: list[Span]) -> list[Item]:
    known, name = _ITEMS.get, wire.name
    return [
        known(key := (name, body[start:end])) or _remember(key, lambda value: wire.item(table(value)))
        for start, end in spans
    ]


def _field(wire: Wire, fields: Fields, name: str, reader: Callable[[Any], Item]) -> Item:
    key = f"{wire.name}.{name}", fields.raw(name) if name in fields.spans else b"null"
    return _ITEMS.get(key) or _remember(key, reader)


def _remember(key: tuple[str, bytes], reader: Callable[[Any], Item]) -> Item:
    raw = key[1]
    return _ITEMS.put(key, replace(reader(jsontext.loads(raw)), raw=raw), len(raw) + _ITEM_OVERHEAD)


def _model_in(path: str) -> str:
    found = _MODEL_IN_PATH.search(unquote(path))
    return (found[1] or found[2]) if found else ""
