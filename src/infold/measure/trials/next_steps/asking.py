"""Gets one next step from a live model, and answers the unfolds that it makes on the way."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from infold.errors import InfoldError
from infold.library import tool
from infold.live import Model
from infold.measure.trials.next_steps.steps import Step, ToolCall
from infold.transcripts import text_of
from infold.wire import answer, formats
from infold.wire.base import Json, Wire, table
from infold.wire.model import Answer, Call, digest

Unfold = Callable[[Mapping[str, Any]], tuple[str, bool]]  # From a call's arguments to its text, and if it failed.
Send = Callable[[Model, Json], Json]

_LONGEST_CHAT_ID = 40  # OpenAI refuses a longer one.
_MOST_ROUNDS = 6  # A model that is still unfolding after so many calls has that for its step.


def next_step(model: Model, request: Json, unfold: Unfold, send: Send) -> Step:
    """`request` is in Anthropic's form, whichever API the model has."""
    messages = list(request["messages"])
    unfolds = 0
    for _ in range(_MOST_ROUNDS):
        asked = request | {"messages": messages}
        text, calls = _reply_in(model, send(model, asked if model.api == "anthropic" else _as_chat(asked)))
        fetches = [call for call in calls if call.name == tool.NAME]
        if not fetches:
            break
        # Other calls of the same reply cannot be answered, so the model is left to make them again.
        unfolds += len(fetches)
        uses = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments} for call in fetches]
        results = [formats.MESSAGES.reply(call, *unfold(call.arguments)) for call in fetches]
        messages = [*messages, {"role": "assistant", "content": uses}, {"role": "user", "content": results}]
    return Step(tuple(ToolCall(call.name, dict(call.arguments)) for call in calls), text, unfolds)


def usage_in(model: Model, response: Json) -> Answer:
    heard = Answer(200)
    answer.hear(_wire_of(model), response, heard)
    return heard


def _wire_of(model: Model) -> Wire:
    return formats.MESSAGES if model.api == "anthropic" else formats.CHAT


def _reply_in(model: Model, response: Json) -> tuple[str, list[Call]]:
    message = response
    if model.api != "anthropic":
        choices = response.get("choices")
        message = table(table(choices[0]).get("message")) if isinstance(choices, list) and choices else {}
    if "content" not in message and "tool_calls" not in message:
        raise InfoldError(f"the answer for {model.name} is not a model's reply")
    blocks = _wire_of(model).item(message | {"role": "assistant"}).blocks
    text = "\n".join(block.text for block in blocks if block.kind == "text")
    return text, [block.call for block in blocks if block.kind == "call"]


def _as_chat(request: Json) -> Json:
    """Images and documents are left out, of both histories alike."""
    messages = [{"role": "system", "content": request["system"]}] if request.get("system") else []
    for message in request["messages"]:
        messages += _chat_messages(message)
    tools = [
        formats.CHAT.define(each["name"], each.get("description", ""), each["input_schema"])
        for each in request["tools"]
    ]
    return {"messages": messages, "tools": tools}


def _chat_messages(message: Json) -> list[Json]:
    blocks = message["content"] if isinstance(message["content"], list) else []
    text = text_of(message["content"])
    if message["role"] == "assistant":
        calls = [_chat_call(block) for block in blocks if block["type"] == "tool_use"]
        reply: Json = {"role": "assistant", "content": text}
        return [reply | {"tool_calls": calls}] if calls else [reply]
    results = [
        {"role": "tool", "tool_call_id": _chat_id(block["tool_use_id"]), "content": text_of(block.get("content"))}
        for block in blocks
        if block["type"] == "tool_result"
    ]
    if text or not results:
        results.append({"role": message["role"], "content": text})
    return results


def _chat_call(block: Json) -> Json:
    function = {"name": block["name"], "arguments": json.dumps(block["input"], ensure_ascii=False)}
    return {"id": _chat_id(block["id"]), "type": "function", "function": function}


def _chat_id(id: str) -> str:
    return id if len(id) <= _LONGEST_CHAT_ID else digest(id)
