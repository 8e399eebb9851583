"""The dashboard with no proxy: on loopback only, behind the same guard."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from aiohttp import web
from aiohttp.typedefs import Handler

from infold.serve.dashboard.door import PATH, Door
from infold.serve.guard import Guard
from infold.serve.proxy import listening_site
from infold.serve.refusal import Refusal
from infold.settings import Settings


@asynccontextmanager
async def serving(settings: Settings, port: int = 0) -> AsyncIterator[tuple[Door, str]]:
    """Yields the door and the server's address. Whoever can open the store needs no access token."""
    settings = replace(settings, host="127.0.0.1", tokens=())
    door, gate = Door(settings), Guard(settings)

    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(gate.admit(request))
        except Refusal as refused:
            return web.Response(status=refused.status, text=refused.message)

    async def root(request: web.Request) -> web.Response:
        return web.Response(status=303, headers={"Location": f"{PATH}/"})

    app = web.Application(middlewares=[guarded])
    app.add_routes([*door.routes(), web.get("/", root)])
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await listening_site(runner, settings.host, port)
        yield door, f"http://{settings.host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
        await door.close()
