"""Reads the requests of running conversations quickly.

A conversation resends its whole history on every call. So each item is parsed once and then known by its bytes, and a
body that starts like a recent one is scanned only from there on.
"""

import threading
from dataclasses import replace

from infold.wire.base import Wire
from infold.wire.jsontext import Span
from infold.wire.request import ITEM_OVERHEAD, Fields, KnownItems, Request, read

UNSETTLED = 3  # The last items of a request differ in the next, as their breakpoints move on.

_ITEM_BYTES = 16 << 20
_RECENT_BYTES = 8 << 20
_MOST_RECENT = 32
_ALWAYS_RECENT = 2  # Kept whatever their size, since the largest requests gain the most.


class Reader:
    def __init__(self) -> None:
        self._items = KnownItems(_ITEM_BYTES)
        self._recent: tuple[Request, ...] = ()  # The latest first.
        self._lock = threading.Lock()

    def read(self, wire: Wire, body: bytes, path: str = "") -> Request | None:
        """Gives what `request.read` would."""
        earlier = next((each for each in self._recent if each.wire is wire and _continues(body, each)), None)
        request = self._read_after(earlier, body, path) if earlier else None
        if request is None:
            self._items.expect(len(body))
            request = read(wire, body, path, self._items)
            self._items.expect(len(body) + ITEM_OVERHEAD * len(request.items if request else ()))
        if request and len(request.items) > 2 * UNSETTLED:
            self._remember(request, earlier)
        return request

    def _read_after(self, earlier: Request, body: bytes, path: str) -> Request | None:
        """Reads the body with the items that it shares cut out, then puts them back."""
        start, end = earlier.starts[0], earlier.starts[-UNSETTLED]
        rest = read(earlier.wire, body[:start] + body[end:], path, self._items)
        if rest is None or rest.starts[:1] != [start]:
            return None

        def moved(place: int) -> int:
            return place + end - start if place > start else place

        def whole(span: Span) -> Span:
            return moved(span[0]), moved(span[1])

        spans = {name: whole(span) for name, span in rest.fields.spans.items()}
        return replace(
            rest,
            body=body,
            fields=Fields(body, whole(rest.fields.span), spans),
            items=earlier.items[:-UNSETTLED] + rest.items,
            starts=earlier.starts[:-UNSETTLED] + [place + end - start for place in rest.starts],
        )

    def _remember(self, request: Request, replaced: Request | None) -> None:
        with self._lock:
            kept = [request, *(each for each in self._recent if each is not replaced)][:_MOST_RECENT]
            while len(kept) > _ALWAYS_RECENT and sum(len(each.body) for each in kept) > _RECENT_BYTES:
                kept.pop()
            self._recent = tuple(kept)


def _continues(body: bytes, earlier: Request) -> bool:
    return body.startswith(memoryview(earlier.body)[: earlier.starts[-UNSETTLED]])
