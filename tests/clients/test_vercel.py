"""Served unfolds through the Vercel AI SDK in Node."""

import asyncio
import json
import os
from pathlib import Path

import pytest
from support.loopback import providing, proxying
from support.samples import omits, rows
from support.speaking import Model, Reply, extends, results_of, unfolding

from infold import markers

SCRIPT = Path(__file__).with_name("vercel.cjs")
VERSIONS = {"messages": "/v1", "chat": "/v1", "responses": "/v1", "gemini": "/v1beta"}

pytestmark = pytest.mark.skipif("TEST_CLIENTS" not in os.environ, reason="needs the Vercel AI SDK: run .ci/clients")


async def take_turn(api, url, way, state, model):
    env = {"PATH": os.environ["PATH"], "NODE_PATH": str(Path(os.environ["TEST_CLIENTS"]).parent)}
    arguments = SCRIPT, api, url + VERSIONS[api], way, state
    node = await asyncio.create_subprocess_exec("node", *arguments, env=env, stdout=asyncio.subprocess.PIPE)
    await node.stdout.readline()
    model.may_finish.set()  # So a stream ends only if its first text comes before the provider has finished.
    await node.communicate()
    assert node.returncode == 0
    return json.loads(state.read_text())


@pytest.mark.parametrize("api", VERSIONS)
@pytest.mark.parametrize("way", ["whole", "streamed"])
async def test_the_model_unfolds_unseen_and_the_next_request_extends_the_last_after_a_restart(api, way, tmp_path):
    state = tmp_path / "state.json"
    state.write_text(json.dumps({"messages": [], "result": rows()}))
    async with providing() as provider:
        model = Model(provider, Reply(calls=[("query", {})]), unfolding(), Reply("Done."), Reply("Fine."))
        model.may_finish.clear()
        async with proxying(provider, serve_unfold=True) as rig:
            got = await take_turn(api, rig.proxy.url, way, state, model)
        async with proxying(provider, serve_unfold=True) as rig:
            await take_turn(api, rig.proxy.url, way, state, model)
    assert got["calls"] == ["query"] and got["text"].endswith("Done.")
    *_, before, last = model.requests
    view, page = (text for text in results_of(last) if text != "query")  # On Gemini it repeats the tool's name.
    assert omits(view) and markers.unfolded_ids(page) and extends(last, before)
