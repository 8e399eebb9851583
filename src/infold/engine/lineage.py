"""Names each result of a request without guessing which conversation the request belongs to.

A result's *lineage* is a rolling hash of the calls and originals up to and including it. Breakpoints, reminders and
system prompts do not touch it, and forks share exactly their common past. Its *identity* is only its call id and
content, which outlast a client's pruning of what came before. Both are stored, so neither recipe can ever change.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import blake2b

from infold.policy.models import binds_thinking
from infold.store.records import Pin
from infold.wire.model import Block, Call, Result
from infold.wire.request import Request

_REMINDER = re.compile(r"<system-reminder>.*?(?:</system-reminder>|\Z)", re.DOTALL)
_WORDS = 2000


@dataclass(slots=True, eq=False)
class Slot:
    """One result, where it stands in one request."""

    index: int  # Of its item.
    block: Block
    result: Result
    call: Call  # Nameless if the request does not hold it.
    lineage: str
    identity: str
    reply: int  # How many of the model's replies come before it.
    new: bool = False  # Never sent: no reply follows it.
    bound: bool = False  # Signed thinking follows it, on a model that binds thinking to its prefix.
    pin: Pin = field(init=False)  # Set when the request is planned.

    @property
    def view(self) -> str:
        return self.result.text if self.pin.text is None else self.pin.text

    @property
    def tokens(self) -> int:
        return self.result.tokens if self.pin.view is None else self.pin.after


@dataclass(slots=True)
class History:
    slots: list[Slot] = field(default_factory=list)
    calls: list[tuple[int, Call]] = field(default_factory=list)  # Each with the index of its item.
    replies: list[int] = field(default_factory=list)  # The index at which each of the model's replies starts.
    visible_from: int = 0  # The model does not see the items before the server's last compaction.


def trace(request: Request, earlier_calls: Mapping[str, Call], frozen: int | None = None) -> History:
    """`frozen` is a library caller's word that the items from that index on were never sent."""
    history = History()
    chain = blake2b(request.traits.follows.encode(errors="replace"), digest_size=16)
    by_id = dict(earlier_calls)
    unanswered: list[Call] = []
    seen: dict[str, int] = {}
    last_thinking, role = -1, ""
    for index, item in enumerate(request.items):
        if item.role == "assistant" != role:
            history.replies.append(index)
            unanswered = []
        role = item.role
        for block in item.blocks:
            if block.kind == "call":
                chain.update(block.call.digest.encode())
                if not block.call.by_program:
                    history.calls.append((index, block.call))
                by_id[block.call.id] = block.call
                unanswered.append(block.call)
            elif block.kind == "result":
                call = (block.call.id and by_id.get(block.call.id)) or _by_name(block.call, unanswered)
                if call.by_program or block.call.by_program:
                    continue  # A view would break the program, and the model cannot be pointed to what it never sees.
                for result in block.results:
                    chain.update(result.id.encode())
                    name = result.id + (block.call.digest if block.call.id else call.digest)
                    seen[name] = repeat = seen.get(name, 0) + 1
                    slot = Slot(index, block, result, call, chain.hexdigest(), f"{name}{repeat}", len(history.replies))
                    history.slots.append(slot)
            elif block.kind == "thinking":
                last_thinking = index
            elif block.kind == "compaction":
                history.visible_from = index
    binds = binds_thinking(request.wire.provider, request.model)
    for slot in history.slots:
        slot.bound = binds and slot.index < last_thinking
        unsent = frozen is not None and slot.index >= frozen and not slot.bound
        slot.new = unsent or slot.reply == len(history.replies)
    return history


def latest_words(request: Request) -> str:
    """What the user said last, without the reminders that clients add."""
    for item in reversed(request.items):
        if item.role == "user":
            said = "\n".join(block.text for block in item.blocks if block.kind == "text")
            if said and (words := _REMINDER.sub("", said).strip()):
                return words[-_WORDS:]
    return ""


def _by_name(wanted: Call, unanswered: list[Call]) -> Call:
    """Calls without ids are answered in order."""
    at = next((at for at, call in enumerate(unanswered) if call.name == wanted.name), None)
    return wanted if at is None else unanswered.pop(at)
