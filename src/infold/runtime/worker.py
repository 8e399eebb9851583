"""Runs the engine off the event loop, so that folding and store writes never stall a stream.

Requests take turns on one thread: threads that share Python's lock only slow each other down, and the token counter
keeps 17 MB for each. Spare threads take over while one job is slow, or where jobs mostly wait for a database server.
"""

import asyncio
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from infold.runtime.bookkeeper import Bookkeeper

T = TypeVar("T")

# Seconds. The loop stands still for a brief job, since passing Python's lock to and fro at every system call costs
# more than the job. A stream would wait as long for that lock anyway.
BRIEF = 0.002
_IN_A_ROW = 16  # Brief jobs in one turn of the loop. Any more wait without it, so that streams keep flowing.
_SLOW = 0.02


class Worker:
    def __init__(self, waits_on_network: bool = False) -> None:
        self.books = Bookkeeper()
        self._usual = ThreadPoolExecutor(1, "infold-fold")
        self._spare = ThreadPoolExecutor(8, "infold-spare")
        self._always_spare = waits_on_network
        self._slow_from = math.inf  # When the job on the usual thread will count as slow.
        self._queued = self._in_a_row = 0

    async def run(self, job: Callable[[], T]) -> T:
        await self.books.settled(for_all=False)  # Or the backlog would grow without bound.
        if not self._always_spare and time.monotonic() < self._slow_from:
            queued = self._usual.submit(self._timed, job)
            if (self._may_stand_still() and _ends_soon(queued)) or await self._has_its_turn(queued):
                return queued.result()
        return await asyncio.get_running_loop().run_in_executor(self._spare, job)

    def warm_up(self, job: Callable[[], object]) -> None:
        self._usual.submit(job)

    async def close(self) -> None:
        for end in (self._usual.shutdown, self._spare.shutdown, self.books.close):
            await asyncio.to_thread(end)

    def _may_stand_still(self) -> bool:
        if self._queued or self._in_a_row == _IN_A_ROW:
            return False
        if not self._in_a_row:
            asyncio.get_running_loop().call_soon(setattr, self, "_in_a_row", 0)
        self._in_a_row += 1
        return True

    async def _has_its_turn(self, queued: Future[Any]) -> bool:
        """Waits for the job to end, or takes it out of the queue behind a slow one."""
        outcome = asyncio.wrap_future(queued)
        self._queued += 1
        try:
            while not (await asyncio.wait([outcome], timeout=_SLOW))[0]:
                if time.monotonic() > self._slow_from and queued.cancel():  # Only a job that has not begun can be.
                    return False
            outcome.exception()
            return True
        finally:
            self._queued -= 1
            outcome.cancel()

    def _timed(self, job: Callable[[], T]) -> T:
        self._slow_from = time.monotonic() + _SLOW
        try:
            return job()
        finally:
            self._slow_from = math.inf


def _ends_soon(queued: Future[Any]) -> bool:
    running = threading.Lock()
    running.acquire()
    queued.add_done_callback(lambda _: running.release())
    return running.acquire(timeout=BRIEF)
