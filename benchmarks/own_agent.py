"""The bill of an agent with 100 tools, screenshots and a repeated document, with only its base URL changed.

The agent and its model are scripted, and run through the real proxy against the modelled prompt cache. Every search
for a tool, every definition that a search loads, and every unfold is billed. Usage: python benchmarks/own_agent.py
"""

import asyncio
import base64
import io
import json
import random
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from aiohttp import ClientSession, web
from PIL import Image
from support import samples
from support.loopback import providing, proxying

from infold import markers, tokens
from infold.measure.replay.cache import Prompt, PromptCache
from infold.policy import ledger, models
from infold.wire.reader import Reader

TURNS, CALLS_IN_A_TURN = 5, 8
TOOLS, TOOLS_USED = 100, 10
UNFOLD_EVERY = 8  # The model unfolds so often, if its last result omits anything.
OUTPUT, SEARCH_OUTPUT = 150, 40  # Tokens.
SECONDS_FOR_A_CALL = 10
BREAKPOINT = {"cache_control": {"type": "ephemeral"}}


def definition(n):
    pick = random.Random(n)
    words = ["order", "account", "invoice", "returns", "filter", "page", "customer", "status", "region", "amount"]
    properties = {
        f"{pick.choice(words)}_{at}": {"type": "string", "description": " ".join(pick.choices(words, k=30))}
        for at in range(7)
    }
    description = " ".join(pick.choices(words, k=80))
    return {
        "name": f"tool_{n}",
        "description": description,
        "input_schema": {"type": "object", "properties": properties},
    }


def screenshot(n):
    saved = io.BytesIO()
    Image.new("RGB", (1920, 1080), (n, 0, 0)).save(saved, "PNG")
    data = base64.b64encode(saved.getvalue()).decode()
    return [{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}]


def result(step):
    """Three in eight are screenshots, two are API data, and the rest are short."""
    if step % 8 in (0, 3, 6):
        return screenshot(step)
    return samples.rows(150, step) if step % 8 in (1, 4) else "ok"


class Provider:
    def __init__(self, model):
        self.weights, self.cache = models.of(model).weights, PromptCache()
        self.cost = self.calls = self.steps = self.searches = self.unfolds = 0
        self.reader, self.has_unfolded = Reader(), False

    def answer(self, body):
        self.calls += 1
        request = json.loads(body)
        content = self._reply(request)
        prompt = Prompt.of(body, self.reader, {})
        prompt = Prompt.of(body, self.reader, self._loaded_definitions(prompt))
        usage = replace(self.cache.charge(prompt, self.calls * SECONDS_FOR_A_CALL), output=OUTPUT)
        self.cost += ledger.cost(usage, self.weights)
        if any(block["type"] == "server_tool_use" for block in content):
            # The provider reads the prompt again after a search, with the definition that it found.
            found = tokens.count(json.dumps(definition(0)))
            self.cost += prompt.tokens * self.weights.read + found + SEARCH_OUTPUT * self.weights.output
        counts = {"input_tokens": usage.input, "cache_read_input_tokens": usage.read, "output_tokens": OUTPUT}
        counts["cache_creation_input_tokens"] = usage.write + usage.write_long
        stop = "tool_use" if content[-1]["type"] == "tool_use" else "end_turn"
        return {"type": "message", "id": f"msg_{self.calls}", "content": content, "stop_reason": stop, "usage": counts}

    def _loaded_definitions(self, prompt):
        size = tokens.count(json.dumps(definition(0)))
        return {block.digest: size for block in prompt.blocks if "tool_search_tool_result" in block.text[:200]}

    def _reply(self, request):
        blocks = [{"type": "thinking", "thinking": "", "signature": f"signature_{self.calls}"}]
        ids = markers.ids_in(json.dumps(request["messages"][-1]))
        if ids and self.steps % UNFOLD_EVERY == 2 and not self.has_unfolded:
            self.unfolds, self.has_unfolded = self.unfolds + 1, True
            arguments = {"id": ids[-1], "lines": "1-300"}
            return [*blocks, {"type": "tool_use", "id": f"toolu_{self.calls}", "name": "unfold", "input": arguments}]
        self.steps, self.has_unfolded = self.steps + 1, False
        if self.steps % (CALLS_IN_A_TURN + 1) == 0:
            return [*blocks, {"type": "text", "text": "That is done."}]
        name = f"tool_{self.steps % TOOLS_USED}"
        call = {"type": "tool_use", "id": f"toolu_{self.calls}", "name": name, "input": {"step": self.steps}}
        return [*blocks, *self._search(request, name), call]

    def _search(self, request, name):
        reference = {"type": "tool_reference", "tool_name": name}
        is_deferred = next(tool for tool in request["tools"] if tool["name"] == name).get("defer_loading")
        if not is_deferred or json.dumps(reference) in json.dumps(request["messages"]):
            return []
        self.searches += 1
        id = f"srvtoolu_{self.calls}"
        return [
            {"type": "server_tool_use", "id": id, "name": "tool_search_tool_bm25", "input": {"query": name}},
            {"type": "tool_search_tool_result", "tool_use_id": id, "content": {"tool_references": [reference]}},
        ]


async def run_agent(url, model):
    """It sets its own cache breakpoints, so the bill that it is compared with is a cached one."""
    document = {"type": "text", "text": samples.source(100)}
    request = {"model": model, "max_tokens": 999, "tools": list(map(definition, range(TOOLS)))}
    request["system"] = [{"type": "text", "text": "You are an agent.", **BREAKPOINT}]
    history, step = [], 0
    async with ClientSession() as session:
        for turn in range(TURNS):
            content = [document, {"type": "text", "text": f"Check part {turn} of this against the site."}]
            while content:
                marked = {"role": "user", "content": [*content[:-1], content[-1] | BREAKPOINT]}
                async with session.post(f"{url}/v1/messages", json=request | {"messages": [*history, marked]}) as got:
                    reply = (await got.json())["content"]
                history += [{"role": "user", "content": content}, {"role": "assistant", "content": reply}]
                calls = [block for block in reply if block["type"] == "tool_use"]
                content = [
                    {"type": "tool_result", "tool_use_id": call["id"], "content": result(step)} for call in calls
                ]
                step += len(calls)


async def billed(model, flags):
    scripted = Provider(model)
    async with providing() as provider:

        async def handler(request):
            return web.json_response(scripted.answer(provider.received.pop().body))

        provider.handler = handler
        if flags is None:
            await run_agent(provider.url, model)
            return scripted
        with tempfile.TemporaryDirectory() as home:
            async with proxying(provider, home=Path(home), **flags) as rig:
                await run_agent(rig.proxy.url, model)
    return scripted


async def main():
    for model in "claude-opus-5-6", "claude-sonnet-4-5":
        direct = await billed(model, None)
        for flags in {}, {"full": True}, {"full": True, "max_image": "1280x720"}:
            ours = await billed(model, flags)
            counts = f"{ours.searches} searches, {ours.unfolds} unfolds"
            print(f"{model:18} {' '.join(flags) or 'defaults':15} bill {ours.cost / direct.cost:.2f}, {counts}")


if __name__ == "__main__":
    asyncio.run(main())
