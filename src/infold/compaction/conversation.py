"""Messages in Anthropic's or OpenAI's chat form: what they hold, what they weigh, and where they may be cut."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from infold import tokens
from infold.errors import InfoldError
from infold.wire import chatform
from infold.wire.chatform import Message as Message
from infold.wire.model import Block, Call, Item

_ATTACHMENT = re.compile(r'(?:"data": "|;base64,)[A-Za-z0-9+/=]{1000,}')
_ATTACHMENT_TOKENS = 1600  # Providers bill an image by its area, and this is about the most that one costs.


class CompactionError(InfoldError, ValueError):
    """The messages are not a conversation, or no valid conversation fits the budget."""


def checked(messages: Any) -> list[Message]:
    """The messages, once it is certain that the functions here can read them."""
    if not isinstance(messages, list | tuple):
        raise CompactionError(f"the messages must be a list, not {type(messages).__name__}")
    for number, message in enumerate(messages, 1):
        if fault := chatform.fault_in(message):
            raise CompactionError(f"message {number} {fault}")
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


def texts(message: Message) -> list[str]:
    """What the message's author wrote, without any tool's output."""
    return [block.text for block in _of_kind(chatform.item_of(message), "text")]


def is_empty(message: Message) -> bool:
    return not message.get("content") and not _of_kind(chatform.item_of(message), "call")


def groups(messages: Sequence[Message]) -> list[list[Message]]:
    """The messages in groups that are kept or dropped whole: a call is in one group with its result."""
    found: list[list[Message]] = []
    follows_call = False
    for message in messages:
        item = chatform.item_of(message)
        continues = bool(_of_kind(item, "result")) or (item.role == "assistant" and follows_call)
        if found and continues:
            found[-1].append(message)
        else:
            found.append([message])
        follows_call = bool(_of_kind(item, "call"))
    return found


def unanswered(group: Sequence[Message]) -> set[str]:
    return set(_ids(group, "call")) - set(_ids(group, "result"))


def faults(messages: Sequence[Message]) -> Iterator[str]:
    """Why a provider would refuse these messages. Calls at the very end may still await their results."""
    all_groups = groups(messages)
    for group in all_groups:
        asked, answered = _ids(group, "call"), _ids(group, "result")
        yield from (f"the result of {id} has no call before it" for id in answered if id not in asked)
        if group is not all_groups[-1]:
            yield from (f"the call {id} has no result" for id in sorted(set(asked) - set(answered)))


def transcript(messages: Sequence[Message], attach: Callable[[dict[str, Any]], str] | None = None) -> str:
    """The messages as plain text. `attach` gives the line for a block that is not text, such as an image."""
    parts = []
    for message in messages:
        item = chatform.item_of(message)
        for block in _of_kind(item, "result"):
            parts.append(f"## result of {_id(block.call)}{' (error)' if block.is_error else ''}")
            parts.append("\n".join(result.text for result in block.results))
        parts += [f"## {message['role']}\n{block.text}" for block in _of_kind(item, "text")]
        for block in _of_kind(item, "call"):
            parts.append(f"## call {_id(block.call)}: {block.call.name}")
            for name, value in block.call.arguments.items():
                parts.append(f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}")
        if attach:
            parts += map(attach, chatform.attachments(message))
    return "\n".join(parts)


def _of_kind(item: Item, kind: str) -> list[Block]:
    return [block for block in item.blocks if block.kind == kind]


def _ids(group: Sequence[Message], kind: str) -> list[str]:
    return [_id(block.call) for message in group for block in _of_kind(chatform.item_of(message), kind)]


def _id(call: Call) -> str:
    return call.id or call.name  # OpenAI's older `function_call` has no id.
