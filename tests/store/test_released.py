"""Promise: stored data keeps opening. If a test here fails, mend the code or add a migration, never the files."""

import json
import lzma
import shutil
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import msgspec
import pytest

from infold import markers, settings
from infold.engine import Engine
from infold.policy.cache import Survival, Turn
from infold.policy.feedback import Evidence
from infold.policy.gate import Lengths
from infold.policy.ledger import Row
from infold.policy.warming import Warming
from infold.store import open_store
from infold.store.database import MIGRATIONS
from infold.store.records import Decision, expand, unpack
from infold.wire.formats import WIRES

RELEASED = Path(__file__).parent / "released"
NOTES = {"feedback": Evidence, "keep-warm": Warming, "conversation lengths": Lengths, "cache survival": Survival}


@pytest.fixture(params=range(1, len(MIGRATIONS) + 1))
def released(request, home):
    home.mkdir()
    shutil.copyfile(RELEASED / f"{request.param}.db", home / "store.db")
    expected = json.loads(lzma.decompress((RELEASED / f"{request.param}.json.xz").read_bytes()))
    with closing(open_store(settings.load(tenant="ann"))) as store:
        yield store, expected


def holds(now, then):
    """Whether every stored field is still there. New ones may have joined them."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_every_record_opens_with_every_field(released):
    store, expected = released
    with store.database.transaction() as run:
        kinds = {"pins": Decision, "turns": Turn, "ledger": Row}
        records = [(kind, data) for table, kind in kinds.items() for (data,) in run(f"SELECT data FROM {table}", ())]
        records += [(NOTES[name], data) for name, data in run("SELECT name, data FROM notes", ())]
        ids = [id for (id,) in run("SELECT id FROM originals", ())]
    assert len(records) + len(ids) == sum(expected["counts"].values())
    assert [markers.id_of(store.original(id)) for id in ids] == ids
    for kind, data in records:
        again = msgspec.msgpack.encode(unpack(data, kind))
        assert holds(msgspec.msgpack.decode(again), msgspec.msgpack.decode(expand(data))), kind


def test_its_conversations_go_on_with_the_same_bytes(released, monkeypatch):
    store, expected = released
    monkeypatch.setattr("infold.folders.router.fold", None)  # Only the pins can give these views.
    engine = Engine(settings.load(mode="append"), store, clock=lambda: expected["now"] + 1)
    for request in expected["requests"]:
        exchange = engine.prepare(WIRES[request["wire"]], body := request["body"].encode(), request["path"])
        assert exchange.body != body and sha256(exchange.body).hexdigest() == request["sent"]
        assert exchange.plan.previous is not None
    assert not engine.faults.counts and not store.database.health.incidents
