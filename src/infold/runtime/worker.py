"""Runs the engine off the proxy's event loop, so that folding and store writes never stall a stream.

Requests take turns on one thread: threads that share Python's lock only slow each other down. Spare threads take over
while one job is slow, or where jobs mostly wait for a database server.
"""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from infold.runtime.bookkeeper import Bookkeeper

T = TypeVar("T")

_SLOW = 0.02  # Seconds after which a job is slow, and those queued behind it move to spare threads.
_SPARE_THREADS = 8


class Worker:
    def __init__(self, books: Bookkeeper, waits_on_network: bool = False) -> None:
        self.books = books
        self._usual = ThreadPoolExecutor(1, "infold-fold")
        self._spare = ThreadPoolExecutor(_SPARE_THREADS, "infold-spare")
        self._always_spare = waits_on_network
        self._slow_from = math.inf  # When the job on the usual thread will count as slow.

    async def run(self, job: Callable[[], T], after_answers: bool = False) -> T:
        # Every job waits for room in the bookkeeper's backlog, which would otherwise grow without bound.
        await self.books.settled(for_all=after_answers)
        if not self._always_spare and not self._is_held_up():
            queued = self._usual.submit(self._timed, job)
            if await self._has_its_turn(queued):
                return queued.result()
        return await asyncio.get_running_loop().run_in_executor(self._spare, job)

    def warm_up(self, job: Callable[[], object]) -> None:
        self._usual.submit(job)

    async def close(self) -> None:
        """Drops the jobs that have not begun, and waits for those that have."""
        for pool in (self._usual, self._spare):
            pool.shutdown(wait=False, cancel_futures=True)
        for pool in (self._usual, self._spare):
            await asyncio.to_thread(pool.shutdown)

    def _is_held_up(self) -> bool:
        return time.monotonic() > self._slow_from

    async def _has_its_turn(self, queued: Future[Any]) -> bool:
        """Waits for the job to end. False if it was taken out of the queue instead, from behind a slow one."""
        outcome = asyncio.wrap_future(queued)
        try:
            while not outcome.done():
                await asyncio.wait([outcome], timeout=_SLOW)
                if self._is_held_up() and queued.cancel():  # Only a job that has not begun can be cancelled.
                    return False
            outcome.exception()  # Tells asyncio that it has been seen. The caller raises it, from `queued`.
            return True
        finally:
            outcome.cancel()

    def _timed(self, job: Callable[[], T]) -> T:
        self._slow_from = time.monotonic() + _SLOW
        try:
            return job()
        finally:
            self._slow_from = math.inf
