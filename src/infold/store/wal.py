"""Copies SQLite's write-ahead log into the database file, only ever while no process can write.

SQLite does this by itself, without keeping writers out. Before 3.51.3 (the "WAL-reset bug", also mended in 3.44.6 and
3.50.7), a write from another process at that moment could start the log anew unnoticed, and committed pages were then
lost. A proxy, an MCP server and hooks all write to one store, and Python often comes with an older SQLite. So the
automatic copy is switched off, and this one holds the write lock. SQLite's own TRUNCATE mode is no way out, since it
goes on without that lock if it cannot have it in time.
"""

import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path


class Log:
    def __init__(self, file: Path, limit: int) -> None:
        """`limit` is the size in bytes past which the log is copied, and back to which it is cut."""
        self._file = file
        self._log_file = file.with_name(file.name + "-wal")
        self._limit = limit

    def take_over(self, connection: sqlite3.Connection) -> None:
        connection.executescript(f"PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = {self._limit}")

    def keep_short(self, connection: sqlite3.Connection) -> None:
        """Call after a commit. That stands whatever happens here, and the next one tries again."""
        with suppress(sqlite3.Error, OSError):
            if self._log_file.stat().st_size > self._limit:
                self._copy(connection)

    def empty(self, connection: sqlite3.Connection, patience: float) -> None:
        """Leaves nothing in the log of what was there, unless a reader outlasts `patience`."""
        deadline = time.monotonic() + patience
        while not self._copy(connection) and time.monotonic() < deadline:
            time.sleep(0.01)
        # The first write after a whole copy starts the log anew, and cuts its file. This one changes nothing.
        [(version,)] = connection.execute("PRAGMA user_version").fetchall()
        try:
            connection.executescript(f"PRAGMA journal_size_limit = 0; PRAGMA user_version = {version}")
        finally:
            self.take_over(connection)

    def _copy(self, connection: sqlite3.Connection) -> bool:
        """Whether all of the log was copied. A connection cannot copy inside its own transaction, so another does."""
        connection.execute("BEGIN IMMEDIATE")
        with connection, closing(sqlite3.connect(f"{self._file.as_uri()}?mode=rw", uri=True)) as copier:
            [(busy, pages, copied)] = copier.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        return not busy and pages == copied
