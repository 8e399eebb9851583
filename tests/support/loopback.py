"""A stand-in provider, and the real proxy in front of it, both on loopback."""

import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

import aiohttp
from aiohttp import web

from infold import settings
from infold.serve.proxy import running
from support import commands
from support.dialects import dialect_of, results_in


@dataclass
class Received:
    method: str
    target: str
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Provider:
    """Answers each API in its own shape. Set `handler` to answer otherwise."""

    def __init__(self):
        self.url, self.received, self.handler = "", [], None

    async def handle(self, request):
        body = await request.content.read() if request.body_exists else b""
        self.received.append(Received(request.method, request.raw_path, request.headers, body))
        if self.handler:
            return await self.handler(request)
        if not (dialect := dialect_of(request.path)):
            return web.json_response({"input_tokens": 1})
        if re.search(rb'"stream": ?true', body) or "stream" in request.path:
            return web.Response(body=dialect.stream(), content_type="text/event-stream")
        return web.json_response(dialect.reply())


@asynccontextmanager
async def providing(ssl_context=None):
    provider = Provider()
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", provider.handle)
    runner = web.AppRunner(app, auto_decompress=False, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=ssl_context).start()
    provider.url = f"{'https' if ssl_context else 'http'}://127.0.0.1:{runner.addresses[0][1]}"
    try:
        yield provider
    finally:
        await runner.cleanup()


@dataclass
class Rig:
    provider: Provider
    proxy: object
    client: aiohttp.ClientSession

    async def post(self, path, body, **more):
        """Returns the response, read to its end, once the ledger has its row."""
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        async with self.client.post(self.proxy.url + path, data=data, **more) as response:
            response.data = await response.read()
        await self.proxy.worker.books.settled()
        return response

    async def views(self, dialect, body):
        """What the provider was sent for each result."""
        response = await self.post(dialect.path, body)
        assert response.status == 200, response.data
        return results_in(dialect, self.provider.received[-1].body)

    async def rows(self):
        await self.proxy.worker.books.settled()
        return list(self.proxy.engine.store.rows())


@asynccontextmanager
async def proxying(provider, observers=(), **flags):
    chosen = settings.load(**{"port": 0, "upstream": provider.url} | flags)
    async with running(chosen, observers) as proxy, aiohttp.ClientSession() as client:
        yield Rig(provider, proxy, client)


@contextmanager
def proxy_process(upstream, *flags, env=None):
    """`infold proxy` as a user starts it. Yields the process, with its `url`."""
    command = [sys.executable, "-m", "infold", "proxy", "--port", "0", "--upstream", upstream, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | (env or {})) as process:
        try:
            process.url = re.search(r"http://\S+", process.stdout.readline())[0]
            yield process
        finally:
            process.kill()


def infold(*arguments, stdin=b"", env=None):
    """Runs the CLI to its end."""
    return commands.run(arguments, stdin, os.environ | (env or {}))
