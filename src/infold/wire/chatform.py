"""Messages as Python values, in the two forms that have a role and a content: Anthropic's and OpenAI's chat form.

`infold compact` returns new messages instead of splicing a client's bytes. These are the edits that it makes.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from infold.wire import formats, jsontext
from infold.wire.model import Item

Message = dict[str, Any]

INSTRUCTING = ("system", "developer")
_ROLES = ("user", "assistant", "tool", "function", *INSTRUCTING)
_THINKING = ("thinking", "redacted_thinking")
_ONLY_ANTHROPIC = ("image", "document", "redacted_thinking", "compaction")


def item_of(message: Message) -> Item:
    """The message as its own API reads it. Its bytes are there only if it has media, which are taken from them."""
    wire = formats.by_entry(message)
    if wire is None or wire is formats.CONVERSE:
        is_anthropic = any(block.get("type") in _ONLY_ANTHROPIC for block in blocks(message))
        wire = formats.MESSAGES if is_anthropic else formats.CHAT
    item = wire.item(message)
    return replace(item, raw=jsontext.dumps(message)) if item.media else item


def fault_in(message: Any) -> str:
    """Why a value is not such a message, or "". Readers pass over what is malformed, and compacting would lose it."""
    if not isinstance(message, dict) or message.get("role") not in _ROLES or "parts" in message:
        return "is in neither Anthropic's nor OpenAI's chat form: check its role"
    try:
        json.dumps(message)
        _check_content(message)
        _check_calls(message)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        return f"has malformed content or tool calls ({error!r})"
    if any(block.get("type") in ("input_text", "output_text") for block in blocks(message)):
        return "is in the form of the Responses API: give it in chat form"
    return ""


def blocks(holder: Message) -> list[dict[str, Any]]:
    """The content of a message or of a result, as a new list."""
    content = holder.get("content")
    if content is None:
        return []
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def attachments(holder: Message) -> Iterator[dict[str, Any]]:
    """The blocks that are neither text, call nor thinking, also those inside results."""
    for block in blocks(holder):
        if block.get("type") == "tool_result":
            yield from attachments(block)
        elif block.get("type") not in ("text", "tool_use", *_THINKING):
            yield block


def rewritten(holder: Message, own: Callable[[str], str], result: Callable[[str], str]) -> Message:
    """A copy with `own` applied to its author's texts and `result` to the texts of tool results."""
    is_result = holder.get("role") in ("tool", "function") or holder.get("type") == "tool_result"
    change = result if is_result else own
    content = holder.get("content")
    if not isinstance(content, list):
        return {**holder, "content": change(content)} if content else holder
    changed = []
    for block in content:
        if block.get("type") == "text":
            block = {**block, "text": change(block["text"])}
        elif block.get("type") == "tool_result":
            block = rewritten(block, own, result)
        changed.append(block)
    return {**holder, "content": changed}


def without_thinking(message: Message) -> Message:
    if not isinstance(message.get("content"), list):
        return message
    return {**message, "content": [block for block in message["content"] if block.get("type") not in _THINKING]}


def with_opening(message: Message, text: str) -> Message:
    """A copy that starts with this text."""
    content = message.get("content")
    if isinstance(content, list):
        return {**message, "content": [{"type": "text", "text": text}, *content]}
    return {**message, "content": f"{text}\n\n{content}" if content else text}


def without_opening(message: Message, text: str) -> Message:
    """Undoes `with_opening`. The copy may be left with no content."""
    content = blocks(message)
    at = next(at for at, block in enumerate(content) if block.get("type") == "text")
    left = content[at]["text"].removeprefix(text).lstrip("\n")
    if not isinstance(message["content"], list):
        return {**message, "content": left or None}
    content[at : at + 1] = [{**content[at], "text": left}] if left else []
    return {**message, "content": content}


def _check_content(holder: Message) -> None:
    for block in blocks(holder):
        if block.get("type") == "text" and not isinstance(block["text"], str):
            raise TypeError("a text must be a string")
        if block.get("type") == "tool_use":
            _require(block, "id", "name")
        if block.get("type") == "tool_result":
            _require(block, "tool_use_id")
            _check_content(block)


def _check_calls(message: Message) -> None:
    for call in message.get("tool_calls") or ():
        _require(call, "id")
        _require(call.get("function") or call["custom"], "name")
    if message.get("function_call"):
        _require(message["function_call"], "name")


def _require(holder: Message, *names: str) -> None:
    for name in names:
        if name not in holder:
            raise KeyError(name)
