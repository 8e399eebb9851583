"""The head of a conversation that `infold compact` made, and the archive behind its marker: written and read back."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from infold import markers
from infold.compaction import conversation, statements, worklog
from infold.compaction.conversation import Message
from infold.compaction.pastes import Keep
from infold.wire import chatform

Recall = Callable[[str], str | None]  # The original with this id, if the store still has it.

_OPENS = "unfold for history. "
_SAYS = f"{_OPENS}Later words win"
_HIDDEN = re.compile(r"\. \d+ more in lines? (\d+)")
_HIDDEN_HEADING = "## the user's words that did not fit, or were superseded"


@dataclass
class Earlier:
    """What an earlier compaction left, which this one carries on instead of summarising it."""

    turns: list[str] = field(default_factory=list)
    worklog: str = ""
    archive: str = ""
    hidden: list[str] = field(default_factory=list)
    ranked: bool = False


def write(words: str, archive: str, hidden: Sequence[str], keep: Keep) -> Message:
    """The first message: a marker for the archive, and the user's words. Hidden statements end the archive."""
    says = _SAYS
    lines = list(dict.fromkeys(statement.replace("\n", " ") for statement in hidden))
    if lines:
        first = archive.count("\n") + 3
        says += f". {len(lines)} more in {markers.span(first, first + len(lines) - 1)}"
        archive = "\n".join([archive, _HIDDEN_HEADING, *lines])
    return {"role": "user", "content": f"{markers.marker(keep(archive), says)}\n{words}"}


def archive_of(earlier: Earlier, messages: Sequence[Message], keep: Keep) -> str:
    """The archive only grows, so the whole past is one unfold away however many rounds there have been."""

    def attach(block: dict[str, Any]) -> str:
        return markers.marker(keep(json.dumps(block, ensure_ascii=False)), f"unfold for a block of {block.get('type')}")

    return "\n".join(filter(None, [earlier.archive, conversation.transcript(messages, attach)]))


def with_worklog(text: str, recent: Sequence[Message]) -> list[Message]:
    """The recent messages with the work log before them, so that user and assistant still take turns."""
    if recent and recent[0]["role"] == "assistant":
        return [chatform.with_opening(recent[0], text), *recent[1:]]
    return [{"role": "assistant", "content": text}, *recent]


def resume(messages: Sequence[Message], recall: Recall) -> tuple[Earlier, list[Message]]:
    """Parts what an earlier compaction wrote from the messages after it.

    Only the start of the first message is read as a head, so no tool's output can pose as the user's words.
    """
    rest = list(messages)
    opening = _first_text(rest[0]) if rest and rest[0]["role"] == "user" else ""
    earlier = _read(opening, recall)
    if earlier is None:
        return Earlier(), rest
    rest[:1] = _without(rest[0], opening)
    replies = [at for at, message in enumerate(rest) if message["role"] == "assistant"]
    if replies:
        at = replies[0]
        earlier.worklog = worklog.opening_of(_first_text(rest[at]))
        if earlier.worklog:
            rest[at : at + 1] = _without(rest[at], earlier.worklog)
    return earlier, rest


def _read(text: str, recall: Recall) -> Earlier | None:
    marker, _, words = text.partition("\n")
    ids = markers.ids_in(marker)
    if not ids or not marker.startswith(markers.marker(ids[0], _OPENS).removesuffix("]")):
        return None
    hidden = _HIDDEN.search(marker)
    earlier = Earlier(statements.turns_in(words, bool(hidden)), ranked=bool(hidden))
    archive = recall(ids[0])
    if archive is None:
        earlier.archive = marker  # Another store may still have it.
    elif hidden:
        lines = archive.split("\n")
        first_hidden = int(hidden[1]) - 1
        earlier.archive = "\n".join(lines[: first_hidden - 1])
        earlier.hidden = lines[first_hidden:]
    else:
        earlier.archive = archive
    return earlier


def _first_text(message: Message) -> str:
    return next(iter(conversation.texts(message)), "")


def _without(message: Message, opening: str) -> list[Message]:
    left = chatform.without_opening(message, opening)
    return [] if conversation.is_empty(left) else [left]
