"""A scripted model for whole agent loops: it calls `query`, unfolds the marker that it gets, and says "Done."."""

import json
from uuid import uuid4

from aiohttp import web

from infold import markers
from infold.wire import request as reading
from infold.wire.formats import WIRES
from infold.wire.model import Usage
from support.dialects import CHAT, GEMINI, MESSAGES, dialect_of, sse
from support.samples import omits, rows

ORIGINAL = rows()
USAGE = Usage(input=100, read=900, output=7)


def query() -> str:
    """Lists the latest requests."""
    return ORIGINAL


def read(received):
    return reading.read(WIRES[dialect_of(received.target.partition("?")[0]).name], received.body)


def views(received):
    return [result.text for item in read(received).items for block in item.blocks for result in block.results]


def play(provider):
    async def handler(request):
        got, dialect = provider.received[-1], dialect_of(request.path)
        call = _next_call(views(got), read(got).offers_unfold)
        if got.json.get("stream") or "stream" in request.path:
            return web.Response(body=_stream(dialect, call), content_type="text/event-stream")
        return web.json_response(_reply(dialect, call))

    provider.handler = handler
    return provider


def check_loop(provider, rows=None, original=ORIGINAL):
    """The result was folded, unfolding gave it back, and no request changed a byte that an earlier one had sent."""
    first, second, third = provider.received
    [view], page = views(second), views(third)[-1]
    assert omits(view) and len(view) < len(original) / 2
    head, _, text = page.partition("\n")
    assert markers.unfolded_ids(head) == [markers.id_of(original)]
    assert original.startswith(text[:5000]) and len(text) >= 5000
    for before, after in (read(first), read(second)), (read(second), read(third)):
        assert before.tools.raw == after.tools.raw and before.system.raw == after.system.raw
        if not after.traits.follows:
            assert [item.raw for item in before.items] == [item.raw for item in after.items[: len(before.items)]]
    if rows is not None:
        expected = [(purpose, USAGE) for purpose in ("request", "request", "fetch")]
        assert [(row.purpose, row.usage) for row in rows] == expected
        assert len({row.conversation for row in rows}) == 1 and rows[1].tokens_after < rows[1].tokens_before / 2


def check_lossless(provider):
    [view] = views(provider.received[-1])
    assert not omits(view) and len(view) < len(ORIGINAL)


def _next_call(results, can_unfold):
    if not results:
        return "call_1", "query", {}
    if can_unfold and not markers.unfolded_ids(results[-1]) and (ids := markers.ids_in(results[-1])):
        return "call_2", "unfold", {"id": ids[0]}
    return None


def _reply(dialect, call):
    reply = dialect.reply()
    if not call:
        return reply | {"id": uuid4().hex}  # LangGraph takes messages with one id for one message.
    id, name, arguments = call
    function = {"name": name, "arguments": json.dumps(arguments)}
    if dialect is MESSAGES:
        use = {"type": "tool_use", "id": id, "name": name, "input": arguments}
        return reply | {"id": f"msg_{id}", "content": [use], "stop_reason": "tool_use"}
    if dialect is CHAT:
        message = {"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function}]}
        return reply | {"id": id, "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}]}
    if dialect is GEMINI:
        part = {"functionCall": {"name": name, "args": arguments}, "thoughtSignature": "c2lnbmVk"}
        return reply | {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    item = {"type": "function_call", "id": f"fc_{id}", "call_id": id, "status": "completed", **function}
    return reply | {"id": f"resp_{id}", "output": [item]}


def _stream(dialect, call):
    whole = _reply(dialect, call)
    if not call:
        # The API repeats its whole usage at the end of a stream, and LangChain reads it only there.
        return dialect.stream().replace(b'{"output_tokens": 7}', json.dumps(whole.get("usage")).encode())
    if dialect is MESSAGES:
        arguments = {"type": "input_json_delta", "partial_json": json.dumps(call[2])}
        return sse(
            {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}},
            {"type": "content_block_start", "index": 0, "content_block": whole["content"][0] | {"input": {}}},
            {"type": "content_block_delta", "index": 0, "delta": arguments},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": whole["usage"]},
            {"type": "message_stop"},
        )
    if dialect is CHAT:
        [choice] = whole["choices"]
        delta = {"role": "assistant", "tool_calls": [choice["message"]["tool_calls"][0] | {"index": 0}]}
        chunk = whole | {"object": "chat.completion.chunk"}
        first = chunk | {"usage": None, "choices": [{"index": 0, "delta": delta, "finish_reason": "tool_calls"}]}
        return sse(first, chunk | {"choices": []}, named=False) + b"data: [DONE]\n\n"
    if dialect is GEMINI:
        return sse(whole, named=False)
    return sse(
        {"type": "response.created", "response": whole | {"output": [], "usage": None, "status": "in_progress"}},
        {"type": "response.output_item.added", "output_index": 0, "item": whole["output"][0]},
        {"type": "response.output_item.done", "output_index": 0, "item": whole["output"][0]},
        {"type": "response.completed", "response": whole},
    )
