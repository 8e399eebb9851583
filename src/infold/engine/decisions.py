"""Promise: a decision is stored before it is first acted on, and the first writer wins.

Decisions never change, so they are kept in memory too, each with the time when the store last confirmed it. Whatever a
request uses that is not freshly confirmed is saved again, originals included. That one rule renews what is in use,
restores what a purge or an eviction took, and writes down afterwards what went out while the store was down.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from infold.memo import Memo
from infold.store import Store
from infold.store.records import Batch, Checkpoint, Decision, Detour, Pin, Seal, Trail
from infold.store.store import Taken

D = TypeVar("D", bound=Decision)

_FRESH = 3600  # Seconds.
_OVERHEAD = 600  # Bytes of memory that a decision takes beyond its text.
_ENTRY = 150


@dataclass(slots=True)
class _Kept:
    decision: Decision
    confirmed: float = 0
    generation: str = ""
    is_provisional: bool = False  # It went out while the store was down, so another writer may have been first.


class Decisions:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._memo: Memo[str, _Kept] = Memo(8 << 20)

    def lookup(self, may_read: bool, results: int, size: int) -> "Lookup":
        """For one request, of so many results and bytes."""
        self._memo.expect(size + results * _OVERHEAD)
        return Lookup(self, may_read)

    def remembered(self, key: str) -> Decision | None:
        entry = self._memo.get(key)
        return entry.decision if entry else None

    def unconfirmed(self, used: Mapping[str, Decision], generation: str, now: float) -> list[Decision]:
        kept = self._memo.known(used)
        return [
            decision
            for key, decision in used.items()
            if (entry := kept.get(key)) is None
            or entry.decision is not decision
            or entry.generation != generation
            or abs(now - entry.confirmed) > _FRESH
        ]

    def save(self, due: Sequence[Decision], originals: Mapping[str, str | None], generation: str, now: float) -> bool:
        """False: another writer was first, and nothing was saved."""
        try:
            self._store.save(originals, due, now)
        except Taken as taken:
            for winner in taken.winners:
                self._keep(_Kept(winner))
            return False
        for decision in due:
            self._keep(_Kept(decision, now, generation))
        return True

    def save_later(self, used: Iterable[Decision], now: float) -> None:
        """Keeps decisions in memory alone, until the store is back."""
        self._store.save_later(self.keep_provisionally(used), now)

    def keep_provisionally(self, decisions: Iterable[Decision]) -> list[Decision]:
        """Returns those that were not known."""
        unknown = [decision for decision in decisions if not self._memo.get(decision.key)]
        for decision in unknown:
            self._keep(_Kept(decision, is_provisional=True))
        return unknown

    def find(self, keys: Collection[str], may_read: bool) -> tuple[dict[str, _Kept], bool]:
        """Also says whether any came from the store."""
        kept = self._memo.known(keys)
        if not may_read:
            return kept, False
        unsure = [key for key in keys if key not in kept or kept[key].is_provisional]
        stored = {decision.key: self._keep(_Kept(decision)) for decision in self._store.pins(unsure)}
        return kept | stored, bool(stored)

    def _keep(self, entry: _Kept) -> _Kept:
        return self._memo.put(entry.decision.key, entry, _OVERHEAD + _size(entry.decision))


class Lookup:
    """Gathers the decisions of one request, and asks for each key only once."""

    def __init__(self, decisions: Decisions, may_read: bool) -> None:
        self._decisions, self._may_read = decisions, may_read
        self._asked: set[str] = set()
        self.found: dict[str, Decision] = {}
        self.provisional: set[str] = set()
        self.is_cold = False  # Some decision was not in memory, so others may not be either.

    def fetch(self, keys: Iterable[str], memory_only: bool = False) -> None:
        """Asking for many keys at once spares round trips."""
        new_keys = [key for key in keys if key and key not in self._asked]
        if not new_keys:
            return
        self._asked.update(new_keys)
        kept, from_store = self._decisions.find(new_keys, self._may_read and not memory_only)
        self.is_cold |= from_store
        self.found.update({key: entry.decision for key, entry in kept.items()})
        self.provisional.update([key for key, entry in kept.items() if entry.is_provisional])

    def get(self, key: str, kind: type[D]) -> D | None:
        self.fetch([key])
        found = self.found.get(key)
        return found if isinstance(found, kind) else None

    def first(self, keys: Sequence[str], kind: type[D]) -> D | None:
        """The decision under the first of these keys that has one."""
        self.fetch(keys)
        return next(filter(None, (self.get(key, kind) for key in keys)), None)


def _size(decision: Decision) -> int:
    if isinstance(decision, Pin):
        return 2 * len(decision.view or b"")
    if isinstance(decision, Batch):
        return _ENTRY * len(decision.aged)
    if isinstance(decision, Seal):
        return _ENTRY * len(decision.exceptions)
    if isinstance(decision, Trail):
        return _ENTRY * len(decision.detours)
    if isinstance(decision, Checkpoint):
        return 2 * len(decision.record)
    if isinstance(decision, Detour):
        return sum(map(len, decision.entries))
    return 0
