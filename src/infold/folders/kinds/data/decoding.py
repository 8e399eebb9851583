"""Turns a lossless view back into ordinary JSON, from the view's text alone. It is what proves a view lossless."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

from infold.folders.kinds.data import spacing, values
from infold.folders.kinds.data.notation import KEY_COLUMN, OTHER, VARIES, Place, plain
from infold.folders.kinds.data.values import DECODER, quote

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_TAG = re.compile(r"<unescaped(?: json ([\w= -]+))?>|</unescaped( cut off)?>")
_HEADING = re.compile(r"(?<!\d)(\d{1,9}) JSON (objects|lists|lines|members)( like [{\[].*+|, shown as rows:)(?:\n|\Z)")
_NAME = re.compile(rf'(?:\[(\d+)\]|({_STRING}|[^.,"\[]+))([.,]?)')
_SCALARS = re.compile(rf'(?:{_STRING}|[^"{{\[]++)*+')
_SCALAR = re.compile(rf"({_STRING}|[^,]*+),")
_BLANK = re.compile(rf"{_STRING}|…")
# A blank is read as -Infinity. A template that has a real one fails the check, and so is not used.
_BLANKS = values.decoder(constant=lambda word: VARIES if word == "-Infinity" else word.encode())


def restores(view: str, original: list[Any]) -> bool:
    """Whether a view holds the same pieces: every key in its place, and every string and number as it was spelt."""
    try:
        # Dicts compare equal in any order, and their reprs do not.
        return repr(values.pieces(decode(view))) == repr(original)
    except (ValueError, LookupError, AttributeError, TypeError):  # Stray text that mimics a view.
        return False


def is_view(text: str) -> bool:
    return "</unescaped" in text or ", shown as rows:\n" in text or ", shown by what differs:\n" in text


def decode(view: str) -> str:
    open_strings: list[tuple[str | None, list[str]]] = [(None, [])]
    position = 0
    for tag in _TAG.finditer(view) if "</unescaped" in view else ():
        open_strings[-1][1].append(view[position : tag.start()])
        position = tag.end()
        if tag[0][1] != "/":
            open_strings.append((tag[1], []))
        else:
            style, parts = open_strings.pop()
            text = spacing.apply(_without_rows("".join(parts)), style) if style else "".join(parts)
            open_strings[-1][1].append(quote(text)[: -1 if tag[2] else None])
    return _without_rows("".join(open_strings[0][1]) + view[position:])


def _without_rows(text: str) -> str:
    parts = []
    position = 0
    while heading := _HEADING.search(text, position):
        parts.append(text[position : heading.start()])
        like, _, form = heading[3].removeprefix(" like ").rpartition(", shown ")
        lines = []
        position = heading.end()
        for _ in range(min(int(heading[1]) + (form == "as rows:"), len(text) - position)):
            end = text.find("\n", position)
            end = len(text) if end < 0 else end
            lines.append(text[position:end])
            position = end + 1
        position -= heading[2] == "lines"
        header = lines.pop(0).removeprefix(f"{KEY_COLUMN},") if form == "as rows:" else None
        items = _items(_template(like, header), lines, keyed=heading[2] == "members", wide=header is None)
        parts.append(("\n" if heading[2] == "lines" else ",").join(items))
    return "".join(parts) + text[position:]


@dataclass(frozen=True, slots=True)
class Frame:
    """An object or a list of the template that has a blank in it. Other parts are held as their JSON."""

    brackets: str
    parts: list[tuple[str | int, str, Any]]  # The key, the key as it is written, and what is under it.


def _items(template: Frame, lines: list[str], *, keyed: bool, wide: bool) -> Iterator[str]:
    for line in lines:
        start = DECODER.raw_decode(line)[1] + 1 if keyed else 0
        key = f"{line[: start - 1]}:" if keyed else ""
        if wide and line.startswith(OTHER, start):
            yield key + line[start + len(OTHER) :]
        elif wide:
            yield key + _fill(template, list(_own_cells(template, DECODER.decode(line[start:])))[::-1])
        else:
            cells = _cells(line, start)
            yield key + (cells[0] if len(cells) == 1 else _fill(template, cells[::-1]))


def _template(like: str, header: str | None) -> Any:
    if like:
        return _frame(_BLANKS.decode(_BLANK.sub(lambda token: "-Infinity" if token[0] == "…" else token[0], like)))
    root: dict[Any, Any] = {}
    place: Place = ()
    for position, name, after in _NAME.findall(f"{header},"):
        place += (int(position) if position else DECODER.decode(name) if name[0] == '"' else name,)
        if after == ",":
            reduce(lambda target, key: target.setdefault(key, {}), place[:-1], root)[place[-1]] = VARIES
            place = ()
    return _frame(root)


def _frame(value: Any) -> Any:
    if not isinstance(value, dict | list):
        return value if value is VARIES else plain(value)
    members: list[tuple[Any, Any]] = list(value.items() if isinstance(value, dict) else enumerate(value))
    parts = [(key, "" if type(key) is int else f"{quote(key)}:", _frame(item)) for key, item in members]
    if all(type(part) is str for _, _, part in parts):
        return plain(value)
    return Frame("[]" if type(members[0][0]) is int else "{}", parts)


def _cells(line: str, position: int) -> list[str]:
    if _SCALARS.fullmatch(line, position):
        return _SCALAR.findall(line + ",", position)
    cells = []
    while position <= len(line):
        end = position if line[position : position + 1] in ("", ",") else DECODER.raw_decode(line, position)[1]
        cells.append(line[position:end])
        position = end + 1
    return cells


def _own_cells(frame: Frame, own: Any) -> Iterator[str]:
    members = dict(enumerate(own)) if isinstance(own, list) else own
    for key, _, part in frame.parts:
        if part is VARIES:
            yield plain(members[key]) if key in members else ""
        elif type(part) is Frame:
            yield from _own_cells(part, members.get(key, {}))


def _fill(frame: Frame, cells: list[str]) -> str:
    """Takes cells from the end of the list. An object that has no field left is itself absent."""
    members = []
    for _, key, part in frame.parts:
        if text := cells.pop() if part is VARIES else part if type(part) is str else _fill(part, cells):
            members.append(key + text)
    return frame.brackets[0] + ",".join(members) + frame.brackets[1] if members else ""
