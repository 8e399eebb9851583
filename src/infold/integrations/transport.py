"""An HTTP transport that folds, around the one that a client already has.

httpx and httpx2 have the same interface but check for their own classes, so each is used only through the module of
the request at hand. Neither is a dependency.
"""

import sys
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any, TypeVar, Unpack, cast

from infold.engine import Unavailable
from infold.integrations import host
from infold.integrations.flags import Flags, check
from infold.runtime.call import ModelCall
from infold.runtime.flight import Incoming
from infold.wire.base import Wire
from infold.wire.model import RETRY_HEADERS

T = TypeVar("T")


def transport(inner: T, **flags: Unpack[Flags]) -> T:
    """Returns a transport that folds the tool results in each request, and sends it through `inner`.

    Takes any httpx or httpx2 transport, sync or async: `httpx.Client(transport=transport(httpx.HTTPTransport()))`.
    Unlike `attach`, this uses only those libraries' public interface. It takes the same keywords.
    """
    check(flags)
    if not hasattr(inner, "handle_request") and not hasattr(inner, "handle_async_request"):
        raise TypeError(f"transport takes an httpx or httpx2 transport, not {type(inner).__name__}")
    return inner if isinstance(inner, Transport) else cast(T, Transport(inner, flags))


def package_of(value: object) -> ModuleType | None:
    """httpx or httpx2, if the value's class comes from either."""
    for each in type(value).__mro__:
        name = each.__module__.partition(".")[0]
        if name in ("httpx", "httpx2"):
            return sys.modules[name]
    return None


class Transport:
    """Sync or async, as `inner` is."""

    def __init__(self, inner: Any, flags: host.Flags) -> None:
        self._inner = inner
        self._flags = flags

    def handle_request(self, request: Any) -> Any:
        return host.at_once(_handle(_Sender(self._inner, request, is_async=False), self._flags))

    async def handle_async_request(self, request: Any) -> Any:
        return await _handle(_Sender(self._inner, request, is_async=True), self._flags)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_inner"), name)

    def __enter__(self) -> "Transport":
        self._inner.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self._inner.__exit__(*error)

    async def __aenter__(self) -> "Transport":
        await self._inner.__aenter__()
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._inner.__aexit__(*error)


class _Reply:
    def __init__(self, response: Any, is_async: bool) -> None:
        self.response = response
        self.status: int = response.status_code
        self.is_decoded: bool = response.is_stream_consumed  # A transport may hand over a response that it has read.
        self.encoding: str = "" if self.is_decoded else response.headers.get("Content-Encoding", "")
        self._is_async = is_async
        self._pieces: Iterator[bytes] | AsyncIterator[bytes]
        if self.is_decoded:
            self._pieces = iter([getattr(response, "_content", b"")])
        elif is_async:
            self._pieces = aiter(response.stream)
        else:
            self._pieces = iter(response.stream)

    async def read(self) -> bytes:
        if isinstance(self._pieces, Iterator):
            return next(filter(None, self._pieces), b"")
        async for piece in self._pieces:
            if piece:
                return piece
        return b""

    async def close(self) -> None:
        if self.response.is_closed:
            return
        if self._is_async:
            await self.response.aclose()
        else:
            self.response.close()


@dataclass(frozen=True)
class _Sender:
    inner: Any
    request: Any
    is_async: bool

    @property
    def http(self) -> Any:
        return package_of(self.request)

    async def send(self, body: bytes, headers: Mapping[str, str]) -> _Reply:
        return _Reply(await self.send_request(self._carrying(body, headers)), self.is_async)

    async def send_request(self, request: Any) -> Any:
        if self.is_async:
            return await self.inner.handle_async_request(request)
        return self.inner.handle_request(request)

    def _carrying(self, body: bytes, changed_headers: Mapping[str, str]) -> Any:
        """A copy, since the SDK may send its own request again."""
        request = self.request
        if body is request.content and not changed_headers:
            return request
        headers = request.headers.copy()
        headers.update(changed_headers)
        if "Content-Length" in headers:
            headers["Content-Length"] = str(len(body))
        stream = self.http.ByteStream(body)
        sent = self.http.Request(
            request.method, request.url, headers=headers, stream=stream, extensions=request.extensions
        )
        sent.read()
        return sent


async def _handle(sender: _Sender, flags: host.Flags) -> Any:
    request = sender.request
    query = request.url.query.decode(errors="replace")
    route = host.route(request.method, request.url.path, query, request.headers.get("Authorization", ""))
    if route is None:
        return await sender.send_request(request)

    wire, purpose = route
    body = await request.aread() if sender.is_async else request.read()
    incoming = Incoming(wire, purpose, body, request.url.path, request.headers.get("Content-Encoding", ""))
    try:
        call = await host.prepared(incoming, sender, host.HostWorkers(sender.is_async), flags)
    except Unavailable as error:
        return _unavailable(sender.http, wire, error)
    if call is None:
        return await sender.send_request(request)

    try:
        reply = await call.begin()
    except Unavailable as error:
        await call.close()
        return _unavailable(sender.http, wire, error)
    except BaseException:
        await call.close()
        raise
    return _response(sender.http, call, reply)


def _unavailable(http: Any, wire: Wire, error: Unavailable) -> Any:
    return http.Response(503, headers=RETRY_HEADERS, json=wire.error(503, str(error)))


def _response(http: Any, call: ModelCall[_Reply], reply: _Reply) -> Any:
    headers = reply.response.headers.copy()
    for name in call.stale_headers:
        headers.pop(name, None)
    if reply.is_decoded:
        headers.pop("Content-Encoding", None)
    stream = _stream_class(http)(call)
    return http.Response(reply.status, headers=headers, stream=stream, extensions=reply.response.extensions)


class _Stream:
    """A call's pieces, as the body of an httpx response."""

    def __init__(self, call: ModelCall[_Reply]) -> None:
        self._call = call

    def __iter__(self) -> Iterator[bytes]:
        try:
            while piece := host.at_once(self._call.read()):
                yield piece
        finally:
            self._call.land()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            while piece := await self._call.read():
                yield piece
        finally:
            self._call.land()

    def close(self) -> None:
        host.at_once(self._call.close())

    async def aclose(self) -> None:
        await self._call.close()


@cache
def _stream_class(http: ModuleType) -> type:
    return type("Stream", (_Stream, http.SyncByteStream, http.AsyncByteStream), {})
