"""Promise: what the client never saw of a reply goes back into every later request, in its place.

A *detour* holds the reply as it really was. It is stored before the client has the end of its response, under every
name by which the client's copy of the reply can be known:

| Name | For a client that sends back |
|---|---|
| The signature of its last thinking | the thinking. No other reply can have this name |
| The request's story, with the reply's text, its calls and their ids | only what was said |
| The same without the story, if it has calls | only what was said, after the provider's compaction |
| The id of its last item | references to the items that the provider has stored |
| The response's id | nothing, since the provider holds the history |
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from infold.engine.lineage import History
from infold.engine.snapshot import Begun
from infold.wire import jsontext
from infold.wire.base import Json, Wire, string, table
from infold.wire.model import Block, Item, digest
from infold.wire.request import Request


class Span(NamedTuple):
    """Where a reply lies among the client's items."""

    start: int
    stop: int


def keys_to_store(
    wire: Wire, begun: Begun, seen: Sequence[Block], is_signed: bool, item_id: str, response_ids: Iterable[str]
) -> list[str]:
    """`seen` is what the client got of the reply. `is_signed` says whether the real reply holds signed thinking."""
    signature = last_signature(seen)
    # A client that knows of no thinking may change its tools or system prompt, which voids the hidden thinking.
    hides_all_thinking = is_signed and not signature
    place = digest(begun.story, begun.head) if hides_all_thinking else begun.story
    keys = [said_key(place, seen)]
    keys += map(response_key, response_ids)
    if signature:  # A reply that was resumed may have no later signature than its first part had.
        keys += [said_key(signature, seen), _signature_key(signature)]
    elif wire.provider == "anthropic" and _has_calls(seen):
        keys.append(said_key(begun.head, seen))
    if wire.provider == "gemini":  # Its calls need no ids, so a client may leave them out.
        keys.append(said_key(place, seen, with_ids=False))
    if item_id:
        keys.append(_item_key(item_id))
    return list(dict.fromkeys(keys))


def keys_to_find(request: Request, history: History, head: str, start: int, stop: int) -> list[str]:
    """For the reply that lies between these items, the surest name first."""
    blocks = blocks_in(history.items[start:stop])
    if signature := last_signature(blocks):
        return [said_key(signature, blocks), _signature_key(signature), unfinished_key(signature)]
    keys = []
    if request.wire.holds_history:
        item_id = string(entry_of(history.items[stop - 1]).get("id"))
        if item_id:
            keys.append(_item_key(item_id))
    story = history.stories[start]
    keys += [said_key(digest(story, head), blocks), said_key(story, blocks)]
    # Where the provider gives calls no ids, a client may give them its own.
    keys.append(said_key(story, blocks, with_ids=False))
    if history.has_compaction and _has_calls(blocks):
        keys.append(said_key(head, blocks))
    return list(dict.fromkeys(keys))


def response_key(id: str) -> str:
    return digest("detour by response", id)


def unfinished_key(signature: str) -> str:
    """For a client that hangs up, and keeps the thinking that it has got."""
    return digest("unfinished detour", signature)


def last_signature(blocks: Sequence[Block]) -> str:
    """Of the thinking among these."""
    signatures = (block.signature for block in reversed(blocks) if block.kind != "compaction")
    return next(filter(None, signatures), "")


def replies_in(history: History) -> Iterator[Span]:
    items = history.items
    for start in history.replies:
        stop = start + 1
        while stop < len(items) and items[stop].role == "assistant":
            stop += 1
        yield Span(start, stop)


def blocks_in(items: Sequence[Item]) -> list[Block]:
    return [block for item in items for block in item.blocks]


def has_compaction(items: Sequence[Item]) -> bool:
    return any(block.kind == "compaction" for block in blocks_in(items))


def entry_of(item: Item) -> Json:
    return table(jsontext.loads(item.raw))


def _has_calls(blocks: Sequence[Block]) -> bool:
    return any(block.kind == "call" for block in blocks)


def said_key(place: str, blocks: Sequence[Block], with_ids: bool = True) -> str:
    """Clients join and trim texts. The ids tell a reply from that of another run, which may say just the same."""
    said = "".join(block.text for block in blocks if block.kind == "text")
    text = "".join(said.split())
    calls = [block.call for block in blocks if block.kind == "call"]
    spelled = [call.name + jsontext.dumps(call.arguments, sort_keys=True).decode() for call in calls]
    ids = [call.id for call in calls if call.id] if with_ids else []
    return digest("detour by what was said", place, text, *spelled, *ids)


def _signature_key(signature: str) -> str:
    return digest("detour by signature", signature)


def _item_key(id: str) -> str:
    return digest("detour by item", id)
