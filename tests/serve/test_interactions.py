"""Gemini Interactions through Google's own SDK, with the whole history and with history that the server holds."""

import asyncio
import json

import pytest
from aiohttp import web
from google import genai
from support.dialects import INTERACTIONS, results_in, sse
from support.samples import omits, rows, source

import infold
from infold import markers
from infold.integrations import host
from infold.wire.model import Usage

TOOLS = INTERACTIONS.request()["tools"]


@pytest.fixture(params=["proxy", "attach"])
def create(request, rig):
    url = rig.proxy.url if request.param == "proxy" else rig.provider.url
    client = genai.Client(api_key="dummy", http_options={"base_url": url})
    if request.param == "attach":
        infold.attach(client)

    def call(**body):
        reply = client.interactions.create(**body)
        return list(reply) if body.get("stream") else reply

    return lambda **body: asyncio.to_thread(call, **body)


async def ledger(rig):
    await host.books().settled()
    return await rig.rows()


@pytest.mark.parametrize("stream", [False, True])
async def test_with_the_whole_history(create, rig, stream):
    for results in [rows()], [rows(), rows(seed=1)]:
        assert "Done." in str(await create(**INTERACTIONS.request(*results), store=False, stream=stream))
    first, second = (results_in(INTERACTIONS, got.body) for got in rig.provider.received)
    assert first == second[:1] and all(map(omits, second))
    assert [(row.finished, row.usage) for row in await ledger(rig)] == [(True, Usage(100, 900, output=7))] * 2


@pytest.mark.parametrize("stream", [False, True])
async def test_with_server_held_history_the_calls_are_known_from_the_answers(create, rig, stream):
    commands = ["./step.sh", "cat orders.py", "true"]

    async def model(request):
        number = len(rig.provider.received)
        arguments = {"command": commands[number - 1]}
        call = {"type": "function_call", "id": f"c{number}", "name": "Bash", "arguments": arguments}
        whole = INTERACTIONS.reply() | {"id": f"v1_{number}", "status": "requires_action", "steps": [call]}
        if not stream:
            return web.json_response(whole)
        pieces = json.dumps(arguments).partition(":")
        events = [
            {"event_type": "step.start", "index": 0, "step": call | {"arguments": {}}},
            *(
                {"event_type": "step.delta", "index": 0, "delta": {"type": "arguments_delta", "arguments": piece}}
                for piece in pieces
            ),
            {"event_type": "step.stop", "index": 0},
            {"event_type": "interaction.completed", "interaction": whole | {"steps": None}},
        ]
        return web.Response(body=sse(*events, named=False), content_type="text/event-stream")

    rig.provider.handler = model
    common = {"model": INTERACTIONS.model, "tools": TOOLS, "stream": stream}
    await create(input="Check the orders.", **common)
    for number, result in enumerate([rows(), source()], 1):
        step = {"type": "function_result", "call_id": f"c{number}", "result": [{"type": "text", "text": result}]}
        await create(input=[step], previous_interaction_id=f"v1_{number}", **common)
    ran, read = (results_in(INTERACTIONS, got.body)[0][0]["text"] for got in rig.provider.received[1:])
    written = await ledger(rig)
    assert omits(ran) and read == source()
    assert len(written) == 3 and len({row.conversation for row in written}) == 1
    assert [act.tool for row in written for act in row.acts] == ["Bash", "Bash"]


async def test_an_object_is_folded_as_text_and_the_models_call_gets_it_back(rig):
    value = {"orders": json.loads(rows())}
    request = INTERACTIONS.request("")
    request["input"][-1]["result"] = value
    [view] = await rig.views(INTERACTIONS, request)
    id = markers.ids_in(view)[0]
    assert omits(view) and json.loads(infold.unfold(id)) == value
    reply = infold.handle_unfold({"type": "function_call", "id": "c", "name": "unfold", "arguments": {"id": id}})
    assert (reply["type"], reply["call_id"]) == ("function_result", "c") and "orders" in reply["result"]
