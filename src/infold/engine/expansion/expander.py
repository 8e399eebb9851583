"""Reads a conversation's switches and detours from the store, and writes them into its request."""

from infold.engine import seals
from infold.engine.decisions import Decisions, Lookup
from infold.engine.expansion import detours, restoring, switches, tools, wanted
from infold.engine.faults import Faults
from infold.engine.lineage import History, Tracer
from infold.engine.notes import Note
from infold.engine.snapshot import Begun, Expansion, Options
from infold.errors import StoreError
from infold.memo import Memo
from infold.settings import Settings
from infold.store import Store
from infold.store.records import Decision, Detour
from infold.wire.edits import Edit, Splice
from infold.wire.merging import Merger, merger_of
from infold.wire.model import Call
from infold.wire.request import Request

_RACES = 4
_NAME_SIZE = 200  # Bytes.


class Expander:
    def __init__(self, settings: Settings, store: Store, decisions: Decisions, faults: Faults) -> None:
        self._store = store
        self._decisions = decisions
        self._faults = faults
        self._tracer = Tracer()
        self._tool_use = Note(store, "tool use", wanted.ToolUse, faults)
        self._chooser = switches.Chooser(settings, store, self._tracer, self._tool_use)
        self._plain_replies: Memo[tuple[str, str, str], bool] = Memo(1 << 20)  # Those known to have no detour.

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
        """The expansion, and the decisions that it rests on."""
        lookup = self._decisions.lookup(may_read, 0, 0)
        chosen = self._chooser.choose(request, options.can_serve, lookup, may_read, now)
        if chosen is None:
            return Expansion(is_complete=may_read), []
        used: list[Decision] = [*switches.to_store(request, chosen, lookup)]
        shares_draw = chosen.drawn_on > 0 and chosen.time != now
        merger = merger_of(request.wire)
        if merger is None or not options.can_serve or not chosen.hides_calls:
            return Expansion(chosen, is_complete=may_read, shares_draw=shares_draw), used

        history = self._tracer.trace(request, {})
        head = seals.head_of(request)
        restored = _held_detour(request, merger, lookup)
        for (start, stop), detour in self._detours(request, history, head, lookup, may_read).items():
            restored += restoring.in_history(request, history, merger, detour, start, stop)
            used.append(detour)
        tool_list = tools.change(request, history, chosen, merger)
        expansion = Expansion(
            switches=chosen,
            edits=(*tool_list.edits, *restored),
            hidden=tool_list.hidden,
            begun=_begun(request, history, head, restored),
            agent=wanted.agent_of(request),
            deferred_tokens=tool_list.deferred_tokens,
            is_complete=may_read,
            shares_draw=shares_draw,
        )
        return expansion, used

    def _detours(
        self, request: Request, history: History, head: str, lookup: Lookup, may_read: bool
    ) -> dict[tuple[int, int], Detour]:
        """Those of the replies in the history, by where each reply starts and stops."""
        signatures = {thought.reply_start: thought.signature for thought in history.thoughts}
        names, keys = {}, {}
        for start, stop in detours.replies_in(history):
            # A side request with another system prompt may not find a detour that the conversation has.
            name = history.stories[stop], signatures.get(start, ""), head
            if not self._plain_replies.get(name):
                names[start, stop] = name
                keys[start, stop] = detours.keys_to_find(request, history, head, start, stop)
        lookup.fetch(key for some in keys.values() for key in some)

        found = {}
        for (start, stop), name in names.items():
            detour = lookup.first(keys[start, stop], Detour)
            if detour and detour.entries:
                found[start, stop] = detour
            elif may_read and start != history.replies[-1]:  # The last one's may still be on its way to the store.
                self._plain_replies.put(name, True, _NAME_SIZE)
        return found


def _held_detour(request: Request, merger: type[Merger], lookup: Lookup) -> list[Edit]:
    """The edits for a request that leaves its history to the provider."""
    if not request.traits.follows:
        return []
    detour = lookup.get(detours.response_key(request.traits.follows), Detour)
    return restoring.after_held_history(request, merger, detour) if detour else []


def _begun(request: Request, history: History, head: str, restored: list[Edit]) -> Begun:
    end = len(request.items)
    if not request.items or request.items[-1].role != "assistant":
        return Begun(history.stories[end], head)

    start = history.replies[-1]
    items = request.items[start:]
    story, seen = history.stories[start], tuple(detours.blocks_in(items))
    for edit in restored:
        if isinstance(edit, Splice) and (edit.start, edit.stop) == (start, end):
            return Begun(story, head, seen, edit.values, has_detour=True)
    return Begun(story, head, seen, tuple(item.raw for item in items))
