"""Links a request to the one before it, by its content, and remembers when the provider last saw each prefix."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from infold.engine.lineage import History
from infold.memo import Memo, attached
from infold.policy import media, projects
from infold.policy.cache import Rule, Turn
from infold.store import Store
from infold.wire.media import Media
from infold.wire.model import Call, Item, digest
from infold.wire.request import Request

_CANDIDATES = 3
_ENTRIES = 10
_NO_DIGITS = str.maketrans("", "", "0123456789")


@dataclass(frozen=True, slots=True)
class Held:
    """What infold saw of history that now only the server holds."""

    turn: Turn | None = None
    calls: dict[str, Call] = field(default_factory=dict)
    words: str = ""
    offers_unfold: bool = False


class Turns:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._memo: Memo[tuple[str, str], Turn] = Memo(2 << 20)
        self.held: Memo[str, Held] = Memo(2 << 20)  # By response id.

    def previous(self, request: Request, history: History, tip: str, now: float, ask_store: bool) -> Turn | None:
        """The latest request that this one repeats or continues. `tip` finds it if an old message has changed."""
        head = _head(request)
        ends = [len(request.items), *reversed(history.replies[-_CANDIDATES:])]
        found = [turn for end in ends[:2] if (turn := self._memo.get((history.keys[end], head)))]
        # Memory is enough while it says warm. Before anything is taken for cold, another process may know better.
        if ask_store and not any(now - turn.used < (turn.lifetime or 60) for turn in found):
            found += self._store.turns([history.keys[end] for end in ends], tip)
        # Two conversations can open with the same words, but not go on with the same replies.
        related = (turn for turn in found if turn.head == head or history.replies)
        return max(related, key=lambda turn: (turn.calls, turn.head == head, turn.time, turn.used), default=None)

    def remember(self, turn: Turn) -> None:
        self._memo.put((turn.key, turn.head), turn, 1000 + len(turn.marks))

    def forget(self, turn: Turn) -> None:
        if self._memo.get(key := (turn.key, turn.head)) is turn:  # A retry may have taken its place already.
            self._memo.drop(key)


def begin(request: Request, history: History, rule: Rule, previous: Turn | None, now: float, holdout: float) -> Turn:
    """The turn as the client sent it."""
    key, head = history.keys[-1], _head(request)
    # With server-held history, this request is only what it adds to the previous one.
    carried = previous if request.traits.follows else None
    added = history.tokens + media_tokens(request, history.media)
    whole = added + (carried.tokens if carried else request.tools.tokens + request.system.tokens)
    first = not history.replies and not request.traits.follows
    opening = history.replies[0] if history.replies else len(request.items)
    conversation = previous.conversation if previous else digest(history.keys[opening], head)[:16]
    return Turn(
        key=key,
        head=head,
        tip=history.slots[-1].lineage if history.slots else "",
        conversation=conversation,
        project=_project(request, previous),
        held_out=previous.held_out if previous else first and int(conversation, 16) < holdout * 16**16,
        calls=(carried.calls if carried else len(history.replies)) + 1,
        time=now,
        used=now,
        lifetime=rule.lifetime if rule.caches else 0,
        items=len(request.items),
        entries=(*(previous.entries[1 - _ENTRIES :] if previous else ()), (len(request.items), now)),
        model=request.model,
        system=(request.system.digest, _without_digits(request.system)),
        tools=b"".join(bytes.fromhex(tool.digest[:4]) for tool in request.tools.blocks),
        marks=b"" if request.traits.follows else bytes(history.marks),
        tokens=whole,
        sent=whole - (carried.tokens - carried.sent if carried else 0),
        own=carried.own if carried else 0,
        counted=previous.counted if previous else (0, 0),
    )


def media_tokens(request: Request, some: Sequence[Media]) -> int:
    return sum(media.tokens(each, request.wire.provider, request.model) for each in some)


def _project(request: Request, previous: Turn | None) -> str:
    """Looked for only as a conversation opens. Codex states it in its second request, after a warm-up."""
    if previous and (previous.project or previous.calls > 1):
        return previous.project
    return projects.stated(request)


def _head(request: Request) -> str:
    return digest(request.model, request.tools.digest, request.system.digest)


@attached
def _without_digits(system: Item) -> str:
    return digest(*(block.text.translate(_NO_DIGITS) for block in system.blocks))
