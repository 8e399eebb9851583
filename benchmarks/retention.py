"""What the retention probes find after conversations have been through the real proxy.

    python benchmarks/retention.py FOLDER [--lossless] [--keep DIR]

Each `{"messages": [...]}` file in FOLDER, in Anthropic's form, is sent call by call through `infold proxy --record`
to a loopback stand-in, and the recording is probed. Then the probes are put to the test themselves: lines with known
targets are added to real results, some of them are damaged in the views, and exactly those must be reported lost.
"""

import argparse
import asyncio
import json
import random
import tempfile
from pathlib import Path

import aiohttp
from aiohttp import web

import infold
from infold.measure.probes import probe
from infold.serve.proxy import running
from infold.settings import Settings
from infold.store import open_store


async def record(files, settings, unfold):
    async def answer(request):
        await request.read()
        return web.json_response({"type": "message", "content": [], "usage": {"input_tokens": 1, "output_tokens": 1}})

    app = web.Application(client_max_size=1 << 28)
    app.router.add_post("/v1/messages", answer)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    upstream = f"http://127.0.0.1:{runner.addresses[0][1]}"
    async with running(Settings(port=0, upstream=upstream, **settings)) as proxy, aiohttp.ClientSession() as client:
        for path in files:
            talk = json.loads(path.read_bytes())
            tools = [*(talk.get("tools") or []), *[infold.unfold_tool("anthropic")] * unfold]
            start = json.dumps({"model": "claude-sonnet-4-5", "max_tokens": 9, "tools": tools})[:-1]
            spelled = [json.dumps(message) for message in talk["messages"]]
            for end, message in enumerate(talk["messages"], 1):
                if message["role"] == "user":
                    body = f'{start}, "messages": [{",".join(spelled[:end])}]}}'.encode()
                    async with client.post(f"{proxy.url}/v1/messages", data=body) as response:
                        response.raise_for_status()
    await runner.cleanup()


def damaged(path, rng):
    """One event whose views are whole but for some damage, and the targets that the damage takes."""
    messages = json.loads(path.read_bytes())["messages"]
    views = json.loads(json.dumps(messages))
    results = [[b for m in side for b in m["content"] if isinstance(b, dict)] for side in (messages, views)]
    taken = set()
    for original, view in zip(*results, strict=True):
        if original.get("type") == "tool_result" and isinstance(original.get("content"), str):
            n = rng.randrange(10**8, 10**9)
            added = [f"depth_{n}: {n % 977}", f"/var/spool/job-{n}.dat", f"ERROR shard {n} is unreachable"]
            wrong = [f"depth_{n}: {n % 977 + 1}", f"/var/spool/job-{n}.data", f"shard {n} is reachable"]
            hit = rng.randrange(6)
            taken.update(added[hit : hit + 1])
            original["content"] += "\n" + "\n".join(added)
            view["content"] += "\n" + "\n".join(wrong[at] if at == hit else line for at, line in enumerate(added))
    return {"original_messages": messages, "compressed_messages": views}, taken


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="*.json")
    parser.add_argument("--lossless", action="store_true", help="offer no unfold tool")
    parser.add_argument("--keep", type=Path, help="keep the recording and the store here")
    options = parser.parse_args()
    files = sorted(options.folder.glob(options.only))
    with tempfile.TemporaryDirectory() as scratch:
        home = options.keep or Path(scratch)
        asyncio.run(record(files, {"home": home, "record_dir": home / "recorded"}, not options.lossless))
        report = probe(home / "recorded", open_store(Settings(home=home)).original, trust_store=True, show=["lost"])
        for target in report["targets"][:30]:
            print("lost: {dimension} in {call} ({folder}): {target!r}".format_map(target))
        rng, taken = random.Random(0), set()
        with (home / "damaged.jsonl").open("w") as file:
            for event, lost in (damaged(path, rng) for path in files):
                print(json.dumps(event), file=file)
                taken |= lost
        found = {target["target"] for target in probe(home / "damaged.jsonl", show=["lost"])["targets"]}
    damage = {"done": len(taken), "missed": len(taken - found), "false_alarms": len(found - taken)}
    print(json.dumps({name: report[name] for name in ("events", "results", "dimensions")} | {"damage": damage}))


if __name__ == "__main__":
    main()
