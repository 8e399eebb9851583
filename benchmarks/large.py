"""The delay where requests are largest: a long conversation, many screenshots, and the making of a checkpoint."""

import asyncio
import base64
import io
import random
import sysconfig
from pathlib import Path
from statistics import median

from PIL import Image
from proxies import DONE, started
from speed import flags_of, longest_stall, reply_to, request, timed, tool_use

from infold.measure.replay import steps_of
from infold.measure.replay.client import Client
from infold.measure.replay.script import Script

MODEL = "claude-opus-5-6"  # Its window holds all of these.
_SCREENSHOTS = 100
_CHECKPOINT_TOKENS = 400_000
_CHARACTERS_PER_TOKEN = 4


async def measure(name, conversation):
    figures = {
        "Median turn of the longest conversation, ms": await longest(name, conversation),
        f"A turn with {_SCREENSHOTS} screenshots, ms": await screenshots(name),
    }
    if name == "infold":
        turn, stall = await checkpoint()
        figures[f"The turn that makes a checkpoint of {_CHECKPOINT_TOKENS:,} tokens, ms"] = turn
        figures["Longest stall of another stream meanwhile, ms"] = stall
    return figures


async def longest(name, conversation):
    script = Script(conversation)
    client = Client(script, "speed", MODEL, can_unfold=True)
    turns = []
    async with started(name, flags=flags_of(name)) as proxy:
        for step, _ in zip(script.steps, steps_of(script, client), strict=True):
            proxy.model = answering(reply_to(step, conversation))
            turns.append(await timed_after_a_pause(proxy, client.request()))
    return median(turns)


async def screenshots(name):
    """The median of the last ten turns."""
    messages = [{"role": "user", "content": "Book the cheapest flight."}]
    turns = []
    async with started(name, flags=flags_of(name)) as proxy:
        for number in range(_SCREENSHOTS):
            messages += tool_use(number, "screenshot", {}, [screenshot(number)])
            if number >= _SCREENSHOTS - 11:  # The first of these has to read all the others, so it is not counted.
                turns.append(await timed_after_a_pause(proxy, request(MODEL, messages)))
    return median(turns[1:])


async def checkpoint():
    """The agent reads Python's own library until it passes its budget."""
    messages = [{"role": "user", "content": "Review this library."}]
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    flags = [*flags_of("infold"), "--context-budget", str(_CHECKPOINT_TOKENS)]
    async with started("infold", flags=flags) as proxy:
        proxy.model = answering(DONE)
        for number, path in enumerate(sources):
            messages += tool_use(number, "Read", {"file_path": path.name}, path.read_text(encoding="utf-8"))
            body = request(MODEL, messages)
            turn, stall = await longest_stall(proxy, body)
            if len(proxy.received) < len(body) / 3:
                return turn, stall
    raise SystemExit("no checkpoint was made")


async def timed_after_a_pause(proxy, body):
    await asyncio.sleep(0.03)  # No model answers sooner.
    return await timed(proxy, body)


def answering(content):
    """A model that reports the size of what it was sent, since checkpoints go by that."""

    def answer(body):
        return {"content": content, "usage": {"input_tokens": len(body) // _CHARACTERS_PER_TOKEN, "output_tokens": 1}}

    return answer


def screenshot(seed):
    """About 150 KB, as a page of text would be."""
    picture = Image.new("L", (1280, 720), "white")
    picture.paste(Image.frombytes("L", (500, 300), random.Random(seed).randbytes(500 * 300)))
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=1)
    source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(file.getvalue()).decode()}
    return {"type": "image", "source": source}
