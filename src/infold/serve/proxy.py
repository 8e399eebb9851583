"""The proxy server: listens, guards, and hands each request to its relay."""

import asyncio
import errno
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

from aiohttp import web

from infold.engine import Engine
from infold.engine.events import Observer
from infold.errors import SettingError
from infold.runtime.worker import Worker
from infold.serve import compress, guard, upstream, websocket
from infold.serve.dashboard.door import Door
from infold.serve.keepwarm import KeepWarm
from infold.serve.relay import Refusal, Relay
from infold.serve.status import Status
from infold.serve.tenants import Tenants
from infold.serve.upstream import Upstreams
from infold.settings import Settings
from infold.wire import formats
from infold.wire.base import Wire

_ERROR_SHAPES = {"anthropic": formats.MESSAGES, "gemini": formats.GEMINI}
# In our own words: os.strerror does not know the numbers of Windows sockets, and asyncio's text repeats the address.
_CANNOT_LISTEN = {
    errno.EADDRINUSE: ("--port", "it is already in use"),
    errno.EACCES: ("--port", "permission denied"),
    errno.EADDRNOTAVAIL: ("--host", "this machine has no such address"),
}
_NOTICE = 5  # Seconds for which a draining proxy still takes connections, while load balancers notice /readyz.
_LAST_CALL = 5  # Seconds that requests get to finish when the proxy ends without draining.


@dataclass
class Proxy:
    tenants: Tenants
    upstreams: Upstreams
    worker: Worker
    status: Status
    dashboard: Door
    url: str = ""
    site: web.TCPSite | None = None
    active: int = 0  # Requests that a drain waits for.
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
        if guard.is_own(request.path):
            raise Refusal(404, "infold has no such route")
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

    async def mcp(self, request: web.Request) -> web.Response:
        if guard.tenant_of(request) is None:  # Any user of this machine can reach loopback.
            raise Refusal(403, "MCP over HTTP reads stored text, so it needs INFOLD_TOKENS. Or run `infold mcp`")
        module = await asyncio.to_thread(import_module, "infold.serve.mcp_http")  # The SDK is slow to load, and large.
        response: web.Response = await module.answer(request, self.engine_for(request))
        return response

    async def drain(self, seconds: float) -> None:
        """Returns once no request is being served, or after `seconds`."""
        self.status.draining, began = True, time.monotonic()
        while (self.active or self.worker.books.unanswered) and (waited := time.monotonic() - began) < seconds:
            if self.site and waited > _NOTICE:
                site, self.site = self.site, None
                await site.stop()
            await asyncio.sleep(0.02)


PROXY = web.AppKey("proxy", Proxy)  # For routes given to `running`: request.app[PROXY].


async def _guarded(
    proxy: Proxy, gate: guard.Guard, route: Callable[[web.Request], Awaitable[web.StreamResponse]], request: Any
) -> web.StreamResponse:
    awaited = False
    try:
        request = gate.admit(request)
        # A page may poll for ever, and a Responses WebSocket is at work only while it has a call open.
        awaited = request.method != "GET" or not (guard.is_own(request.path) or formats.by_path(request.path))
        proxy.active += awaited
        return await route(request)
    except Refusal as refused:
        proxy.status.refusals[refused.status] += 1
        response = refused.response(_wire_of(request))
        if refused.status == 401 and guard.is_own(request.path):  # So that a browser asks for the token.
            response.headers["WWW-Authenticate"] = 'Basic realm="infold: the password is your access token"'
        return response
    finally:
        proxy.active -= awaited


async def _last_on_connection(request: web.Request, response: web.StreamResponse) -> None:
    """While draining, or a busy client would never move to another replica."""
    if request.app[PROXY].status.draining and response.status != 101:
        response.force_close()
        response.headers["Connection"] = "close"


def _wire_of(request: web.Request) -> Wire:
    route = formats.by_path(request.path)
    return route[0] if route else _ERROR_SHAPES.get(upstream.provider_of(request) or "", formats.CHAT)


@asynccontextmanager
async def running(
    settings: Settings, observers: Iterable[Observer] = (), routes: Iterable[web.AbstractRouteDef] = ()
) -> AsyncIterator[Proxy]:
    gate, tenants, worker = guard.Guard(settings), Tenants(settings, observers), Worker(bool(settings.store))
    proxy = Proxy(tenants, Upstreams(settings), worker, Status(settings, tenants, worker.books), Door(settings))
    proxy.keep_warm = KeepWarm(worker.books) if settings.keep_warm else None
    runner = await _runner(proxy, gate, routes)
    upkeep = asyncio.create_task(proxy.status.upkeep())
    try:
        await proxy.status.open()
        await _listen(proxy, runner, settings)
        worker.warm_up(proxy.engine.folding.warm_up)
        worker.books.later(proxy.engine, proxy.engine.tidy)
        yield proxy
    finally:
        await proxy.drain(0 if proxy.status.draining else _LAST_CALL)
        upkeep.cancel()
        await runner.cleanup()
        if proxy.keep_warm:
            await proxy.keep_warm.close()
        await proxy.upstreams.close()
        proxy.status.catch_up()
        await worker.close()
        await proxy.dashboard.close()
        tenants.store.close()


async def _runner(proxy: Proxy, gate: guard.Guard, routes: Iterable[web.AbstractRouteDef]) -> web.AppRunner:
    app = web.Application(client_max_size=64 << 20)
    app[PROXY] = proxy
    app.on_response_prepare.append(_last_on_connection)
    app.add_routes([*proxy.status.routes(), *proxy.dashboard.routes(), web.route("*", "/infold/mcp", proxy.mcp)])
    app.add_routes([*compress.routes(proxy), *routes, web.route("*", "/{path:(?s:.*)}", proxy.handle)])
    runner = web.AppRunner(
        app,
        access_log=None,
        auto_decompress=False,
        handler_cancellation=True,  # A client that hangs up cancels its upstream call.
        max_line_size=1 << 16,
        max_field_size=1 << 16,
        read_bufsize=1 << 20,
        shutdown_timeout=0.1,  # `drain` has done the waiting.
    )
    await runner.setup()
    assert runner.server
    # Not a middleware: those run after routing, and the guard takes a token off the path.
    runner.server.request_handler = partial(_guarded, proxy, gate, runner.server.request_handler)
    return runner


async def listening_site(runner: web.AppRunner, host: str, port: int) -> web.TCPSite:
    """Raises `SettingError`, which names the flag to change."""
    site = web.TCPSite(runner, host, port, backlog=1024)
    try:
        await site.start()
    except (OSError, UnicodeError) as error:
        number = None if isinstance(error, socket.gaierror | UnicodeError) else error.errno
        flag, cause = _CANNOT_LISTEN.get(number or errno.EADDRNOTAVAIL, ("--host", str(error)))
        raise SettingError(f"{flag}: cannot listen on {host}:{port}: {cause}") from None
    return site


async def _listen(proxy: Proxy, runner: web.AppRunner, settings: Settings) -> None:
    host = settings.host.strip("[]")
    proxy.site = await listening_site(runner, host, settings.port)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    proxy.url = f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
