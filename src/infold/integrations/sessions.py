"""The transport's counterpart for aiohttp, which Google's async client prefers wherever it is installed.

A middleware can only hand back one of aiohttp's own responses, and those cannot be built from outside. So the
provider's response is handed back, with its body and its `release` led through the call.
"""

from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Any

from aiohttp import ClientHandlerType, ClientRequest, ClientResponse, payload

from infold.integrations import host
from infold.runtime.call import ModelCall
from infold.runtime.flight import Incoming


async def middleware(request: ClientRequest, send: ClientHandlerType, flags: host.Flags) -> ClientResponse:
    url, headers = request.url, request.headers
    route = host.route(request.method, url.path, url.raw_query_string, headers.get("Authorization", ""))
    if not route or not isinstance(request.body, payload.BytesPayload):
        return await send(request)

    body = await request.body.as_bytes()
    encoding = "" if request.compress else headers.get("Content-Encoding", "")  # aiohttp compresses after this.
    incoming = Incoming(*route, body, url.path, encoding)
    call = await host.prepared(incoming, _Sender(request, send), host.HostWorkers(is_async=True), flags)
    if call is None:
        return await send(request)

    try:
        reply = await call.begin()
    except BaseException:
        await call.close()
        raise
    return _led_through(call, reply.response)


class _Reply:
    encoding = ""  # aiohttp has already decoded what it gives.

    def __init__(self, response: ClientResponse) -> None:
        self.response = response
        self.status = response.status
        self.body = response.content
        self.release = response.release

    async def read(self) -> bytes:
        return await self.body.readany()

    async def close(self) -> None:
        if not self.body.at_eof():  # At its end a response lets go of its connection by itself.
            self.release()


@dataclass(frozen=True)
class _Sender:
    request: ClientRequest
    send_request: ClientHandlerType

    async def send(self, body: bytes, headers: Mapping[str, str]) -> _Reply:
        self.request.headers.update(headers)
        await self.request.update_body(body)
        return _Reply(await self.send_request(self.request))


def _led_through(call: ModelCall[_Reply], response: Any) -> ClientResponse:
    def release() -> Any:
        call.land()
        return call.reply.release() if call.reply else None

    response.content = _Body(call)
    response.release = release
    led: ClientResponse = response
    return led


class _Body:
    """A call's pieces, with as much of aiohttp's `StreamReader` as clients and responses use."""

    def __init__(self, call: ModelCall[_Reply]) -> None:
        self._call = call
        self._unread = bytearray()
        self._ended = False
        self._error: BaseException | None = None

    async def read(self, n: int = -1) -> bytes:
        while (n < 0 or not self._unread) and await self._receive():
            pass
        return self._take(len(self._unread) if n < 0 else n)

    async def readany(self) -> bytes:
        if not self._unread:
            await self._receive()
        return self._take(len(self._unread))

    async def readline(self, *, max_line_length: int | None = None) -> bytes:
        searched = 0
        while (end := self._unread.find(b"\n", searched)) < 0:
            searched = len(self._unread)
            if not await self._receive():
                return self._take(searched)
        return self._take(end + 1)

    async def iter_any(self) -> AsyncIterator[bytes]:
        while piece := await self.readany():
            yield piece

    async def iter_chunked(self, n: int) -> AsyncIterator[bytes]:
        while piece := await self.read(n):
            yield piece

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while line := await self.readline():
            yield line

    def at_eof(self) -> bool:
        return self._ended and not self._unread

    def exception(self) -> BaseException | None:
        return self._error

    def set_exception(self, error: BaseException, *cause: BaseException) -> None:
        """A response tells its body so that it has been closed."""
        self._error = error

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("read", "iter")) or not self._call.reply:  # Those would read past the call.
            raise AttributeError(name)
        return getattr(self._call.reply.body, name)

    async def _receive(self) -> bool:
        """False at the end."""
        if self._error:
            raise self._error
        try:
            piece = await self._call.read()
        except BaseException:
            self._call.land()
            raise
        self._unread += piece
        self._ended = not piece
        if self._ended:
            self._call.land()
        return not self._ended

    def _take(self, size: int) -> bytes:
        taken = bytes(self._unread[:size])
        del self._unread[:size]
        return taken
