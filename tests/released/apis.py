"""Spells a list of tool results as a request to each API.

The fixed goldens were recorded over these very bytes. That is why the dialects of the other tests, which are free to
change, are not used here.
"""

import json

SYSTEM = "You look after the software of a parcel service."
UNFOLD = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
BREAKPOINT = {"type": "ephemeral"}


def _tools(case):
    tools = {"Bash": {"type": "object"}, "Read": {"type": "object"}}
    if case.offers_unfold:
        tools["mcp__infold__unfold"] = UNFOLD
    return tools.items()


def messages(case, results):
    history = [{"role": "user", "content": [{"type": "text", "text": case.task}]}]
    for id, result in results.items():
        reply = [{"type": "tool_use", "id": id, "name": result.tool, "input": result.arguments}]
        if case.thinks:
            reply.insert(0, {"type": "thinking", "thinking": "", "signature": f"signed before {id}"})
        answer = {"type": "tool_result", "tool_use_id": id, "content": result.text}
        history += [{"role": "assistant", "content": reply}, {"role": "user", "content": [answer]}]
    system = [{"type": "text", "text": SYSTEM}]
    if case.sets_breakpoints:
        system[0]["cache_control"] = BREAKPOINT
        history[-1]["content"][-1]["cache_control"] = BREAKPOINT
    tools = [{"name": name, "input_schema": schema} for name, schema in _tools(case)]
    return {"model": case.model, "max_tokens": 4096, "system": system, "tools": tools, "messages": history}


def chat(case, results):
    history = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": case.task}]
    for id, result in results.items():
        function = {"name": result.tool, "arguments": json.dumps(result.arguments)}
        history.append({"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function}]})
        history.append({"role": "tool", "tool_call_id": id, "content": result.text})
    tools = [{"type": "function", "function": {"name": name, "parameters": schema}} for name, schema in _tools(case)]
    return {"model": case.model, "messages": history, "tools": tools}


def responses(case, results):
    history = [{"role": "user", "content": case.task}]
    for id, result in results.items():
        arguments = json.dumps(result.arguments)
        history.append({"type": "reasoning", "summary": [], "encrypted_content": f"sealed before {id}"})
        history.append({"type": "function_call", "call_id": id, "name": result.tool, "arguments": arguments})
        history.append({"type": "function_call_output", "call_id": id, "output": result.text})
    tools = [{"type": "function", "name": name, "parameters": schema} for name, schema in _tools(case)]
    return {"model": case.model, "instructions": SYSTEM, "input": history, "tools": tools}


def gemini(case, results):
    history = [{"role": "user", "parts": [{"text": case.task}]}]
    for id, result in results.items():
        call = {"id": id, "name": result.tool, "args": result.arguments}
        answer = {"id": id, "name": result.tool, "response": {"output": result.text}}
        history.append({"role": "model", "parts": [{"functionCall": call, "thoughtSignature": "c2lnbmVk"}]})
        history.append({"role": "user", "parts": [{"functionResponse": answer}]})
    tools = [{"functionDeclarations": [{"name": name, "parameters": schema} for name, schema in _tools(case)]}]
    return {"systemInstruction": {"parts": [{"text": SYSTEM}]}, "contents": history, "tools": tools}


SPELLINGS = {"messages": messages, "chat": chat, "responses": responses, "gemini": gemini}
MODELS = {"messages": "claude-sonnet-4-5", "chat": "gpt-5.5", "responses": "gpt-5.5", "gemini": "gemini-3-pro-preview"}
PATHS = {
    "messages": "/v1/messages",
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "gemini": "/v1beta/models/gemini-3-pro-preview:generateContent",
}


def results_in(wire, body):
    """The text of each tool result in a request, in order."""
    request = json.loads(body)
    if wire == "chat":
        return [message["content"] for message in request["messages"] if message["role"] == "tool"]
    if wire == "responses":
        return [item["output"] for item in request["input"] if "output" in item]
    if wire == "gemini":
        parts = [part for content in request["contents"] for part in content["parts"]]
        return [part["functionResponse"]["response"]["output"] for part in parts if "functionResponse" in part]
    blocks = [block for message in request["messages"] for block in message["content"]]
    return [block["content"] for block in blocks if block["type"] == "tool_result"]
