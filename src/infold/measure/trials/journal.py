"""What a trial has run and spent. It is written as things happen, so an interruption loses only the runs under way."""

import sqlite3
import threading
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from infold.errors import InfoldError

T = TypeVar("T")


class Run(Struct, kw_only=True, frozen=True):
    """One arm's attempt at one task, which counts. Stored: only ever add fields with defaults."""

    task: str
    arm: str
    repeat: int
    solved: bool
    timed_out: bool = False
    seconds: float = 0
    calls: int = 0
    unfolds: int = 0
    dollars: float | None = None  # None if a model's price is not known.
    weighted: float | None = None  # In tokens of plain input. None if the provider reported no usage at all.
    unmetered: int = 0  # Calls that were answered with no usage.
    began_warm: bool = False  # Whether its first call read from the prompt cache.
    set_aside: int = 0  # Earlier attempts that an outage spoiled.
    models: tuple[str, ...] = ()
    folder: str = ""  # Of its logs, within the trial's folder.


class _InUse(InfoldError):
    pass


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.Lock()
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._database = sqlite3.connect(
                folder / "journal.db", timeout=0, isolation_level=None, check_same_thread=False
            )
            # The lock is held until the process ends, so two trials in one folder cannot pay for the same runs.
            self._database.executescript(
                """PRAGMA locking_mode = EXCLUSIVE;
                BEGIN EXCLUSIVE;
                CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB NOT NULL);
                COMMIT;"""
            )
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
                raise _InUse(f"another `infold eval` is at work in {folder}") from None
            raise InfoldError(f"cannot keep the trial's results in {folder}: {error}") from None

    def get(self, key: str, kind: type[T]) -> T | None:
        with self._lock:
            row = self._database.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
        return msgspec.json.decode(row[0], type=kind) if row else None

    def put(self, key: str, value: Any) -> None:
        try:
            with self._lock:
                self._database.execute(
                    "INSERT OR REPLACE INTO entries VALUES (?, ?)", (key, msgspec.json.encode(value))
                )
        except sqlite3.Error as error:
            raise InfoldError(f"cannot keep the trial's results in {self.folder}: {error}") from None

    def close(self) -> None:
        self._database.close()


def is_in_use(folder: Path) -> bool:
    try:
        Journal(folder).close()
    except InfoldError as error:
        return isinstance(error, _InUse)
    return False
