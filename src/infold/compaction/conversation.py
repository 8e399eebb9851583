"""Messages in Anthropic's or OpenAI's form: what they hold, what they weigh, and where they may be cut."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from infold import tokens
from infold.errors import InfoldError
from infold.wire.model import Call

Message = dict[str, Any]

INSTRUCTING = ("system", "developer")
THINKING = ("thinking", "redacted_thinking")
_ROLES = ("user", "assistant", "tool", "function", *INSTRUCTING)
_ATTACHMENT = re.compile(r'(?:"data": "|;base64,)[A-Za-z0-9+/=]{1000,}')
_ATTACHMENT_TOKENS = 1600  # Providers bill an image by its area, and this is about the most that one costs.


class CompactionError(InfoldError, ValueError):
    """The messages are not a conversation, or no valid conversation fits the budget."""


@dataclass(frozen=True, slots=True)
class Result:
    call_id: str
    text: str
    is_error: bool = False


def checked(messages: Any) -> list[Message]:
    """The messages, once it is certain that the functions here can read them."""
    if not isinstance(messages, list | tuple):
        raise CompactionError(f"the messages must be a list, not {type(messages).__name__}")
    for number, message in enumerate(messages, 1):
        if not isinstance(message, dict) or message.get("role") not in _ROLES or "parts" in message:
            raise CompactionError(f"message {number} is in neither Anthropic's nor OpenAI's chat form: check its role")
        try:
            json.dumps(message)
            "".join(texts(message)), calls(message), results(message)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise CompactionError(f"message {number} has malformed content or tool calls ({error!r})") from error
        if any(block.get("type") in ("input_text", "output_text") for block in blocks(message)):
            raise CompactionError(f"message {number} is in the form of the Responses API: give it in chat form")
    return list(messages)


def size(messages: Sequence[Message]) -> int:
    """What budgets count: the tokens of the messages written as JSON, which is a little more than a provider bills."""
    total = 0
    for message in messages:
        text, attachments = _ATTACHMENT.subn("", json.dumps(message, ensure_ascii=False))
        total += tokens.count(text) + attachments * _ATTACHMENT_TOKENS + 1
    return total


def weight(text: str) -> int:
    """What a text adds to the size of a message."""
    return tokens.count(json.dumps(text, ensure_ascii=False)[1:-1])


def blocks(message: Message) -> list[dict[str, Any]]:
    content = message.get("content")
    if content is None:
        return []
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def texts(message: Message) -> list[str]:
    """What the message's author wrote, without any tool's output."""
    return [] if _is_tool(message) else _texts(message)


def calls(message: Message) -> list[Call]:
    found = [_call(b["id"], b["name"], b.get("input")) for b in blocks(message) if b.get("type") == "tool_use"]
    for call in message.get("tool_calls") or ():
        body = call.get("function") or call["custom"]
        found.append(_call(call["id"], body["name"], body.get("arguments", body.get("input"))))
    if legacy := message.get("function_call"):
        found.append(_call(legacy["name"], legacy["name"], legacy.get("arguments")))
    return found


def results(message: Message) -> list[Result]:
    if _is_tool(message):
        return [Result(str(message.get("tool_call_id", message.get("name"))), "\n".join(_texts(message)))]
    return [
        Result(str(block["tool_use_id"]), "\n".join(_texts(block)), bool(block.get("is_error")))
        for block in blocks(message)
        if block.get("type") == "tool_result"
    ]


def rewritten(message: Message, own: Callable[[str], str], result: Callable[[str], str]) -> Message:
    """A copy with `own` applied to its author's texts and `result` to the texts of tool results."""
    content = message.get("content")
    own = result if _is_tool(message) or message.get("type") == "tool_result" else own
    if not isinstance(content, list):
        return {**message, "content": own(content)} if content else message
    changed = []
    for block in content:
        if block.get("type") == "text":
            block = {**block, "text": own(block["text"])}
        changed.append(rewritten(block, own, result) if block.get("type") == "tool_result" else block)
    return {**message, "content": changed}


def steps(messages: Sequence[Message]) -> list[list[Message]]:
    """The messages in groups that are kept or dropped whole: a call is in one group with its result."""
    groups: list[list[Message]] = []
    for message in messages:
        if groups and (results(message) or (message["role"] == "assistant" and calls(groups[-1][-1]))):
            groups[-1].append(message)
        else:
            groups.append([message])
    return groups


def unanswered(step: Sequence[Message]) -> set[str]:
    answered = {result.call_id for message in step for result in results(message)}
    return {call.id for message in step for call in calls(message)} - answered


def faults(messages: Sequence[Message]) -> Iterator[str]:
    """Why a provider would refuse these messages. Calls at the very end may still await their results."""
    groups = steps(messages)
    for step in groups:
        asked = {call.id for message in step for call in calls(message)}
        for result in (result for message in step for result in results(message)):
            if result.call_id not in asked:
                yield f"the result of {result.call_id} has no call before it"
        if step is not groups[-1]:
            yield from (f"the call {id} has no result" for id in sorted(unanswered(step)))


def transcript(messages: Sequence[Message], attach: Callable[[dict[str, Any]], str] | None = None) -> str:
    """The messages as plain text. `attach` gives the line for a block that is not text, such as an image."""
    parts = []
    for message in messages:
        for result in results(message):
            parts.append(f"## result of {result.call_id}{' (error)' * result.is_error}\n{result.text}")
        parts += [f"## {message['role']}\n{text}" for text in texts(message)]
        for call in calls(message):
            parts.append(f"## call {call.id}: {call.name}")
            for name, value in call.arguments.items():
                parts.append(f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}")
        if attach:
            parts += map(attach, _attachments(message))
    return "\n".join(parts)


def _attachments(holder: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for block in blocks(holder):
        if block.get("type") == "tool_result":
            yield from _attachments(block)
        elif block.get("type") not in ("text", "tool_use", *THINKING):
            yield block


def _is_tool(message: Message) -> bool:
    return message.get("role") in ("tool", "function")


def _texts(holder: dict[str, Any]) -> list[str]:
    return [block["text"] for block in blocks(holder) if block.get("type") == "text"]


def _call(id: Any, name: Any, arguments: Any) -> Call:
    parsed = arguments
    if isinstance(arguments, str):
        try:
            parsed = json.loads(arguments)
        except ValueError:
            parsed = None
    return Call(str(id), str(name), parsed if isinstance(parsed, dict) else {"input": arguments or ""})
