"""The edits that put a checkpoint's record in the place of the history that it drops."""

from collections.abc import Sequence

from infold.store.records import Checkpoint
from infold.wire import edits as wire_edits
from infold.wire import jsontext
from infold.wire.edits import Edit, Splice
from infold.wire.request import Request


def edits(request: Request, checkpoint: Checkpoint, marks: Sequence[Edit], managed_ttl: float | None) -> list[Edit]:
    """`marks` are infold's edits to breakpoints. Those that fall on dropped items are left out."""
    history = request.wire.history
    kept_marks = [mark for mark in marks if mark.path[:1] != (history,) or int(mark.path[1]) >= checkpoint.cut]
    ttl = managed_ttl if len(kept_marks) < len(marks) else _dropped_ttl(request, checkpoint)
    record = jsontext.dumps(request.wire.user_message(checkpoint.text, ttl))
    before, after = _carried(request, checkpoint)
    replacement = Splice((history,), 0, checkpoint.cut, (*before, record, *after))
    return [replacement, *_without_thinking(request, checkpoint), *kept_marks]


def _dropped_ttl(request: Request, checkpoint: Checkpoint) -> int | None:
    """The record takes over a breakpoint that the client had set in the dropped items."""
    dropped = (index for index in reversed(range(checkpoint.cut)) if index not in checkpoint.carried)
    return next((ttl for index in dropped if (ttl := request.items[index].ttl)), None)


def _carried(request: Request, checkpoint: Checkpoint) -> tuple[list[bytes], list[bytes]]:
    """The dropped items that are sent again, before the record and after it.

    Those that opened the conversation still do. A later system message must follow a user's, so it follows the record.
    """
    before, after = [], []
    for place, index in enumerate(checkpoint.carried):
        item = request.items[index]
        if index == place or any(block.kind == "compaction" for block in item.blocks):
            before.append(item.raw)
        else:
            after.append(item.raw)
    return before, after


def _without_thinking(request: Request, checkpoint: Checkpoint) -> list[Edit]:
    """The thinking of the kept turns was signed over history that is gone."""
    removals: list[Edit] = []
    empty_items = []
    for index in range(checkpoint.cut, checkpoint.thinking_from):
        blocks = request.items[index].blocks
        paths = [block.path for block in blocks if block.kind == "thinking" and block.path]
        if paths and len(paths) == len(blocks):
            empty_items.append(index)
        elif paths:
            holder = request.path_to(index, paths[0][:-1])
            removals += wire_edits.removals(holder, [int(path[-1]) for path in paths])
    return removals + list(wire_edits.removals((request.wire.history,), empty_items))
