"""Arranges values as tables. The lists of records at one path, at any depth, together make one table."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from infold.folders.unfold.records import Record, as_json

Path = tuple[str, ...]  # Keys from the outside in. Positions in lists are no part of it.

_LABELS = ("name", "title", "path", "key", "id")
_FEWEST_IN_MAP = 3
_FEWEST_SCALARS_IN_MAP = 10


@dataclass(frozen=True, slots=True, eq=False)
class Row:
    record: Record
    parent: "Row | None" = None  # The row that this one's list is in.


@dataclass(slots=True, eq=False)
class Table:
    path: Path
    parent: "Table | None" = None
    is_document: bool = False  # Its one row is the whole original, not one of many.
    rows: list[Row] = field(default_factory=list)
    columns: dict[Path, None] = field(default_factory=dict)  # Each field of a row, also inside its objects, in order.
    size: int = 0  # The characters that its rows take.
    name: str = "records"  # What SQL calls it.

    def is_inside(self, other: "Table") -> bool:
        return self.parent is not None and (self.parent is other or self.parent.is_inside(other))

    def label(self) -> Path | None:
        """The column that a person would call a row by."""
        for name in _LABELS:
            meanings = columns_named(name, (), self.leaves())
            if meanings:
                return meanings[0][0]
        return None

    def leaves(self) -> list[Path]:
        """The columns that hold no object."""
        objects = {path[:-1] for path in self.columns}
        return [path for path in self.columns if path not in objects]


def plain_name(name: str) -> str:
    """A name that needs no quotes, such as "container_id" for "CONTAINER ID" and "cpu" for "%CPU"."""
    return re.sub(r"\W+", "_", name).strip("_").lower()


def columns_named(name: str, table_path: Path, columns: Sequence[Path]) -> list[list[Path]]:
    """The columns that a name could mean, in groups from the likeliest on. Case matters only to settle a tie."""
    lowered, plain = name.lower(), plain_name(name)
    ranked: dict[tuple[int, int], list[Path]] = {}
    for path in columns:
        dotted = ".".join(path)
        from_top = ".".join(("", *table_path, *path)).lower()
        if dotted == name:
            likelihood = 0
        elif dotted.lower() == lowered:
            likelihood = 1
        elif plain and plain_name(dotted) == plain:
            likelihood = 2
        elif from_top.endswith("." + lowered.replace("@", "")):
            likelihood = 3
        elif lowered in path[-1].lower().split():
            likelihood = 4
        else:
            continue
        ranked.setdefault((likelihood, len(path)), []).append(path)
    return [ranked[rank] for rank in sorted(ranked)]


def value_at(record: Record, path: Path) -> Any:
    value: Any = record
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def values_at(value: Any, path: Path) -> Iterator[Any]:
    """As `value_at`, but a list gives each of its items, and what is absent gives nothing."""
    if isinstance(value, list):
        for item in value:
            yield from values_at(item, path)
    elif not path:
        yield value
    elif isinstance(value, dict) and path[0] in value:
        yield from values_at(value[path[0]], path[1:])


def tables_of(values: list[Any], whole: Record) -> list[Table]:
    """The main table comes first: the largest that has several rows. `whole` stands for the text of the values."""
    first, *others = values
    builder = _Builder()
    if not others or not _is_whole(first):
        builder.add_document(first, whole)
    # After a cut, the rest of a list's items come as values of their own. So do the lines of JSON Lines.
    if others and not builder.adopt(others):
        builder = _Builder()
        for value in values:
            builder.add_list(value if isinstance(value, list) else [value], (), _Within(whole))

    tables = [table for table in builder.tables.values() if table.rows]
    tables.sort(key=lambda table: (len(table.rows) < 2, table.is_document, -table.size))
    _name(tables)
    return tables


def _name(tables: list[Table]) -> None:
    """By the end of its path: as much of it as sets it apart from the larger tables."""
    taken = set()
    for table in tables:
        ends = [plain_name("_".join(table.path[-length:])) for length in range(1, len(table.path) + 1)]
        fallback = "document" if table.is_document else "records"
        table.name = next((name for name in ends if name and name not in taken), fallback)
        taken.add(table.name)


@dataclass(frozen=True, slots=True)
class _Within:
    """Where a value stands."""

    record: Record  # The nearest one around it.
    row: Row | None = None
    table: Table | None = None

    @property
    def is_once_only(self) -> bool:
        return self.table is None or self.table.is_document


class _Builder:
    def __init__(self) -> None:
        self.tables: dict[tuple[Path, bool], Table] = {}

    def add_document(self, value: Any, whole: Record) -> None:
        if isinstance(value, list):
            self.add_list(value, (), _Within(whole))
        elif isinstance(value, Record):
            table = self.tables[(), True] = Table((), is_document=True)
            within = self._add_row(table, value, None)
            self._add_if_map(value, (), within)

    def adopt(self, values: list[Any]) -> bool:
        """Gives each record to the table whose rows have its keys, and says if that took most of their text.

        What is left is taken for fragments of a record that was cut.
        """
        lists = [table for table in self.tables.values() if table.rows and not table.is_document]
        keys = [{path[0] for path in table.columns} for table in lists]
        records = [value for value in values if isinstance(value, Record)]
        adopted = 0
        for record in records:
            fitting = (table for table, known in zip(lists, keys, strict=True) if _has_keys_like(record, known))
            table = next(fitting, None)
            if table is not None:
                self._add_row(table, record, None)
                adopted += record.end - record.start
        return adopted > sum(record.end - record.start for record in records) / 2

    def add_list(self, items: list[Any], path: Path, within: _Within) -> None:
        for item in items:
            if isinstance(item, Record):
                record = item
            elif not within.is_once_only:  # Such a list is just a field of its row.
                continue
            elif isinstance(item, list):
                record = _made_up(dict(zip(_names_for(item, within.record), item, strict=True)), item, within)
            else:
                record = _made_up({"value": item}, item, within)
            self._add_row(self._table(path, within), record, within.row)

    def _table(self, path: Path, within: _Within) -> Table:
        if (path, False) not in self.tables:
            self.tables[path, False] = Table(path, within.table)
        return self.tables[path, False]

    def _add_row(self, table: Table, record: Record, parent: Row | None) -> _Within:
        """A record that is cut off is no row, since it would seem to lack fields. Its own lists still count."""
        within = _Within(record, Row(record, parent), table)
        if within.row and (record.is_whole or table.is_document):
            table.rows.append(within.row)
            table.size += record.end - record.start
        self._add_fields(record, (), table, within)
        return within

    def _add_fields(self, record: Record, prefix: Path, table: Table, within: _Within) -> None:
        for key, value in record.items():
            column = (*prefix, key)
            table.columns[column] = None
            if isinstance(value, list):
                self.add_list(value, (*table.path, *column), _Within(record, within.row, table))
            elif isinstance(value, Record):
                is_map = table.is_document and self._add_if_map(value, column, within)
                if not is_map or len(value) < _FEWEST_SCALARS_IN_MAP:
                    self._add_fields(value, column, table, within)

    def _add_if_map(self, record: Record, path: Path, within: _Within) -> bool:
        """An object whose keys are data, such as package names, is a table with the column "key"."""
        if _has_like_records(record):
            rows = [
                value.with_fields({"_key" if "key" in value else "key": key} | value) for key, value in record.items()
            ]
        elif _has_like_scalars(record):
            rows = [
                _made_up({"key": key, "value": value}, {key: value}, _Within(record)) for key, value in record.items()
            ]
        else:
            return False
        self.add_list(rows, path, within)
        return True


def _is_whole(value: Any) -> bool:
    if isinstance(value, list):
        return not value or _is_whole(value[-1])
    return not isinstance(value, Record) or value.is_whole


def _has_keys_like(record: Record, known: set[str]) -> bool:
    return len(known.intersection(record)) >= len(known.union(record)) / 2


def _has_like_records(record: Record) -> bool:
    if len(record) < _FEWEST_IN_MAP or not all(isinstance(value, Record) for value in record.values()):
        return False
    keys = Counter(key for value in record.values() for key in value)
    return max(keys.values(), default=0) >= 0.8 * len(record)


def _has_like_scalars(record: Record) -> bool:
    kinds = set(map(type, record.values()))
    return len(record) >= _FEWEST_SCALARS_IN_MAP and len(kinds) == 1 and not kinds & {Record, list}


def _names_for(cells: list[Any], holder: Record) -> list[str]:
    """Database tools return rows as lists, beside one list of the columns' names."""
    for key in ("columns", "fields", "headers", "header"):
        names = holder.get(key)
        if isinstance(names, list) and len(names) == len(cells):
            names = [name.get("name") if isinstance(name, dict) else name for name in names]
            if all(isinstance(name, str) for name in names) and len(set(names)) == len(names):
                return names
    return [f"c{number}" for number in range(1, len(cells) + 1)]


def _made_up(fields: dict[str, Any], shown: Any, within: _Within) -> Record:
    """A row for something that was not written as a record. It has the line of the record around it."""
    text = as_json(shown)
    record = Record(text, 0, within.record.line, len(text))
    record.update(fields)
    return record
