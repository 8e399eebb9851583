"""A past conversation, whichever client recorded it, and an account of the reading."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from infold.phrasing import counted, plain
from infold.wire.model import Charge, Usage

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Billing:
    """What a transcript says of one reply's price, beyond its usage. The fields are those of `wire.model.Answer`."""

    model: str = ""
    charges: tuple[Charge, ...] = ()
    rates: tuple[str, ...] = ()
    thinking: int = 0


@dataclass(slots=True)
class Conversation:
    """One stretch of context. A subagent has its own, and a compaction ends one and starts the next.

    `messages` is in Anthropic's form, with lists of blocks. It starts with the user, roles alternate, call ids are
    unique, and every call is answered at the start of the next message. Thinking blocks are left out, since their
    signatures cannot be replayed. `times`, `usage` and `billing` have one entry for each message.
    """

    client: str
    path: Path
    id: str
    cwd: str = ""
    model: str = ""
    system: str = ""
    tools: list[Json] = field(default_factory=list)  # As recorded, or else just the names that were called.
    messages: list[Json] = field(default_factory=list)
    times: list[float] | None = None  # Epoch seconds: when a reply began, or a user message was complete.
    usage: list[Usage | None] = field(default_factory=list)
    all_sent: bool = False  # Whether the last message is known to have gone to the model, though no reply follows it.
    billing: list[Billing] = field(default_factory=list)
    is_fork: bool = False  # Whether it opens with a copy of another conversation, stamped with the time of copying.

    @property
    def began(self) -> float:
        """0 if no times were recorded. Replays take conversations in this order."""
        return self.times[0] if self.times else 0


@dataclass(slots=True)
class Tally:
    files_read: int = 0
    skipped: dict[str, str] = field(default_factory=dict)  # Path: why it could not be read.
    torn: Counter[str] = field(default_factory=Counter)  # Path: how many of its lines were not whole records.
    unknown: Counter[str] = field(default_factory=Counter)  # "client: record type": how many.

    def warnings(self, most: int = 10) -> list[str]:
        """What was passed over, as lines for a terminal. Paths and record types may hold escape codes."""
        lines = [f"Skipped {path}: {why}" for path, why in self.skipped.items()]
        lines += [f"Passed over {counted(count, 'torn line')} in {path}" for path, count in self.torn.items()]
        if len(lines) > most:
            lines[most:] = [f"... and {counted(len(lines) - most, 'more file')} like these"]
        if self.unknown:
            kinds = ", ".join(f"{kind} ({count})" for kind, count in self.unknown.most_common(most))
            lines.append(f"Passed over records of unknown types: {kinds}")
        return list(map(plain, lines))

    def as_json(self) -> Json:
        return {
            "files_read": self.files_read,
            "files_skipped": len(self.skipped),
            "skipped": [{"path": path, "reason": reason} for path, reason in self.skipped.items()],
            "torn_lines": self.torn.total(),
        }


def text_of(content: Any) -> str:
    """The text of a message's or a result's content, which is a string or a list of blocks."""
    if isinstance(content, list):
        return "\n".join(
            block["text"] for block in content if isinstance(block, dict) and isinstance(block.get("text"), str)
        )
    return content if isinstance(content, str) else ""
