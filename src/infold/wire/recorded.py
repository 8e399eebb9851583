"""Messages as transcripts record them. They are in some API's form, but looser than a request, and none says which.

A part may be a bare string, a content may be one object, and a tool's output may be any JSON. Roles, calls and the
frames of results are read by the wire whose form they have. Content is given as Anthropic's blocks, files included.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

from infold.wire import formats
from infold.wire.base import Json, string
from infold.wire.model import Call, Item, Role
from infold.wire.responses import CALLS

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "model": "assistant",
}
# The provider ran these itself, or they are opaque to the client.
_PROVIDER_ITEMS = re.compile(
    r"(web_search|file_search|tool_search|image_generation|code_interpreter|mcp)_\w+"
    r"|compaction\w*|ghost_snapshot|item_reference|additional_tools"
)
_DATA_URL = re.compile(r"data:([\w/+.-]+);base64,")


@dataclass(frozen=True, slots=True)
class Output:
    """A tool's result. Its call has the id, the tool's name, or both."""

    call: Call
    content: str | list[Json]
    is_error: bool = False


Piece = Call | Output | Json  # The last is a block of text, an image or a document.


@dataclass(frozen=True, slots=True)
class Entry:
    role: Role
    pieces: list[Piece]


def read(entry: Json) -> Entry | None:
    """None for an entry of no known kind. Thinking is left out, and so is what only the provider can use."""
    role, kind = entry.get("role"), string(entry.get("type"))
    if role in ("tool", "function") and "parts" not in entry:
        call = formats.CHAT.item(entry | {"content": None}).blocks[0].call
        return Entry("tool", [Output(call, _output(entry.get("content")), entry.get("is_error") is True)])
    if string(role) in _ROLES or "parts" in entry:
        pieces = pieces_of(entry.get("content", entry.get("parts")))
        frame = formats.CHAT.item(entry | {"role": "assistant", "content": None})  # Chat's calls are beside it.
        return Entry(_ROLES.get(string(role), "user"), [*pieces, *_calls(frame)])
    if kind == "reasoning" or kind in CALLS:
        named = {"name": "shell"} | entry if kind == "local_shell_call" else entry
        return Entry("assistant", [*_calls(formats.RESPONSES.item(named))])
    if kind.removesuffix("_output") in CALLS:
        call = formats.RESPONSES.item(entry | {"output": None}).blocks[0].call
        return Entry("tool", [Output(call, _output(entry.get("output")))])
    return Entry("system", []) if _PROVIDER_ITEMS.fullmatch(kind) else None


def pieces_of(content: Any) -> list[Piece]:
    """Frameworks mix the forms within one message, so each part is read by itself."""
    pieces: list[Piece] = []
    for part in parts_of(content):
        answer = part.get("functionResponse") or part.get("function_response")
        if part.get("type") == "tool_use":
            pieces += _calls(formats.MESSAGES.item({"content": [part]}))
        elif part.get("functionCall") or part.get("function_call"):
            pieces += _calls(formats.GEMINI.item({"parts": [part]}))
        elif part.get("type") == "tool_result":
            call = formats.MESSAGES.item({"content": [part | {"content": None}]}).blocks[0].call
            pieces.append(Output(call, _output(part.get("content")), bool(part.get("is_error"))))
        elif answer:
            call = formats.GEMINI.item({"parts": [{"functionResponse": answer | {"response": None}}]}).blocks[0].call
            pieces.append(Output(call, *gemini_answer(answer)))
        else:
            pieces += blocks_of(part)
    return pieces


def parts_of(content: Any) -> list[Json]:
    """Any content as a list of objects."""
    parts = content if isinstance(content, list) else [content]
    return [{"text": part} if isinstance(part, str) else part for part in parts if isinstance(part, str | dict)]


def blocks_of(content: Any) -> list[Json]:
    """The text, images and documents in some content, as Anthropic's blocks."""
    blocks = []
    for part in parts_of(content):
        kind = part.get("type")
        if isinstance(part.get("text"), str):
            if part["text"] and not part.get("thought"):
                blocks.append({"type": "text", "text": part["text"]})
        elif kind in ("image", "document") and "source" in part:
            blocks.append({"type": kind, "source": part["source"]})
        elif url := part.get("image_url"):
            blocks.append(_linked(string(url.get("url") if isinstance(url, dict) else url)))
        elif data := part.get("inlineData"):
            blocks.append(_linked(f"data:{data.get('mimeType')};base64,{data.get('data')}"))
    return blocks


def gemini_answer(answer: Json) -> tuple[str, bool]:
    """The text of a function response, and whether it reports a failure."""
    response = answer.get("response")
    if not isinstance(response, dict):
        return _text(_output(response)), False
    only = next(iter(response.values())) if len(response) == 1 else response
    return _text(_output(only)), bool(response.get("error"))


def tools_of(tools: Any) -> list[Json]:
    """Any API's tool definitions, in Anthropic's form."""
    found = []
    for tool in parts_of(tools):
        if "input_schema" in tool:
            found.append(tool)
            continue
        for one in parts_of(tool.get("functionDeclarations") or tool.get("function") or tool):
            if name := string(one.get("name")):
                schema = one.get("parameters") or one.get("parametersJsonSchema") or {"type": "object"}
                found.append({"name": name, "description": string(one.get("description")), "input_schema": schema})
    return found


def _calls(item: Item) -> list[Call]:
    return [block.call for block in item.blocks if block.kind == "call"]


def _linked(url: str) -> Json:
    found = _DATA_URL.match(url)
    if not found:
        return {"type": "image", "source": {"type": "url", "url": url}}
    source = {"type": "base64", "media_type": found[1], "data": url[found.end() :]}
    return {"type": "image" if found[1].startswith("image/") else "document", "source": source}


def _output(content: Any) -> str | list[Json]:
    """A tool's output as text or as blocks. Any other value is written as JSON, which is how a model gets it."""
    if content is None or content == []:
        return ""
    if isinstance(content, str):
        return content
    if isinstance(content, dict) and isinstance(content.get("content"), str) and len(content) <= 2:
        return str(content["content"])
    is_typed = isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content)
    blocks = blocks_of(content) if is_typed else []
    return blocks or json.dumps(content, ensure_ascii=False)


def _text(output: str | list[Json]) -> str:
    if isinstance(output, str):
        return output
    return "\n".join(block["text"] for block in output if "text" in block)
