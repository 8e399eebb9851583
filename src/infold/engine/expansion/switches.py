"""Promise: a conversation keeps the switches of its first request, since they change what the provider has cached.

Each request that has any stores them under its last two items. The next request holds those items, and finds them.
They are also stored under each signature in its answer, for a tail that the provider's compaction keeps.

A first request stores them under its tools too, since a side request, say for a title, often opens in the same words.
"""

from collections.abc import Sequence

from msgspec import Struct, structs

from infold.engine import seals
from infold.engine.decisions import Lookup
from infold.policy import models
from infold.settings import Settings
from infold.store.records import Switches
from infold.wire import deferral, unfold_tool
from infold.wire.merging import merger_of
from infold.wire.model import Item, digest
from infold.wire.request import Request

_WORTH_DEFERRING = 10_000  # Tokens of definitions.
_MOST_LOADED = 4000  # Tokens.
_REQUESTS_TRIED = 3
_AGENTS_KEPT = 100
_SETTLED_FOR = 86_400  # Seconds for which conversations that open alike load the same tools.


class ToolUse(Struct):
    """The tools that each agent has called, the latest first. Stored: only ever add fields with defaults."""

    by_agent: dict[str, list[str]] = {}

    def add(self, agent: str, names: Sequence[str]) -> None:
        self.by_agent[agent] = list(dict.fromkeys([*names, *self.by_agent.pop(agent, ())]))
        self.by_agent = dict(list(self.by_agent.items())[-_AGENTS_KEPT:])


def agent_of(request: Request) -> str:
    return digest(*sorted(tool.call.name for tool in request.tools.blocks))


def wanted(request: Request, settings: Settings, can_serve: bool, use: ToolUse, now: float) -> Switches:
    """Those that the settings give a conversation which starts with this request."""
    merger = merger_of(request.wire)
    can_hide = can_serve and merger is not None and merger.can_merge(request) and bool(request.tools.blocks)
    has_tool = request.offers_unfold or settings.assume_unfold
    serves = can_hide and settings.serve_unfold and not has_tool and settings.mode != "lossless"
    defers = can_hide and settings.defer_tools and _is_worth_deferring(request)
    return Switches(
        key="",
        served_tool=_free_name(request) if serves else "",
        defers_tools=defers,
        loaded_tools=_most_used(request, use) if defers else (),
        folds_media=settings.fold_media,
        refers_in_messages=settings.full,
        max_image=settings.max_image,
        time=now,
    )


def key_at(items: Sequence[Item], end: int) -> str:
    """The last call is part of it, since "Done" and "Go on" recur in many conversations."""
    earlier_blocks = (block for index in reversed(range(end)) for block in items[index].blocks)
    last_call = next((block.call.digest for block in earlier_blocks if block.kind == "call"), "")
    return digest("switches", last_call, *(item.digest_without_thinking for item in items[max(0, end - 2) : end]))


def under_signatures(switches: Switches, signatures: Sequence[str]) -> list[Switches]:
    return [structs.replace(switches, key=_signature_key(signature)) for signature in set(signatures)]


def inherited(request: Request, lookup: Lookup) -> Switches | None:
    """Those of the latest request that this one continues or repeats."""
    items = request.items
    keys = [_own_key(request, end) for end in (*last_reply_starts(items), len(items))]
    # The client may have changed its tools since its first request, unless it holds thinking that is signed over them.
    if not (seals.binds(request) and any(block.signature for item in items for block in item.blocks)):
        keys += [key_at(items, end) for end in last_reply_starts(items)]
    if opens_with_compaction(request):
        keys += [_signature_key(block.signature) for item in items for block in item.blocks if block.signature]
    lookup.fetch(keys)
    found = next(filter(None, (lookup.get(key, Switches) for key in keys)), None)
    while found and (later := lookup.get(_next_key(found), Switches)):
        found = later
    return found


def is_opening(items: Sequence[Item]) -> bool:
    return all(item.role != "assistant" for item in items)


def of_namesake(request: Request, lookup: Lookup) -> Switches | None:
    """For a first request: those of the first conversation that opened in the same words, with any tools."""
    return lookup.get(key_at(request.items, len(request.items)), Switches) if is_opening(request.items) else None


def for_any_tools(request: Request, chosen: Switches, lookup: Lookup) -> list[Switches]:
    """A first request's switches, where its next request finds them if it has other tools."""
    if request.traits.follows or not is_opening(request.items) or of_namesake(request, lookup):
        return []
    return [structs.replace(chosen, key=key_at(request.items, len(request.items)))]


def opens_with_compaction(request: Request) -> bool:
    return any(block.kind == "compaction" for item in request.items[:1] for block in item.blocks)


def for_later_request(request: Request, inherited: Switches, lookup: Lookup) -> Switches:
    """Two conversations with other switches can end in the same items. The later one is then stored after the first."""
    key = key_at(request.items, len(request.items))
    while (stored := lookup.get(key, Switches)) and lookup.get(_next_key(stored), Switches):
        key = _next_key(stored)
    if stored and stored != structs.replace(inherited, key=key):
        key = _next_key(stored)
    return structs.replace(inherited, key=key)


def for_opening(request: Request, chosen: Switches, earlier: Switches | None) -> Switches:
    """A first request takes today's settings, although another conversation may have opened in the same words."""
    if earlier is None:
        return structs.replace(chosen, key=_own_key(request, len(request.items)))
    has_same_settings = _settings_of(earlier) == _settings_of(chosen)
    is_outdated = earlier.loaded_tools != chosen.loaded_tools and chosen.time - earlier.time > _SETTLED_FOR
    if has_same_settings and not is_outdated:
        return earlier
    return structs.replace(chosen, key=_next_key(earlier))


def _own_key(request: Request, end: int) -> str:
    """Where the request that had only the items before `end` stored its switches."""
    key = key_at(request.items, end)
    return digest(key, agent_of(request)) if is_opening(request.items[:end]) else key


def _settings_of(switches: Switches) -> Switches:
    return structs.replace(switches, key="", loaded_tools=(), time=0)


def _signature_key(signature: str) -> str:
    return digest("switches by signature", signature)


def _next_key(switches: Switches) -> str:
    return digest("next", switches.key)


def last_reply_starts(items: Sequence[Item]) -> list[int]:
    """The latest first."""
    starts: list[int] = []
    for index in reversed(range(1, len(items))):
        if items[index].role == "assistant" and items[index - 1].role != "assistant":
            starts.append(index)
            if len(starts) == _REQUESTS_TRIED:
                break
    return starts


def _free_name(request: Request) -> str:
    is_taken = any(tool.call.name == unfold_tool.NAME for tool in request.tools.blocks)
    return f"infold_{unfold_tool.NAME}" if is_taken else unfold_tool.NAME


def _is_worth_deferring(request: Request) -> bool:
    if request.tools.tokens < _WORTH_DEFERRING or not models.of(request.model).searches_tools:
        return False
    return deferral.is_possible(request)


def _most_used(request: Request, use: ToolUse) -> tuple[str, ...]:
    """With those that the client has called already, forces or gives a breakpoint, and its own unfold tool."""
    sizes = {tool.call.name: tool.tokens for tool in request.tools.blocks}
    called = [block.call.name for item in request.items for block in item.blocks if block.kind == "call"]
    own_unfold = [name for toolset in request.toolsets for name in toolset.loaded]
    marked = [tool.call.name for tool in request.tools.blocks if tool.ttl]
    needed = [*own_unfold, *called, *marked, deferral.forced_tool(request)]
    loaded = dict.fromkeys(name for name in needed if name in sizes)
    room = _MOST_LOADED
    for name in use.by_agent.get(agent_of(request), ()):
        room -= sizes.get(name, 0)
        if room >= 0 and name in sizes:
            loaded[name] = None
    return tuple(sorted(loaded))
