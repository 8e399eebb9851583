"""The proxy server: puts its parts together, listens, and ends in good order."""

import asyncio
import errno
import socket
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from infold.engine import Engine
from infold.engine.events import Observer
from infold.errors import SettingError
from infold.runtime.bookkeeper import Bookkeeper
from infold.runtime.worker import Worker
from infold.serve import guard, upstream
from infold.serve.apart import Apart
from infold.serve.compress import LibraryRoutes
from infold.serve.dashboard.door import Door
from infold.serve.forwarding import Forwarder
from infold.serve.keepwarm import KeepWarm
from infold.serve.refusal import Refusal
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
LAST_CALL = 5  # The most seconds that requests get to finish when the proxy is ended without a drain.


@dataclass(frozen=True)
class Proxy:
    """A proxy that is listening."""

    url: str
    tenants: Tenants
    upstreams: Upstreams
    worker: Worker
    keep_warm: KeepWarm
    status: Status
    dashboard: Door
    site: web.BaseSite

    @property
    def engine(self) -> Engine:
        """The one engine of a proxy that has no access tokens."""
        return self.tenants.default_engine()

    async def drain(self, seconds: float) -> None:
        """Returns once no request is being served, or after `seconds`."""
        self.status.draining = True
        began = time.monotonic()
        listening = True
        while self.status.is_busy and time.monotonic() - began < seconds:
            if listening and time.monotonic() - began > _NOTICE:
                listening = False
                await self.site.stop()
            await asyncio.sleep(0.02)


@asynccontextmanager
async def running(
    settings: Settings,
    observers: Iterable[Observer] = (),
    routes: Iterable[web.AbstractRouteDef] = (),
    listener: socket.socket | None = None,
) -> AsyncIterator[Proxy]:
    """`routes` are served beside infold's own, behind the same guard. `listener` takes the place of the port."""
    gate = guard.Guard(settings)
    async with AsyncExitStack() as ending:  # Each part is closed before those that were made before it.
        apart = Apart()
        tenants = Tenants(settings, observers, apart.fold)
        ending.callback(tenants.store.close)
        dashboard = Door(settings)
        ending.push_async_callback(dashboard.close)
        books = Bookkeeper()
        worker = Worker(books, waits_on_network=bool(settings.store))
        ending.push_async_callback(worker.close)
        ending.push_async_callback(asyncio.to_thread, books.close)  # The ledger must not wait for a slow fold.
        status = Status(settings, tenants, books)
        ending.callback(status.catch_up)
        upstreams = Upstreams(settings)
        ending.push_async_callback(upstreams.close)
        keep_warm = KeepWarm(books)
        ending.push_async_callback(keep_warm.close)
        ending.callback(apart.close)

        all_routes = [
            *status.routes(),
            *dashboard.routes(),
            *LibraryRoutes(tenants, worker).routes(),
            web.route("*", "/infold/mcp", partial(_mcp, tenants)),
            *routes,
            web.route("*", "/{path:(?s:.*)}", Forwarder(tenants, upstreams, worker, keep_warm).handle),
        ]
        runner = await _runner(all_routes, gate, status)
        ending.push_async_callback(runner.cleanup)
        ending.callback(asyncio.create_task(status.upkeep()).cancel)

        await status.open()
        host = settings.host.strip("[]")
        site = await (_site_on(runner, listener) if listener else listening_site(runner, host, settings.port))
        url = _url(host, runner.addresses[0][1])
        proxy = Proxy(url, tenants, upstreams, worker, keep_warm, status, dashboard, site)
        worker.warm_up(proxy.engine.folding.warm_up)
        books.later(proxy.engine, proxy.engine.tidy)
        try:
            yield proxy
        finally:
            if not status.draining:
                await proxy.drain(min(LAST_CALL, settings.drain_seconds))


async def listening_site(runner: web.AppRunner, host: str, port: int) -> web.TCPSite:
    """Raises `SettingError`, which names the flag to change."""
    site = web.TCPSite(runner, host, port, backlog=1024)
    try:
        await site.start()
    except (socket.gaierror, UnicodeError):
        flag, cause = _CANNOT_LISTEN[errno.EADDRNOTAVAIL]
    except OSError as error:
        flag, cause = _CANNOT_LISTEN.get(error.errno or errno.EADDRNOTAVAIL, ("--host", str(error)))
    else:
        return site
    raise SettingError(f"{flag}: cannot listen on {host}:{port}: {cause}")


async def _site_on(runner: web.AppRunner, listener: socket.socket) -> web.BaseSite:
    site = web.SockSite(runner, listener, backlog=1024)
    await site.start()
    return site


def _url(host: str, port: int) -> str:
    """Where a client on this machine finds the proxy."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    if ":" in host:
        host = f"[{host}]"
    return f"http://{host}:{port}"


async def _runner(routes: Iterable[web.AbstractRouteDef], gate: guard.Guard, status: Status) -> web.AppRunner:
    app = web.Application(client_max_size=64 << 20)
    app.on_response_prepare.append(partial(_last_on_connection, status))
    app.add_routes(routes)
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
    # This is aiohttp's only place ahead of routing. A middleware runs too late to take a token off the path.
    runner.server.request_handler = partial(_guarded, gate, status, runner.server.request_handler)
    return runner


async def _guarded(gate: guard.Guard, status: Status, route: Handler, request: Any) -> web.StreamResponse:
    try:
        request = gate.admit(request)
        if not _holds_up_a_drain(request):
            return await route(request)
        with status.serving():
            return await route(request)
    except Refusal as refused:
        status.refusals[refused.status] += 1
        response = refused.response(_wire_of(request))
        if refused.status == 401 and guard.is_own(request.path):  # So that a browser asks for the token.
            response.headers["WWW-Authenticate"] = 'Basic realm="infold: the password is your access token"'
        return response


def _holds_up_a_drain(request: web.Request) -> bool:
    """A page may poll for ever, and a Responses WebSocket is at work only while it has a call open."""
    if request.method != "GET":
        return True
    return not guard.is_own(request.path) and not formats.by_path(request.path)


async def _last_on_connection(status: Status, request: web.Request, response: web.StreamResponse) -> None:
    """While draining, or a busy client would never move to another replica."""
    if status.draining and response.status != 101:
        response.force_close()
        response.headers["Connection"] = "close"


def _wire_of(request: web.Request) -> Wire:
    """The API whose error shape the client expects."""
    if route := formats.by_path(request.path):
        return route[0]
    if upstream.is_signed(request):
        return formats.CONVERSE
    return _ERROR_SHAPES.get(upstream.provider_of(request) or "", formats.CHAT)


async def _mcp(tenants: Tenants, request: web.Request) -> web.Response:
    if guard.tenant_of(request) is None:  # Any user of this machine can reach loopback.
        raise Refusal(403, "MCP over HTTP reads stored text, so it needs INFOLD_TOKENS. Or run `infold mcp`")
    module = await asyncio.to_thread(import_module, "infold.serve.mcp_http")  # The SDK is slow to load, and large.
    response: web.Response = await module.answer(request, tenants.engine_for(request))
    return response
