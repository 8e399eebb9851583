"""Request in, request out. The proxy, the library, hooks and replay all call this, from any thread."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from uuid import uuid4

from infold import markers
from infold.engine import accounts, extensions, outgoing
from infold.engine.ageing import Ageing
from infold.engine.caching import Caching
from infold.engine.events import Exchange, Observer, Stage
from infold.engine.faults import Faults, Unavailable
from infold.engine.feedback import Feedback
from infold.engine.folding import Folding, Route, route_here
from infold.engine.pins import Pins
from infold.engine.plan import Options, Parts, Plan
from infold.engine.turns import Held, Turns
from infold.errors import StoreError, UnfoldError
from infold.folders.protocol import Allowance, Context, Folded
from infold.policy import cache, ledger
from infold.settings import Settings
from infold.store import Store, retention
from infold.wire.base import Wire
from infold.wire.model import Answer, Call
from infold.wire.request import Request, read

_RACES = 8  # Each lost race settles at least one pin, and nearly always all of them.
_EXPIRY_INTERVAL = 3600
_TIDY_AFTER = 16  # Requests within a second that store nothing but their row.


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
        self.feedback = Feedback(store, self.faults, clock)
        folders = extensions.folders(self.faults)
        self.folding = Folding(folders, settings.exclude_tools, self.faults, self.feedback.hint_for, route)
        self.observers = [*observers, *extensions.observers(self.faults)]
        ageing = Ageing(settings, store, self.folding)
        self.caching = Caching(settings, store, self.faults)
        self._parts = Parts(settings, store, Pins(store), Turns(store), self.folding, ageing, self.faults, self.caching)
        self._expired = self._tidied = 0.0
        self._untidy = 0

    def prepare(self, wire: Wire, body: bytes, path: str = "", options: Options | None = None) -> Exchange | None:
        """None means that the body is not one that infold reads, and goes as it is."""
        request = None
        with self.faults.contained("wire format"):
            request = read(wire, body, path)
        if request is None:
            return None
        options = options or Options()
        exchange = Exchange(uuid4().hex, self.clock(), request, body)
        if not options.counts_only:
            self._emit("received", exchange)
        with self.faults.contained("engine"):
            plan = self._plan(request, options, exchange.time)
            exchange = replace(exchange, body=outgoing.body(plan), plan=plan)
        if exchange.plan and not options.counts_only:
            self._parts.turns.remember(exchange.plan.turn)
            self._emit("folded", exchange)
        return exchange

    def second_try(self, exchange: Exchange, answer: Answer) -> Exchange | None:
        """What to send in place of a request that the provider has refused. None: pass the refusal on."""
        return None

    def sent(self, exchange: Exchange) -> None:
        self._emit("sent", exchange)

    def answered(self, exchange: Exchange, answer: Answer | None) -> Exchange:
        """Writes the ledger. `answer` is None for a caller who sends the request itself and does not report back."""
        return self.all_answered([(exchange, answer)])[0]

    def all_answered(self, answers: Iterable[tuple[Exchange, Answer | None]]) -> list[Exchange]:
        """The same for several, in one commit."""
        closed, turns = [], []
        for exchange, answer in answers:
            row = None
            if plan := exchange.plan:
                with self.faults.contained("engine"):
                    row = self._row(exchange.request_id, plan, answer) if answer else None
                    turns += self._close(plan, answer)
            closed.append(replace(exchange, answer=answer, row=row))
            self._untidy += 1 + len(plan.decided if plan else ()) * _TIDY_AFTER
        with self.faults.contained("store"):
            self.store.record(turns, [exchange.row for exchange in closed if exchange.row])
        for exchange in closed:
            if exchange.answer:
                self._emit("answered", exchange)
        if self._untidy > _TIDY_AFTER or abs(closed[-1].time - self._tidied) > 1:
            self.tidy()
        return closed

    def fold_result(self, original: str, call: Call | None = None, can_unfold: bool = True, words: str = "") -> Folded:
        """One result on its own, for hooks and the library: no pin, and no references back."""
        call, id = call or Call(), markers.id_of(original)
        allowance = Allowance() if can_unfold and self.settings.mode != "lossless" else None
        context = Context(id, call, words, allowance=allowance, hint_for=partial(self.folding.hint_for, call.name))
        folded = self.folding.fold(original, context)
        self.feedback.folded_alone(call, id, len(original), folded)
        if folded.text == original:
            return folded
        with self.faults.contained("store"):
            self.store.save({id: original}, [], self.clock())
            self.tidy()
            return folded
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
        self._untidy, self._tidied = 0, self.clock()
        with self.faults.contained("store"):
            self.store.catch_up()
            if abs((now := self.clock()) - self._expired) > _EXPIRY_INTERVAL:
                self._expired = now
                retention.expire(self.store, now)
            retention.keep_under_cap(self.store, now)
            self.feedback.refresh(now)
            self.caching.refresh(now)

    def _plan(self, request: Request, options: Options, now: float) -> Plan:
        """Asks less of the store after each fault."""
        for _ in range(_RACES):
            plan = None
            try:
                plan = Plan(self._parts, request, options, now)
                if options.counts_only or not options.may_write or self._parts.pins.save(plan.used, now):
                    break
            except StoreError as error:
                self.faults.report("store", error)
                options = replace(options, may_read=plan is not None, may_write=False)
        else:
            options = replace(options, may_write=False)
            plan = Plan(self._parts, request, options, now)
        if not options.may_read and self.store.database.shared and any(slot.bound for slot in plan.unknown):
            raise Unavailable("infold cannot reach its store, which holds this conversation's earlier views")
        if not options.may_write and not options.counts_only:
            self._parts.pins.hold(plan.used, now)
        return plan

    def _row(self, id: str, plan: Plan, answer: Answer) -> ledger.Row:
        turn, previous = plan.turn, plan.previous
        if answer.usage:
            turn.usage = answer.usage
            turn.counted = ledger.calibrated(turn, previous, answer.usage) if previous else turn.counted
        row = accounts.row_for(id, plan, answer, self.settings)
        if ledger.overfull(row):
            self.faults.warn_once(f"conversation {row.conversation} {ledger.OVERFULL}")
        self.caching.answered(row, plan.rule, turn, previous)
        return row

    def _close(self, plan: Plan, answer: Answer | None) -> list[cache.Turn]:
        """The turns whose prefix the provider has just seen."""
        turn, previous = plan.turn, plan.previous
        if answer and answer.id and plan.request.wire.name == "responses":
            self._hold(plan, answer)
        if answer and answer.status >= 300:
            self._parts.turns.forget(turn)
            return []
        self.feedback.sent(plan)
        if previous and cache.renews(turn, previous):
            previous.used, previous.paused = max(previous.used, turn.time), 0
            return [turn, previous]
        return [turn]

    def _hold(self, plan: Plan, answer: Answer) -> None:
        """The next request may name this response and leave out everything that led to it."""
        offered = plan.held.offers_unfold or any(item.offers_unfold for item in plan.request.items)
        held = Held(plan.turn, {call.id: call for call in answer.calls}, plan.words, offered)
        size = 2000 + sum(len(text) for call in answer.calls for text in call.strings())
        follows = plan.request.traits.follows
        self._parts.turns.held.put(follows if follows.startswith("conv") else answer.id, held, size)

    def observers_of(self, stage: Stage) -> list[Observer]:
        return [observer for observer in self.observers if stage in getattr(observer, "stages", (stage,))]

    def _emit(self, stage: Stage, exchange: Exchange) -> None:
        for observer in self.observers_of(stage):
            with self.faults.contained(f"observer {type(observer).__name__}"):
                observer.observe(stage, exchange)
