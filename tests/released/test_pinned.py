"""Promise: a conversation that the release pinned goes on with the same bytes. If a test here fails, mend the code."""

import lzma
from contextlib import closing

import pytest
from released import apis, goldens
from released.conversations import CASES, Call, send
from support import postgres

from infold import markers
from infold.engine import Engine
from infold.settings import Settings
from infold.store import open_store

PINNED = sorted(file.stem for file in goldens.FIXED.glob("pinned/*.json"))
NO_FOLDS = {"exclude_tools": ("*",)}  # So that only the pins can give these views.


def _unpacked(name):
    return lzma.decompress((goldens.FIXED / name).read_bytes())


@pytest.fixture(scope="module", params=postgres.STORES)
def released(request, tmp_path_factory):
    """The settings that name a copy of the store that the release wrote."""
    home = tmp_path_factory.mktemp("released")
    with postgres.database(request.param) as url:
        if url:
            lines = _unpacked("postgres.sql.xz").decode().splitlines()
            with postgres.connect(url) as connection:
                connection.execute("\n".join(line for line in lines if not line.startswith("\\")))  # Those are psql's.
        else:
            (home / "store.db").write_bytes(_unpacked("sqlite.db.xz"))
        yield {"home": home, "store": url}


@pytest.mark.parametrize("name", PINNED)
def test_a_pinned_conversation_goes_out_with_the_same_bytes(name, released):
    case, where = CASES[name], released | {"tenant": name}
    expected = goldens.fixed(f"pinned/{name}")["sent for each request"]
    calls = case.calls()
    requests = [goldens.fingerprint(call.body) for call in calls]
    assert set(requests) == set(expected), "the case itself has been edited"
    now = calls[-1].time + 1

    # The conversation goes on in the mode that it began in.
    [last] = send(case, [Call(now, calls[-1].body)], **where, **NO_FOLDS)
    assert goldens.fingerprint(last) == expected[requests[-1]]

    # The user rewinds to each earlier call. In this mode no new batch can be made.
    rewinds = [Call(now, call.body) for call in calls]
    sent = send(case, rewinds, mode="append", **where, **NO_FOLDS)
    assert [goldens.fingerprint(body) for body in sent] == [expected[request] for request in requests]

    originals = apis.results_in(case.wire, calls[-1].body)
    ids = markers.ids_in("".join(apis.results_in(case.wire, last)))
    assert ids
    with closing(open_store(Settings(**where))) as store:
        engine = Engine(Settings(**where), store, clock=lambda: now)
        assert all(engine.original(id) in originals for id in ids)
        assert len([row for row in store.rows() if row.time < now]) == len(calls)
