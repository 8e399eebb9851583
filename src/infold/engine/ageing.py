"""Plans an ageing batch: the only way into history that has been sent.

The usual answer is no, so the gate is first asked about guessed sizes. Views are made only if it says yes, and then it
is asked again about the real ones.
"""

import re
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate

from infold import markers, tokens
from infold.calls import reads
from infold.engine import turns
from infold.engine.folding import Folding
from infold.engine.lineage import History, Slot
from infold.folders.outline import outline, outline_lines
from infold.folders.protocol import Context, Folded
from infold.memo import Memo
from infold.policy import ageing, gate
from infold.policy.ageing import Choice, Result, Subject
from infold.policy.allowance import allowance
from infold.policy.cache import LONG, Cache, Turn
from infold.policy.gate import Lengths, Terms
from infold.policy.models import window
from infold.policy.prices import weights
from infold.settings import Settings
from infold.store import Store
from infold.wire.model import Call, digest
from infold.wire.request import Request

UNSEEN = "sent before infold saw it"

_LENGTHS = "conversation lengths"
_NEARLY_FULL = 0.8  # Of the window. Clients compact soon after, which rewrites everything and loses more.
_ROOM = 0.1  # Of the window: the least that a batch must free to be made for that reason.
_REST = 3  # Calls for which a warm conversation that was far from its next batch is not judged again.
_SMALLEST = 100  # Tokens. An outline's marker alone takes a third of that.
_FAILED = re.compile(r"[Ee]xit(?:ed with)? [Cc]ode:? [1-9]")  # Only Anthropic's API has a flag for it.
_ENDS = 300  # Characters. Clients put the exit code at one end of a result.


@dataclass(frozen=True, slots=True)
class Situation:
    request: Request
    history: History
    old: list[Slot]  # The results that were sent before, each with the pin now in force.
    turn: Turn
    previous: Turn | None
    cache: Cache
    may_omit: bool
    words: str


@dataclass(frozen=True, slots=True)
class Verdict:
    reason: str  # For the ledger.
    views: dict[Slot, Folded] = field(default_factory=dict)  # Empty: leave history alone.
    anchor: Slot | None = None  # Where infold's own breakpoint goes from now on, if a slot is free.


@dataclass(slots=True)
class _Facts:
    """What is kept of a result between requests. A size is a guess until that view has been made."""

    subject: Subject
    outline: int | None
    plain: int | None


class Ageing:
    def __init__(self, settings: Settings, store: Store, folding: Folding) -> None:
        self._settings, self._store, self._folding = settings, store, folding
        self._facts: Memo[str, _Facts] = Memo(1 << 20)
        self._lengths: Lengths | None = None
        self._rests: Memo[str, tuple[int, str]] = Memo(1 << 16)  # By conversation: at which call it was far, and why.

    def remaining_calls(self, turn: Turn) -> float:
        return self._settings.remaining_calls or (self._lengths or Lengths()).remaining(turn.calls)

    def consider(self, situation: Situation) -> Verdict:
        self._count(situation)
        if situation.old[-1].bound:
            return Verdict("kept: thinking is bound to this history")
        terms, slots, turn = self._terms(situation), situation.history.slots, situation.turn
        if (previous := situation.previous) and previous.usage and previous.key == turn.key and terms.alive == 1:
            return Verdict("kept: a retry goes out as before")
        rest = self._rests.get(turn.conversation)
        if rest and terms.alive == 1 and rest[0] < turn.calls <= rest[0] + _REST and not _room_needed(situation):
            return Verdict(rest[1])
        choice, decision = self._decide(situation, terms)
        if decision.is_far:
            self._rests.put(turn.conversation, (turn.calls, decision.reason), 300)
        if not decision.edits:
            return Verdict(decision.reason)
        if self._is_shared(situation, terms):
            return Verdict("kept: a warm request shares this history")
        views = self._views(situation, terms, choice, decision)
        choice, decision = self._decide(situation, terms, views)
        if not decision.edits:
            return Verdict(decision.reason)
        chosen = {slots[edit.result]: views[edit.result] for edit in decision.edits}
        return Verdict(decision.reason, chosen, _anchor(situation, terms, choice, decision.edits[0]))

    def _count(self, situation: Situation) -> None:
        turn, previous = situation.turn, situation.previous
        if turn.calls in gate.RUNGS and previous and previous.calls < turn.calls:
            self._lengths = self._store.amend(
                _LENGTHS, Lengths, lambda known: (known or Lengths()).with_one_at(turn.calls), turn.time
            )
        elif self._lengths is None:
            self._lengths = self._store.note(_LENGTHS, Lengths) or Lengths()

    def _terms(self, situation: Situation) -> Terms:
        prices, cache, fixed = weights(situation.request.model), situation.cache, self._settings.cache_alive
        write, read = prices.write_long if cache.rule.lifetime >= LONG else prices.write, prices.read
        if not cache.rule.caches and not cache.alive:
            write = read = prices.input
        alive = cache.alive if fixed is None else fixed
        return Terms(write, read, prices.output, self.remaining_calls(situation.turn), alive)

    def _decide(
        self, situation: Situation, terms: Terms, only: dict[int, Folded] | None = None
    ) -> tuple[Choice, gate.Decision]:
        choice = ageing.choose(self._results(situation), terms, _context(situation))
        edits = choice.edits if only is None else [edit for edit in choice.edits if edit.result in only]
        # Who fixes R asks for the formula alone. Applied on every call, though, it would spend each gain on rewrites.
        patient = self._settings.remaining_calls is None or any(slot.pin.aged for slot in situation.old)
        lost = _losses(situation) if edits else int
        return choice, gate.judge(edits, lost, terms, patient, _room_needed(situation))

    def _results(self, situation: Situation) -> list[Result]:
        history, may_omit = situation.history, situation.may_omit
        now, known, results = len(history.replies), self._facts.get, []
        for slot in history.slots:
            facts, age = known(slot.identity) or self._learn(slot), now - slot.reply
            if facts.outline is None or slot.new or slot.bound or slot.index < history.visible_from:
                results.append(Result(slot.index, age, facts.subject))
                continue
            pin, original = slot.pin, slot.result.tokens
            size = original if pin.view is None else pin.after
            outlined = facts.outline if may_omit and outline.NAME not in pin.folders else None
            plain = facts.plain if pin.reason == UNSEEN else None
            results.append(
                Result(slot.index, age, facts.subject, original, size, outlined, plain, pin.shown, pin.refers)
            )
        return results

    def _learn(self, slot: Slot) -> _Facts:
        call, text, size = slot.call, slot.result.text, slot.result.tokens
        subject = _subject(call, slot.block.is_error or bool(_FAILED.search(text[:_ENDS] + text[-_ENDS:])))
        facts = _Facts(subject, None, None)
        # A result whose call is unknown could be instructions. One with a marker is a view, or was asked for.
        may_go = size >= _SMALLEST and call.name and not (reads.is_exempt(call) or self._folding.excludes(call))
        if may_go and not markers.ids_in(text):
            facts.outline, facts.plain = outline.likely_size(size, bool(subject.files)), size // 2
        return self._facts.put(slot.identity, facts, 600)

    def _is_shared(self, situation: Situation, terms: Terms) -> bool:
        """A batch reaches every request whose last result is this one's, such as that of a subagent's parent."""
        turn = situation.turn
        for other in self._store.turns([], turn.tip):
            is_own_past = turn.extends(other)
            if turn.time - other.used < other.lifetime and not (is_own_past and terms.alive < 0.5):
                return True
        return False

    def _views(self, situation: Situation, terms: Terms, choice: Choice, decision: gate.Decision) -> dict[int, Folded]:
        slots, views = situation.history.slots, {}
        permitted = allowance(weights(situation.request.model), situation.turn.tokens, terms.remaining)
        known = _names_that_stay(situation, {slots[edit.result] for edit in decision.edits})
        for edit in decision.edits:
            slot = slots[edit.result]
            original, facts = slot.result.text, self._facts.get(slot.identity) or self._learn(slot)
            hint_for = partial(self._folding.hint_for, slot.call.name)
            may_omit = permitted if situation.may_omit else None
            context = Context(slot.result.id, slot.call, situation.words, slot.block.is_error, may_omit, hint_for)
            if edit.result in choice.plain:
                view = self._folding.fold(original, context)
                facts.plain = tokens.count(view.text)
            else:
                view = outline.outline(original, context, known)
                facts.outline = tokens.count(view.text)
            if view.text != original:
                views[edit.result] = view
                known |= outline_lines.names(view.text)
        return views


def _subject(call: Call, failed: bool) -> Subject:
    """Files go by their last name, since one file's path is spelled in many ways. A mix-up only delays ageing."""
    read, changed = (
        frozenset(re.split(r"[/\\]", path)[-1] for path in paths)
        for paths in (reads.files_read(call), reads.files_changed(call))
    )
    command = reads.command_of(call)
    run = command if command is not None else repr(call.arguments) if read else ""
    return Subject(run and digest(call.name, run), read | changed, changed, failed)


def _context(situation: Situation) -> int:
    """The request's tokens with its old results folded as they were last time."""
    previous = situation.previous
    return situation.turn.tokens - (previous.tokens - previous.sent if previous else 0)


def _room_needed(situation: Situation) -> int:
    """None past the window, which is then not the one that we assumed."""
    limit = window(situation.request.model)
    return round(_ROOM * limit) if _NEARLY_FULL * limit <= _context(situation) <= limit else 0


def _losses(situation: Situation) -> Callable[[int], int]:
    """For each item: the cached tokens, as they were sent, that cannot be read once it changes."""
    request, cache = situation.request, situation.cache
    sizes = [item.tokens + (turns.media_tokens(request, item.media) if item.media else 0) for item in request.items]
    for slot in situation.old:
        sizes[slot.index] -= slot.pin.before - slot.pin.after
    before = [0, *accumulate(sizes)]
    unsent = situation.history.slots[len(situation.old) :]
    end = before[min(cache.cached, unsent[0].index) if unsent else cache.cached]
    head = 0 if cache.head_survives else request.tools.tokens + request.system.tokens
    if cache.rule.any_prefix:
        return lambda item: end - before[item]
    entries = [0, *sorted(_live_entries(situation))]
    losses = [end + head, *(end - before[entry] for entry in entries[1:] if entry < len(before))]
    return lambda item: losses[bisect_right(entries, item) - 1]


def _live_entries(situation: Situation) -> list[int]:
    """What requests wrote before the last batch is of no use after it."""
    if (previous := situation.previous) is None:
        return []
    earlier = next((slot.index for slot in reversed(situation.old) if slot.pin.epoch != previous.epoch), -1)
    return [entry for entry in situation.cache.entries if entry > earlier + 1 or entry == previous.anchor]


def _names_that_stay(situation: Situation, going: set[Slot]) -> set[str]:
    history = situation.history
    blocks = (block for item in situation.request.items[history.visible_from :] for block in item.blocks)
    texts = [block.text for block in blocks if block.kind == "text"]
    texts += (text for at, call in history.calls if at >= history.visible_from for text in call.strings())
    texts += (slot.view for slot in situation.old if slot not in going and slot.index >= history.visible_from)
    return outline_lines.names("\n".join(texts))


def _anchor(situation: Situation, terms: Terms, choice: Choice, first: gate.Edit) -> Slot | None:
    """The last result before those that the next batch will take."""
    old, previous = situation.old, situation.previous
    if previous and previous.anchor and terms.alive and situation.cache.kept(first.item) >= previous.anchor:
        return next((slot for slot in reversed(old) if slot.index < previous.anchor), None)
    edge = len(situation.request.items) if choice.next_to_go is None else old[choice.next_to_go].index
    return next((slot for slot in reversed(old) if slot.index < edge), None)
