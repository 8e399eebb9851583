"""Promise: a conversation keeps the switches of its first request, since they change what the provider has cached.

A request that has any stores them, and the next request finds them:

| Stored under | Found by |
|---|---|
| the request's last two items and its last call | the next request, which holds those items |
| for a first request, those and its tools | the same, since a side request for a title may open in the same words |
| each signature in the answer | a tail that the provider's compaction keeps, and conversations that end alike |

A key can be written only once. Other switches for the same key are stored after the first, in a chain.
"""

from collections.abc import Sequence

from msgspec import structs

from infold.engine import seals
from infold.engine.decisions import Lookup
from infold.engine.expansion import detours, wanted
from infold.engine.expansion.wanted import ToolUse
from infold.engine.lineage import Tracer
from infold.engine.notes import Note
from infold.memo import Memo
from infold.settings import Settings
from infold.store import Store
from infold.store.records import Detour, Switches
from infold.wire.model import Item, digest
from infold.wire.request import Request

_REQUESTS_TRIED = 3
_SETTLED_FOR = wanted.DAY  # For so long, conversations that open alike load the same tools.
_NAME_SIZE = 200  # Bytes.


class Chooser:
    """Finds the switches that a conversation has, or gives it today's."""

    def __init__(self, settings: Settings, store: Store, tracer: Tracer, tool_use: Note[ToolUse]) -> None:
        self._settings = settings
        self._store = store
        self._tracer = tracer
        self._tool_use = tool_use
        self._plain_requests: Memo[int, bool] = Memo(1 << 20)  # Those that went out with no switches.

    def choose(self, request: Request, can_serve: bool, lookup: Lookup, may_read: bool, now: float) -> Switches | None:
        """None if the conversation has none. Those that need not be stored have no key."""
        if request.traits.follows:
            return self._for_held_history(request, lookup, now)
        chosen = None
        if not self._goes_on_without(request.items):
            chosen = self._for_whole_history(request, can_serve, lookup, may_read, now)
        if chosen is None and may_read:
            self._plain_requests.put(_name_in_memory(request.items), True, _NAME_SIZE)
        return chosen

    def _for_held_history(self, request: Request, lookup: Lookup, now: float) -> Switches | None:
        detour = lookup.get(detours.response_key(request.traits.follows), Detour)
        if detour and detour.switches:
            return structs.replace(detour.switches, key="")
        for_media = wanted.for_media(self._settings, now)
        return for_media if for_media.is_on else None

    def _for_whole_history(
        self, request: Request, can_serve: bool, lookup: Lookup, may_read: bool, now: float
    ) -> Switches | None:
        earlier = _inherited(request, lookup)
        if _is_opening(request.items):
            todays = self._todays(request, can_serve, now)
            # "None" must be stored too, where the next request would otherwise find another conversation's.
            if todays.is_on or earlier or _of_namesake(request, lookup):
                return _for_opening(request, todays, earlier)
            return None

        if earlier:
            own = self._by_signature(request, earlier, lookup)
            return _for_later_request(request, own, lookup) if own else None
        todays = self._todays(request, can_serve, now)
        if not todays.is_on:
            return None
        if not may_read:  # The conversation most likely has today's, but a guess must not be stored.
            return todays
        return None if self._has_begun_without(request) else _for_opening(request, todays, None)

    def _todays(self, request: Request, can_serve: bool, now: float) -> Switches:
        settings = self._settings
        if not can_serve or not (settings.serve_unfold or settings.defer_tools):
            return wanted.for_media(settings, now)
        use = self._tool_use.value if settings.defer_tools else ToolUse()
        todays = wanted.for_request(request, settings, use, now)
        if not _is_opening(request.items):
            return todays
        return wanted.after_draw(todays, _key_at(request.items, len(request.items)), settings.holdout)

    def _goes_on_without(self, items: Sequence[Item]) -> bool:
        """Spares the usual conversation, which has no switches, a question to the store on every call."""
        starts = _last_reply_starts(items)
        if len(starts) < 2:  # An opening may be shared by conversations that began under other settings.
            return False
        previous_request = items[: starts[0]]
        return any(self._plain_requests.get(_name_in_memory(each)) for each in (previous_request, items))

    def _by_signature(self, request: Request, inherited: Switches, lookup: Lookup) -> Switches | None:
        """`inherited` may be those of another conversation that ends alike. Signed thinking settles whose they are."""
        signature = _last_signature(request.items) if seals.binds(request) else ""
        if not signature:
            return inherited
        if own := lookup.get(_signature_key(signature), Switches):
            return own
        history = self._tracer.trace(request, {})
        is_signed_over_own_tools = seals.was_heard(history, seals.head_of(request), lookup)
        return None if is_signed_over_own_tools else inherited

    def _has_begun_without(self, request: Request) -> bool:
        history = self._tracer.trace(request, {})
        if history.thoughts and seals.may_bind(request):
            # The provider's compaction may have taken every trace of the switches.
            return not _opens_with_compaction(request)
        previous_request = history.keys[history.replies[-1]]
        return bool(self._store.turns([previous_request], ""))


def to_store(request: Request, chosen: Switches, lookup: Lookup) -> list[Switches]:
    """A first request's switches are also stored where its next request finds them if it has other tools."""
    if not chosen.key:
        return []
    if not _is_opening(request.items) or _of_namesake(request, lookup):
        return [chosen]
    return [chosen, structs.replace(chosen, key=_key_at(request.items, len(request.items)))]


def under_signatures(switches: Switches, signatures: Sequence[str]) -> list[Switches]:
    return [structs.replace(switches, key=_signature_key(signature)) for signature in set(signatures)]


def _inherited(request: Request, lookup: Lookup) -> Switches | None:
    """Those of the latest request that this one continues or repeats."""
    items = request.items
    starts = _last_reply_starts(items)
    keys = [_own_key(request, end) for end in (*starts, len(items))]
    # The client may have changed its tools since its first request, unless it holds thinking that is signed over them.
    if not (seals.binds(request) and _last_signature(items)):
        keys += [_key_at(items, end) for end in starts]
    if _opens_with_compaction(request):
        keys += [_signature_key(block.signature) for block in detours.blocks_in(items) if block.signature]
    found = lookup.first(keys, Switches)
    return _last_in_chain(found, lookup) if found else None


def _of_namesake(request: Request, lookup: Lookup) -> Switches | None:
    """For a first request: those of the first conversation that opened in the same words, with any tools."""
    return lookup.get(_key_at(request.items, len(request.items)), Switches)


def _for_opening(request: Request, todays: Switches, earlier: Switches | None) -> Switches:
    """A first request takes today's settings, although another conversation may have opened in the same words."""
    if earlier is None:
        return structs.replace(todays, key=_own_key(request, len(request.items)))
    has_same_settings = _settings_of(earlier) == _settings_of(todays)
    is_outdated = earlier.loaded_tools != todays.loaded_tools and todays.time - earlier.time > _SETTLED_FOR
    if has_same_settings and not is_outdated:
        return earlier
    return structs.replace(todays, key=_next_key(earlier))


def _for_later_request(request: Request, inherited: Switches, lookup: Lookup) -> Switches:
    """Two conversations with other switches can end in the same items. The later one is then stored after the first."""
    key = _key_at(request.items, len(request.items))
    stored = lookup.get(key, Switches)
    if stored is None:
        return structs.replace(inherited, key=key)
    latest = _last_in_chain(stored, lookup)
    if latest == structs.replace(inherited, key=latest.key):
        return latest
    return structs.replace(inherited, key=_next_key(latest))


def _last_in_chain(switches: Switches, lookup: Lookup) -> Switches:
    while later := lookup.get(_next_key(switches), Switches):
        switches = later
    return switches


def _settings_of(switches: Switches) -> Switches:
    return structs.replace(switches, key="", loaded_tools=(), time=0)


def _own_key(request: Request, end: int) -> str:
    """Where the request that had only the items before `end` stored its switches."""
    key = _key_at(request.items, end)
    return digest(key, wanted.agent_of(request)) if _is_opening(request.items[:end]) else key


def _key_at(items: Sequence[Item], end: int) -> str:
    """The last call is part of it, since "Done" and "Go on" recur in many conversations."""
    earlier_blocks = (block for index in reversed(range(end)) for block in items[index].blocks)
    last_call = next((block.call.digest for block in earlier_blocks if block.kind == "call"), "")
    last_items = items[max(0, end - 2) : end]
    return digest("switches", last_call, *(item.digest_without_thinking for item in last_items))


def _signature_key(signature: str) -> str:
    return digest("switches by signature", signature)


def _next_key(switches: Switches) -> str:
    return digest("next", switches.key)


def _name_in_memory(items: Sequence[Item]) -> int:
    """Of a whole history, so that it names no other conversation that only ends alike."""
    return hash((_last_signature(items[-2:]), *[item.digest_without_thinking for item in items]))


def _last_signature(items: Sequence[Item]) -> str:
    signatures = (block.signature for item in reversed(items) for block in reversed(item.blocks))
    return next(filter(None, signatures), "")


def _last_reply_starts(items: Sequence[Item]) -> list[int]:
    """The latest first."""
    starts: list[int] = []
    for index in reversed(range(1, len(items))):
        if items[index].role == "assistant" and items[index - 1].role != "assistant":
            starts.append(index)
            if len(starts) == _REQUESTS_TRIED:
                break
    return starts


def _is_opening(items: Sequence[Item]) -> bool:
    return all(item.role != "assistant" for item in items)


def _opens_with_compaction(request: Request) -> bool:
    return detours.has_compaction(request.items[:1])
