"""Weighs a checkpoint for one request, and makes it if the gate agrees.

The usual answer is no, so the gate is first asked about a guessed record. The record is written only if it says yes,
and then it is asked again about the real one.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from infold import tokens
from infold.calls import gutters
from infold.engine import seals
from infold.engine.beginning import media_tokens
from infold.engine.checkpoints import cutting, finding
from infold.engine.checkpoints.cutting import Cut
from infold.engine.lineage import Slot
from infold.engine.situation import Situation
from infold.engine.snapshot import Snapshot
from infold.folders.repeats import numbers
from infold.policy import checkpoints, models
from infold.policy.checkpoints import Limits, Sizes, Verdict
from infold.store.records import Checkpoint
from infold.wire import jsontext
from infold.wire.model import BLOCK_TOKENS, Result
from infold.wire.request import Request

_LIKELY_RECORD = 1 / 6  # Of the recent steps' size, before one has been written for the conversation.
_RESCUE = Verdict("checkpoint: its thinking was signed over history that is gone", True, math.inf)


@dataclass(frozen=True, slots=True)
class Proposal:
    reason: str = ""  # For the ledger. Empty if no checkpoint is due.
    checkpoint: Checkpoint | None = None
    originals: Mapping[str, str] = field(default_factory=dict)
    gain: float = 0
    record_size: int = 0  # Of the record, if one was written. Later guesses start from it.


def most_tokens(request: Request) -> float:
    """The size from which a request counts as near its model's window."""
    return checkpoints.NEARLY_FULL * models.of(request.model, request.wire.provider).window


def propose(situation: Situation, may_wait: bool = True) -> Proposal:
    """Without `may_wait`, one that pays is not put off for a later one."""
    snapshot = situation.snapshot
    if seals.is_void(snapshot) and snapshot.history.replies:
        return _make(situation, cutting.for_rescue(situation), 1, lambda _: _RESCUE)
    if not _may_make(situation):
        return Proposal()
    fetches = fetches_since(snapshot, situation.settled.form.checkpoint)
    fullness = checkpoints.fullness(snapshot.hints.get(*checkpoints.FEEDBACK).detail, *fetches)
    limits = checkpoints.limits(situation.settings.context_budget, situation.model.window, fullness)
    size_without_ageing = situation.context + _aged_away(situation)
    if size_without_ageing < limits.due_from(snapshot.history.is_mid_round, situation.terms.alive):
        return Proposal()
    is_urgent = situation.context >= limits.urgent
    if obstacle := cutting.obstacle(situation, is_urgent):
        return Proposal(f"no checkpoint: {obstacle}")
    cut = cutting.choose(situation, limits.recent)
    if cut is None:
        return Proposal("no checkpoint: nothing can be dropped")
    stake = checkpoints.stake(situation.turn.spent, situation.turn.saved)
    patience = _patience(situation) if may_wait else 0
    judge = partial(checkpoints.judge, terms=situation.terms, limits=limits, stake=stake, patience=patience)
    guess = judge(_likely_sizes(situation, cut, limits), is_guess=True)
    return _make(situation, cut, fullness, judge) if guess.is_due else Proposal(guess.reason)


def fetches_since(snapshot: Snapshot, checkpoint: Checkpoint | None) -> tuple[int, int]:
    """The replies that have unfolded something since a checkpoint, and all the replies since."""
    if checkpoint is None:
        return 0, 0
    history = snapshot.history
    unfolds = (history.slots[at] for at in history.unfolds)
    fetching = {slot.reply for slot in unfolds if slot.index >= checkpoint.end and slot.result.fetched}
    return len(fetching), len(history.replies) - bisect_left(history.replies, checkpoint.end)


def originals_again(request: Request, slots: Sequence[Slot], checkpoint: Checkpoint) -> dict[str, str]:
    """What a record's markers stand for, from the client's own history, after the store has lost it."""
    from infold.compaction.checkpoint import write

    record = write(request.wire, request.items[: checkpoint.cut], {}, kept=request.items[checkpoint.cut :])
    results = {slot.result.id: slot.result.text for slot in slots if slot.result.id in checkpoint.originals}
    return {**results, **record.originals, checkpoint.originals[0]: record.originals[record.id]}


def _may_make(situation: Situation) -> bool:
    snapshot = situation.snapshot
    if situation.settings.mode != "checkpoint" or snapshot.has_withdrawal or not situation.setting.way_back.may_omit:
        return False
    # Where the server clears or compacts, the model no longer sees the history that the request holds.
    if snapshot.request.traits.server_edits or snapshot.request.traits.compacts:
        return False
    previous = snapshot.previous
    is_warm_retry = previous and previous.key == situation.turn.key and situation.terms.alive == 1
    return len(snapshot.history.replies) > cutting.RECENT_REPLIES and not is_warm_retry


def _patience(situation: Situation) -> float:
    return checkpoints.PATIENCE_WHILE_AGEING if situation.settled.form.batch else checkpoints.PATIENCE


def _aged_away(situation: Situation) -> float:
    """What outlines have taken out. The conversation is as long as ever, so a checkpoint is due as early as without."""
    first_pins, removed = situation.snapshot.first_pins, 0
    if situation.settled.form.batch:
        for slot in situation.settled.slots:
            if slot.pin.aged and not slot.dropped and (first := first_pins.get(slot.lineage)):
                removed += (first.after or slot.result.tokens) - slot.tokens
    return situation.scale * removed


def _likely_sizes(situation: Situation, cut: Cut, limits: Limits) -> Sizes:
    return _sizes(situation, cut, situation.turn.record_size or round(_LIKELY_RECORD * limits.recent))


def _sizes(situation: Situation, cut: Cut, summary: int) -> Sizes:
    """In the provider's tokens. `summary` is our count of the record, less any recent steps that it quotes."""
    request, before, scale = situation.snapshot.request, situation.tokens_before, situation.scale
    recent = scale * (before[-1] - before[cut.recent_from])
    if not cut.drops_thinking:
        recent += sum(situation.thinking[cut.recent_from :])
    head = situation.turn.unseen_head + request.tools.tokens + request.system.tokens
    return Sizes(
        situation.context, head, scale * summary, recent, _waited(situation, cut, summary), _aged_away(situation)
    )


def _waited(situation: Situation, cut: Cut, summary: int) -> float:
    """Each past call counts by the share of today's saving that a checkpoint would have had then."""
    before, replies = situation.tokens_before, situation.snapshot.history.replies
    stays = summary + before[-1] - before[cut.recent_from]
    since = bisect_left(replies, situation.settled.form.cut)
    return sum(max(0, before[end] - stays) for end in replies[since:]) / max(1, before[-1] - stays)


def _make(situation: Situation, cut: Cut, fullness: float, judge: Callable[[Sizes], Verdict]) -> Proposal:
    from infold.compaction.checkpoint import write  # Only this mode needs the compactor.

    request, history = situation.snapshot.request, situation.snapshot.history
    end = len(request.items)
    cut_at = end if cut.quotes_recent else cut.recent_from
    record = write(
        request.wire,
        request.items[:cut_at],
        _shown(situation, cut),
        quoted_from=cut.recent_from if cut.quotes_recent else None,
        kept=request.items[cut_at:],
        fullness=fullness,
    )
    size = BLOCK_TOKENS + tokens.count(record.text) + sum(request.items[index].tokens for index in record.carried)
    quoted = situation.tokens_before[cut_at] - situation.tokens_before[cut.recent_from]
    summary = max(0, size - quoted)
    verdict = judge(_sizes(situation, cut, summary))
    if not verdict.is_due:
        return Proposal(verdict.reason, record_size=summary)
    thinking_from = end if cut.drops_thinking else cut_at
    checkpoint = Checkpoint(
        key=finding.key_at(history, end),
        cut=cut_at,
        end=end,
        drops_thinking=cut.drops_thinking,
        record=jsontext.dumps(record.text),
        originals=tuple(dict.fromkeys([record.id, *record.originals])),
        carried=record.carried,
        before=_tokens_dropped(request, cut_at, thinking_from),
        after=size,
        thinking=_thinking_dropped(situation, thinking_from),
        reason=verdict.reason,
    )
    return Proposal(verdict.reason, checkpoint, record.originals, verdict.gain, summary)


def _shown(situation: Situation, cut: Cut) -> dict[Result, str]:
    """The views that the record may quote. None may refer to another result, since that one may be gone."""
    shown = {}
    for slot in situation.settled.slots:
        is_quoted = cut.quotes_recent and slot.index >= cut.recent_from
        if slot.pin.view is None or (is_quoted and slot.new and cut.quotes_unseen_whole):
            continue
        if not slot.pin.refers and not slot.pin.aged:
            shown[slot.result] = slot.view
        elif is_quoted:
            shown[slot.result] = _written_out(situation, slot)
    return shown


def _written_out(situation: Situation, slot: Slot) -> str:
    """A recent result without its references. A read keeps all its line numbers if the model has seen it so."""
    setting, original = situation.setting, slot.result.text
    folded = setting.folding.fold(original, setting.context(slot))
    is_newly_thinned = numbers.NAME in folded.folders and numbers.NAME not in slot.pin.folders
    if is_newly_thinned and (gutter := gutters.gutter_of(slot.call, original)):
        return numbers.in_full(folded.text, gutter)
    return folded.text


def _tokens_dropped(request: Request, cut: int, thinking_from: int) -> int:
    """By our count, as the client sent them."""
    items = sum(item.tokens + media_tokens(request, item.media) for item in request.items[:cut])
    kept_blocks = (block for item in request.items[cut:thinking_from] for block in item.blocks)
    return items + sum(block.tokens for block in kept_blocks if block.kind == "thinking")


def _thinking_dropped(situation: Situation, thinking_from: int) -> int:
    """Hidden thinking, with that which earlier checkpoints dropped."""
    in_force = situation.settled.form.checkpoint
    return sum(situation.thinking[:thinking_from]) + (in_force.thinking if in_force else 0)
