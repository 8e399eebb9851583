"""Answers read-only SQL over the records of an original.

`rows` is the main table, or the nested one that has the query's columns. Only the columns that a query names are
loaded, each under the spelling that it uses, so `user.name`, `name` and `cpu` (for "%CPU") all need no quotes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from infold.folders.unfold import column_types, sandbox, statements, tables
from infold.folders.unfold.answers import Answer, Match, QueryError, counted, joined
from infold.folders.unfold.column_types import Cell, Type
from infold.folders.unfold.datasets import Dataset
from infold.folders.unfold.records import Number, Record, as_json
from infold.folders.unfold.statements import Statement, Token
from infold.folders.unfold.tables import Path, Row, Table

MAIN = "rows"

_LONGEST_QUERY = 10_000
_MOST_COLUMNS = 500
_ARITHMETIC = ("sum", "avg", "total")


@dataclass(frozen=True, slots=True)
class _Source:
    """Where a column's values are: at a path in each row, or in the row so many lists further out."""

    path: Path
    levels_up: int = 0

    @property
    def name(self) -> str:
        return ".".join(["parent"] * self.levels_up + list(self.path))

    def value_in(self, row: Row) -> Any:
        for _ in range(self.levels_up):
            if row.parent is None:
                return None
            row = row.parent
        return tables.value_at(row.record, self.path)


@dataclass(frozen=True, slots=True)
class _Column:
    name: str  # As the query spells it.
    source: _Source
    type: Type
    cells: list[Cell]

    @property
    def sql_type(self) -> str:
        if self.type.kind in ("text", "moment"):
            return "text"
        return "real" if any(isinstance(cell, float) for cell in self.cells) else "integer"


def answer(dataset: Dataset, lines: Sequence[tuple[int, str]], query: str) -> Answer:
    if statements.writes(query):
        raise QueryError("only select statements are run, since an original never changes")
    if len(query) > _LONGEST_QUERY:
        raise QueryError(f"it is longer than {_LONGEST_QUERY:,} characters")
    statement = Statement(query)
    used = _tables_used(statement, dataset, lines)
    _quote_names(statement, list(used.values()))
    columns = {name: _columns(statement, table) for name, table in used.items()}
    named = {column.name.lower(): column for some in columns.values() for column in some}
    _check_types(statement, named)

    data = [_data(name, used[name], columns[name]) for name in used]
    outcome = sandbox.run({"tables": data, "query": statement.text(), "count_query": statement.counting()})
    if "error" in outcome:
        raise QueryError(_explained(outcome["error"]))

    remarks = [_remark(column) for column in named.values()]
    says = joined(_counts(outcome, used), _other_tables(used, dataset), *remarks, _caveat(used, dataset))
    heading = ",".join(name.replace("`", "") for name in outcome["names"])
    loaded = {cell for column in named.values() for cell in column.cells if isinstance(cell, float)}
    rows = [",".join(_written(cell, loaded) for cell in row) for row in outcome["rows"]]
    return Answer(says, [Match(line) for line in (heading, *rows)])


def names_in(query: str) -> frozenset[str]:
    """The columns that a query may be asking for."""
    statement = Statement(query[:_LONGEST_QUERY])
    return frozenset(statement.at(index).name for index in statement.names())


def _tables_used(statement: Statement, dataset: Dataset, lines: Sequence[tuple[int, str]]) -> dict[str, Table]:
    wanted = statement.table_names()
    used: dict[str, Table] = {}
    for table in dataset.tables:
        if table.name in wanted:
            used.setdefault(table.name, table)
    if MAIN in wanted and MAIN not in used:
        if not dataset.tables:
            raise QueryError("no records were found")
        names = {statement.at(index).name for index in statement.names()}
        # `max` keeps the first of equals, which is the main table.
        used[MAIN] = max(dataset.tables, key=lambda table: _fit(names - statement.aliases(), table))
    if "lines" in wanted and "lines" not in used:
        used["lines"] = _table_of_lines(lines)
    return used


def _fit(names: set[str], table: Table) -> int:
    """How many of the names are its columns. The whole document is a last resort, as it has but one row."""
    sources = [_source(name, table) or _source(name.partition(".")[2], table) for name in names]
    if not table.is_document:
        return 2 * sum(1 for source in sources if source)
    values = [source.value_in(table.rows[0]) for source in sources if source]
    return 2 * sum(1 for value in values if not isinstance(value, list)) - 1


def _table_of_lines(lines: Sequence[tuple[int, str]]) -> Table:
    table = Table((), name="lines", columns={("line",): None, ("text",): None})
    for number, text in lines:
        record = Record(text, 0, number, len(text))
        record.update(line=Number(number), text=text)
        table.rows.append(Row(record))
    return table


def _source(name: str, table: Table) -> _Source | None:
    """The one column that a name means in this table, if there is just one."""
    meanings = tables.columns_named(name, table.path, list(table.columns)) if name else []
    if meanings:
        return _Source(meanings[0][0]) if len(meanings[0]) == 1 else None
    return _in_parent(name, table.parent) if table.parent else None


def _in_parent(name: str, parent: Table) -> _Source | None:
    """As "parent.size" or "file.size". The bare "file" is that file's name."""
    qualifier, _, rest = name.partition(".")
    if qualifier.lower() not in ("parent", parent.name):
        return None
    if rest:
        outer = _source(rest, parent)
        return _Source(outer.path, outer.levels_up + 1) if outer else None
    label = parent.label()
    return _Source(label, levels_up=1) if label else None


def _quote_names(statement: Statement, used: list[Table]) -> None:
    """Rewrites what SQLite would misread: a dotted column, and double quotes, which may hold a name or a string."""

    def is_column(name: str) -> bool:
        return any(_source(name, table) for table in used)

    def is_exact_column(name: str) -> bool:
        return any(tuple(name.split(".")) in table.columns for table in used)

    qualifiers = statement.table_names()
    for index in statement.names():
        token = statement.at(index)
        qualifier, _, rest = token.name.partition(".")
        if token.kind == "quoted":
            is_string = token.text.startswith('"') and statement.is_value(index) and not is_exact_column(token.name)
            statement.tokens[index] = token.as_string() if is_string else token.as_name(token.name)
        elif rest and is_column(token.name) and qualifier.lower() not in qualifiers:
            statement.tokens[index] = token.as_name(token.name)
        elif rest and is_column(rest):
            statement.tokens[index] = Token("name", f"{qualifier}.{sandbox.quoted(rest)}", token.space)


def _column_name(token: Token) -> str:
    """Without the table before it, as `_quote_names` wrote that."""
    _, qualified, name = token.text.partition(".`")
    return name.removesuffix("`") if token.kind == "name" and qualified else token.name


def _columns(statement: Statement, table: Table) -> list[_Column]:
    sources: dict[str, _Source] = {}
    if statement.has_star():
        sources = {path[0]: _Source(path) for path in table.columns if len(path) == 1}
    aliases = statement.aliases()
    for index in statement.names():
        name = _column_name(statement.at(index))
        source = _source(name, table)
        # A name that the query defines must not be taken for the end of a longer one.
        if source and (name.lower() not in aliases or source.name.lower() == name.lower()):
            sources.setdefault(name, source)
    if len(sources) > _MOST_COLUMNS:
        raise QueryError(f"these records have over {_MOST_COLUMNS} columns. Name those that you want")

    columns: dict[str, _Column] = {}  # SQLite's names ignore case.
    for name, source in sources.items():
        values = [source.value_in(row) for row in table.rows]
        type = column_types.type_of(source.name, values)
        column = _Column(_storable(name), source, type, [_storable(type.cell(value)) for value in values])
        if columns.setdefault(name.lower(), column).source != source:
            raise QueryError(f"two columns are called {name} but for their case, which SQL cannot tell apart")
    return list(columns.values())


def _storable(cell: Any) -> Any:
    """SQLite refuses half of a character, which a client's cut can leave."""
    return cell.encode(errors="replace").decode() if isinstance(cell, str) else cell


def _check_types(statement: Statement, columns: dict[str, _Column]) -> None:
    """SQLite compares any two values, and so would give a wrong answer with no error. Truths are mended instead."""
    for index in statement.names():
        column = columns.get(_column_name(statement.at(index)).lower())
        if column is None:
            continue
        operator, other = statement.at(index + 1).word, statement.at(index + 2)
        if column.type.kind == "boolean" and other.word in ("'true'", "'false'"):
            statement.tokens[index + 2] = Token("name", other.word.strip("'"), " ")

        is_ordered_by_number = operator in statements.ORDERINGS and other.kind == "number"
        is_added_up = statement.at(index - 2).word in _ARITHMETIC and operator == ")"
        if column.type.kind in ("text", "moment") and column.type.example and (is_ordered_by_number or is_added_up):
            raise QueryError(
                f"{column.name} holds text, such as {as_json(column.type.example)}. "
                f"cast({column.name} as real) reads the number that a text starts with"
            )
        is_compared_with_text = operator in statements.ORDERINGS and other.kind == "string"
        is_compared_with_date = is_compared_with_text and column_types.is_moment(other.text[1:-1])
        if column.type.kind == "text" and is_compared_with_date and not column_types.is_moment(column.type.example):
            why = f"{column.name} holds text, such as {as_json(column.type.example)}, which does not compare as a date"
            raise QueryError(joined(why, column.type.remark))
        if column.type.kind == "number" and is_compared_with_text:
            statement.tokens[index + 2] = _as_number(other, column)


def _as_number(string: Token, column: _Column) -> Token:
    number = column.type.number_in(string.text[1:-1])
    if number is None:
        raise QueryError(f"{string.text} is not a number like those of {column.name}, such as {column.type.example}")
    return Token("number", repr(number), " ")


def _data(name: str, table: Table, columns: list[_Column]) -> sandbox.TableData:
    if not columns:  # As for count(*). A table must have one.
        return {"name": name, "columns": [(" ", "")], "rows": [[None] for _ in table.rows]}
    rows = [list(cells) for cells in zip(*(column.cells for column in columns), strict=True)]
    return {"name": name, "columns": [(column.name, column.sql_type) for column in columns], "rows": rows}


def _written(cell: Cell, loaded: set[float]) -> str:
    """A sum of fractions ends in noise, as in 0.30000000000000004. The original's own numbers keep every digit."""
    if isinstance(cell, float) and cell not in loaded:
        cell = float(f"{cell:.15g}")
    return as_json(cell)


def _explained(error: str) -> str:
    if "syntax error" in error:
        return f"{error}. This is SQLite; put a column's name in double quotes if it is a keyword or has a symbol"
    if "not authorized" in error or "prohibited" in error:
        return f"{error}. Only these records can be read"
    return error.removesuffix(".")


def _counts(outcome: sandbox.Outcome, used: dict[str, Table]) -> str:
    sizes = [counted(len(table.rows), "record") + _within(table) for table in used.values()]
    answer_size = counted(len(outcome["rows"]), "row")
    if "matched" in outcome and len(sizes) == 1:
        return f"{answer_size} from SQL, which matched {outcome['matched']} of {sizes[0]}"
    return f"{answer_size} from SQL over {' and '.join(sizes) or 'no records'}"


def _within(table: Table) -> str:
    return f" in {table.path[-1][:80]}" if table.path else ""


def _other_tables(used: dict[str, Table], dataset: Dataset) -> str:
    """So that a count of the wrong list is not taken for the right one."""
    others = [table for table in dataset.tables if table not in used.values() and len(table.rows) > 1]
    listed = ", ".join(f"{table.name} ({len(table.rows)})" for table in others[:5])
    return f"other tables: {listed}" if listed and MAIN in used else ""


def _caveat(used: dict[str, Table], dataset: Dataset) -> str:
    return dataset.caveat if any(table in dataset.tables for table in used.values()) else ""


def _remark(column: _Column) -> str:
    is_shortened = tables.plain_name(column.name) != tables.plain_name(column.source.name)
    sorts_oddly = column.type.kind == "text" and column.type.example[:1].isdigit()
    return joined(
        f"{column.name} is {column.source.name}" if is_shortened and "." not in column.name else "",
        f"{column.name} is text, and sorts as text" if sorts_oddly else "",
        column.type.remark,
    )
