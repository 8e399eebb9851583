"""Drills that the tests run briefly and benchmarks/faults.py runs at length. Each asserts, and returns its figures."""

import asyncio
import random
import zlib
from contextlib import closing, suppress
from functools import partial
from itertools import count

import aiohttp
import zstandard
from aiohttp import web

from infold import markers, settings
from infold.store import open_store
from support import samples
from support.dialects import MESSAGES, Step, results_in
from support.replicas import listing, replica, until

MB = 1 << 20


class Witness:
    """Holds the provider to what it saw first: the view of each result of each conversation."""

    def __init__(self, provider):
        self._provider, self._seen = provider, {}
        self.requests = self.repeats = 0
        self.ids = set()

    def review(self):
        while self._provider.received:
            body = self._provider.received.pop(0).json
            self.requests += 1
            for at, view in enumerate(results_in(MESSAGES, body)):
                key = body["messages"][0]["content"][0]["text"], at
                self.repeats += key in self._seen
                assert self._seen.setdefault(key, view) == view, f"result {at} of {key[0]} changed"
                assert markers.ids_in(view), f"result {at} of {key[0]} went out unfolded"
                self.ids.update(markers.ids_in(view))

    def unfold_all(self, store):
        with closing(open_store(settings.load(store=store))) as opened:
            for id in self.ids:
                assert markers.id_of(opened.original(id) or "") == id, f"the marker {id} does not unfold"


def conversations(name, result, length):
    """Endless requests, each adding a result to the last."""
    for n in count():
        steps = []
        for at in range(length):
            steps.append(result(f"{name} {n} {at}"))
            yield MESSAGES.request(*steps, ask=f"conversation {name} {n}")


async def kills(provider, times, store=None):
    pick, witness = random.Random(0), Witness(provider)
    talks = [conversations(name, partial(samples.rows, 150), 6) for name in "abcd"]  # Small, so that commits are many.
    due = [next(talk) for talk in talks]

    async def load(at):
        with suppress(aiohttp.ClientError):
            for _ in range(1000):  # A request that was cut off is sent again after the restart, as a client would.
                async with proxy.post(due[at]) as response:
                    assert response.status == 200
                    await response.read()
                due[at] = next(talks[at])

    async with replica(provider, store=store) as proxy:
        for n in range(times):
            loads = [asyncio.create_task(load(at)) for at in range(len(talks))]
            await until(lambda: len(provider.received) > len(talks))  # So that some result has been sent twice.
            await asyncio.sleep(pick.uniform(0, 0.4))
            await proxy.kill()
            await asyncio.gather(*loads)
            if n % 10 == 9:  # And once more while it starts, and recovers the store.
                await proxy.spawn()
                await asyncio.sleep(pick.uniform(0.2, 1))
                await proxy.kill()
            await proxy.start()
            witness.review()
            witness.unfold_all(store)  # Before any request can store an original again.
            assert not proxy.log, proxy.log
        assert witness.repeats, "no result was sent twice"
    return {"kills": times, "requests": witness.requests, "repeats": witness.repeats, "markers": len(witness.ids)}


async def races(provider, pair, rounds, store=None):
    """Two replicas take calls in turn, then race on each new result. Their modes differ, so their own views would."""
    witness, talk = Witness(provider), conversations("race", listing, 4)

    async def send(proxy, body):
        async with proxy.post(body) as response:
            assert response.status == 200

    for n in range(rounds):
        await send(pair[n % 2], next(talk))
    for _ in range(rounds):
        body = next(talk)
        await asyncio.gather(*(send(proxy, body) for proxy in pair * 2))
    witness.review()
    witness.unfold_all(store)
    assert [(await proxy.health())["faults"] for proxy in pair] == [{}, {}]
    return {"requests": witness.requests, "repeats": witness.repeats, "markers": len(witness.ids)}


async def streams(provider, proxy, number):
    """No stream ends until all are open, so none can have waited for another."""
    barrier, (first, rest) = asyncio.Barrier(number), MESSAGES.stream().split(b"\n\n", 1)

    async def answer(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(first + b"\n\n")
        await barrier.wait()
        await response.write(rest)
        return response

    async def stream(n):
        async with proxy.post(MESSAGES.request(Step(samples.rows(40, n)), stream=True)) as response:
            return await response.read()

    provider.handler = answer
    assert await asyncio.gather(*map(stream, range(number))) == [MESSAGES.stream()] * number
    provider.handler = None
    return {"streams": number, "rss_mb": proxy.os.memory_info().rss // MB}


def bombs(megabytes):
    import brotli

    squeezers = {"gzip": zlib.compressobj(6, wbits=31), "deflate": zlib.compressobj(6)}
    squeezers["zstd"] = zstandard.ZstdCompressor().compressobj()
    for encoding, squeezer in squeezers.items():
        yield encoding, b"".join(squeezer.compress(b" " * MB) for _ in range(megabytes)) + squeezer.flush()
    squeezer = brotli.Compressor(quality=3)
    yield "br", b"".join(squeezer.process(b" " * MB) for _ in range(megabytes)) + squeezer.finish()


async def oversized(provider, proxy, megabytes):
    """Linux only. The proxy may take 100 MB more than it has, and each body would need more."""
    import resource

    async def chunks():
        for _ in range(megabytes):
            yield b" " * MB

    cases = [(name, "/v1/responses", bomb, {"Content-Encoding": name}) for name, bomb in bombs(megabytes)]
    cases += [("chunked", MESSAGES.path, chunks(), {})]
    cases += [("stated", MESSAGES.path, chunks(), {"Content-Length": str(megabytes * MB)})]
    await asyncio.gather(*(proxy.views(listing(n)) for n in range(8)))  # Every thread has its stack and heap by now.
    most = proxy.os.memory_info().data + 100 * MB
    resource.prlimit(proxy.process.pid, resource.RLIMIT_DATA, (most, resource.RLIM_INFINITY))
    sent, seconds, clock = len(provider.received), {}, asyncio.get_running_loop().time
    for name, path, data, headers in cases:
        began = clock()
        async with proxy.client.post(proxy.url + path, data=data, headers=headers) as response:
            assert response.status == 413 and "infold's limit" in await response.text(), (name, await response.text())
            seconds[name] = round(clock() - began, 3)
            response.close()
    assert len(provider.received) == sent and await proxy.views("still served") == ["still served"]
    return seconds


async def soak(provider, home, requests, store_mb, forked=False):
    """Every request brings a new result, and every tenth an image. Returns the memory after each tenth of them."""
    largest, memory, numbers = 0, [], count()

    def result(n):
        """Mostly a short answer, as in real work."""
        return samples.rows(100, n) if n % 4 == 0 else f"{random.Random(n).randbytes(60).hex()}  build/part-{n}.tar"

    def files():
        return sum(file.stat().st_size for file in home.glob("store.db*"))

    async def talk():
        nonlocal largest
        steps = []
        while (n := next(numbers)) < requests:
            steps = [*steps[: 20 * (len(steps) < 20)], Step(result(n), id=f"call_{n}")]
            body = MESSAGES.request(*steps, stream=n % 2 == 0)
            if n % 10 == 0:
                source = {"type": "base64", "media_type": "image/png", "data": random.Random(n).randbytes(50_000).hex()}
                body["messages"][-1]["content"].append({"type": "image", "source": source})
            async with proxy.post(body) as response:
                assert response.status == 200 and await response.read()
            provider.received.clear()
            largest = max(largest, files())
            if (n + 1) % (requests // 10) == 0:
                memory.append(proxy.os.memory_info().rss // MB)

    async with replica(provider, forked=forked, store_mb=store_mb) as proxy:
        await asyncio.gather(*(talk() for _ in range(4)))
        assert not (await proxy.health())["faults"]
        proxy.process.terminate()
        await proxy.process.wait()
    sizes = {"cap_mb": store_mb, "largest_store_mb": round(largest / 1e6, 2), "final_store_mb": round(files() / 1e6, 2)}
    with closing(open_store(settings.load())) as store, store.database.transaction() as run:
        assert run("SELECT count(*) FROM turns", ())[0][0] < requests, "the cap was never reached"
    return {"requests": requests, "rss_mb": memory} | sizes
