"""What infold learns of the provider's cache and of the user's pauses, and the two options that act on it."""

import threading
from uuid import uuid4

from infold.engine.faults import Faults
from infold.engine.notes import Note
from infold.policy import cache, checkpoints, models, pauses, warming
from infold.policy.cache import Rule, Survival, Turn
from infold.policy.ledger import Row
from infold.policy.pauses import Pauses
from infold.policy.warming import Stake, Warming
from infold.settings import Settings
from infold.store import Store
from infold.wire.model import Answer, Usage
from infold.wire.request import Request

_WARMING = "keep-warm"


class Caching:
    def __init__(self, settings: Settings, store: Store, faults: Faults) -> None:
        self._settings, self._store, self._faults = settings, store, faults
        self._survival = Note(store, "cache survival", Survival, faults)
        self._pauses: Pauses | None = None
        self._lock = threading.Lock()

    def rule_for(self, request: Request) -> Rule:
        rule = cache.rule_for(request)
        return self._survival.value.taught(rule, request.model) if rule.any_prefix else rule

    def long_lifetime_pays(self, request: Request, previous: Turn | None) -> bool:
        if not self._settings.manage_cache or self._pauses is None:
            return False
        if self._settings.keep_warm and warming.can_refresh(request):  # Which bridges the same pauses for less.
            return False
        conversation = previous.conversation if previous else ""
        return self._pauses.long_lifetime_pays(conversation, request.tools.mark.hex())

    def answered(self, row: Row, rule: Rule, turn: Turn, previous: Turn | None) -> None:
        """Call before `previous` is marked as used again."""
        if self._pauses:
            with self._lock:
                self._pauses.add(row)
        if rule.any_prefix and previous and (seen := cache.outcome(turn, previous)):
            self._survival.change(lambda survival: survival.add(rule, turn.model, *seen), turn.time)

    def refresh(self, now: float) -> None:
        """Call where no request is waiting."""
        self._survival.refresh(now)
        if self._pauses is None and (self._settings.keep_warm or self._settings.manage_cache):
            known = Pauses()
            for row in self._store.rows(now - pauses.MEMORY):
                known.add(row)
            self._pauses = known

    def may_keep_warm(self, request: Request, turn: Turn) -> bool:
        return self._settings.keep_warm and turn.lifetime > 0 and not turn.held_out and warming.can_refresh(request)

    def claim(self, turn: Turn, now: float) -> Row | None:
        """Grants one refresh of a request's cache, if it is worth it, and returns that request's row."""
        if not turn.usage or turn.usage.prompt == turn.usage.input or now - turn.used >= turn.lifetime:
            return None
        rows = list(self._store.rows(turn.time - warming.STAKE_MEMORY, turn.conversation))
        last = next((row for row in reversed(rows) if row.purpose != "keep-warm"), None)
        # The conversation may have gone on through another replica.
        if last is None or last.time != turn.time or not last.finished:
            return None
        if self._is_worth_a_refresh(turn, last, Stake(rows), now) and self._take_lease(turn, turn.usage, now):
            return last
        return None

    def _is_worth_a_refresh(self, turn: Turn, last: Row, stake: Stake, now: float) -> bool:
        if self._pauses is None:
            return False
        at_stake = 1.0
        if self._settings.mode == "checkpoint" and (turn.own or self._settings.assume_unfold):  # There is a way back.
            limits = checkpoints.limits(self._settings.context_budget, models.of(turn.model).window, fullness=1)
            at_stake = warming.share_at_stake(last, limits)
        sent = round((turn.used - turn.time) / pauses.interval(turn.lifetime))
        with self._lock:
            return warming.refreshes_left(self._pauses, stake, last, turn.lifetime, now, sent, at_stake) > 0

    def _take_lease(self, turn: Turn, usage: Usage, now: float) -> bool:
        """Books the price against the cap. Only one replica gets each refresh."""
        price = warming.price(warming.expected(usage), turn.model)
        cap = self._settings.keep_warm_cap
        until = now + 0.9 * pauses.interval(turn.lifetime)
        refusal = ""

        def take(stored: Warming | None) -> Warming:
            nonlocal refusal
            shared = stored or Warming()
            refusal = shared.claim(turn.conversation, turn.time, until, price, cap, now)
            return shared

        self._store.amend(_WARMING, Warming, take, now)
        if refusal == "capped":
            self._faults.warn_once(f"keep-warm has reached its cap of ${cap:g} in 24 hours; --keep-warm-cap sets it")
        return not refusal

    def refreshed(self, turn: Turn, row: Row, answer: Answer, sent: float) -> bool:
        """Writes a refresh into the ledger. False: it failed, or found the cache gone, so send no more."""
        usage, expected = answer.usage, warming.expected(turn.usage or Usage())
        worked = answer.status < 300 and usage is not None
        if worked:
            turn.paused, turn.used = turn.paused or turn.used, sent
        call = Row(
            id=uuid4().hex,
            time=sent,
            conversation=row.conversation,
            project=row.project,
            user=row.user,
            rates=answer.rates,
            wire=row.wire,
            model=row.model,
            purpose="keep-warm",
            status=answer.status,
            finished=answer.finished,
            usage=usage,
            baseline=Usage() if usage else None,  # Without infold there would have been no such call.
        )
        self._store.record([turn] if worked else [], [call])
        if usage is None or usage.read >= 0.9 * expected.read:
            return worked
        excess = warming.price(usage, turn.model) - warming.price(expected, turn.model)
        Note(self._store, _WARMING, Warming, self._faults).change(lambda shared: shared.spend(excess, sent), sent)
        return False
