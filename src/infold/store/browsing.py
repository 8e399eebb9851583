"""Reads for people who look through a store. They scan, so the request path uses none of them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from infold.policy.ledger import Row
from infold.store.records import Damaged, Decision, Pin, expand, unpack
from infold.store.store import Store

_PAGE = 1000
_END = 1e18


def version(store: Store) -> str:
    """Changes when the ledger does, and when anything is deleted."""
    [(count, latest)] = _run(store, "SELECT count(*), max(used) FROM ledger WHERE tenant = ?")
    return f"{count} {latest} {store.generation()}"


def times(store: Store, since: float) -> list[float]:
    return [used for (used,) in _run(store, "SELECT used FROM ledger WHERE tenant = ? AND used >= ? ORDER BY 1", since)]


def between(store: Store, first: float, last: float) -> list[Row]:
    statement = "SELECT data FROM ledger WHERE tenant = ? AND used BETWEEN ? AND ? ORDER BY used, id"
    return list(_sound(_run(store, statement, first, last), Row))


def conversations(store: Store, ids: Sequence[str], since: float) -> Iterator[Row]:
    among = ", ".join("?" * len(ids)) or "NULL"
    statement = f"""SELECT data FROM ledger WHERE tenant = ? AND used >= ? AND conversation IN ({among})
                    ORDER BY used, id"""
    return _sound(_run(store, statement, since, *ids), Row)


def request(store: Store, id: str) -> Row | None:
    return next(_sound(_run(store, "SELECT data FROM ledger WHERE tenant = ? AND id = ?", id), Row), None)


def newest(store: Store, mentioning: str = "", since: float = 0) -> Iterator[Row]:
    """Newest first. Rows that do not hold the text `mentioning` are passed over without being decoded."""
    statement = f"""SELECT used, id, data FROM ledger WHERE tenant = ? AND used >= ? AND (used, id) < (?, ?)
                    ORDER BY used DESC, id DESC LIMIT {_PAGE}"""
    before = (_END, "")
    while page := _run(store, statement, since, *before):
        yield from _sound(page, Row, mentioning)
        before = page[-1][:2]


def pins_of(store: Store, original: str) -> Iterator[Pin]:
    after, statement = "", f"SELECT key, data FROM pins WHERE tenant = ? AND key > ? ORDER BY key LIMIT {_PAGE}"
    while page := _run(store, statement, after):
        yield from (p for p in _sound(page, Decision, original) if isinstance(p, Pin) and p.original == original)
        after = page[-1][0]


def _run(store: Store, statement: str, *parameters: object) -> list[Any]:
    with store.database.transaction(slow=True) as run:
        return run(statement, (store.tenant, *parameters))


def _sound(rows: list[Any], kind: Any, mentioning: str = "") -> Iterator[Any]:
    wanted = mentioning.encode(errors="replace")
    for row in rows:
        with suppress(Damaged):
            if not wanted or wanted in expand(row[-1]):
                yield unpack(row[-1], kind)
