"""A cache with a cap in bytes, for the request path."""

from collections.abc import Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Memo(Generic[K, V]):
    """Keeps what was used lately, in two generations of `budget` bytes each.

    A request looks up hundreds of entries, so a hit is one dict access and takes no lock. Threads that race can
    only lose an entry, which costs time and nothing else.
    """

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._size = 0
        self._young: dict[K, tuple[V, int]] = {}
        self._old: dict[K, tuple[V, int]] = {}

    def get(self, key: K) -> V | None:
        if entry := self._young.get(key):
            return entry[0]
        if entry := self._old.get(key):
            return self.put(key, *entry)
        return None

    def put(self, key: K, value: V, size: int) -> V:
        if self._size > self._budget:
            self._old, self._young, self._size = self._young, {}, 0
        self._young[key] = value, size
        self._size += size
        return value

    def drop(self, key: K) -> None:
        self._young.pop(key, None)
        self._old.pop(key, None)
