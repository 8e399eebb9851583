"""Reads a conversation's switches and detours from the store, and writes them into its request."""

from msgspec import structs

from infold.engine import seals
from infold.engine.decisions import Decisions, Lookup
from infold.engine.expansion import detours, switches
from infold.engine.expansion.switches import ToolUse
from infold.engine.faults import Faults
from infold.engine.lineage import History, Tracer
from infold.engine.notes import Note
from infold.engine.snapshot import Begun, Expansion, Options
from infold.errors import StoreError
from infold.memo import Memo
from infold.settings import Settings
from infold.store import Store
from infold.store.records import Decision, Detour, Switches
from infold.wire import deferral, jsontext, unfold_tool
from infold.wire.edits import Edit, Splice
from infold.wire.merging import Hidden, Merger, merger_of
from infold.wire.model import Call
from infold.wire.request import Request

_RACES = 4
_NAME_SIZE = 200  # Bytes.


class Expander:
    def __init__(self, settings: Settings, store: Store, decisions: Decisions, faults: Faults) -> None:
        self._settings, self._store, self._decisions, self._faults = settings, store, decisions, faults
        self._tracer = Tracer()
        self._tool_use = Note(store, "tool use", ToolUse, faults)
        self._plain_requests: Memo[str, bool] = Memo(1 << 20)  # Those that went out with no switches.
        self._plain_replies: Memo[tuple[str, str], bool] = Memo(1 << 20)  # Those known to have no detour.

    def expand(self, request: Request, options: Options, now: float) -> Expansion:
        try:
            for _ in range(_RACES):
                expansion, used = self._load(request, options, now, may_read=True)
                if options.counts_only or self.keep(used, now):
                    break
            return expansion
        except StoreError as error:
            self._faults.report("store", error)
        expansion, used = self._load(request, options, now, may_read=False)
        self._decisions.save_later(used, now)
        return expansion

    def keep(self, used: list[Decision], now: float) -> bool:
        """Stores these, or holds them until the store is back. False: another writer was first."""
        if not used:
            return True
        with self._faults.contained("store"):
            generation = self._store.generation()
            due = self._decisions.unconfirmed({each.key: each for each in used}, generation, now)
            return not due or self._decisions.save(due, {}, generation, now)
        self._decisions.save_later(used, now)
        return True

    def note_calls(self, expansion: Expansion, calls: list[Call], now: float) -> None:
        """The tools that an agent really uses stay loaded in its later conversations."""
        known = self._tool_use.value.by_agent.get(expansion.agent, ())
        names = [call.name for call in calls if call.name not in known]
        if names:
            self._tool_use.change(lambda use: use.add(expansion.agent, names), now)

    def _load(self, request: Request, options: Options, now: float, may_read: bool) -> tuple[Expansion, list[Decision]]:
        lookup = self._decisions.lookup(may_read, 0, 0)
        chosen = self._switches(request, options, lookup, now, may_read)
        if chosen is None:
            if may_read:
                self._plain_requests.put(switches.key_at(request.items, len(request.items)), True, _NAME_SIZE)
            return Expansion(is_complete=may_read), []
        used: list[Decision] = [chosen] if chosen.key else []
        used += switches.for_any_tools(request, chosen, lookup)
        merger = merger_of(request.wire)
        if merger is None or not options.can_serve or not (chosen.served_tool or chosen.defers_tools):
            return Expansion(chosen, is_complete=may_read), used

        history = self._tracer.trace(request, {})
        restored, found = self._detours(request, history, merger, lookup, may_read)
        loaded = _loaded_tools(request, history, chosen)
        tools, hidden = _tools(request, chosen, loaded, merger)
        agent = switches.agent_of(request)
        deferred = 0
        if hidden and chosen.defers_tools:
            found_by_search = [call.name for _, call in history.calls]
            deferred = deferral.tokens_saved(request, [*loaded, *found_by_search])
        edits = (*tools, *restored)
        begun = _begun(request, history, restored)
        return Expansion(chosen, edits, hidden, begun, agent, deferred, may_read), used + found

    def _switches(
        self, request: Request, options: Options, lookup: Lookup, now: float, may_read: bool
    ) -> Switches | None:
        """None if the conversation has none. Those that need not be stored have no key."""
        if request.traits.follows:
            detour = lookup.get(detours.response_key(request.traits.follows), Detour)
            if detour and detour.switches:
                return structs.replace(detour.switches, key="")
            only_media = switches.wanted(request, self._settings, False, ToolUse(), now)
            return only_media if only_media.is_on else None

        if self._goes_on_without(request):
            return None
        inherited = switches.inherited(request, lookup)
        is_opening = switches.is_opening(request.items)
        if inherited and not is_opening:
            return switches.for_later_request(request, inherited, lookup)
        use = self._tool_use.value if self._settings.defer_tools else ToolUse()
        wanted = switches.wanted(request, self._settings, options.can_serve, use, now)
        if not wanted.is_on and inherited is None and not switches.of_namesake(request, lookup):
            return None
        if not is_opening and self._has_begun_without(request, may_read):
            return None
        return switches.for_opening(request, wanted, inherited)

    def _goes_on_without(self, request: Request) -> bool:
        """Spares the usual conversation, which has no switches, a question to the store on every call."""
        starts = switches.last_reply_starts(request.items)
        if len(starts) < 2:  # An opening may be shared by conversations that began under other settings.
            return False
        keys = (switches.key_at(request.items, end) for end in (starts[0], len(request.items)))
        return any(map(self._plain_requests.get, keys))

    def _has_begun_without(self, request: Request, may_read: bool) -> bool:
        history = self._tracer.trace(request, {})
        if history.thoughts and seals.may_bind(request):
            return not switches.opens_with_compaction(request)  # Which may have taken every trace of them.
        earlier_requests = [history.keys[end] for end in history.replies[-1:]]
        return not may_read or bool(self._store.turns(earlier_requests, ""))

    def _detours(
        self, request: Request, history: History, merger: type[Merger], lookup: Lookup, may_read: bool
    ) -> tuple[list[Edit], list[Decision]]:
        edits: list[Edit] = []
        found: list[Decision] = []
        if detour := lookup.get(request.traits.follows and detours.response_key(request.traits.follows), Detour):
            edits += detours.continuing(request, merger, detour)
        signatures = {thought.reply_start: thought.signature for thought in history.thoughts}
        names = {span: (history.stories[span[1]], signatures.get(span[0], "")) for span in detours.replies_in(history)}
        unknown = [span for span, name in names.items() if not self._plain_replies.get(name)]
        head = seals.head_of(request)
        keys = {span: detours.keys_to_find(request, history, head, *span) for span in unknown}
        lookup.fetch(key for some in keys.values() for key in some)
        for span in unknown:
            detour = next(filter(None, (lookup.get(key, Detour) for key in keys[span])), None)
            if detour and detour.entries:
                edits += detours.restoring(request, merger, detour, *span)
                found.append(detour)
            elif may_read and span[0] != history.replies[-1]:  # The last one's may still be on its way to the store.
                self._plain_replies.put(names[span], True, _NAME_SIZE)
        return edits, found


def _begun(request: Request, history: History, restored: list[Edit]) -> Begun:
    end = start = len(request.items)
    if request.items and request.items[-1].role == "assistant":
        start = history.replies[-1]
    items = request.items[start:]
    splices = (edit for edit in restored if isinstance(edit, Splice) and (edit.start, edit.stop) == (start, end))
    real = next((splice.values for splice in splices if items), ())
    seen = tuple(detours.blocks_in(items))
    entries = real or tuple(item.raw for item in items)
    return Begun(history.stories[start], seals.head_of(request), seen, entries, has_detour=bool(real))


def _loaded_tools(request: Request, history: History, chosen: Switches) -> list[str]:
    """A tool that the client forces is loaded for that request, unless that would void signed thinking."""
    if history.thoughts and seals.binds(request):
        return list(chosen.loaded_tools)
    return [*chosen.loaded_tools, deferral.forced_tool(request)]


def _tools(
    request: Request, chosen: Switches, loaded: list[str], merger: type[Merger]
) -> tuple[list[Edit], Hidden | None]:
    """The edits to the tool list, and what they make it necessary to hide."""
    hidden = Hidden(chosen.served_tool, chosen.defers_tools)
    if request.traits.in_thread and request.traits.follows:  # The thread has its tools already.
        return [], hidden
    if not request.tools.blocks or not merger.can_merge(request):
        return [], None
    edits: list[Edit] = []
    added = []
    if any(tool.call.name == chosen.served_tool for tool in request.tools.blocks):
        hidden = Hidden(searches=chosen.defers_tools)  # The client has taken the name since.
    elif chosen.served_tool:
        added.append(jsontext.dumps(unfold_tool.definition(request.wire, chosen.served_tool)))
    if chosen.defers_tools:
        edits += deferral.edits(request, loaded)
        added.append(deferral.search_tool(request))
    count = len(request.elements(("tools",)))
    return [*edits, Splice(("tools",), count, count, tuple(added))], hidden
