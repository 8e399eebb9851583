"""The head of a compacted conversation, and the archive behind its marker: how each is written and read back."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from infold import markers
from infold.compaction import conversation, record, statements
from infold.compaction.conversation import Message
from infold.compaction.words import Keep

Recall = Callable[[str], str | None]  # The original with this id, if the store still has it.

_OPENS = "unfold for history. "
_SAYS = f"{_OPENS}Later words win"
_HIDDEN = re.compile(r"\. (\d+) more in lines? (\d+)")
_HIDDEN_HEADING = "## the user's words that did not fit, or were superseded"


@dataclass
class Earlier:
    """What an earlier compaction left, which this one carries on instead of summarising it."""

    turns: list[str] = field(default_factory=list)
    record: str = ""
    history: str = ""
    hidden: list[str] = field(default_factory=list)
    ranked: bool = False


def resume(messages: Sequence[Message], recall: Recall) -> tuple[Earlier, list[Message]]:
    """Parts the head that an earlier compaction wrote from the messages after it.

    Only the start of the first message is read as one, so no tool's output can pose as the user's words.
    """
    rest = list(messages)
    first = conversation.texts(rest[0])[:1] if rest and rest[0]["role"] == "user" else []
    heading, _, words = "".join(first).partition("\n")
    ids = markers.ids_in(heading)
    if not ids or not heading.startswith(markers.marker(ids[0], _OPENS)[:-1]):
        return Earlier(), rest
    hidden = _HIDDEN.search(heading)
    earlier = Earlier(statements.turns_in(words, bool(hidden)), ranked=bool(hidden))
    archive = recall(ids[0])
    earlier.history = heading if archive is None else archive
    if hidden and archive is not None:
        lines = archive.split("\n")
        earlier.history, earlier.hidden = "\n".join(lines[: int(hidden[2]) - 2]), lines[int(hidden[2]) - 1 :]
    rest[:1] = _without(rest[0], first[0])
    at = next((at for at, message in enumerate(rest) if message["role"] == "assistant"), None)
    said = "" if at is None else "".join(conversation.texts(rest[at])[:1])
    if at is not None and said.startswith(record.OPENING) and record.CLOSING in said:
        earlier.record = said[: said.index(record.CLOSING) + len(record.CLOSING)]
        rest[at : at + 1] = _without(rest[at], earlier.record)
    return earlier, rest


def history(earlier: Earlier, messages: Sequence[Message], keep: Keep) -> str:
    """The archive only grows, so the whole past is one unfold away however many rounds there have been."""

    def attach(block: dict[str, Any]) -> str:
        return markers.marker(keep(json.dumps(block, ensure_ascii=False)), f"unfold for a block of {block.get('type')}")

    return "\n".join(filter(None, [earlier.history, conversation.transcript(messages, attach)]))


def head(words: str, history: str, hidden: Sequence[str], keep: Keep) -> Message:
    """The first message: a marker for the archive, and the user's words."""
    says = _SAYS
    if lines := list(dict.fromkeys(" ".join(statement.split("\n")) for statement in hidden)):
        first = history.count("\n") + 3
        says += f". {len(lines)} more in {markers.span(first, first + len(lines) - 1)}"
        history = "\n".join([history, _HIDDEN_HEADING, *lines])
    return {"role": "user", "content": f"{markers.marker(keep(history), says)}\n{words}"}


def with_record(text: str, recent: Sequence[Message]) -> list[Message]:
    """The recent messages with the record before them, so that user and assistant still take turns."""
    if not recent or recent[0]["role"] != "assistant":
        return [{"role": "assistant", "content": text}, *recent]
    content = recent[0].get("content")
    if isinstance(content, list):
        return [{**recent[0], "content": [{"type": "text", "text": text}, *content]}, *recent[1:]]
    return [{**recent[0], "content": f"{text}\n\n{content}" if content else text}, *recent[1:]]


def _without(message: Message, start: str) -> list[Message]:
    """What is left of a message, if anything, once its first text has lost this start."""
    blocks = conversation.blocks(message)
    at = next(at for at, block in enumerate(blocks) if block.get("type") == "text")
    left = blocks[at]["text"].removeprefix(start).lstrip("\n")
    blocks[at : at + 1] = [{**blocks[at], "text": left}] if left else []
    if not blocks and not conversation.calls(message):
        return []
    return [{**message, "content": blocks if isinstance(message["content"], list) else left or None}]
