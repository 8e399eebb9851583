"""What the engine relies on, on every database."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from support import postgres

from infold import settings
from infold.errors import StoreError
from infold.policy.cache import Turn
from infold.policy.ledger import Row
from infold.store import open_store, retention
from infold.store.database import TABLES
from infold.store.records import Batch, Pin
from infold.store.store import Taken

NOW = 1_800_000_000.123456


@pytest.fixture(params=postgres.STORES)
def opened(request):
    """Each call opens the same store anew, as another process would."""
    stores = []

    def open_(**flags):
        stores.append(open_store(settings.load(store=url, **flags)))
        return stores[-1]

    with postgres.database(request.param) as url:
        yield open_
        for store in stores:
            store.close()


def pin(key, view="a view", identity="result"):
    return Pin(key=key, identity=identity, original="id", view=view.encode())


def turn(key="key", used=NOW, **more):
    return Turn(
        key=key,
        head="h",
        conversation="c",
        time=NOW,
        used=used,
        lifetime=300,
        items=1,
        model="m",
        tokens=9,
        sent=5,
        **more,
    )


def row(id, time=NOW, conversation="c"):
    return Row(id=id, time=time, conversation=conversation, wire="messages", model="m", status=200, finished=True)


def fill(store):
    store.save({"id": "text"}, [pin("key")], NOW)
    store.record([turn(tip="tip")], [row("r")])
    store.amend("note", int, lambda _: 7, NOW)


def contents(store):
    found = store.original("id"), store.pins(["key"]), store.twins(["result"]), store.turns(["key"], "tip")
    return *found, list(store.rows()), store.note("note", int)


def change(store, statement, *parameters):
    with store.database.transaction(write=True) as run:
        return run(statement, parameters)


FULL = "text", [pin("key")], {"result": pin("key")}, [turn(tip="tip")], [row("r")], 7
EMPTY = None, [], {}, [], [], None


def test_everything_written_is_read_by_another_process(opened):
    fill(opened())
    assert contents(opened()) == FULL


def test_originals_come_back_whatever_they_hold(opened):
    texts = {"a": "", "b": "nul \0 and half a pair \ud83d", "c": "'; DROP TABLE pins; -- %s ?", "d": "é\r\n" * 500_000}
    opened().save(texts, [], NOW)
    assert {id: opened().original(id) for id in texts} == texts


def test_the_first_writer_wins_and_the_loser_writes_nothing(opened):
    first, second = opened(), opened()
    first.save({}, [pin("key"), batch := Batch(key="batch", aged={"result": "key"})], NOW)
    with pytest.raises(Taken) as taken:
        second.save({"id": "text"}, [pin("other"), pin("key", "another view"), batch], NOW)
    assert taken.value.winners == [pin("key")]
    assert (second.original("id"), second.pins(["other"])) == (None, [])


def test_racing_writers_create_one_store_agree_on_pins_and_lose_no_change_to_a_note(opened):
    def race(store, name):
        for key in map(str, range(15)):
            store.amend("count", int, lambda count: (count or 0) + 1, NOW)
            try:
                store.save({key: "text"}, [pin(key, name)], NOW)
                yield pin(key, name)
            except Taken as taken:
                yield from taken.winners

    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(list, [race(opened(), name) for name in "abcd"]))
    assert outcomes == outcomes[:1] * 4 and opened().note("count", int) == 60


def test_long_histories_and_ledgers_come_back_whole_and_in_order(opened):
    store, pins = opened(), [pin(f"key{n:04}") for n in range(1200)]
    store.save({}, pins, NOW)
    assert sorted(store.pins([each.key for each in pins]), key=lambda each: each.key) == pins
    rows = [row(f"{n:04}", NOW + n // 300, "cd"[n % 2]) for n in range(2100)]
    store.record([], rows[::-1])
    assert list(store.rows()) == rows and list(store.rows(NOW + 6, "d")) == rows[1801::2]


def test_a_turn_never_goes_back_in_time_and_a_twin_is_the_latest(opened):
    store = opened()
    for used in (NOW + 1, NOW):
        store.record([turn(used=used)], [])
        store.save({}, [pin(str(used))], used)
    assert store.turns(["key"], "") == [turn(used=NOW + 1)]
    assert store.twins(["result"]) == {"result": pin(str(NOW + 1))}


def test_a_tenant_sees_changes_and_purges_only_its_own(opened):
    ann, bob = opened(tenant="ann"), opened(tenant="bob")
    fill(ann)
    assert contents(bob) == contents(opened()) == EMPTY
    bob.save({"id": "other text"}, [pin("key", "another view")], NOW)
    bob.amend("note", int, lambda _: 8, NOW)
    generation = bob.generation()
    assert retention.purge(bob, float("inf"), everything=True)["pins"] == 1
    assert (contents(ann), contents(bob)) == (FULL, EMPTY) and bob.generation() != generation
    retention.purge(bob, float("inf"), everything=True, all_tenants=True)
    assert contents(ann) == EMPTY


def test_a_tenant_that_fills_the_store_pushes_out_only_its_own_rows(opened):
    quiet, busy, pick = opened(tenant="quiet"), opened(tenant="busy", store_mb=1), random.Random(0)
    fill(quiet)
    for n in range(100):
        busy.save({f"id{n}": pick.randbytes(30_000).hex()}, [pin(f"k{n}")], now := NOW + n * retention.DAY)
        retention.keep_under_cap(busy, now)
        assert busy.database.size() <= 1e6
    assert contents(quiet) == FULL and retention.usage(busy)["busy"] > 0.5e6
    assert busy.original("id99") and not busy.original("id0") and busy.pins(["k0"])


def test_rows_expire_by_their_kind(opened):
    fill(store := opened())
    retention.expire(store, NOW + 31 * retention.DAY)
    assert contents(store) == (None, *FULL[1:3], [], *FULL[4:])
    retention.expire(store, NOW + 401 * retention.DAY)
    assert contents(store) == EMPTY


@pytest.mark.parametrize("damage", [lambda data: data[:-1] + bytes([data[-1] ^ 1]), lambda data: b"", b"z".__add__])
def test_a_damaged_record_reads_as_absent_and_is_mended_by_the_next_write(opened, damage):
    fill(store := opened())
    for table in TABLES:
        change(store, f"UPDATE {table} SET data = ?", damage(change(store, f"SELECT data FROM {table}")[0][0]))
    assert contents(store) == EMPTY and store.database.health.incidents["damaged record"] == 6
    fill(store)
    assert contents(store) == FULL


def test_a_newer_store_is_refused_also_by_a_process_that_has_it_open(opened):
    fill(store := opened())
    change(store, "UPDATE meta SET value = '99' WHERE key = 'version'")
    for each in store, opened():
        with pytest.raises(StoreError, match=r"newer infold \(store version 99"):
            each.generation()
        with pytest.raises(StoreError, match="newer infold"):
            each.record([], [row("s")])


def test_what_could_not_be_written_is_written_once_afterwards_and_yields_to_an_earlier_pin(opened, monkeypatch):
    fill(store := opened())
    store.save_later([pin("key", "too late"), pin("new")], NOW)
    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(store.database, "transaction", refuse)
        store.record([turn("later")], [row("r"), row("s")])  # As if "r" had been committed after all.
    store.catch_up()
    assert [store.pins([key]) for key in ("key", "new")] == [[pin("key")], [pin("new")]]
    assert list(store.rows()) == [row("r"), row("s")] and store.turns(["later"], "") and not store.arrears
    assert not replace(store, tenant="other").pins(["new"])


def refuse(**_):
    raise StoreError("down")


def test_writes_that_wait_for_the_store_are_bounded(opened):
    store, pick = opened(), random.Random(0)
    store.save_later([pin(str(n), pick.randbytes(1_000_000).hex()) for n in range(20)], NOW)
    assert 10 < len(store.arrears) == 20 - store.database.health.incidents["lost write"] < 20
