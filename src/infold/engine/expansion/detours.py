"""Promise: what the client never saw of a reply goes back into every later request, in its place.

A *detour* holds the reply as it really was. It is stored before the client has the end of its response, under every
name by which the client's copy of the reply can be known:

| Name | For a client that sends back |
|---|---|
| The signature of its last thinking | the thinking. No other reply can have this name |
| The request's story, with the reply's text, its calls and their ids | only what was said |
| The id of its last item | references to the items that the provider has stored |
| The response's id | nothing, since the provider holds the history |

The client has the last word on its own calls, since it is the client that answers them.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, takewhile

from infold.engine.lineage import History
from infold.engine.snapshot import Begun
from infold.store.records import Detour
from infold.wire import jsontext
from infold.wire.base import Json, Wire, string, table
from infold.wire.edits import Edit, Replace, Splice
from infold.wire.merging import Merger, restored
from infold.wire.model import Block, Call, Item, digest
from infold.wire.request import Request


def keys_to_store(
    wire: Wire, begun: Begun, seen: Sequence[Block], is_signed: bool, item_id: str, response_ids: Iterable[str]
) -> list[str]:
    """`seen` is what the client got of the reply. `is_signed` says whether the real reply holds signed thinking."""
    signature = last_signature(seen)
    # A client that knows of no thinking may change its tools or system prompt, which voids the hidden thinking.
    place = digest(begun.story, begun.head) if is_signed and not signature else begun.story
    keys = [_said_key(place, seen), *map(response_key, filter(None, response_ids))]
    if signature:  # A reply that was resumed may have no later signature than its first part had.
        keys += [_said_key(signature, seen), _signature_key(signature)]
    if wire.provider == "gemini":  # Its calls need no ids, so a client may leave them out.
        keys.append(_said_key(place, seen, with_ids=False))
    if item_id:
        keys.append(_item_key(item_id))
    return list(dict.fromkeys(keys))


def keys_to_find(request: Request, history: History, head: str, start: int, stop: int) -> list[str]:
    """For the reply that lies between these items, the surest name first."""
    blocks, story = blocks_in(history.items[start:stop]), history.stories[start]
    if signature := last_signature(blocks):
        return [_said_key(signature, blocks), _signature_key(signature), unfinished_key(signature)]
    # Where the provider gives calls no ids, a client may give them its own.
    keys = [_said_key(digest(story, head), blocks), _said_key(story, blocks), _said_key(story, blocks, with_ids=False)]
    if request.wire.holds_history and (item_id := string(_entry(history.items[stop - 1]).get("id"))):
        keys.insert(0, _item_key(item_id))
    return list(dict.fromkeys(keys))


def response_key(id: str) -> str:
    return digest("detour by response", id)


def unfinished_key(signature: str) -> str:
    """For a client that hangs up, and keeps the thinking that it has got."""
    return digest("unfinished detour", signature)


def last_signature(blocks: Sequence[Block]) -> str:
    return next((block.signature for block in reversed(blocks) if block.signature), "")


def replies_in(history: History) -> Iterator[tuple[int, int]]:
    """Where each starts and stops."""
    for start, limit in pairwise([*history.replies, len(history.items)]):
        yield start, next((at for at in range(start, limit) if history.items[at].role != "assistant"), limit)


def blocks_in(items: Sequence[Item]) -> list[Block]:
    return [block for item in items for block in item.blocks]


def restoring(request: Request, merger: type[Merger], detour: Detour, start: int, stop: int) -> list[Edit]:
    """Puts the real reply in the place of the client's items from `start` to `stop`. Empty if it does not fit them."""
    blocks = blocks_in(request.items[start:stop])
    clients_ids = [block.call.id for block in blocks if block.kind == "call"]
    entries = _fitted(request, detour, blocks, clients_ids, request.items[stop - 1])
    if not entries:
        return []
    history = (request.wire.history,)
    if detour.results and clients_ids and merger.results_field and stop < len(request.items):
        among_results = _among_results(request, merger, detour, stop, len(clients_ids))
        return [Splice(history, start, stop, tuple(entries)), among_results]
    if detour.results:
        results = merger.result_entries([jsontext.loads(result) for _, result in detour.results])
        entries += map(jsontext.dumps, results)
    return [Splice(history, start, stop, tuple(entries))]


def continuing(request: Request, merger: type[Merger], detour: Detour) -> list[Edit]:
    """For a request that leaves its history to the provider, which has the detour too."""
    edits: list[Edit] = []
    if detour.response != request.traits.follows:
        edits.append(Replace(merger.follows_path, jsontext.dumps(detour.response)))
    if detour.results and request.items and merger.results_field:
        edits.append(_among_results(request, merger, detour, 0, _results_in(request.items[0])))
    elif detour.results and request.has_item_list:
        edits.append(Splice((request.wire.history,), 0, 0, tuple(result for _, result in detour.results)))
    return edits


def _fitted(request: Request, detour: Detour, blocks: list[Block], clients_ids: list[str], last: Item) -> list[bytes]:
    """The detour's entries, with the changes that the client has made to its copy of the reply, which is `blocks`."""
    entries = list(detour.entries)
    if detour.is_unfinished:
        entries[-1] = restored.continued(entries[-1], _entry(last))
        return restored.with_listed_tools(entries, request)

    shown_ids = [call.id for call in _shown_calls(request, detour)]
    has_ids = any(shown_ids) and any(clients_ids)
    has_same_calls = shown_ids == clients_ids if has_ids else len(shown_ids) == len(clients_ids)
    if request.wire.provider != "anthropic":  # Nothing is signed over the detour, so the client's copy can go instead.
        return entries if has_same_calls else []

    if len(shown_ids) == len(clients_ids):
        new_ids = dict(zip(shown_ids, clients_ids, strict=True))
    elif set(clients_ids) < set(shown_ids):
        new_ids = {id: id if id in clients_ids else "" for id in shown_ids}
    else:
        return []
    if not has_same_calls:
        entries[-1] = restored.with_call_ids(entries[-1], new_ids)
    if ttl := next((block.ttl for block in blocks if block.ttl), None):
        entries[-1] = restored.with_breakpoint(entries[-1], ttl)
    if detour.showed_signature and not last_signature(blocks):
        entries = restored.without_thinking(entries)
    return restored.with_listed_tools(entries, request)


def _shown_calls(request: Request, detour: Detour) -> list[Call]:
    """Those that the client was given, which are all in the last round."""
    latest_first = (request.wire.item(jsontext.loads(entry)) for entry in reversed(detour.entries))
    last_round = list(takewhile(lambda item: not _results_in(item), latest_first))[::-1]
    calls = [block.call for block in blocks_in(last_round) if block.kind == "call"]
    unfolds = {place for place, _ in detour.results}
    return [call for place, call in enumerate(calls) if place not in unfolds]


def _results_in(item: Item) -> int:
    return sum(block.kind == "result" for block in item.blocks)


def _among_results(request: Request, merger: type[Merger], detour: Detour, index: int, clients_calls: int) -> Edit:
    """The results of unfolds that came beside the client's calls join the client's, in the order of the calls."""
    entry = _entry(request.items[index])
    parts = entry.get(merger.results_field)
    parts = list(parts) if isinstance(parts, list) else [{"type": "text", "text": string(parts)}]
    for end_of_results, (place, result) in enumerate(detour.results, start=clients_calls):
        parts.insert(min(place, end_of_results), jsontext.loads(result))
    return Replace(request.path_to(index), jsontext.dumps(entry | {merger.results_field: parts}))


def _said_key(place: str, blocks: Sequence[Block], with_ids: bool = True) -> str:
    """Clients join and trim texts. The ids tell a reply from that of another run, which may say just the same."""
    text = "".join("".join(block.text.split()) for block in blocks if block.kind == "text")
    calls = [block.call for block in blocks if block.kind == "call"]
    spelled = [call.name + jsontext.dumps(call.arguments, sort_keys=True).decode() for call in calls]
    ids = [call.id for call in calls if call.id and with_ids]
    return digest("detour by what was said", place, text, *spelled, *ids)


def _signature_key(signature: str) -> str:
    return digest("detour by signature", signature)


def _item_key(id: str) -> str:
    return digest("detour by item", id)


def _entry(item: Item) -> Json:
    return table(jsontext.loads(item.raw))
