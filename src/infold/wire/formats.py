"""The wire formats, and how to tell which one a request speaks."""

import re
from collections.abc import Mapping
from typing import Any

from infold.wire.base import Purpose, Wire, objects, string
from infold.wire.chat import Chat
from infold.wire.converse import Converse
from infold.wire.gemini import Gemini
from infold.wire.interactions import Interactions
from infold.wire.messages import Messages
from infold.wire.responses import Responses

MESSAGES, CHAT, RESPONSES, GEMINI = Messages(), Chat(), Responses(), Gemini()
CONVERSE, INTERACTIONS = Converse(), Interactions()
WIRES: dict[str, Wire] = {wire.name: wire for wire in (MESSAGES, CHAT, RESPONSES, GEMINI, CONVERSE, INTERACTIONS)}

# Names that only one API has.
_CONVERSE_FIELDS = {"modelId", "toolConfig", "inferenceConfig", "additionalModelRequestFields"}
_CONVERSE_BLOCKS = {"toolUse", "toolResult", "cachePoint", "reasoningContent"}
_INTERACTIONS_FIELDS = {"previous_interaction_id", "system_instruction", "generation_config"}
_INTERACTIONS_STEPS = ("user_input", "model_output", "system_input", "thought", "function_result")

_ROUTES = [
    (re.compile(f"(?:{pattern})/?$"), wire, purpose)
    for wire in WIRES.values()
    for pattern, purpose in wire.routes.items()
]


def by_path(path: str) -> tuple[Wire, Purpose] | None:
    if "/threads/" in path or ("/chat/completions/" in path and path.endswith("/messages")):  # These are OpenAI's.
        return None
    return next(((wire, purpose) for pattern, wire, purpose in _ROUTES if pattern.search(path)), None)


def is_signed(authorization: str, target: str) -> bool:
    """Whether AWS SigV4 covers the request, so that any change would break it."""
    return authorization.startswith("AWS4-") or "X-Amz-Signature=" in target


def by_shape(body: Mapping[str, Any]) -> Wire:
    """For callers who have a request but no URL."""
    if "messages" not in body and "input" not in body:
        return GEMINI
    if "messages" not in body:
        has_steps = any(by_entry(entry) is INTERACTIONS for _, entry in objects(body["input"]))
        return INTERACTIONS if has_steps or _INTERACTIONS_FIELDS & body.keys() else RESPONSES
    for _, entry in objects(body["messages"]):
        wire = by_entry(entry)
        if wire and wire.history == "messages":
            return wire
    if _CONVERSE_FIELDS & body.keys():
        return CONVERSE
    has_schemas = any("input_schema" in tool for _, tool in objects(body.get("tools")))
    return MESSAGES if "system" in body or has_schemas else CHAT


def by_history(history: list[Any]) -> Wire:
    return next(filter(None, (by_entry(entry) for _, entry in objects(history))), CHAT)


def by_entry(entry: Mapping[str, Any]) -> Wire | None:
    """None for an entry that several APIs would take, such as a plain user message."""
    if "parts" in entry:
        return GEMINI
    if "role" not in entry and "type" in entry:
        return INTERACTIONS if _is_step(entry) else RESPONSES
    if entry.get("role") in ("tool", "function") or entry.get("tool_calls") or entry.get("function_call"):
        return CHAT
    blocks = [block for _, block in objects(entry.get("content"))]
    if any(string(block.get("type")) in ("tool_use", "tool_result", "thinking") for block in blocks):
        return MESSAGES
    return CONVERSE if any(_CONVERSE_BLOCKS & block.keys() for block in blocks) else None


def _is_step(entry: Mapping[str, Any]) -> bool:
    """Both Interactions and Responses have a `function_call`, but only the latter gives it a `call_id`."""
    is_call = entry["type"] == "function_call" and "call_id" not in entry and isinstance(entry.get("arguments"), dict)
    return is_call or entry["type"] in _INTERACTIONS_STEPS
