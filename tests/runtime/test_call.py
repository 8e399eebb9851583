"""The one life cycle, through each HTTP library that runs it: second tries, and responses that are watched."""

import asyncio
import gzip
import json
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

import httpx2
import pytest
from aiohttp import web
from support.dialects import MESSAGES

import infold
from infold.engine import Engine
from infold.integrations import host, sessions
from infold.runtime import watching
from infold.wire import formats


@dataclass
class Got:
    status: int
    headers: object
    read: object  # Gives the next piece of the body.

    async def rest(self):
        pieces = []
        while piece := await self.read():
            pieces.append(piece)
        return b"".join(pieces)


@pytest.fixture(params=["proxy", "aiohttp", "httpx", "blocking httpx"])
def way(request):
    return request.param


@pytest.fixture
def post(way, rig):
    url = (rig.proxy.url if way == "proxy" else rig.provider.url) + MESSAGES.path

    @asynccontextmanager
    async def through_aiohttp(body):
        middlewares = [partial(sessions.middleware, flags={})] if way == "aiohttp" else []
        async with rig.client.post(url, json=body, middlewares=middlewares) as response:
            yield Got(response.status, response.headers, response.content.readany)

    @asynccontextmanager
    async def through_httpx(body):
        client = httpx2.AsyncClient(transport=infold.transport(httpx2.AsyncHTTPTransport()), timeout=60)
        async with client, client.stream("POST", url, json=body) as response:
            pieces = response.aiter_bytes()
            yield Got(response.status_code, response.headers, lambda: anext(pieces, b""))

    @asynccontextmanager
    async def through_blocking_httpx(body):
        with httpx2.Client(transport=infold.transport(httpx2.HTTPTransport()), timeout=60) as client:
            response = await asyncio.to_thread(client.send, client.build_request("POST", url, json=body), stream=True)
            pieces = response.iter_bytes()
            yield Got(response.status_code, response.headers, lambda: asyncio.to_thread(next, pieces, b""))
            response.close()

    return {"httpx": through_httpx, "blocking httpx": through_blocking_httpx}.get(way, through_aiohttp)


@pytest.fixture
def statuses(rig):
    async def in_the_ledger():
        await host.books().settled()
        return [row.status for row in await rig.rows()]

    return in_the_ledger


def answers(provider, *script):
    """Each entry is a response, or a handler."""

    async def handler(request):
        step = script[len(provider.received) - 1]
        return await step(request) if callable(step) else step

    provider.handler = handler


def asking(engine, words):
    return engine.prepare(formats.MESSAGES, json.dumps(MESSAGES.request(ask=words)).encode())


def asked(provider):
    return [got.json["messages"][0]["content"][0]["text"] for got in provider.received]


async def hang_up(request):
    request.transport.close()
    return web.Response()


@pytest.mark.parametrize("second", [200, 400])
async def test_a_refused_request_is_replaced_once(post, provider, statuses, monkeypatch, second):
    heard = []

    def second_try(engine, exchange, answer):
        heard.append(answer.status)
        return asking(engine, "again")

    monkeypatch.setattr(Engine, "second_try", second_try)
    answers(provider, web.Response(status=400, text="first"), web.Response(status=second, text="second"))
    async with post(MESSAGES.request(ask="once")) as got:
        assert (got.status, await got.rest()) == (second, b"second")
    assert (asked(provider), heard, await statuses()) == (["once", "again"], [400], [400, second])


@pytest.mark.parametrize(("status", "fails"), [(429, False), (400, True), (529, True)])
async def test_an_error_with_no_second_try_is_the_providers_own(post, provider, statuses, monkeypatch, status, fails):
    monkeypatch.setattr(Engine, "second_try", lambda *_: 1 / 0 if fails else None)
    headers = {"Retry-After": "7", "Content-Encoding": "gzip"}
    answers(provider, web.Response(status=status, body=gzip.compress(b"no"), headers=headers))
    async with post(MESSAGES.request()) as got:
        assert (got.status, got.headers["Retry-After"], await got.rest()) == (status, "7", b"no")
    assert await statuses() == [status]


class UntilDone:
    """Holds back everything from a "?" on, and goes on with another call if there was one."""

    def __init__(self, engine, exchange):
        self.engine, self.held = engine, b""

    has_unsaved = False

    def feed(self, piece):
        if self.held:
            self.held += piece
            return b""
        passed, mark, rest = piece.partition(b"?")
        self.held = mark + rest
        return passed

    def next_call(self):
        held, self.held = self.held, b""
        return asking(self.engine, held.decode()) if held else None

    def finish(self):
        return b"."

    def fail(self, status, body):
        return b" failed: %d %b" % (status, body)


@pytest.fixture
def watched(monkeypatch):
    monkeypatch.setattr(watching, "WATCHES", (UntilDone,))


async def test_a_watched_stream_flows_is_held_in_part_and_goes_on_in_another_call(post, provider, statuses, watched):
    seen = asyncio.Event()

    async def slowly(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b"one ")
        await seen.wait()
        await response.write(b"?more")
        return response

    zipped = web.Response(body=gzip.compress(b"three"), headers={"Content-Encoding": "gzip"})
    answers(provider, slowly, web.Response(text="two ?last"), zipped)
    async with post(MESSAGES.request(ask="go")) as got:
        assert await got.read() == b"one "
        seen.set()
        assert await got.rest() == b"two three."
    assert asked(provider) == ["go", "?more", "?last"] and await statuses() == [200] * 3
    assert {got.headers["Accept-Encoding"] for got in provider.received} == {"identity"}


async def test_the_head_waits_for_the_first_piece_so_an_early_error_is_the_providers(post, provider, statuses, watched):
    answers(provider, web.Response(text="?more"), web.Response(status=529, text="busy?"))
    async with post(MESSAGES.request()) as got:
        assert (got.status, await got.rest()) == (529, b"busy?")
    assert await statuses() == [200, 529]


@pytest.mark.parametrize("reached", [True, False])
async def test_a_later_failure_is_the_watchers_to_tell(post, provider, statuses, watched, reached):
    answers(provider, web.Response(text="one?more"), web.Response(status=529, text="busy") if reached else hang_up)
    async with post(MESSAGES.request()) as got:
        assert await got.rest() == (b"one failed: 529 busy" if reached else b"one failed: 502 ")
    assert await statuses() == [200, 529 if reached else 502]


def test_the_public_transport_names_a_mistake_and_wraps_once():
    with pytest.raises(TypeError, match="not Client"):
        infold.transport(httpx2.Client())
    once = infold.transport(httpx2.HTTPTransport())
    assert infold.transport(once) is once and infold.attach(httpx2.Client(transport=once))._transport is once
