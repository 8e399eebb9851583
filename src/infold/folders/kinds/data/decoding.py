"""Turns a view back into ordinary JSON, from the view's text alone. It is what proves a view lossless.

A selection is decoded the same way. Its notes are no JSON, and pass through where they stand.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from infold.folders.kinds.data import spacing, values
from infold.folders.kinds.data.notation import KEY_COLUMN, OTHER, VARIES
from infold.folders.kinds.data.values import DECODER, STRING, quote

_TAG = re.compile(r"<unescaped(?: json (?P<style>[\w= -]+))?>|(?P<closing></unescaped(?P<cut> cut off)?>)")
_HEADING = re.compile(
    r"(?<!\d)(?P<count>\d{1,9})(?: of (?P<total>\d{1,9}))? JSON (?P<noun>objects|lists|lines|members)"
    r"(?P<rest> like [{\[].*+|, shown as rows:)(?:\n|\Z)"
)
_NAME = re.compile(rf'(?:\[(\d+)\]|({STRING}|[^.,"\[]+))([.,]?)')
_ONLY_SCALARS = re.compile(rf'(?:{STRING}|[^"{{\[]++)*+')
_SCALAR = re.compile(rf'((?:{STRING}|[^,"]++)*+),')
_PUNCTUATION = re.compile(rf"{STRING}|(?P<opens>[\[{{])|(?P<closes>[\]}}])|(?P<comma>,)")
_KEY = re.compile(rf"{STRING}:")

Asides = Mapping[str, int]  # Lines among rows that are no rows, each with the number of items that it stands for.
Key = str | int  # As it is written, with its quotes and colon; or a position in a list.

# What decoding raises on stray text that only mimics a view.
FAULTS = (ValueError, LookupError, AttributeError, TypeError, RecursionError)


@dataclass(frozen=True, slots=True)
class Frame:
    """An object or a list of a template that has a blank in it. Parts with none are held as their text."""

    brackets: str
    parts: list[tuple[Key, "Frame | str"]]


def restores(view: str, original: list[Any]) -> bool:
    """Whether a view holds the same pieces: every key in its place, and every string and number as it was spelt."""
    try:
        # Dicts compare equal in any order, and their reprs do not.
        return repr(values.pieces(decode(view))) == repr(original)
    except FAULTS:
        return False


def is_view(text: str) -> bool:
    return "</unescaped" in text or ", shown as rows:\n" in text or ", shown by what differs:\n" in text


def decode(view: str, asides: Asides | None = None) -> str:
    """Strings are escaped again from the inside out, and then rows become objects."""
    asides = asides or {}
    if "</unescaped" not in view:
        return _without_rows(view, asides)

    outside: list[str] = []
    open_strings: list[tuple[str | None, list[str]]] = [(None, outside)]
    position = 0
    for tag in _TAG.finditer(view):
        open_strings[-1][1].append(view[position : tag.start()])
        position = tag.end()
        if not tag["closing"]:
            open_strings.append((tag["style"], []))
            continue
        style, parts = open_strings.pop()
        text = "".join(parts)
        if style or asides:
            text = _without_rows(text, asides)
        literal = quote(spacing.apply(text, style) if style else text)
        open_strings[-1][1].append(literal[:-1] if tag["cut"] else literal)
    return _without_rows("".join(outside) + view[position:], asides)


def _without_rows(text: str, asides: Asides) -> str:
    if ", shown " not in text:  # Far cheaper than a search for headings.
        return text
    parts = []
    position = 0
    while heading := _HEADING.search(text, position):
        parts.append(text[position : heading.start()])
        like, _, form = heading["rest"].removeprefix(" like ").rpartition(", shown ")
        position = heading.end()
        header = None
        if form == "as rows:":
            header, position = _line_at(text, position)
        lines, position = _rows_at(text, position, heading, asides)

        template = _frame(like) if like else _frame_of_header(header or "")
        is_keyed = heading["noun"] == "members"
        items = [line if line in asides else _item(line, template, is_keyed, header is None) for line in lines]
        if heading["noun"] == "lines":
            parts.append("\n".join(items))
            position -= 1  # The last line feed is the original's own.
        else:
            parts.append(",".join(items))
    return "".join(parts) + text[position:]


def _line_at(text: str, position: int) -> tuple[str, int]:
    end = text.find("\n", position)
    if end < 0:
        end = len(text)
    return text[position:end], end + 1


def _rows_at(text: str, position: int, heading: re.Match[str], asides: Asides) -> tuple[list[str], int]:
    """The lines under a heading, which must be as many as it says, and where they end."""
    lines = []
    shown = hidden = 0
    while position < len(text):
        line, following = _line_at(text, position)
        if line in asides:
            hidden += asides[line]
        elif shown < int(heading["count"]):
            shown += 1
        else:
            break
        lines.append(line)
        position = following
    if shown != int(heading["count"]) or shown + hidden != int(heading["total"] or shown):
        raise ValueError("a heading miscounts its rows")
    return lines, position


def _item(line: str, template: Frame | str, is_keyed: bool, names_its_fields: bool) -> str:
    key = ""
    if is_keyed:
        key_end = DECODER.raw_decode(line)[1]
        key, line = f"{line[:key_end]}:", line[key_end + 1 :]
    if isinstance(template, str):
        raise ValueError("a template has no blank")

    if names_its_fields and line.startswith(OTHER):
        return key + line.removeprefix(OTHER)
    cells = list(_own_cells(template, line)) if names_its_fields else _split(line)
    if len(cells) == 1 and not names_its_fields:  # An item of another shape.
        return key + cells[0]
    unused = cells[::-1]
    item = _filled(template, unused)
    if unused:
        raise ValueError("a row has more cells than there are columns")
    return key + item


def _split(text: str) -> list[str]:
    """At each comma that is outside strings and brackets."""
    if _ONLY_SCALARS.fullmatch(text):
        return _SCALAR.findall(text + ",")
    parts = []
    start = depth = 0
    for token in _PUNCTUATION.finditer(text):
        if token.lastgroup == "opens":
            depth += 1
        elif token.lastgroup == "closes":
            depth -= 1
        elif token.lastgroup == "comma" and depth == 0:
            parts.append(text[start : token.start()])
            start = token.end()
    return [*parts, text[start:]]


def _members(text: str) -> list[tuple[Key, str]]:
    """Those of an object or a list. A note among an object's members has no key, and goes by its position."""
    members: list[tuple[Key, str]] = []
    for position, part in enumerate(_split(text[1:-1])):
        key = _KEY.match(part) if text.startswith("{") else None
        members.append((key[0], part[key.end() :]) if key else (position, part))
    return members


def _frame(text: str) -> Frame | str:
    if not text.startswith(("{", "[")) or VARIES.text not in text:
        return text
    is_object = text.startswith("{")
    parts = [(key, _frame(part)) for key, part in _members(text)]
    if is_object and any(isinstance(key, int) for key, _ in parts):
        return text  # Its ellipsis is part of a note, and not a place for a cell.
    if all(isinstance(part, str) and part != VARIES.text for _, part in parts):
        return text
    return Frame("{}" if is_object else "[]", parts)


def _frame_of_header(header: str) -> Frame:
    root: dict[Key, Any] = {}
    target = root
    for position, name, after in _NAME.findall(header.removeprefix(f"{KEY_COLUMN},") + ","):
        key: Key = int(position) if position else (name if name.startswith('"') else quote(name)) + ":"
        if after == ",":
            target[key] = VARIES.text
            target = root
        else:
            target = target.setdefault(key, {})
    return _frame_of_places(root)


def _frame_of_places(places: dict[Key, Any]) -> Frame:
    parts = [(key, _frame_of_places(part) if isinstance(part, dict) else part) for key, part in places.items()]
    return Frame("[]" if isinstance(parts[0][0], int) else "{}", parts)


def _own_cells(frame: Frame, text: str) -> Iterator[str]:
    """The cells of a row that names its own fields, in the template's order."""
    members = dict(_members(text)) if text else {}
    for key, part in frame.parts:
        if isinstance(part, Frame):
            yield from _own_cells(part, members.pop(key, ""))
        elif part == VARIES.text:
            yield members.pop(key, "")
    if any(value not in ("", "{}") for value in members.values()):
        raise ValueError("a row has a field that its template lacks")


def _filled(frame: Frame, cells: list[str]) -> str:
    """Takes cells from the end of the list. An object that has no field left is itself absent."""
    members = []
    for key, part in frame.parts:
        if isinstance(part, Frame):
            text = _filled(part, cells)
        elif part == VARIES.text:
            text = cells.pop()
        else:
            text = part
        if text:
            members.append(text if isinstance(key, int) else key + text)
    return frame.brackets[0] + ",".join(members) + frame.brackets[1] if members else ""
