"""Anthropic's message threads, as its SDK's tool runner uses them by default."""

import json

import anthropic
import pytest
from aiohttp import web
from support.dialects import MESSAGES, results_in, sse
from support.loopback import proxying
from support.samples import omits, rows, source

import infold

CALLS = [("Bash", {"command": "./list"}), ("Read", {"file_path": "a.py"}), ("Read", {"file_path": "a.py"})]


@anthropic.beta_async_tool(name="Bash")
async def bash(command: str) -> str:
    """Runs a command."""
    return rows()


@anthropic.beta_async_tool(name="Read")
async def read(file_path: str) -> str:
    """Reads a file."""
    return source()


def scripted(provider):
    async def handler(request):
        number = len(provider.received)
        message = MESSAGES.reply() | {"id": f"msg_{number}"}
        if number > len(CALLS):
            events = MESSAGES.stream()
        else:
            name, arguments = CALLS[number - 1]
            call = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": arguments}
            message |= {"content": [call], "stop_reason": "tool_use"}
            events = streamed(message, call)
        if provider.received[-1].json.get("stream"):
            return web.Response(body=events, content_type="text/event-stream")
        return web.json_response(message)

    return handler


def streamed(message, call):
    arguments = json.dumps(call["input"])
    pieces = [{"type": "input_json_delta", "partial_json": piece} for piece in (arguments[:7], arguments[7:])]
    return sse(
        {"type": "message_start", "message": message | {"content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": call | {"input": {}}},
        *({"type": "content_block_delta", "index": 0, "delta": piece} for piece in pieces),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 7}},
        {"type": "message_stop"},
    )


@pytest.mark.parametrize("stream", [False, True])
async def test_a_thread_folds_as_full_history_does_and_is_one_conversation(provider, stream):
    provider.handler = scripted(provider)
    async with proxying(provider, manage_cache=True) as rig:
        async with anthropic.AsyncAnthropic(base_url=rig.proxy.url, api_key="dummy") as client:
            runner = client.beta.messages.tool_runner(
                model="claude-opus-5-6",
                max_tokens=99,
                tools=[bash, read, infold.unfold_tool()],
                messages=[{"role": "user", "content": "Go."}],
                stream=stream,
            )
            await runner.until_done()
        ledger = await rig.rows()
        sent = [each.json for each in provider.received]
        views = [results_in(MESSAGES, body)[0] for body in sent[1:]]
        assert [body["thread"]["type"] for body in sent] == ["create", "continue", "continue", "continue"]
        assert omits(views[0]) and views[1] == source() and len(views[2]) < 200
        assert len(ledger) == 4 and len({row.conversation for row in ledger}) == 1
        assert all(("cache_control" in body) == ("cache_control" in sent[0]) for body in sent)

        # The server forgets a thread after some minutes, and the SDK then sends the whole history again.
        history = json.loads(json.dumps(runner._params["messages"], default=lambda block: block.to_dict()))
        assert (
            await rig.views(MESSAGES, sent[0] | {"messages": [*history, {"role": "user", "content": "And?"}]}) == views
        )
