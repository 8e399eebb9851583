"""Request in, request out. The proxy, the library, hooks and replay all call this, from any thread."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from uuid import uuid4

from infold import markers
from infold.engine import accounts, contents, extensions, holding, lone, seals, warnings
from infold.engine.caching import Caching
from infold.engine.commit import commit
from infold.engine.decide import Planner
from infold.engine.decisions import Decisions
from infold.engine.events import Exchange, Observer, Stage
from infold.engine.expansion import switches
from infold.engine.expansion.expander import Expander
from infold.engine.faults import Faults, Unavailable
from infold.engine.feedback import Feedback
from infold.engine.folding import Folding, Route, route_here
from infold.engine.housekeeping import Housekeeping
from infold.engine.load import Loader
from infold.engine.plan import Plan
from infold.engine.snapshot import Access, Expansion, Options
from infold.engine.turns import Turns
from infold.errors import StoreError, UnfoldError
from infold.folders.protocol import Allowance, Context, Folded
from infold.policy.cache import Turn
from infold.policy.ledger import Row
from infold.settings import Settings
from infold.store import Store
from infold.store.records import Decision, Withdrawal, withdrawal_key
from infold.wire import edits
from infold.wire.base import Wire
from infold.wire.edits import Edit
from infold.wire.model import Answer, Call
from infold.wire.reader import Reader
from infold.wire.request import Request

_RACES = 8  # Each lost race settles at least one decision, and nearly always all of them.
_REJECTIONS = (400, 422)  # The statuses that blame what a request holds.
_NO_STORE = "infold cannot use its store, which keeps this conversation's signed history the same"


class Engine:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        observers: Iterable[Observer] = (),
        clock: Callable[[], float] = lambda: time.time(),
        route: Route = route_here,
    ) -> None:
        self.settings, self.store, self.clock = settings, store, clock
        self.faults = Faults()
        self.observers = [*observers, *extensions.observers(self.faults)]
        self.folding = Folding(extensions.folders(self.faults), settings.exclude_tools, self.faults, route)
        self.feedback = Feedback(store, self.faults, clock)
        self.caching = Caching(settings, store, self.faults)
        self._reader = Reader()
        self._decisions = Decisions(store)
        self._turns = Turns(store, self.faults)
        self._loader = Loader(store, self._decisions, self._turns, self.caching, self.feedback)
        self._expander = Expander(settings, store, self._decisions, self.faults)
        self._planner = Planner(settings, self.folding, self.faults)
        self._housekeeping = Housekeeping(store)

    def prepare(self, wire: Wire, body: bytes, path: str = "", options: Options | None = None) -> Exchange | None:
        """None means that the body is not one that infold reads, and goes as it is."""
        request = None
        with self.faults.contained("wire format"):
            request = self._reader.read(wire, body, path)
        if request is None:
            return None
        options = options or Options()
        expansion = Expansion()
        with self.faults.contained("engine"):
            expansion = self._expander.expand(request, options, self.clock())
            request = self._edited(request, expansion.edits)
        return self._prepare(request, options, expansion)

    def follow_up(self, exchange: Exchange, entries: list[bytes], more_edits: Sequence[Edit] = ()) -> Exchange:
        """The same request with more entries in its history, such as an unfold and its result."""
        request = self._edited(exchange.request, [edits.appending(exchange.request, entries), *more_edits])
        return self._prepare(request, Options(can_serve=True), exchange.expansion)

    def keep(self, decisions: Sequence[Decision], must_be_shared: bool) -> None:
        """Stores each of these, unless another writer was first.

        While the store is down they wait in memory, where other replicas miss them. `must_be_shared` forbids that.
        """
        is_stored = self._expander.keep(decisions, self.clock())
        if must_be_shared and not is_stored and self.store.database.shared:
            raise Unavailable(_NO_STORE)

    def note_calls(self, exchange: Exchange, calls: list[Call]) -> None:
        if exchange.expansion.switches.defers_tools:
            self._expander.note_calls(exchange.expansion, calls, self.clock())

    def second_try(self, exchange: Exchange, answer: Answer) -> Exchange | None:
        """What to send in place of a request that the provider has refused. None: pass the refusal on."""
        plan = exchange.plan
        if plan is None or plan.checkpoint is None or not plan.makes_checkpoint or answer.status not in _REJECTIONS:
            return None
        self._decisions.save_later([Withdrawal(key=withdrawal_key(plan.checkpoint.key))], self.clock())
        with self.faults.contained("store"):
            self.store.catch_up()
        self._turns.refused(plan.turn)
        self.faults.warn_once(warnings.withdrawn(plan, answer))
        return self._prepare(exchange.request, plan.snapshot.options, exchange.expansion)

    def expect_answer(self, exchange: Exchange) -> None:
        """For a caller who will report the answer from another thread. The conversation's next request waits for it."""
        if exchange.plan:
            self._turns.expect_answer(exchange.plan.turn)

    def sent(self, exchange: Exchange) -> None:
        self._emit("sent", exchange)

    def answered(self, exchange: Exchange, answer: Answer | None) -> Exchange:
        """Writes the ledger. `answer` is None for a caller who sends the request itself and does not report back."""
        return self.all_answered([(exchange, answer)])[0]

    def all_answered(self, answers: Iterable[tuple[Exchange, Answer | None]]) -> list[Exchange]:
        """The same for several, in one commit."""
        closed: list[Exchange] = []
        turns: list[Turn] = []
        late: list[Decision] = []
        for exchange, answer in answers:
            row = None
            if plan := exchange.plan:
                with self.faults.contained("engine"):
                    late += self._seal_signatures(plan, answer)
                    row = self._row(exchange.request_id, plan, answer) if answer else None
                    turns += self._close(plan, answer)
                    if row and (title := contents.title_of(plan)):
                        late.append(title)
                    if answer is None:
                        late += lone.pins_of(plan)
                self._turns.stop_expecting(plan.turn)
            closed.append(replace(exchange, answer=answer, row=row))
        with self.faults.contained("store"):
            self.store.record(turns, [exchange.row for exchange in closed if exchange.row], late)
        for exchange in closed:
            if exchange.answer:
                self._emit("answered", exchange)
        if self._housekeeping.is_due(closed[-1].time):
            self.tidy()
        return closed

    def fold_result(self, original: str, call: Call | None = None, can_unfold: bool = True, words: str = "") -> Folded:
        """One result on its own, for hooks and the library. It binds no request, and refers back to nothing."""
        call, id = call or Call(), markers.id_of(original)
        allowance = Allowance() if can_unfold and self.settings.mode != "lossless" else None
        context = Context(id, call, words, allowance=allowance, hint_for=partial(self.feedback.hints.get, call.name))
        folded = self.folding.fold(original, context)
        self.feedback.folded_alone(call, id, len(original), folded)
        if folded.text == original:
            return folded
        with self.faults.contained("store"):
            lone.save(self.store, call, id, original, folded, self.clock())
            self.tidy()
            if self.store.has_originals([id]):
                return folded
            return Folded(original, reason="the store is full")
        return Folded(original, reason="the store was down")

    def original(self, id: str) -> str:
        """Takes an id as a model may write it, with its marker's brackets or in capitals."""
        bare = markers.id_from(id)
        text = self.store.original(bare) if bare else None
        if text is None:
            raise UnfoldError(markers.unknown(bare or "?"))
        with self.faults.contained("store"):
            self.store.save({bare: None}, [], self.clock())
        return text

    def tidy(self) -> None:
        """Call where no request is waiting."""
        now = self.clock()
        with self.faults.contained("store"):
            self._housekeeping.tidy(now)
            self.feedback.refresh(now)
            self.caching.refresh(now)
        if not self._housekeeping.has_room:
            self.faults.warn_once(warnings.store_full(self.settings))

    def observers_of(self, stage: Stage) -> list[Observer]:
        return [observer for observer in self.observers if stage in getattr(observer, "stages", (stage,))]

    def _edited(self, request: Request, changes: Sequence[Edit]) -> Request:
        if not changes:
            return request
        edited = self._reader.read(request.wire, edits.render(request, changes))
        assert edited, "edits leave a request readable"
        return replace(edited, model=request.model)  # Which may have come from the path.

    def _prepare(self, request: Request, options: Options, expansion: Expansion) -> Exchange:
        exchange = Exchange(uuid4().hex, self.clock(), request, request.body, expansion=expansion)
        if not options.counts_only:
            self._emit("received", exchange)
        with self.faults.contained("engine"):
            plan = self._committed_plan(request, options, expansion, exchange.time)
            exchange = replace(exchange, body=edits.render(request, plan.edits), plan=plan)
        if exchange.plan and not options.counts_only:
            self._turns.begun(exchange.plan.turn, exchange.plan.measured)
            self._housekeeping.note(exchange.plan)
            self._emit("folded", exchange)
        return exchange

    def _committed_plan(self, request: Request, options: Options, expansion: Expansion, now: float) -> Plan:
        """Plans again after each lost race, and asks less of the store after each fault."""
        load = partial(self._loader.load, request, options, expansion)
        # A request that may lack its detours must not be sealed.
        access = Access(may_write=expansion.is_complete, has_room=self._housekeeping.has_room)
        for _ in range(_RACES):
            try:
                snapshot = load(access, now)
            except StoreError as error:
                self.faults.report("store", error)
                access = replace(access, may_read=False, may_write=False)
                continue
            plan = self._planner.decide(snapshot)
            if options.counts_only or not access.may_write:
                return self._uncommitted(plan)
            try:
                if commit(plan, self._decisions, self.store):
                    return plan
            except StoreError as error:
                self.faults.report("store", error)
                access = replace(access, may_write=False)
        snapshot = load(replace(access, may_write=False), now)
        return self._uncommitted(self._planner.decide(snapshot))

    def _uncommitted(self, plan: Plan) -> Plan:
        if seals.needs_store(plan.snapshot, self.store.database.shared):
            raise Unavailable(_NO_STORE)
        if not plan.snapshot.options.counts_only:
            self._decisions.save_later(plan.used.values(), plan.snapshot.now)
        return plan

    def _seal_signatures(self, plan: Plan, answer: Answer | None) -> list[Decision]:
        if answer is None:
            return []
        heard: list[Decision] = []
        if plan.seal:
            heard += seals.under_signatures(plan.seal, plan.history, plan.snapshot.seals.head, answer.signatures)
        chosen = plan.snapshot.switches
        if chosen.is_on and (chosen.key or plan.seal):  # A guess has no key, and stands only if it was signed over.
            heard += switches.under_signatures(chosen, answer.signatures)
        self._decisions.keep_provisionally(heard)
        return heard

    def _row(self, id: str, plan: Plan, answer: Answer) -> Row:
        self._turns.hear(plan.turn, plan.previous, answer)
        row = accounts.row_for(id, plan, answer, self.settings)
        self._turns.add_up(plan.turn, row)
        for warning in warnings.about(row, self.settings):
            self.faults.warn_once(warning)
        self.caching.answered(row, plan.rule, plan.turn, plan.previous)
        return row

    def _close(self, plan: Plan, answer: Answer | None) -> list[Turn]:
        """The turns to store."""
        if answer and answer.status >= 300:
            self._turns.refused(plan.turn)
            return []
        turns = []
        if answer and (name := holding.name_of(plan, answer)):
            turns.append(self._turns.hold(name, holding.held_after(plan, answer, self.folding), plan.turn))
        self.feedback.sent(plan)
        if self.settings.edits_history:
            self._turns.count_length(plan.turn, plan.previous)
        return turns + self._turns.answered(plan.turn, plan.previous)

    def _emit(self, stage: Stage, exchange: Exchange) -> None:
        for observer in self.observers_of(stage):
            with self.faults.contained(f"observer {type(observer).__name__}"):
                observer.observe(stage, exchange)
