"""Keeps the store within its age limits and its cap, without taking what a running conversation refers to."""

import threading
from dataclasses import dataclass

from infold.engine import commit
from infold.engine.plan import Plan
from infold.store import Store, retention

_EXPIRY_INTERVAL = 3600  # Seconds.
_RUNNING_FOR = 900  # Seconds after its last request for which a conversation's model may still unfold.
_MOST_RUNNING = 16
_TIDY_AFTER = 16  # Requests within a second that store nothing but their row.


@dataclass(frozen=True, slots=True)
class _InUse:
    time: float
    originals: set[str]
    decisions: list[str]


class Housekeeping:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._running: dict[str, _InUse] = {}  # By conversation, the latest last.
        self._lock = threading.Lock()
        self._expired = self._tidied = 0.0
        self._untidy = 0
        self.has_room = True

    def note(self, plan: Plan) -> None:
        """Call when a request's decisions have been stored."""
        in_use = _InUse(plan.turn.time, commit.originals_in_use(plan), list(plan.used))
        with self._lock:
            self._running.pop(plan.turn.conversation, None)
            self._running[plan.turn.conversation] = in_use
            if len(self._running) > _MOST_RUNNING:
                del self._running[next(iter(self._running))]
            self._untidy += _TIDY_AFTER + 1 if plan.decided else 1

    def is_due(self, now: float) -> bool:
        return self._untidy > _TIDY_AFTER or abs(now - self._tidied) > 1

    def tidy(self, now: float) -> None:
        self._untidy, self._tidied = 0, now
        self._store.catch_up()
        if abs(now - self._expired) > _EXPIRY_INTERVAL:
            self._expired = now
            retention.expire(self._store, now)
        self.has_room = retention.keep_under_cap(self._store, now, lambda: self._in_use(now))

    def _in_use(self, now: float) -> retention.InUse:
        with self._lock:
            running = [each for each in self._running.values() if now - each.time < _RUNNING_FOR]
        return retention.InUse(
            originals={id for each in running for id in each.originals},
            pins={key for each in running for key in each.decisions},
        )
