"""Relays a WebSocket. On the Responses route, each `response.create` frame is folded like a request."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol

import aiohttp
from aiohttp import WSMsgType, web
from multidict import CIMultiDict

from infold.runtime import limits
from infold.serve import upstream
from infold.serve.refusal import Refusal, refusing
from infold.serve.sending import NETWORK_ERRORS, Sender, unreachable
from infold.serve.upstream import Upstreams
from infold.wire import frames
from infold.wire.formats import RESPONSES

Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse

_UNSENDABLE_CODES = (0, 1005, 1006, 1015)  # These report that no code came. They are never sent.
_INTERNAL_ERROR = 1011


class Frames(Protocol):
    """What is told of each frame, as `runtime.lanes.Lanes` is."""

    async def from_client(self, frame: bytes) -> bytes: ...

    async def from_provider(self, frame: bytes) -> bytes | None: ...

    def close(self) -> None: ...


class _HandshakeRefused(Exception):
    """Carries the upstream's own answer to the handshake. Codex falls back to HTTP by its status."""

    def __init__(self, response: web.Response) -> None:
        self.response = response


async def relay(request: web.Request, sender: Sender, upstreams: Upstreams, lanes: Frames | None) -> web.StreamResponse:
    """With no `lanes`, every frame passes untouched."""
    accepted_with = CIMultiDict[str]()

    async def handshake(sent: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        reply = await send(sent)
        headers = _without_handshake(upstream.end_to_end(reply.headers))
        if reply.status != 101:
            raise _HandshakeRefused(web.Response(status=reply.status, headers=headers, body=await reply.read()))
        accepted_with.extend(headers)
        return reply

    async with upstreams.new_session(handshake) as session:
        try:
            provider = await _connect(session, request, sender)
        except _HandshakeRefused as refused:
            return refused.response
        protocols = [provider.protocol] if provider.protocol else []
        client = web.WebSocketResponse(protocols=protocols, max_msg_size=limits.LARGEST, compress=False)
        client.headers.extend(accepted_with)
        async with provider:
            await client.prepare(request)
            await _Pumps(client, provider, lanes).run()
    return client


async def _connect(
    session: aiohttp.ClientSession, request: web.Request, sender: Sender
) -> aiohttp.ClientWebSocketResponse:
    offered = request.headers.get("Sec-WebSocket-Protocol", "").split(",")
    try:
        return await session.ws_connect(
            sender.destination.url(sender.target),
            headers=_without_handshake(sender.headers),
            protocols=[name.strip() for name in offered if name.strip()],
            proxy=sender.destination.proxy,
            max_msg_size=limits.LARGEST,
        )
    except (*NETWORK_ERRORS, ValueError) as error:
        raise unreachable(sender.destination, error) from None


class _Pumps:
    """Moves frames both ways until either side closes."""

    def __init__(self, client: Socket, provider: Socket, lanes: Frames | None) -> None:
        self._client = client
        self._provider = provider
        self._lanes = lanes

    async def run(self) -> None:
        pumps = [
            asyncio.create_task(_pump(self._client, self._provider, self._from_client)),
            asyncio.create_task(_pump(self._provider, self._client, self._from_provider)),
        ]
        try:
            await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for pump in pumps:
                pump.cancel()
            if self._lanes:
                self._lanes.close()

    async def _from_client(self, frame: bytes, kind: WSMsgType) -> None:
        try:
            if self._lanes:
                with refusing():
                    frame = await self._lanes.from_client(frame)
        except Refusal as refusal:
            error = frames.error(refusal.status, RESPONSES.error(refusal.status, refusal.message))
            await self._client.send_frame(error, WSMsgType.TEXT)
        else:
            await self._provider.send_frame(frame, kind)

    async def _from_provider(self, frame: bytes, kind: WSMsgType) -> None:
        second_try = await self._lanes.from_provider(frame) if self._lanes else None
        if second_try:
            await self._provider.send_frame(second_try, WSMsgType.TEXT)
        else:
            await self._client.send_frame(frame, kind)


async def _pump(source: Socket, sink: Socket, handle: Callable[[bytes, WSMsgType], Awaitable[None]]) -> None:
    with suppress(*NETWORK_ERRORS):
        message = await source.receive()
        while message.type in (WSMsgType.TEXT, WSMsgType.BINARY):
            frame = message.data.encode() if message.type is WSMsgType.TEXT else message.data
            await handle(frame, message.type)
            message = await source.receive()
        if message.type is WSMsgType.CLOSE and message.data not in _UNSENDABLE_CODES:
            await sink.close(code=message.data, message=str(message.extra or "").encode())
        else:
            await sink.close(code=_INTERNAL_ERROR)


def _without_handshake(headers: CIMultiDict[str]) -> CIMultiDict[str]:
    """Each hop negotiates its own key, extensions and subprotocol."""
    return CIMultiDict((name, value) for name, value in headers.items() if not name.lower().startswith("sec-websocket"))
