"""Which rows of a table are worth showing. All the data folders share it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from infold.folders.kinds.data.columns import Column
from infold.folders.kinds.data.notation import Path
from infold.folders.lines import signals

_MESSAGE_KEY = re.compile(r"msg|message|err|reason|exception|event|type|code", re.IGNORECASE)
_ALL_FAILURES_UP_TO = 30  # Past this many failing rows, one of each distinct failure is shown.
_MOST_DISTINCT_FAILURES = 500
_ROOM_FOR_ASKED = 24  # Rows, however little room there is.
_MAX_TERMS = 64

Ranks = dict[Any, float]  # For some of a column's values. The lower, the more worth showing.


class _Cell(NamedTuple):
    row: int
    path: Path
    value: Any


@dataclass(frozen=True, slots=True)
class Choice:
    rows: set[int]  # The rows that stand out.
    cells: dict[Path, set[Any]]  # The values that make them stand out.
    failing: set[int]
    asked: dict[int, Any]  # By row, the value that was asked for.


def choose(columns: Sequence[Column], total: int, terms: Iterable[str], room: int, kinds: int = 60) -> Choice:
    """Every distinct failure, the rows that were asked for, `room` unusual ones, and examples of `kinds` kinds."""
    failing = _failures(columns)
    sorted_terms = sorted(terms)
    ranks = [_asked(column, sorted_terms, _most_hits(column, total, room)) for column in columns]
    asked = _best(columns, ranks, max(room, _ROOM_FOR_ASKED))
    odd = _best(columns, [column.oddities(total) for column in columns], room)

    cells = {column.path: set(column.errors) for column in columns}
    for cell in asked + odd:
        cells[cell.path].add(cell.value)
    rows = failing | {cell.row for cell in asked + odd}
    rows |= _examples(columns, rows, kinds)
    return Choice(rows, cells, failing, {cell.row: cell.value for cell in asked})


def _most_hits(column: Column, total: int, room: int) -> int:
    """How many values may hold a term that still singles them out. Lists inside rows have more values than rows."""
    among_values = min(len(column.values) // 10, _ROOM_FOR_ASKED)
    return max(min(room, total // 4), total // 20, among_values, 1)


def _best(columns: Sequence[Column], ranks: list[Ranks], room: int) -> list[_Cell]:
    """The cells of the `room` rows that rank best. A value counts for less each time that it comes again."""
    ranked = []
    for column, rank in zip(columns, ranks, strict=True):
        seen: Counter[Any] = Counter()
        for row, value in column.rows_with(rank):
            ranked.append((rank[value] + 2 * seen[value], _Cell(row, column.path, value)))
            seen[value] += 1
    ranked.sort(key=lambda pair: (pair[0], pair[1].row))
    cells = [cell for _, cell in ranked]
    best_rows = set(list(dict.fromkeys(cell.row for cell in cells))[:room])
    return [cell for cell in cells if cell.row in best_rows]


def _examples(columns: Sequence[Column], shown: set[int], room: int) -> set[int]:
    """Rows with a kind of value that no row in view has yet."""
    added: set[int] = set()
    for column in columns:
        missing = column.examples()
        if not missing:
            continue
        missing -= column.values_in(shown | added)
        for row, value in column.rows_with(missing):
            if len(added) >= room:
                return added
            added.add(row)
            missing.discard(value)
            if not missing:
                break
    return added


def _asked(column: Column, terms: list[str], most: int) -> Ranks:
    """Values that hold a term. A term that more than `most` rows hold singles out nothing."""
    if not terms:
        return {}
    numbers = [value for value in column.counts if type(value) is bytes] if column.numbers else []
    everything = "\n".join(column.strings).lower() + "\n" + b"\n".join(numbers).decode()
    present = [term for term in terms if 0 < everything.count(term) <= 4 * most]
    if not present:
        return {}

    lowered: dict[Any, str] = {value: value.lower() for value in column.strings}
    lowered |= {value: value.decode() for value in numbers}
    ranks: Ranks = {}
    for term in present[:_MAX_TERMS]:
        word = _at_start_of_word(term)
        hits = [value for value, text in lowered.items() if term in text and word.search(text)]
        rows = sum(column.counts[value] for value in hits)
        if rows <= most:
            ranks |= {value: min(rows, ranks.get(value, rows)) for value in hits}
    return ranks


def _at_start_of_word(term: str) -> re.Pattern[str]:
    """A number must also end there: 12 is not in 123."""
    before = r"(?<![a-z\d])" if term.isascii() else ""
    after = r"(?!\d)" if term[-1].isdigit() else ""
    return re.compile(before + re.escape(term) + after)


def _failures(columns: Sequence[Column]) -> set[int]:
    messages: dict[int, list[str]] = {row: [] for column in columns for row, _ in column.rows_with(column.errors)}
    if len(messages) <= _ALL_FAILURES_UP_TO:
        return set(messages)

    shapes: dict[str, str] = {}
    for column in columns:
        holds_messages = bool(column.path and _MESSAGE_KEY.search(column.path[-1]))
        for row, value in zip(column.rows, column.values, strict=True):
            if row in messages and type(value) is str and (holds_messages or " " in value or value in column.errors):
                if value not in shapes:
                    shapes[value] = signals.shape(value)
                messages[row].append(shapes[value])
    first_of_each = {frozenset(messages[row]): row for row in sorted(messages, reverse=True)}
    return {*sorted(first_of_each.values())[:_MOST_DISTINCT_FAILURES], max(messages)}
