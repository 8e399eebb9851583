"""Gathers what becomes of folds, and turns it into hints for the next ones.

An unfold is reported both by the tool that answers it and by the request that carries its result, since a hook sees
only the first and a client's own tool shows only in the second. The evidence counts it once.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from infold.engine.checkpoints import making
from infold.engine.faults import Faults
from infold.engine.lineage import Slot
from infold.engine.notes import Note
from infold.engine.plan import Plan
from infold.folders.protocol import Folded
from infold.folders.repeats import headers, numbers, repeats
from infold.policy import checkpoints, feedback
from infold.policy.feedback import Advice, Evidence, Hints
from infold.store import Store
from infold.wire.model import Call

Event = Callable[[Evidence], None]

_NOTE = "feedback"
_NEVER_OMIT = (repeats.NAME, numbers.NAME, headers.NAME)
_SAME_SIZE = 0.1  # A call that gives another amount of text is polling for news, not asking again.
_RIGHT_AFTER = 120  # Seconds, where the conversation cannot be seen.


class _Lone(NamedTuple):
    """A result that was folded outside any request."""

    call: Call
    id: str
    size: int
    time: float


def hints(store: Store, now: float) -> list[Advice]:
    return feedback.advice(store.note(_NOTE, Evidence) or Evidence(), now)


def reset(store: Store, now: float) -> None:
    store.amend(_NOTE, Evidence, lambda _: Evidence(), now)


class Feedback:
    def __init__(self, store: Store, faults: Faults, clock: Callable[[], float]) -> None:
        self._note, self._clock = Note(store, _NOTE, Evidence, faults), clock
        self._hints: Hints | None = None
        self._last: _Lone | None = None  # The latest lone result, if its view omitted.

    @property
    def hints(self) -> Hints:
        evidence = self._note.value
        if self._hints is None or self._hints.evidence is not evidence:
            self._hints = Hints(evidence, self._clock())
        return self._hints

    def refresh(self, now: float) -> None:
        self._note.refresh(now)

    def sent(self, plan: Plan) -> None:
        """Takes in a request. The usual one neither omits nor fetches, and costs no write."""
        now, events = plan.turn.time, []
        for slot in plan.decided:
            if slot.pin.omits:
                events += _folds(slot.call, slot.pin.folders, slot.result.id, now)
        self._record([*events, *_fetches(plan.history.slots), *_checkpoint(plan)], now)

    def folded_alone(self, call: Call, id: str, size: int, folded: Folded) -> None:
        """Takes in a result that was folded outside any request."""
        now, last = self._clock(), self._last
        self._last = _Lone(call, id, size, now) if folded.omits else None
        events = _folds(call, folded.folders, id, now) if folded.omits else []
        if last and call.arguments and now - last.time < _RIGHT_AFTER and _repeats(call, size, last.call, last.size):
            events.append(partial(Evidence.rerun, id=last.id))
        self._record(events, now)

    def unfolded(self, id: str, lines: object, query: object) -> None:
        self._record([_unfold(id, lines, query)], self._clock())

    def _record(self, events: list[Event], now: float) -> None:
        def take(evidence: Evidence) -> None:
            for event in events:
                event(evidence)
            evidence.forget_old(now)

        if events:
            self._note.change(take, now)


def _folds(call: Call, kinds: tuple[str, ...], id: str, now: float) -> list[Event]:
    omitting = (kind for kind in kinds if kind not in _NEVER_OMIT)
    return [partial(Evidence.folded, tool=call.name, kind=kind, id=id, now=now) for kind in omitting]


def _checkpoint(plan: Plan) -> list[Event]:
    """A checkpoint counts as one fold, and as fetched once the model has needed many fetches to go on from it."""
    if plan.checkpoint is None:
        return []
    (tool, kind), id = checkpoints.FEEDBACK, plan.checkpoint.key
    if plan.makes_checkpoint:
        return [partial(Evidence.folded, tool=tool, kind=kind, id=id, now=plan.turn.time)]
    has_just_fetched = any(plan.history.slots[at].new for at in plan.history.unfolds[-1:])
    if has_just_fetched and checkpoints.are_many(*making.fetches_since(plan.snapshot, plan.checkpoint)):
        return [partial(Evidence.rerun, id=id)]
    return []


def _unfold(id: str, lines: object, query: object) -> Event:
    return partial(Evidence.unfolded, id=id, lines=str(lines or "").strip(), query=str(query or "").strip())


def _fetches(slots: list[Slot]) -> Iterator[Event]:
    recent = []
    for slot in reversed(slots):
        if slot.reply < slots[-1].reply - 1:
            break
        recent.append(slot)
    omitted = [slot for slot in recent if not slot.new and slot.pin.omits]
    for slot in (slot for slot in recent if slot.new):
        for id in slot.result.fetched:
            yield _unfold(id, *_asked(slot))
        for before in omitted:
            if _repeats(slot.call, len(slot.result.text), before.call, len(before.result.text)):
                yield partial(Evidence.rerun, id=before.result.id)


def _asked(slot: Slot) -> tuple[object, object]:
    """An unfold inside a script has no arguments of its own. The tool itself reports whether it was whole."""
    arguments = slot.call.arguments
    return (arguments.get("lines"), arguments.get("query")) if "id" in arguments else ("unknown", "")


def _repeats(call: Call, size: int, earlier: Call, earlier_size: int) -> bool:
    same = (call.name, call.arguments) == (earlier.name, earlier.arguments)
    return same and abs(size - earlier_size) <= _SAME_SIZE * earlier_size
