import asyncio
import json
import os
import socket
import sys
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web
from support.dialects import CHAT, GEMINI, MESSAGES, RESPONSES
from support.samples import omits
from support.unfolding_model import ORIGINAL, USAGE, check_loop, check_lossless, query, views

litellm = pytest.importorskip("litellm", reason="LiteLLM is not installed; .ci/integrations runs this")

from openai import AsyncOpenAI  # noqa: E402

import infold  # noqa: E402
from infold.integrations.litellm import callback  # noqa: E402

QUERY = {"type": "function", "function": {"name": "query", "parameters": {"type": "object", "properties": {}}}}
MODELS = {MESSAGES: "anthropic/claude-sonnet-4-5", CHAT: "openai/gpt-4.1", GEMINI: "gemini/gemini-3-pro-preview"}


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(litellm, "callbacks", [callback])


def target(dialect, url):
    base = url + {CHAT: "/v1", GEMINI: "/v1beta", MESSAGES: ""}[dialect]
    return {"model": MODELS[dialect], "api_base": base, "api_key": "dummy"}


async def loop(complete, unfold=True):
    messages = [{"role": "user", "content": "Check the service."}]
    tools = [QUERY] + [infold.unfold_tool("openai")] * unfold
    while calls := (reply := (await complete(messages=messages, tools=tools)).choices[0].message).tool_calls:
        messages.append(reply.model_dump(exclude_none=True))
        messages += [
            infold.handle_unfold(call) or {"role": "tool", "tool_call_id": call.id, "content": query()}
            for call in calls
        ]
    assert reply.content == "Done." and messages[2]["content"] == ORIGINAL


async def logged(ledger, count):
    """LiteLLM reports in the background."""
    async with asyncio.timeout(30):
        while len(rows := await ledger()) < count:
            await asyncio.sleep(0.05)
    return sorted(rows, key=lambda row: row.time)


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "stream"])
@pytest.mark.parametrize("dialect", MODELS, ids=lambda dialect: dialect.name)
async def test_a_loop_unfolds_and_keeps_its_own_history(model, dialect, stream, is_async, ledger):
    async def complete(**request):
        request |= target(dialect, model.url) | {"stream": stream}
        if is_async:
            reply = await litellm.acompletion(**request)
            return litellm.stream_chunk_builder([chunk async for chunk in reply]) if stream else reply
        reply = await asyncio.to_thread(litellm.completion, **request)
        return litellm.stream_chunk_builder(await asyncio.to_thread(list, reply)) if stream else reply

    await loop(complete)
    check_loop(model)
    check_loop(model, await logged(ledger, 3))


async def test_it_is_lossless_where_the_caller_lists_no_unfold(model):
    await loop(lambda **request: litellm.acompletion(**request, **target(CHAT, model.url)), unfold=False)
    check_lossless(model)


@pytest.mark.parametrize("upstream", [MESSAGES, CHAT], ids=["anthropic", "openai"])
@pytest.mark.parametrize("api", ["messages", "responses", "sync responses"])
async def test_its_other_apis_fold_once_even_when_translated(provider, api, upstream, ledger):
    where = target(upstream, provider.url)
    if api == "messages":
        await litellm.anthropic.messages.acreate(**MESSAGES.request(ORIGINAL) | where)
    elif api == "responses":
        await litellm.aresponses(**RESPONSES.request(ORIGINAL) | where)
    else:
        await asyncio.to_thread(litellm.responses, **RESPONSES.request(ORIGINAL) | where)
    assert omits(views(provider.received[0])[0])
    [row] = await logged(ledger, 1)
    assert row.usage == USAGE and row.tokens_after < row.tokens_before / 2


async def test_a_fallback_gets_the_same_views_and_each_attempt_its_row(provider, ledger):
    async def first_is_down(request):
        if request.path.endswith("/messages"):
            return web.json_response({"error": {"message": "Down"}}, status=500)
        return web.json_response(CHAT.reply())

    provider.handler = first_is_down
    models = [{"model_name": each.name, "litellm_params": target(each, provider.url)} for each in (MESSAGES, CHAT)]
    router = litellm.Router(models, fallbacks=[{"messages": ["chat"]}], num_retries=0)
    await router.acompletion(**CHAT.request(ORIGINAL, model="messages"))
    first, second = map(views, provider.received)
    assert first == second and omits(first[0])
    assert [(row.model, row.status) for row in await logged(ledger, 2)] == [(MESSAGES.model, 500), ("gpt-4.1", 200)]


async def test_the_litellm_proxy(model, tmp_path, ledger):
    pytest.importorskip("litellm_proxy_extras", reason="litellm[proxy] is not installed; .ci/integrations runs this")
    config = {
        "model_list": [{"model_name": "smart", "litellm_params": target(MESSAGES, model.url)}],
        "litellm_settings": {"callbacks": ["infold.integrations.litellm.callback"]},
        "general_settings": {"master_key": (key := "sk-" + os.urandom(16).hex())},
    }
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = ["--config", "config.yaml", "--host", "127.0.0.1", "--port", str(port)]
    process = await asyncio.create_subprocess_exec(Path(sys.executable).with_name("litellm"), *flags, cwd=tmp_path)
    try:
        await listening(process, f"http://127.0.0.1:{port}/health/liveliness")
        async with AsyncOpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key=key) as client:
            await loop(lambda **request: client.chat.completions.create(model="smart", **request))
        check_loop(model, rows := await logged(ledger, 3))
        assert rows[0].model == "claude-sonnet-4-5"
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


async def listening(process, url):
    while process.returncode is None:
        try:
            async with aiohttp.request("GET", url):
                return
        except aiohttp.ClientError:
            await asyncio.sleep(0.3)
    pytest.fail("the LiteLLM proxy ended")
