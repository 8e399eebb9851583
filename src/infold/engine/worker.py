"""Runs the engine off the event loop, so that folding and store writes never stall a stream."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from infold.engine import Engine
from infold.engine.events import Exchange
from infold.wire.model import Answer

T = TypeVar("T")

_BACKLOG = 256


class Worker:
    def __init__(self) -> None:
        self._before = ThreadPoolExecutor(4, "infold-fold")
        self._after = ThreadPoolExecutor(1, "infold-ledger")  # One thread keeps each conversation's rows in order.
        self._pending: deque[Future[None]] = deque(maxlen=_BACKLOG)
        self.unanswered = 0

    async def run(self, job: Callable[[], T]) -> T:
        if len(self._pending) == _BACKLOG and not self._pending[0].done():
            await asyncio.shield(asyncio.wrap_future(self._pending[0]))  # Or the backlog would grow without bound.
        return await asyncio.get_running_loop().run_in_executor(self._before, job)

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
        await asyncio.to_thread(self._before.shutdown)
        await asyncio.to_thread(self._after.shutdown)
