"""The delay that each proxy adds, end to end on loopback."""

import asyncio
import json
import random
import subprocess
import sys
import time
from itertools import pairwise, starmap
from statistics import median, quantiles

import psutil
from proxies import DONE, started

import infold
from infold.measure.replay import steps_of
from infold.measure.replay.client import Client
from infold.measure.replay.script import Script

MODEL = "claude-sonnet-4-5"
SIZES = (32, 64, 128, 256, 512, 1024, 2048)  # KB.


def flags_of(name):
    """infold runs in the mode of `infold wrap`."""
    return ["--mode", "checkpoint"] if name == "infold" else []


def reply_to(step, conversation):
    return [block for message in conversation.messages[step.index : step.index + 1] for block in message["content"]]


def fresh_json(megabytes, seed):
    """A request whose one result no proxy has seen."""
    pick = random.Random(seed)
    rows = [
        {"request": pick.randbytes(8).hex(), "region": pick.choice(["eu", "us", "ap"]), "url": f"/orders/{n}"}
        | {"state": "failed" if pick.random() < 0.002 else "done", "seconds": round(pick.expovariate(5), 3)}
        for n in range(int(megabytes * 9000))
    ]
    return request_with(json.dumps(rows), seed)


def fresh_log(megabytes, seed):
    pick = random.Random(seed)
    line = "2031-01-02T10:{:02}:{:02}Z INFO request completed method=GET path=/orders/{} status=200 trace={} ms={}"
    values = ((n // 6000 % 60, n // 100 % 60, n, pick.randbytes(16).hex(), n % 90) for n in range(megabytes * 7700))
    return request_with("\n".join(starmap(line.format, values)), seed)


def request_with(text, seed):
    question = {"role": "user", "content": "What went wrong?"}
    return request(MODEL, [question, *tool_use(seed, "search_orders", {}, text)])


def tool_use(number, tool, arguments, output):
    """A call and its result, as two messages."""
    call = {"type": "tool_use", "id": f"call_{number}", "name": tool, "input": arguments}
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": output}
    return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]


def request(model, messages):
    return json.dumps({"model": model, "max_tokens": 1, "tools": [infold.unfold_tool()], "messages": messages}).encode()


async def timed(proxy, body, reply=DONE):
    began = time.perf_counter()
    await proxy.send(body, reply=reply)
    return (time.perf_counter() - began) * 1000


async def throughput(proxy, body, clients=16, seconds=4):
    async def client(number):
        own, done = body.replace(b'"text":"speed', b'"text":"client %d' % number), 0
        while time.perf_counter() - began < seconds:
            await proxy.send(own)
            done += 1
        return done

    began = time.perf_counter()
    return sum(await asyncio.gather(*map(client, range(clients)))) / (time.perf_counter() - began)


async def longest_stall(proxy, body):
    """The time that a request takes, and the longest silence meanwhile on a stream that ticks every 5 ms."""
    times = []

    async def listen(stream):
        async for _ in stream.content.iter_any():
            times.append(time.perf_counter())

    async with proxy.client.get(proxy.url + "/ticks") as stream:
        listener = asyncio.create_task(listen(stream))
        await asyncio.sleep(0.05)
        turn = await timed(proxy, body)
        listener.cancel()
    silences = (after - before for before, after in pairwise([*times, time.perf_counter()]))
    return turn, max(silences) * 1000


async def measure(name, conversation, headroom):
    script = Script(conversation)
    client = Client(script, "speed", MODEL, can_unfold=name == "infold")
    bodies = [client.request() for _ in steps_of(script, client)]
    async with started(name, headroom, flags_of(name)) as proxy:
        turns = []
        for step, body in zip(script.steps, bodies, strict=True):
            await asyncio.sleep(0.01)  # No model answers sooner.
            turns.append(await timed(proxy, body, reply_to(step, conversation)))
        figures = {
            "Median turn, ms": median(turns),
            "95th percentile turn, ms": quantiles(turns, n=20)[-1],
            "A fresh 1 MB JSON result, ms": median([await timed(proxy, fresh_json(1, seed)) for seed in range(5)]),
            "Requests a second, 16 clients": await throughput(proxy, bodies[min(10, len(bodies) - 1)]),
            "Time until it listens, s": proxy.start_s,
        }
        process = psutil.Process(proxy.pid)
        figures["Memory after the run, MB"] = sum(p.memory_info().rss for p in [process, *process.children(True)]) / 1e6
        if name != "headroom":  # It does not relay unknown paths to this upstream.
            for kind, body in ("JSON", fresh_json(10, 99)), ("log", fresh_log(10, 99)):
                _, stall = await longest_stall(proxy, body)
                figures[f"Longest stall of another stream, 10 MB of {kind}, ms"] = stall
                assert name == "relay" or len(proxy.received) < 1e6, f"the {kind} result was not folded"
    sized = list(zip(bodies, turns, strict=True))
    bands = {high: [ms for body, ms in sized if low < len(body) / 1000 <= high] for low, high in pairwise((0, *SIZES))}
    return figures, {size: median(times) for size, times in bands.items() if len(times) > 2}


def help_seconds():
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "infold", "--help"], capture_output=True, check=True)
    return time.perf_counter() - began
