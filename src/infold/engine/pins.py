"""Promise: a view is pinned before it is first sent, and the first writer wins.

Decisions never change, so they are kept in memory too, each with the time when the store last confirmed it. Whatever a
request uses that is not freshly confirmed is saved again, originals included. That one rule renews what is in use,
restores what a purge or an eviction took, and writes down afterwards what went out while the store was down.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from infold import markers
from infold.memo import Memo
from infold.store import Store
from infold.store.records import Batch, Decision, Pin
from infold.store.store import Taken

_FRESH = 3600
_OVERHEAD = 600


@dataclass(slots=True)
class _Held:
    decision: Decision
    saved: float = 0
    generation: str = ""


class Pins:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._memo: Memo[str, _Held] = Memo(8 << 20)

    def find(self, keys: Sequence[str], ask_store: bool) -> dict[str, Decision]:
        found = {key: held.decision for key, held in self._memo.known(keys).items()}
        if ask_store and len(found) < len(keys):
            missing = [key for key in keys if key not in found]
            found |= {decision.key: self._hold(decision) for decision in self._store.pins(missing)}
        return found

    def save(self, used: Mapping[str, tuple[Decision, str]], now: float) -> bool:
        """Takes each decision with its original, by key. False: another writer was first, so plan again."""
        generation, known = self._store.generation(), self._memo.known(used).get
        due = [
            (decision, original)
            for key, (decision, original) in used.items()
            if not (held := known(key))
            or held.decision is not decision
            or held.generation != generation
            or abs(now - held.saved) > _FRESH
        ]
        if not due:
            return True
        try:
            self._store.save(_originals(due), [decision for decision, _ in due], now)
        except Taken as taken:
            for winner in taken.winners:
                self._hold(winner)
            return False
        for decision, _ in due:
            self._hold(decision, now, generation)
        return True

    def hold(self, used: Mapping[str, tuple[Decision, str]], now: float) -> None:
        """Keeps decisions in memory alone, until the store is back."""
        self._store.save_later([self._hold(used[key][0]) for key in used if not self._memo.get(key)], now)

    def _hold(self, decision: Decision, saved: float = 0, generation: str = "") -> Decision:
        size = 150 * len(decision.aged) if isinstance(decision, Batch) else 2 * len(decision.view or b"")
        self._memo.put(decision.key, _Held(decision, saved, generation), size + _OVERHEAD)
        return decision


def _originals(due: Sequence[tuple[Decision, str]]) -> Mapping[str, str | None]:
    # A result may itself be a view, made by a hook or the library. Its marker is live too.
    carried = dict.fromkeys(id for _, original in due for id in markers.ids_in(original))
    return carried | {pin.original: text for pin, text in due if isinstance(pin, Pin) and pin.view is not None}
