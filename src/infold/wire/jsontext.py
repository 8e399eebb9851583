"""JSON as bytes: where each value lies, so that one can be replaced and every other byte kept.

msgspec does the scanning. What it refuses but providers may accept (lone surrogates, huge numbers, very deep nesting)
takes a slower path with the same answers.
"""

import json
import re
from collections.abc import Iterable
from operator import itemgetter
from typing import Any

import msgspec

Span = tuple[int, int]
Path = tuple[str | int, ...]
Patch = tuple[Span, bytes]  # Other bytes for a span.

_DEEPEST = 64
_STRING = rb'"(?:[^"\\]++|\\.)*+"?'  # The closing quote is optional, or a cut string would be scanned many times.
_TOKEN = re.compile(_STRING + rb"|[\[\]{}]", re.DOTALL)
_SCALAR = re.compile(_STRING + rb"|[^\s,\]}]+", re.DOTALL)
_KEY = re.compile(rb"\s*[{,]\s*(" + _STRING + rb")\s*:\s*", re.DOTALL)
_BEFORE_ELEMENT = re.compile(rb"\s*[\[,]\s*(?=[^\s\]])")
_EMPTY = re.compile(rb"\s*[\[{]\s*[\]}]")
_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])
_WRITER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
_SORTING_WRITER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True)
_REFUSED = (msgspec.DecodeError, RecursionError, UnicodeDecodeError)


def loads(data: bytes) -> Any:
    """Raises ValueError for what is not JSON. Values nested too deeply for Python come back as null."""
    try:
        return msgspec.json.decode(data)
    except _REFUSED:
        text = _flattened(data).decode("utf-8-sig", "surrogatepass")
        return json.loads(text, strict=False, parse_int=lambda digits: int(digits) if len(digits) < 4000 else digits)


def dumps(value: Any, sort_keys: bool = False) -> bytes:
    text = (_SORTING_WRITER if sort_keys else _WRITER).encode(value)
    return text.encode(errors="backslashreplace")  # Which spells a lone surrogate as JSON does.


def spelled(value: Any) -> str:
    """A value as the text that a model reads. Empty if it is nested too deeply to write."""
    try:
        return _WRITER.encode(value)
    except RecursionError:
        return ""


def members(data: bytes, span: Span) -> dict[str, Span]:
    """The values of the object at `span`. Of duplicate keys the last counts."""
    known = _scan(_OBJECT, data, span) or {}
    found, at = {}, span[0]
    while key := _KEY.match(data, at, span[1]):
        name, start = loads(key[1]), key.end()
        raw = known.get(name)
        # What msgspec found is this very value, unless the key occurs twice.
        if raw is not None and data[start] in b'"[{' and data.startswith(memoryview(raw), start):
            at = start + len(raw)
        else:
            at = _end_of(data, start)
        found[name] = start, at
    return found


def elements(data: bytes, span: Span) -> list[Span]:
    lengths = map(len, _scan(_ARRAY, data, span) or ())
    found, at = [], span[0]
    while before := _BEFORE_ELEMENT.match(data, at, span[1]):
        start, length = before.end(), next(lengths, 0)
        at = start + length if length else _end_of(data, start)
        found.append((start, at))
    return found


def is_empty(data: bytes, span: Span) -> bool:
    """Whether the object or array at `span` holds nothing."""
    return bool(_EMPTY.match(data, span[0]))


def locate(data: bytes, paths: Iterable[Path], root: Span | None = None) -> list[Span]:
    """Where each path leads, from the value at `root`. A container is scanned once, however many paths cross it."""
    scanned: dict[Span, Any] = {}
    found = []
    for path in paths:
        span = root or (0, len(data))
        for step in path:
            if span not in scanned:
                scanned[span] = elements(data, span) if isinstance(step, int) else members(data, span)
            span = scanned[span][step]
        found.append(span)
    return found


def splice(data: bytes, patches: Iterable[Patch]) -> bytes:
    pieces: list[bytes | memoryview] = []
    whole, at = memoryview(data), 0
    for (start, end), replacement in sorted(patches, key=itemgetter(0)):
        pieces += whole[at:start], replacement
        at = end
    return b"".join([*pieces, whole[at:]]) if pieces else data


def _scan(decoder: msgspec.json.Decoder[Any], data: bytes, span: Span) -> Any:
    try:
        return decoder.decode(memoryview(data)[span[0] : span[1]])
    except msgspec.ValidationError:
        raise ValueError("JSON of another shape") from None
    except _REFUSED:
        if not isinstance(loads(data[span[0] : span[1]]), dict if decoder is _OBJECT else list):
            raise ValueError("JSON of another shape") from None
        return None


def _end_of(data: bytes, start: int) -> int:
    if data[start] not in b"[{" and (scalar := _SCALAR.match(data, start)):
        return scalar.end()
    depth = 0
    for token in _TOKEN.finditer(data, start):
        first = data[token.start()]
        if first in b"[{":
            depth += 1
        elif first in b"]}":
            depth -= 1
        if not depth:
            return token.end()
    raise ValueError("unbalanced JSON")


def _flattened(data: bytes) -> bytes:
    edits, depth, start = [], 0, 0
    for token in _TOKEN.finditer(data):
        first = data[token.start()]
        if first in b"[{":
            depth += 1
            start = token.start() if depth == _DEEPEST else start
        elif first in b"]}":
            if depth == _DEEPEST:
                edits.append(((start, token.end()), b"null"))
            depth -= 1
    if depth:
        raise ValueError("unbalanced JSON")
    return splice(data, edits)
