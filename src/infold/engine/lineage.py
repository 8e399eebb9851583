"""Names each part of a request without guessing which conversation the request belongs to.

| Name | Is a hash of | So it |
|---|---|---|
| A result's *lineage* | the calls and originals up to it | ignores breakpoints, reminders and system prompts |
| A result's *identity* | its call id and content | outlasts a client's pruning of what came before |
| A prefix's *key* | its items | tells a retry or a continuation from any other request |
| A prefix's *story* | its items, less their thinking | outlasts a client's dropping of old thinking |

Forks share these exactly as far as their common past. All four are stored, so no recipe can ever change.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from hashlib import blake2b

from msgspec import Struct, field, structs

from infold.memo import Memo
from infold.policy import media
from infold.store.records import Pin
from infold.wire.media import Media
from infold.wire.model import Block, Call, Item, Result, digest
from infold.wire.parts import Attachment, attachments_in
from infold.wire.reader import UNSETTLED
from infold.wire.request import ITEM_OVERHEAD, Request
from infold.wire.toolset import is_unfold

FindAttachments = Callable[[Item], Sequence[tuple[Block, Attachment]]]

_REMINDER = re.compile(r"<(system-reminder|turn-context)>.*?(?:</\1>|\Z)", re.DOTALL)
_WORDS = 2000  # Characters.
_OPENING = 6  # So many items tell conversations apart well enough to find the history of their last request.
_UNPLANNED = Pin(key="", identity="", original="")


class Slot(Struct, frozen=True, eq=False):
    """One result or attachment, where it stands in one request. A plan fills in the last four fields."""

    index: int  # Of its item.
    block: Block
    result: Result
    call: Call  # Nameless if the request does not hold it.
    lineage: str
    identity: str
    reply: int  # How many of the model's replies come before it.
    new: bool = False  # It has never been sent.
    bound: bool = False  # Signed thinking follows it.
    dropped: bool = False  # A checkpoint has taken its place.
    pin: Pin = field(default_factory=lambda: _UNPLANNED)

    @property
    def view(self) -> str:
        return self.result.text if self.pin.text is None else self.pin.text

    @property
    def tokens(self) -> int:
        return self.result.tokens if self.pin.view is None else self.pin.after

    def planned(self, new: bool, bound: bool, dropped: bool, pin: Pin) -> "Slot":
        place = self.index, self.block, self.result, self.call, self.lineage, self.identity, self.reply
        return Slot(*place, new, bound, dropped, pin)


class Thought(Struct, frozen=True):
    """The thinking in one of the model's replies."""

    reply_start: int  # The index of the reply's first item, which is also the length of the request that it answered.
    index: int
    signature: str


class History(Struct):
    """What the items of a request hold. Requests share it, so it never changes once it is made."""

    chain: blake2b  # The running hashes behind the next lineage, key and story.
    key_chain: blake2b
    story_chain: blake2b
    keys: list[str]  # For the first n items, for each n.
    stories: list[str]
    calls_by_id: dict[str, Call]
    items: list[Item] = []
    slots: list[Slot] = []
    calls: list[tuple[int, Call]] = []  # Each with the index of its item.
    replies: list[int] = []  # The index at which each of the model's replies starts.
    thoughts: list[Thought] = []
    unfolds: list[int] = []  # Which slots answer a call of the unfold tool.
    marks: bytearray = field(default_factory=bytearray)  # Each item's.
    media: list[Media] = []
    unanswered: list[Call] = []  # Of the last reply, for APIs whose calls have no ids.
    repeats: dict[str, int] = {}  # How often each pair of call and result has occurred.
    visible_from: int = 0  # The model does not see the items before the server's last compaction.
    has_compaction: bool = False
    tokens: int = 0  # Of all items, less their media.
    words: str = ""  # What the user said last, without the reminders that clients add.

    @property
    def last_thinking(self) -> int:
        """The index of the last item that holds thinking, or -1."""
        return self.thoughts[-1].index if self.thoughts else -1

    @property
    def is_mid_round(self) -> bool:
        """Whether the model's last reply made calls."""
        return bool(self.calls and self.replies) and self.calls[-1][0] >= self.replies[-1]


def trace(
    request: Request, earlier_calls: Mapping[str, Call], find_attachments: FindAttachments | None = None
) -> History:
    """`earlier_calls` are those that only the server still holds."""
    return _extended(_empty(request.traits.follows, earlier_calls), request.items, find_attachments)


class Tracer:
    """Carries a conversation's history from one request to the next, so that only its new items are walked."""

    def __init__(self) -> None:
        self._carried: Memo[tuple[object, ...], History] = Memo(8 << 20)
        self._attachments: Memo[Item, list[tuple[Block, Attachment]]] = Memo(8 << 20)

    def trace(self, request: Request, earlier_calls: Mapping[str, Call], with_attachments: bool = False) -> History:
        """Gives what `trace` would."""
        find_attachments = partial(self._attachments_in, request) if with_attachments else None
        settled = request.items[:-UNSETTLED]
        if request.traits.follows or len(settled) < _OPENING:
            return trace(request, earlier_calls, find_attachments)
        opening = (with_attachments, *(item.digest for item in settled[:_OPENING]))
        carried = self._carried.get(opening)
        if carried is None or carried.items != settled[: len(carried.items)]:
            carried = _empty("", {})
        carried = _extended(carried, settled, find_attachments)
        self._carried.put(opening, carried, len(request.body) + ITEM_OVERHEAD)
        return _extended(carried, request.items, find_attachments)

    def _attachments_in(self, request: Request, item: Item) -> list[tuple[Block, Attachment]]:
        found = self._attachments.get(item)
        if found is None:
            tokens_of = partial(media.tokens, provider=request.wire.provider, model=request.model)
            found = self._attachments.put(item, attachments_in(request.wire, item, tokens_of), len(item.raw))
        return found


def _empty(follows: str, earlier_calls: Mapping[str, Call]) -> History:
    chain = blake2b(follows.encode(errors="replace"), digest_size=16)
    start = chain.hexdigest()
    return History(chain, chain.copy(), chain.copy(), [start], [start], dict(earlier_calls))


def _extended(history: History, items: Sequence[Item], find_attachments: FindAttachments | None) -> History:
    """`items` start with those of `history`."""
    if len(items) == len(history.items):
        return history
    copy = History(*[part.copy() if hasattr(part, "copy") else part for part in structs.astuple(history)])
    for item in items[len(history.items) :]:
        _add_item(copy, item)
        for block, attachment in find_attachments(item) if find_attachments else ():
            _add_attachment(copy, block, attachment)
    return copy


def _add_item(history: History, item: Item) -> None:
    index = len(history.items)
    if item.role == "assistant" and (not index or history.items[-1].role != "assistant"):
        history.replies.append(index)
        history.unanswered = []
    elif item.role == "user":
        history.words = _words(item) or history.words
    history.items.append(item)
    history.key_chain.update(f"\0{item.digest}".encode())
    history.keys.append(history.key_chain.hexdigest())
    history.story_chain.update(f"\0{item.digest_without_thinking}".encode())
    history.stories.append(history.story_chain.hexdigest())
    history.marks += item.mark
    history.tokens += item.tokens
    history.media += item.media
    for block in item.blocks:
        if block.kind == "call":
            _add_call(history, index, block.call)
        elif block.kind == "result":
            _add_results(history, index, block)
        elif block.kind == "thinking":
            _add_thought(history, index, block)
        elif block.kind == "compaction":
            history.visible_from, history.has_compaction = index, True


def _add_call(history: History, index: int, call: Call) -> None:
    history.chain.update(call.digest.encode())
    if not call.by_program:
        history.calls.append((index, call))
    history.calls_by_id[call.id] = call
    history.unanswered.append(call)


def _add_results(history: History, index: int, block: Block) -> None:
    call = history.calls_by_id.get(block.call.id) if block.call.id else None
    call = call or _next_by_name(block.call, history.unanswered)
    if call.by_program or block.call.by_program:
        return  # A view would break the program, and the model cannot be pointed to what it never sees.
    for result in block.results:
        history.chain.update(result.id.encode())
        pair = result.id + (block.call.digest if block.call.id else call.digest)
        history.repeats[pair] = history.repeats.get(pair, 0) + 1
        identity = f"{pair}{history.repeats[pair]}"
        if result.is_fetch or _calls_unfold(call):
            history.unfolds.append(len(history.slots))
        history.slots.append(
            Slot(index, block, result, call, history.chain.hexdigest(), identity, len(history.replies))
        )


def _add_attachment(history: History, block: Block, attachment: Attachment) -> None:
    """It is named beside the results' chain, whose lineages must be the same with and without it."""
    call = history.calls_by_id.get(block.call.id, block.call) if block.kind == "result" else Call()
    if call.by_program or any(result.is_fetch for result in block.results):
        return
    if _was_just_unfolded(history, attachment):
        return
    pair = attachment.id + call.digest
    history.repeats[pair] = history.repeats.get(pair, 0) + 1
    identity = f"{pair}{history.repeats[pair]}"
    lineage = digest("attachment", history.stories[-1], identity)
    history.slots.append(Slot(len(history.items) - 1, block, attachment, call, lineage, identity, len(history.replies)))


def _was_just_unfolded(history: History, attachment: Attachment) -> bool:
    """Where a result cannot hold an image, a served unfold shows it in a message of its own."""
    unfolds = (history.slots[at] for at in history.unfolds)
    return any(slot.reply == len(history.replies) and attachment.id in slot.result.fetched for slot in unfolds)


def _add_thought(history: History, index: int, block: Block) -> None:
    reply_start = history.replies[-1] if history.replies else index
    if history.thoughts and history.thoughts[-1].reply_start == reply_start:
        history.thoughts.pop()
    history.thoughts.append(Thought(reply_start, index, block.signature))


def _calls_unfold(call: Call) -> bool:
    """Codex calls it from within a script."""
    script = call.arguments.get("input")
    return is_unfold(call.name) or (isinstance(script, str) and "__unfold(" in script)


def _words(item: Item) -> str:
    said = "\n".join([block.text for block in item.blocks if block.kind == "text"])
    return _REMINDER.sub("", said).strip()[-_WORDS:]


def _next_by_name(wanted: Call, unanswered: list[Call]) -> Call:
    """Calls without ids are answered in order."""
    at = next((at for at, call in enumerate(unanswered) if call.name == wanted.name), None)
    return wanted if at is None else unanswered.pop(at)
