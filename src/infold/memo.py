"""Caches for the request path. Each belongs to one object, and losing an entry costs only time."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Memo(Generic[K, V]):
    """Keeps what was used lately, in two generations of about `budget` bytes each.

    A request looks up hundreds of entries, so a hit is one dict access and takes no lock. Threads that race can
    only lose an entry.
    """

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._limit = budget
        self._size = 0
        self._young: dict[K, tuple[V, int]] = {}
        self._old: dict[K, tuple[V, int]] = {}

    def expect(self, size: int) -> None:
        """Makes room for a request that will use this many bytes of entries.

        A conversation larger than the budget would otherwise push out its own entries on every call.
        """
        self._limit = max(self._limit, 2 * size)

    def get(self, key: K) -> V | None:
        entry = self._young.get(key) or self._revived(key)
        return entry[0] if entry else None

    def known(self, keys: Iterable[K]) -> dict[K, V]:
        young = self._young.get
        return {key: entry[0] for key in keys if (entry := young(key) or self._revived(key))}

    def put(self, key: K, value: V, size: int) -> V:
        if replaced := self._young.get(key):
            self._size -= replaced[1]
        if self._size > self._limit:
            self._old, self._young = self._young, {}
            self._size, self._limit = 0, self._budget
        self._young[key] = value, size
        self._size += size
        return value

    def drop(self, key: K) -> None:
        self._young.pop(key, None)
        self._old.pop(key, None)

    def _revived(self, key: K) -> tuple[V, int] | None:
        if entry := self._old.get(key):
            self.put(key, *entry)
        return entry


class lazy(Generic[V]):
    """`functools.cached_property` without the lock that Python 3.11 shares among all instances.

    Under that lock, one thread working on a huge result would hold up every other request.
    """

    def __init__(self, compute: Callable[[Any], V]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> V:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value
