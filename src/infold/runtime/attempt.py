"""One upstream HTTP call as it happens, and the seam to whichever HTTP library makes it."""

from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Generic, Protocol, TypeVar

from infold.runtime.flight import Flight
from infold.wire import encodings
from infold.wire.answer import Copy
from infold.wire.model import Answer

_READ_AHEAD = 32 * encodings.MB
UNREACHABLE = 502


class Reply(Protocol):
    """A provider's response whose head has arrived."""

    @property
    def status(self) -> int: ...

    @property
    def encoding(self) -> str:
        """The content encoding of what `read` gives."""

    async def read(self) -> bytes:
        """The next piece of the body, as soon as there is one. Empty at the end. Raises if the body is cut."""

    async def close(self) -> None:
        """Gives up the connection. Harmless after the end, and when done twice."""


R = TypeVar("R", bound=Reply)
R_co = TypeVar("R_co", bound=Reply, covariant=True)


class Upstream(Protocol[R_co]):
    """Where one client's request goes, with its URL and headers."""

    async def send(self, body: bytes, headers: Mapping[str, str]) -> R_co:
        """`headers` replace the client's of the same name. A signature is made here, since nothing changes later."""


class Attempt(Generic[R]):
    """Keeps a copy of the reply as it is read, from which the flight's row is written."""

    def __init__(self, reply: R, flight: Flight | None) -> None:
        self.reply = reply
        self.flight = flight
        self._copy = Copy() if flight else Copy(0)
        self._copy.status = reply.status
        self._copy.encoding = reply.encoding
        self._ahead: deque[bytes] = deque()  # Read from the provider, but not yet by our caller.
        self._cut: Exception | None = None
        self._ended = False

    async def read(self) -> bytes:
        if self._ahead:
            return self._ahead.popleft()
        if self._cut:
            raise self._cut
        return await self._receive()

    async def read_ahead(self) -> bytes:
        """The whole body, decoded, or nothing if it cannot be. `read` still gives all of it, as it came."""
        size = 0
        try:
            while size < _READ_AHEAD and (piece := await self._receive()):
                self._ahead.append(piece)
                size += len(piece)
        except Exception as error:  # noqa: BLE001  (`read` raises it, after the pieces that came before it.)
            self._cut = error
        with suppress(encodings.TooLarge):
            return encodings.decode(b"".join(self._ahead), self.reply.encoding, _READ_AHEAD) or b""
        return b""

    async def read_decoded(self) -> bytes:
        """As `read`. A provider that compresses although it was asked not to is read whole."""
        if self.reply.encoding.strip().lower() in ("", "identity"):
            return await self.read()
        body = await self.read_ahead()
        self._ahead.clear()
        if self._cut:
            raise self._cut
        return body

    def answer(self) -> Answer:
        """Parses the copy, so call it off the event loop."""
        assert self.flight
        return self._copy.read(self.flight.exchange.request.wire)

    def land(self) -> None:
        if self.flight:
            self.flight.land(self.answer)

    async def close(self) -> None:
        self.land()
        await self.reply.close()

    async def _receive(self) -> bytes:
        if self._ended:
            return b""
        piece = await self.reply.read()
        self._copy.add(piece)
        self._ended = not piece
        return piece
