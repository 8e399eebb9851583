"""The store's default database: one SQLite file in WAL mode, which several processes can share.

After a fault, every use still tries the file, but none waits for a lock until a write has gone through again.
"""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakSet

from infold.errors import StoreError
from infold.store import files
from infold.store.database import Run, Unusable, is_current, migrate
from infold.store.health import Health
from infold.store.wal import Log

_PATIENCE = 3.0  # Seconds to wait for another process's write.
_PAGE = 4096
_LOG_PAGES = 4000  # A request may have to wait while the log is copied, so that should be rare.
_CACHE_PAGES = 128  # Enough for the indexes' upper pages. The system caches the rest.
_SYNCHRONOUS = "NORMAL"  # Survives any crash of the process. Only a power cut can lose the last commits.
_CORRUPT = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
_NO_SIDE_FILES = (*_NO_ROOM, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)


class SQLite:
    shared = False

    def __init__(self, file: Path, cap: int) -> None:
        self.name, self.health = str(file), Health()
        self._file = file.absolute()
        self._log_pages = min(_LOG_PAGES, cap // 40 // _PAGE)  # The log counts towards the cap too.
        self._log = Log(self._file, self._log_pages * _PAGE)
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._identity: int | None = None
        self._patience = _PATIENCE
        with _forking:
            _all.add(self)

    def transaction(self, write: bool = False, slow: bool = False) -> AbstractContextManager[Run]:
        return self._connected(write, atomic=write)  # Each read stands alone.

    def size(self) -> int:
        with self.transaction() as run:
            pages, free, page = (
                run(f"PRAGMA {name}", ())[0][0] for name in ("page_count", "freelist_count", "page_size")
            )
        return int((pages - free) * page)

    def shrink(self) -> None:
        """In steps, since each moved page passes through the log, and requests need their turn."""
        step = self._log_pages // 4 + 1
        with self.transaction() as run:
            [(free,)] = run("PRAGMA freelist_count", ())
        for _ in range(0, free, step):
            with self._connected(write=True):
                assert self._connection
                # `execute` would free only one page.
                self._connection.executescript(f"PRAGMA incremental_vacuum({step})")
        with self._connected(write=True):
            assert self._connection
            self._log.empty(self._connection, self._patience)

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    @contextmanager
    def _connected(self, write: bool, atomic: bool = False) -> Iterator[Run]:
        with self._lock:
            try:
                try:
                    connection = self._connect()
                except sqlite3.Error as error:
                    if write or _code(error) not in _NO_SIDE_FILES:
                        raise
                    self.health.failed(f"cannot use the store {self.name}: {error}", readable=True)
                    connection = None
                if connection is None:
                    yield from self._unlocked()
                    return
                changes = connection.total_changes
                if atomic:
                    connection.execute("BEGIN IMMEDIATE")
                with connection:
                    yield partial(_run, connection)
                if write:
                    self._log.keep_short(connection)
                self.health.worked(wrote=connection.total_changes > changes)
            except (sqlite3.Error, OSError) as error:
                raise self._failed(error, write) from error
            except Unusable as error:
                self.close()  # So that every use checks the version again.
                self.health.failed(str(error), readable=False)
                raise

    def _unlocked(self) -> Iterator[Run]:
        """For one read from a full disk or a read-only folder."""
        try:
            with closing(sqlite3.connect(files.read_only_uri(self._file), uri=True)) as connection:
                connection.execute("PRAGMA locking_mode = EXCLUSIVE")  # Keeps the log's index in memory.
                is_current(run := partial(_run, connection), self.name)
                yield run
        except sqlite3.Error:  # Without locks, a sound file can look corrupt. The first cause is the one to tell.
            self.health.failed(self.health.cause, readable=False)
            raise StoreError(self.health.cause) from None

    def _failed(self, error: Exception, write: bool) -> StoreError:
        cause = f"cannot use the store {self.name}: {error}"
        if _code(error) in _CORRUPT:
            if os.name == "nt":  # Elsewhere it is closed after the move, so that SQLite leaves it as it is.
                self.close()
            with suppress(OSError, sqlite3.Error):
                if aside := files.set_aside(self._file, self._identity):
                    self.health.note(
                        "corrupt store", f"the corrupt store is now {aside}, and a new one takes its place"
                    )
                    cause += ". It has been set aside"
        # Opening anew finds a file that has been mended. But without room, the side files could not be made again.
        if _code(error) not in (sqlite3.SQLITE_BUSY, *_NO_ROOM):
            self.close()
        self.health.failed(cause, readable=write and self.health.state != "down")
        return StoreError(cause)

    def _connect(self) -> sqlite3.Connection:
        if self._connection and files.identity(self._file) != self._identity:
            self.health.note("deleted store", f"{self.name} was deleted or replaced while in use, and is opened anew")
            # If it was only moved, its latest writes belong with it. No process begins another write to it.
            with suppress(sqlite3.Error):
                self._connection.executescript("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)")
            self.close()
        patience = _PATIENCE if self.health.state == "ok" else 0
        if self._connection is None:
            files.create(self._file)
            self._identity, self._patience = files.identity(self._file), patience
            self._connection = sqlite3.connect(
                self._file, timeout=patience, isolation_level=None, check_same_thread=False
            )
            try:
                self._set_up(self._connection)
            except BaseException as error:
                if _code(error) not in _CORRUPT:  # That is closed once it is set aside.
                    self.close()
                raise
        if patience != self._patience:
            self._connection.execute(f"PRAGMA busy_timeout = {int(patience * 1000)}")
            self._patience = patience
        return self._connection

    def _set_up(self, connection: sqlite3.Connection) -> None:
        connection.executescript(
            f"PRAGMA synchronous = {_SYNCHRONOUS}; PRAGMA secure_delete = ON; PRAGMA cache_size = {_CACHE_PAGES}"
        )
        self._log.take_over(connection)
        run = partial(_run, connection)
        if run("SELECT 1 FROM sqlite_master WHERE name = 'meta'", ()) and is_current(run, self.name):
            return
        deadline = time.monotonic() + self._patience
        while True:
            try:
                connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:  # Changing the journal mode does not wait for others by itself.
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        connection.execute("BEGIN IMMEDIATE")
        with connection:
            migrate(run, self.name, "BLOB")


def _run(connection: sqlite3.Connection, statement: str, parameters: Sequence[Any]) -> list[Any]:
    return connection.execute(statement, parameters).fetchall()


def _code(error: BaseException) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


# A child inherits SQLite's record of the locks that its parent holds, but not the locks. Even a new connection would
# then write to a log that the parent deletes on exit. So no connection is open at a fork.
_all: WeakSet[SQLite] = WeakSet()
_forking = threading.RLock()
_paused: list[SQLite] = []


def _before_fork() -> None:
    _forking.acquire()
    for database in _all:
        database._lock.acquire()
        _paused.append(database)
        database.close()


def _after_fork() -> None:
    while _paused:
        _paused.pop()._lock.release()
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
