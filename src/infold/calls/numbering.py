"""Finds a gutter by the text alone. `gutters` does so by the call, which is needed before a view may drop a number.

Each reader here asks for as much evidence as a mistake would cost:

| Function | Takes numbers for a gutter | So that |
|---|---|---|
| `without_number` | on any one line | lines can be compared, where a mistake costs next to nothing |
| `without_runs` | where three lines count up | an outline can quote code, and give the file's own numbers |
| `without_all` | where every line counts up | a query finds records, and a table keeps a first column of numbers |
| `without_from_first` | where every line has one, from 1 | a whole file can be folded as what it is |
"""

import re
from collections.abc import Sequence
from itertools import groupby

_LEADING = re.compile(r"^ *\d+(?:→|\t|[:-](?!\d))")
_IN_RUN = re.compile(r" {0,9}(?:L|Line )?(\d{1,9})(?:[\t→:|-]|\r?$)")
_SHORTEST_RUN = 3
_SEPARATORS = r"\t|→|: |\| "  # Those that read tools use.
_OF_READ = re.compile(rf" {{0,8}}(\d{{1,9}})(?:{_SEPARATORS}|$)")
_FIRST_OF_READ = re.compile(rf" {{0,8}}0{{0,8}}1({_SEPARATORS})")


def without_number(line: str) -> str:
    return _LEADING.sub("", line)


def without_runs(lines: Sequence[str]) -> tuple[list[str], dict[int, int]]:
    """The lines without their numbers, and those numbers by index."""
    bare = list(lines)
    numbers = {}
    gutters = {index: gutter for index, gutter in enumerate(map(_IN_RUN.match, lines)) if gutter}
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


def without_all(lines: list[str], cut: str) -> list[str]:
    """The lines as they are, unless all that have text are numbered. The count may jump at each line that is `cut`."""
    filled = [at for at, line in enumerate(lines) if line and line != cut]
    shifts = set()
    for at in filled:
        gutter = _OF_READ.match(lines[at])
        if gutter is None:
            return lines
        shifts.add(int(gutter[1]) - at)
    if len(filled) < 2 or len(shifts) > 1 + lines.count(cut):
        return lines
    return [_OF_READ.sub("", line, count=1) for line in lines]


def without_from_first(text: str) -> str | None:
    """The text of a file that a read tool has numbered from its first line, or None for any other text."""
    first = _FIRST_OF_READ.match(text)
    if first is None or not re.match(r".*\n *0*2\D", text):
        return None
    bare, count = re.subn(rf"(?m)^ {{0,8}}\d{{1,9}}{re.escape(first[1])}", "", text)
    return bare if count >= text.rstrip("\n").count("\n") else None
