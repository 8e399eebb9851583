"""Answers a query of words and conditions with the records that meet them all, verbatim.

Records nest, so the answer is the smallest that match: the rules of a group, rather than the group.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from infold.folders.unfold import conditions, tables
from infold.folders.unfold.answers import Answer, Match, QueryError, counted, joined
from infold.folders.unfold.datasets import Dataset
from infold.folders.unfold.records import Record, as_json, spelt
from infold.folders.unfold.tables import Path, Row, Table
from infold.folders.unfold.terms import Term

_LONG_DOCUMENT = 4000  # Characters. Of a longer one, only the fields that were named are shown.
_LONGEST_LABEL = 120
_COMMONEST = 8
_ADVICE = 'To rank or count instead, pass SQL such as "select A, B from rows order by B desc limit 5"'

Meanings = dict[str, list[list[Path]]]  # For each field of a query, the columns that it may mean, likeliest first.


class UnknownField(QueryError):
    pass


@dataclass(frozen=True, slots=True)
class _Found:
    table: Table
    meanings: Meanings
    rows: list[Row]
    remark: str
    parent_label: Path | None  # The column that names the record which a nested one is in.


def answer(dataset: Dataset, terms: Sequence[Term]) -> Answer:
    candidates = _candidates(dataset, terms)
    found = _search(candidates, terms, loosely=False)
    remark = ""
    if not found and any(term.field and term.operator == "=" for term in terms):
        found = _search(candidates, terms, loosely=True)
        remark = "none has just that value in that field, so these contain it"
    if not found:
        return _nothing(*candidates[0], terms, dataset)

    counts = " and ".join(f"{len(one.rows)} of {_size(one.table)}" for one in found)
    says = joined(counts, remark, *(one.remark for one in found), dataset.caveat)
    placed = [(row.record.line, _match(one, row, terms)) for one in found for row in one.rows]
    matches = [match for _, match in sorted(placed, key=lambda pair: pair[0])]
    shows_rows = not any(term.shows_field for term in terms) and not found[0].table.is_document
    if dataset.header and shows_rows:
        matches.insert(0, Match(dataset.header[1], str(dataset.header[0])))
    return Answer(says, matches, _ADVICE)


def _candidates(dataset: Dataset, terms: Sequence[Term]) -> list[tuple[Table, Meanings]]:
    """The tables that have every field of the query, unless a table inside them has those fields all to itself."""
    fields = list(dict.fromkeys(term.field for term in terms if term.field))
    candidates = []
    for table in dataset.tables:
        inner = [other for other in dataset.tables if other.is_inside(table)]
        own = _meanings(fields, table, list(table.columns))
        lacking = [name for name in fields if not own[name]]
        below = [(*other.path[len(table.path) :], *path) for other in inner for path in other.columns]
        meanings = own | _meanings(lacking, table, below) if lacking else own
        if not all(meanings.values()):
            continue
        has_own = len(lacking) < len(fields) or not fields
        if has_own or not (table.is_document or _share_a_list(meanings, table, inner)):
            candidates.append((table, meanings))

    if not candidates:
        known = {
            name for name in fields for table in dataset.tables if _meanings([name], table, [*table.columns])[name]
        }
        unknown = [name for name in fields if name not in known]
        if unknown:
            raise UnknownField(f"no record has the field {', '.join(unknown)}")
        raise QueryError(f"no record has all of the fields {', '.join(fields)}")
    return candidates


def _meanings(fields: list[str], table: Table, columns: list[Path]) -> Meanings:
    return {name: tables.columns_named(name, table.path, columns) for name in fields}


def _share_a_list(meanings: Meanings, table: Table, inner: list[Table]) -> bool:
    likeliest = [(*table.path, *groups[0][0]) for groups in meanings.values()]
    return any(all(path[: len(other.path)] == other.path for path in likeliest) for other in inner)


def _search(candidates: list[tuple[Table, Meanings]], terms: Sequence[Term], loosely: bool) -> list[_Found]:
    found = []
    errors = []
    for table, meanings in candidates:
        try:
            found.append(_in_table(table, meanings, terms, loosely))
        except QueryError as error:  # Another table may have a column of that name which can be compared.
            errors.append(error)
    if not found:
        raise errors[0]

    outer = {ancestor for one in found for row in one.rows for ancestor in _ancestors(row)}
    for one in found:
        one.rows[:] = [row for row in one.rows if row not in outer]
    found = [one for one in found if one.rows]
    return [one for one in found if not one.table.is_document] or found


def _in_table(table: Table, meanings: Meanings, terms: Sequence[Term], loosely: bool) -> _Found:
    tests = []
    for term in terms:
        if not term.field:
            tests.append(conditions.on_words(term))
        elif not term.shows_field:
            groups = meanings[term.field] if loosely and term.operator == "=" else meanings[term.field][:1]
            tests.append(conditions.on_field(term, [path for group in groups for path in group], table, loosely))

    rows = [row for row in table.rows if all(test.holds(row.record) for test in tests)]
    asked = _columns([term for term in terms if term.shows_field], meanings)
    if asked and not tests:
        rows = [row for row in rows if _fields(row.record, asked)]
    if table.is_document and not meanings:  # Words anywhere in a long document do not make all of it an answer.
        rows = [row for row in rows if len(row.record.text) <= _LONG_DOCUMENT]
    parent_label = table.parent.label() if table.parent and not table.parent.is_document else None
    return _Found(table, meanings, rows, joined(*(test.remark for test in tests)), parent_label)


def _ancestors(row: Row) -> list[Row]:
    return [row.parent, *_ancestors(row.parent)] if row.parent else []


def _columns(terms: Sequence[Term], meanings: Meanings) -> list[Path]:
    return list(dict.fromkeys(path for term in terms if term.field for path in meanings[term.field][0]))


def _match(found: _Found, row: Row, terms: Sequence[Term]) -> Match:
    record, table = row.record, found.table
    asked = _columns([term for term in terms if term.shows_field], found.meanings)
    if asked:
        return Match(_fields(record, asked), str(record.line))
    if table.is_document and len(record.text) > _LONG_DOCUMENT:
        return Match(_fields(record, _columns(terms, found.meanings)), str(record.line))

    where = ".".join(table.path)
    key = record.get("key")
    if isinstance(key, str) and key not in record.text:  # It is the key that the record stands under.
        where = f"{where} {as_json(key)}".lstrip()
    if row.parent and found.parent_label:
        where += f" of {as_json(tables.value_at(row.parent.record, found.parent_label))[:_LONGEST_LABEL]}"
    return Match(record.text, f"{record.line} ({where})" if where else str(record.line))


def _fields(record: Record, paths: list[Path]) -> str:
    shown = []
    for path in paths:
        value = tables.value_at(record, path)
        values = list(tables.values_at(record, path))
        if value is not None or values:
            whole = values if value is None and values != [None] else value
            shown.append(f"{as_json('.'.join(path))}: {as_json(whole)}")
    return ", ".join(shown)


def _size(table: Table) -> str:
    size = counted(len(table.rows), "record")
    return f"{size} in {table.path[-1][:80]}" if table.path else size


def _nothing(table: Table, meanings: Meanings, terms: Sequence[Term], dataset: Dataset) -> Answer:
    """With the values that the first field does have, which spares a second guess."""
    says = f"nothing: 0 of {_size(table)} match"
    first = next((term for term in terms if term.field and term.operator == "=" and not term.shows_field), None)
    if first is not None:
        path = meanings[first.field][0][0]
        counts = Counter(spelt(value)[:60] for row in table.rows for value in tables.values_at(row.record, path))
        commonest = ", ".join(f"{as_json(value)} ×{count}" for value, count in counts.most_common(_COMMONEST))
        says += f". {first.field} is most often {commonest}"
    return Answer(joined(says, dataset.caveat))
