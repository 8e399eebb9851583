"""Promise: signed history goes out as it was signed. This outranks every other promise.

A thinking block is valid only after the very bytes that it was produced over. So a request that may be answered with
such thinking is given a *seal*, which says how each of its results went out. A seal is stored in two ways:

| Under | When | Which serves |
|---|---|---|
| the request's story | before it is sent | every retry, and every later request that holds its answer |
| each signature in the answer | once that is heard | a tail that the provider's compaction kept, and a thread |

Whatever a seal covers goes out by that seal, whichever model is named now and whatever has been decided since.

A crash can take the second, and a compaction then the first. So a request with a checkpoint also leaves a *witness*
under its last item before it is sent, which says only that it had one.
"""

from collections.abc import Sequence

from msgspec import structs

from infold.engine.decisions import Lookup
from infold.engine.lineage import History, Slot, Thought
from infold.engine.snapshot import Seals, Snapshot
from infold.policy import models
from infold.store.records import AS_IT_IS, Batch, Checkpoint, Seal, Withdrawal, withdrawal_key
from infold.wire.model import digest
from infold.wire.request import Request

LOST = "signed history could not be sent as it was signed: its views are no longer in the store"
REFUSED = "the provider refused the signed thinking in this conversation"

# A reply that was made without infold has no seal. The one before it usually has.
_THOUGHTS_TRIED = 3
_SHORTEST_WITH_CHECKPOINT = 2000  # Tokens.


def head_of(request: Request) -> str:
    """What a signature covers besides the messages. The order of the tools makes no difference to it."""
    return digest(request.system.digest, *sorted(tool.digest for tool in request.tools.blocks))


def binds(request: Request) -> bool:
    """Whether the answer to this request may hold signed thinking."""
    return models.of(request.model, request.wire.provider).binds_thinking


def may_bind(request: Request) -> bool:
    """Whether its history may, perhaps from another model than the one that it names."""
    return request.wire.provider == "anthropic" or models.of(request.model).vendor == "anthropic"


def is_signed(snapshot: Snapshot) -> bool:
    """Whether this conversation's thinking binds its history. That stays so when the client falls back on a model."""
    previous = snapshot.previous
    if previous and previous.signed:
        return True
    if not snapshot.history.thoughts:
        return False
    provider = snapshot.request.wire.provider
    was_bound = previous is not None and models.of(previous.model, provider).binds_thinking
    return binds(snapshot.request) or was_bound or snapshot.seals.signed is not None


def needs_store(snapshot: Snapshot, is_shared: bool) -> bool:
    """Whether a request must wait until a shared store works again.

    Another replica may have sealed it, or may yet, and the provider could then sign two different histories.
    """
    request, history, access = snapshot.request, snapshot.history, snapshot.access
    is_served = access.may_read if snapshot.options.counts_only else access.may_write
    if is_served or not is_shared:
        return False
    if snapshot.seals.own and not snapshot.switches.hides_calls:  # Otherwise its reply may have to be stored too.
        return False
    if not history.slots and history.tokens < _SHORTEST_WITH_CHECKPOINT and not snapshot.switches.is_on:
        return False  # There is nothing in it that infold could edit.
    return is_signed(snapshot) or (binds(request) and request.traits.may_think)


def is_void(snapshot: Snapshot) -> bool:
    """Whether thinking is signed over a checkpoint that cannot be sent again, so that only a new one can help.

    The store may have lost it, or the provider's compaction may have kept turns that it had dropped.
    """
    seal, history, in_force = snapshot.seals.signed, snapshot.history, snapshot.checkpoint
    if in_force is not None:
        return False
    if snapshot.seals.has_unsealed_checkpoint:
        return True
    if seal is None or not seal.checkpoint:
        return False
    checkpoint = snapshot.decisions.get(seal.checkpoint)
    if not isinstance(checkpoint, Checkpoint) or not history.has_compaction:
        return True
    kept_before_thinking = snapshot.seals.signed_items - history.visible_from - 1
    return bool(seal.items) and kept_before_thinking > seal.items - checkpoint.end


def likely_keys(request: Request, history: History, head: str) -> list[str]:
    """Those that `find` will ask for first."""
    if not may_bind(request):
        return []
    keys = _story_keys(history, len(history.items), head)
    for thought in history.thoughts[-1:]:
        keys += [*_story_keys(history, thought.reply_start, head), _heard_key(history, thought, head)]
    return keys


def find(request: Request, history: History, head: str, lookup: Lookup) -> Seals:
    if not may_bind(request):
        return Seals(head)
    own = _by_story(history, len(history.items), head, lookup)
    if own and own.checkpoint and lookup.get(withdrawal_key(own.checkpoint), Withdrawal):
        own = None
    has_witness = False
    for thought in reversed(history.thoughts[-_THOUGHTS_TRIED:]):
        if seal := _of_thought(history, thought, head, lookup):
            return Seals(head, seal, thought.reply_start, own, has_witness)
        if history.has_compaction and thought.reply_start:
            has_witness |= lookup.get(_witness_key(history, thought.reply_start, head), Seal) is not None
    return Seals(head, own=own, has_unsealed_checkpoint=has_witness)


def was_heard(history: History, head: str, lookup: Lookup) -> bool:
    """Whether the latest thinking is known to have answered a request with this head."""
    return any(lookup.get(_heard_key(history, thought, head), Seal) for thought in history.thoughts[-1:])


def was_sent(history: History, head: str, lookup: Lookup) -> bool:
    """Whether a request with this head went out after the same story as the latest thinking, which may not be heard."""
    return any(_by_story(history, thought.reply_start, head, lookup) for thought in history.thoughts[-1:])


def make(snapshot: Snapshot, slots: Sequence[Slot], batch: Batch | None, checkpoint: Checkpoint | None) -> Seal:
    """The seal of a request whose results go out as `slots` say."""
    history = snapshot.history
    inherited = snapshot.held.seal or Seal(key="")  # A thread's next request has only the new part of its history.
    first_key, key_after_withdrawal = _story_keys(history, len(history.items), snapshot.seals.head)
    return Seal(
        key=key_after_withdrawal if snapshot.has_withdrawal else first_key,
        story="" if snapshot.request.traits.follows else history.stories[-1],
        items=0 if snapshot.request.traits.follows else len(history.items),
        batch=batch.key if batch else "",
        checkpoint=checkpoint.key if checkpoint else inherited.checkpoint,
        exceptions=inherited.exceptions | _exceptions(snapshot, slots, batch) | _by_place(snapshot, slots),
    )


def place_of(slot: Slot, items: int) -> str:
    """Names an attachment of a user's message, from the end of a request with so many items.

    Its identity only counts its earlier copies, and so changes when a compaction takes those away.
    """
    return f"{slot.result.id} {items - slot.index} {slot.result.path}"


def witness(snapshot: Snapshot) -> Seal:
    return Seal(key=_witness_key(snapshot.history, len(snapshot.history.items), snapshot.seals.head))


def under_signatures(seal: Seal, history: History, head: str, signatures: Sequence[str]) -> list[Seal]:
    """The same seal, under each signature of the request's answer."""
    keys = {_heard_key(history, Thought(len(history.items), 0, signature), head) for signature in signatures}
    return [structs.replace(seal, key=key) for key in keys if key]


def _exceptions(snapshot: Snapshot, slots: Sequence[Slot], batch: Batch | None) -> dict[str, str]:
    """The results that do not go out by their pin in the batch, or else by their first pin."""
    aged = batch.aged if batch else {}
    exceptions = {}
    for slot in slots:
        pin = slot.pin
        is_usual = slot.dropped or pin.key == aged.get(slot.identity, slot.lineage)
        if pin.view is not None:
            if not is_usual:
                exceptions[slot.identity] = pin.key
        elif not is_usual or _may_be_overruled(snapshot, pin.key):
            exceptions[slot.identity] = AS_IT_IS
    return exceptions


def _by_place(snapshot: Snapshot, slots: Sequence[Slot]) -> dict[str, str]:
    if snapshot.request.traits.follows or not snapshot.switches.has_attachments:
        return {}
    items = len(snapshot.history.items)
    attached = [slot for slot in slots if slot.block.kind != "result" and not slot.dropped]
    return {place_of(slot, items): AS_IT_IS if slot.pin.view is None else slot.pin.key for slot in attached}


def _may_be_overruled(snapshot: Snapshot, key: str) -> bool:
    """Another writer may yet be first with a pin that the store has not accepted."""
    return key in snapshot.provisional or (not snapshot.access.may_write and key not in snapshot.decisions)


def _of_thought(history: History, thought: Thought, head: str, lookup: Lookup) -> Seal | None:
    by_story = _by_story(history, thought.reply_start, head, lookup)
    heard = lookup.get(_heard_key(history, thought, head), Seal)
    if heard is None:
        return by_story
    # A later request may have the story that a compaction has left, but the thinking did not answer that one.
    if heard.story == history.stories[thought.reply_start] or history.has_compaction:
        return heard
    # Otherwise the client has changed what came before, and the signature is void whatever infold sends.
    is_from_thread = not heard.story
    return by_story or (heard if is_from_thread else None)


def _by_story(history: History, items: int, head: str, lookup: Lookup) -> Seal | None:
    first_key, key_after_withdrawal = _story_keys(history, items, head)
    return lookup.get(key_after_withdrawal, Seal) or lookup.get(first_key, Seal)


def _story_keys(history: History, items: int, head: str) -> list[str]:
    """A request whose checkpoint was withdrawn goes out a second time, under the second key."""
    return [digest(kind, history.stories[items], head) for kind in ("seal", "seal after withdrawal")]


def _witness_key(history: History, items: int, head: str) -> str:
    return digest("witness", head, history.items[items - 1].digest)


def _heard_key(history: History, thought: Thought, head: str) -> str:
    """The request's last item is part of it, in case a gateway gives every block the same signature."""
    if not thought.signature or not thought.reply_start:
        return ""
    return digest("signature", thought.signature, head, history.items[thought.reply_start - 1].digest)
