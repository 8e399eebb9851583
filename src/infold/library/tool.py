"""The unfold tool: its definition for each API, and its answer to a call."""

import copy
import json
from collections.abc import Mapping
from typing import Any, Literal

from infold import markers
from infold.engine import Engine
from infold.errors import InfoldError
from infold.folders.unfold import unfolding
from infold.library import objects, session
from infold.wire import attachments, formats
from infold.wire.base import Wire
from infold.wire.toolset import is_unfold

Api = Literal["anthropic", "openai", "responses", "gemini", "converse", "interactions"]

# These words are part of every request's cached prefix, and of what thinking is bound to. Changing them costs both.
NAME = "unfold"
DESCRIPTION = (
    "Gets the exact text behind an [infold ID: ...] marker in an earlier tool result. "
    "Pass lines or query to get only the part that you need."
)
PARAMETERS = {
    "id": "The marker's ID",
    "lines": 'A range as markers count them, such as "40-90"',
    "query": "Words to find, or field:value for records",
}
SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {name: {"type": "string", "description": text} for name, text in PARAMETERS.items()},
    "required": ["id"],
}

_NO_IMAGES = 'nothing: it is an image, which cannot be shown here. For its base64, pass lines="1"'
_APIS: dict[str, Wire] = {"anthropic": formats.MESSAGES, "openai": formats.CHAT, **formats.WIRES}


def unfold_tool(api: Api = "anthropic") -> dict[str, Any]:
    """The definition to list in `tools`, from a conversation's first request on. "openai" is Chat Completions."""
    if api not in _APIS:
        raise ValueError(f"api must be anthropic, openai, responses, gemini, converse or interactions, not {api!r}")
    return _APIS[api].define(NAME, DESCRIPTION, copy.deepcopy(SCHEMA))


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
    picture = image(session.engine(), made.arguments)
    with_picture = attachments.reply(wire, made, *picture) if picture else None
    return with_picture or wire.reply(made, *answer(session.engine(), made.arguments))


def image(engine: Engine, arguments: Mapping[str, Any]) -> tuple[str, attachments.Image] | None:
    """A marker line and the image, if the call asks for one that a checkpoint dropped."""
    id = markers.id_from(str(arguments.get("id")))
    if arguments.get("lines"):
        return None
    try:
        found = attachments.image_in(engine.original(id))
    except InfoldError:  # `answer` says what is wrong.
        return None
    return (markers.unfolded(id, "an image"), found) if found else None


def answer(engine: Engine, arguments: Mapping[str, Any]) -> tuple[str, bool]:
    """The text for the model, paged, and whether it is an error. A model's mistake is never an exception."""
    id, lines, query = (None if (value := arguments.get(name)) is None else str(value) for name in PARAMETERS)
    try:
        bare = markers.id_from(id or "")
        original = engine.original(id or "")
        if not lines and attachments.image_in(original):
            return markers.unfolded(bare, _NO_IMAGES), False
        page = unfolding.answer(bare, original, lines, query)
    except InfoldError as error:
        return str(error), True
    engine.feedback.unfolded(bare, lines, query)
    return page, False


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
