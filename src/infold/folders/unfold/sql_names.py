"""Finds the column that each name in a SQL statement means, and loads it.

Only the columns that a query names are loaded, each under the spelling that it uses. So `user.name`, `name` and `cpu`
(for "%CPU") all need no quotes.
"""

from dataclasses import dataclass
from typing import Any

from infold.folders.unfold import column_types, sandbox, statements, tables
from infold.folders.unfold.answers import QueryError, joined
from infold.folders.unfold.column_types import Cell, Type
from infold.folders.unfold.records import as_json
from infold.folders.unfold.statements import Statement, Token
from infold.folders.unfold.tables import Path, Row, Table

_MOST_COLUMNS = 500
_ARITHMETIC = ("sum", "avg", "total")


@dataclass(frozen=True, slots=True)
class Source:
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
class Column:
    name: str  # As the query spells it.
    source: Source
    type: Type
    cells: list[Cell]

    @property
    def sql_type(self) -> str:
        if self.type.kind in ("text", "moment"):
            return "text"
        return "real" if any(isinstance(cell, float) for cell in self.cells) else "integer"


def source_of(name: str, table: Table) -> Source | None:
    """The one column that a name means in this table, if there is just one."""
    meanings = tables.columns_named(name, table.path, list(table.columns)) if name else []
    if meanings:
        return Source(meanings[0][0]) if len(meanings[0]) == 1 else None
    return _in_parent(name, table.parent) if table.parent else None


def _in_parent(name: str, parent: Table) -> Source | None:
    """As "parent.size" or "file.size". The bare "file" is that file's name."""
    qualifier, _, rest = name.partition(".")
    if qualifier.lower() not in ("parent", parent.name):
        return None
    if rest:
        outer = source_of(rest, parent)
        return Source(outer.path, outer.levels_up + 1) if outer else None
    label = parent.label()
    return Source(label, levels_up=1) if label else None


def quote_names(statement: Statement, used: list[Table]) -> None:
    """Rewrites what SQLite would misread: a dotted column, and double quotes, which may hold a name or a string."""

    def is_column(name: str) -> bool:
        return any(source_of(name, table) for table in used)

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
    """Without the table before it, as `quote_names` wrote that."""
    _, qualified, name = token.text.partition(".`")
    return name.removesuffix("`") if token.kind == "name" and qualified else token.name


def columns_of(statement: Statement, table: Table) -> list[Column]:
    sources: dict[str, Source] = {}
    if statement.has_star():
        sources = {path[0]: Source(path) for path in table.columns if len(path) == 1}
    aliases = statement.aliases()
    for index in statement.names():
        name = _column_name(statement.at(index))
        source = source_of(name, table)
        # A name that the query defines must not be taken for the end of a longer one.
        if source and (name.lower() not in aliases or source.name.lower() == name.lower()):
            sources.setdefault(name, source)
    if len(sources) > _MOST_COLUMNS:
        raise QueryError(f"these records have over {_MOST_COLUMNS} columns. Name those that you want")

    columns: dict[str, Column] = {}  # SQLite's names ignore case.
    for name, source in sources.items():
        values = [source.value_in(row) for row in table.rows]
        type = column_types.type_of(source.name, values)
        column = Column(_storable(name), source, type, [_storable(type.cell(value)) for value in values])
        if columns.setdefault(name.lower(), column).source != source:
            raise QueryError(f"two columns are called {name} but for their case, which SQL cannot tell apart")
    return list(columns.values())


def _storable(cell: Any) -> Any:
    """SQLite refuses half of a character, which a client's cut can leave."""
    return cell.encode(errors="replace").decode() if isinstance(cell, str) else cell


def check_types(statement: Statement, columns: dict[str, Column]) -> None:
    """Refuses or mends a comparison of unlike types, which SQLite would answer wrongly and with no error."""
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


def _as_number(string: Token, column: Column) -> Token:
    number = column.type.number_in(string.text[1:-1])
    if number is None:
        raise QueryError(f"{string.text} is not a number like those of {column.name}, such as {column.type.example}")
    return Token("number", repr(number), " ")
