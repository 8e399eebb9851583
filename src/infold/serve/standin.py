"""A stand-in for a provider, on loopback, so that the demo and the doctor need no key and no network."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web


@dataclass
class StandIn:
    url: str = ""
    received: list[bytes] = field(default_factory=list)
    key: str | None = None  # Of the latest request.

    async def answer(self, request: web.Request) -> web.Response:
        self.received.append(await request.read())
        self.key = request.headers.get("x-api-key")
        content = [{"type": "text", "text": "Done."}]
        return web.json_response({"type": "message", "role": "assistant", "content": content})


@asynccontextmanager
async def standing_in() -> AsyncIterator[StandIn]:
    stand_in = StandIn()
    app = web.Application(client_max_size=64 << 20)
    app.router.add_post("/{path:.*}", stand_in.answer)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        stand_in.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        yield stand_in
    finally:
        await runner.cleanup()
