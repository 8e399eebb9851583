"""Does what no request waits for, such as writing the ledger. One thread keeps each conversation's rows in order."""

import asyncio
import threading
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from infold.engine import Engine
from infold.engine.events import Exchange
from infold.wire.model import Answer

Read = Callable[[], Answer | None]

_BACKLOG, _GROUP = 32, 16  # Jobs, and answers in one job.
_COMPANY = 0.01  # Seconds for which an answer waits for others that are due, so that they share one commit.


@dataclass
class _Group:
    answers: list[tuple[Engine, Exchange, Read]] = field(default_factory=list)
    closed: threading.Event = field(default_factory=threading.Event)


class Bookkeeper:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "infold-ledger")
        self._pending: deque[Future[None]] = deque(maxlen=_BACKLOG)
        self._lock, self._group = threading.Lock(), _Group()
        self._group.closed.set()
        self.unanswered = 0

    def sent(self, engine: Engine, exchange: Exchange) -> None:
        with self._lock:
            self.unanswered += 1
        if engine.observers_of("sent"):
            self.later(engine, lambda: engine.sent(exchange))

    def answered(self, engine: Engine, exchange: Exchange, read: Read) -> None:
        with self._lock:
            self.unanswered -= 1
            if self._group.closed.is_set():
                self._group = _Group()
                self._pending.append(self._thread.submit(self._take_in, self._group))
            self._group.answers.append((engine, exchange, read))
            if not self.unanswered or len(self._group.answers) == _GROUP:
                self._group.closed.set()

    def later(self, engine: Engine, job: Callable[[], object]) -> None:
        def contained() -> None:
            with engine.faults.contained("ledger"):
                job()

        with self._lock:
            self._group.closed.set()  # Or a later answer would overtake this job.
            self._pending.append(self._thread.submit(contained))

    async def settled(self, for_all: bool = True) -> None:
        """Waits until every answer so far has been taken in, or only until there is room in the backlog."""
        if job := self._awaited(for_all):
            await asyncio.shield(asyncio.wrap_future(job))

    def wait(self, for_all: bool) -> None:
        """`settled`, for callers on a thread of their own."""
        if job := self._awaited(for_all):
            job.result()

    def close(self) -> None:
        self._group.closed.set()
        self._thread.shutdown()

    def _awaited(self, for_all: bool) -> Future[None] | None:
        with self._lock:
            if for_all:
                self._group.closed.set()
            elif len(self._pending) < _BACKLOG:
                return None
            job = self._pending[-1 if for_all else 0] if self._pending else None
        return None if job is None or job.done() else job

    def _take_in(self, group: _Group) -> None:
        group.closed.wait(_COMPANY)
        with self._lock:
            group.closed.set()
            answers, group.answers = group.answers, []  # The last group outlives its job, and must not hold bodies.
        by_engine = defaultdict(list)
        for engine, exchange, read in answers:
            with engine.faults.contained("ledger"):
                by_engine[engine].append((exchange, read()))
        for engine, own in by_engine.items():
            with engine.faults.contained("ledger"):
                engine.all_answered(own)
