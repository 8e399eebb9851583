"""Runs the engine off the event loop, so that folding and store writes never stall a stream.

Requests take turns on one thread: threads that share Python's lock only slow each other down, and the token counter
keeps 17 MB for each. Spare threads take over while one job is slow, or where jobs mostly wait for a database server.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from infold.engine import Engine
from infold.engine.events import Exchange
from infold.wire.model import Answer

T = TypeVar("T")

_BACKLOG = 256
_SLOW = 0.02  # Seconds.


class Worker:
    def __init__(self, waits_on_network: bool = False) -> None:
        self._usual = ThreadPoolExecutor(1, "infold-fold")
        self._spare = ThreadPoolExecutor(8, "infold-spare")
        self._always_spare = waits_on_network
        self._slow_from = math.inf  # When the job on the usual thread will count as slow.
        self._after = ThreadPoolExecutor(1, "infold-ledger")  # One thread keeps each conversation's rows in order.
        self._pending: deque[Future[None]] = deque(maxlen=_BACKLOG)
        self.unanswered = 0

    async def run(self, job: Callable[[], T]) -> T:
        if len(self._pending) == _BACKLOG and not self._pending[0].done():
            await asyncio.shield(asyncio.wrap_future(self._pending[0]))  # Or the backlog would grow without bound.
        if not self._always_spare and time.monotonic() < self._slow_from:
            queued = self._usual.submit(self._timed, job)
            outcome = asyncio.wrap_future(queued)
            try:
                while not (await asyncio.wait([outcome], timeout=_SLOW))[0]:
                    if time.monotonic() > self._slow_from and queued.cancel():  # Only a job that has not begun can be.
                        break
                else:
                    return outcome.result()
            finally:
                outcome.cancel()
        return await asyncio.get_running_loop().run_in_executor(self._spare, job)

    def warm_up(self, job: Callable[[], object]) -> None:
        self._usual.submit(job)

    def _timed(self, job: Callable[[], T]) -> T:
        self._slow_from = time.monotonic() + _SLOW
        try:
            return job()
        finally:
            self._slow_from = math.inf

    def sent(self, engine: Engine, exchange: Exchange) -> None:
        self.unanswered += 1
        if engine.observers_of("sent"):
            self.later(engine, lambda: engine.sent(exchange))

    def answered(self, engine: Engine, exchange: Exchange, read: Callable[[], Answer | None]) -> None:
        self.unanswered -= 1
        self.later(engine, lambda: engine.answered(exchange, read()))

    def later(self, engine: Engine, job: Callable[[], object]) -> None:
        def contained() -> None:
            with engine.faults.contained("ledger"):
                job()

        self._pending.append(self._after.submit(contained))

    async def settled(self) -> None:
        """Waits until every answer so far has been taken in."""
        if self._pending and not self._pending[-1].done():
            await asyncio.shield(asyncio.wrap_future(self._pending[-1]))

    def wait(self, for_all: bool) -> None:
        """For callers on a thread of their own: waits for every answer so far, or only for room in the backlog."""
        if self._pending and (for_all or len(self._pending) == _BACKLOG):
            self._pending[-1 if for_all else 0].result()

    async def close(self) -> None:
        for executor in (self._usual, self._spare, self._after):
            await asyncio.to_thread(executor.shutdown)
