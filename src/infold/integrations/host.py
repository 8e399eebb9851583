"""What every integration needs of the program that it runs in: the engine, the bookkeeper and somewhere to work.

Nothing here fails a request, except `Unavailable`.
"""

import os
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from multiprocessing.util import Finalize
from typing import Any, TypeVar

import anyio.to_thread

from infold import library
from infold.engine.faults import Faults
from infold.runtime.attempt import R, Upstream
from infold.runtime.bookkeeper import Bookkeeper
from infold.runtime.call import ModelCall
from infold.runtime.flight import Incoming, Workers
from infold.wire import formats
from infold.wire.base import Purpose, Wire

T = TypeVar("T")
Flags = Mapping[str, Any]  # The settings that were given to `attach`, by name.

faults = Faults()  # For what goes wrong outside any engine, its settings included.


@lru_cache(maxsize=1)
def _books(pid: int) -> Bookkeeper:
    """One for each process: threads do not survive a fork."""
    books = Bookkeeper()
    Finalize(None, books.close, exitpriority=0)  # Unlike `atexit`, it also runs as a multiprocessing worker ends.
    return books


def books() -> Bookkeeper:
    return _books(os.getpid())


@dataclass(frozen=True)
class HostWorkers:
    """A blocking client works on its own thread. An async one hands each job to a thread of its event loop's."""

    is_async: bool

    @property
    def books(self) -> Bookkeeper:
        return books()

    async def run(self, job: Callable[[], T], after_answers: bool = False) -> T:
        def in_its_turn() -> T:
            self.books.wait(for_all=after_answers)
            return job()

        if self.is_async:
            return await anyio.to_thread.run_sync(in_its_turn)
        return in_its_turn()


def at_once(steps: Coroutine[Any, Any, T]) -> T:
    """Runs the life cycle for a blocking client. Its steps block in place of waiting, so no event loop is needed."""
    try:
        steps.send(None)
    except StopIteration as ended:
        result: T = ended.value
        return result
    raise RuntimeError("a blocking call tried to wait for an event loop")


def route(method: str, path: str, query: str, authorization: str) -> tuple[Wire, Purpose] | None:
    """None for an HTTP request that goes as it is."""
    found = formats.by_path(path) if method == "POST" else None
    if found and formats.is_signed(authorization, query):
        faults.warn_once(
            "a request signed with AWS SigV4 passes untouched, since any change would break its signature. "
            "Use a boto3 client, a Bedrock API key, `infold proxy`, or `infold.compress` before the client signs"
        )
        return None
    return found


async def prepared(incoming: Incoming, upstream: Upstream[R], workers: Workers, flags: Flags) -> ModelCall[R] | None:
    """A call that is ready to begin. None after a fault: the request then goes as it is."""
    with faults.contained("transport"):
        # It reads the settings file, and the first one opens the store.
        engine = await workers.run(partial(library.engine, **flags))
        call = ModelCall(engine, incoming, upstream, workers)
        await call.prepare()
        return call
    return None
