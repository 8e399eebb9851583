"""An outline's rows count the result's lines, as unfold does. A shift leads from those to the file's own numbers."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby

_GUTTER = re.compile(r" {0,9}(?:L|Line )?(\d{1,9})(?:[\t→:|-]|\r?$)")
_SHORTEST_RUN = 3  # Only numbers that count up with so many lines are a gutter.


def without_gutter(lines: Sequence[str]) -> tuple[list[str], dict[int, int]]:
    """The lines without the numbers that a read put before them, and those numbers by index."""
    bare = list(lines)
    numbers = {}
    gutters = {index: gutter for index, line in enumerate(lines) if (gutter := _GUTTER.match(line))}
    for _, group in groupby(gutters, key=lambda index: int(gutters[index][1]) - index):
        run = list(group)
        if len(run) < _SHORTEST_RUN:
            continue
        texts = [lines[index][gutters[index].end() :] for index in run]
        # After "12:", a space is the gutter's only if it cannot be indentation.
        least_indentation = min((len(text) - len(text.lstrip(" ")) for text in texts if text.strip()), default=0)
        for index, text in zip(run, texts, strict=True):
            has_space = least_indentation == 1 and gutters[index][0].endswith((":", "|"))
            bare[index] = text[1:] if has_space else text
            numbers[index] = int(gutters[index][1])
    return bare, numbers


def of_rows(numbers: Mapping[int, int], indexes: Sequence[int]) -> list[tuple[int, int | None]]:
    """Each row at which the shift changes, and that shift, if it is known."""
    changes: list[tuple[int, int | None]] = []
    for index in indexes if numbers else ():
        shift = numbers[index] - (index + 1) if index in numbers else None
        if not changes or changes[-1][1] != shift:
            changes.append((index, shift))
    return changes


def worded(shift: int | None) -> str:
    if shift is None:
        return "the file's line numbers are not known"
    verb = "add" if shift >= 0 else "subtract"
    return f"{verb} {abs(shift)} for the file's line numbers"
