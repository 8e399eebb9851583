"""A real proxy process, between a client and an upstream that misbehave."""

import asyncio
import os
import socket
import struct
import sys

import aiohttp
import pytest
from aiohttp import web
from support import drills
from support.dialects import MESSAGES
from support.drills import MB
from support.replicas import listing, replica, until

from infold import settings
from infold.store import open_store

FIRST, REST = (part + b"\n\n" * (at == 0) for at, part in enumerate(MESSAGES.stream().split(b"\n\n", 1)))
STREAM = MESSAGES.request("ok", stream=True)
posix = pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM to catch")


def streaming(provider, then):
    """The provider sends one event, and leaves the rest to `then`."""

    async def answer(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(FIRST)
        await then(request, response)
        return response

    provider.handler = answer


async def reset(request, response=None):
    request.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    request.transport.abort()
    return web.Response()


async def test_an_upstream_that_stalls_resets_or_cuts_harms_only_its_own_request(provider):
    stalled, released, heard = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def stall(request):
        try:
            stalled.set()
            await asyncio.sleep(120)
        finally:
            released.set()

    async def cut(request, response):
        await heard.wait()
        request.transport.close()

    async def reset_midway(request, response):
        await heard.wait()
        await reset(request)

    async with replica(provider, forked=True) as proxy:
        provider.handler = stall
        waiting = asyncio.create_task(proxy.views("ok"))
        await stalled.wait()
        provider.handler = reset
        async with proxy.post(MESSAGES.request(listing(0))) as response:
            assert response.status == 502 and provider.url in (await response.json())["error"]["message"]
        first_try = provider.received[-1].body
        for ending in cut, reset_midway:
            streaming(provider, ending)
            heard.clear()
            async with proxy.post(STREAM) as response:
                assert await response.content.readexactly(len(FIRST)) == FIRST
                heard.set()
                with pytest.raises(aiohttp.ClientPayloadError):
                    await response.read()
        provider.handler = None
        await proxy.views(listing(0))
        assert provider.received[-1].body == first_try and not waiting.done()
        waiting.cancel()
        await released.wait()
        store = open_store(settings.load())
        await until(lambda: len(list(store.rows())) == 5)
        outcomes = [(499, False), (502, False), (200, False), (200, False), (200, True)]
        assert [(row.status, row.finished) for row in store.rows()] == outcomes and not proxy.log


async def test_a_slow_client_holds_back_only_its_own_upstream_and_200_streams_run_at_once(provider):
    written = 0

    async def flood(request, response):
        nonlocal written
        while written < 100:
            await response.write(b": " + b"x" * (MB - 4) + b"\n\n")
            written += 1

    async with replica(provider, forked=True) as proxy:
        _, sender = await asyncio.open_connection(*proxy.url.removeprefix("http://").split(":"))
        sender.write(b"POST /v1/messages HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n\r\n{")
        streaming(provider, flood)
        async with proxy.post(STREAM) as unread:
            await drills.streams(provider, proxy, 200)
            assert written < 60  # No more than sockets hold.
            assert sum([len(chunk) async for chunk in unread.content.iter_any()]) == len(FIRST) + 100 * MB
        sender.close()


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
async def test_bombs_and_oversized_bodies_are_refused_under_a_memory_cap(provider):
    async with replica(provider) as proxy:
        await drills.oversized(provider, proxy, 140)


async def test_a_large_body_of_unstated_length_arrives_whole(rig):
    pieces = [bytes([n]) * MB for n in range(34)]

    async def chunks():
        for piece in pieces:
            yield piece

    async with rig.client.post(rig.proxy.url + MESSAGES.path, data=chunks()) as response:
        assert response.status == 200 and rig.provider.received[0].body == b"".join(pieces)


@posix
async def test_sigterm_lets_streams_finish_and_waits_for_no_idle_connection(provider):
    go_on = asyncio.Event()

    async def finish(request, response):
        await go_on.wait()
        await response.write(REST)

    async def idle(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.receive()
        return socket

    async def is_draining():
        return (await proxy.get("/readyz"))[0] == 503

    async with replica(provider, forked=True, drain_seconds=600) as proxy:
        provider.handler = idle
        async with proxy.client.ws_connect(proxy.url + "/v1/responses"):
            streaming(provider, finish)
            async with proxy.post(STREAM) as response:
                proxy.process.terminate()
                await until(is_draining)
                provider.handler = None
                async with proxy.post(STREAM) as late:
                    assert (late.status, late.headers["Connection"]) == (200, "close")
                go_on.set()
                assert await response.read() == MESSAGES.stream()
            assert await asyncio.wait_for(proxy.process.wait(), 60) == 0
        assert [row.finished for row in open_store(settings.load()).rows()] == [True, True] and not proxy.log


@posix
@pytest.mark.parametrize("seconds", [0.2, 600], ids=["at its deadline", "at a second signal"])
async def test_a_drain_ends_and_the_stream_looks_cut(provider, seconds):
    streaming(provider, lambda *_: asyncio.sleep(120))
    async with replica(provider, forked=True, drain_seconds=seconds) as proxy, proxy.post(STREAM) as response:
        proxy.process.terminate()
        if seconds == 600:
            while (await proxy.health())["status"] != "draining":
                await asyncio.sleep(0.02)
            proxy.process.terminate()
        with pytest.raises(aiohttp.ClientPayloadError):
            await response.read()
        assert await proxy.process.wait() == 0
