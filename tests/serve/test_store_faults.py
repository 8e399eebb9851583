"""A real proxy process, over a store that fails."""

import asyncio
import json
import os
import shutil
import sqlite3
import sys
import time
from contextlib import closing

import pytest
from support import drills, postgres
from support.dialects import MESSAGES, Step
from support.loopback import infold
from support.replicas import listing, replica, until

from infold import markers, settings
from infold.store import open_store

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits and file modes")
A, B, C = map(listing, range(3))


def original(view, **flags):
    with closing(open_store(settings.load(**flags))) as store:
        return store.original(markers.ids_in(view)[0])


def ledger(**flags):
    with closing(open_store(settings.load(**flags))) as store:
        return list(store.rows())


async def is_visible(proxy, state):
    async def shows():
        return (await proxy.health())["store"] == state

    await until(shows)
    health = await proxy.health()
    assert health["status"] == "degraded" and health["faults"]["store"] and "cannot use the store" in proxy.log
    assert [(await proxy.get(path))[0] for path in ("/readyz", "/readyz?strict")] == [200, 503]
    assert "infold_store_writable 0.0" in (await proxy.get("/metrics"))[1]


async def is_made_good(proxy, view, rows, **flags):
    """With no request to prompt it, and known to a new process."""
    await proxy.recovered()
    await until(lambda: len(ledger(**flags)) >= rows)
    assert len(ledger(**flags)) == rows
    await proxy.kill()
    await proxy.start()
    assert await proxy.views(A, B) == [view, B.result]  # B is still the newest result, so only a pin keeps it whole.
    assert original((await proxy.views(A, B, C))[2], **flags) == C.result


@pytest.mark.parametrize("kind", postgres.STORES)
async def test_after_kill_9_earlier_bytes_are_the_same_and_every_marker_unfolds(provider, kind):
    with postgres.database(kind) as url:
        await drills.kills(provider, 3, url)


async def test_a_locked_store_is_waited_for_only_once(provider, home):
    async with replica(provider, forked=True) as proxy:
        [view] = await proxy.views(A)
        await until(ledger)
        with closing(sqlite3.connect(home / "store.db", isolation_level=None, timeout=30)) as other:
            other.execute("BEGIN IMMEDIATE")
            assert await proxy.views(A, B) == [view, B.result]
            began = time.monotonic()
            for n in range(20):
                assert await proxy.views(A, f"new {n}") == [view, f"new {n}"]
            assert time.monotonic() - began < 30  # Half of what waiting each time would take at the least.
            await is_visible(proxy, "read-only")
        await is_made_good(proxy, view, rows=22)


@linux
async def test_a_full_store_is_still_read(provider):
    import resource

    async with replica(provider, forked=True) as proxy:
        [view] = await proxy.views(A)
        await until(ledger)
        await proxy.kill()  # So that the pin is in the store alone.
        await proxy.start()
        resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (4000, resource.RLIM_INFINITY))
        assert await proxy.views(A, B) == [view, B.result]
        await is_visible(proxy, "read-only")
        resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        await is_made_good(proxy, view, rows=2)


@linux
@pytest.mark.parametrize("ending", ["clean", "killed", "killed, and without its index"])
async def test_a_read_only_store_is_still_read(provider, home, ending):
    async with replica(provider, as_user=True, forked=True) as proxy:
        [view] = await proxy.views(A)
        await until(ledger)
        proxy.process.terminate() if ending == "clean" else proxy.process.kill()
        await proxy.process.wait()
        if "index" in ending:
            (home / "store.db-shm").unlink()
        for path in [*home.iterdir(), home]:
            path.chmod(path.stat().st_mode & 0o500)
        await proxy.start()
        assert await proxy.views(A, B) == [view, B.result]
        await is_visible(proxy, "read-only")
        for path in [home, *home.iterdir()]:
            path.chmod(path.stat().st_mode | 0o200)
        await is_made_good(proxy, view, rows=2)


async def test_a_file_that_is_no_store_is_set_aside_whole(provider, home):
    home.mkdir()
    (home / "store.db").write_bytes(garbage := b"not a database " * 1000)
    async with replica(provider, forked=True) as proxy:
        assert original((await proxy.views(A))[0]) == A.result
        [aside] = home.glob("store.db.corrupt-*")
        assert aside.read_bytes() == garbage and str(aside) in proxy.log
        assert (await proxy.health())["faults"]["corrupt store"] == 1
    assert aside.name.encode() in infold("purge", "--yes", "--all").stderr and aside.exists()


def corrupt(home):
    with closing(sqlite3.connect(home / "store.db", isolation_level=None, timeout=30)) as other:
        other.execute("UPDATE meta SET value = 'moved on' WHERE key = 'generation'")  # No cached page is trusted.
        other.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    with (home / "store.db").open("r+b") as file:
        file.seek(8192)
        file.write(b"\xff" * 60_000)


@pytest.mark.skipif(os.name == "nt", reason="Windows keeps open files from being deleted")
@pytest.mark.parametrize(
    ("harm", "fault"),
    [
        (corrupt, "corrupt store"),
        (shutil.rmtree, "deleted store"),
        (lambda home: (home / "store.db").unlink(), "deleted store"),
    ],
)
async def test_a_store_lost_under_a_running_proxy_is_filled_again(provider, home, harm, fault):
    async with replica(provider, forked=True) as proxy:
        [view] = await proxy.views(A)
        await until(ledger)
        harm(home)
        assert (await proxy.views(A, B))[0] == view
        assert (await proxy.views(A, B, C))[0] == view and original(view) == A.result
        assert (await proxy.health())["faults"][fault] == 1
        assert bool(list(home.glob("store.db.corrupt-*"))) == (harm is corrupt)


async def test_damaged_records_fail_no_request(provider, home):
    async with replica(provider, forked=True) as proxy:
        await proxy.views(A)
        await until(ledger)
        await proxy.kill()
        with closing(sqlite3.connect(home / "store.db", isolation_level=None)) as other:
            for table in "originals", "pins", "turns", "ledger", "notes":
                other.execute(f"UPDATE {table} SET data = substr(data, 1, 20)")
        await proxy.start()
        first, second = await proxy.views(A, B)
        assert first == A.result and original(second) == B.result
        assert set((await proxy.health())["faults"]) == {"damaged record"}
    assert infold("stats").returncode == 0


def test_a_newer_store_is_refused_at_start_and_left_as_it_is(home):
    ledger()
    with closing(sqlite3.connect(home / "store.db", isolation_level=None)) as other:
        other.execute("UPDATE meta SET value = '99' WHERE key = 'version'")
    before = (home / "store.db").read_bytes()
    ended = infold("proxy", "--port", "0", "--upstream", "http://127.0.0.1:1")
    assert (ended.returncode, ended.stdout) == (2, b"") and (home / "store.db").read_bytes() == before
    assert b"newer infold" in ended.stderr and ended.stderr.count(b"\n") == 1


@postgres.needed
async def test_postgresql_stops_freezes_and_returns(provider):
    signed = MESSAGES.request("elsewhere", Step("ok", thinking=True), model="claude-unknown-9")
    with postgres.own_server() as server:
        async with replica(provider, store=server.url) as proxy:
            [view] = await proxy.views(A)
            await until(lambda: ledger(store=server.url))
            server.stop()
            assert await proxy.views(A, B) == [view, B.result]
            await is_visible(proxy, "down")
            async with proxy.post(signed) as response:
                assert (response.status, response.headers["x-should-retry"]) == (503, "true")
            async with replica(provider, store=server.url) as newcomer:
                assert (await newcomer.get("/readyz"))[0] == 503
                await asyncio.to_thread(server.start)
                await newcomer.recovered()
                assert (await newcomer.get("/readyz"))[0] == 200
            await is_made_good(proxy, view, rows=2, store=server.url)
            await until(lambda: len(ledger(store=server.url)) == 4)

            server.stop()  # A restart between two requests goes unnoticed.
            server.start()
            assert markers.ids_in((await proxy.views(C))[0]) and not (await proxy.health())["faults"]

            with server.frozen():
                began = time.monotonic()
                for n in range(20):
                    assert await proxy.views(A, f"new {n}") == [view, f"new {n}"]
                assert time.monotonic() - began < 30  # Half of what waiting each time would take at the least.
                await is_visible(proxy, "down")
            await proxy.recovered()
            async with proxy.post(signed) as response:
                assert response.status == 200
            assert "hunter2" not in proxy.log + json.dumps(await proxy.health())


@postgres.needed
async def test_a_read_only_postgresql_is_still_read(provider):
    def set_read_only(word):
        with postgres.connect(url) as admin:
            admin.execute("SET default_transaction_read_only = off")
            admin.execute(f"ALTER DATABASE {url.rpartition('/')[2]} SET default_transaction_read_only = {word}")

    with postgres.database() as url:
        async with replica(provider, store=url) as proxy:
            [view] = await proxy.views(A)
            await until(lambda: ledger(store=url))
            await proxy.kill()
            set_read_only("on")
            await proxy.start()
            assert await proxy.views(A, B) == [view, B.result]
            await is_visible(proxy, "read-only")
            set_read_only("off")
            await is_made_good(proxy, view, rows=2, store=url)


async def test_the_files_stay_under_the_cap_while_requests_flow(provider, home):
    assert (await drills.soak(provider, home, 400, store_mb=1, forked=True))["final_store_mb"] <= 1
