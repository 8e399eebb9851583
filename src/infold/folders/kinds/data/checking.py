"""Reads a selection of values back against its original, in two steps.

The text must decode to the values that were chosen. Those must be the original's own, each in its place, with every
gap as long as its note says, and every count and range in a summary true.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from infold.folders import quoting
from infold.folders.kinds.data import decoding, notation, recounting, values
from infold.folders.kinds.data.notation import HIDDEN, Note, Unescaped
from infold.folders.kinds.data.values import DECODER, Quoted, Run, Stray

# The notation is free to choose its separators, and whether a line feed in a string is escaped.
_SPACING = re.compile(r"\\+n|[\s,]+")
_MORE = re.compile(r"(?:…|\[infold \w+: )(\d+) more\b")
_LINES = re.compile(r"\[infold \w+: unfold lines? (\d+)(?:-(\d+))?\]")
_QUOTATION = re.compile(values.STRING)
_CHARACTERS_LEFT_OUT = re.compile(r"…\d+ more characters")


def reads_back(text: str, chosen: list[Any], original: list[Any], first_line: int) -> bool:
    asides = dict(_asides(chosen))
    try:
        shown = decoding.decode(text, asides)
        meant = decoding.decode("".join(map(notation.plain, chosen)), asides)
    except decoding.FAULTS:
        return False
    return _SPACING.sub("", shown) == _SPACING.sub("", meant) and _Check(first_line).pieces(chosen, original)


def _asides(value: Any) -> Iterator[tuple[str, int]]:
    if isinstance(value, Note | Stray):
        if value.text:
            yield value.text, notation.stands_for(value)
    elif isinstance(value, dict):
        yield from _asides([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from _asides(item)
    elif isinstance(value, Run):
        yield from _asides(value.items)
    elif isinstance(value, Unescaped):
        yield from _asides(value.pieces)


def _summaries_agree(shown: Iterable[Any], items: list[Any]) -> bool:
    return all(recounting.agrees(note, items) for note in shown if isinstance(note, Note) and note.sums_up)


class _Check:
    def __init__(self, first_line: int) -> None:
        self._first_line = first_line

    def pieces(self, chosen: list[Any], original: list[Any]) -> bool:
        return len(chosen) == len(original) and all(map(self._value, chosen, original))

    def _value(self, chosen: Any, original: Any) -> bool:
        if chosen is original:
            return True
        if isinstance(original, Run) and isinstance(chosen, Run):
            return self._items(chosen.items, original.items, original.lines)
        if isinstance(original, Run):
            return len(original.items) == 1 and self._value(chosen, original.items[0])
        if isinstance(original, list):
            return isinstance(chosen, list) and self._items(chosen, original, [])
        if isinstance(original, dict):
            return chosen == HIDDEN or (isinstance(chosen, dict) and self._members(chosen, original))
        if isinstance(original, Quoted):
            return self._string(chosen, original.value)
        if isinstance(original, str):
            return self._string(chosen, original)
        return bool(chosen == original)

    def _members(self, chosen: dict[Any, Any], original: dict[str, Any]) -> bool:
        if not _summaries_agree(chosen, list(original.values())):
            return False
        remaining = iter(original)  # Looking in an iterator uses it up, so the keys must come in their order.
        fields = ((key, value) for key, value in chosen.items() if not isinstance(key, Note))
        return all(key in remaining and self._value(value, original[key]) for key, value in fields)

    def _items(self, chosen: list[Any], original: list[Any], lines: list[tuple[int, int]]) -> bool:
        if not _summaries_agree(chosen, original):
            return False
        position = 0
        for item in chosen:
            if isinstance(item, Note):
                position += self._gap_length(item, position, lines)
            elif position < len(original) and self._value(item, original[position]):
                position += 1
            else:
                return False
        return position == len(original)

    def _gap_length(self, note: Note, position: int, lines: list[tuple[int, int]]) -> int:
        """By the note's own words. A summary stands for no items."""
        if more := _MORE.match(note.text):
            return int(more[1])
        span = _LINES.fullmatch(note.text)
        if span is None:
            return 0
        first = int(span[1]) - self._first_line
        last = int(span[2] or span[1]) - self._first_line
        if position >= len(lines) or lines[position][0] != first:
            return 0
        stop = position
        while stop < len(lines) and lines[stop][1] <= last:
            stop += 1
        return stop - position

    def _string(self, chosen: Any, original: str) -> bool:
        if isinstance(chosen, Stray):
            return quoting.are_in_order(map(DECODER.decode, _QUOTATION.findall(chosen.text)), original)
        if not isinstance(chosen, Unescaped):
            return bool(chosen == original)
        if len(chosen.pieces) == 1 and isinstance(chosen.pieces[0], Stray):
            lines = chosen.pieces[0].text.split("\n")
            return quoting.are_in_order((line for line in lines if not _CHARACTERS_LEFT_OUT.fullmatch(line)), original)
        return self.pieces(chosen.pieces, values.pieces(original))
