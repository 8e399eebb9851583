"""The switches that the settings give a new conversation. No I/O."""

from collections.abc import Sequence

from msgspec import Struct, structs

from infold.policy import models
from infold.settings import Settings
from infold.store.records import Switches
from infold.wire import deferral, unfold_tool
from infold.wire.merging import merger_of
from infold.wire.model import digest
from infold.wire.request import Request

DAY = 86_400

_WORTH_DEFERRING = 10_000  # Tokens of definitions.
_MOST_LOADED = 4000  # Tokens.
_AGENTS_KEPT = 100


class ToolUse(Struct):
    """The tools that each agent has called, the latest first. Stored: only ever add fields with defaults."""

    by_agent: dict[str, list[str]] = {}

    def add(self, agent: str, names: Sequence[str]) -> None:
        earlier_names = self.by_agent.pop(agent, [])
        self.by_agent[agent] = list(dict.fromkeys([*names, *earlier_names]))
        latest_agents = list(self.by_agent.items())[-_AGENTS_KEPT:]
        self.by_agent = dict(latest_agents)


def agent_of(request: Request) -> str:
    """An agent is known by the names of its tools."""
    return digest(*sorted(tool.call.name for tool in request.tools.blocks))


def for_media(settings: Settings, now: float) -> Switches:
    """Those that change neither the tool list nor the response."""
    return Switches(
        key="",
        folds_media=settings.fold_media,
        refers_in_messages=settings.full,
        max_image=settings.max_image,
        time=now,
    )


def for_request(request: Request, settings: Settings, use: ToolUse, now: float) -> Switches:
    """Those of a conversation that starts with this request, where the caller can hold a response back."""
    switches = for_media(settings, now)
    merger = merger_of(request.wire)
    if merger is None or not request.tools.blocks or not merger.can_merge(request):
        return switches
    if _should_serve(request, settings):
        switches = structs.replace(switches, served_tool=_free_name(request))
    if settings.defer_tools and _is_worth_deferring(request):
        switches = structs.replace(switches, defers_tools=True, loaded_tools=_tools_to_load(request, use))
    return switches


def after_draw(switches: Switches, opening: str, share: float) -> Switches:
    """Draws for the holdout, which must come before the tool list is changed. `opening` names the first words.

    A second request finds its switches by those words. So runs that open alike on one day get the same draw, and
    cannot take each other's side when they overlap.
    """
    if not share or not switches.hides_calls:
        return switches
    day = int(switches.time // DAY)
    lot = int(digest("holdout", opening, str(day)), 16) / 16**32
    if lot < share:
        return Switches(key="", is_held_out=True, drawn_on=day, time=switches.time)
    return structs.replace(switches, drawn_on=day)


def _should_serve(request: Request, settings: Settings) -> bool:
    if not settings.serve_unfold or settings.mode == "lossless":
        return False
    return not request.offers_unfold and not settings.assume_unfold


def _free_name(request: Request) -> str:
    is_taken = any(tool.call.name == unfold_tool.NAME for tool in request.tools.blocks)
    return f"infold_{unfold_tool.NAME}" if is_taken else unfold_tool.NAME


def _is_worth_deferring(request: Request) -> bool:
    if request.tools.tokens < _WORTH_DEFERRING or not models.of(request.model).searches_tools:
        return False
    return deferral.is_possible(request)


def _tools_to_load(request: Request, use: ToolUse) -> tuple[str, ...]:
    """Those that the request needs, and as many of those that the agent used last as there is room for."""
    sizes = {tool.call.name: tool.tokens for tool in request.tools.blocks}
    loaded = _needed_tools(request)
    room = _MOST_LOADED
    for name in use.by_agent.get(agent_of(request), ()):
        room -= sizes.get(name, 0)
        if room >= 0:
            loaded.add(name)
    return tuple(sorted(loaded & sizes.keys()))


def _needed_tools(request: Request) -> set[str]:
    own_unfold = [name for toolset in request.toolsets for name in toolset.loaded]
    called = [block.call.name for item in request.items for block in item.blocks if block.kind == "call"]
    with_breakpoint = [tool.call.name for tool in request.tools.blocks if tool.ttl]
    return {*own_unfold, *called, *with_breakpoint, deferral.forced_tool(request)}
