"""One tenant's originals, pins, turns, ledger and notes, on any `Database`. Every method may raise StoreError.

A damaged record is counted, reads as absent, and is replaced when it is next written.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from infold.errors import StoreError
from infold.policy.cache import Turn
from infold.policy.ledger import Row
from infold.store.arrears import Arrears, Write
from infold.store.database import Contended, Database, Run, generation, probe, renew_generation
from infold.store.records import Damaged, Decision, Pin, Seal, Title, expand, pack, squeeze, title_key, unpack

T = TypeVar("T")

SEAL = "seal"  # In the identity column, so that retention can tell which tenants have signed history.
LONE = "lone"  # The identity of a pin that is kept only to be listed. See `engine/lone.py`.

_PARAMETERS, _ROWS = 500, 100  # In one statement.
_PAGE = 2000
_PINS = "INSERT INTO pins VALUES {} ON CONFLICT (tenant, key) DO UPDATE SET used = excluded.used"
_TURNS = """INSERT INTO turns VALUES {} ON CONFLICT (tenant, key, head)
            DO UPDATE SET used = excluded.used, data = excluded.data WHERE turns.used <= excluded.used"""
_LATE_PIN = "INSERT INTO pins VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
# A commit can succeed although its answer is lost.
_LATE_ROW = """INSERT INTO ledger SELECT ?, ?, ?, ?, ?
               WHERE NOT EXISTS (SELECT 1 FROM ledger WHERE tenant = ? AND used = ? AND id = ?)"""


class Taken(Exception):
    """Another writer pinned first. Nothing was written; `winners` are the decisions that stand."""

    def __init__(self, winners: list[Decision]) -> None:
        self.winners = winners


@dataclass(frozen=True)
class Store:
    database: Database
    cap: int  # Bytes, for all tenants together.
    tenant: str = ""
    arrears: Arrears = field(default_factory=Arrears, init=False, compare=False)

    def generation(self) -> str:
        """Changes whenever rows may have gone: after a deletion, and after an outage, which may end in a failover."""
        with self.database.transaction() as run:
            return f"{generation(run, self.database.name)} {self.database.health.outages}"

    def check(self) -> None:
        """Brings the database's health up to date."""
        with self.database.transaction() as run:
            probe(run, self.database.name, write=False, for_real=False)
        with self.database.transaction(write=True) as run:
            probe(run, self.database.name, write=True, for_real=self.database.health.state != "ok")

    def original(self, id: str) -> str | None:
        for (data,) in self._select("SELECT data FROM originals", "id", [id]):
            with suppress(Damaged):
                return expand(data).decode(errors="surrogatepass")
            self._damaged()
            with suppress(StoreError), self.database.transaction(write=True) as run:
                self._among(run, "DELETE FROM originals", "id", [id])
                renew_generation(run)  # So that a conversation that still carries it stores it again.
        return None

    def has_originals(self, ids: Collection[str]) -> bool:
        return len(self._select("SELECT id FROM originals", "id", ids)) == len(set(ids))

    def mark_used(self, originals: Collection[str], pins: Collection[str], now: float) -> None:
        with self.database.transaction(write=True) as run:
            self._among(run, "UPDATE originals SET used = ?", "id", sorted(originals), [now])
            self._among(run, "UPDATE pins SET used = ?", "key", sorted(pins), [now])

    def pins(self, keys: Collection[str]) -> list[Decision]:
        return self._sound(self._select("SELECT data FROM pins", "key", keys), Decision)

    def titles(self, conversations: Iterable[str]) -> dict[str, str]:
        """By conversation, for those that still have one."""
        keys = {title_key(conversation): conversation for conversation in conversations}
        return {keys[found.key]: found.text for found in self.pins(keys) if isinstance(found, Title)}

    def twins(self, identities: Collection[str]) -> dict[str, Pin]:
        """For each identity, the first-sight pin that was used last, under any lineage."""
        found = sorted(self._select("SELECT used, data FROM pins", "identity", identities), key=lambda row: row[0])
        return {pin.identity: pin for pin in self._sound(found, Pin)}

    def save(self, originals: Mapping[str, str | None], decisions: Sequence[Decision], now: float) -> None:
        """Stores originals and decisions, or marks them as used: all of them, or none if it raises `Taken`.

        An original given as None is only marked.
        """

        def attempt() -> None:
            with self.database.transaction(write=True) as run:
                self._save_originals(run, originals, now)
                self._save_decisions(run, decisions, now)

        try:
            attempt()
        except Contended:
            attempt()

    def save_later(self, decisions: Sequence[Decision], now: float) -> None:
        """For what went out while the store was down. `catch_up` writes it, unless another writer was first."""
        self.arrears.add(((_LATE_PIN, self._pin_row(each, now)) for each in decisions), self.database)

    def catch_up(self) -> None:
        if self.arrears and self.database.health.state == "ok":
            self.arrears.pay(self.database)

    def turns(self, keys: Collection[str], tip: str) -> list[Turn]:
        found = self._select("SELECT data FROM turns", "key", keys)
        if tip and not found:
            found = self._select("SELECT data FROM turns", "tip", [tip])
        return self._sound(found, Turn)

    def record(self, turns: Sequence[Turn], rows: Sequence[Row], late: Sequence[Decision] = ()) -> None:
        """`late` are decisions that come with an answer. If it raises, `catch_up` writes everything."""
        if not (turns or rows or late):
            return
        latest = {(turn.key, turn.head): turn for turn in sorted(turns, key=lambda each: each.used)}
        ordered = (latest[key] for key in sorted(latest))
        seen = [(self.tenant, turn.key, turn.head, turn.tip, turn.used, data) for turn, data in self._packed(ordered)]
        entries = [(self.tenant, row.id, row.conversation, row.time, data) for row, data in self._packed(rows)]
        now = max([turn.time for turn in turns] + [row.time for row in rows], default=0)
        pins = [self._pin_row(decision, now) for decision in late]
        try:
            with self.database.transaction(write=True) as run:
                _insert(run, _TURNS, seen)
                _insert(run, "INSERT INTO ledger VALUES {}", entries)
                for pin in pins:
                    run(_LATE_PIN, pin)
        except StoreError:
            writes: list[Write] = [(_TURNS.format(_places(turn)), turn) for turn in seen]
            writes += [(_LATE_ROW, (*entry, self.tenant, entry[3], entry[1])) for entry in entries]
            writes += [(_LATE_PIN, pin) for pin in pins]
            self.arrears.add(writes, self.database)
            raise

    def rows(self, since: float = 0, conversation: str | None = None) -> Iterator[Row]:
        """Oldest first, a page at a time."""
        condition, only = "", []
        if conversation is not None:
            condition, only = "AND conversation = ?", [conversation]
        statement = f"""SELECT used, id, data FROM ledger WHERE tenant = ? AND (used, id) > (?, ?)
                        {condition} ORDER BY used, id LIMIT {_PAGE}"""
        after = since, ""
        while True:
            with self.database.transaction() as run:
                page = run(statement, (self.tenant, *after, *only))
            yield from self._sound(page, Row)
            if len(page) < _PAGE:
                return
            after = page[-1][:2]

    def note(self, name: str, kind: type[T]) -> T | None:
        """Notes are small named records, such as feedback and a user's habits."""
        return next(iter(self._sound(self._select("SELECT data FROM notes", "name", [name]), kind)), None)

    def amend(self, name: str, kind: type[T], change: Callable[[T | None], T], now: float) -> T:
        """Changes a note in one step, whoever else is changing it."""
        with self.database.transaction(write=True) as run:
            run(  # Writing first locks the row.
                "INSERT INTO notes VALUES (?, ?, ?, ?) ON CONFLICT (tenant, name) DO UPDATE SET used = excluded.used",
                (self.tenant, name, now, b""),
            )
            [(data,)] = self._among(run, "SELECT data FROM notes", "name", [name])
            note = change(next(iter(self._sound([(data,)] if data else [], kind)), None))
            run("UPDATE notes SET data = ? WHERE tenant = ? AND name = ?", (pack(note), self.tenant, name))
        return note

    def close(self) -> None:
        self.database.close()

    def _save_originals(self, run: Run, originals: Mapping[str, str | None], now: float) -> None:
        ids = sorted(originals)  # One order for all writers, so that they seldom deadlock.
        present = {id for (id,) in self._among(run, "SELECT id FROM originals", "id", ids)}
        if present:  # Marked, then read again: another replica may have been evicting them.
            self._among(run, "UPDATE originals SET used = ?", "id", ids, [now])
            present = {id for (id,) in self._among(run, "SELECT id FROM originals", "id", ids)}
        for id in ids:
            if id not in present and (text := originals[id]) is not None:
                row = self.tenant, id, now, squeeze(text.encode(errors="surrogatepass"))
                run("INSERT INTO originals VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", row)

    def _save_decisions(self, run: Run, decisions: Sequence[Decision], now: float) -> None:
        ours = {each.key: self._pin_row(each, now) for each in sorted(decisions, key=lambda each: each.key)}
        _insert(run, _PINS, list(ours.values()))
        winners = []
        for key, data in self._among(run, "SELECT key, data FROM pins", "key", list(ours)):
            if data == (own := ours[key][-1]):
                continue
            if not (stored := self._sound([(data,)], Decision)):
                self._among(run, "UPDATE pins SET data = ?", "key", [key], [own])
            elif stored[0] != unpack(own, Decision):
                winners += stored
        if winners:
            raise Taken(winners)

    def _pin_row(self, decision: Decision, now: float) -> tuple[str, str, str, float, bytes]:
        identity = SEAL if isinstance(decision, Seal) else ""
        if isinstance(decision, Pin) and (decision.identity == LONE or not (decision.aged or decision.replaces)):
            identity = decision.identity
        return self.tenant, decision.key, identity, now, pack(decision)

    def _packed(self, records: Iterable[T]) -> Iterator[tuple[T, bytes]]:
        """But for any that cannot be encoded, which must not cost the others of their commit."""
        for record in records:
            try:
                yield record, pack(record)
            except (TypeError, OverflowError) as error:
                self.database.health.note("lost write", f"a record cannot be stored, and is passed over: {error}")

    def _sound(self, rows: Iterable[Sequence[Any]], kind: Any) -> list[Any]:
        """The record in the last column of each row, but for the damaged ones."""
        records = []
        for row in rows:
            try:
                records.append(unpack(row[-1], kind))
            except Damaged:
                self._damaged()
        return records

    def _damaged(self) -> None:
        self.database.health.note("damaged record", f"a record in {self.database.name} is damaged, and is passed over")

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


def _insert(run: Run, statement: str, rows: Sequence[Sequence[Any]]) -> None:
    """In few statements, since each is a round trip. `{}` stands for the rows."""
    for at in range(0, len(rows), _ROWS):
        some = rows[at : at + _ROWS]
        run(statement.format(", ".join(map(_places, some))), [value for row in some for value in row])


def _places(row: Sequence[Any]) -> str:
    return f"({', '.join('?' * len(row))})"
