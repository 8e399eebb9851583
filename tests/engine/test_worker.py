import asyncio
import json
import threading

import pytest
from support.dialects import MESSAGES

from infold.engine import Engine
from infold.engine.bookkeeper import Bookkeeper
from infold.engine.worker import Worker
from infold.settings import Settings
from infold.store import open_store
from infold.wire import formats
from infold.wire.model import Answer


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


async def test_answers_that_share_a_commit_each_get_their_row_and_keep_their_place_among_other_jobs(home):
    engine = Engine(settings := Settings(home=home), open_store(settings))
    books, order = Bookkeeper(), []
    bodies = [json.dumps(MESSAGES.request(f"result {n % 20}")).encode() for n in range(40)]
    exchanges = [engine.prepare(formats.MESSAGES, body) for body in bodies]
    for exchange in exchanges:
        books.sent(engine, exchange)
    for n, exchange in enumerate(exchanges[:-1]):  # The last stays open, so the others wait for its company.
        books.answered(engine, exchange, lambda n=n: order.append(n) or (1 / 0 if n == 3 else Answer(200)))
        if n == 30:
            books.later(engine, lambda: order.append("job"))
    await books.settled()
    assert order == [*range(31), "job", *range(31, 39)]
    assert {row.id for row in engine.store.rows()} == {each.request_id for each in exchanges[:3] + exchanges[4:-1]}
    assert engine.faults.counts == {"ledger": 1}
    books.close()
    engine.store.close()
