"""Promise: fail open, and say so. This is the one boundary at which a fault is caught, logged and counted."""

import logging
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from infold.errors import InfoldError, StoreError

log = logging.getLogger("infold")


class Unavailable(StoreError):
    """The one fault that fails a request: sending it without its pins would break its signed thinking."""


class Faults:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._said: set[str] = set()

    @contextmanager
    def contained(self, where: str) -> Iterator[None]:
        """`where` is one of a few fixed words, since it becomes a metric's label."""
        try:
            yield
        except Unavailable:
            raise
        except Exception as error:  # noqa: BLE001
            self.report(where, error)

    def report(self, where: str, error: Exception) -> None:
        self.counts[where] += 1
        count = self.counts[where]
        if count <= 3 or count.bit_count() == 1:  # Ever more rarely, so that a lasting fault cannot fill a disk.
            log.warning("fault %d in the %s; requests are still served: %s", count, where, _describe(error))

    def warn_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning("%s", message)


def _describe(error: Exception) -> str:
    """Another's exception may quote a tool result, so only its type and place are logged."""
    if isinstance(error, InfoldError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno} in {frame.name}"
