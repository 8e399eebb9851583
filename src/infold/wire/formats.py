"""The wire formats, and how to tell which one a request speaks."""

import re
from collections.abc import Mapping
from typing import Any

from infold.wire.base import Purpose, Wire, objects, string
from infold.wire.chat import Chat
from infold.wire.gemini import Gemini
from infold.wire.messages import Messages
from infold.wire.responses import Responses

MESSAGES, CHAT, RESPONSES, GEMINI = Messages(), Chat(), Responses(), Gemini()
WIRES: dict[str, Wire] = {wire.name: wire for wire in (MESSAGES, CHAT, RESPONSES, GEMINI)}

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
    if "messages" not in body:
        return RESPONSES if "input" in body else GEMINI
    tools = [tool for _, tool in objects(body.get("tools"))]
    signs = (by_entry(entry) for _, entry in objects(body["messages"]))
    fallback = MESSAGES if "system" in body or any("input_schema" in tool for tool in tools) else CHAT
    return next(filter(None, signs), fallback)


def by_history(history: list[Any]) -> Wire:
    return next(filter(None, (by_entry(entry) for _, entry in objects(history))), CHAT)


def by_entry(entry: Mapping[str, Any]) -> Wire | None:
    """None for an entry that several APIs would take, such as a plain user message."""
    if "parts" in entry:
        return GEMINI
    if "role" not in entry and "type" in entry:
        return RESPONSES
    if entry.get("role") in ("tool", "function") or entry.get("tool_calls") or entry.get("function_call"):
        return CHAT
    kinds = {string(block.get("type")) for _, block in objects(entry.get("content"))}
    return MESSAGES if kinds & {"tool_use", "tool_result", "thinking"} else None
