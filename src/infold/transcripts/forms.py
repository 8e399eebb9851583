"""One message in the form of any API (Messages, Chat, Responses, Gemini), added to a draft."""

import json
import re
from typing import Any

from infold.transcripts.draft import Draft
from infold.transcripts.model import Json, text_of
from infold.wire.base import string

_DATA_URL = re.compile(r"data:([\w/+.-]+);base64,")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
# The provider ran these itself, or they are opaque to the client.
_PROVIDER_ITEMS = re.compile(
    r"(web_search|file_search|tool_search|image_generation|code_interpreter|mcp)_\w+"
    r"|compaction\w*|ghost_snapshot|item_reference|additional_tools"
)


def add_message(draft: Draft, item: Json, key: str = "") -> bool:
    """Whether the item was of a known kind. Items that share a `key` are parts of one reply."""
    role, kind = item.get("role"), string(item.get("type"))
    content = item.get("content", item.get("parts"))
    if role in ("system", "developer"):
        draft.instruct(text_of(blocks_of(content)))
    elif role in ("assistant", "model"):
        _add_reply(draft, item, content, key)
    elif role in ("tool", "function") and "parts" not in item:
        draft.result(
            string(item.get("tool_call_id") or item.get("name")), _output(content), item.get("is_error") is True
        )
    elif role in ("user", "tool", "function") or "parts" in item:
        add_results(draft, content)
        draft.say(blocks_of(content))
    elif kind == "reasoning":
        draft.reply()  # Its text is left out, but the reply begins here.
    elif kind in _CALLS:
        draft.reply()
        arguments = _parsed(item["arguments"]) if "arguments" in item else item.get("input", item.get("action"))
        draft.call(string(item.get("call_id")), string(item.get("name")) or "shell", arguments)
    elif kind.removesuffix("_output") in _CALLS:
        draft.result(string(item.get("call_id")), _output(item.get("output")))
    else:
        return bool(_PROVIDER_ITEMS.fullmatch(kind))
    return True


def add_results(draft: Draft, content: Any) -> None:
    for part in parts_of(content):
        if part.get("type") == "tool_result":
            draft.result(string(part.get("tool_use_id")), _output(part.get("content")), bool(part.get("is_error")))
        elif answer := part.get("functionResponse") or part.get("function_response"):
            text, failed = gemini_answer(answer)
            # A client may make up an id for the answer to a call that had none.
            id = string(answer.get("id"))
            draft.result(id if draft.awaits(id) else string(answer.get("name")), text, failed)


def gemini_answer(answer: Json) -> tuple[str, bool]:
    """The text of a function response, and whether it reports a failure."""
    response = answer.get("response")
    if not isinstance(response, dict):
        return text_of(_output(response)), False
    only = next(iter(response.values())) if len(response) == 1 else response
    return text_of(_output(only)), bool(response.get("error"))


def parts_of(content: Any) -> list[Json]:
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


def tools_of(tools: Any) -> list[Json]:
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


def _add_reply(draft: Draft, item: Json, content: Any, key: str) -> None:
    reply = draft.reply(key)
    for part in parts_of(content):
        if part.get("type") == "tool_use":
            draft.call(string(part.get("id")), string(part.get("name")), part.get("input"))
        elif call := part.get("functionCall") or part.get("function_call"):
            draft.call(string(call.get("id")), string(call.get("name")), call.get("args"))
        else:
            reply.blocks += [block for block in blocks_of(part) if block.get("text", "image").strip()]
    for call in item.get("tool_calls") or ([{"function": item["function_call"]}] if item.get("function_call") else ()):
        function = call.get("function") or call["custom"]
        arguments = _parsed(function.get("arguments", function.get("input")))
        draft.call(string(call.get("id")), string(function.get("name")), arguments)


def _linked(url: str) -> Json:
    if not (match := _DATA_URL.match(url)):
        return {"type": "image", "source": {"type": "url", "url": url}}
    source = {"type": "base64", "media_type": match[1], "data": url[match.end() :]}
    return {"type": "image" if match[1].startswith("image/") else "document", "source": source}


def _parsed(arguments: Any) -> Any:
    try:
        value = json.loads(arguments or "{}")
    except (ValueError, TypeError):
        return arguments
    return value if isinstance(value, dict) else arguments


def _output(content: Any) -> str | list[Json]:
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, dict) and isinstance(content.get("content"), str) and len(content) <= 2:
        return str(content["content"])
    is_blocks = isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content)
    return (is_blocks and blocks_of(content)) or (json.dumps(content, ensure_ascii=False) if content != [] else "")
