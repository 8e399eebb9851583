"""A note of the store, held in memory so that no request waits to read it."""

from collections.abc import Callable
from typing import Generic, TypeVar

from infold.engine.faults import Faults
from infold.store import Store

T = TypeVar("T")

_FRESH = 60  # Seconds for which another process's change may go unseen.


class Note(Generic[T]):
    """`kind()` is the empty note. A fault in the store leaves the value as it was."""

    def __init__(self, store: Store, name: str, kind: type[T], faults: Faults) -> None:
        self._store, self._name, self._kind, self._faults = store, name, kind, faults
        self._value: T | None = None
        self._read = 0.0

    @property
    def value(self) -> T:
        return self._load() if self._value is None else self._value

    def refresh(self, now: float) -> None:
        """Call where no request is waiting."""
        if abs(now - self._read) > _FRESH:
            self._read = now
            self._load()

    def change(self, edit: Callable[[T], object], now: float) -> None:
        """`edit` changes in place a copy that no other thread has."""

        def edited(value: T) -> T:
            edit(value)
            return value

        self.replace(edited, now)

    def replace(self, successor: Callable[[T], T], now: float) -> None:
        def next_value(stored: T | None) -> T:
            return successor(self._kind() if stored is None else stored)

        with self._faults.contained("store"):
            self._value, self._read = self._store.amend(self._name, self._kind, next_value, now), now

    def _load(self) -> T:
        value = self._kind() if self._value is None else self._value
        with self._faults.contained("store"):
            value = self._store.note(self._name, self._kind) or self._kind()
        self._value = value
        return value
