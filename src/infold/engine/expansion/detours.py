"""Promise: what the client never saw of a reply goes back into every later request, in its place.

A *detour* holds the reply as it really was. It is stored before the client has the end of its response, under every
name by which the client's copy of the reply can be known:

| Name | For a client that sends back |
|---|---|
| The signature of its last thinking | the thinking. No other reply can have this name |
| The request's story, with the reply's text and calls | only what was said |
| The id of its last item | references to the items that the provider has stored |
| The response's id | nothing, since the provider holds the history |
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from infold.engine.lineage import History
from infold.store.records import Detour
from infold.wire import jsontext
from infold.wire.base import Json, objects, string, table
from infold.wire.edits import Edit, Replace, Splice
from infold.wire.merging import Merger
from infold.wire.model import Block, Item, digest
from infold.wire.request import Request


def keys_to_store(story: str, seen: Sequence[Block], item_id: str, response_ids: Iterable[str]) -> list[str]:
    """`seen` is what the client got of the reply."""
    keys = [_said_key(story, seen), *map(response_key, filter(None, response_ids))]
    if signature := last_signature(seen):
        keys.append(_signature_key(signature))
    if item_id:
        keys.append(_item_key(item_id))
    return list(dict.fromkeys(keys))


def keys_to_find(request: Request, history: History, start: int, stop: int) -> list[str]:
    """For the reply that lies between these items, the surest name first."""
    blocks = _blocks(history.items[start:stop])
    if signature := last_signature(blocks):
        return [_signature_key(signature), unfinished_key(signature)]
    keys = [_said_key(history.stories[start], blocks)]
    if request.wire.holds_history and (item_id := string(_entry(history.items[stop - 1]).get("id"))):
        keys.insert(0, _item_key(item_id))
    return keys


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


def restoring(request: Request, merger: type[Merger], detour: Detour, start: int, stop: int) -> list[Edit]:
    """Puts the real reply in the place of the client's items from `start` to `stop`."""
    entries, blocks = list(detour.entries), _blocks(request.items[start:stop])
    if detour.is_unfinished:
        entries[-1] = _continued(entries[-1], _entry(request.items[stop - 1]))
    elif detour.showed_signature and not last_signature(blocks):
        entries = _without_thinking(entries)
    if not detour.results or stop == len(request.items):
        return [Splice((request.wire.history,), start, stop, tuple(entries))]
    if not merger.results_field:
        results = [result for _, result in detour.results]
        return [Splice((request.wire.history,), start, stop, (*entries, *results))]
    return [Splice((request.wire.history,), start, stop, tuple(entries)), _among_results(request, merger, detour, stop)]


def continuing(request: Request, merger: type[Merger], detour: Detour) -> list[Edit]:
    """For a request that leaves its history to the provider, which has the detour too."""
    edits: list[Edit] = []
    if detour.response != request.traits.follows:
        edits.append(Replace(merger.follows_path, jsontext.dumps(detour.response)))
    if detour.results and request.items and merger.results_field:
        edits.append(_among_results(request, merger, detour, 0))
    elif detour.results and request.has_item_list:
        edits.append(Splice((request.wire.history,), 0, 0, tuple(result for _, result in detour.results)))
    return edits


def _among_results(request: Request, merger: type[Merger], detour: Detour, index: int) -> Edit:
    """The results of unfolds that came beside the client's calls join the client's, in the order of the calls."""
    entry = _entry(request.items[index])
    parts = entry.get(merger.results_field)
    parts = list(parts) if isinstance(parts, list) else [{"type": "text", "text": string(parts)}]
    for place, result in detour.results:
        parts.insert(place, jsontext.loads(result))
    return Replace(request.path_to(index), jsontext.dumps(entry | {merger.results_field: parts}))


def _continued(unfinished: bytes, clients_copy: Json) -> bytes:
    """The stored message ends with a thinking block. What the client got after that block follows it."""
    message = jsontext.loads(unfinished)
    blocks = [block for _, block in objects(clients_copy.get("content"))]
    last_thinking = max(at for at, block in enumerate(blocks) if _is_thinking(block))
    return jsontext.dumps(message | {"content": [*message["content"], *blocks[last_thinking + 1 :]]})


def _without_thinking(entries: list[bytes]) -> list[bytes]:
    """A client may drop its old thinking, which must then not be put back."""
    stripped = []
    for entry in map(jsontext.loads, entries):
        blocks = [block for _, block in objects(entry["content"]) if not _is_thinking(block)]
        if blocks:
            stripped.append(jsontext.dumps(entry | {"content": blocks}))
    return stripped


def _is_thinking(block: Json) -> bool:
    return block.get("type") in ("thinking", "redacted_thinking")


def _said_key(story: str, blocks: Sequence[Block]) -> str:
    """Clients join and trim texts, and some give calls ids of their own."""
    text = "".join("".join(block.text.split()) for block in blocks if block.kind == "text")
    calls = [block.call for block in blocks if block.kind == "call"]
    spelled = (call.name + jsontext.dumps(call.arguments, sort_keys=True).decode() for call in calls)
    return digest("detour by what was said", story, text, *spelled)


def _signature_key(signature: str) -> str:
    return digest("detour by signature", signature)


def _item_key(id: str) -> str:
    return digest("detour by item", id)


def _blocks(items: Sequence[Item]) -> list[Block]:
    return [block for item in items for block in item.blocks]


def _entry(item: Item) -> Json:
    return table(jsontext.loads(item.raw))
