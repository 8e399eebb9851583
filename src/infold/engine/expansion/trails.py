"""Promise: signed thinking goes out after the very detours that it was produced over. No I/O.

A reply with no signature is known only by its story and its words. The provider's compaction changes the story, and a
retry may say the same words with another detour, or with none. So each signature in an answer is given a *trail*, which
lists the detours that its request had. The latest trail in a history settles every reply before it.
"""

from collections.abc import Iterator, Mapping

from msgspec import structs

from infold.engine.decisions import Lookup
from infold.engine.expansion import detours
from infold.engine.expansion.detours import Span
from infold.engine.lineage import History
from infold.store.records import Detour, Trail
from infold.wire import jsontext
from infold.wire.model import digest
from infold.wire.request import Request

_THOUGHTS_TRIED = 3  # A reply that was made without infold has no trail. The one before it usually has.


def make(history: History, head: str, found: Mapping[Span, Detour], reply_start: int) -> Trail:
    """Of a request that has these detours, and whose reply starts at this item."""
    keys = {name: found[span].key for name, span in _replies_before(history, reply_start) if span in found}
    return Trail(key="", story=history.stories[reply_start], head=head, detours=keys)


def under_signature(trail: Trail, signature: str) -> Trail:
    return structs.replace(trail, key=_key(signature))


def as_signed(
    request: Request, history: History, head: str, by_name: Mapping[Span, Detour], lookup: Lookup
) -> tuple[dict[Span, Detour], Trail | None]:
    """Corrects the detours that were found by the replies' own names. Also gives the trail that did so."""
    for reply_start, signature in _latest_signatures(request, history, by_name):
        trail = lookup.get(_key(signature), Trail)
        if trail is None or not _still_leads_to(reply_start, trail, history, head):
            continue
        lookup.fetch(trail.detours.values())
        found = {span: detour for span, detour in by_name.items() if span.start >= reply_start}
        for name, span in _replies_before(history, reply_start):
            if detour := lookup.get(trail.detours.get(name, ""), Detour):
                found[span] = detour
        return found, trail
    return dict(by_name), None


def _latest_signatures(request: Request, history: History, by_name: Mapping[Span, Detour]) -> list[tuple[int, str]]:
    """Each with the start of its reply, the latest first."""
    signatures = [(thought.reply_start, thought.signature) for thought in history.thoughts[-_THOUGHTS_TRIED:]]
    if history.has_compaction:  # Thinking that the client never saw is signed over the earlier detours too.
        for span, detour in by_name.items():
            if span.start > history.last_thinking:
                items = [request.wire.item(jsontext.loads(entry)) for entry in detour.entries]
                signatures.append((span.start, detours.last_signature(detours.blocks_in(items))))
    return sorted((each for each in signatures if each[1]), reverse=True)


def _still_leads_to(reply_start: int, trail: Trail, history: History, head: str) -> bool:
    """If the client has changed what came before a reply, its signature is void whatever infold sends."""
    has_same_history = trail.story == history.stories[reply_start] or history.has_compaction
    return has_same_history and trail.head == head


def _replies_before(history: History, reply_start: int) -> Iterator[tuple[str, Span]]:
    """Each with its name in a trail. They are counted from the end, since a compaction takes away the first ones."""
    earlier = [span for span in detours.replies_in(history) if span.start < reply_start]
    for steps_back, span in enumerate(reversed(earlier), start=1):
        yield f"{steps_back} {history.items[span.stop - 1].digest_without_thinking}", span


def _key(signature: str) -> str:
    return digest("trail", signature)
