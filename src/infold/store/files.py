"""The files of a SQLite store: made private, noticed when they go, and set aside when they are corrupt."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from uuid import uuid4

_SIDES = ("-wal", "-shm")


def identity(file: Path) -> int | None:
    """Changes when the file is deleted or replaced."""
    try:
        return file.stat().st_ino
    except (FileNotFoundError, NotADirectoryError):
        return None


def create(file: Path) -> None:
    if blocker := next((each for each in file.parents if each.is_file()), None):
        raise NotADirectoryError(f"{blocker} is a file, not a folder")
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if any(_beside(file, side).exists() for side in _SIDES) and not file.exists():
        with _alone(file):  # Side files that outlived their store would corrupt the next one.
            for side in () if file.exists() else _SIDES:
                _beside(file, side).unlink(missing_ok=True)
    _touch(file)  # SQLite gives its side files the mode of this one.


def set_aside(file: Path, known: int | None) -> Path | None:
    """Returns the new name, or None if another process has already moved the file that `known` identifies."""
    with _alone(file):
        if identity(file) != known:
            return None
        aside = _beside(file, f".corrupt-{time.strftime('%Y%m%d-%H%M%S')}-{uuid4().hex[:4]}")
        for part in ("", *_SIDES):
            if _beside(file, part).exists():
                _beside(file, part).rename(_beside(aside, part))
        return aside


def read_only_uri(file: Path) -> str:
    """Opens the store where SQLite cannot make its side files. It takes no locks."""
    log = _beside(file, "-wal")
    if log.exists() and log.stat().st_size:
        return f"{file.as_uri()}?mode=ro&vfs={'win32' if os.name == 'nt' else 'unix'}-none"
    return f"{file.as_uri()}?mode=ro&immutable=1"


@contextmanager
def _alone(file: Path) -> Iterator[None]:
    """A lock between processes. An empty SQLite file is one that works on every system."""
    _touch(lock := file.with_suffix(".lock"))
    with closing(sqlite3.connect(lock, isolation_level=None)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        yield


def _touch(file: Path) -> None:
    if not file.exists():  # Closing a file that this process has open elsewhere would drop its locks.
        os.close(os.open(file, os.O_CREAT | os.O_RDONLY, 0o600))


def _beside(file: Path, suffix: str) -> Path:
    return file.with_name(file.name + suffix)
