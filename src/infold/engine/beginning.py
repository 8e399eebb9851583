"""Describes a request as the client sent it: which conversation it continues, how far, and how large it is."""

from array import array
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache

from infold.engine import seals, turns
from infold.engine.snapshot import Snapshot
from infold.policy import ledger, media, projects
from infold.policy.cache import Turn
from infold.settings import Settings
from infold.wire.media import Media
from infold.wire.model import Item, digest
from infold.wire.request import Request

_ENTRIES = 10
_NO_DIGITS = str.maketrans("", "", "0123456789")
_MOST_THINKING = 2**16 - 1  # Each reply's is stored in two bytes.


def begin(snapshot: Snapshot, settings: Settings) -> Turn:
    request, history, previous, now = snapshot.request, snapshot.history, snapshot.previous, snapshot.now
    head = turns.head_of(request)
    conversation = previous.conversation if previous else _conversation(snapshot, head)
    earlier_entries = previous.entries[1 - _ENTRIES :] if previous else ()
    added = history.tokens + media_tokens(request, history.media)
    turn = Turn(
        key=history.keys[-1],
        head=head,
        tip=history.slots[-1].lineage if history.slots else "",
        conversation=conversation,
        project=_project(request, previous),
        held_out=_is_held_out(snapshot, conversation, settings.holdout),
        calls=_calls(snapshot),
        time=now,
        used=now,
        lifetime=snapshot.rule.lifetime if snapshot.rule.caches else 0,
        items=len(request.items),
        entries=(*earlier_entries, (len(request.items), now)),
        model=request.model,
        system=(request.system.digest, _digest_without_digits(request.system)),
        tools=turns.tool_marks(request),
        marks=bytes(history.marks),
        tokens=added + request.tools.tokens + request.system.tokens + snapshot.expansion.deferred_tokens,
        sent=added + request.tools.tokens + request.system.tokens,
        counted=previous.counted if previous else (0, 0),
        spent=previous.spent if previous else 0,
        saved=previous.saved if previous else 0,
        repeated=previous.repeated if previous else 0,
        missed=previous.missed if previous else 0,
        record_size=previous.record_size if previous else 0,
        signed=seals.is_signed(snapshot),
        thoughts=_thoughts(snapshot),
        unseen_head=_unseen_head(previous),
    )
    return _after_held(turn, added, snapshot) if request.traits.follows else turn


def unsent_from(snapshot: Snapshot, is_signed: bool) -> int:
    """The index of the first item that has never been sent."""
    history, previous, frozen = snapshot.history, snapshot.previous, snapshot.options.frozen
    start = turns.last_reply(history)
    if previous and _is_interleaved(snapshot, previous):
        start = previous.items
    if frozen is None:
        return start
    return min(start, max(frozen, history.last_thinking if is_signed else 0))


def media_tokens(request: Request, some: Sequence[Media]) -> int:
    return sum(media.tokens(each, request.wire.provider, request.model) for each in some)


def _after_held(turn: Turn, added: int, snapshot: Snapshot) -> Turn:
    """With server-held history, a request is only what it adds to the previous one."""
    held = snapshot.previous
    turn.marks = b""
    if held is None:
        return turn
    turn.tokens, turn.sent, turn.own = held.tokens + added, held.sent + added, held.own
    if snapshot.request.traits.in_thread:  # The server keeps the tools, the system prompt and the cache settings.
        turn.head, turn.system, turn.tools, turn.lifetime = held.head, held.system, held.tools, held.lifetime
    return turn


def _conversation(snapshot: Snapshot, head: str) -> str:
    history = snapshot.history
    opening = history.replies[0] if history.replies else len(history.items)
    if snapshot.earlier_run:  # Each run gets an id, and with it a draw for the holdout, of its own.
        return digest(history.keys[opening], head, snapshot.earlier_run)[:16]
    return digest(history.keys[opening], head)[:16]


def _is_held_out(snapshot: Snapshot, conversation: str, share: float) -> bool:
    if snapshot.previous:
        return snapshot.previous.held_out
    if snapshot.seals.signed:
        return snapshot.seals.signed.is_untouched
    if snapshot.switches.drawn_on:
        return snapshot.switches.is_held_out
    is_first = not snapshot.history.replies and not snapshot.request.traits.follows
    return is_first and int(conversation, 16) < share * 16**16


def _calls(snapshot: Snapshot) -> int:
    history, previous = snapshot.history, snapshot.previous
    if previous is None:
        return len(history.replies) + 1
    if snapshot.request.traits.follows or _is_interleaved(snapshot, previous):
        return previous.calls + 1
    if not _continues(snapshot, previous):
        return len(history.replies) + 1
    return previous.calls + len(history.replies) - bisect_left(history.replies, previous.items)


def _continues(snapshot: Snapshot, previous: Turn) -> bool:
    keys = snapshot.history.keys
    return previous.items < len(keys) and keys[previous.items] == previous.key


def _is_interleaved(snapshot: Snapshot, previous: Turn) -> bool:
    """Whether all that follows the previous request is one reply, with its results among its calls."""
    starts = turns.interleaved_replies(snapshot.request, snapshot.history)
    return previous.items in starts and _continues(snapshot, previous)


def _thoughts(snapshot: Snapshot) -> bytes:
    """The size of each reply's thinking. Its text is mostly hidden, but it is sent again and billed as input."""
    history, previous = snapshot.history, snapshot.previous
    if previous is None or not history.thoughts or not _continues(snapshot, previous):
        return b""
    sizes = array("H", previous.thoughts)
    answered = bisect_left(history.replies, previous.items)
    if answered == len(history.replies) or history.last_thinking < previous.items or previous.usage is None:
        return previous.thoughts
    reply = [block for item in history.items[previous.items :] if item.role == "assistant" for block in item.blocks]
    # The reply's visible text is counted already, and so is a summary of its thinking.
    counted = [block for block in reply if block.kind == "thinking"] if previous.thinking else reply
    hidden = (previous.thinking or previous.usage.output) - ledger.scale(previous) * sum(b.tokens for b in counted)
    sizes.extend([0] * (answered - len(sizes)))
    sizes.append(min(max(0, round(hidden)), _MOST_THINKING))
    return sizes.tobytes()


def _unseen_head(previous: Turn | None) -> int:
    """What the provider counted in the conversation's first request beyond infold's own count."""
    if previous is None:
        return 0
    if previous.calls == 1 and previous.usage:
        return max(0, previous.usage.prompt - previous.sent)
    return previous.unseen_head


def _project(request: Request, previous: Turn | None) -> str:
    """Looked for only as a conversation opens. Codex states it in its second request, after a warm-up."""
    if previous and (previous.project or previous.calls > 1):
        return previous.project
    return projects.stated(request)


@lru_cache(maxsize=16)
def _digest_without_digits(system: Item) -> str:
    return digest(*(block.text.translate(_NO_DIGITS) for block in system.blocks))
