"""One tenant's originals, pins, turns, ledger and notes, on any `Database`. Every method may raise StoreError."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from infold.policy.cache import Turn
from infold.policy.ledger import Row
from infold.store.database import Database, Run
from infold.store.records import Decision, Pin, expand, pack, squeeze, unpack

T = TypeVar("T")

_PARAMETERS = 500
_PAGE = 2000


class Taken(Exception):
    """Another writer pinned first. Nothing was written; `winners` are the decisions that stand."""

    def __init__(self, winners: list[Decision]) -> None:
        self.winners = winners


@dataclass(frozen=True)
class Store:
    database: Database
    cap: int  # Bytes, for all tenants together.
    tenant: str = ""

    def generation(self) -> str:
        """Changes whenever rows are deleted."""
        with self.database.transaction() as run:
            return str(run("SELECT value FROM meta WHERE key = 'generation'", ())[0][0])

    def original(self, id: str) -> str | None:
        found = self._select("SELECT data FROM originals", "id", [id])
        return expand(found[0][0]).decode(errors="surrogatepass") if found else None

    def pins(self, keys: Collection[str]) -> list[Decision]:
        return [unpack(data, Decision) for (data,) in self._select("SELECT data FROM pins", "key", keys)]

    def twins(self, identities: Collection[str]) -> dict[str, Pin]:
        """For each identity, the first-sight pin that was used last, under any lineage."""
        found = sorted(self._select("SELECT used, data FROM pins", "identity", identities), key=lambda row: row[0])
        return {pin.identity: pin for pin in (unpack(data, Pin) for _, data in found)}

    def save(self, originals: Mapping[str, str | None], decisions: Sequence[Decision], now: float) -> None:
        """Stores originals and decisions, or marks them as used: all of them, or none if it raises `Taken`.

        An original given as None is only marked.
        """
        with self.database.transaction(write=True) as run:
            ids = sorted(originals)  # One order for all writers, so that they cannot deadlock.
            self._among(run, "UPDATE originals SET used = ?", "id", ids, [now])
            present = {id for (id,) in self._among(run, "SELECT id FROM originals", "id", ids)}
            for id in ids:
                if id not in present and (text := originals[id]) is not None:
                    row = self.tenant, id, now, squeeze(text.encode(errors="surrogatepass"))
                    run("INSERT INTO originals VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", row)
            ours = {decision.key: pack(decision) for decision in decisions}
            for decision in sorted(decisions, key=lambda each: each.key):
                identity = decision.identity if isinstance(decision, Pin) and not decision.aged else ""
                run(
                    """INSERT INTO pins VALUES (?, ?, ?, ?, ?)
                       ON CONFLICT (tenant, key) DO UPDATE SET used = excluded.used""",
                    (self.tenant, decision.key, identity, now, ours[decision.key]),
                )
            winners = [
                winner
                for key, data in self._among(run, "SELECT key, data FROM pins", "key", list(ours))
                if data != ours[key] and (winner := unpack(data, Decision)) != unpack(ours[key], Decision)
            ]
            if winners:
                raise Taken(winners)

    def turns(self, keys: Collection[str], tip: str) -> list[Turn]:
        found = self._select("SELECT data FROM turns", "key", keys)
        if tip and not found:
            found = self._select("SELECT data FROM turns", "tip", [tip])
        return [unpack(data, Turn) for (data,) in found]

    def record(self, turns: Sequence[Turn], rows: Sequence[Row]) -> None:
        with self.database.transaction(write=True) as run:
            for turn in sorted(turns, key=lambda each: (each.key, each.head)):
                run(
                    """INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (tenant, key, head)
                       DO UPDATE SET used = excluded.used, data = excluded.data WHERE turns.used <= excluded.used""",
                    (self.tenant, turn.key, turn.head, turn.tip, turn.used, pack(turn)),
                )
            for row in rows:
                values = self.tenant, row.id, row.conversation, row.time, pack(row)
                run("INSERT INTO ledger VALUES (?, ?, ?, ?, ?)", values)

    def rows(self, since: float = 0, conversation: str | None = None) -> Iterator[Row]:
        """Oldest first, a page at a time."""
        only, after = ([] if conversation is None else [conversation]), (since, "")
        statement = f"""SELECT used, id, data FROM ledger WHERE tenant = ? AND (used, id) > (?, ?)
                        {"AND conversation = ?" * len(only)} ORDER BY used, id LIMIT {_PAGE}"""
        while True:
            with self.database.transaction() as run:
                page = run(statement, (self.tenant, *after, *only))
            yield from (unpack(data, Row) for _, _, data in page)
            if len(page) < _PAGE:
                return
            after = page[-1][:2]

    def note(self, name: str, kind: type[T]) -> T | None:
        """Notes are small named records, such as feedback and a user's habits."""
        found = self._select("SELECT data FROM notes", "name", [name])
        return unpack(found[0][0], kind) if found else None

    def amend(self, name: str, kind: type[T], change: Callable[[T | None], T], now: float) -> T:
        """Changes a note in one step, whoever else is changing it."""
        with self.database.transaction(write=True) as run:
            run(  # Writing first locks the row.
                "INSERT INTO notes VALUES (?, ?, ?, ?) ON CONFLICT (tenant, name) DO UPDATE SET used = excluded.used",
                (self.tenant, name, now, b""),
            )
            [(data,)] = self._among(run, "SELECT data FROM notes", "name", [name])
            note = change(unpack(data, kind) if data else None)
            run("UPDATE notes SET data = ? WHERE tenant = ? AND name = ?", (pack(note), self.tenant, name))
        return note

    def close(self) -> None:
        self.database.close()

    def _select(self, start: str, column: str, values: Collection[str]) -> list[Any]:
        if not values:
            return []
        with self.database.transaction() as run:
            return self._among(run, start, column, list(values))

    def _among(self, run: Run, start: str, column: str, values: list[str], first: Sequence[Any] = ()) -> list[Any]:
        rows = []
        for at in range(0, len(values), _PARAMETERS):
            some = values[at : at + _PARAMETERS]
            statement = f"{start} WHERE tenant = ? AND {column} IN ({', '.join('?' * len(some))})"
            rows += run(statement, (*first, self.tenant, *some))
        return rows
