"""Reads a copy of a response once it has ended, so how it was split into chunks cannot matter."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from infold.wire import encodings, jsontext
from infold.wire.base import Wire, objects, string, table
from infold.wire.model import HUNG_UP, Answer

_LINE_END = re.compile(rb"\r\n?")
# Most of a stream is deltas of text, which need no parsing.
_TELLING = re.compile(
    rb'usage|_stop"|finish_reason"\s?:\s?"|finishReason|\.done"|error|"response"'
    rb'|"tool_use"|"partial_json"|"signature"|"redacted_thinking"'
    rb'|"stopReason"|"redactedContent"|"function_call"|"arguments_delta"|"step\.stop"|"interaction"'
)
_FRAME_PRELUDE, _FRAME_CHECKSUM = 12, 4
_COPY_LIMIT = 32 * encodings.MB


class Copy:
    """Gathers a response while it is passed on."""

    def __init__(self, limit: int = _COPY_LIMIT) -> None:
        self.status, self.encoding = HUNG_UP, ""
        self._room = limit
        self._chunks: list[bytes] = []

    def add(self, chunk: bytes) -> None:
        self._room -= len(chunk)
        if self._room >= 0:
            self._chunks.append(chunk)

    def read(self, wire: Wire) -> Answer:
        try:
            body = encodings.decode(b"".join(self._chunks), self.encoding, _COPY_LIMIT)
        except encodings.TooLarge:
            body = None
        return read(wire, self.status, body or b"")


def read(wire: Wire, status: int, body: bytes) -> Answer:
    """The body's own first bytes say whether it is a stream: gateways mislabel both ways."""
    answer = Answer(status)
    for _, event in objects(list(_events(body))):
        hear(wire, event, answer)
    return answer


def hear(wire: Wire, event: dict[str, Any], answer: Answer) -> None:
    wire.hear(event, answer)
    if event.get("error"):
        answer.finished = False
    if answer.usage and not answer.usage.prompt:
        answer.usage = None  # Zeros are a gateway's placeholder, not a free request.


def is_telling(event: bytes) -> bool:
    return bool(_TELLING.search(event))


def _events(body: bytes) -> Iterator[Any]:
    body = body.removeprefix(b"\xef\xbb\xbf")
    if body.lstrip()[:1] in (b"{", b"["):
        whole = _parsed(body)
        return iter(whole if isinstance(whole, list) else [whole])
    return map(_parsed, filter(is_telling, _frames(body) if body[:1] == b"\0" else _data(body)))


def _data(stream: bytes) -> Iterator[bytes]:
    """Server-sent events."""
    for event in _LINE_END.sub(b"\n", stream).split(b"\n\n"):
        yield b"\n".join(line[5:] for line in event.split(b"\n") if line.startswith(b"data:"))


def _frames(stream: bytes) -> Iterator[bytes]:
    """Bedrock's binary event stream. A frame's payload is one event of Converse, or holds a model's own in base64."""
    at = 0
    while (length := int.from_bytes(stream[at : at + 4])) > _FRAME_PRELUDE:
        start = at + _FRAME_PRELUDE + int.from_bytes(stream[at + 4 : at + 8])
        at += length
        payload = stream[start : at - _FRAME_CHECKSUM]
        wrapped = string(table(_parsed(payload)).get("bytes")) if b'"bytes"' in payload else ""
        with suppress(ValueError):
            yield base64.b64decode(wrapped) if wrapped else payload


def _parsed(data: bytes) -> Any:
    try:
        return jsontext.loads(data)
    except ValueError:
        return None
