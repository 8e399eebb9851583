"""The unfold tool: its definition for each API, and its answer to a call."""

import json
from typing import Any, Literal

from infold.library import objects, session
from infold.runtime.unfolding import answer, image, result_of
from infold.wire import formats
from infold.wire.base import Wire
from infold.wire.toolset import is_unfold
from infold.wire.unfold_tool import DESCRIPTION, NAME, PARAMETERS, SCHEMA, definition

__all__ = ["DESCRIPTION", "NAME", "PARAMETERS", "SCHEMA", "answer", "handle_unfold", "image", "unfold_tool"]

Api = Literal["anthropic", "openai", "responses", "gemini", "converse", "interactions"]

_APIS: dict[str, Wire] = {"anthropic": formats.MESSAGES, "openai": formats.CHAT, **formats.WIRES}


def unfold_tool(api: Api = "anthropic") -> dict[str, Any]:
    """The definition to list in `tools`, from a conversation's first request on. "openai" is Chat Completions."""
    if api not in _APIS:
        raise ValueError(f"api must be anthropic, openai, responses, gemini, converse or interactions, not {api!r}")
    return definition(_APIS[api])


def handle_unfold(call: Any) -> dict[str, Any] | None:
    """Answers a model's tool call with the result to send back, in the same API's shape.

    Takes an Anthropic `tool_use` block, a Chat tool call, a `function_call` of Responses or Interactions, a Gemini
    function call or a Converse `toolUse` block, as the SDK's object or as a dict. Returns None for anything that is
    not a call of unfold.
    """
    value = json.loads(objects.to_json(call))
    if not isinstance(value, dict):
        return None
    wire, entry = _as_entry(value)
    made = next((block.call for block in wire.item(entry).blocks if block.kind == "call"), None)
    if made is None or not (made.name == NAME or (is_unfold(made.name) and "id" in made.arguments)):
        return None
    return result_of(session.engine(), wire, made)


def _as_entry(call: dict[str, Any]) -> tuple[Wire, dict[str, Any]]:
    if call.get("type") == "function_call":
        return formats.by_entry(call) or formats.RESPONSES, call
    if "toolUse" in call or "toolUseId" in call:
        return formats.CONVERSE, {"role": "assistant", "content": [{"toolUse": call.get("toolUse", call)}]}
    if "function" in call:
        return formats.CHAT, {"role": "assistant", "tool_calls": [call]}
    if "type" in call:
        return formats.MESSAGES, {"role": "assistant", "content": [call]}
    return formats.GEMINI, {"role": "model", "parts": [{"functionCall": call} if "name" in call else call]}
