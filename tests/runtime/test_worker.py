import asyncio
import threading

import pytest

from infold.runtime.bookkeeper import Bookkeeper
from infold.runtime.worker import Worker


@pytest.fixture
async def worker():
    yield (worker := Worker(Bookkeeper()))
    await worker.close()
    worker.books.close()


async def test_a_slow_job_holds_up_neither_those_queued_behind_it_nor_later_ones(worker):
    release = threading.Event()
    slow = asyncio.create_task(worker.run(lambda: release.wait(60)))
    assert await asyncio.gather(worker.run(lambda: 1), worker.run(lambda: 2)) == [1, 2]
    with pytest.raises(ZeroDivisionError):
        await worker.run(lambda: 1 / 0)
    assert not slow.done()
    release.set()
    assert await slow


async def test_the_loop_never_waits_for_a_job(worker):
    loop, turned = asyncio.get_running_loop(), threading.Event()

    def job():
        loop.call_soon_threadsafe(turned.set)
        return turned.wait(60)

    assert await worker.run(job)


async def test_a_cancelled_request_leaves_the_queue(worker):
    release, ran = threading.Event(), []
    worker.warm_up(lambda: release.wait(60))
    waiting = asyncio.create_task(worker.run(lambda: ran.append("cancelled")))
    await asyncio.sleep(0)
    waiting.cancel()
    await asyncio.wait([waiting])
    release.set()
    await worker.run(lambda: ran.append("next"))
    assert ran == ["next"]
