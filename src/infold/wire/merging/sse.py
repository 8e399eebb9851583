"""Server-sent events, taken out of a stream that may be split anywhere."""

import re
from dataclasses import dataclass

from infold.wire import jsontext
from infold.wire.base import Json, string

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")


@dataclass(frozen=True, slots=True)
class Event:
    raw: bytes
    value: Json | None  # None for a comment, or for data that is no JSON object.

    @property
    def is_terminator(self) -> bool:
        return self.value is None and self.raw.rstrip().endswith(b"[DONE]")


class Splitter:
    def __init__(self) -> None:
        self._rest = bytearray()

    def feed(self, piece: bytes) -> list[Event]:
        searched = max(0, len(self._rest) - 3)  # An event's end may straddle two pieces.
        self._rest += piece
        events, start = [], 0
        for end in _EVENT_END.finditer(self._rest, searched):
            events.append(_event(bytes(self._rest[start : end.end()])))
            start = end.end()
        self._rest = self._rest[start:] if start else self._rest
        return events

    def finish(self) -> list[Event]:
        """A last event may lack its empty line."""
        rest, self._rest = bytes(self._rest), bytearray()
        return [_event(rest + b"\n\n")] if rest.strip() else []


def written(value: Json, is_named: bool) -> bytes:
    name = f"event: {string(value.get('type'))}\n".encode() if is_named else b""
    return name + b"data: " + jsontext.dumps(value) + b"\n\n"


def _event(raw: bytes) -> Event:
    data = b"\n".join(line[5:] for line in raw.splitlines() if line.startswith(b"data:"))
    try:
        value = jsontext.loads(data)
    except ValueError:
        value = None
    return Event(raw, value if isinstance(value, dict) else None)
