"""Runs one SQL query over tables that it is handed, in a process of its own.

Only a separate process can be stopped in the middle of any step, and SQLite's cap on memory holds for a whole process,
so here it would bind the store too. This file is that process's whole program, and imports the standard library only.
"""

import json
import re
import sqlite3
import subprocess
import sys
from typing import Any, TypedDict

SECONDS = 10
MEGABYTES = 256
MOST_CHARACTERS = 16_000_000  # Of an answer.

_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_UNSAFE_FUNCTIONS = ("load_extension", "fts3_tokenizer")


class TableData(TypedDict):
    name: str
    columns: list[tuple[str, str]]  # Each name, with its type in SQL.
    rows: list[list[Any]]


class Job(TypedDict):
    tables: list[TableData]
    query: str
    count_query: str  # Counts the records that the query's conditions match. May be empty.


class Outcome(TypedDict, total=False):
    error: str
    names: list[str]
    rows: list[list[Any]]
    matched: int


def run(job: Job, seconds: float = SECONDS) -> Outcome:
    command = [sys.executable, "-I", "-S", __file__]
    try:
        done = subprocess.run(
            command, input=json.dumps(job).encode(), capture_output=True, timeout=seconds, check=False
        )
    except subprocess.TimeoutExpired:
        return {"error": f"it ran for more than {seconds:g} seconds"}
    except OSError as error:
        return {"error": f"no process could be started to run it: {error}"}
    if done.returncode != 0:
        return {"error": f"the process that ran it ended with status {done.returncode}"}
    outcome: Outcome = json.loads(done.stdout)
    return outcome


def quoted(name: str) -> str:
    """In backticks, since SQLite takes an unknown name in double quotes for a string."""
    return "`" + name.replace("`", "``") + "`"


def _outcome(job: Job) -> Outcome:
    try:
        database = _loaded(job["tables"])
        outcome = _rows(database.execute(job["query"]))
    except MemoryError:
        return {"error": f"it needed more than {MEGABYTES} MB of memory"}
    except (sqlite3.Error, ValueError) as error:
        return {"error": str(error)}
    if job["count_query"]:
        try:
            outcome["matched"] = database.execute(job["count_query"]).fetchone()[0]
        except sqlite3.Error:  # The conditions use a name that the query's own columns define.
            return outcome
    return outcome


def _loaded(tables: list[TableData]) -> sqlite3.Connection:
    database = sqlite3.connect(":memory:")
    database.execute(f"pragma hard_heap_limit = {MEGABYTES << 20}")
    database.execute("pragma temp_store = memory")
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MOST_CHARACTERS)
    database.create_function("regexp", 2, _regexp, deterministic=True)
    for table in tables:
        columns = ", ".join(f"{quoted(name)} {kind}" for name, kind in table["columns"])
        places = ", ".join("?" for _ in table["columns"])
        database.execute(f"create table {quoted(table['name'])} ({columns})")
        database.executemany(f"insert into {quoted(table['name'])} values ({places})", table["rows"])
    # On first use these two enter themselves in the schema, which the authorizer would refuse.
    database.execute("select 1 from json_each('[]'), json_tree('[]')")
    database.set_authorizer(_authorize)
    return database


def _authorize(action: int, first: str | None, second: str | None, *_: str | None) -> int:
    reads_sqlite_itself = action == sqlite3.SQLITE_READ and (first or "").startswith(("sqlite_", "pragma_"))
    is_unsafe_function = action == sqlite3.SQLITE_FUNCTION and second in _UNSAFE_FUNCTIONS
    if action not in _READING or reads_sqlite_itself or is_unsafe_function:
        return sqlite3.SQLITE_DENY
    return sqlite3.SQLITE_OK


def _regexp(pattern: str, value: object) -> bool | None:
    return None if value is None else re.search(pattern, str(value)) is not None


def _rows(cursor: sqlite3.Cursor) -> Outcome:
    rows = []
    size = 0
    for row in cursor:
        rows.append([cell.hex() if isinstance(cell, bytes) else cell for cell in row])
        size += len(repr(row)) + 40  # A row takes room of its own, however little is in it.
        if size > MOST_CHARACTERS:
            return {"error": "its answer is too large. Add a limit, or select less"}
    return {"names": [column[0] for column in cursor.description or ()], "rows": rows}


if __name__ == "__main__":
    json.dump(_outcome(json.load(sys.stdin)), sys.stdout)
