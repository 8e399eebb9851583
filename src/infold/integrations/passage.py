"""One request's way through the engine, for every integration. Nothing here fails a request, except `Unavailable`."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from multiprocessing.util import Finalize

from infold import library
from infold.engine import Engine, Options
from infold.engine.events import Exchange
from infold.engine.faults import Faults
from infold.runtime.bookkeeper import Bookkeeper
from infold.wire import encodings, formats
from infold.wire.answer import Copy
from infold.wire.base import Purpose, Wire
from infold.wire.model import Answer

faults = Faults()  # For what goes wrong outside any engine, its settings included.


@lru_cache(maxsize=1)
def _books(pid: int) -> Bookkeeper:
    """One for each process: threads do not survive a fork."""
    books = Bookkeeper()
    Finalize(None, books.close, exitpriority=0)  # Unlike `atexit`, it also runs as a multiprocessing worker ends.
    return books


def books() -> Bookkeeper:
    return _books(os.getpid())


class Flight:
    """A request that has been prepared and is about to be sent."""

    def __init__(self, engine: Engine, exchange: Exchange) -> None:
        self._engine, self.exchange, self._open = engine, exchange, True
        books().sent(engine, exchange)

    def land(self, read: Callable[[], Answer | None]) -> None:
        """Returns at once: `read` and the ledger run on another thread. Only the first call counts."""
        if self._open:
            self._open = False
            with faults.contained("ledger"):
                books().answered(self._engine, self.exchange, read)


def prepare(engine: Engine, wire: Wire, body: bytes, path: str = "", options: Options | None = None) -> Exchange | None:
    """Blocks, so async callers run it on a thread."""
    books().wait(for_all=wire is formats.RESPONSES)  # It may rest on the previous response, whose calls we need.
    return engine.prepare(wire, body, path, options)


def route(method: str, path: str, query: str, authorization: str) -> tuple[Wire, Purpose] | None:
    """None for an HTTP request that goes as it is."""
    found = formats.by_path(path) if method == "POST" else None
    if found and formats.is_signed(authorization, query):
        faults.warn_once(
            "a request signed with AWS SigV4 passes untouched, since any change would break its signature. "
            "Use a Bedrock API key, or `infold.compress` before the client signs"
        )
        return None
    return found


@dataclass
class Passage:
    """An HTTP request's body as it is to be sent, and a copy of the response."""

    body: bytes
    flight: Flight | None = None
    copy: Copy = field(default_factory=lambda: Copy(0))

    def end(self) -> None:
        if flight := self.flight:
            flight.land(lambda: self.copy.read(flight.exchange.request.wire))

    def failed(self, error: BaseException) -> None:
        if isinstance(error, Exception):  # Anything else is the caller hanging up, which a copy assumes.
            self.copy.status = 502
        self.end()


def begin(wire: Wire, purpose: Purpose, body: bytes, path: str, encoding: str) -> Passage:
    with faults.contained("transport"):
        engine = library.engine()
        plain = encodings.decode(body, encoding, encodings.LIMITS[wire.provider])
        options = Options(counts_only=purpose == "count")
        if plain is not None and (exchange := prepare(engine, wire, plain, path, options)):
            sent = body if exchange.body is plain else encodings.encode(exchange.body, encoding)
            return Passage(sent) if options.counts_only else Passage(sent, Flight(engine, exchange), Copy())
    return Passage(body)
