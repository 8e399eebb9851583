"""Links a request to the one before it, by its content, and remembers when the provider last saw each prefix."""

import threading
from collections.abc import Mapping, Sequence

from msgspec import structs

from infold.engine.faults import Faults
from infold.engine.lineage import History
from infold.engine.notes import Note
from infold.engine.snapshot import Held
from infold.memo import Memo
from infold.policy import cache, gate, ledger, models
from infold.policy.ageing import Measured
from infold.policy.cache import Turn
from infold.policy.gate import Lengths
from infold.policy.ledger import Row
from infold.store import Store
from infold.store.records import Pin
from infold.wire.model import Answer, digest
from infold.wire.request import Request

_LENGTHS = "conversation lengths"
_CANDIDATES = 3  # So many of the last replies may have answered the previous request.
_MOST_INTERLEAVED = 40
_SURELY_WARM = 60  # Seconds.
_LATEST_RETRY = 1800
_LONGEST_WAIT = 0.25  # Seconds. The ledger may be stuck behind a slow store, and a request must not be.
_OVERHEAD = 1000  # Bytes.


def head_of(request: Request) -> str:
    """What precedes the messages in the provider's cache."""
    return digest(request.model, request.tools.digest, request.system.digest)


def tool_marks(request: Request) -> bytes:
    return b"".join(bytes.fromhex(tool.digest[:4]) for tool in request.tools.blocks)


def last_reply(history: History) -> int:
    return history.replies[-1] if history.replies else 0


def interleaved_replies(request: Request, history: History) -> list[int]:
    """Where one reply may have started, if the client has put each of its calls beside that call's result."""
    starts: list[int] = []
    if not request.wire.interleaves:
        return starts
    for index in reversed(history.replies[-_MOST_INTERLEAVED:]):
        starts.append(index)
        opens_with_call = all(block.kind == "call" for block in history.items[index].blocks)
        if not opens_with_call or history.items[index - 1].role != "tool":
            break
    return starts


class Turns:
    """The one place where a turn changes after it is made: when its answer, or that of a later request, is in."""

    def __init__(self, store: Store, faults: Faults) -> None:
        self._store = store
        self._by_key: Memo[tuple[str, str], Turn] = Memo(2 << 20)
        self._by_tip: Memo[str, tuple[Turn, ...]] = Memo(2 << 20)
        self._unheard: Memo[tuple[str, str], threading.Event] = Memo(1 << 20)  # Sent, with no answer taken in yet.
        self._opened_by: Memo[str, Turn] = Memo(1 << 20)  # First requests, by the first call in their answers.
        self._held: Memo[str, Held] = Memo(4 << 20)  # By the id of a response, or of a conversation on the server.
        self._measured: Memo[str, Mapping[str, Measured]] = Memo(1 << 20)  # By conversation.
        self._lengths = Note(store, _LENGTHS, Lengths, faults)

    @property
    def lengths(self) -> Lengths:
        return self._lengths.value

    def previous(
        self, request: Request, history: History, first_pins: Mapping[str, Pin], now: float, may_read: bool
    ) -> Turn | None:
        """The latest request that this one repeats or continues."""
        head = head_of(request)
        likeliest = [len(request.items), *history.replies[-1:], *interleaved_replies(request, history)]
        found = [turn for end in likeliest if (turn := self._by_key.get((history.keys[end], head)))]
        # Memory is enough while it says warm. Before anything is taken for cold, another process may know better.
        if may_read and not any(now - turn.used < (turn.lifetime or _SURELY_WARM) for turn in found):
            keys = {history.keys[end] for end in (*likeliest, *history.replies[-_CANDIDATES:])}
            found += self._store.turns(keys, _previous_tip(history, first_pins))
        # Two conversations can open with the same words, but not go on with the same replies.
        related = [turn for turn in found if turn.head == head or history.replies]
        # Runs that open alike can overlap, and then the latest opening need not be this conversation's.
        opening = self._opened_by.get(history.calls[0][1].id) if history.calls else None
        if opening:
            related = [opening if _is_rival(turn, opening) else turn for turn in related]
        current = [turn for turn in related if not _is_of_an_earlier_run(turn, related, history)]
        latest = max(current, key=lambda turn: (turn.calls, turn.head == head, turn.time, turn.used), default=None)
        if latest and latest.items <= last_reply(history):
            self._wait_for_answer(latest)
        return latest

    def _wait_for_answer(self, turn: Turn) -> None:
        """A quick client sends its next request before the last answer's usage has been read, on another thread.

        Each turn starts from the sizes and costs of the one before, so what it misses then is missing for good.
        """
        if heard := self._unheard.get((turn.key, turn.head)):
            heard.wait(_LONGEST_WAIT)

    def expect_answer(self, turn: Turn) -> None:
        self._unheard.put((turn.key, turn.head), threading.Event(), _OVERHEAD)

    def stop_expecting(self, turn: Turn) -> None:
        if heard := self._unheard.get(key := (turn.key, turn.head)):
            self._unheard.drop(key)
            heard.set()

    def ending_in(self, tip: str, may_read: bool) -> Sequence[Turn]:
        """The requests whose last result has this lineage. Those in flight are known only to their own process."""
        stored = self._store.turns([], tip) if may_read else []
        return [*(self._by_tip.get(tip) or ()), *stored]

    def held(self, follows: str, may_read: bool) -> Held:
        if not follows:
            return Held()
        if held := self._held.get(follows):
            return held
        stored = self._store.turns([_held_key(follows)], "") if may_read else []
        return Held(max(stored, key=lambda turn: turn.time, default=None))

    def measured(self, previous: Turn | None) -> Mapping[str, Measured]:
        return (self._measured.get(previous.conversation) if previous else None) or {}

    def begun(self, turn: Turn, measured: Mapping[str, Measured]) -> None:
        """The request is about to be sent."""
        size = _OVERHEAD + len(turn.marks)
        self._by_key.put((turn.key, turn.head), turn, size)
        if turn.tip:
            others = (self._by_tip.get(turn.tip) or ())[-_CANDIDATES:]
            self._by_tip.put(turn.tip, (*others, turn), size)
        if measured:
            self._measured.put(turn.conversation, measured, _OVERHEAD + 200 * len(measured))

    def hear(self, turn: Turn, previous: Turn | None, answer: Answer) -> None:
        turn.ending = "finished" if answer.finished else "cut"
        if turn.calls == 1 and answer.calls:
            self._opened_by.put(answer.calls[0].id, turn, _OVERHEAD)
        if answer.usage:
            turn.usage, turn.thinking = answer.usage, answer.thinking
            if previous:
                turn.counted = ledger.calibrated(turn, previous, answer.usage)
                turn.unseen_dropped = ledger.unseen_dropped(turn, previous, answer.usage)

    def add_up(self, turn: Turn, row: Row) -> None:
        """Keeps the conversation's running cost, saving and misses, by which the gate judges its next edit."""
        if row.usage and row.baseline:
            weights = models.of(turn.model).weights
            cost = ledger.cost(row.usage, weights)
            turn.spent += cost
            turn.saved += ledger.cost(row.baseline, weights) - cost
        if row.idle is not None and row.idle <= turn.lifetime:
            turn.repeated += row.shared
            if row.miss and row.miss.cause in ("pause", "unknown"):
                turn.missed += row.miss.tokens

    def refused(self, turn: Turn) -> None:
        if self._by_key.get(key := (turn.key, turn.head)) is turn:  # A retry may have taken its place already.
            self._by_key.drop(key)
        others = tuple(other for other in self._by_tip.get(turn.tip) or () if other is not turn)
        self._by_tip.put(turn.tip, others, _OVERHEAD)

    def count_length(self, turn: Turn, previous: Turn | None) -> None:
        """The gate expects as many calls to come as this user's conversations have had."""
        if previous and previous.calls < turn.calls and turn.calls in gate.RUNGS:
            self._lengths.replace(lambda known: known.with_one_at(turn.calls), turn.time)

    def answered(self, turn: Turn, previous: Turn | None) -> list[Turn]:
        """The turns whose prefix the provider has just seen, to be stored."""
        if previous is None or not cache.renews(turn, previous):
            return [turn]
        previous.used, previous.paused = max(previous.used, turn.time), 0
        return [turn, previous]

    def hold(self, name: str, held: Held, turn: Turn) -> Turn:
        """The next request may give this name and leave out its history. Returns the turn to store under it."""
        texts = [text for call in held.calls.values() for text in call.strings()]
        size = _OVERHEAD + sum(map(len, texts)) + sum(len(shown.view) for shown in held.shown)
        self._held.put(name, held, size)
        return structs.replace(turn, key=_held_key(name), tip="")


def opens_another_run(history: History, previous: Turn, now: float) -> bool:
    """Whether a first request that has been seen before begins a new conversation, as a nightly job's does.

    It does unless it is a retry. A request that was refused is forgotten, so its retry is judged as it was itself.
    """
    is_retry = previous.ending == "cut" and now - previous.time < _LATEST_RETRY
    return not history.replies and previous.key == history.keys[-1] and not is_retry


def _is_rival(turn: Turn, opening: Turn) -> bool:
    return (turn.key, turn.head) == (opening.key, opening.head) and turn.conversation != opening.conversation


def _is_of_an_earlier_run(turn: Turn, related: Sequence[Turn], history: History) -> bool:
    """Whether this very request was answered once, and another conversation has since come to the step before it."""
    if turn.key != history.keys[-1] or turn.ending != "finished" or not history.replies:
        return False
    step_before = (other for other in related if other.key == history.keys[last_reply(history)])
    return any(other.conversation != turn.conversation and other.time >= turn.time for other in step_before)


def _held_key(name: str) -> str:
    return digest("held", name)


def _previous_tip(history: History, first_pins: Mapping[str, Pin]) -> str:
    """The previous request's last result, by which it is found after the client has changed an old message."""
    answered = last_reply(history)
    tip = next((slot.lineage for slot in reversed(history.slots) if slot.index < answered), "")
    return first_pins[tip].key if tip in first_pins else tip
