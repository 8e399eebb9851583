"""One upstream call, from the client's bytes to its row in the ledger.

Every way into infold takes these steps: `prepare`, then a `Flight` that lands exactly once, then perhaps a
`second_try`. HTTP clients take them through `ModelCall`. WebSockets and framework adapters take them directly, since
they have no HTTP response to pass on.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from infold.engine import Engine, Options
from infold.engine.events import Exchange
from infold.runtime import limits
from infold.runtime.bookkeeper import Bookkeeper
from infold.wire import encodings, shapes
from infold.wire.base import Purpose, Wire
from infold.wire.model import Answer

T = TypeVar("T")


class Workers(Protocol):
    """Where a call's blocking work is done."""

    @property
    def books(self) -> Bookkeeper: ...

    async def run(self, job: Callable[[], T], after_answers: bool = False) -> T:
        """With `after_answers`, the job starts only once the engine has taken in every answer so far."""


@dataclass(frozen=True)
class Incoming:
    """A request as the client sent it."""

    wire: Wire
    purpose: Purpose
    body: bytes
    path: str = ""
    encoding: str = ""

    @property
    def rests_on_answers(self) -> bool:
        """Whether it may name an earlier response in place of the history, so that the engine must have read that."""
        return self.wire.holds_history or b"previous_message_id" in self.body


@dataclass(frozen=True)
class Outgoing:
    """A request as it is to be sent."""

    body: bytes  # In the client's encoding. It is the client's own object if nothing changed.
    exchange: Exchange | None = None  # None for a request that gets no row in the ledger.


def prepare(engine: Engine, incoming: Incoming, can_serve: bool = False) -> Outgoing:
    """Blocks. Raises `TooLarge` and `Unavailable`. `can_serve` says that a watcher may have the response."""
    limit = limits.inbound(incoming.wire, engine.settings)
    plain = encodings.decode(incoming.body, incoming.encoding, limit)
    if plain is None:
        engine.faults.cannot_read(incoming.wire.name, shapes.UNKNOWN_ENCODING)
        return Outgoing(incoming.body)

    counts_only = incoming.purpose == "count"
    exchange = engine.prepare(
        incoming.wire, plain, incoming.path, Options(counts_only=counts_only, can_serve=can_serve)
    )
    unreadable = shapes.foreign_at_end(exchange.request) if exchange else shapes.NO_HISTORY
    if unreadable and not counts_only:
        engine.faults.cannot_read(incoming.wire.name, unreadable)
    if exchange is None:
        return Outgoing(incoming.body)
    limits.warn_if_near(engine, exchange, limit)

    body = incoming.body
    if exchange.body is not plain:
        body = encodings.encode(exchange.body, incoming.encoding)
    return Outgoing(body, None if counts_only else exchange)


class Flight:
    """An exchange that is on its way to the provider, and whose row in the ledger is still to be written."""

    def __init__(self, engine: Engine, exchange: Exchange, books: Bookkeeper) -> None:
        self.engine = engine
        self.exchange = exchange
        self._books = books
        self._landed = False
        engine.expect_answer(exchange)
        books.sent(engine, exchange)

    def land(self, read: Callable[[], Answer | None]) -> None:
        """Returns at once: `read` and the ledger run on the bookkeeper's thread. Only the first call counts."""
        if not self._landed:
            self._landed = True
            self._books.answered(self.engine, self.exchange, read)


def is_refusal(status: int) -> bool:
    """Whether the provider found fault with the request, so that the engine may have a `second_try`."""
    return 400 <= status < 500


async def second_try(flight: Flight, read: Callable[[], Answer], workers: Workers) -> Exchange | None:
    """Lands a flight that the provider has refused. Returns what to send in its place, if anything."""
    flight.land(read)

    def ask() -> Exchange | None:
        with flight.engine.faults.contained("engine"):
            return flight.engine.second_try(flight.exchange, read())
        return None

    return await workers.run(ask, after_answers=True)
