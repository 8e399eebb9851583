import os
import random
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest
from support import commands, postgres

from infold import markers, settings
from infold.errors import StoreError
from infold.store import database, open_store, retention
from infold.store.records import Pin


@pytest.mark.skipif(os.name == "nt", reason="POSIX modes")
def test_state_is_readable_by_its_owner_only(home):
    store = open_store(settings.load())
    store.save({"a": "text"}, [], 1)
    assert {file.name: file.stat().st_mode & 0o077 for file in [home, *home.iterdir()]} == dict.fromkeys(
        ["infold", "store.db", "store.db-wal", "store.db-shm"], 0
    )


def test_processes_can_create_and_fill_one_store_at_once(tmp_path):
    files = [tmp_path / f"{n}.json" for n in range(4)]
    for n, file in enumerate(files):
        file.write_text(str(list(range(n, 9000))))
    with ExitStack() as ending:
        runs = [ending.enter_context(commands.running("fold", file)) for file in files]
        views = [run.stdout.read().decode() for run in runs]
    with closing(open_store(settings.load())) as store:
        assert [store.original(markers.ids_in(view)[0]) for view in views] == [file.read_text() for file in files]


def test_a_migration_keeps_what_was_stored_and_an_older_infold_refuses_the_result(home, monkeypatch):
    open_store(settings.load()).save({"a": "text"}, [], 1)
    with monkeypatch.context() as patch:
        patch.setattr(database, "MIGRATIONS", (*database.MIGRATIONS, ("ALTER TABLE meta ADD COLUMN later TEXT",)))
        assert open_store(settings.load()).original("a") == "text"
    assert sqlite3.connect(home / "store.db").execute("SELECT later FROM meta").fetchall()
    with pytest.raises(StoreError, match="newer infold"):
        open_store(settings.load()).original("a")


def test_over_the_cap_the_least_used_originals_go_and_pins_stay(home):
    store, pick = open_store(settings.load(store_mb=1)), random.Random(0)
    for n in range(100):
        store.save({f"id{n}": pick.randbytes(30_000).hex()}, [Pin(key=f"k{n}", identity="", original="")], n * 3600)
        retention.keep_under_cap(store, n * 3600)
    assert (home / "store.db").stat().st_size <= 1e6
    assert store.original("id99") and not store.original("id0") and store.pins(["k0"])


def test_the_log_stays_short_and_is_copied_only_while_writers_are_locked_out(home, monkeypatch):
    """Older SQLites can lose pages if another process writes during the copy."""
    store, connect, locked_out = open_store(settings.load(store_mb=4)), sqlite3.connect, []
    store.save({"first": "text"}, [], 1)
    writer = connect(home / "store.db", timeout=0, isolation_level=None)

    def try_to_write(statement):
        if "wal_checkpoint" in statement:
            try:
                writer.executescript("BEGIN IMMEDIATE; ROLLBACK")
                locked_out.append(False)
            except sqlite3.OperationalError:
                locked_out.append(True)

    def watched(*given, **named):
        connection = connect(*given, **named)
        connection.set_trace_callback(try_to_write)
        return connection

    monkeypatch.setattr(sqlite3, "connect", watched)
    store.close()
    for n in range(50):
        store.save({f"id{n}": random.Random(n).randbytes(20_000).hex()}, [], 1)
        assert (home / "store.db-wal").stat().st_size < 200_000
    store.database.shrink()
    with store.database.transaction() as run:
        assert run("PRAGMA wal_autocheckpoint", ()) == [(0,)] and run("PRAGMA integrity_check", ()) == [("ok",)]
    assert len(locked_out) > 5 and all(locked_out)


def test_a_purge_leaves_no_trace_in_the_files(home):
    store = open_store(settings.load())
    store.save({"a": "a sentinel to find"}, [], 1)
    assert any(b"sentinel" in file.read_bytes() for file in home.iterdir())
    assert retention.purge(store, float("inf"), everything=False)["originals"] == 1
    assert not any(b"sentinel" in file.read_bytes() for file in home.iterdir())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("kind", postgres.STORES)
def test_a_forked_child_keeps_what_it_stores_after_its_parent_has_gone(kind):
    script = """
import os, infold
from infold import library
store = library.engine().store
store.save({"parent": "text"}, [], 2e9)
(ready, tell), (gone, alive) = os.pipe(), os.pipe()
if os.fork():
    os.read(ready, 1)
    store.save({"parent, later": "text"}, [], 2e9)
    store.close()
else:
    os.close(alive)
    library.engine().store.save({"child": "text"}, [], 2e9)
    os.write(tell, b".")
    os.read(gone, 1)
    store.save({"orphan": "text"}, [], 2e9)
    os._exit(0)
"""
    with postgres.database(kind) as url:
        ended = subprocess.run(
            [sys.executable, "-c", script], capture_output=True, env=os.environ | {"INFOLD_STORE": url or ""}
        )
        store = open_store(settings.load(store=url))
        assert ended.stderr == b"" and all(map(store.original, ["parent", "parent, later", "child", "orphan"]))
