"""Arranges like objects as columns: the order of their keys, the cells at each place, and which never vary."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from infold.folders.kinds.data.values import ABSENT, Stray, deeper

Shape = tuple[str, ...]  # An object's keys.
Place = tuple[str | int, ...]  # Keys, and positions in short lists.

MAX_COLUMNS = 24  # Nobody can count along a wider row.
_MAX_SHAPES = 32
_SHORT_LIST = 4


def order_of(shapes: Counter[Shape]) -> tuple[list[str], set[Shape]]:
    """One order of keys that the common shapes agree with, and those shapes."""
    order: list[str] = []
    fitting: set[Shape] = set()
    for shape, _ in shapes.most_common(_MAX_SHAPES):
        positions = {key: position for position, key in enumerate(order)}
        known = [positions[key] for key in shape if key in positions]
        is_alike = not order or 2 * len(known) >= max(len(shape), len(order) / 2)
        is_in_order = known == sorted(known)
        has_plain_keys = all(type(key) is str for key in shape)  # No note, and no repeated key.
        if shape and is_alike and is_in_order and has_plain_keys:
            fitting.add(shape)
            order = _merged(order, positions, shape)
    return order, fitting


def _merged(order: list[str], positions: dict[str, int], shape: Shape) -> list[str]:
    """Each new key goes just after the known key that precedes it in its shape."""
    merged: list[str] = []
    taken = 0
    for key in shape:
        if key in positions:
            merged += order[taken : positions[key] + 1]
            taken = positions[key] + 1
        else:
            merged.append(key)
    return merged + order[taken:]


def columns_of(rows: list[Any], order: Iterable[Any], place: Place, depth: int) -> Iterator[tuple[Place, list[Any]]]:
    """The cells at each place. Objects, and short lists of them, are spread over columns where they are alike."""
    for key in order:
        cells = [_cell(row, key) for row in rows]
        present: list[Any] = [cell for cell in cells if cell is not ABSENT]
        kinds = set(map(type, present)) if 2 * len(present) >= len(rows) else set()
        inner: Sequence[Any] = ()
        if kinds == {dict}:
            shapes = Counter(map(tuple, present))
            keys, fitting = order_of(shapes)
            inner = keys if len(fitting) == len(shapes) else ()
        elif kinds == {list}:
            inner = positions_of(present)
        if inner:
            yield from columns_of(cells, inner, (*place, key), deeper(depth))
        else:
            yield (*place, key), cells


def _cell(row: Any, key: str | int) -> Any:
    if row is ABSENT:
        return ABSENT
    return row[key] if type(key) is int else row.get(key, ABSENT)


def positions_of(cells: list[Any]) -> range:
    """The positions in these cells, if they are all lists of the same few objects."""
    for cell in cells:
        alike = type(cell) is list and len(cell) == len(cells[0]) <= _SHORT_LIST
        if not alike or not all(type(item) is dict and item for item in cell):
            return range(0)
    return range(len(cells[0]))


def nested(cells: Mapping[Place, Stray]) -> Any:
    """The object that has these cells. A list has `{}` at the positions that hold none."""
    root: dict[Any, Any] = {}
    for place, cell in cells.items():
        target = root
        for key in place[:-1]:
            target = target.setdefault(key, {})
        target[place[-1]] = cell

    def with_lists(value: Any) -> Any:
        if type(value) is not dict:
            return value
        if type(next(iter(value), None)) is int:
            return [with_lists(value.get(at, {})) for at in range(max(value) + 1)]
        return {key: with_lists(item) for key, item in value.items()}

    return with_lists(root)


def effort_of(cells: list[str]) -> float:
    """What a column adds to the work of counting along a row. Text mostly says what it is; a number does not."""
    if cells[0].startswith('"http'):
        return 0.1
    return 0.6 if cells[0].startswith(('"', "[", "{")) else 1


def constants_of(columns: dict[Place, list[str]], rows: int) -> dict[Place, str]:
    """The columns that have one value, if stating them once pays for a template."""
    same = [(place, cells[0]) for place, cells in columns.items() if cells.count(cells[0]) == rows]
    saved = sum(len(cell) + 1 for _, cell in same) * (rows - 1)
    if len(columns) <= MAX_COLUMNS and saved < sum(len(str(place[-1])) + 8 for place in columns):
        return {}
    cells_short = max(2 - (len(columns) - len(same)), 0)  # One value on a line is a whole item, so keep two cells.
    return dict(same[cells_short:])
