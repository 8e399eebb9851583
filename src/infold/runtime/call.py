"""The life cycle of a client's HTTP call to a model, for the proxy and for clients in the same process.

    call = ModelCall(engine, incoming, upstream, workers)
    await call.prepare()
    try:
        reply = await call.begin()          # Give the client this status and these headers.
        while piece := await call.read():   # Give the client each piece.
            ...
    finally:
        await call.close()

Promise: a response is relayed as it comes and never rebuilt, unless a watcher has the call. One call of a client may
take several upstream calls: a second try after a refusal, and any that a watcher asks for. Each has its own row in the
ledger. This module does no I/O of its own, so a blocking client can run it without an event loop.
"""

from functools import partial
from typing import Generic

from infold.engine import Engine, Unavailable
from infold.engine.events import Exchange
from infold.runtime import flight, watching
from infold.runtime.attempt import UNREACHABLE, Attempt, R, Upstream
from infold.runtime.flight import Flight, Incoming, Outgoing, Workers
from infold.wire import encodings, jsontext
from infold.wire.model import HUNG_UP, Answer

_UNCOMPRESSED = {"Accept-Encoding": "identity"}
_BODY_HEADERS = ("content-length", "content-encoding")


class ModelCall(Generic[R]):
    def __init__(self, engine: Engine, incoming: Incoming, upstream: Upstream[R], workers: Workers) -> None:
        self._engine = engine
        self._incoming = incoming
        self._upstream = upstream
        self._workers = workers
        self._outgoing = Outgoing(incoming.body)
        self._attempt: Attempt[R] | None = None
        self._watcher: watching.Watcher | None = None
        self._first_piece = b""  # What a watcher let through before the client had the head.
        self._begun = False
        self._finished = False

    @property
    def exchange(self) -> Exchange | None:
        """The request that was sent last, or is about to be."""
        return self._outgoing.exchange

    @property
    def reply(self) -> R | None:
        """The reply that is being read."""
        return self._attempt.reply if self._attempt else None

    @property
    def stale_headers(self) -> tuple[str, ...]:
        """The reply's headers, in lower case, that do not describe what `read` gives. Ask after `begin`."""
        return _BODY_HEADERS if self._watcher else ()

    async def prepare(self) -> None:
        """Folds the request. Raises `TooLarge` and `Unavailable`, and then nothing has been sent."""
        job = partial(flight.prepare, self._engine, self._incoming, can_serve=True)
        self._outgoing = await self._workers.run(job, self._incoming.rests_on_answers)
        if self.exchange:
            self._watcher = watching.watcher_for(self._engine, self.exchange)

    async def begin(self) -> R:
        """Returns the reply whose status and headers the client gets. Raises as `prepare` or the upstream does."""
        await self._call_upstream()
        if self._current.reply.status >= 300:
            self._watcher = None
        if self._watcher:
            self._first_piece = await self._read_watched(self._watcher)
        self._begun = True
        return self._current.reply

    async def read(self) -> bytes:
        """The next piece for the client. Empty at the end. Raises if the provider cuts its response."""
        if self._first_piece:
            piece, self._first_piece = self._first_piece, b""
            return piece
        if self._watcher:
            return await self._read_watched(self._watcher)
        return await self._current.read()

    def land(self) -> None:
        """Has the ledger's row written from what has been read. Safe anywhere, even in the garbage collector."""
        if self._attempt:
            self._attempt.land()

    async def close(self) -> None:
        """Closing before the end cancels the upstream call."""
        if self._attempt:
            await self._attempt.close()

    @property
    def _current(self) -> Attempt[R]:
        assert self._attempt, "begin comes first"
        return self._attempt

    async def _call_upstream(self) -> None:
        """Sends the outgoing request. If the provider refuses it, the engine may name another to send instead."""
        attempt = await self._send()
        if not attempt.flight or not flight.is_refusal(attempt.reply.status):
            return
        await attempt.read_ahead()
        replacement = await flight.second_try(attempt.flight, attempt.answer, self._workers)
        if replacement:
            await self._go_on_with(replacement)
            await self._send()

    async def _go_on_with(self, exchange: Exchange) -> None:
        await self.close()
        body = exchange.body
        if self._incoming.encoding:
            body = await self._workers.run(partial(encodings.encode, body, self._incoming.encoding))
        self._outgoing = Outgoing(body, exchange)

    async def _send(self) -> Attempt[R]:
        self._attempt = None
        in_flight = Flight(self._engine, self.exchange, self._workers.books) if self.exchange else None
        try:
            reply = await self._upstream.send(self._outgoing.body, _UNCOMPRESSED if self._watcher else {})
        except BaseException as error:
            if in_flight:
                # Whatever is not an ordinary exception is the client hanging up.
                status = UNREACHABLE if isinstance(error, Exception) else HUNG_UP
                in_flight.land(partial(Answer, status))
            raise
        self._attempt = Attempt(reply, in_flight)
        return self._attempt

    async def _read_watched(self, watcher: watching.Watcher) -> bytes:
        """Reads on, through as many upstream calls as it takes, until the watcher lets something through."""
        while not self._finished:
            piece = await self._current.read_decoded()
            try:
                passed = await self._fed(watcher, piece) if piece else await self._after_response(watcher)
            except Unavailable as error:
                if not self._begun:
                    raise
                self._finished = True
                return watcher.fail(503, jsontext.dumps(self._incoming.wire.error(503, f"infold: {error}")))
            if passed or not self._watcher:
                return passed
        return b""

    async def _fed(self, watcher: watching.Watcher, piece: bytes) -> bytes:
        passed = watcher.feed(piece)
        if watcher.has_unsaved:
            await self._workers.run(watcher.save)
        return passed

    async def _after_response(self, watcher: watching.Watcher) -> bytes:
        """Makes the next upstream call if the watcher wants one. Returns the last bytes if the response is over."""
        self.land()
        following = await self._workers.run(watcher.next_call, after_answers=True)
        if following is None:
            self._finished = True
            return watcher.finish()

        await self._go_on_with(following)
        try:
            await self._call_upstream()
        except Exception:
            if not self._begun:
                raise
            self._finished = True
            return watcher.fail(UNREACHABLE, b"")

        status = self._current.reply.status
        if status < 300:
            return b""
        if not self._begun:  # The client has had nothing yet, so it can have this error as it is.
            self._watcher = None
            return b""
        self._finished = True
        return watcher.fail(status, await self._current.read_ahead())
