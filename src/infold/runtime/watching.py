"""The seam for whatever must read a response as it passes, hold part of it back, and go on with another call.

A response that nothing watches is relayed byte for byte. A watched one is asked for without compression, and loses
its `Content-Length`. Its status and headers wait until the watcher first lets something through, so an error that
comes before then reaches the client as the provider's own.
"""

from collections.abc import Callable
from typing import Protocol

from infold.engine import Engine
from infold.engine.events import Exchange
from infold.runtime import serving


class Watcher(Protocol):
    """Serves one call of a client. Each method that returns bytes returns what the client gets now, which may be none.

    For each upstream call that succeeds: `feed` for each piece, then `next_call`. `finish` comes after the last.
    `save` and `next_call` may raise `Unavailable`, and the response then fails.
    """

    @property
    def has_unsaved(self) -> bool:
        """Whether `save` must run before the client gets what `feed` has returned."""

    def feed(self, piece: bytes) -> bytes:
        """Takes the next piece of the response, decoded and split anywhere. Must not block."""

    def save(self) -> None:
        """Stores what the client could not do without, if it kept what it has got so far. Runs on a worker."""

    def next_call(self) -> Exchange | None:
        """The request to go on with, once a response has ended and the engine has taken it in. Runs on a worker."""

    def finish(self) -> bytes:
        """Gives up whatever is still held, since no further call is made."""

    def fail(self, status: int, body: bytes) -> bytes:
        """Ends a response that the client has begun to get, in place of `finish`, because a call or the store failed.

        `body` is the provider's error. It is empty if the provider could not be reached.
        """


# Each is asked about every prepared request, and must not block. The first that gives a watcher has the call.
WATCHES: tuple[Callable[[Engine, Exchange], Watcher | None], ...] = (serving.watch,)


def watcher_for(engine: Engine, exchange: Exchange) -> Watcher | None:
    for watch in WATCHES:
        watcher = watch(engine, exchange)
        if watcher is not None:
            return watcher
    return None
