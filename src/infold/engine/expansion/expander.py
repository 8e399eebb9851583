"""Reads a conversation's switches and detours from the store, and writes them into its request."""

from collections.abc import Sequence
from dataclasses import replace

from infold.engine import seals
from infold.engine.decisions import Decisions, Lookup
from infold.engine.expansion import detours, restoring, switches, tools, trails, wanted
from infold.engine.expansion.detours import Span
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
        used: list[Decision] = []
        expansion = None
        try:
            for _ in range(_RACES):
                expansion, used = self._load(request, options, now, may_read=True)
                if options.counts_only or self._save(used, now):
                    return expansion
        except StoreError as error:
            self._faults.report("store", error)
        if expansion is None:
            expansion, used = self._load(request, options, now, may_read=False)
        self._decisions.save_later(used, now)
        return replace(expansion, is_complete=False)

    def keep(self, decisions: Sequence[Decision], now: float) -> bool:
        """Stores each, unless another writer was first. False: they wait in memory until the store is back."""
        with self._faults.contained("store"):
            if not self._save(decisions, now):
                for decision in decisions:
                    self._save([decision], now)
            return True
        self._decisions.save_later(decisions, now)
        return False

    def note_calls(self, expansion: Expansion, calls: list[Call], now: float) -> None:
        """The tools that an agent really uses stay loaded in its later conversations."""
        known = self._tool_use.value.by_agent.get(expansion.agent, ())
        names = [call.name for call in calls if call.name not in known]
        if names:
            self._tool_use.change(lambda use: use.add(expansion.agent, names), now)

    def _save(self, used: Sequence[Decision], now: float) -> bool:
        """False: another writer was first, and nothing was saved."""
        if not used:
            return True
        generation = self._store.generation()
        due = self._decisions.unconfirmed({each.key: each for each in used}, generation, now)
        return not due or self._decisions.save(due, {}, generation, now)

    def _load(self, request: Request, options: Options, now: float, may_read: bool) -> tuple[Expansion, list[Decision]]:
        """The expansion, and the decisions that it rests on."""
        lookup = self._decisions.lookup(may_read, 0, 0)
        chosen = self._chooser.choose(request, options.can_serve, lookup, may_read, now)
        if chosen is None:
            return Expansion(), []
        used: list[Decision] = [*self._chooser.to_store(request, chosen, lookup)]
        shares_draw = chosen.drawn_on > 0 and chosen.time != now
        merger = merger_of(request.wire)
        if merger is None or not options.can_serve or not chosen.hides_calls:
            return Expansion(chosen, shares_draw=shares_draw), used

        history = self._tracer.trace(request, {})
        head = seals.head_of(request)
        by_name = self._detours(request, history, head, lookup, may_read)
        found, signed_trail = trails.as_signed(request, history, head, by_name, lookup)
        used += [*found.values(), *filter(None, [signed_trail])]
        restored = [*_held_detour(request, merger, lookup), *restoring.in_history(request, history, merger, found)]
        tool_list = tools.change(request, history, chosen, merger)
        expansion = Expansion(
            switches=chosen,
            edits=(*tool_list.edits, *restored),
            hidden=tool_list.hidden,
            begun=_begun(history, head, restored),
            trail=trails.make(history, head, found, _reply_start(history)),
            agent=wanted.agent_of(request),
            deferred_tokens=tool_list.deferred_tokens,
            shares_draw=shares_draw,
        )
        return expansion, used

    def _detours(
        self, request: Request, history: History, head: str, lookup: Lookup, may_read: bool
    ) -> dict[Span, Detour]:
        """Those that the replies in the history find by their own names."""
        signatures = {thought.reply_start: thought.signature for thought in history.thoughts}
        names, keys = {}, {}
        for span in detours.replies_in(history):
            # A side request with another system prompt may not find a detour that the conversation has.
            name = history.stories[span.stop], signatures.get(span.start, ""), head
            if not self._plain_replies.get(name):
                names[span] = name
                keys[span] = detours.keys_to_find(request, history, head, *span)
        lookup.fetch(key for some in keys.values() for key in some)

        found = {}
        for span, name in names.items():
            detour = lookup.first(keys[span], Detour)
            if detour and detour.entries:
                found[span] = detour
            elif may_read and span.start != history.replies[-1]:  # The last one's may still be on its way to the store.
                self._plain_replies.put(name, True, _NAME_SIZE)
        return found


def _held_detour(request: Request, merger: type[Merger], lookup: Lookup) -> list[Edit]:
    """The edits for a request that leaves its history to the provider."""
    if not request.traits.follows:
        return []
    detour = lookup.get(detours.response_key(request.traits.follows), Detour)
    return restoring.after_held_history(request, merger, detour) if detour else []


def _reply_start(history: History) -> int:
    """Of the reply to this request, which goes on from a prefill or a pause if the request ends in one."""
    is_resumed = bool(history.items) and history.items[-1].role == "assistant"
    return history.replies[-1] if is_resumed else len(history.items)


def _begun(history: History, head: str, restored: list[Edit]) -> Begun:
    start, end = _reply_start(history), len(history.items)
    items = history.items[start:]
    begun = Begun(
        story=history.stories[start],
        head=head,
        is_first=not history.replies,
        last_signature=history.thoughts[-1].signature if history.thoughts else "",
        seen=tuple(detours.blocks_in(items)),
        entries=tuple(item.raw for item in items),
    )
    for edit in restored if items else ():
        if isinstance(edit, Splice) and (edit.start, edit.stop) == (start, end):
            return replace(begun, entries=edit.values, has_detour=True)
    return begun
