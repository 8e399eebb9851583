"""Where a request's history can be cut, and whether this is a moment to do it."""

import re
from bisect import bisect_left
from dataclasses import dataclass

from infold.calls import exits, reads
from infold.engine import seals
from infold.engine.lineage import History, Slot
from infold.engine.situation import Situation
from infold.wire.lasting import answers_earlier_server_call

RECENT_REPLIES = 3  # Never fewer are kept.

_CONFLICT = re.compile(r"^(?:\s*\d+[\t→:] ?)?<{7} |^CONFLICT \(|^\s+both modified: ", re.MULTILINE)
# Tokens. A result that the model has not seen is quoted whole, so a large one makes a poor moment.
_LARGEST_UNSEEN = 4000


@dataclass(frozen=True, slots=True)
class Cut:
    recent_from: int  # The index of the first item of the recent steps.
    quotes_recent: bool  # They are quoted in the record, since no older message may be sent.
    drops_thinking: bool
    quotes_unseen_whole: bool = False  # Else the newest results are quoted as their views.


def obstacle(situation: Situation, is_urgent: bool) -> str:
    """Why no checkpoint is made at this request, if there is a reason."""
    history = situation.snapshot.history
    latest = history.items[history.replies[-1] :]
    if next(item.role for item in reversed(latest) if item.role != "system") == "assistant":
        return "the model is in the middle of a reply"
    if any(block.call.by_program or block.is_pending for item in latest for block in item.blocks):
        return "a call is still running"
    unseen = [slot for slot in situation.settled.slots if slot.new]
    if _quotes_recent(situation) and any(item.media for item in latest):
        return "the model has yet to see an image"
    if is_urgent:
        return ""
    if any(map(_is_failed_edit, unseen)):
        return "an edit has just failed"
    recent_from = history.replies[-RECENT_REPLIES:][0]
    if any(_CONFLICT.search(slot.result.text) for slot in situation.settled.slots if slot.index >= recent_from):
        return "a conflict is open"
    if _quotes_recent(situation) and not _unseen_are_small(situation):
        return "the model has yet to see a large result"
    return ""


def choose(situation: Situation, recent_tokens: float) -> Cut | None:
    """Keeps as many whole replies as fit in `recent_tokens`, by the provider's count. None if nothing can go."""
    history, before = situation.snapshot.history, situation.tokens_before
    earliest_fitting = bisect_left(before, before[-1] - recent_tokens / situation.scale)
    place = min(bisect_left(history.replies, earliest_fitting), len(history.replies) - RECENT_REPLIES)
    open_call = _first_open_call(history)
    # A cut before the first reply would drop only the user's words, which the record keeps anyway.
    while place > 0 and (history.replies[place] > open_call or _parts_a_call(history, history.replies[place])):
        place -= 1
    if place <= 0 or history.replies[place] <= situation.settled.form.cut:
        return None
    quotes_recent = _quotes_recent(situation)
    if quotes_recent and open_call < len(history.items):
        return None
    return Cut(history.replies[place], quotes_recent, _checks_thinking(situation), _unseen_are_small(situation))


def for_rescue(situation: Situation) -> Cut:
    """One message with nothing older is valid at any point. With no way back, it quotes the whole history."""
    recent_from = situation.snapshot.history.replies[-RECENT_REPLIES:][0]
    return Cut(recent_from if situation.setting.way_back.may_omit else 0, quotes_recent=True, drops_thinking=True)


def _unseen_are_small(situation: Situation) -> bool:
    return sum(slot.result.tokens for slot in situation.settled.slots if slot.new) <= _LARGEST_UNSEEN


def _checks_thinking(situation: Situation) -> bool:
    is_claude = situation.model.vendor == "anthropic"
    return seals.may_bind(situation.snapshot.request) and (is_claude or situation.turn.signed)


def _quotes_recent(situation: Situation) -> bool:
    """Kept turns must lose their thinking. That is not allowed in mid-round, and not possible on every API."""
    history = situation.snapshot.history
    if not history.thoughts or not _checks_thinking(situation):
        return False
    blocks = history.items[history.last_thinking].blocks
    return history.is_mid_round or any(block.kind == "thinking" and block.path is None for block in blocks)


def _is_failed_edit(slot: Slot) -> bool:
    return bool(reads.files_changed(slot.call)) and exits.failed(slot.result.text, slot.block.is_error)


def _first_open_call(history: History) -> int:
    """The index of the first call that is still running, whose result will need it. Else the history's length."""
    running = {slot.call.id: slot.block.is_pending for slot in history.slots}
    return next((index for index, call in history.calls if running.get(call.id)), len(history.items))


def _parts_a_call(history: History, cut: int) -> bool:
    """Whether a result from `cut` on answers an earlier call."""
    calls = {block.call.id for item in history.items[:cut] for block in item.blocks if block.kind == "call"}
    kept = [block for item in history.items[cut:] for block in item.blocks]
    calls -= {"", *(block.call.id for block in kept if block.kind == "call")}
    if any(block.kind == "result" and block.call.id in calls for block in kept):
        return True
    if answers_earlier_server_call(history.items[cut]):
        return True
    # On Responses a tool search's result stands within a reply, whose later calls need its earlier reasoning.
    before, last_dropped = history.items[cut - 2 : cut]
    if before.role == "assistant" and last_dropped.role == "system" and last_dropped.toolset:
        return True
    # A program that the provider runs goes on across replies, and needs the call that started it.
    return any(block.call.by_program for item in history.items[cut - 2 : cut + 1] for block in item.blocks)
