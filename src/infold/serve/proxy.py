"""The proxy server: listens, guards, and hands each request to its relay."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from aiohttp import web

from infold import __version__, tokens
from infold.engine import Engine
from infold.engine.events import Observer
from infold.errors import SettingError
from infold.serve import guard, upstream, websocket
from infold.serve.keepwarm import KeepWarm
from infold.serve.relay import Refusal, Relay
from infold.serve.tenants import Tenants
from infold.serve.upstream import Upstreams
from infold.serve.worker import Worker
from infold.settings import Settings
from infold.wire import formats
from infold.wire.base import Wire

_ERROR_SHAPES = {"anthropic": formats.MESSAGES, "gemini": formats.GEMINI}


@dataclass
class Proxy:
    tenants: Tenants
    upstreams: Upstreams
    worker: Worker
    url: str = ""
    keep_warm: KeepWarm | None = None

    @property
    def engine(self) -> Engine:
        """The one engine of a proxy that has no access tokens. A route uses `engine_for`."""
        return self.tenants.engine(self.tenants.store.tenant)

    def engine_for(self, request: web.Request) -> Engine:
        """The engine of the tenant whose token the guard saw."""
        tenant = guard.tenant_of(request)
        return self.engine if tenant is None else self.tenants.engine(tenant)

    async def handle(self, request: web.Request) -> web.StreamResponse:
        route = formats.by_path(request.path)
        try:
            destination = self.upstreams.choose(request, route[0].provider if route else upstream.provider_of(request))
        except upstream.NoUpstream as error:
            raise Refusal(502, str(error)) from None
        way = Relay(request, destination, self.engine_for(request), self.upstreams, self.worker, self.keep_warm)
        if route and upstream.is_signed(request):
            route = None
            way.engine.faults.warn_once(
                "a request signed with AWS SigV4 passes untouched, since any change would break its signature. "
                "Use a Bedrock API key, or `infold wrap claude --via hook`"
            )
        if request.headers.get("Upgrade", "").lower() == "websocket":
            return await websocket.relay(way, folds=route is not None and route[0] is formats.RESPONSES)
        return await (way.folded(*route) if route and request.method == "POST" else way.untouched())

    async def health(self, request: web.Request) -> web.Response:
        return web.json_response({"status": "ok", "version": __version__, "faults": self.tenants.faults()})


PROXY = web.AppKey("proxy", Proxy)  # For routes given to `running`: request.app[PROXY].


async def _guarded(
    gate: guard.Guard, route: Callable[[web.Request], Awaitable[web.StreamResponse]], request: Any
) -> web.StreamResponse:
    try:
        return await route(gate.admit(request))
    except Refusal as refused:
        response = refused.response(_wire_of(request))
        if refused.status == 401 and guard.is_own(request.path):  # So that a browser asks for the token.
            response.headers["WWW-Authenticate"] = 'Basic realm="infold: the password is your access token"'
        return response


def _wire_of(request: web.Request) -> Wire:
    route = formats.by_path(request.path)
    return route[0] if route else _ERROR_SHAPES.get(upstream.provider_of(request) or "", formats.CHAT)


@asynccontextmanager
async def running(
    settings: Settings, observers: Iterable[Observer] = (), routes: Iterable[web.AbstractRouteDef] = ()
) -> AsyncIterator[Proxy]:
    gate = guard.Guard(settings)
    proxy = Proxy(Tenants(settings, observers), Upstreams(settings), Worker())
    engine = proxy.engine
    proxy.keep_warm = KeepWarm(proxy.worker) if settings.keep_warm else None
    app = web.Application(client_max_size=64 << 20)
    app[PROXY] = proxy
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
    assert runner.server
    # Not a middleware: those run after routing, and the guard takes a token off the path.
    runner.server.request_handler = partial(_guarded, gate, runner.server.request_handler)
    try:
        try:
            await web.TCPSite(runner, settings.host, settings.port, backlog=1024).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise SettingError(f"--port: cannot listen on {settings.host}:{settings.port}: {cause}") from None
        proxy.url = f"http://{settings.host}:{runner.addresses[0][1]}"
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
