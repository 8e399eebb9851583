"""Says what all the rows of a table hold, so that a model does not judge them by the few that it sees."""

from collections.abc import Sequence
from typing import Any

from infold.folders.kinds.data.columns import Column
from infold.folders.kinds.data.notation import plain
from infold.folders.lines import dates
from infold.folders.protocol import Section

_HOW = 'Unfold with query="field:value", "field>5", "field:*" or SQL on the table rows'
_NEAR_THE_TOP = 10  # Lines.

_FEW_VALUES = 12  # Up to this many distinct values are all counted.
_COMMONEST = 6  # Of more, these are.
_LONGEST_VALUE = 100
_MOST_COLUMNS = 24
_MOST_COUNTED_COLUMNS = 60  # Columns of few values may go past the first limit, up to this.


def how_to_ask(section: Section) -> str:
    """Records that follow another command's output are found only if their lines are given."""
    if section.first_line <= _NEAR_THE_TOP:
        return _HOW
    last_line = section.first_line + section.text.count("\n", 0, len(section.text) - 1)
    return f'{_HOW}, and lines="{section.first_line}-{last_line}"'


def of_all(columns: Sequence[Column], total: int, most: int | None = None) -> str:
    """One phrase for each column that there is room for."""
    return "; ".join(f"{column.name}{_scope(column, total)}: {_values(column)}" for column in stated(columns, most))


def stated(columns: Sequence[Column], most: int | None = None) -> list[Column]:
    """The columns that get a phrase. If there are too many, counts come first, and then the shallowest."""

    def rank(at: int) -> tuple[bool, bool, int]:
        column = columns[at]
        return not _has_few_values(column), len(column.counts) == 1, len(column.path)

    ranked = sorted(range(len(columns)), key=rank)
    counted = sum(1 for column in columns if _has_few_values(column))
    kept = ranked[: most or max(_MOST_COLUMNS, min(counted, _MOST_COUNTED_COLUMNS))]
    return [columns[at] for at in sorted(kept)]


def _scope(column: Column, total: int) -> str:
    """What the counts are of, where that is not simply the rows."""
    rows_with_it = column.row_count
    if len(column.values) > rows_with_it:
        return f" ({len(column.values)} values)"
    return f" (in {rows_with_it} of them)" if rows_with_it < total else ""


def _has_few_values(column: Column) -> bool:
    distinct = len(column.counts)
    recurs = 2 * distinct <= len(column.values)
    return 1 < distinct <= _FEW_VALUES and recurs and all(map(_is_short, column.counts))


def _values(column: Column) -> str:
    if len(column.counts) == 1 and _is_short(column.values[0]):
        return f"always {plain(column.values[0])}"
    if _has_few_values(column):
        return _counts(column, _FEW_VALUES)
    if column.numbers:
        spelling = {number: value for value, number in column.numbers.items()}
        low, middle, high = (_bare(spelling[column.ordered[at]]) for at in (0, len(column.ordered) // 2, -1))
        others = len(column.values) - len(column.ordered)
        span = f"{low} to {high}, median {middle}" + (f", and {others} with no number" if others else "")
        return f"{span}, {len(column.counts)} distinct" if _is_nearly_unique(column) else span
    recurs = 2 * len(column.counts) <= len(column.values)
    counts = _counts(column, _COMMONEST) if recurs else ""
    return (counts or f"{len(column.counts)} distinct") + _first_and_last_date(column)


def _is_nearly_unique(column: Column) -> bool:
    """A range such as 1 to 1000 would hide that a few of these ids occur twice."""
    repeats = len(column.values) - len(column.counts)
    return 0 < repeats <= len(column.values) / 50 and all(number % 1 == 0 for number in column.ordered)


def _first_and_last_date(column: Column) -> str:
    """Dates in order need none, since the first and last rows are shown."""
    texts = [value for value in column.values if type(value) is str and value]
    ordered = dates.in_order(texts)
    if not ordered or texts in (ordered, ordered[::-1]):
        return ""
    return f", earliest {plain(ordered[0])}, latest {plain(ordered[-1])}"


def _counts(column: Column, most: int) -> str:
    shown = [f"{plain(value)} ×{count}" for value, count in column.counts.most_common(most) if _is_short(value)]
    others = len(column.counts) - len(shown)
    if shown and others:
        return f"{', '.join(shown)} and {others} rarer or longer"
    return ", ".join(shown)


def _is_short(value: Any) -> bool:
    return not isinstance(value, str) or len(value) <= _LONGEST_VALUE


def _bare(value: Any) -> str:
    """A number without its quotes, or the space around it: a line break would end the marker."""
    return value.strip() if isinstance(value, str) else plain(value)
