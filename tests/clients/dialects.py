"""The least of each API that a real coding agent accepts. Written apart from `infold.wire`, so that it can check it."""

import json
from dataclasses import dataclass
from hashlib import sha256
from itertools import count

_serial = count(1)


@dataclass
class Use:
    """The model calls a tool. A string in place of arguments makes it a call of a Responses custom tool."""

    name: str
    arguments: dict | str
    namespace: str = ""


def text_of(content):
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "") for part in content or [])


def blocks_of(content):
    """A message's blocks, less what may differ between requests without harm."""
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content or []
    return [{key: value for key, value in block.items() if key != "cache_control"} for block in blocks]


class Messages:
    @staticmethod
    def history(body):
        return [{"role": message["role"], "content": blocks_of(message["content"])} for message in body["messages"]]

    @staticmethod
    def results(history):
        blocks = [block for message in history for block in message["content"]]
        return [text_of(block.get("content")) for block in blocks if block["type"] == "tool_result"]

    @staticmethod
    def tools(body):
        return [tool["name"] for tool in body.get("tools", []) if not tool.get("defer_loading")]

    @classmethod
    def signature(cls, body, upto):
        """Binds a thinking block to the system prompt, the loaded tools and all messages before it."""
        tools = sorted((t for t in blocks_of(body.get("tools")) if not t.get("defer_loading")), key=lambda t: t["name"])
        prefix = [blocks_of(body.get("system")), tools, cls.history(body)[:upto]]
        return sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()

    @classmethod
    def thinking(cls, body):
        """For each thinking block, whether it still follows the prefix that it was signed for."""
        return [
            block["signature"] == cls.signature(body, index)
            for index, message in enumerate(cls.history(body))
            for block in message["content"]
            if block["type"] == "thinking"
        ]

    @classmethod
    def events(cls, body, step):
        serial = next(_serial)
        usage = {"input_tokens": len(json.dumps(body)) // 4, "output_tokens": 20}
        message = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "model": body["model"]}
        yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None, "usage": usage}}
        signed = {"type": "signature_delta", "signature": cls.signature(body, len(body["messages"]))}
        thought = {"type": "thinking_delta", "thinking": "Next step."}
        blocks = [({"type": "thinking", "thinking": "", "signature": ""}, [thought, signed])]
        if isinstance(step, Use):
            start = {"type": "tool_use", "id": f"toolu_{serial}", "name": step.name, "input": {}}
            blocks.append((start, [{"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}]))
        else:
            blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": step}]))
        for index, (start, deltas) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": start}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        stop = "tool_use" if isinstance(step, Use) else "end_turn"
        yield {"type": "message_delta", "delta": {"stop_reason": stop, "stop_sequence": None}, "usage": usage}
        yield {"type": "message_stop"}


class Responses:
    @staticmethod
    def history(body):
        return body["input"]

    @staticmethod
    def results(history):
        return [text_of(item["output"]) for item in history if item.get("type", "").endswith("_call_output")]

    @staticmethod
    def tools(body):
        tools = body.get("tools", []) + [tool for item in body["input"] for tool in item.get("tools", [])]
        return [inner.get("name", inner["type"]) for tool in tools for inner in tool.get("tools", [tool])]

    @staticmethod
    def events(body, step):
        serial = next(_serial)
        items = [{"type": "reasoning", "id": f"rs_{serial}", "summary": [], "encrypted_content": f"sealed{serial}"}]
        if not isinstance(step, Use):
            content = [{"type": "output_text", "text": step, "annotations": []}]
            items.append({"type": "message", "id": f"msg_{serial}", "role": "assistant", "content": content})
        else:
            call = {"call_id": f"call_{serial}", "name": step.name, "status": "completed"}
            call |= {"namespace": step.namespace} if step.namespace else {}
            if isinstance(step.arguments, str):
                items.append({"type": "custom_tool_call", "id": f"ctc_{serial}", **call, "input": step.arguments})
            else:
                arguments = json.dumps(step.arguments)
                items.append({"type": "function_call", "id": f"fc_{serial}", **call, "arguments": arguments})
        items = items if body.get("generate", True) else []
        response = {"id": f"resp_{serial}", "object": "response", "created_at": 1, "model": body["model"]}
        yield {"type": "response.created", "response": response}
        for index, item in enumerate(items):
            blank = {"content": []} if item["type"] == "message" else {}
            yield {"type": "response.output_item.added", "output_index": index, "item": item | blank}
            if blank:
                at = {"item_id": item["id"], "output_index": index, "content_index": 0}
                yield {"type": "response.output_text.delta", **at, "delta": step}
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        tokens = len(json.dumps(body)) // 4
        usage = {"input_tokens": tokens, "output_tokens": 20, "total_tokens": tokens + 20}
        yield {"type": "response.completed", "response": {**response, "output": items, "usage": usage}}


class Chat:
    @staticmethod
    def history(body):
        return body["messages"]

    @staticmethod
    def results(history):
        return [text_of(message["content"]) for message in history if message["role"] == "tool"]

    @staticmethod
    def tools(body):
        return [tool["function"]["name"] for tool in body.get("tools", [])]

    @staticmethod
    def events(body, step):
        serial = next(_serial)
        chunk = {"id": f"chatcmpl-{serial}", "object": "chat.completion.chunk", "created": 1, "model": body["model"]}
        delta, stop = {"content": step}, "stop"
        if isinstance(step, Use):
            function = {"name": step.name, "arguments": json.dumps(step.arguments, separators=(",", ":"))}
            call = {"index": 0, "id": f"call_{serial}", "type": "function", "function": function}
            delta, stop = {"tool_calls": [call]}, "tool_calls"
        yield {**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
        yield {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": stop}]}
        tokens = len(json.dumps(body)) // 4
        usage = {"prompt_tokens": tokens, "completion_tokens": 20, "total_tokens": tokens + 20}
        usage["prompt_tokens_details"] = {"cached_tokens": tokens * 9 // 10}
        yield {**chunk, "choices": [], "usage": usage}


class Gemini:
    @staticmethod
    def history(body):
        return body["contents"]

    @staticmethod
    def results(history):
        parts = [part for content in history for part in content["parts"]]
        answers = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
        return [answer.get("output") or answer["error"] for answer in answers]

    @staticmethod
    def tools(body):
        return [tool["name"] for group in body.get("tools", []) for tool in group.get("functionDeclarations", [])]

    @staticmethod
    def events(body, step):
        part = {"text": step}
        if isinstance(step, Use):
            part = {"functionCall": {"name": step.name, "args": step.arguments}, "thoughtSignature": "c2lnbmVk"}
        tokens = len(json.dumps(body)) // 4
        usage = {"promptTokenCount": tokens, "candidatesTokenCount": 20, "totalTokenCount": tokens + 20}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}
        yield {"candidates": [candidate], "usageMetadata": usage}
