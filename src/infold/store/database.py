"""The seam between the store and a SQL database, and the schema that every database holds."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol
from uuid import uuid4

from infold.errors import StoreError
from infold.store.health import Health

Run = Callable[[str, Sequence[Any]], list[Any]]  # Runs one statement, with ? for parameters, and returns its rows.

# One entry for each schema version. Never edit a released one: add the next.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE originals (tenant TEXT NOT NULL, id TEXT NOT NULL, used DOUBLE PRECISION NOT NULL,
           data {blob} NOT NULL, PRIMARY KEY (tenant, id))""",
        "CREATE INDEX originals_by_use ON originals (used)",
        """CREATE TABLE pins (tenant TEXT NOT NULL, key TEXT NOT NULL, identity TEXT NOT NULL,
           used DOUBLE PRECISION NOT NULL, data {blob} NOT NULL, PRIMARY KEY (tenant, key))""",
        "CREATE INDEX pins_by_identity ON pins (tenant, identity)",
        """CREATE TABLE turns (tenant TEXT NOT NULL, key TEXT NOT NULL, head TEXT NOT NULL, tip TEXT NOT NULL,
           used DOUBLE PRECISION NOT NULL, data {blob} NOT NULL, PRIMARY KEY (tenant, key, head))""",
        "CREATE INDEX turns_by_tip ON turns (tenant, tip)",
        """CREATE TABLE ledger (tenant TEXT NOT NULL, id TEXT NOT NULL, conversation TEXT NOT NULL,
           used DOUBLE PRECISION NOT NULL, data {blob} NOT NULL)""",
        "CREATE INDEX ledger_by_time ON ledger (tenant, used, id)",
        """CREATE TABLE notes (tenant TEXT NOT NULL, name TEXT NOT NULL, used DOUBLE PRECISION NOT NULL,
           data {blob} NOT NULL, PRIMARY KEY (tenant, name))""",
    ),
)
TABLES = ("originals", "pins", "turns", "ledger", "notes")
ROW_BYTES = "length(data) + 200"  # With a row's keys and index entries.


class Unusable(StoreError):
    """The store is of a version that this infold must not touch."""


class Contended(StoreError):
    """The transaction was undone to let another through, and can be tried again."""


class Database(Protocol):
    name: str  # For messages. Never holds a password.
    shared: bool  # Whether other machines use it too.
    health: Health

    def transaction(self, write: bool = False, slow: bool = False) -> AbstractContextManager[Run]:
        """Commits unless the block raises. Any fault of the database comes out as StoreError.

        `slow` is for housekeeping, which may scan whole tables.
        """

    def size(self) -> int:
        """Bytes in use."""

    def shrink(self) -> None:
        """Gives the space of deleted rows back, and where it can, leaves no trace of them."""

    def close(self) -> None: ...


def is_current(run: Run, name: str) -> bool:
    """Needs the `meta` table."""
    return _version(_meta(run), name) == len(MIGRATIONS)


def generation(run: Run, name: str) -> str:
    _version(meta := _meta(run), name)  # A newer replica may have migrated the store since we connected.
    return meta.get("generation", "")


def probe(run: Run, name: str, write: bool, for_real: bool) -> None:
    """Fails where a request's own use would. A full disk shows only `for_real`, which changes one row."""
    generation(run, name)
    for table in TABLES:
        run(f"{'DELETE' if write else 'SELECT 1'} FROM {table} WHERE 1 = 0", ())
    if write and for_real:
        _set(run, "probe", uuid4().hex)


def migrate(run: Run, name: str, blob: str) -> None:
    """Call inside a transaction that excludes other writers."""
    run("CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value TEXT NOT NULL)", ())
    for migration in MIGRATIONS[_version(_meta(run), name) :]:
        for statement in migration:
            run(statement.format(blob=blob), ())
    _set(run, "version", str(len(MIGRATIONS)))
    renew_generation(run)


def renew_generation(run: Run) -> None:
    """Tells every process that rows have been deleted, so that each saves again what its conversations still use."""
    _set(run, "generation", uuid4().hex)


def _meta(run: Run) -> dict[str, str]:
    return dict(run("SELECT key, value FROM meta", ()))


def _version(meta: dict[str, str], name: str) -> int:
    version = str(meta.get("version", 0))
    if not version.isdecimal() or int(version) > len(MIGRATIONS):
        raise Unusable(
            f"{name} was written by a newer infold (store version {version[:20]}; this one reads up to "
            f"{len(MIGRATIONS)}). Upgrade infold, or name another store with INFOLD_HOME or INFOLD_STORE"
        )
    return int(version)


def _set(run: Run, key: str, value: str) -> None:
    run(
        "INSERT INTO meta (key, value) VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value",
        (key, value),
    )
