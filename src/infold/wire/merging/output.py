"""Reads the provider's bytes into a merger, and writes what the merger gives as the client's bytes."""

from infold.wire import jsontext
from infold.wire.base import Json, objects, table
from infold.wire.merging import sse
from infold.wire.merging.base import Merger

_ENDING_EVENTS = 3  # So many may be held back at the end of a round.


class Output:
    """The bytes for the client. Whatever the merger leaves unchanged goes out as it came."""

    def __init__(self, merger: Merger) -> None:
        self._merger = merger
        self._splitter = sse.Splitter()
        self.is_stream: bool | None = None  # Its own first bytes say, since gateways mislabel both ways.
        self._body = bytearray()  # Of a response that is not a stream.
        self._ready = bytearray()
        self._latest: list[sse.Event] = []  # So that one which was held back goes out in its own bytes.
        self._terminator = b""

    def feed(self, piece: bytes) -> None:
        if self.is_stream is None and piece.strip():
            self.is_stream = piece.lstrip()[:1] not in (b"{", b"[")
        if self.is_stream:
            self._take(self._splitter.feed(piece))
        else:
            self._body += piece

    def release(self) -> bytes:
        ready, self._ready = bytes(self._ready), bytearray()
        return ready

    def end_round(self) -> None:
        if self.is_stream:
            self._take(self._splitter.finish())
        else:
            self._ready += self._whole(bytes(self._body))

    def next_round(self) -> None:
        self._write(self._merger.next_round())
        self._latest, self._terminator = [], b""

    def finish(self) -> bytes:
        if self.is_stream:
            self._write(self._merger.closing())
        return self.release() + self._terminator

    def fail(self, error: Json) -> bytes:
        self._write([self._merger.error_event(error)])
        return self.release()

    def _take(self, events: list[sse.Event]) -> None:
        for event in events:
            if event.is_terminator:
                self._terminator = event.raw
            elif event.value is None:
                self._ready += event.raw
            else:
                self._latest = [*self._latest[-_ENDING_EVENTS:], event]
                self._write(self._merger.take(event.value))

    def _write(self, values: list[Json]) -> None:
        for value in values:
            raw = next((event.raw for event in self._latest if event.value is value), None)
            self._ready += raw or sse.written(value, self._merger.names_events)

    def _whole(self, body: bytes) -> bytes:
        merger = self._merger
        try:
            value = jsontext.loads(body)
        except ValueError:
            return body
        shown: Json | list[Json]
        if isinstance(value, list):  # Gemini's stream, where it is not asked for as events.
            shown = []
            for _, event in objects(value):
                shown += merger.take(event)
            shown += merger.closing()
        else:
            shown = merger.take_whole(table(value))
        return jsontext.dumps(shown) if merger.is_edited else body
