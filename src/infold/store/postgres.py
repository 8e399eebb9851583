"""A PostgreSQL database, which any number of replicas can share.

After a fault, whatever failed is refused at once, and one background thread finds out when it works again. So only the
requests that meet the fault first wait for it.
"""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from infold.errors import SettingError, StoreError
from infold.store.database import ROW_BYTES, TABLES, Contended, Run, Unusable, is_current, migrate, probe
from infold.store.health import Health

_PATIENCE, _SLOW = 3, 30  # Seconds for a statement: on a request's way, and in housekeeping.
_RETRY = 0.5
_REMEASURE = 60
_MIGRATING = int.from_bytes(b"infold")  # The key of an advisory lock.


class _Connection(psycopg.Connection[Any]):
    patience = _PATIENCE

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        """The server's own timeout cannot help when it is the server that has frozen."""
        return super().wait(gen, interval, self.patience + 1)


class Postgres:
    shared = True

    def __init__(self, url: str) -> None:
        self._options: dict[str, Any] = {"connect_timeout": _PATIENCE, "application_name": "infold"} | _parsed(url)
        host, port, name = (self._options.get(key) or "" for key in ("host", "port", "dbname"))
        self.name, self.health = f"postgresql://{host}{':' if port else ''}{port}/{name}", Health()
        self._idle: dict[int, list[_Connection]] = {}  # By process: a child must not speak on its parent's sockets.
        self._watcher: threading.Thread | None = None
        self._closed = False
        self._size, self._measured = 0, float("-inf")

    @contextmanager
    def transaction(self, write: bool = False, slow: bool = False) -> Iterator[Run]:
        self._closed = False
        if self.health.state == "down" or (write and self.health.state != "ok"):
            self._watch()
            raise StoreError(self.health.cause)
        with self._connected(write) as connection, self._within(connection, write, slow) as run:
            yield run

    def size(self) -> int:
        """Of the rows, since the files never shrink. It is measured now and then, and counted up in between."""
        if time.monotonic() - self._measured > _REMEASURE:
            self._measured = time.monotonic()
            with self.transaction(slow=True) as run:
                self._size = sum(run(f"SELECT coalesce(sum({ROW_BYTES}), 0) FROM {t}", ())[0][0] for t in TABLES)
        return self._size

    def shrink(self) -> None:
        self._measured = float("-inf")  # The rest is autovacuum's job.

    def close(self) -> None:
        self._closed = True
        for connection in self._idle.pop(os.getpid(), []):
            connection.close()

    @contextmanager
    def _within(self, connection: _Connection, write: bool, slow: bool = False) -> Iterator[Run]:
        def run(statement: str, parameters: Sequence[Any]) -> list[Any]:
            cursor = connection.execute(statement.replace("%", "%%").replace("?", "%s"), parameters)
            if write:
                self._size += sum(len(value) for value in parameters if isinstance(value, bytes))
            return cursor.fetchall() if cursor.description else []

        connection.patience = _SLOW if slow else _PATIENCE
        if not write and not slow:  # Each read stands alone.
            yield run
            return
        connection.execute(f"BEGIN; SET LOCAL statement_timeout = '{_SLOW}s'" if slow else "BEGIN")
        try:
            yield run
        except psycopg.Error:
            raise  # The connection is closed, which rolls back.
        except BaseException:
            connection.execute("ROLLBACK")
            raise
        connection.execute("COMMIT")

    @contextmanager
    def _connected(self, write: bool) -> Iterator[_Connection]:
        connection = None
        try:
            connection = self._reused() or self._connect()
            yield connection
        except (psycopg.Error, Unusable) as error:
            if connection:
                connection.close()
            raise self._failed(error, write and connection is not None) from None
        finally:
            if connection and not connection.closed:
                self._idle.setdefault(os.getpid(), []).append(connection)

    def _failed(self, error: psycopg.Error | Unusable, wrote: bool) -> StoreError:
        if isinstance(error, Unusable):
            self.health.failed(str(error), readable=False)
            return error
        # Only the first line: the details may quote a row.
        said = error.diag.message_primary or str(error).partition("\n")[0]
        cause = f"cannot use the store {self.name}: {said}"
        if isinstance(error, psycopg.errors.DeadlockDetected):
            return Contended(cause)
        if not isinstance(error, psycopg.DataError):  # That is one statement's fault, not the database's.
            answered = error.sqlstate is not None and not error.sqlstate.startswith(("08", "57P"))
            self.health.failed(cause, readable=wrote and answered)
            self._watch()
        return StoreError(cause)

    def _reused(self) -> _Connection | None:
        with suppress(IndexError):
            while True:
                connection = self._idle.get(os.getpid(), []).pop()
                try:  # Neither call waits. If the server has gone, the first reads its farewell and the second fails.
                    connection.pgconn.consume_input()
                    connection.pgconn.consume_input()
                    return connection
                except psycopg.Error:
                    connection.close()
        return None

    def _connect(self) -> _Connection:
        connection = _Connection.connect(autocommit=True, **self._options)
        try:
            connection.execute(
                f"""SET statement_timeout = '{_PATIENCE}s'; SET lock_timeout = '{_PATIENCE}s';
                    SET idle_in_transaction_session_timeout = '10s'; SET extra_float_digits = 3;
                    SET default_transaction_isolation = 'read committed'"""
            )
            with self._within(connection, write=False) as run:
                current = run("SELECT to_regclass('meta')", ())[0][0] and is_current(run, self.name)
            if not current:
                with self._within(connection, write=True, slow=True) as run:
                    run(f"SELECT pg_advisory_xact_lock({_MIGRATING})", ())
                    migrate(run, self.name, "BYTEA")
        except BaseException:
            connection.close()
            raise
        self.health.reached = True
        return connection

    def _watch(self) -> None:
        if not (self._watcher and self._watcher.is_alive()):
            self._watcher = threading.Thread(target=self._recover, name="infold-store", daemon=True)
            self._watcher.start()

    def _recover(self) -> None:
        while self.health.state != "ok" and not self._closed:
            time.sleep(_RETRY)
            for write in (False, True):
                try:
                    with self._connected(write) as connection, self._within(connection, write) as run:
                        probe(run, self.name, write, for_real=True)
                except StoreError:
                    break
                self.health.worked(write)


def _parsed(url: str) -> dict[str, Any]:
    """No error may quote the URL, nor take part of its password for the host."""
    login = url.partition("://")[2].partition("?")[0].rpartition("@")[0]
    with suppress(psycopg.Error):
        if "@" not in login and "/" not in login:
            options = conninfo_to_dict(url)
            if "@" not in str(options.get("dbname")) and not str(options.get("port") or "").strip("0123456789,"):
                return options
    raise SettingError(
        "--store: expected postgresql://USER:PASSWORD@HOST:PORT/DATABASE. Percent-encode any @ / % in the password"
    )
