"""Reads the JSON in a text, losing nothing: key order, repeated keys and the spelling of numbers all survive.

A value is a dict, list, str, bool or None as usual, but a number is the `bytes` of its spelling. A text is a list of
pieces: values, runs of objects, and the stray text between them. So a header, a log with other lines in it and a
document that is cut off anywhere are all read the same way.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from json.encoder import encode_basestring
from typing import Any

from infold.folders.protocol import Declined

MAX_DEPTH = 48
LONG_STRING = 200  # Shorter strings are never looked into.
STRING = r'"(?:[^"\\\n]++|\\.)*+"'  # The pattern of a JSON string.


class Repeated(str):
    """A key that its object has already. It equals no other key, so both values stay."""

    __slots__ = ()
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other


@dataclass(frozen=True, slots=True)
class Stray:
    """Text that is written as it is."""

    text: str


ABSENT = Stray("")  # In place of the value of a field that a record lacks.


@dataclass(frozen=True, slots=True)
class Run:
    """Objects that follow one another: JSON Lines, or what is left of a list."""

    items: list[Any]
    separator: str
    lines: list[tuple[int, int]] = field(default_factory=list, repr=False)  # Each item's first and last, from 0.


@dataclass(frozen=True, slots=True)
class Quoted:
    """A long string literal in stray text, such as a Python repr's. `cut` if its closing quote never comes."""

    value: str
    cut: bool


def members_of(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        members = {}
        for key, value in pairs:
            members[Repeated(key) if key in members else key] = value
    return members


def decoder(constant: Callable[[str], Any] = str.encode) -> json.JSONDecoder:
    return json.JSONDecoder(
        object_pairs_hook=members_of, parse_float=str.encode, parse_int=str.encode, parse_constant=constant
    )


DECODER = decoder()

_QUOTED = rf"""(?<=[=:\ ])(?<![^=:]\ )(?P<quote>["'])(?=[^\n]{{{LONG_STRING}}})"""
_START = re.compile(
    rf"""\{{\s{{0,200}}+"|\[(?=\s{{0,200}}+\{{\s{{0,200}}+")|^\[(?=\s{{0,200}}+["\[\d-])|^"|{_QUOTED}""", re.M
)
_ONLY_QUOTED = re.compile(_QUOTED)
_BODY = {
    quote: re.compile(rf"(?:[^{quote}\\\n]++|\\(?:u[0-9a-fA-F]{{4}}|x[0-9a-f]{{2}}|U000[0-9a-f]{{5}}|[^uxU\n]))*+")
    for quote in "\"'"
}
_BETWEEN = re.compile(r"\s*+(,?)\s*+")
_ESCAPE = re.compile(r"\\(?:x(\w\w)|U(\w{8})|(.))|\"")
_PYTHON = re.compile(r"""'((?:[^'\\\n]++|\\.)*+)'|"((?:[^"\\\n]++|\\.)*+)"|(True|False|None)|['"].*""")
_WORDS = {"True": "true", "False": "false", "None": "null"}
_SURROGATE = re.compile("[\ud800-\udfff]")


def pieces(text: str, *, strings_only: bool = False) -> list[Any]:
    """Splits a text into values and what lies between. With `strings_only`, objects and lists count as stray."""
    found: list[Any] = []
    spans: list[tuple[int, int]] = []
    patience = 16 * len(text) + 4096  # A failed attempt is read again from the next bracket, so bound the total.
    position = done = 0
    opening = _ONLY_QUOTED if strings_only else _START
    while patience > 0 and (start := opening.search(text, position)):
        try:
            value, position = _quoted(text, start) if start["quote"] else DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            patience -= error.pos - start.start() + error.pos // 64 + 64
            position = start.start() + 1
            continue
        except RecursionError:
            raise Declined("nested too deeply") from None
        if isinstance(value, dict | list | Quoted) or (isinstance(value, str) and len(value) >= LONG_STRING):
            found += [Stray(text[done : start.start()]), value]
            spans.append((start.start(), position))
            done = position
    joined = _with_runs(text, found, spans)
    if done < len(text):
        joined.append(Stray(text[done:]))
    return joined


def _quoted(text: str, start: re.Match[str]) -> tuple[Quoted | None, int]:
    body = _BODY[start["quote"]].match(text, start.end())
    assert body
    cut = not text.startswith(start["quote"], body.end())
    end = body.end() if cut else body.end() + 1
    if len(body[0]) < LONG_STRING or body[0].count("\\n") + body[0].count('\\"') < max(4, len(body[0]) / 500):
        return None, end
    try:
        return Quoted(json.loads(_as_json_string(body[0])), cut), end
    except ValueError:
        return None, end


def _with_runs(text: str, found: list[Any], spans: list[tuple[int, int]]) -> list[Any]:
    joined: list[Any] = []
    line = 0
    for stray, value, (start, end) in zip(found[::2], found[1::2], spans, strict=True):
        first = line + stray.text.count("\n")
        line = first + text.count("\n", start, end)
        separator = _separator(stray.text)
        last = joined[-1] if joined else None
        if isinstance(value, dict) and isinstance(last, Run) and separator and last.separator in ("", separator):
            last.items.append(value)
            last.lines.append((first, line))
            if not last.separator:
                joined[-1] = Run(last.items, separator, last.lines)
        else:
            if stray.text:
                joined.append(stray)
            joined.append(Run([value], "", [(first, line)]) if isinstance(value, dict) else value)
    return joined


def _separator(between: str) -> str:
    """A comma or a line feed, if there is nothing else between two values but white space."""
    found = _BETWEEN.fullmatch(between)
    if found is None:
        return ""
    return found[1] or ("\n" if "\n" in between else "")


def stray_share(found: list[Any], text: str) -> float:
    """How much of a text is neither JSON nor white space."""
    return sum(len("".join(piece.text.split())) for piece in found if isinstance(piece, Stray)) / len(text)


def from_python(text: str) -> str:
    """Respells the strings, True, False and None of a Python repr as JSON."""

    def respell(token: re.Match[str]) -> str:
        body = token[1] if token[1] is not None else token[2]
        return _WORDS.get(token[0], token[0]) if body is None else _as_json_string(body)

    return _PYTHON.sub(respell, text)


def _as_json_string(body: str) -> str:
    def respell(escape: re.Match[str]) -> str:
        code = escape[1] or escape[2]
        if code and re.fullmatch(r"(?:00(?:0.|10)..)?..", code) and not code.strip("0123456789abcdef"):
            return json.dumps(chr(int(code, 16)))[1:-1]
        return {'"': '\\"', "\\'": "'"}.get(escape[0], escape[0])

    return f'"{_ESCAPE.sub(respell, body)}"'


def quote(text: str) -> str:
    literal = encode_basestring(text)
    return literal if literal.isascii() else _SURROGATE.sub(lambda half: f"\\u{ord(half[0]):04x}", literal)


def deeper(depth: int) -> int:
    if depth >= MAX_DEPTH:
        raise Declined("nested too deeply")
    return depth + 1
