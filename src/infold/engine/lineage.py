"""Names each result of a request without guessing which conversation the request belongs to.

A result's *lineage* is a rolling hash of the calls and originals up to and including it. Breakpoints, reminders and
system prompts do not touch it, and forks share exactly their common past. Its *identity* is only its call id and
content, which outlast a client's pruning of what came before. Both are stored, so neither recipe can ever change.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import blake2b
from itertools import starmap

from msgspec import Struct, field, structs

from infold.policy.models import binds_thinking
from infold.store.records import Pin
from infold.wire.media import Media
from infold.wire.model import Block, Call, Item, Result
from infold.wire.request import Request

_REMINDER = re.compile(r"<system-reminder>.*?(?:</system-reminder>|\Z)", re.DOTALL)
_WORDS = 2000
_UNPLANNED = Pin(key="", identity="", original="")


class Slot(Struct, eq=False):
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
    pin: Pin = field(default_factory=lambda: _UNPLANNED)

    @property
    def view(self) -> str:
        return self.result.text if self.pin.text is None else self.pin.text

    @property
    def tokens(self) -> int:
        return self.result.tokens if self.pin.view is None else self.pin.after


@dataclass(slots=True)
class History:
    slots: list[Slot]
    calls: list[tuple[int, Call]]  # Each with the index of its item.
    replies: list[int]  # The index at which each of the model's replies starts.
    visible_from: int  # The model does not see the items before the server's last compaction.
    keys: list[str]  # A digest of the first n items, for each n.
    marks: bytearray  # Each item's.
    tokens: int  # Of all items, less their media.
    media: list[Media]
    words: str  # What the user said last, without the reminders that clients add.


def trace(request: Request, earlier_calls: Mapping[str, Call], frozen: int | None = None) -> History:
    """`frozen` is a library caller's word that the items from that index on were never sent."""
    walk = _settled(request) if not request.traits.follows else _Walk.start(request.traits.follows, earlier_calls)
    walk = walk.through(request.items)
    slots, replies = list(starmap(Slot, walk.found)), len(walk.replies)
    if binds_thinking(request.wire.provider, request.model):
        for slot in slots:
            slot.bound = slot.index < walk.last_thinking
    for slot in reversed(slots):
        slot.new = slot.reply == replies or (frozen is not None and slot.index >= frozen and not slot.bound)
        if not slot.new:
            break
    return History(
        slots, walk.calls, walk.replies, walk.visible_from, walk.keys, walk.marks, walk.tokens, walk.media, walk.words
    )


def _settled(request: Request) -> "_Walk":
    """Takes up the walk of the conversation's last request, and leaves one for its next."""
    walk, items = request.heirlooms.get(_Walk), request.items[: request.settled]
    if walk is None or walk.items != items[: len(walk.items)]:
        walk = _Walk.start("", {})
    walk = request.heirlooms[_Walk] = walk.through(items)
    return walk


class _Walk(Struct):
    """What is known after the first items of a request. Shared between requests, so never changed once it is made."""

    chain: blake2b
    prefix: blake2b
    keys: list[str]
    by_id: dict[str, Call]
    marks: bytearray = field(default_factory=bytearray)
    media: list[Media] = []
    items: list[Item] = []
    found: list[tuple[int, Block, Result, Call, str, str, int]] = []  # The first fields of each slot.
    calls: list[tuple[int, Call]] = []
    replies: list[int] = []
    unanswered: list[Call] = []
    seen: dict[str, int] = {}
    last_thinking: int = -1
    visible_from: int = 0
    tokens: int = 0
    words: str = ""

    @classmethod
    def start(cls, follows: str, earlier_calls: Mapping[str, Call]) -> "_Walk":
        chain = blake2b(follows.encode(errors="replace"), digest_size=16)
        return cls(chain, chain.copy(), [chain.hexdigest()], dict(earlier_calls))

    def through(self, items: list[Item]) -> "_Walk":
        if len(items) == len(self.items):
            return self
        walk = _Walk(*[part.copy() if hasattr(part, "copy") else part for part in structs.astuple(self)])
        for item in items[len(self.items) :]:
            walk._add_item(item)
        return walk

    def _add_item(self, item: Item) -> None:
        index = len(self.items)
        if item.role == "assistant" and (not index or self.items[-1].role != "assistant"):
            self.replies.append(index)
            self.unanswered = []
        elif item.role == "user":
            self.words = _words(item) or self.words
        self.items.append(item)
        self.prefix.update(f"\0{item.digest}".encode())
        self.keys.append(self.prefix.hexdigest())
        self.marks += item.mark
        self.tokens += item.tokens
        self.media += item.media
        for block in item.blocks:
            self._add(index, block)

    def _add(self, index: int, block: Block) -> None:
        if block.kind == "call":
            self.chain.update(block.call.digest.encode())
            if not block.call.by_program:
                self.calls.append((index, block.call))
            self.by_id[block.call.id] = block.call
            self.unanswered.append(block.call)
        elif block.kind == "result":
            call = (block.call.id and self.by_id.get(block.call.id)) or _by_name(block.call, self.unanswered)
            if call.by_program or block.call.by_program:
                return  # A view would break the program, and the model cannot be pointed to what it never sees.
            for result in block.results:
                self.chain.update(result.id.encode())
                name = result.id + (block.call.digest if block.call.id else call.digest)
                self.seen[name] = repeat = self.seen.get(name, 0) + 1
                names = self.chain.hexdigest(), f"{name}{repeat}"
                self.found.append((index, block, result, call, *names, len(self.replies)))
        elif block.kind == "thinking":
            self.last_thinking = index
        elif block.kind == "compaction":
            self.visible_from = index


def _words(item: Item) -> str:
    said = "\n".join([block.text for block in item.blocks if block.kind == "text"])
    return said and _REMINDER.sub("", said).strip()[-_WORDS:]


def _by_name(wanted: Call, unanswered: list[Call]) -> Call:
    """Calls without ids are answered in order."""
    at = next((at for at, call in enumerate(unanswered) if call.name == wanted.name), None)
    return wanted if at is None else unanswered.pop(at)
