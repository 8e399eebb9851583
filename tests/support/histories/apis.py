"""The APIs that a history can be played on.

The client and the provider both think in the shape of Anthropic's Messages. Each API here spells the client's request
in its own shape for infold, and reads what infold sends back into the common one. It reads strictly: a part that the
API does not have raises `Malformed`, as a provider would answer 400.
"""

import json

from infold.wire import formats
from support.signing import BOUND, GEMINI, UNBOUND

CACHE_POINT = {"cachePoint": {"type": "default"}}
OUTPUT_TOKENS = 50


class Malformed(Exception):
    """The API would refuse the request for its shape."""


class Messages:
    name = "messages"
    wire = formats.MESSAGES
    takes_breakpoints = True

    def spell(self, request):
        """The path and the body with which a client of this API asks."""
        return "/v1/messages", request

    def read(self, path, body):
        return body

    def respond(self, call, message, prompt_tokens):
        """The response that carries `message`, which has an id, its blocks and a reason to stop."""
        usage = {"input_tokens": 3, "cache_read_input_tokens": prompt_tokens, "output_tokens": OUTPUT_TOKENS}
        return message | {"type": "message", "role": "assistant", "model": call.asked["model"], "usage": usage}


class Converse:
    name = "converse"
    wire = formats.CONVERSE
    takes_breakpoints = True

    def spell(self, request):
        tools = _with_cache_points(request["tools"], _tool_spec)
        messages = [
            {"role": message["role"], "content": _with_cache_points(message["content"], _to_converse)}
            for message in request["messages"]
        ]
        system = _with_cache_points(request["system"], _to_converse)
        body = {"system": system, "toolConfig": {"tools": tools}, "messages": messages}
        return f"/model/us.anthropic.{request['model']}/converse", body

    def read(self, path, body):
        messages = [
            {"role": message["role"], "content": _with_breakpoints(message["content"], _from_converse)}
            for message in body["messages"]
        ]
        return {
            "model": path.removeprefix("/model/us.anthropic.").removesuffix("/converse"),
            "system": _with_breakpoints(body["system"], _from_converse),
            "tools": _with_breakpoints(body["toolConfig"]["tools"], dict),
            "messages": messages,
        }

    def respond(self, call, message, prompt_tokens):
        usage = {"inputTokens": 3, "cacheReadInputTokens": prompt_tokens, "outputTokens": OUTPUT_TOKENS}
        reply = {"role": "assistant", "content": [_to_converse(block) for block in message["content"]]}
        return {"output": {"message": reply}, "stopReason": message["stop_reason"], "usage": usage}


def _with_cache_points(blocks, spell):
    spelled = []
    for block in blocks:
        spelled.append(spell(block))
        if "cache_control" in block:
            spelled.append(CACHE_POINT)
    return spelled


def _with_breakpoints(entries, read):
    blocks = []
    for entry in entries:
        if "cachePoint" not in entry:
            blocks.append(read(entry))
        elif blocks and entry["cachePoint"]["type"] == "default":
            blocks[-1] = blocks[-1] | {"cache_control": entry["cachePoint"]}
        else:
            raise Malformed(entry)
    if not blocks:
        raise Malformed("a message is empty")
    return blocks


def _tool_spec(tool):
    said = {name: tool[name] for name in ("name", "description") if name in tool}
    return {"toolSpec": said | {"inputSchema": {"json": tool["input_schema"]}}}


def _to_converse(block):
    match block:
        case {"type": "text", "text": text}:
            return {"text": text}
        case {"type": "image", "source": source}:
            return {"image": {"format": "png", "source": {"bytes": source["data"]}}}
        case {"type": "thinking", "thinking": text, "signature": signature}:
            return {"reasoningContent": {"reasoningText": {"text": text, "signature": signature}}}
        case {"type": "tool_use", "id": id, "name": name, "input": arguments}:
            return {"toolUse": {"toolUseId": id, "name": name, "input": arguments}}
        case {"type": "tool_result", "tool_use_id": id, "content": list(parts)}:
            return {"toolResult": {"toolUseId": id, "content": [_to_converse(part) for part in parts]}}
        case {"type": "tool_result", "tool_use_id": id, "content": text}:
            data = _as_object(text)
            part = {"json": data} if data else {"text": text}
            return {"toolResult": {"toolUseId": id, "content": [part]}}
        case {"type": "tool_addition", "tool": {"name": name}}:
            return {"toolAddition": {"tool": {"name": name}}}
        case {"type": "tool_removal", "tool": {"name": name}}:
            return {"toolRemoval": {"tool": {"name": name}}}
    raise NotImplementedError(block)


def _from_converse(block):
    if len(block) != 1:
        raise Malformed(block)
    match block:
        case {"text": str(text)}:
            return {"type": "text", "text": text}
        case {"json": dict(data)}:
            return {"type": "json", "json": data}
        case {"image": {"format": "png", "source": {"bytes": str(data)}}}:
            return {"type": "image", "data": data}
        case {"reasoningContent": {"reasoningText": {"text": text, "signature": signature}}}:
            return {"type": "thinking", "thinking": text, "signature": signature}
        case {"toolUse": {"toolUseId": id, "name": name, "input": arguments}}:
            return {"type": "tool_use", "id": id, "name": name, "input": arguments}
        case {"toolResult": {"toolUseId": id, "content": list(parts)}}:
            return {"type": "tool_result", "tool_use_id": id, "content": [_from_converse(part) for part in parts]}
        case {"toolAddition": _} | {"toolRemoval": _}:
            return {"type": "tool_change", **block}
    raise Malformed(block)


def _as_object(text):
    """Both APIs take a result as a JSON object too, and clients send their data so."""
    return {"rows": json.loads(text)} if text.startswith(("[{", "[\n")) else None


class Interactions:
    name = "interactions"
    wire = formats.INTERACTIONS
    takes_breakpoints = False

    def spell(self, request):
        tools = [
            {"type": "function", "name": tool["name"], "parameters": tool["input_schema"]}
            | {"description": tool.get("description", "")}
            for tool in request["tools"]
        ]
        body = {
            "model": _GEMINI_MODELS[request["model"]],
            "system_instruction": request["system"][0]["text"],
            "tools": tools,
            "input": [step for message in request["messages"] for step in _steps(message)],
        }
        return "/v1beta/interactions", body

    def read(self, path, body):
        messages = []
        for step in body["input"]:
            role, blocks = _from_step(step)
            if messages and messages[-1]["role"] == role:
                messages[-1]["content"] += blocks
            else:
                messages.append({"role": role, "content": blocks})
        system = body["system_instruction"]
        return {"model": body["model"], "system": system, "tools": body["tools"], "messages": messages}

    def respond(self, call, message, prompt_tokens):
        usage = {
            "total_input_tokens": prompt_tokens + 3,
            "total_cached_tokens": prompt_tokens,
            "total_output_tokens": OUTPUT_TOKENS,
        }
        status = "requires_action" if message["stop_reason"] == "tool_use" else "completed"
        steps = _steps({"role": "assistant", "content": message["content"]})
        return {"id": message["id"], "model": call.sent["model"], "status": status, "steps": steps, "usage": usage}


class HeldInteractions(Interactions):
    """The provider holds the history. A client that has edited its own copy sends all of that again."""

    name = "held interactions"

    def __init__(self):
        self._ids = {}  # Of each interaction, by the client's messages up to the end of its reply.
        self._held = {}  # The messages that the provider holds under each id.

    def spell(self, request):
        messages = request["messages"]
        ends = [at + 1 for at, message in enumerate(messages) if message["role"] == "assistant"]
        id = self._ids.get(json.dumps(messages[: ends[-1]])) if ends else None
        if id is None:
            return super().spell(request)
        path, body = super().spell(request | {"messages": messages[ends[-1] :]})
        return path, body | {"previous_interaction_id": id}

    def read(self, path, body):
        request = super().read(path, body)
        if "previous_interaction_id" not in body:
            return request
        return request | {"messages": self._held[body["previous_interaction_id"]] + request["messages"]}

    def respond(self, call, message, prompt_tokens):
        reply = {"role": "assistant", "content": message["content"]}
        self._ids[json.dumps([*call.asked["messages"], reply])] = message["id"]
        self._held[message["id"]] = [*call.sent["messages"], reply]
        return super().respond(call, message, prompt_tokens)


_GEMINI_MODELS = {BOUND: GEMINI, UNBOUND: "gemini-2.5-pro"}


def _steps(message):
    """A user's texts and images share one step. Every other block is a step of its own."""
    steps = []
    for block in message["content"]:
        if block["type"] not in ("text", "image"):
            steps.append(_to_step(block))
        elif message["role"] == "assistant":
            steps.append({"type": "model_output", "content": [_to_part(block)]})
        elif steps and steps[-1]["type"] == "user_input":
            steps[-1]["content"].append(_to_part(block))
        else:
            steps.append({"type": "user_input", "content": [_to_part(block)]})
    return steps


def _to_step(block):
    match block:
        case {"type": "thinking", "signature": signature}:
            return {"type": "thought", "signature": signature}
        case {"type": "tool_use", "id": id, "name": name, "input": arguments}:
            return {"type": "function_call", "id": id, "name": name, "arguments": arguments}
        case {"type": "tool_result", "tool_use_id": id, "content": list(parts)}:
            return {"type": "function_result", "call_id": id, "result": [_to_part(part) for part in parts]}
        case {"type": "tool_result", "tool_use_id": id, "content": text}:
            return {"type": "function_result", "call_id": id, "result": _as_object(text) or text}
    raise NotImplementedError(block)


def _to_part(block):
    if block["type"] == "image":
        return {"type": "image", "mime_type": "image/png", "data": block["source"]["data"]}
    return {"type": "text", "text": block["text"]}


def _from_step(step):
    """Whose step it is, and its blocks."""
    match step:
        case {"type": "user_input", "content": list(parts)}:
            return "user", [_from_part(part) for part in parts]
        case {"type": "model_output", "content": list(parts)}:
            return "assistant", [_from_part(part) for part in parts]
        case {"type": "thought", "signature": signature}:
            return "assistant", [{"type": "thinking", "signature": signature}]
        case {"type": "function_call", "id": id, "name": name, "arguments": dict(arguments)}:
            return "assistant", [{"type": "tool_use", "id": id, "name": name, "input": arguments}]
        case {"type": "function_result", "call_id": id, "result": list(parts)}:
            return "user", [{"type": "tool_result", "tool_use_id": id, "content": [_from_part(p) for p in parts]}]
        case {"type": "function_result", "call_id": id, "result": str() | dict() as result}:
            return "user", [{"type": "tool_result", "tool_use_id": id, "content": result}]
    raise Malformed(step)


def _from_part(part):
    match part:
        case {"type": "text", "text": str(), **rest} if not rest:
            return part
        case {"type": "image", "mime_type": "image/png", "data": str(), **rest} if not rest:
            return part
    raise Malformed(part)
