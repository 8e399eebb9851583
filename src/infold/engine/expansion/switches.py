"""Promise: a conversation keeps the switches of its first request, since they change what the provider has cached.

A request that has any stores them, and the next request finds them:

| Stored under | Found by |
|---|---|
| the request's story | the next request, which holds that story |
| the request's last two items and its last call | the same, if the client has changed something earlier |
| for a first request, those and its tools | the same, since a side request for a title may open in the same words |
| a first reply, where infold hides calls | the second request, among runs that open alike |
| each signature in the answer | what the provider's compaction leaves, and conversations that end alike |

A conversation that has none stores none. It is known by its requests, which went out with the client's own tools.
A key can be written only once. Other switches for the same key are stored after the first, in a chain.
"""

from collections.abc import Sequence

from msgspec import structs

from infold.engine import seals, turns
from infold.engine.decisions import Lookup
from infold.engine.expansion import detours, wanted
from infold.engine.expansion.wanted import ToolUse
from infold.engine.lineage import History, Tracer
from infold.engine.notes import Note
from infold.memo import Memo
from infold.settings import Settings
from infold.store import Store
from infold.store.records import Detour, Switches
from infold.wire.model import Block, Item, digest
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

    def to_store(self, request: Request, chosen: Switches, lookup: Lookup) -> list[Switches]:
        """What `choose` gave, under each key by which the next request may look for it."""
        if not chosen.key:
            return []
        items = request.items
        if not _is_opening(items):
            story = self._tracer.trace(request, {}).stories[-1]
            keys = _key_at(items, len(items)), _story_key(story)
            stored = [_stored_under(key, chosen, lookup) for key in keys]
            # The seal under this signature is saved again too, and without these would say that there are none.
            signed = lookup.found.get(_signature_key(_last_signature(items)))
            return [*stored, signed] if isinstance(signed, Switches) else stored
        if _of_namesake(request, lookup):
            return [chosen]
        return [chosen, structs.replace(chosen, key=_key_at(items, len(items)))]

    def _for_held_history(self, request: Request, lookup: Lookup, now: float) -> Switches | None:
        detour = lookup.get(detours.response_key(request.traits.follows), Detour)
        if detour and detour.switches:
            return structs.replace(detour.switches, key="")
        for_media = wanted.for_media(self._settings, now)
        return for_media if for_media.is_on else None

    def _for_whole_history(
        self, request: Request, can_serve: bool, lookup: Lookup, may_read: bool, now: float
    ) -> Switches | None:
        alike = _ending_alike(request, lookup)
        if _is_opening(request.items):
            todays = self._todays(request, can_serve, now)
            # "None" must be stored too, where the next request would otherwise find another conversation's.
            if todays.is_on or alike or _of_namesake(request, lookup):
                return _for_opening(request, todays, alike)
            return None

        # A fallback model checks no signature, but must not give a signed conversation the switches of another.
        is_in_doubt = len(alike) > 1 or (alike and seals.binds(request)) or _opens_with_compaction(request)
        if is_in_doubt and (signed := self._by_signature(request, lookup)):
            return signed
        if alike:
            return self._own(request, alike, lookup, may_read, now)
        todays = self._todays(request, can_serve, now)
        if not todays.is_on:
            return None
        if not may_read:  # The conversation most likely has today's, but a guess must not be stored.
            return todays
        if signed := self._by_signature(request, lookup):  # Its last few requests may have met an outage.
            return signed
        return None if self._has_begun_without(request) else _for_opening(request, todays, [])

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

    def _by_signature(self, request: Request, lookup: Lookup) -> Switches | None:
        """The last signature nearly always settles it, and is asked for alone."""
        if last := lookup.get(_signature_key(_last_signature(request.items)), Switches):
            return last
        if seals.was_heard(self._tracer.trace(request, {}), seals.head_of(request), lookup):
            return None
        blocks = reversed(detours.blocks_in(request.items))
        return lookup.first([_signature_key(block.signature) for block in blocks if block.signature], Switches)

    def _own(
        self, request: Request, alike: list[Switches], lookup: Lookup, may_read: bool, now: float
    ) -> Switches | None:
        """`alike` may be those of other conversations, which only end in the same items as this one."""
        history = self._tracer.trace(request, {})
        if seals.was_heard(history, seals.head_of(request), lookup):  # Any switches are under that signature too.
            return self._by_signature(request, lookup)
        is_second_request = len(history.replies) == 1
        own = _by_first_reply(history, alike, lookup) if is_second_request else _by_story(history, lookup)
        if own:
            return own

        relaying = next((each for each in alike if is_second_request and not each.hides_calls), None)
        if relaying and history.thoughts and seals.binds(request):  # A run that hides calls notes every signature.
            return relaying
        # Runs that open alike share their first turn, so an old one says nothing about this run.
        since = now - wanted.DAY if is_second_request else 0
        if may_read and self._had_own_tools(request, history, lookup, since):
            return relaying
        return alike[0]  # The client has changed its copy of the history.

    def _had_own_tools(self, request: Request, history: History, lookup: Lookup, since: float) -> bool:
        """Whether the previous request is known to have gone out with the tools that the client lists."""
        if seals.was_sent(history, seals.head_of(request), lookup):
            return True
        tools = turns.tool_marks(request)
        found = self._store.turns([history.keys[turns.last_reply(history)]], "")
        return any(turn.tools == tools and turn.time >= since for turn in found)

    def _has_begun_without(self, request: Request) -> bool:
        """For a conversation of which no switches were found."""
        history = self._tracer.trace(request, {})
        has_signed_summary = history.has_compaction and bool(_last_signature(request.items))
        if seals.may_bind(request) and (history.thoughts or has_signed_summary):
            return True
        # A crash may have taken the turn of the previous request, but hardly those before it too.
        earlier_requests = [history.keys[start] for start in history.replies[-_REQUESTS_TRIED:]]
        return bool(self._store.turns(earlier_requests, ""))


def under_signatures(switches: Switches, signatures: Sequence[str]) -> list[Switches]:
    return [structs.replace(switches, key=_signature_key(signature)) for signature in set(signatures)]


def under_first_reply(switches: Switches, seen: Sequence[Block]) -> Switches:
    """`switches` are those of a first request, and `seen` is what the client got of its reply."""
    return structs.replace(switches, key=_first_reply_key(switches, seen))


def _ending_alike(request: Request, lookup: Lookup) -> list[Switches]:
    """Those of the requests that this one seems to continue or repeat, the latest first."""
    items = request.items
    starts = _last_reply_starts(items)
    keys = [_own_key(request, end) for end in (*starts, len(items))]
    # The client may have changed its tools since its first request, unless it holds thinking that is signed over them.
    if not (seals.binds(request) and _last_signature(items)):
        keys += [_key_at(items, end) for end in starts]
    return _chain(lookup.first(keys, Switches), lookup)


def _by_story(history: History, lookup: Lookup) -> Switches | None:
    ends = [*reversed(history.replies[-_REQUESTS_TRIED:]), len(history.items)]
    first = lookup.first([_story_key(history.stories[end]) for end in ends], Switches)
    return _chain(first, lookup)[0] if first else None


def _by_first_reply(history: History, alike: list[Switches], lookup: Lookup) -> Switches | None:
    """Of the latest run that may have had this reply. One that hides no calls notes none, and so may have had any."""
    reply = detours.blocks_in([item for item in history.items if item.role == "assistant"])
    for switches in alike:
        if not switches.hides_calls:
            return switches if switches is alike[0] else None
        if lookup.get(_first_reply_key(switches, reply), Switches):
            return switches
    return None


def _of_namesake(request: Request, lookup: Lookup) -> Switches | None:
    """For a first request: those of the first conversation that opened in the same words, with any tools."""
    return lookup.get(_key_at(request.items, len(request.items)), Switches)


def _for_opening(request: Request, todays: Switches, alike: list[Switches]) -> Switches:
    """A first request takes today's settings, although another conversation may have opened in the same words."""
    if not alike:
        return structs.replace(todays, key=_own_key(request, len(request.items)))
    earlier = alike[0]
    has_same_settings = _settings_of(earlier) == _settings_of(todays)
    is_outdated = earlier.loaded_tools != todays.loaded_tools and todays.time - earlier.time > _SETTLED_FOR
    if has_same_settings and not is_outdated:
        return earlier
    return structs.replace(todays, key=_next_key(earlier))


def _stored_under(key: str, switches: Switches, lookup: Lookup) -> Switches:
    """Two conversations with other switches can have the same key. The later one is then stored after the first."""
    chain = _chain(lookup.get(key, Switches), lookup)
    if not chain:
        return structs.replace(switches, key=key)
    latest = chain[0]
    if latest == structs.replace(switches, key=latest.key):
        return latest
    return structs.replace(switches, key=_next_key(latest))


def _chain(first: Switches | None, lookup: Lookup) -> list[Switches]:
    """The latest first."""
    chain = [first] if first else []
    while chain and (later := lookup.get(_next_key(chain[0]), Switches)):
        chain.insert(0, later)
    return chain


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


def _story_key(story: str) -> str:
    return digest("switches by story", story)


def _first_reply_key(switches: Switches, reply: Sequence[Block]) -> str:
    """By the ids of its calls where it has any, since some clients drop the text beside those."""
    ids = [block.call.id for block in reply if block.kind == "call" and block.call.id]
    name = ids[0] if ids else detours.said_key("", reply)
    return digest("switches by first reply", switches.key, name)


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
