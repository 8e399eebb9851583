"""Answers read-only SQL over the records of an original.

`rows` is the main table, or the nested one that has the query's columns.
"""

from collections.abc import Sequence

from infold.folders.unfold import sandbox, sql_names, statements, tables
from infold.folders.unfold.answers import Answer, Match, QueryError, counted, joined
from infold.folders.unfold.column_types import Cell
from infold.folders.unfold.datasets import Dataset
from infold.folders.unfold.records import Number, Record, as_json
from infold.folders.unfold.sql_names import Column
from infold.folders.unfold.statements import Statement
from infold.folders.unfold.tables import Row, Table

MAIN = "rows"

_LONGEST_QUERY = 10_000


def answer(dataset: Dataset, lines: Sequence[tuple[int, str]], query: str) -> Answer:
    if statements.writes(query):
        raise QueryError("only select statements are run, since an original never changes")
    if len(query) > _LONGEST_QUERY:
        raise QueryError(f"it is longer than {_LONGEST_QUERY:,} characters")
    statement = Statement(query)
    used = _tables_used(statement, dataset, lines)
    sql_names.quote_names(statement, list(used.values()))
    columns = {name: sql_names.columns_of(statement, table) for name, table in used.items()}
    named = {column.name.lower(): column for some in columns.values() for column in some}
    sql_names.check_types(statement, named)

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
    """How many of the names are its columns. The whole document is a last resort, as it has but one row.

    Each name scores 2, so that the 1 taken from a document makes it lose a tie and nothing else.
    """
    sources = [sql_names.source_of(name, table) or sql_names.source_of(name.partition(".")[2], table) for name in names]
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


def _data(name: str, table: Table, columns: list[Column]) -> sandbox.TableData:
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


def _remark(column: Column) -> str:
    is_shortened = tables.plain_name(column.name) != tables.plain_name(column.source.name)
    sorts_oddly = column.type.kind == "text" and column.type.example[:1].isdigit()
    return joined(
        f"{column.name} is {column.source.name}" if is_shortened and "." not in column.name else "",
        f"{column.name} is text, and sorts as text" if sorts_oddly else "",
        column.type.remark,
    )
