"""The official clients, against `infold proxy` and `infold mcp` as users start them."""

import asyncio
import os
import sys

import pytest
from anthropic import AsyncAnthropic
from google import genai
from mcp import Client, StdioServerParameters
from openai import AsyncOpenAI
from support.dialects import CHAT, GEMINI, MESSAGES, RESPONSES, results_in
from support.loopback import infold
from support.replicas import replica
from support.samples import omits, rows

from infold import markers


def was_folded(provider, dialect):
    return all(omits(results_in(dialect, got.body)[0]) for got in provider.received)


async def test_anthropic(rig):
    async with AsyncAnthropic(base_url=rig.proxy.url, api_key="dummy") as client:
        whole = await client.messages.create(**MESSAGES.request(rows()))
        async with client.messages.stream(**MESSAGES.request(rows())) as stream:
            streamed = await stream.get_final_message()
    assert whole.content[0].text == streamed.content[0].text == "Done."
    assert streamed.usage.cache_read_input_tokens == 900 and was_folded(rig.provider, MESSAGES)


async def test_openai_chat(rig):
    async with AsyncOpenAI(base_url=rig.proxy.url + "/v1", api_key="dummy") as client:
        whole = await client.chat.completions.create(**CHAT.request(rows()))
        chunks = [chunk async for chunk in await client.chat.completions.create(**CHAT.request(rows(), stream=True))]
    assert whole.choices[0].message.content == chunks[0].choices[0].delta.content == "Done."
    assert chunks[-1].usage.prompt_tokens == 1000 and was_folded(rig.provider, CHAT)


async def test_openai_responses(rig):
    async with AsyncOpenAI(base_url=rig.proxy.url + "/v1", api_key="dummy") as client:
        whole = await client.responses.create(**RESPONSES.request(rows()))
        events = [event async for event in await client.responses.create(**RESPONSES.request(rows(), stream=True))]
    assert whole.output_text == events[-1].response.output_text == "Done." and was_folded(rig.provider, RESPONSES)


async def test_google(rig):
    body = GEMINI.request(rows())
    asked = {"model": GEMINI.model, "contents": body["contents"], "config": {"tools": body["tools"]}}
    async with genai.Client(api_key="dummy", http_options={"base_url": rig.proxy.url}).aio as client:
        whole = await client.models.generate_content(**asked)
        chunks = [chunk async for chunk in await client.models.generate_content_stream(**asked)]
    assert whole.text == chunks[0].text == "Done." and was_folded(rig.provider, GEMINI)
    assert rig.provider.received[0].json["contents"][1]["parts"][0]["thoughtSignature"] == "c2lnbmVk"


@pytest.mark.parametrize("handshake", ["auto", "legacy"])
async def test_the_mcp_client_unfolds_a_marker_that_a_since_killed_proxy_made(provider, handshake):
    async with replica(provider, forked=True) as proxy, AsyncAnthropic(base_url=proxy.url, api_key="dummy") as client:
        await client.messages.create(**MESSAGES.request(rows()))
    [id] = markers.ids_in(results_in(MESSAGES, provider.received[0].body)[0])
    server = StdioServerParameters(command=sys.executable, args=["-m", "infold", "mcp"], env=dict(os.environ))
    async with Client(server, mode=handshake) as mcp:
        assert {tool.name for tool in (await mcp.list_tools()).tools} == {"unfold", "fold", "stats"}

        async def said(tool, **arguments):
            result = await mcp.call_tool(tool, arguments)
            return result.content[0].text, result.is_error

        head, _, page = (await said("unfold", id=id, lines="1-300"))[0].partition("\n")
        assert markers.unfolded_ids(head) == [id] and page == "".join(rows().splitlines(True)[:300])
        found, _ = await said("unfold", id=id.upper(), query="status:error")
        assert '"error"' in found and '"ok"' not in found
        assert await said("unfold", id="a" * 14) == (markers.unknown("a" * 14), True)
        assert markers.ids_in((await said("fold", text=rows(seed=3)))[0]) == [markers.id_of(rows(seed=3))]
    assert (await asyncio.to_thread(infold, "unfold", id)).stdout == rows().encode()
