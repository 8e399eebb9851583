"""A scripted model that answers on four APIs, whole or in streams that are split as providers split theirs."""

import asyncio
import json
from dataclasses import dataclass, field
from itertools import count

from aiohttp import web

from infold import markers
from infold.wire import formats
from infold.wire.request import read
from support import signing
from support.dialects import CHAT, GEMINI, MESSAGES, RESPONSES, dialect_of, sse


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)  # Each a tool's name and its arguments.
    searches: bool = False  # It looks for a deferred tool first.
    status: int = 200
    thinks: bool = True  # If not, Messages has no thinking, and Responses has reasoning with no content.
    gives_ids: bool = False  # To Gemini's calls.
    container: str = ""  # The id of the one in which Anthropic has run code.
    at_once: bool = False  # The first event holds the whole message, as when a program of Anthropic's goes on.


class Model:
    """`script` holds replies, or functions that make one from the request. On Messages it signs and checks thinking."""

    def __init__(self, provider, *script):
        self.provider, self.script = provider, list(script)
        self.may_finish = asyncio.Event()  # Cleared, each stream stops after its first text.
        self.may_finish.set()
        self._signer, self._numbers = signing.Provider(), count(1)
        provider.handler = self._handle

    @property
    def requests(self):
        return [_read(received) for received in self.provider.received]

    async def _handle(self, http):
        received, dialect = self.provider.received[-1], dialect_of(http.path)
        is_whole_history = dialect is MESSAGES and not _read(received).traits.follows
        if is_whole_history and (refusal := self._signer.refusal(received.json)):
            return web.json_response(formats.MESSAGES.error(400, refusal), status=400)
        reply = self.script.pop(0)
        reply = reply(_read(received)) if callable(reply) else reply
        if reply.status != 200:
            return web.json_response(formats.WIRES[dialect.name].error(reply.status, "overloaded"), status=reply.status)
        whole, events = _WRITERS[dialect.name](reply, next(self._numbers))
        if is_whole_history:
            self._signer.sign(received.json, whole["content"])
        if not received.json.get("stream") and "stream" not in http.path:
            return web.json_response(whole)
        return await self._stream(http, dialect, events, reply.text[:3])

    async def _stream(self, http, dialect, events, first_words):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(http)
        for event in events:
            data = sse(event, named=dialect in (MESSAGES, RESPONSES))
            await response.write(data[:21])
            await response.write(data[21:])
            if first_words and f'"{first_words}"'.encode() in data:
                await self.may_finish.wait()
        if dialect is CHAT:
            await response.write(b"data: [DONE]\n\n")
        return response


def unfolding(text="Let me look.", beside=(), lines="1-3"):
    """A reply that unfolds the request's latest marker."""

    def reply(request):
        id = markers.ids_in(request.body.decode())[-1]
        return Reply(text, [("unfold", {"id": id, "lines": lines}), *beside])

    return reply


def results_of(request):
    return [result.text for item in request.items for block in item.blocks for result in block.results]


def extends(later, earlier):
    """Byte for byte, tools included."""
    shared = later.items[: len(earlier.items)]
    return later.tools.raw == earlier.tools.raw and [item.raw for item in shared] == [i.raw for i in earlier.items]


def _read(received):
    return read(formats.WIRES[dialect_of(received.target.partition("?")[0]).name], received.body)


def _halves(text):
    return [text[:3], text[3:]]


def _messages(reply, n):
    blocks = [{"type": "thinking", "thinking": "Hm.", "signature": f"signature{n}"}] if reply.thinks else []
    if reply.searches:
        search = {"type": "server_tool_use", "id": f"srv{n}", "name": "tool_search_tool_bm25", "input": {"query": "a"}}
        references = [{"type": "tool_reference", "tool_name": name} for name, _ in reply.calls]
        found = {"type": "tool_search_tool_search_result", "tool_references": references}
        blocks += [search, {"type": "tool_search_tool_result", "tool_use_id": f"srv{n}", "content": found}]
    if reply.text:
        blocks.append({"type": "text", "text": reply.text})
    for at, (name, arguments) in enumerate(reply.calls):
        blocks.append({"type": "tool_use", "id": f"toolu_{n}_{at}", "name": name, "input": arguments})
    stop = "tool_use" if reply.calls else "end_turn"
    whole = MESSAGES.reply(read=1000 * n) | {"id": f"msg_{n}", "content": blocks, "stop_reason": stop}
    if reply.at_once:
        return whole, [{"type": "message_start", "message": whole}, {"type": "message_stop"}]
    events = [{"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}]
    container = {"container": {"id": reply.container, "expires_at": "2099-01-01T00:00:00Z"}} if reply.container else {}
    for index, block in enumerate(blocks):
        start, deltas = _message_deltas(block)
        events.append({"type": "content_block_start", "index": index, "content_block": block | start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    ending = {"type": "message_delta", "delta": {"stop_reason": stop, **container}, "usage": {"output_tokens": 7}}
    return whole | container, [*events, ending, {"type": "message_stop"}]


def _message_deltas(block):
    if block["type"] == "thinking":
        signature = {"type": "signature_delta", "signature": block["signature"]}
        return {"thinking": "", "signature": ""}, [{"type": "thinking_delta", "thinking": "Hm."}, signature]
    if block["type"] == "text":
        return {"text": ""}, [{"type": "text_delta", "text": half} for half in _halves(block["text"])]
    if "input" in block:
        halves = _halves(json.dumps(block["input"]))
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": half} for half in halves]
    return {}, []


def _chat(reply, n):
    calls = [
        {"id": f"call_{n}_{at}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for at, (name, arguments) in enumerate(reply.calls)
    ]
    message = {"role": "assistant", "content": reply.text or None} | ({"tool_calls": calls} if calls else {})
    finish = "tool_calls" if calls else "stop"
    whole = CHAT.reply(read=1000 * n) | {"id": f"chatcmpl-{n}"}
    deltas = [{"role": "assistant"}, *({"content": half} for half in _halves(reply.text) if half)]
    for index, call in enumerate(calls):
        first, rest = _halves(call["function"]["arguments"])
        deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": first}}]})
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": rest}}]})
    chunk = whole | {"object": "chat.completion.chunk", "usage": None}
    events = [chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    events.append(chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    events.append(chunk | {"choices": [], "usage": whole["usage"]})
    return whole | {"choices": [{"index": 0, "message": message, "finish_reason": finish}]}, events


def _responses(reply, n):
    items = [{"type": "reasoning", "id": f"rs_{n}", "summary": [], "encrypted_content": f"sealed{n}"}]
    if not reply.thinks:
        del items[0]["encrypted_content"]
    if reply.searches:
        done = {"status": "completed", "execution": "server", "call_id": None}
        items.append({"type": "tool_search_call", "id": f"tsc_{n}", "arguments": {}, **done})
        items.append({"type": "tool_search_output", "id": f"tso_{n}", "tools": [], **done})
    if reply.text:
        items.append(RESPONSES.reply(reply.text)["output"][0] | {"id": f"msg_{n}"})
    for at, (name, arguments) in enumerate(reply.calls):
        call = {"type": "function_call", "id": f"fc_{n}_{at}", "call_id": f"call_{n}_{at}", "status": "completed"}
        items.append(call | {"name": name, "arguments": json.dumps(arguments)})
    whole = RESPONSES.reply(read=1000 * n) | {"id": f"resp_{n}", "output": items}
    events = [{"type": "response.created", "response": whole | {"output": [], "usage": None, "status": "in_progress"}}]
    for index, item in enumerate(items):
        start, deltas = _item_deltas(item)
        events.append({"type": "response.output_item.added", "output_index": index, "item": item | start})
        events += [delta | {"output_index": index, "item_id": item["id"]} for delta in deltas]
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": "response.completed", "response": whole})
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


def _item_deltas(item):
    if item["type"] == "message":
        [part] = item["content"]
        added = {"type": "response.content_part.added", "content_index": 0, "part": part | {"text": ""}}
        delta = {"type": "response.output_text.delta", "content_index": 0, "logprobs": []}
        return {"content": []}, [added, *(delta | {"delta": half} for half in _halves(part["text"]))]
    if item["type"] == "function_call":
        halves = _halves(item["arguments"])
        return {"arguments": ""}, [{"type": "response.function_call_arguments.delta", "delta": half} for half in halves]
    return {}, []


def _gemini(reply, n):
    def response(*parts, **more):
        return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **more}]}

    calls = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in reply.calls]
    for at, call in enumerate(calls if reply.gives_ids else ()):
        call["functionCall"]["id"] = f"call_{n}_{at}"
    if calls:
        calls[0]["thoughtSignature"] = "c2lnbmVk"
    texts = [{"text": half} for half in _halves(reply.text) if half]
    usage = {"usageMetadata": GEMINI.reply(read=1000 * n)["usageMetadata"]}
    *early, last = [*texts, *calls]
    whole = response(*([{"text": reply.text}] if reply.text else []), *calls, finishReason="STOP")
    return whole | usage, [*map(response, early), response(last, finishReason="STOP") | usage]


_WRITERS = {"messages": _messages, "chat": _chat, "responses": _responses, "gemini": _gemini}
