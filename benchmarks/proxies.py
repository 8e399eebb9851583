"""Starts the proxies that are compared, as separate processes in front of a loopback provider.

Run by itself, `python benchmarks/proxies.py PORT UPSTREAM` is a relay that does nothing: the floor for a Python proxy.
"""

import asyncio
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from aiohttp import web

HEADERS = {"content-type": "application/json", "x-api-key": "dummy", "anthropic-version": "2023-06-01"}
REPLY = {
    "id": "msg",
    "type": "message",
    "role": "assistant",
    "model": "m",
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 1, "output_tokens": 1},
}
DONE = ({"type": "text", "text": "Done."},)
_OFFLINE = dict.fromkeys(["HF_HUB_OFFLINE", "DO_NOT_TRACK", "HEADROOM_OFFLINE", "HEADROOM_BINARIES_OFFLINE"], "1")
_OFFLINE |= dict.fromkeys(["HEADROOM_BEACON", "HEADROOM_TELEMETRY", "HEADROOM_UPDATE_CHECK"], "off")


@dataclass
class Running:
    client: aiohttp.ClientSession
    url: str = ""
    pid: int = 0
    start_s: float = 0
    received: bytes = b""  # The last body that reached the provider.
    reply: tuple = DONE
    model: Callable[[bytes], dict] | None = None  # Gives the fields of each answer, in place of `reply`.

    async def send(self, body, reply=DONE):
        """In a conversation, `reply` must be the recorded one: Headroom compresses nothing after any other."""
        self.reply = reply
        async with self.client.post(f"{self.url}/v1/messages", data=body, headers=HEADERS) as response:
            await response.read()
            response.raise_for_status()
        return self.received

    async def answer(self, request):
        if request.path == "/ticks":
            return await _ticks(request)
        self.received = await request.read()
        fields = self.model(self.received) if self.model else {"content": self.reply}
        return web.json_response(REPLY | fields)


async def _ticks(request):
    response = web.StreamResponse()
    await response.prepare(request)
    while True:
        await response.write(b"tick\n")
        await asyncio.sleep(0.005)


def _command(name, port, upstream, program):
    if name == "relay":
        return [sys.executable, __file__, port, upstream], {}
    if name == "infold":
        return [sys.executable, "-m", "infold", "proxy", "--port", port, "--upstream", upstream], {}
    program = Path(program).absolute()
    address = ["--host", "127.0.0.1", "--port", port]
    if name == "cliff":
        return [program, "serve", *address, "--anthropic-upstream", upstream, "--openai-upstream", upstream], {}
    flags = [f"--no-{part}" for part in ("telemetry", "subscription-tracking", "rate-limit", "cache")]
    flags += [f"--{api}-api-url={upstream}" for api in "anthropic openai gemini cloudcode vertex bedrock".split()]  # noqa: SIM905
    # Offline, it compresses only if it finds a vocabulary. The LiteLLM that it installs has one.
    vocabulary = next(program.parents[1].glob("**/litellm_core_utils/tokenizers"), "")
    env = _OFFLINE | {"TIKTOKEN_CACHE_DIR": str(vocabulary), "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    return [program, "proxy", *address, *flags], env


@asynccontextmanager
async def started(name, program=None, flags=(), reuses_connections=True):
    """`name` is "relay", "infold", "headroom" or "cliff". `program` is the path of a peer."""
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=not reuses_connections)) as client:
        running = Running(client)
        runner = await _serve(running.answer, 0)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        argv, env = _command(name, str(port), f"http://127.0.0.1:{runner.addresses[0][1]}", program)
        with tempfile.TemporaryDirectory() as home:
            env |= {"HOME": home, "INFOLD_HOME": home, "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
            began, quiet = time.perf_counter(), subprocess.DEVNULL
            with subprocess.Popen([*argv, *flags], env=env, cwd=home, stdout=quiet, stderr=quiet) as process:
                try:
                    await _listening(process, port)
                    running.url, running.pid = f"http://127.0.0.1:{port}", process.pid
                    running.start_s = time.perf_counter() - began
                    yield running
                finally:
                    process.kill()
                    await runner.cleanup()


async def _listening(process, port):
    while process.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        await asyncio.sleep(0.01)
    raise SystemExit(f"{process.args[0]} ended before it listened")


async def _serve(handler, port):
    app = web.Application(client_max_size=1 << 28)
    app.router.add_route("*", "/{path:.*}", handler)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    return runner


async def _relay(port, upstream):
    async def forward(request):
        async with client.request(request.method, upstream + request.path_qs, data=await request.read()) as answer:
            response = web.StreamResponse(status=answer.status)
            await response.prepare(request)
            async for chunk in answer.content.iter_any():
                await response.write(chunk)
        return response

    async with aiohttp.ClientSession() as client:
        await _serve(forward, port)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_relay(int(sys.argv[1]), sys.argv[2]))
