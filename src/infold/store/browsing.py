"""Reads for people who look through a store. They scan, so the request path uses none of them."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from infold.policy.ledger import Row
from infold.store.records import Checkpoint, Damaged, Decision, Pin, expand, unpack
from infold.store.store import LONE, Store

_PAGE = 1000  # Rows that one statement reads.
_PAGE_OF_TEXTS = 50  # The same for rows that hold a whole text.
_END_OF_TIME = 1e18


def version(store: Store) -> str:
    """Changes when the ledger or the lone pins do, and when anything is deleted."""
    [(rows, latest)] = _run(store, "SELECT count(*), max(used) FROM ledger WHERE tenant = ?")
    [(lone,)] = _run(store, "SELECT count(*) FROM pins WHERE tenant = ? AND identity = ?", LONE)
    return f"{rows} {latest} {lone} {store.generation()}"


def times(store: Store, since: float) -> list[float]:
    """The time of each row of the ledger, oldest first."""
    found = _run(store, "SELECT used FROM ledger WHERE tenant = ? AND used >= ? ORDER BY used", since)
    return [used for (used,) in found]


def between(store: Store, first: float, last: float) -> list[Row]:
    statement = "SELECT data FROM ledger WHERE tenant = ? AND used BETWEEN ? AND ? ORDER BY used, id"
    return list(_records(_run(store, statement, first, last), Row))


def conversations(store: Store, ids: Sequence[str], since: float) -> Iterator[Row]:
    statement = f"""SELECT data FROM ledger WHERE tenant = ? AND used >= ? AND conversation IN ({_places(ids)})
                    ORDER BY used, id"""
    return _records(_run(store, statement, since, *ids), Row)


def request(store: Store, id: str) -> Row | None:
    found = _run(store, "SELECT data FROM ledger WHERE tenant = ? AND id = ?", id)
    return next(_records(found, Row), None)


def newest(store: Store, mentioning: Collection[str] = (), since: float = 0) -> Iterator[Row]:
    """Newest first. Given texts in `mentioning`, rows that hold none of them are passed over without being decoded."""
    statement = f"""SELECT used, id, data FROM ledger WHERE tenant = ? AND used >= ? AND (used, id) < (?, ?)
                    ORDER BY used DESC, id DESC LIMIT {_PAGE}"""
    before = (_END_OF_TIME, "")
    while page := _run(store, statement, since, *before):
        yield from _records(page, Row, mentioning)
        before = page[-1][:2]


def decisions_about(store: Store, original: str) -> Iterator[Pin | Checkpoint]:
    """The pins of an original, and the checkpoint whose dropped history it is."""
    statement = f"SELECT key, data FROM pins WHERE tenant = ? AND key > ? ORDER BY key LIMIT {_PAGE}"
    after = ""
    while page := _run(store, statement, after):
        for found in _records(page, Decision, [original]):
            if isinstance(found, Pin) and found.original == original:
                yield found
            if isinstance(found, Checkpoint) and found.originals[0] == original:
                yield found
        after = page[-1][0]


def lone_pins(store: Store, mentioning: Collection[str] = (), since: float = 0) -> Iterator[tuple[float, Pin]]:
    """The folds of hooks and the library, each with the time of its last use. Newest first."""
    statement = "SELECT key FROM pins WHERE tenant = ? AND identity = ? AND used >= ? ORDER BY used DESC, key"
    keys = [key for (key,) in _run(store, statement, LONE, since)]
    for _, used, data in _in_order(store, "pins", "key", keys):
        for pin in _records([(data,)], Pin, mentioning):
            yield used, pin


def original_ids(store: Store) -> list[str]:
    """The one that was used last comes first."""
    return [id for (id,) in _run(store, "SELECT id FROM originals WHERE tenant = ? ORDER BY used DESC, id")]


def originals(store: Store, ids: Sequence[str]) -> Iterator[tuple[str, float, bytes]]:
    """The id, time of last use and UTF-8 of each, in the given order. Reading them does not prolong their life."""
    for id, used, data in _in_order(store, "originals", "id", ids):
        with suppress(Damaged):
            yield id, used, expand(data)


def _in_order(store: Store, table: str, column: str, names: Sequence[str]) -> Iterator[tuple[str, float, bytes]]:
    """A few rows at a time, so that no transaction stays open and little is held in memory."""
    for start in range(0, len(names), _PAGE_OF_TEXTS):
        some = names[start : start + _PAGE_OF_TEXTS]
        statement = f"SELECT {column}, used, data FROM {table} WHERE tenant = ? AND {column} IN ({_places(some)})"
        by_name = {row[0]: row for row in _run(store, statement, *some)}
        yield from (by_name[name] for name in some if name in by_name)


def _places(values: Sequence[str]) -> str:
    return ", ".join("?" * len(values)) or "NULL"


def _run(store: Store, statement: str, *parameters: object) -> list[Any]:
    """Every statement takes the tenant as its first parameter."""
    with store.database.transaction(slow=True) as run:
        return run(statement, (store.tenant, *parameters))


def _records(rows: list[Any], kind: Any, mentioning: Collection[str] = ()) -> Iterator[Any]:
    """The record in the last column of each row. Damaged ones are passed over."""
    wanted = [text.encode(errors="replace") for text in mentioning]
    for *_, data in rows:
        with suppress(Damaged):
            if not wanted or _holds_any(expand(data), wanted):
                yield unpack(data, kind)


def _holds_any(encoded: bytes, wanted: list[bytes]) -> bool:
    return any(text in encoded for text in wanted)
