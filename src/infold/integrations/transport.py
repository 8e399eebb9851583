"""An HTTP transport that folds, around the one that a client already has.

httpx and httpx2 have the same interface but check for their own classes, so each is used only through the module of
the request at hand. Neither is a dependency.
"""

import sys
from collections.abc import AsyncIterator, Iterator
from functools import cache, partial
from types import ModuleType
from typing import Any

import anyio.to_thread

from infold.engine import Unavailable
from infold.integrations import passage
from infold.integrations.passage import Passage
from infold.wire.base import Purpose, Wire
from infold.wire.model import RETRY_HEADERS


def package_of(value: object) -> ModuleType | None:
    names = (each.__module__.partition(".")[0] for each in type(value).__mro__)
    return next((sys.modules[name] for name in names if name in ("httpx", "httpx2")), None)


class Transport:
    """Sync or async, as `inner` is."""

    def __init__(self, inner: Any, http: ModuleType) -> None:
        self._inner, self._http = inner, http

    def handle_request(self, request: Any) -> Any:
        if not (route := _route(request)):
            return self._inner.handle_request(request)
        try:
            way = _begin(route, request, request.read())
        except Unavailable as error:
            return self._unavailable(route[0], error)
        try:
            return self._watched(self._inner.handle_request(self._carrying(request, way.body)), way)
        except BaseException as error:
            way.failed(error)
            raise

    async def handle_async_request(self, request: Any) -> Any:
        if not (route := _route(request)):
            return await self._inner.handle_async_request(request)
        try:
            way = await anyio.to_thread.run_sync(partial(_begin, route, request, await request.aread()))
        except Unavailable as error:
            return self._unavailable(route[0], error)
        try:
            return self._watched(await self._inner.handle_async_request(self._carrying(request, way.body)), way)
        except BaseException as error:
            way.failed(error)
            raise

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

    def _carrying(self, request: Any, body: bytes) -> Any:
        """A copy, since the SDK may send its own request again."""
        if body is request.content:
            return request
        headers, stream = request.headers.copy(), self._http.ByteStream(body)
        if "Content-Length" in headers:
            headers["Content-Length"] = str(len(body))
        sent = self._http.Request(
            request.method, request.url, headers=headers, stream=stream, extensions=request.extensions
        )
        sent.read()
        return sent

    def _watched(self, response: Any, way: Passage) -> Any:
        way.copy.status = response.status_code
        if response.is_stream_consumed:  # A transport may hand over a response that it has read and decoded.
            way.copy.add(getattr(response, "_content", b""))
            way.end()
        else:
            way.copy.encoding = response.headers.get("Content-Encoding", "")
            response.stream = _tee_class(self._http)(response.stream, way)
        return response

    def _unavailable(self, wire: Wire, error: Unavailable) -> Any:
        return self._http.Response(503, headers=RETRY_HEADERS, json=wire.error(503, str(error)))


class _Tee:
    """Passes each chunk on as it comes."""

    def __init__(self, stream: Any, way: Passage) -> None:
        self._stream, self._way = stream, way

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self._stream:
                self._way.copy.add(chunk)
                yield chunk
        finally:
            self._way.end()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._stream:
                self._way.copy.add(chunk)
                yield chunk
        finally:
            self._way.end()

    def close(self) -> None:
        self._way.end()
        self._stream.close()

    async def aclose(self) -> None:
        self._way.end()
        await self._stream.aclose()


@cache
def _tee_class(http: ModuleType) -> type:
    return type("Tee", (_Tee, http.SyncByteStream, http.AsyncByteStream), {})


def _route(request: Any) -> tuple[Wire, Purpose] | None:
    url, authorization = request.url, request.headers.get("Authorization", "")
    return passage.route(request.method, url.path, url.query.decode(errors="replace"), authorization)


def _begin(route: tuple[Wire, Purpose], request: Any, body: bytes) -> Passage:
    return passage.begin(*route, body, request.url.path, request.headers.get("Content-Encoding", ""))
