import asyncio
import threading

import pytest

from infold.runtime.worker import Worker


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


async def test_streams_get_their_turn_between_brief_jobs_however_many_are_due(monkeypatch):
    monkeypatch.setattr("infold.runtime.worker.BRIEF", 60)  # Every job is brief, on any machine.
    worker, ended = Worker(), []

    async def request():
        ended.append(await worker.run(int))

    requests = asyncio.gather(*(request() for _ in range(200)))
    await asyncio.sleep(0)
    assert 0 < len(ended) <= 16
    await requests
    assert ended == [0] * 200
    await worker.close()


async def test_a_cancelled_request_leaves_the_queue():
    worker, release, ran = Worker(), threading.Event(), []
    worker.warm_up(lambda: release.wait(60))
    waiting = asyncio.create_task(worker.run(lambda: ran.append("cancelled")))
    await asyncio.sleep(0)
    waiting.cancel()
    await asyncio.wait([waiting])
    release.set()
    await worker.run(lambda: ran.append("next"))
    assert ran == ["next"]
    await worker.close()
