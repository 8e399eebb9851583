"""Reads a summary of records back, and works its figures out again: the counts of records and of values, and ranges.

The values are gathered here afresh, so that a fault in `columns` cannot vouch for itself.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from infold.folders.kinds.data.columns import OTHER_LINES, as_numbers, name_of
from infold.folders.kinds.data.grids import Grid
from infold.folders.kinds.data.notation import Note, Path, plain
from infold.folders.kinds.data.values import STRING, Stray

_OPENING = re.compile(r"\[infold \w+: of all (?P<total>\d+): ")
_TABLE_OPENING = re.compile(r"Of all (?P<total>\d+): ")
_AFTER_NAME = re.compile(
    rf'(?: \((?P<several>\d+) values\)| \(in (?P<some>\d+) of them\))?: (?P<says>(?:{STRING}|[^";])*+)(?:; |\Z)'
)
_COUNT = re.compile(rf"(?P<value>{STRING}|[^\s,]++) ×(?P<count>\d+)(?:, )?")
_RANGE = re.compile(
    r'(?P<low>[^"]+?) to (?P<high>[^"]+?), median (?P<middle>[^"]+?)(?:, and (?P<others>\d+) with no number)?'
    r"(?:, \d+ distinct)?"
)


def agrees(summary: Note, items: list[Any]) -> bool:
    opening = _OPENING.match(summary.text)
    if opening is None or int(opening["total"]) != len(items):
        return False
    cells = _flat([{OTHER_LINES: item.text} if type(item) is Stray else item for item in items])
    rest = summary.text[opening.end() :].removesuffix("]")
    for path in summary.sums_up:
        phrase = _phrase_about(name_of(path), rest)
        if phrase is None:
            return False
        if _has_figures(phrase):
            found = _values_at(path, cells, has_several=bool(phrase["several"]))
            if not _figures_agree(phrase, found, len(items)):
                return False
        rest = rest[phrase.end() :]
    return not rest


def agrees_with_table(heading: str, grid: Grid) -> bool:
    """The phrases come in the order of the columns, but a column may have none, and two may have one name."""
    opening = _TABLE_OPENING.search(heading)
    if opening is None or int(opening["total"]) != len(grid.rows):
        return False
    rest = heading[opening.end() :]
    for name, cells in zip(grid.names, zip(*grid.rows, strict=True), strict=True):
        phrase = _phrase_about(name_of((name,)), rest)
        if phrase and (not _has_figures(phrase) or _figures_agree(phrase, cells, len(grid.rows))):
            rest = rest[phrase.end() :]
    return not rest


def _phrase_about(name: str, text: str) -> re.Match[str] | None:
    return _AFTER_NAME.match(text, len(name)) if text.startswith(name) else None


def _has_figures(phrase: re.Match[str]) -> bool:
    return bool(_COUNT.match(phrase["says"]) or _RANGE.fullmatch(phrase["says"]))


def _figures_agree(phrase: re.Match[str], found: Sequence[Any], total: int) -> bool:
    if len(found) != int(phrase["several"] or phrase["some"] or total):
        return False
    if stated := _RANGE.fullmatch(phrase["says"]):
        return _range_agrees(stated, found)
    return _counts_agree(phrase["says"], found)


def _counts_agree(says: str, found: Sequence[Any]) -> bool:
    stated = {}
    position = 0
    while count := _COUNT.match(says, position):
        stated[count["value"]] = int(count["count"])
        position = count.end()
    counts = {plain(value): times for value, times in Counter(found).items()}
    return stated.items() <= counts.items()


def _range_agrees(stated: re.Match[str], found: Sequence[Any]) -> bool:
    numbers = as_numbers(dict.fromkeys(found))
    ordered = sorted([numbers[value] for value in found if value in numbers])
    if not ordered or len(found) - len(ordered) != int(stated["others"] or 0):
        return False
    # A string is stated without its quotes or the space around it, so a figure may be either that or a JSON number.
    bare = {value.strip(): number for value, number in numbers.items()}
    figures = [bare.get(text, bare.get(text.encode())) for text in stated.group("low", "middle", "high")]
    return figures == [ordered[0], ordered[len(ordered) // 2], ordered[-1]]


def _values_at(path: Path, cells: list[Any], has_several: bool) -> list[Any]:
    """Every scalar at a path. `has_several` says that a record may have more than one, as by repeating a key."""
    for key in path:
        if has_several:  # A repeated key equals no other, so it is found only by this far slower comparison.
            records = (cell for cell in cells if type(cell) is dict)
            cells = [value for record in records for name, value in record.items() if str(name) == key]
        else:
            cells = [cell[key] for cell in cells if type(cell) is dict and key in cell]
        cells = _flat(cells)
    return [cell for cell in cells if type(cell) is not dict]


def _flat(cells: list[Any]) -> list[Any]:
    """With the items of each list in its place, at any depth."""
    if list not in set(map(type, cells)):
        return cells
    flat = []
    for cell in cells:
        flat += _flat(cell) if type(cell) is list else [cell]
    return flat
