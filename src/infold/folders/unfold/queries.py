"""Decides what a query asks, and answers it.

| The query | Is evaluated as |
|---|---|
| starts as SQL does | SQL over the original's records |
| has a condition, such as `state:open` or `ms>500` | a filter of those records |
| has only words and phrases | a search of the records, or else of the lines |

A query that cannot be evaluated is an error, never a search for its words. The one exception is a query whose very
text occurs in the original, as `level=warn`, `Vec<String>` or a logged SQL statement may.
"""

import re
from collections.abc import Sequence

from infold.folders.unfold import datasets, filters, sql, statements, terms, words
from infold.folders.unfold.answers import Answer, QueryError
from infold.folders.unfold.datasets import Dataset, Range
from infold.folders.unfold.terms import Term

FORMS = (
    'A query is words, conditions such as state:open ms>500 owner:null name:*, or SQL such as "select state, '
    'count(*) from rows group by 1". Put text in double quotes to search for it as it is.'
)

_NEEDS_SQL = re.compile(r"\s(or|not|order by|group by|sort by|limit|is null|is not null)(?:\s|$)", re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"')


def search(original: str, query: str, ranges: Sequence[Range]) -> Answer:
    every_line = enumerate(original.removesuffix("\n").split("\n"), 1)
    lines = [(number, line) for number, line in every_line if datasets.is_within(number, ranges)]
    dataset = datasets.read(original, ranges)
    parsed = terms.parse(query)
    is_sql = statements.is_sql(query)
    try:
        if is_sql:
            return sql.answer(dataset, lines, query)
        if any(term.field for term in parsed):
            return _filtered(dataset, query, parsed)
    except QueryError as error:
        if is_sql and _occurs(query.strip(), original):
            return words.search(lines, query, [Term(query.strip())])
        if is_sql or not _is_text_to_find(parsed, original, error):
            raise QueryError(f"The query was not run: {error}.\n{dataset.described()}\n{FORMS}") from None
        return words.search(lines, query, parsed)

    if dataset.format in ("json", "grid") and dataset.tables:
        found = filters.answer(dataset, parsed)
        if found.matches:
            return found
    return words.search(lines, query, parsed)


def fields_in(query: str) -> frozenset[str]:
    if statements.is_sql(query):
        return sql.names_in(query)
    return frozenset(term.field for term in terms.parse(query) if term.field)


def _filtered(dataset: Dataset, query: str, parsed: list[Term]) -> Answer:
    if not dataset.tables:
        names = ", ".join(dict.fromkeys(term.field for term in parsed if term.field))
        raise filters.UnknownField(f"there is no field {names}, and the query does not occur as text")
    found = filters.answer(dataset, parsed)
    keyword = _NEEDS_SQL.search(_QUOTED.sub("", query))
    if keyword and (not found.matches or keyword[1].lower() == "or"):
        raise QueryError(f'"{keyword[1]}" needs SQL')
    return found


def _is_text_to_find(parsed: list[Term], original: str, error: QueryError) -> bool:
    if not isinstance(error, filters.UnknownField):
        return False
    return all(term.may_be_prose or _occurs(term.typed, original) for term in parsed if term.field)


def _occurs(text: str, original: str) -> bool:
    return text.lower() in original.lower()
