"""Turns one term of a query into a test of a table's records."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from infold.folders.unfold import column_types, tables
from infold.folders.unfold.answers import QueryError, joined
from infold.folders.unfold.column_types import Type
from infold.folders.unfold.records import Record, as_json, spelt
from infold.folders.unfold.tables import Path, Table
from infold.folders.unfold.terms import Term

_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_EMPTY = ("", "null", "none", "<none>")


@dataclass(frozen=True, slots=True)
class Condition:
    holds: Callable[[Record], bool]
    remark: str = ""


def on_words(term: Term) -> Condition:
    word = term.value.lower()
    return Condition(lambda record: _mentions(record, word))


def on_field(term: Term, paths: Sequence[Path], table: Table, may_contain: bool) -> Condition:
    """A field with several values, in a list or at several paths, meets a term if any of them does."""

    def values(record: Record) -> Iterator[Any]:
        for path in paths:
            yield from tables.values_at(record, path)

    if term.is_about_absence and term.operator in ("=", "!="):
        wants_absent = term.operator == "="
        return Condition(lambda record: all(map(_is_empty, values(record))) == wants_absent)

    type = column_types.type_of(term.field, [value for row in table.rows for value in values(row.record)])
    if term.operator in _ORDERS:
        meets = _ordering(term, type)
        return Condition(lambda record: any(map(meets, values(record))), type.remark)
    equals = _equality(term, type, may_contain and term.operator == "=")
    wants_equal = term.operator == "="
    return Condition(lambda record: any(map(equals, values(record))) == wants_equal)


def _mentions(value: Any, word: str) -> bool:
    if isinstance(value, dict):
        return any(key.lower() == word or _mentions(item, word) for key, item in value.items())
    if isinstance(value, list):
        return any(_mentions(item, word) for item in value)
    return value is not None and word in spelt(value).lower()


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value.lower() in _EMPTY)


def _equality(term: Term, type: Type, may_contain: bool) -> Callable[[Any], bool]:
    wanted = term.value.lower()
    number = type.number_in(term.value) if type.kind == "number" else None

    def equals(value: Any) -> bool:
        text = "" if value is None else spelt(value).lower()
        if number is not None:  # 17 contains 7, but is no answer to "id:7".
            return text == wanted or type.cell(value) == number
        if type.date_format and type.cell(value) == term.value:
            return True
        return text == wanted or (may_contain and wanted.strip("*") in text)

    return equals


def _ordering(term: Term, type: Type) -> Callable[[Any], bool]:
    compare = _ORDERS[term.operator]
    if type.kind == "moment" and column_types.is_moment(term.value):
        return _ordering_of_moments(compare, term.value, type)
    if type.kind != "number":
        why = f"{term.field} holds values such as {as_json(type.example)}, which {term.typed} cannot order"
        raise QueryError(joined(why, type.remark))
    number = type.number_in(term.value)
    if number is None:
        raise QueryError(f"{as_json(term.value)} is not a number like those of {term.field}, such as {type.example}")

    def meets(value: Any) -> bool:
        cell = type.cell(value)
        return cell is not None and compare(cell, number)

    return meets


def _ordering_of_moments(compare: Callable[[Any, Any], bool], typed: str, type: Type) -> Callable[[Any], bool]:
    """Only as much is compared as was given, so that a whole day is "<=" its date."""
    bound = typed.replace(" ", "T")

    def meets(value: Any) -> bool:
        cell = type.cell(value)
        return cell is not None and compare(str(cell).replace(" ", "T")[: len(bound)], bound)

    return meets
