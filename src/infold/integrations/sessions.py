"""The transport's counterpart for aiohttp, which Google's async client prefers wherever it is installed."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from aiohttp import ClientHandlerType, ClientRequest, ClientResponse, payload

from infold.integrations import passage
from infold.integrations.passage import Passage


async def middleware(request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
    url, headers = request.url, request.headers
    route = passage.route(request.method, url.path, url.raw_query_string, headers.get("Authorization", ""))
    if not route or not isinstance(request.body, payload.BytesPayload):
        return await send(request)
    body = await request.body.as_bytes()
    encoding = "" if request.compress else headers.get("Content-Encoding", "")
    way = await asyncio.to_thread(passage.begin, *route, body, url.path, encoding)
    try:
        if way.body is not body:
            await request.update_body(way.body)
        response = await send(request)
    except BaseException as error:
        way.failed(error)
        raise
    way.copy.status = response.status
    _watch(response, way)
    return response


def _watch(response: Any, way: Passage) -> None:
    release = response.release

    def released() -> Any:
        way.end()
        return release()

    response.content, response.release = _Tee(response.content, way), released


class _Tee:
    """A response's reader. aiohttp has already decoded what it gives."""

    def __init__(self, reader: Any, way: Passage) -> None:
        self._reader, self._way = reader, way

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._reader, name)
        if name not in ("read", "readany", "readline", "readuntil", "readexactly"):
            return found

        async def copied(*arguments: Any, **named: Any) -> bytes:
            try:
                chunk: bytes = await found(*arguments, **named)
            except BaseException:
                self._way.end()
                raise
            self._way.copy.add(chunk)
            if self._reader.at_eof():
                self._way.end()
            return chunk

        return copied

    async def iter_any(self) -> AsyncIterator[bytes]:
        while chunk := await self.readany():
            yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while line := await self.readline():
            yield line
