"""The proxy server: listens, guards, and hands each request to its relay."""

import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiohttp import web
from aiohttp.typedefs import Handler

from infold import __version__, tokens
from infold.engine import Engine
from infold.engine.events import Observer
from infold.errors import SettingError
from infold.serve import guard, upstream, websocket
from infold.serve.advice import UnfoldAdvice
from infold.serve.keepwarm import KeepWarm
from infold.serve.relay import Refusal, Relay
from infold.serve.upstream import Upstreams
from infold.serve.worker import Worker
from infold.settings import Settings
from infold.store import open_store
from infold.wire import formats
from infold.wire.base import Wire

HOST = "127.0.0.1"
_ERROR_SHAPES = {"anthropic": formats.MESSAGES, "gemini": formats.GEMINI}


@dataclass
class Proxy:
    engine: Engine
    upstreams: Upstreams
    worker: Worker
    url: str = ""
    keep_warm: KeepWarm | None = None

    async def handle(self, request: web.Request) -> web.StreamResponse:
        route = formats.by_path(request.path)
        try:
            destination = self.upstreams.choose(request, route[0].provider if route else upstream.provider_of(request))
        except upstream.NoUpstream as error:
            raise Refusal(502, str(error)) from None
        way = Relay(request, destination, self.engine, self.upstreams, self.worker, self.keep_warm)
        if route and upstream.is_signed(request):
            route = None
            self.engine.faults.warn_once(
                "a request signed with AWS SigV4 passes untouched, since any change would break its signature. "
                "Use a Bedrock API key, or `infold wrap claude --via hook`"
            )
        if request.headers.get("Upgrade", "").lower() == "websocket":
            return await websocket.relay(way, folds=route is not None and route[0] is formats.RESPONSES)
        return await (way.folded(*route) if route and request.method == "POST" else way.untouched())

    async def health(self, request: web.Request) -> web.Response:
        return web.json_response({"status": "ok", "version": __version__, "faults": dict(self.engine.faults.counts)})


@web.middleware
async def _guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        if refusal := guard.refusal(request):
            raise Refusal(*refusal)
        return await handler(request)
    except Refusal as refused:
        return refused.response(_wire_of(request))


def _wire_of(request: web.Request) -> Wire:
    route = formats.by_path(request.path)
    return route[0] if route else _ERROR_SHAPES.get(upstream.provider_of(request) or "", formats.CHAT)


@asynccontextmanager
async def running(
    settings: Settings, observers: Iterable[Observer] = (), routes: Iterable[web.AbstractRouteDef] = ()
) -> AsyncIterator[Proxy]:
    engine = Engine(settings, open_store(settings), observers)
    if settings.mode != "lossless":
        engine.observers.append(UnfoldAdvice(engine.folding))
    if settings.record_dir:
        from infold.measure.recorder import Recorder

        engine.observers.append(Recorder(settings.record_dir))
    proxy = Proxy(engine, Upstreams(settings), Worker())
    proxy.keep_warm = KeepWarm(proxy.worker) if settings.keep_warm else None
    app = web.Application(middlewares=[_guarded], client_max_size=64 << 20)
    app.add_routes([web.get("/healthz", proxy.health), *routes, web.route("*", "/{path:(?s:.*)}", proxy.handle)])
    runner = web.AppRunner(
        app,
        access_log=None,
        auto_decompress=False,
        handler_cancellation=True,  # A client that hangs up cancels its upstream call.
        max_line_size=1 << 16,
        max_field_size=1 << 16,
        read_bufsize=1 << 20,
        shutdown_timeout=5,
    )
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, HOST, settings.port, backlog=1024).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise SettingError(f"--port: cannot listen on {HOST}:{settings.port}: {cause}") from None
        proxy.url = f"http://{HOST}:{runner.addresses[0][1]}"
        # Loading the vocabulary and opening the store now spares the first request.
        proxy.worker.later(engine, lambda: tokens.count(""))
        proxy.worker.later(engine, engine.tidy)
        yield proxy
    finally:
        await runner.cleanup()
        if proxy.keep_warm:
            await proxy.keep_warm.close()
        await proxy.upstreams.close()
        await proxy.worker.close()
        engine.store.close()
