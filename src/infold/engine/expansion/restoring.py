"""The edits that put a detour back into a request. No I/O.

The client has the last word on its own calls, since it is the client that answers them.
"""

from collections.abc import Mapping

from infold.engine.expansion.detours import Span, blocks_in, entry_of, has_compaction, last_signature
from infold.engine.lineage import History
from infold.store.records import Detour
from infold.wire import jsontext
from infold.wire.base import string
from infold.wire.edits import Edit, Replace, Splice
from infold.wire.merging import Merger, restored
from infold.wire.model import Block, Item
from infold.wire.request import Request


def in_history(request: Request, history: History, merger: type[Merger], found: Mapping[Span, Detour]) -> list[Edit]:
    unthinking = _losing_their_thinking(history, found) if request.wire.provider == "anthropic" else set()
    edits = []
    for span, detour in found.items():
        edits += _in_place(request, merger, detour, span, keeps_thinking=span not in unthinking)
    return edits


def _losing_their_thinking(history: History, found: Mapping[Span, Detour]) -> set[Span]:
    """The oldest thinking may go, or the newest, but none from the middle.

    The client cannot drop what it never saw. So that goes wherever the client's own dropping would leave a gap.
    """
    if not history.thoughts:
        after_gaps = [span.start for span, detour in found.items() if detour.hidden_after]
        return {span for span in found if span.start < max(after_gaps, default=0)}

    losing = {span for span in found if span.stop <= history.thoughts[0].index}
    for span, detour in found.items():
        if detour.hidden_after is not None:
            earlier_signatures = (each.signature for each in reversed(history.thoughts) if each.index < span.start)
            if next(earlier_signatures, "") != detour.hidden_after:
                losing.add(span)
    return losing


def _in_place(request: Request, merger: type[Merger], detour: Detour, span: Span, keeps_thinking: bool) -> list[Edit]:
    """Puts the real reply in the place of the client's copy. Empty if it does not fit that."""
    start, stop = span
    if stop - start > 1 and _is_later_summary(request, request.items[start], detour):
        start += 1
    clients_copy = request.items[start:stop]
    entries = _fitted(request, detour, clients_copy)
    if not entries:
        return []
    if not keeps_thinking:
        entries = restored.without_thinking(entries)
    path = (request.wire.history,)
    clients_calls = len(_call_ids(blocks_in(clients_copy)))
    has_entry_of_results = bool(merger.results_field) and clients_calls > 0 and stop < len(request.items)
    if detour.results and has_entry_of_results:
        among_results = _among_results(request, merger, detour, stop, clients_calls)
        return [Splice(path, start, stop, tuple(entries)), among_results]
    if detour.results:
        results = merger.result_entries([jsontext.loads(result) for _, result in detour.results])
        entries += map(jsontext.dumps, results)
    return [Splice(path, start, stop, tuple(entries))]


def after_held_history(request: Request, merger: type[Merger], detour: Detour) -> list[Edit]:
    """For a request that leaves its history to the provider, which has the detour too."""
    edits: list[Edit] = []
    if detour.response != request.traits.follows:
        edits.append(Replace(merger.follows_path, jsontext.dumps(detour.response)))
    if not detour.results:
        return edits
    if merger.results_field and request.items:
        edits.append(_among_results(request, merger, detour, 0, _results_in(request.items[0])))
    elif request.has_item_list:
        edits.append(Splice((request.wire.history,), 0, 0, tuple(result for _, result in detour.results)))
    return edits


def _is_later_summary(request: Request, item: Item, detour: Detour) -> bool:
    """The provider's compaction is an assistant's message, so it looks like the start of the reply that follows it."""
    if not has_compaction([item]):
        return False
    return not has_compaction([request.wire.item(jsontext.loads(entry)) for entry in detour.entries])


def _fitted(request: Request, detour: Detour, clients_copy: list[Item]) -> list[bytes]:
    """The detour's entries, with the changes that the client has made to its copy. Empty if they cannot be made."""
    entries = list(detour.entries)
    if detour.is_unfinished:
        entries[-1] = restored.continued(entries[-1], entry_of(clients_copy[-1]))
        return restored.with_listed_tools(entries, request)

    blocks = blocks_in(clients_copy)
    shown_ids, clients_ids = _shown_call_ids(request, detour), _call_ids(blocks)
    has_same_calls = _are_same_calls(shown_ids, clients_ids)
    if request.wire.provider != "anthropic":  # Nothing is signed over the detour, so the client's copy can go instead.
        return entries if has_same_calls else []

    if not has_same_calls:
        new_ids = _new_ids(shown_ids, clients_ids)
        if new_ids is None:
            return []
        entries[-1] = restored.with_call_ids(entries[-1], new_ids)
    if ttl := next((block.ttl for block in blocks if block.ttl), None):
        entries[-1] = restored.with_breakpoint(entries[-1], ttl)
    if detour.showed_signature and not last_signature(blocks):
        entries = restored.without_thinking(entries)
    return restored.with_listed_tools(entries, request)


def _are_same_calls(shown_ids: list[str], clients_ids: list[str]) -> bool:
    """Where either side gives its calls no ids, only their number can be compared."""
    if any(shown_ids) and any(clients_ids):
        return shown_ids == clients_ids
    return len(shown_ids) == len(clients_ids)


def _new_ids(shown_ids: list[str], clients_ids: list[str]) -> dict[str, str] | None:
    """The client's id for each call that it was shown, or "" for one that it took out. None if that is not clear."""
    if len(shown_ids) == len(clients_ids):
        return dict(zip(shown_ids, clients_ids, strict=True))
    if set(clients_ids) < set(shown_ids):
        return {id: "" for id in shown_ids if id not in clients_ids}
    return None


def _shown_call_ids(request: Request, detour: Detour) -> list[str]:
    """Of the calls that the client was given. They are all in the last round, which follows the last result."""
    last_round: list[Item] = []
    for entry in reversed(detour.entries):
        item = request.wire.item(jsontext.loads(entry))
        if _results_in(item):
            break
        last_round.insert(0, item)
    unfolds = {place for place, _ in detour.results}
    return [id for place, id in enumerate(_call_ids(blocks_in(last_round))) if place not in unfolds]


def _call_ids(blocks: list[Block]) -> list[str]:
    return [block.call.id for block in blocks if block.kind == "call"]


def _results_in(item: Item) -> int:
    return sum(block.kind == "result" for block in item.blocks)


def _among_results(request: Request, merger: type[Merger], detour: Detour, index: int, clients_calls: int) -> Edit:
    """The results of unfolds that came beside the client's calls join the client's, in the order of the calls."""
    entry = entry_of(request.items[index])
    content = entry.get(merger.results_field)
    parts = list(content) if isinstance(content, list) else [{"type": "text", "text": string(content)}]
    for end_of_results, (place, result) in enumerate(detour.results, start=clients_calls):
        parts.insert(min(place, end_of_results), jsontext.loads(result))
    return Replace(request.path_to(index), jsontext.dumps(entry | {merger.results_field: parts}))
