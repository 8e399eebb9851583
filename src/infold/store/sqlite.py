"""The store's default database: one SQLite file in WAL mode, which several processes can share."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from infold.errors import StoreError
from infold.store.database import Run, is_current, migrate

_PATIENCE = 3.0  # Seconds to wait for another process's write.


class SQLite:
    shared = False

    def __init__(self, file: Path) -> None:
        self.name = str(file)
        self._file = file
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[Run]:
        with self._connected() as connection:
            if not write:  # Each read stands alone.
                yield self._run
                return
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                yield self._run

    def size(self) -> int:
        with self.transaction() as run:
            pages, free, page = (
                run(f"PRAGMA {name}", ())[0][0] for name in ("page_count", "freelist_count", "page_size")
            )
        return int((pages - free) * page)

    def shrink(self) -> None:
        with self._connected() as connection:
            connection.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def _run(self, statement: str, parameters: Sequence[Any]) -> list[Any]:
        assert self._connection
        return self._connection.execute(statement, parameters).fetchall()

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._connection or self._connect()
            except (sqlite3.Error, OSError) as error:
                raise StoreError(f"cannot use the store {self.name}: {error}") from error

    def _connect(self) -> sqlite3.Connection:
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self._file.exists():  # SQLite gives its side files the mode of this one.
            os.close(os.open(self._file, os.O_CREAT | os.O_RDONLY, 0o600))
        self._connection = sqlite3.connect(self._file, _PATIENCE, isolation_level=None, check_same_thread=False)
        try:
            self._set_up(self._connection)
        except BaseException:
            self.close()
            raise
        return self._connection

    def _set_up(self, connection: sqlite3.Connection) -> None:
        # NORMAL survives any crash of the process; only a power cut can lose the last commits.
        connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
        connection.execute("PRAGMA journal_size_limit = 4000000")
        if self._run("SELECT 1 FROM sqlite_master WHERE name = 'meta'", ()) and is_current(self._run, self.name):
            return
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError:  # Changing the journal mode does not wait for other processes by itself.
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        connection.execute("BEGIN IMMEDIATE")
        with connection:
            migrate(self._run, self.name, "BLOB")
