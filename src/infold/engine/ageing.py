"""Plans an ageing batch: old results that get smaller views, in one rewrite of the cache.

The usual answer is no, so the gate is first asked about guessed sizes. Views are made only if it says yes, and then it
is asked again about the real ones.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate

from msgspec import structs

from infold import markers, tokens
from infold.calls import exits, reads
from infold.engine import attaching
from infold.engine.folding import Folding
from infold.engine.lineage import Slot
from infold.engine.situation import Situation
from infold.engine.views import NEVER_FOLDED, pin_of
from infold.folders.outline import outline, outline_lines
from infold.folders.protocol import Folded
from infold.memo import Memo
from infold.policy import ageing, gate
from infold.policy.ageing import Candidate, Choice, Measured, Subject, ViewKind
from infold.policy.cache import Turn
from infold.store.records import Batch, Pin
from infold.wire.attachments import can_be_returned
from infold.wire.model import Call, digest
from infold.wire.parts import Attachment

_NEARLY_FULL = 0.8  # Of the window. Clients compact soon after, which rewrites everything and loses more.
_ROOM = 0.1  # Of the window: the least that a batch must free to be made for that reason.
_REST = 3  # Calls for which a warm conversation that was far from its next batch is not judged again.
_SMALLEST = 100  # Tokens. An outline's marker alone takes a third of that.
_WORTH_MEASURING = 2000  # Tokens. What a larger result's views save is too uncertain to guess.
_FACTS_SIZE = 600  # Bytes.
_UNMEASURED = Measured()


@dataclass(frozen=True, slots=True)
class Verdict:
    reason: str  # For the ledger.
    batch: Batch | None = None  # None: leave history alone.
    pins: Mapping[str, Pin] = field(default_factory=dict)  # The batch's new ones, by key.
    gain: float = 0
    rest_until: int = 0  # The last call for which the same verdict will do.
    measured: Mapping[str, Measured] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _Facts:
    subject: Subject
    may_go: bool
    reads_rules: bool  # It may go only once a later read shows the same text.


def batch_key(lineage: str, parent_key: str) -> str:
    return digest("batch", lineage, parent_key)


class Ageing:
    def __init__(self, folding: Folding) -> None:
        self._folding = folding
        self._facts: Memo[str, _Facts] = Memo(1 << 20)

    def consider(self, situation: Situation) -> Verdict:
        if reason_to_keep := _reason_to_keep(situation):
            return reason_to_keep
        slots = situation.settled.slots
        self._facts.expect(_FACTS_SIZE * len(slots))
        facts = _keeping_rules(slots, [self._facts.get(slot.identity) or self._learn(slot) for slot in slots])
        measured = {**situation.snapshot.measured, **self._measure_large(situation, facts)}
        choice, decision = _judge(situation, _candidates(situation, facts, measured))
        if not decision.edits:
            rest_until = situation.turn.calls + _REST if decision.is_far else 0
            return Verdict(decision.reason, rest_until=rest_until, measured=measured)

        views = self._views(situation, choice, decision)
        for at, view in views.items():
            known = measured.get(slots[at].identity, Measured())
            measured[slots[at].identity] = structs.replace(known, **{choice.kinds[at]: tokens.count(view.text)})
        made = {at: choice.kinds[at] for at, view in views.items() if view.text != slots[at].result.text}
        choice, decision = _judge(situation, _candidates(situation, facts, measured), only=made)
        if not decision.edits:
            return Verdict(decision.reason, measured=measured)
        batch, pins = _batch(situation, choice, decision, views)
        return Verdict(decision.reason, batch, pins, decision.gain, measured=measured)

    def _learn(self, slot: Slot) -> _Facts:
        call, text = slot.call, slot.result.text
        if isinstance(slot.result, Attachment):
            is_screenshot = slot.result.kind == "image" and bool(call.name) and not self._folding.excludes(call)
            return self._facts.put(slot.identity, _Facts(Subject(), is_screenshot, False), _FACTS_SIZE)
        # A result whose call is unknown could be instructions. One with a marker is a view, or was asked for.
        reads_rules = reads.reads_rules(call)
        is_exempt = reads.is_exempt(call) and not reads_rules
        must_stay = not call.name or is_exempt or self._folding.excludes(call) or markers.ids_in(text)
        may_go = slot.result.tokens >= _SMALLEST and not must_stay
        facts = _Facts(_subject(call, exits.failed(text, slot.block.is_error)), may_go, reads_rules)
        return self._facts.put(slot.identity, facts, _FACTS_SIZE)

    def _measure_large(self, situation: Situation, facts: list[_Facts]) -> dict[str, Measured]:
        """The first-sight views of large results that went out without one."""
        measured = {}
        for slot, fact in zip(situation.settled.slots, facts, strict=True):
            if slot.pin.reason not in NEVER_FOLDED or slot.identity in situation.snapshot.measured:
                continue
            if isinstance(slot.result, Attachment):
                continue
            if fact.may_go and _is_editable(situation, slot) and slot.result.tokens >= _WORTH_MEASURING:
                first_sight, lossless = (self._fold(situation, slot, kind) for kind in ("first_sight", "lossless"))
                sizes = tokens.count(first_sight.text), tokens.count(lossless.text)
                measured[slot.identity] = Measured(None, *sizes)
        return measured

    def _views(self, situation: Situation, choice: Choice, decision: gate.Decision) -> dict[int, Folded]:
        """By the place of each result among the slots."""
        slots, views = situation.settled.slots, {}
        known_names = _names_that_stay(situation, {slots[edit.result] for edit in decision.edits})
        for edit in decision.edits:
            slot, kind = slots[edit.result], choice.kinds[edit.result]
            if isinstance(slot.result, Attachment):
                view = attaching.aged(slot.result)
            elif kind == "outline":
                view = outline.outline(slot.result.text, situation.setting.context(slot), known_names)
            else:
                view = self._fold(situation, slot, kind)
            views[edit.result] = view
            known_names |= outline_lines.names(view.text)
        return views

    def _fold(self, situation: Situation, slot: Slot, kind: ViewKind) -> Folded:
        return self._folding.fold(slot.result.text, situation.setting.context(slot, may_omit=kind != "lossless"))


def _reason_to_keep(situation: Situation) -> Verdict | None:
    """The answers that need no look at the results."""
    turn, previous = situation.turn, situation.snapshot.previous
    last_sent = next(slot for slot in reversed(situation.settled.slots) if not slot.new)
    # A client may hide the thinking from a fallback model, and show it again afterwards.
    if last_sent.bound or (turn.signed and not situation.model.binds_thinking):
        return Verdict("kept: thinking is bound to this history")
    if previous and situation.terms.alive >= 1:
        if previous.key == turn.key:
            return Verdict("kept: a retry goes out as before")
        if previous.calls < turn.calls <= previous.rest_until and not _room_needed(situation):
            return Verdict(previous.gate, rest_until=previous.rest_until)
    if _is_shared(situation):
        return Verdict("kept: a warm request shares this history")
    return None


def _keeping_rules(slots: list[Slot], facts: list[_Facts]) -> list[_Facts]:
    """The last copy of a skill or a rules file stays."""
    later_copies: list[str] = []
    for at in reversed([at for at, fact in enumerate(facts) if fact.reads_rules]):
        text = slots[at].result.text
        if not any(reads.is_read_again(text, later) for later in later_copies):
            facts[at] = replace(facts[at], may_go=False)
            later_copies.append(slots[at].view)
    return facts


def _is_editable(situation: Situation, slot: Slot) -> bool:
    is_out_of_view = slot.dropped or slot.index < situation.snapshot.history.visible_from
    return not (slot.new or slot.bound or is_out_of_view)


def _candidates(situation: Situation, facts: list[_Facts], measured: Mapping[str, Measured]) -> list[Candidate]:
    now = len(situation.snapshot.history.replies)
    candidates = []
    for slot, fact in zip(situation.settled.slots, facts, strict=True):
        if not fact.may_go or not _is_editable(situation, slot):
            candidates.append(Candidate(slot.index, now - slot.reply, fact.subject))
            continue
        pin, original = slot.pin, slot.result.tokens
        sizes = _view_sizes(situation, slot, fact, measured.get(slot.identity, _UNMEASURED))
        candidates.append(
            Candidate(slot.index, now - slot.reply, fact.subject, original, slot.tokens, sizes, pin.shown, pin.refers)
        )
    return candidates


def _view_sizes(situation: Situation, slot: Slot, fact: _Facts, known: Measured) -> dict[ViewKind, int]:
    """The views that a result could take. A size that has not been measured is guessed."""
    may_omit, original = situation.setting.way_back.may_omit, slot.result.tokens
    may_be_outlined = may_omit and outline.NAME not in slot.pin.folders
    if isinstance(slot.result, Attachment):
        may_age = situation.snapshot.switches.folds_media and can_be_returned(situation.snapshot.request.wire)
        return {"outline": attaching.AGED_TOKENS} if may_be_outlined and may_age else {}
    sizes: dict[ViewKind, int] = {}
    if may_be_outlined:
        sizes["outline"] = known.outline or outline.likely_size(original, bool(fact.subject.files))
    if slot.pin.reason in NEVER_FOLDED:
        if known.lossless:
            sizes["lossless"] = known.lossless
        if may_omit or not known.lossless:
            sizes["first_sight"] = known.first_sight or original // 2
    return sizes


def _judge(
    situation: Situation, candidates: list[Candidate], only: Mapping[int, ViewKind] | None = None
) -> tuple[Choice, gate.Decision]:
    """`only` limits the batch to the views that have been made."""
    choice = ageing.choose(candidates, situation.terms, situation.turn.sent)
    edits = choice.edits
    if only is not None:
        edits = [edit for edit in edits if only.get(edit.result) == choice.kinds[edit.result]]
    if not edits:
        return choice, gate.Decision("kept: nothing to age")
    return choice, gate.judge(edits, _losses(situation), situation.terms, _patience(situation), _room_needed(situation))


def _patience(situation: Situation) -> float:
    settings = situation.settings
    # Who fixes R asks for the formula alone. Applied on every call, though, it would spend each gain on rewrites.
    if settings.remaining_calls is not None and situation.settled.form.batch is None:
        return 0
    return gate.PATIENCE_WITH_BUDGET if settings.context_budget else gate.PATIENCE


def _batch(
    situation: Situation, choice: Choice, decision: gate.Decision, views: Mapping[int, Folded]
) -> tuple[Batch, dict[str, Pin]]:
    slots, form = situation.settled.slots, situation.settled.form
    key = batch_key(slots[-1].lineage, form.batch_key)
    pins = {}
    for edit in decision.edits:
        slot = slots[edit.result]
        pin = pin_of(slot, digest(key, slot.identity), views[edit.result], form.batch_key)
        pins[pin.key] = structs.replace(pin, aged=True)
    earlier = form.batch.aged if form.batch else {}
    aged = earlier | {pin.identity: pin.key for pin in pins.values()}
    anchor = _anchor(situation, choice, decision.edits[0])
    return Batch(key=key, aged=aged, anchor=anchor.identity if anchor else "", reason=decision.reason), pins


def _is_shared(situation: Situation) -> bool:
    """A batch reaches every request whose last result is this one's, such as that of a subagent's parent."""
    turn, previous, sharers = situation.turn, situation.snapshot.previous, situation.snapshot.sharers
    if previous and _is_warm(previous, turn) and previous.system[1] != turn.system[1]:
        return True  # Another system prompt is likelier a side request than a change for good.
    if turn.tip in situation.snapshot.first_pins and not sharers and previous and previous.head != turn.head:
        return True  # Another request brought this result and has no answer yet, so it is in flight on a replica.
    is_cold = situation.terms.alive < 0.5
    return any(_is_warm(other, turn) and not (is_cold and turn.extends(other)) for other in sharers)


def _is_warm(other: Turn, turn: Turn) -> bool:
    return turn.time - other.used < other.lifetime


def _subject(call: Call, failed: bool) -> Subject:
    read, changed = _names(reads.files_read(call)), _names(reads.files_changed(call))
    run = reads.command_of(call)
    if run is None and read:
        run = repr(call.arguments)
    return Subject(digest(call.name, run) if run else "", read | changed, changed, failed)


def _names(paths: tuple[str, ...]) -> frozenset[str]:
    """Files go by their last name, since one file's path is spelled in many ways. A mix-up only delays ageing."""
    return frozenset(re.split(r"[/\\]", path)[-1] for path in paths)


def _room_needed(situation: Situation) -> int:
    """None past the window, which is then not the one that we assumed."""
    window = situation.model.window
    return round(_ROOM * window) if _NEARLY_FULL * window <= situation.turn.sent <= window else 0


def _losses(situation: Situation) -> Callable[[int], int]:
    """For each item: the cached tokens, as they were sent, that cannot be read once it changes."""
    request, cache = situation.snapshot.request, situation.cache
    thinking_before = [0, *accumulate(situation.thinking)]
    pairs, scale = zip(situation.tokens_before, thinking_before, strict=True), situation.scale
    before = [counted + round(thinking / scale) for counted, thinking in pairs]
    first_new = next((slot.index for slot in situation.settled.slots if slot.new), cache.cached)
    end = before[min(cache.cached, first_new)]
    if cache.rule.any_prefix:
        return lambda item: end - before[item]
    head = 0 if cache.head_survives else request.tools.tokens + request.system.tokens
    entries = [0, *sorted(cache.entries)]
    losses = [end + head, *(end - before[entry] for entry in entries[1:])]
    return lambda item: losses[bisect_right(entries, item) - 1]


def _names_that_stay(situation: Situation, going: set[Slot]) -> set[str]:
    history, form = situation.snapshot.history, situation.settled.form
    start = max(history.visible_from, form.cut)
    texts = [block.text for item in history.items[start:] for block in item.blocks if block.kind == "text"]
    texts += [text for index, call in history.calls if index >= start for text in call.strings()]
    staying = [slot for slot in situation.settled.slots if slot.index >= start and not slot.new and slot not in going]
    texts += [slot.view for slot in staying if not isinstance(slot.result, Attachment)]
    return outline_lines.names("\n".join(texts))


def _anchor(situation: Situation, choice: Choice, first: gate.Edit) -> Slot | None:
    """Where infold's own breakpoint goes: on the last result before those that the next batch will take."""
    slots, previous = situation.settled.slots, situation.snapshot.previous
    if previous and previous.anchor and situation.terms.alive and situation.cache.kept(first.item) >= previous.anchor:
        edge = previous.anchor
    elif choice.next_to_go is not None:
        edge = slots[choice.next_to_go].index
    else:
        edge = len(situation.snapshot.history.items)
    sent = (slot for slot in reversed(slots) if slot.index < edge and not slot.new and not slot.dropped)
    return next((slot for slot in sent if slot.block.kind == "result"), None)
