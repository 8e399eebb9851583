import asyncio
import ctypes
import os
import sys
import threading
from types import SimpleNamespace

import pytest

from infold.runtime.worker import Worker
from infold.serve import process

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs Linux and two cores"
)


def own_cores():
    return os.sched_getaffinity(0)


@pytest.fixture
def allowed():
    yield (allowed := own_cores())
    os.sched_setaffinity(0, allowed)


async def test_a_requests_threads_share_a_core_that_no_other_is_held_to_and_are_let_go(allowed, monkeypatch):
    monkeypatch.setattr(process, "_TOGETHER", 600)
    worker, end = Worker(), threading.Event()
    await worker.run(int)
    threading.Thread(target=end.wait, name="other", daemon=True).start()

    def cores():
        names = ("MainThread", "infold-fold", "infold-ledger", "other")
        found = ([t for t in threading.enumerate() if t.name.startswith(name)][-1] for name in names)
        return [os.sched_getaffinity(thread.native_id) for thread in found]

    sharing = asyncio.create_task(process.share_a_core())
    await asyncio.sleep(0)
    assert len(own_cores()) == 1
    assert cores() == [own_cores()] * 3 + [allowed]
    sharing.cancel()
    await asyncio.wait([sharing])
    assert cores() == [allowed] * 4
    end.set()
    await worker.close()


async def test_nothing_is_confined_where_the_system_does_not_name_the_core(allowed, monkeypatch):
    monkeypatch.setattr(ctypes, "CDLL", lambda _: SimpleNamespace(sched_getcpu=lambda: -1))
    await process.share_a_core()
    assert own_cores() == allowed
