"""What a conversation's switches do to the tool list of one request. No I/O."""

from dataclasses import dataclass

from infold.engine import seals
from infold.engine.lineage import History
from infold.store.records import Switches
from infold.wire import deferral, jsontext, unfold_tool
from infold.wire.edits import Edit, Splice
from infold.wire.merging import Hidden, Merger
from infold.wire.request import Request


@dataclass(frozen=True, slots=True)
class Change:
    edits: tuple[Edit, ...] = ()
    hidden: Hidden | None = None  # What the edits make it necessary to keep from the client.
    deferred_tokens: int = 0  # Of the client's definitions, which the model is not sent.


def change(request: Request, history: History, switches: Switches, merger: type[Merger]) -> Change:
    if request.traits.in_thread and request.traits.follows:  # The thread has its tools already.
        return Change(hidden=Hidden(switches.served_tool, switches.defers_tools))
    if not request.tools.blocks or not merger.can_merge(request):
        return Change()

    edits: list[Edit] = []
    added = []
    served_tool = switches.served_tool
    if any(tool.call.name == served_tool for tool in request.tools.blocks):  # The client has taken the name since.
        served_tool = ""
    if served_tool:
        added.append(jsontext.dumps(unfold_tool.definition(request.wire, served_tool)))

    deferred_tokens = 0
    if switches.defers_tools:
        loaded = _loaded_tools(request, history, switches)
        edits += deferral.edits(request, loaded)
        added.append(deferral.search_tool(request))
        found_by_search = [call.name for _, call in history.calls]
        deferred_tokens = deferral.tokens_saved(request, [*loaded, *found_by_search])

    end = len(request.elements(("tools",)))
    edits.append(Splice(("tools",), end, end, tuple(added)))
    return Change(tuple(edits), Hidden(served_tool, switches.defers_tools), deferred_tokens)


def _loaded_tools(request: Request, history: History, switches: Switches) -> list[str]:
    """A tool that the client forces is loaded for that request, unless that would void signed thinking."""
    if history.thoughts and seals.binds(request):
        return list(switches.loaded_tools)
    return [*switches.loaded_tools, deferral.forced_tool(request)]
