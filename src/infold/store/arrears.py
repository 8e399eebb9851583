"""Writes that a fault in the store has put off. They wait in memory, and each can safely be made twice."""

import threading
from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import Any

from infold.store.database import Database

Write = tuple[str, tuple[Any, ...]]  # A statement and its parameters.

_BUDGET = 16 << 20
_OVERHEAD = 500
_BATCH = 200


class Arrears:
    def __init__(self) -> None:
        self._writes: deque[Write] = deque()
        self._size = 0
        self._adding, self._paying = threading.Lock(), threading.Lock()

    def __len__(self) -> int:
        return len(self._writes)

    def add(self, writes: Iterable[Write], database: Database) -> None:
        with self._adding:
            for write in writes:
                if self._size + _size(write) > _BUDGET:
                    database.health.note("lost write", "the store has been down too long to keep more for it in memory")
                else:
                    self._writes.append(write)
                    self._size += _size(write)

    def pay(self, database: Database) -> None:
        with self._paying:
            while self._writes:
                with self._adding:
                    batch = list(islice(self._writes, _BATCH))
                with database.transaction(write=True) as run:
                    for write in sorted(batch, key=lambda write: (write[0], write[1][:2])):
                        run(*write)
                with self._adding:
                    self._size -= sum(_size(self._writes.popleft()) for _ in batch)


def _size(write: Write) -> int:
    return _OVERHEAD + sum(len(value) for value in write[1] if isinstance(value, bytes))
