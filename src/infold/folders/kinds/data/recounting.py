"""Reads a summary of JSON records back, and counts again what it counts: the records, and how often each value occurs.

The values are gathered here afresh, so that a fault in `columns` cannot vouch for itself.
"""

import re
from collections import Counter
from typing import Any

from infold.folders.kinds.data.columns import OTHER_LINES, name_of
from infold.folders.kinds.data.notation import Note, Path, plain
from infold.folders.kinds.data.values import STRING, Stray

_OPENING = re.compile(r"\[infold \w+: of all (?P<total>\d+): ")
_AFTER_NAME = re.compile(
    rf'(?: \((?P<several>\d+) values\)| \(in (?P<some>\d+) of them\))?: (?P<says>(?:{STRING}|[^";])*+)(?:; |\Z)'
)
_COUNT = re.compile(rf"(?P<value>{STRING}|[^\s,]++) ×(?P<count>\d+)(?:, )?")


def agrees(summary: Note, items: list[Any]) -> bool:
    opening = _OPENING.match(summary.text)
    if opening is None or int(opening["total"]) != len(items):
        return False
    cells = _flat([{OTHER_LINES: item.text} if type(item) is Stray else item for item in items])
    rest = summary.text[opening.end() :].removesuffix("]")
    for path in summary.sums_up:
        name = name_of(path)
        phrase = _AFTER_NAME.match(rest, len(name))
        if not rest.startswith(name) or phrase is None or not _counts_agree(phrase, path, cells, len(items)):
            return False
        rest = rest[phrase.end() :]
    return not rest


def _counts_agree(phrase: re.Match[str], path: Path, cells: list[Any], total: int) -> bool:
    stated = {}
    position = 0
    while count := _COUNT.match(phrase["says"], position):
        stated[count["value"]] = int(count["count"])
        position = count.end()
    if not stated:
        return True
    found = _values_at(path, cells, has_several=bool(phrase["several"]))
    counts = {plain(value): times for value, times in Counter(found).items()}
    stated_total = int(phrase["several"] or phrase["some"] or total)
    return len(found) == stated_total and stated.items() <= counts.items()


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
