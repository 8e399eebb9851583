"""What only the Responses API has: WebSockets, history held by the server, and tools among the items."""

import json

import aiohttp
import pytest
from aiohttp import web
from openai import AsyncOpenAI
from support.dialects import RESPONSES, results_in
from support.samples import omits, rows, source

import infold
from infold.wire import formats
from infold.wire.model import Usage

NAMESPACED = {"type": "namespace", "name": "mcp__infold", "tools": [infold.unfold_tool("responses")]}
OPENING = [{"type": "additional_tools", "role": "developer", "tools": [NAMESPACED]}, {"role": "user", "content": "Go."}]


def call(id, command):
    return {"type": "function_call", "call_id": id, "name": "exec_command", "arguments": json.dumps({"cmd": command})}


def output(id, text):
    return {"type": "function_call_output", "call_id": id, "output": text}


def scripted(frames, *calls):
    async def handler(request):
        if "Upgrade" not in request.headers:
            return web.json_response(RESPONSES.reply())
        socket = web.WebSocketResponse(max_msg_size=0)
        socket.headers["x-codex-turn-state"] = "sticky"
        await socket.prepare(request)
        async for frame in socket:
            made = calls[len(frames) : len(frames) + 1]
            frames.append(json.loads(frame.data))
            for item in made:
                await socket.send_json({"type": "response.output_item.done", "item": item})
            response = RESPONSES.reply() | {"id": f"resp_{len(frames)}", "output": []}
            await socket.send_json({"type": "response.completed", "response": response})
        return socket

    return handler


async def test_over_a_websocket_new_items_are_folded_and_a_resume_sends_the_same_bytes(rig):
    frames, calls = [], [call("a", "./step.sh"), call("b", "cat a.py"), call("c", "cat a.py")]
    outputs = [output("a", rows()), output("b", source()), output("c", source())]
    rig.provider.handler = scripted(frames, *calls)
    client = AsyncOpenAI(base_url=rig.proxy.url + "/v1", api_key="dummy")
    async with client, client.responses.connect() as connection:
        follows = {}
        for items in [OPENING, *([each] for each in outputs)]:
            await connection.send({"type": "response.create", "model": "gpt-5.5", "input": items, **follows})
            while (event := await connection.recv()).type != "response.completed":
                pass
            follows = {"previous_response_id": event.response.id}
    views = [results_in(RESPONSES, frame)[0] for frame in frames[1:]]
    assert omits(views[0])
    assert views[1:] == [source(), source()], "nothing may point to text that is not in the request"
    ledger = await rig.rows()
    assert [row.usage for row in ledger] == [Usage(input=100, read=900, output=7)] * 4
    assert len({row.conversation for row in ledger}) == 1

    history = [*OPENING, *(item for pair in zip(calls, outputs, strict=True) for item in pair)]
    history += [{"role": "assistant", "content": "Done."}, {"role": "user", "content": "Go on."}]
    assert await rig.views(RESPONSES, {"model": "gpt-5.5", "input": history}) == views


async def test_handshake_headers_large_frames_and_close_codes_are_relayed(rig):
    async def echo(request):
        socket = web.WebSocketResponse(max_msg_size=0, protocols=["v2"])
        socket.headers["x-codex-turn-state"] = "sticky"
        await socket.prepare(request)
        await socket.send_bytes(await socket.receive_bytes())
        await socket.close(code=4008, message=b"time is up")
        return socket

    rig.provider.handler = echo
    url, headers = rig.proxy.url + "/v1/realtime", {"Authorization": "Bearer dummy"}
    async with rig.client.ws_connect(url, max_msg_size=0, protocols=["v1", "v2"], headers=headers) as socket:
        await socket.send_bytes(b"\xff" * (5 << 20))
        assert await socket.receive_bytes() == b"\xff" * (5 << 20)
        closing = await socket.receive()
        assert (closing.data, closing.extra, socket.protocol) == (4008, "time is up", "v2")
        assert socket._response.headers["x-codex-turn-state"] == "sticky"
    assert rig.provider.received[0].headers["Authorization"] == "Bearer dummy"


async def test_a_refused_handshake_keeps_its_status(rig):
    async def refuse(request):
        return web.Response(status=426, text="use HTTP")

    rig.provider.handler = refuse
    with pytest.raises(aiohttp.WSServerHandshakeError, match="426"):
        await rig.client.ws_connect(rig.proxy.url + "/v1/responses")


async def test_a_result_whose_call_was_never_seen_omits_nothing(rig):
    body = RESPONSES.request() | {"previous_response_id": "resp_unknown", "input": [output("a", rows())]}
    [view] = await rig.views(RESPONSES, body)
    assert all(row["id"] in view for row in json.loads(rows()))


async def test_a_result_whose_call_was_never_seen_stays_exact_if_it_could_be_a_settings_file(rig):
    package = json.dumps({"name": "shop", "scripts": {f"s{n}": f"node s{n}.js" for n in range(40)}}, indent=2)
    body = RESPONSES.request() | {"previous_response_id": "resp_unknown", "input": [output("a", package)]}
    assert await rig.views(RESPONSES, body) == [package]


async def test_custom_tool_part_lists_are_folded_and_the_compact_endpoint_sees_the_views(rig):
    parts = [{"type": "input_text", "text": "Script completed"}, {"type": "input_text", "text": rows()}]
    items = [
        *OPENING,
        {"type": "reasoning", "encrypted_content": "sealed", "summary": []},
        {"type": "custom_tool_call", "call_id": "a", "name": "exec", "input": 'tools.exec_command({cmd: "./step.sh"})'},
        {"type": "custom_tool_call_output", "call_id": "a", "output": parts},
    ]
    [sent] = await rig.views(RESPONSES, {"model": "gpt-5.5", "input": items})
    assert sent[0] == parts[0] and omits(sent[1]["text"])
    first = rig.provider.received[-1].json["input"]
    await rig.post("/v1/responses/compact", {"model": "gpt-5.5", "input": [*items, {"type": "compaction_trigger"}]})
    assert rig.provider.received[-1].json["input"][:-1] == first and first[:-1] == items[:-1]


def response(id, parent=None, *items):
    return RESPONSES.reply() | {"id": id, "previous_response_id": parent, "output": list(items)}


async def converse(rig, script):
    """Plays a list of ("client" or "provider", frame). Returns the frames that the provider received."""
    received = []

    async def handler(request):
        socket = web.WebSocketResponse(max_msg_size=0)
        await socket.prepare(request)
        for side, frame in script:
            if side == "provider":
                await socket.send_json(frame)
            else:
                received.append(await socket.receive_json())
        await socket.receive()
        return socket

    rig.provider.handler = handler
    async with rig.client.ws_connect(rig.proxy.url + "/v1/responses") as socket:
        for side, frame in script:
            if side == "client":
                await socket.send_json(frame)
            else:
                assert await socket.receive_json() == frame
    return received


def create(parent, *items, **more):
    frame = {"type": "response.create", "model": "gpt-5.5", "previous_response_id": parent, "input": items}
    return "client", frame | more


def event(kind, **more):
    return "provider", {"type": f"response.{kind}", **more}


STEER = {"previous_response_id": "r1", "input": "Use the other script."}


@pytest.mark.parametrize("lane", [{}, {"stream_id": "main"}], ids=["one lane", "named lane"])
async def test_the_successor_of_a_steered_response_is_followed_like_any_other(rig, lane):
    received = await converse(
        rig,
        [
            create(None, *OPENING, **lane),
            event("created", response=response("r1"), **lane),
            ("client", {"type": "response.steer", **STEER}),
            event("steer.accepted", steer={"id": "s", "previous_response_id": "r1"}, **lane),
            event("incomplete", response=response("r1"), **lane),
            event("created", response=response("r2", "r1"), **lane),
            event("completed", response=response("r2", "r1", call("a", "./step.sh")), **lane),
            create("r2", output("a", rows()), **lane),
            event("completed", response=response("r3", "r2"), **lane),
        ],
    )
    assert received[1] == {"type": "response.steer", **STEER}
    assert omits(results_in(RESPONSES, received[2])[0])
    ledger = await rig.rows()
    assert [row.finished for row in ledger] == [True] * 3 and len({row.conversation for row in ledger}) == 1


@pytest.mark.parametrize("outcome", ["pending", "failed"])
async def test_steering_that_starts_no_successor_adds_no_row(rig, outcome):
    failure = {"error": {"code": "response_not_active"}} if outcome == "failed" else {}
    received = await converse(
        rig,
        [
            create(None, *OPENING),
            event("created", response=response("r1")),
            ("client", {"type": "response.steer", **STEER}),
            event("completed", response=response("r1", None, call("a", "./step.sh"))),
            event(f"steer.{outcome}", steer={"id": "s", **STEER}, **failure),
            create("r1", output("a", rows())),
            event("created", response=response("r2", "r1")),
            event("completed", response=response("r2", "r1")),
        ],
    )
    assert omits(results_in(RESPONSES, received[2])[0])
    assert [row.finished for row in await rig.rows()] == [True] * 2


async def test_a_refused_frame_gets_its_second_try_unseen(rig, monkeypatch):
    async def handler(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        async for frame in socket:
            refused = {"type": "error", "status": 400, "error": {"message": "no"}}
            done = {"type": "response.completed", "response": response("r1")}
            await socket.send_json(done if "again" in frame.data else refused)
        return socket

    again = json.dumps(create(None, {"role": "user", "content": "again"})[1]).encode()
    monkeypatch.setattr(rig.proxy.engine, "second_try", lambda *_: rig.proxy.engine.prepare(formats.RESPONSES, again))
    rig.provider.handler = handler
    async with rig.client.ws_connect(rig.proxy.url + "/v1/responses") as socket:
        await socket.send_json(create(None, *OPENING)[1])
        assert (await socket.receive_json())["type"] == "response.completed"
    assert [row.status for row in await rig.rows()] == [400, 200]


async def test_outputs_that_stand_between_the_calls_of_one_reply_are_all_folded(rig):
    await rig.views(RESPONSES, {"model": "gpt-5.5", "input": OPENING})
    items = [item for n in range(5) for item in (call(f"c{n}", "./step.sh"), output(f"c{n}", rows(seed=n)))]
    views = await rig.views(RESPONSES, {"model": "gpt-5.5", "input": [*OPENING, *items]})
    assert len(views) == 5 and all(map(omits, views))
    assert len({row.conversation for row in await rig.rows()}) == 1
