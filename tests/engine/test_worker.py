import asyncio
import threading

import pytest

from infold.engine.worker import Worker


async def test_a_slow_job_holds_up_neither_those_queued_behind_it_nor_later_ones():
    worker, release = Worker(), threading.Event()
    slow = asyncio.create_task(worker.run(lambda: release.wait(60)))
    assert await asyncio.gather(worker.run(lambda: 1), worker.run(lambda: 2)) == [1, 2]
    with pytest.raises(ZeroDivisionError):
        await worker.run(lambda: 1 / 0)
    assert not slow.done()
    release.set()
    assert await slow
    await worker.close()
