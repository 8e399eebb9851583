"""One conversation, spelled in each API, so that a test can be written once for all wire formats."""

import json
from dataclasses import dataclass, field

import infold
from support.bedrock import frame


def sse(*events, named=True):
    return b"".join(
        (f"event: {event['type']}\n" * named if named else "").encode()
        + f"data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()
        for event in events
    )


@dataclass
class Step:
    result: str
    tool: str = "Bash"
    arguments: dict = field(default_factory=lambda: {"command": "./step.sh"})
    id: str = ""
    thinking: bool = False


def steps_of(results):
    steps = [each if isinstance(each, Step) else Step(each) for each in results]
    return [Step(s.result, s.tool, s.arguments, s.id or f"call_{n}", s.thinking) for n, s in enumerate(steps)]


class Messages:
    name, api, path, model = "messages", "anthropic", "/v1/messages", "claude-sonnet-4-5"

    def request(self, *results, unfold=True, ask="Run the next step.", **more):
        history = [{"role": "user", "content": [{"type": "text", "text": ask}]}]
        for step in steps_of(results):
            thought = [{"type": "thinking", "thinking": "", "signature": "signed"}] * step.thinking
            call = {"type": "tool_use", "id": step.id, "name": step.tool, "input": step.arguments}
            result = {"type": "tool_result", "tool_use_id": step.id, "content": step.result}
            history += [{"role": "assistant", "content": [*thought, call]}, {"role": "user", "content": [result]}]
        history[-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
        tools = [{"name": "Bash", "input_schema": {"type": "object"}}] + [infold.unfold_tool("anthropic")] * unfold
        system = [{"type": "text", "text": "You are an agent.", "cache_control": {"type": "ephemeral"}}]
        return {"model": self.model, "max_tokens": 99, "system": system, "tools": tools, "messages": history} | more

    def holders(self, body):
        blocks = [b for m in body["messages"] if isinstance(m["content"], list) for b in m["content"]]
        return [(block, "content") for block in blocks if block["type"] == "tool_result"]

    def reply(self, text="Done.", fresh=100, read=900, output=7):
        usage = {"input_tokens": fresh, "cache_read_input_tokens": read, "output_tokens": output}
        content = [{"type": "text", "text": text}]
        reply = {"id": "msg_1", "type": "message", "role": "assistant", "model": self.model, "content": content}
        return reply | {"stop_reason": "end_turn", "usage": usage}

    def stream(self, text="Done.", **usage):
        whole = self.reply(text, **usage)
        opening = whole | {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
        output = {"output_tokens": whole["usage"]["output_tokens"]}
        return sse(
            {"type": "message_start", "message": opening},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": output},
            {"type": "message_stop"},
        )


class Chat:
    name, api, path, model = "chat", "openai", "/v1/chat/completions", "gpt-5.5"

    def request(self, *results, unfold=True, ask="Run the next step.", **more):
        history = [{"role": "system", "content": "You are an agent."}, {"role": "user", "content": ask}]
        for step in steps_of(results):
            function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
            history += [
                {"role": "assistant", "tool_calls": [{"id": step.id, "type": "function", "function": function}]},
                {"role": "tool", "tool_call_id": step.id, "content": step.result},
            ]
        tools = [{"type": "function", "function": {"name": "Bash"}}] + [infold.unfold_tool("openai")] * unfold
        return {"model": self.model, "messages": history, "tools": tools} | more

    def holders(self, body):
        return [(message, "content") for message in body["messages"] if message["role"] == "tool"]

    def reply(self, text="Done.", fresh=100, read=900, output=7):
        usage = {"prompt_tokens": fresh + read, "completion_tokens": output, "total_tokens": fresh + read + output}
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        reply = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": self.model}
        return reply | {"choices": [choice], "usage": usage | {"prompt_tokens_details": {"cached_tokens": read}}}

    def stream(self, text="Done.", **usage):
        whole = self.reply(text, **usage) | {"object": "chat.completion.chunk"}
        deltas = [({"role": "assistant", "content": text}, None), ({}, "stop")]
        chunks = [whole | {"usage": None, "choices": [{"index": 0, "delta": d, "finish_reason": r}]} for d, r in deltas]
        return sse(*chunks, whole | {"choices": []}, named=False) + b"data: [DONE]\n\n"


class Responses:
    name, api, path, model = "responses", "responses", "/v1/responses", "gpt-5.5"

    def request(self, *results, unfold=True, ask="Run the next step.", **more):
        history = [{"role": "user", "content": ask}]
        for step in steps_of(results):
            history += [{"type": "reasoning", "summary": [], "encrypted_content": "sealed"}] * step.thinking
            history += [
                {
                    "type": "function_call",
                    "call_id": step.id,
                    "name": step.tool,
                    "arguments": json.dumps(step.arguments),
                },
                {"type": "function_call_output", "call_id": step.id, "output": step.result},
            ]
        tools = [{"type": "function", "name": "Bash"}] + [infold.unfold_tool("responses")] * unfold
        return {"model": self.model, "instructions": "You are an agent.", "input": history, "tools": tools} | more

    def holders(self, body):
        return [(item, "output") for item in body["input"] if item.get("type", "").endswith("_call_output")]

    def reply(self, text="Done.", fresh=100, read=900, output=7):
        usage = {"input_tokens": fresh + read, "input_tokens_details": {"cached_tokens": read}, "output_tokens": output}
        content = [{"type": "output_text", "text": text, "annotations": []}]
        message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
        reply = {"id": "resp_1", "object": "response", "created_at": 1, "model": self.model, "status": "completed"}
        return reply | {"output": [message], "usage": usage}

    def stream(self, text="Done.", **usage):
        whole = self.reply(text, **usage)
        return sse(
            {"type": "response.created", "response": whole | {"output": [], "usage": None, "status": "in_progress"}},
            {"type": "response.output_item.done", "output_index": 0, "item": whole["output"][0]},
            {"type": "response.completed", "response": whole},
        )


class Gemini:
    name, api, model = "gemini", "gemini", "gemini-3-pro-preview"
    path = f"/v1beta/models/{model}:generateContent"

    def request(self, *results, unfold=True, ask="Run the next step.", **more):
        history = [{"role": "user", "parts": [{"text": ask}]}]
        for step in steps_of(results):  # With no ids, as Gemini allows.
            call = {"functionCall": {"name": step.tool, "args": step.arguments}, "thoughtSignature": "c2lnbmVk"}
            result = {"functionResponse": {"name": step.tool, "response": {"output": step.result}}}
            history += [{"role": "model", "parts": [call]}, {"role": "user", "parts": [result]}]
        tools = [{"functionDeclarations": [{"name": "Bash"}]}] + [infold.unfold_tool("gemini")] * unfold
        return {
            "systemInstruction": {"parts": [{"text": "You are an agent."}]},
            "contents": history,
            "tools": tools,
        } | more

    def holders(self, body):
        parts = [part for content in body["contents"] for part in content["parts"]]
        return [(part["functionResponse"]["response"], "output") for part in parts if "functionResponse" in part]

    def reply(self, text="Done.", fresh=100, read=900, output=7):
        usage = {"promptTokenCount": fresh + read, "cachedContentTokenCount": read, "candidatesTokenCount": output}
        candidate = {"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP"}
        return {"candidates": [candidate], "usageMetadata": usage}

    def stream(self, text="Done.", **usage):
        first = {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}}]}
        return sse(first, self.reply("", **usage), named=False)


class Converse:
    name, api, model = "converse", "converse", "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
    path = f"/model/{model}/converse"

    def request(self, *results, unfold=True, ask="Run the next step.", **more):
        history = [{"role": "user", "content": [{"text": ask}]}]
        for step in steps_of(results):
            thought = [{"reasoningContent": {"reasoningText": {"text": "", "signature": "signed"}}}] * step.thinking
            call = {"toolUse": {"toolUseId": step.id, "name": step.tool, "input": step.arguments}}
            result = {"toolResult": {"toolUseId": step.id, "content": [{"text": step.result}]}}
            history += [{"role": "assistant", "content": [*thought, call]}, {"role": "user", "content": [result]}]
        history[-1]["content"].append({"cachePoint": {"type": "default"}})
        tools = [{"toolSpec": {"name": "Bash", "inputSchema": {"json": {"type": "object"}}}}]
        tools += [infold.unfold_tool("converse")] * unfold
        system = [{"text": "You are an agent."}, {"cachePoint": {"type": "default"}}]
        return {"system": system, "toolConfig": {"tools": tools}, "messages": history} | more

    def holders(self, body):
        results = [b["toolResult"] for m in body["messages"] for b in m["content"] if "toolResult" in b]
        return [(part, "text" if "text" in part else "json") for result in results for part in result["content"]]

    def reply(self, text="Done.", fresh=100, read=900, output=7):
        usage = {"inputTokens": fresh, "cacheReadInputTokens": read, "outputTokens": output}
        usage["totalTokens"] = fresh + read + output
        message = {"role": "assistant", "content": [{"text": text}]}
        return {"output": {"message": message}, "stopReason": "end_turn", "usage": usage, "metrics": {"latencyMs": 1}}

    def stream(self, text="Done.", **usage):
        whole = self.reply(text, **usage)
        events = {
            "messageStart": {"role": "assistant"},
            "contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": text}},
            "contentBlockStop": {"contentBlockIndex": 0},
            "messageStop": {"stopReason": "end_turn"},
            "metadata": {"usage": whole["usage"], "metrics": whole["metrics"]},
        }
        return b"".join(frame(kind, payload) for kind, payload in events.items())


class Interactions:
    name, api, path, model = "interactions", "interactions", "/v1beta/interactions", "gemini-3-pro-preview"

    def request(self, *results, unfold=True, ask="Run the next step.", **more):
        history = [{"type": "user_input", "content": [{"type": "text", "text": ask}]}]
        for step in steps_of(results):
            history += [{"type": "thought", "signature": "c2lnbmVk"}] * step.thinking
            history += [
                {"type": "function_call", "id": step.id, "name": step.tool, "arguments": step.arguments},
                {"type": "function_result", "call_id": step.id, "result": step.result},
            ]
        tools = [{"type": "function", "name": "Bash"}] + [infold.unfold_tool("interactions")] * unfold
        return {"model": self.model, "system_instruction": "You are an agent.", "input": history, "tools": tools} | more

    def holders(self, body):
        return [(step, "result") for step in body["input"] if step["type"] == "function_result"]

    def reply(self, text="Done.", fresh=100, read=900, output=7):
        usage = {"total_input_tokens": fresh + read, "total_cached_tokens": read, "total_output_tokens": output}
        steps = [{"type": "model_output", "content": [{"type": "text", "text": text}]}]
        return {"id": "v1_1", "model": self.model, "status": "completed", "steps": steps, "usage": usage}

    def stream(self, text="Done.", **usage):
        whole = self.reply(text, **usage) | {"steps": None}
        return sse(
            {"event_type": "interaction.created", "interaction": {"id": "v1_1", "status": "in_progress"}},
            {"event_type": "step.start", "index": 0, "step": {"type": "model_output"}},
            {"event_type": "step.delta", "index": 0, "delta": {"type": "text", "text": text}},
            {"event_type": "step.stop", "index": 0},
            {"event_type": "interaction.completed", "interaction": whole},
            named=False,
        )


MESSAGES, CHAT, RESPONSES, GEMINI = DIALECTS = Messages(), Chat(), Responses(), Gemini()
CONVERSE, INTERACTIONS = Converse(), Interactions()
ALL_DIALECTS = (*DIALECTS, CONVERSE, INTERACTIONS)


def results_in(dialect, body):
    body = json.loads(body) if isinstance(body, bytes) else body
    return [holder[key] for holder, key in dialect.holders(body)]


def dialect_of(path):
    endings = {"/messages": MESSAGES, "/chat/completions": CHAT, "/responses": RESPONSES, "enerateContent": GEMINI}
    endings |= {"/converse": CONVERSE, "/converse-stream": CONVERSE, "/interactions": INTERACTIONS}
    return next((dialect for ending, dialect in endings.items() if path.endswith(ending)), None)
