"""A listener in front of a run's provider. It passes everything on, and shows each model call to the run's meter."""

from collections import defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from aiohttp import web

from infold.measure.trials.budget import OverBudget
from infold.measure.trials.meter import Meter, ModelCall
from infold.runtime import limits
from infold.serve import bodies, forwarding, guard, websocket
from infold.serve.proxy import listening_site
from infold.serve.refusal import Refusal, refusing
from infold.serve.sending import NETWORK_ERRORS, Reply, Sender
from infold.serve.upstream import Upstreams
from infold.settings import Settings
from infold.wire import answer, encodings, formats, frames
from infold.wire.answer import Copy
from infold.wire.base import Wire
from infold.wire.model import Answer

_OVER_BUDGET = 400  # A status that no client answers by trying again.


@asynccontextmanager
async def listening(settings: Settings, meter: Meter) -> AsyncIterator[str]:
    """Gives the tap's URL. Requests go to the upstreams of `settings`."""
    async with AsyncExitStack() as ending:
        upstreams = Upstreams(settings)
        ending.push_async_callback(upstreams.close)
        app = web.Application()
        app.router.add_route("*", "/{path:(?s:.*)}", _Tap(guard.Guard(settings), upstreams, meter).handle)
        runner = web.AppRunner(
            app, access_log=None, auto_decompress=False, handler_cancellation=True, shutdown_timeout=0.1
        )
        await runner.setup()
        ending.push_async_callback(runner.cleanup)
        await listening_site(runner, "127.0.0.1", 0)
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"


class _Tap:
    def __init__(self, gate: guard.Guard, upstreams: Upstreams, meter: Meter) -> None:
        self._gate = gate
        self._upstreams = upstreams
        self._meter = meter

    async def handle(self, request: web.Request) -> web.StreamResponse:
        wire, purpose = formats.by_path(request.path) or (None, None)
        try:
            self._gate.admit(request)
            sender = forwarding.sender_for(request, self._upstreams, wire)
            if request.headers.get("Upgrade", "").lower() == "websocket":
                metered = _MeteredFrames(self._meter, request.path) if wire is formats.RESPONSES else None
                return await websocket.relay(request, sender, self._upstreams, metered)
            if wire and purpose == "generate" and request.method == "POST":
                return await self._metered(request, sender, wire)
            return await forwarding.untouched(request, sender)
        except Refusal as refusal:
            return refusal.response(wire or formats.CHAT)

    async def _metered(self, request: web.Request, sender: Sender, wire: Wire) -> web.StreamResponse:
        encoding = request.headers.get("Content-Encoding", "")
        with refusing():
            received = await bodies.receive(request, limits.LARGEST)
            plain = encodings.decode(received, encoding, limits.LARGEST)
        tagged, call = _begin(self._meter, wire, plain or b"", request.path)
        body = encodings.encode(tagged, encoding) if plain else received
        try:
            reply = await sender.send(body, {})
        except Refusal as refusal:
            self._meter.end(call, Answer(refusal.status))
            raise
        reading = _Reading(self._meter, call, wire, reply)
        try:
            return await forwarding.pass_on(request, reply, reading.next_piece)
        finally:
            reading.finish()
            await reply.close()


class _Reading:
    """Keeps a copy of a response while it is passed on."""

    def __init__(self, meter: Meter, call: ModelCall, wire: Wire, reply: Reply) -> None:
        self._meter = meter
        self._call = call
        self._wire = wire
        self._reply = reply
        self._copy = Copy()
        self._copy.status, self._copy.encoding = reply.status, reply.encoding
        self._provider_has_ended = False
        call.status, call.heard_from = reply.status, True

    async def next_piece(self) -> bytes:
        try:
            piece = await self._reply.read()
        except NETWORK_ERRORS:
            self._call.broke_off = True
            raise
        self._copy.add(piece)
        self._provider_has_ended = not piece
        return piece

    def finish(self) -> None:
        heard = self._copy.read(self._wire)
        is_stream = self._reply.response.content_type == "text/event-stream"
        if heard.finished:
            self._call.broke_off = False
        elif is_stream and self._provider_has_ended and heard.status < 300:
            self._call.broke_off = True  # An overloaded provider may say so in the middle of a stream.
        self._meter.end(self._call, heard)


class _MeteredFrames:
    """The calls on one Responses WebSocket."""

    def __init__(self, meter: Meter, path: str) -> None:
        self._meter = meter
        self._path = path
        self._open: defaultdict[str, deque[tuple[ModelCall, Answer]]] = defaultdict(deque)  # By lane.

    async def from_client(self, frame: bytes) -> bytes:
        sent = frames.request_in(frame)
        if sent is None:
            return frame
        tagged, call = _begin(self._meter, formats.RESPONSES, frame, self._path)
        self._open[frames.lane_of(sent)].append((call, Answer(200)))
        return tagged

    async def from_provider(self, frame: bytes) -> None:
        event = frames.event_in(frame)
        waiting = self._open[frames.lane_of(event)] if event else None
        if not event or not waiting:
            return
        call, heard = waiting[0]
        call.heard_from = True
        answer.hear(formats.RESPONSES, event, heard)
        heard.status = frames.error_status(event) or heard.status
        if frames.is_last(event):
            self._end(*waiting.popleft())

    def close(self) -> None:
        for waiting in self._open.values():
            while waiting:
                self._end(*waiting.popleft())

    def _end(self, call: ModelCall, heard: Answer) -> None:
        call.broke_off = heard.status < 300 and not heard.finished
        self._meter.end(call, heard)


def _begin(meter: Meter, wire: Wire, body: bytes, path: str) -> tuple[bytes, ModelCall]:
    try:
        return meter.begin(wire, body, path)
    except OverBudget as refused:
        raise Refusal(_OVER_BUDGET, str(refused)) from None
