"""Relays a WebSocket. On the Responses route, each `response.create` frame is folded like a request."""

import asyncio
from collections import defaultdict, deque
from contextlib import suppress

import aiohttp
from aiohttp import WSMsgType, web
from multidict import CIMultiDict

from infold.engine.events import Exchange
from infold.serve import upstream
from infold.serve.relay import Refusal, Relay
from infold.wire import answer, encodings, jsontext
from infold.wire.base import string, table
from infold.wire.formats import RESPONSES
from infold.wire.model import Answer

Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "error")
_FRAME_LIMIT = encodings.LIMITS["openai"]
_UNSENDABLE_CODES = (0, 1005, 1006, 1015)


class _Refused(Exception):
    """The upstream's own answer to the handshake. Codex falls back to HTTP by its status."""

    def __init__(self, response: web.Response) -> None:
        self.response = response


async def relay(way: Relay, folds: bool) -> web.StreamResponse:
    request, accepted = way.request, CIMultiDict[str]()

    async def handshake(sent: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        reply = await send(sent)
        headers = _without_handshake(upstream.end_to_end(reply.headers))
        if reply.status != 101:
            raise _Refused(web.Response(status=reply.status, headers=headers, body=await reply.read()))
        accepted.extend(headers)
        return reply

    offered = [name.strip() for name in request.headers.get("Sec-WebSocket-Protocol", "").split(",") if name.strip()]
    async with way.upstreams.new_session(handshake) as session:
        try:
            far = await session.ws_connect(
                way.destination.url(upstream.target_of(request)),
                headers=_without_handshake(way.destination.headers(request.headers)),
                protocols=offered,
                proxy=way.destination.proxy,
                max_msg_size=_FRAME_LIMIT,
            )
        except _Refused as refused:
            return refused.response
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise way.unreachable(error) from None
        near = web.WebSocketResponse(
            protocols=[far.protocol] if far.protocol else (), max_msg_size=_FRAME_LIMIT, compress=False
        )
        near.headers.extend(accepted)
        async with far:
            await near.prepare(request)
            await _Conversation(way, near, far, folds).run()
    return near


class _Conversation:
    def __init__(self, way: Relay, near: Socket, far: Socket, folds: bool) -> None:
        self._way, self._near, self._far, self._folds = way, near, far, folds
        self._open: defaultdict[str, deque[tuple[Exchange, Answer]]] = defaultdict(deque)  # By stream id.

    async def run(self) -> None:
        pumps = [asyncio.create_task(self._pump(*ends)) for ends in ((self._near, self._far), (self._far, self._near))]
        try:
            await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for pump in pumps:
                pump.cancel()
            for waiting in self._open.values():
                while waiting:
                    self._finish(*waiting.popleft())

    async def _pump(self, source: Socket, sink: Socket) -> None:
        with suppress(aiohttp.ClientError, OSError):
            while (frame := await source.receive()).type in (WSMsgType.TEXT, WSMsgType.BINARY):
                data = frame.data.encode() if frame.type is WSMsgType.TEXT else frame.data
                if self._folds and source is self._far:
                    self._hear(data)
                elif self._folds and b"response.create" in data and (data := await self._fold(data)) is None:
                    continue
                await sink.send_frame(data, frame.type)
            said = frame.type is WSMsgType.CLOSE and frame.data not in _UNSENDABLE_CODES
            await sink.close(
                code=frame.data if said else 1011, message=str(frame.extra or "").encode() if said else b""
            )

    async def _fold(self, frame: bytes) -> bytes | None:
        way = self._way
        try:
            frame, exchange = await way.prepare(RESPONSES, "generate", frame, "")
        except Refusal as refusal:
            error = {"type": "error", "status": refusal.status, **RESPONSES.error(refusal.status, refusal.message)}
            await self._near.send_json(error)
            return None
        if exchange:
            self._open[string(exchange.request.fields.get("stream_id"))].append((exchange, Answer(200)))
            way.worker.books.sent(way.engine, exchange)
        return frame

    def _hear(self, frame: bytes) -> None:
        if not answer.is_telling(frame):
            return
        with self._way.engine.faults.contained("ledger"):
            event = table(jsontext.loads(frame))
            if waiting := self._open.get(string(event.get("stream_id"))):
                heard = waiting[0][1]
                answer.hear(RESPONSES, event, heard)
                if event.get("type") == "error":
                    heard.status = event["status"] if type(event.get("status")) is int else 500
                if event.get("type") in _LAST_EVENTS:
                    self._finish(*waiting.popleft())

    def _finish(self, exchange: Exchange, heard: Answer) -> None:
        self._way.worker.books.answered(self._way.engine, exchange, lambda: heard)


def _without_handshake(headers: CIMultiDict[str]) -> CIMultiDict[str]:
    """Each hop negotiates its own key, extensions and subprotocol."""
    return CIMultiDict((name, value) for name, value in headers.items() if not name.lower().startswith("sec-websocket"))
