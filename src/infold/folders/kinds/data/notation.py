"""Writes values as JSON without white space, with two additions that a reader needs no legend for.

Objects of like shape become rows. Fields that are the same in all of them are stated once:

    [3 JSON objects like {"id":…,"state":"open","user":{"name":…}}, shown as rows:
    id,user.name
    1,"ann"
    2,
    {"an":"object of another shape"}
    ]

An empty cell is an absent field. Nobody can count along a very wide row, so there each object names its own fields.
A string full of escapes becomes `<unescaped>its text</unescaped>`. `decoding` reverses all of this.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from infold.folders.kinds.data import arranging, spacing, values
from infold.folders.kinds.data.arranging import Place
from infold.folders.kinds.data.values import LONG_STRING, Quoted, Run, Stray, deeper, quote

Path = tuple[str, ...]

VARIES = Stray("…")
HIDDEN = Stray("{…}")  # An object of which no field is shown.
KEY_COLUMN = "(key)"
OTHER = "of another shape: "
_WORDS = {True: "true", False: "false", None: "null"}
_BARE = re.compile(r"[^\W\d][\w-]*")
_UNPRINTABLE = re.compile("[\0-\b\v-\x1f\ud800-\udfff]|</?unescaped")
_MIN_ROWS = 3


@dataclass(frozen=True, slots=True)
class Note:
    """Says what a selection leaves out. It stands as an item of a list or a run, or as a key with no value."""

    text: str
    serial: int = 0  # Keeps equal notes apart as keys.
    hides: int = 0  # The items that it stands in for.
    sums_up: tuple[Path, ...] = ()  # In a summary, the field that each phrase is about.


@dataclass(frozen=True, slots=True)
class Unescaped:
    """A string shown by its pieces. `style` says how to space its JSON to get the very same string back."""

    pieces: list[Any]
    style: str = ""
    cut: bool = False


class Whole(dict[str, Any]):
    """An object that keeps a line to itself among rows, since it has fields that the others are shown without."""


def stands_for(aside: Note | Stray) -> int:
    """How many items of a list are behind something that is not itself one."""
    if isinstance(aside, Note):
        return aside.hides
    return 1 if aside == HIDDEN else 0


def write(pieces: list[Any]) -> str:
    return "".join(_value(piece, 0) for piece in pieces)


def plain(value: Any, depth: int = 0) -> str:
    """One value with no rows in it, and its strings left escaped."""
    kind = type(value)
    if kind is str:
        return quote(value)
    if kind is bytes:
        return str(value.decode())
    if kind is dict or kind is Whole:
        depth = deeper(depth)
        return "{" + ",".join([_key(key) + plain(item, depth) for key, item in value.items()]) + "}"
    if kind is list:
        depth = deeper(depth)
        return "[" + ",".join([plain(item, depth) for item in value]) + "]"
    if kind is Unescaped:
        return _unescaped(value, "".join(plain(piece, deeper(depth)) for piece in value.pieces))
    if kind is Run:
        return str(value.separator.join(plain(item, depth) for item in value.items))
    if kind is Quoted:
        literal = quote(value.value)
        return literal[:-1] if value.cut else literal
    return str(value.text) if kind in (Stray, Note) else _WORDS[value]


def _key(key: str | Note) -> str:
    return key.text if isinstance(key, Note) else quote(key) + ":"


def _value(value: Any, depth: int) -> str:
    kind = type(value)
    if kind is dict:
        return "{" + _series(list(value.values()), ",", deeper(depth), list(value)) + "}"
    if kind is list:
        return "[" + _series(value, ",", deeper(depth)) + "]"
    if kind is Run:
        return _series(value.items, value.separator, depth)
    if kind is Unescaped:
        return _unescaped(value, "".join(_value(piece, deeper(depth)) for piece in value.pieces))
    if kind is Quoted and (opened := unescape(value.value, value.cut)):
        return _value(opened, depth)
    if kind is str and len(value) >= LONG_STRING and (opened := unescape(value)):
        return _value(opened, depth)
    return plain(value, depth)


def unescape(text: str, cut: bool = False) -> Unescaped | None:
    """A form of the string that gives it back exactly, if it has escapes enough to pay for the tags."""
    if text.count('"') + text.count("\n") + text.count("\\") < 16 or _UNPRINTABLE.search(text):
        return None
    if text[0] in "[{":
        style = spacing.style_of(text)
        inner = values.pieces(spacing.apply(text, "compact"))
        if spacing.apply("".join(map(plain, inner)), style) == text:
            return Unescaped(inner, style, cut)
    inner = values.pieces(text, strings_only=True)
    return Unescaped(inner if "".join(map(plain, inner)) == text else [Stray(text)], "", cut)


def _unescaped(string: Unescaped, inside: str) -> str:
    opening = f"<unescaped json {string.style}>" if string.style else "<unescaped>"
    closing = "</unescaped cut off>" if string.cut else "</unescaped>"
    return opening + inside + closing


def _series(items: list[Any], separator: str, depth: int, keys: list[Any] | None = None) -> str:
    """Items one after another, or as rows if that is shorter."""
    if not keys and items and type(items[0]) is Note:
        return f"{items[0].text}\n{_series(items[1:], separator, depth)}"
    rows = _as_rows(items, separator, depth, keys) if len(items) >= _MIN_ROWS else None
    if rows and len(items) > 50 and "[{" not in rows:
        return rows
    written = [_value(item, depth) for item in items]
    if keys:
        written = [_key(key) + text for key, text in zip(keys, written, strict=True)]
    elif separator == "," and items and type(items[-1]) is dict and len(written[-1]) > 200:
        separator = ",\n"
    text = separator.join(written)
    return rows if rows and len(rows) < len(text) * 0.95 else text


def _as_rows(items: list[Any], separator: str, depth: int, keys: list[Any] | None) -> str | None:
    shapes = [tuple(item) if type(item) is dict else () for item in items]
    order, fitting = arranging.order_of(Counter(shapes))
    positions = arranging.positions_of(items)
    fits = [bool(positions) or shape in fitting for shape in shapes]
    rows = [item for item, fit in zip(items, fits, strict=True) if fit]
    asides = [item for item in items if type(item) in (Note, Stray)]
    if len(rows) < max(_MIN_ROWS, (len(items) - len(asides)) / 2):
        return None

    places = arranging.columns_of(rows, positions or order, (), depth)
    columns = {place: [plain(cell, depth) for cell in cells] for place, cells in places}
    constants = arranging.constants_of(columns, len(rows))
    varying = {place: cells for place, cells in columns.items() if place not in constants}
    is_wide = sum(map(arranging.effort_of, varying.values())) > arranging.MAX_COLUMNS
    if len(varying) < 2 or (is_wide and not constants):
        return None

    lines = _lines(items, fits, varying, is_wide, depth)
    if keys:
        lines = [_keyed(key, line) for key, line in zip(keys, lines, strict=True)]
    noun = _noun(bool(keys), bool(positions), separator)
    heading = f"{_count(len(items), asides, keys)} JSON {noun}"
    if constants:
        template = {place: Stray(constants[place]) if place in constants else VARIES for place in columns}
        heading += f" like {plain(arranging.nested(template))}"
    if is_wide:
        heading += ", shown by what differs:"
    else:
        names = [_name(place) for place in varying]
        heading += ", shown as rows:\n" + ",".join([KEY_COLUMN, *names] if keys else names)
    text = "\n".join([heading, *lines])
    return text if noun == "lines" else f"{text}\n"


def _lines(items: list[Any], fits: list[bool], varying: dict[Place, list[str]], is_wide: bool, depth: int) -> list[str]:
    rows = zip(*varying.values(), strict=True)
    lines = []
    for item, fit in zip(items, fits, strict=True):
        if fit:
            cells = next(rows)
            lines.append(_own_fields(varying, cells) if is_wide else ",".join(cells))
        elif is_wide and type(item) not in (Note, Stray):
            lines.append(OTHER + plain(item, depth))
        else:
            lines.append(plain(item, depth))
    return lines


def _keyed(key: str | Note, line: str) -> str:
    return key.text if isinstance(key, Note) else f"{quote(key)},{line}"


def _count(entries: int, asides: list[Note | Stray], keys: list[Any] | None) -> str:
    """Where some items are left out, it says of how many."""
    if not keys:
        shown = entries - len(asides)
        hidden = sum(map(stands_for, asides))
    else:  # A member is a row whatever its value, and a note stands as a key.
        notes = [key for key in keys if isinstance(key, Note)]
        shown = entries - len(notes)
        hidden = sum(note.hides for note in notes)
    return f"{shown} of {shown + hidden}" if hidden else str(shown)


def _noun(is_keyed: bool, are_lists: bool, separator: str) -> str:
    if is_keyed:
        return "members"
    if are_lists:
        return "lists"
    return "objects" if separator == "," else "lines"


def _name(place: Place) -> str:
    return "".join(map(_step_to, place)).removeprefix(".")


def _step_to(key: str | int) -> str:
    if isinstance(key, int):
        return f"[{key}]"
    return f".{key}" if _BARE.fullmatch(key) else f".{quote(key)}"


def _own_fields(places: Iterable[Place], cells: Iterable[str]) -> str:
    return plain(arranging.nested({place: Stray(cell) for place, cell in zip(places, cells, strict=True) if cell}))
