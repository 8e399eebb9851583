"""Turns what was decided for a request into typed edits, and counts what they change."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from infold.engine.checkpoints import splicing
from infold.engine.lineage import Slot
from infold.engine.managing import Managed
from infold.engine.snapshot import Snapshot
from infold.engine.views import Setting, Settled
from infold.wire import breakpoints
from infold.wire.edits import Edit, Replace
from infold.wire.model import BLOCK_TOKENS, Item
from infold.wire.toolset import is_unfold

FETCH_CALL_TOKENS = 15 + 2 * BLOCK_TOKENS


@dataclass(frozen=True, slots=True)
class Anchor:
    """A breakpoint after the aged part of history, so that the next batch rewrites only what follows it."""

    edit: Edit
    items: int  # How many lie up to it.


def edits(snapshot: Snapshot, settled: Settled, anchor: Anchor | None, managed: Managed | None) -> list[Edit]:
    request, checkpoint = snapshot.request, settled.form.checkpoint
    history = request.wire.history
    views: list[Edit] = [
        Replace((history, slot.index, *slot.result.path), slot.result.holding(view))
        for slot in settled.slots
        if (view := slot.pin.view) is not None and not slot.dropped
    ]
    marks = [anchor.edit] if anchor else []
    marks += managed.edits if managed else []
    if checkpoint is None:
        return views + marks
    return views + splicing.edits(request, checkpoint, marks, managed.rule.lifetime if managed else None)


def anchor(setting: Setting, settled: Settled, managed: Managed | None) -> Anchor | None:
    batch, request = settled.form.batch, setting.snapshot.request
    if not batch or not batch.anchor or not setting.way_back.is_offered or request.traits.in_thread:
        return None
    slot = next((slot for slot in settled.slots if slot.identity == batch.anchor), None)
    if slot is None or slot.dropped or slot.block.ttl or not breakpoints.free_slots(request):
        return None
    ttl = managed.rule.lifetime if managed else breakpoints.lifetime_after(request, slot.index)
    if ttl is None:
        return None
    edit = breakpoints.add(request, slot.index, slot.block, ttl)
    if managed and any(other.path == edit.path for other in managed.edits):
        return None
    return Anchor(edit, slot.index + 1)


def tokens_saved(snapshot: Snapshot, settled: Settled) -> int:
    """By our count, which has no hidden thinking."""
    by_views = sum([slot.pin.before - slot.pin.after for slot in settled.slots if not slot.dropped])
    checkpoint = settled.form.checkpoint
    return by_views + (checkpoint.before - checkpoint.after if checkpoint else 0)


def own_tokens(snapshot: Snapshot, slots: Sequence[Slot]) -> int:
    """The tokens of the client's request that are there only because of infold."""
    results = (slots[at].result for at in snapshot.history.unfolds)
    fetched = sum(result.tokens + FETCH_CALL_TOKENS for result in results if result.is_fetch)
    if snapshot.held.turn:  # The tools were counted with the conversation's first request.
        return fetched
    return fetched + _own_tools(snapshot.request.tools)


@lru_cache(maxsize=16)
def _own_tools(tools: Item) -> int:
    ours = set()
    for name in (tool.call.name for tool in tools.blocks if is_unfold(tool.call.name)):
        ours.add(name)
        if server := name.removesuffix("unfold"):  # The MCP server has two more.
            ours |= {f"{server}fold", f"{server}stats"}
    return sum(tool.tokens for tool in tools.blocks if tool.call.name in ours)
