"""Does what no request waits for, such as writing the ledger. One thread keeps each conversation's rows in order.

The garbage collector ends a stream that its reader has abandoned, in the midst of whatever the thread was doing. So
`answered` must be reentrant, as a `SimpleQueue` is and an executor is not.
"""

import asyncio
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import NamedTuple

from infold.engine import Engine
from infold.engine.events import Exchange
from infold.errors import InfoldError
from infold.wire.model import Answer

_BACKLOG = 256  # Jobs that may be waiting before new requests have to wait too.
_GROUP = 16  # Answers in one commit.
_GATHERING = 0.01  # Seconds for which an answer waits for others that are due, so that they share one commit.


class _Answered(NamedTuple):
    engine: Engine
    exchange: Exchange
    read: Callable[[], Answer | None]


class _Chore(NamedTuple):
    engine: Engine
    run: Callable[[], object]


_Job = _Answered | _Chore


class Bookkeeper:
    """Its thread does not keep a process alive, so only `close` makes sure of the last rows."""

    def __init__(self) -> None:
        self._due: SimpleQueue[tuple[_Job, Future[None]] | None] = SimpleQueue()  # None ends the thread.
        self._hurry: SimpleQueue[None] = SimpleQueue()  # An entry ends the wait for more answers.
        self._pending: deque[Future[None]] = deque(maxlen=_BACKLOG)
        self._lock = threading.RLock()
        self._open = False
        self.unanswered = 0  # Requests that are on their way.
        self._thread = threading.Thread(target=self._work, name="infold-ledger", daemon=True)
        with suppress(RuntimeError):  # An interpreter that is exiting may start no thread.
            self._thread.start()
            self._open = True

    def sent(self, engine: Engine, exchange: Exchange) -> None:
        with self._lock:
            self.unanswered += 1
        if engine.observers_of("sent"):
            self.later(engine, lambda: engine.sent(exchange))

    def answered(self, engine: Engine, exchange: Exchange, read: Callable[[], Answer | None]) -> None:
        with self._lock:
            self.unanswered -= 1
        more_are_due = self.unanswered > 0
        group_has_room = self._due.qsize() + 2 < _GROUP
        self._add(_Answered(engine, exchange, read), may_wait=more_are_due and group_has_room)

    def later(self, engine: Engine, job: Callable[[], object]) -> None:
        self._add(_Chore(engine, job), may_wait=False)

    async def settled(self, for_all: bool = True) -> None:
        """Waits until every answer so far has been taken in, or only until there is room in the backlog."""
        if done := self._awaited(for_all):
            await asyncio.shield(asyncio.wrap_future(done))

    def wait(self, for_all: bool) -> None:
        """`settled`, for callers on a thread of their own."""
        if done := self._awaited(for_all):
            done.result()

    def close(self) -> None:
        """Whatever comes afterwards is done at once, on its caller's thread."""
        with self._lock:
            was_open, self._open = self._open, False
        if was_open:
            self._due.put(None)
            self._hurry.put(None)
            self._thread.join()

    def _add(self, job: _Job, may_wait: bool) -> None:
        done: Future[None] = Future()
        with self._lock:
            is_open = self._open
            if is_open:
                self._pending.append(done)
                self._due.put((job, done))
        if not is_open:
            _do([job])
        elif not may_wait:
            self._hurry.put(None)

    def _awaited(self, for_all: bool) -> Future[None] | None:
        """The job to wait for: the newest for all of them, or else the oldest of a full backlog."""
        with self._lock:
            if for_all and self._pending:
                done = self._pending[-1]
            elif len(self._pending) == _BACKLOG:
                done = self._pending[0]
            else:
                return None
        if done.done():
            return None
        self._hurry.put(None)
        return done

    def _work(self) -> None:
        while self._take_in():  # A call of its own, so that an idle thread holds no request's body.
            pass

    def _take_in(self) -> bool:
        """False once it is closed."""
        due = [self._due.get()]
        with suppress(Empty):
            self._hurry.get(timeout=_GATHERING)
        while not self._hurry.empty():
            self._hurry.get()
        while not self._due.empty():
            due.append(self._due.get())
        entries = list(filter(None, due))
        for at in range(0, len(entries), _GROUP):
            group = entries[at : at + _GROUP]
            _do([job for job, _ in group])
            for _, done in group:
                done.set_result(None)
        return due[-1] is not None


def _do(jobs: Sequence[_Job]) -> None:
    """In order. Answers that follow each other share one commit for each engine."""
    answers: dict[Engine, list[tuple[Exchange, Answer | None]]] = defaultdict(list)

    def commit() -> None:
        while answers:
            engine, own = answers.popitem()
            with _contained(engine):
                engine.all_answered(own)

    for job in jobs:
        if isinstance(job, _Chore):
            commit()
            with _contained(job.engine):
                job.run()
        else:
            with _contained(job.engine):
                answer = job.read()
                answers[job.engine].append((job.exchange, answer))
    commit()


@contextmanager
def _contained(engine: Engine) -> Iterator[None]:
    """Nobody is there to catch what the boundary lets through, and the thread must go on."""
    try:
        with engine.faults.contained("ledger"):
            yield
    except BaseException as error:  # noqa: BLE001
        engine.faults.report("ledger", InfoldError(f"a job raised {type(error).__name__}"))
