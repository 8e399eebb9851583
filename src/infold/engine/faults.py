"""Promise: fail open, and say so. This is the one boundary at which a fault is caught, logged and counted."""

import logging
import traceback
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from infold.errors import InfoldError, StoreError

_CAUSES = 3  # So many different ones are told for each place, as they first occur.
_REMINDER = 8  # A single fold or request can meet one fault several times, which is no news.

log = logging.getLogger("infold")


class Unavailable(StoreError):
    """The one fault that fails a request: sending it without its pins would break its signed thinking."""


class Faults:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.unreadable: Counter[str] = Counter()  # Requests in a shape that infold cannot read, by API.
        self._causes: defaultdict[str, set[str]] = defaultdict(set)
        self._said: set[str] = set()
        self.advises = True  # Whether advice about conversations is logged. A replay has no use for it.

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
        count, cause, told = self.counts[where], describe(error), self._causes[where]
        outcome = "nothing new is folded until it works" if where == "store" else "infold goes on without it"
        if cause not in told and len(told) < _CAUSES:
            told.add(cause)
            log.warning("fault in the %s, so %s: %s", where, outcome, cause)
        elif count >= _REMINDER and count.bit_count() == 1:  # Ever more rarely, or a lasting fault could fill a disk.
            log.warning("fault %d in the %s, so %s: %s", count, where, outcome, cause)

    def cannot_read(self, api: str, shape: str) -> None:
        """No fault of infold's, but the user should know why nothing is saved. `shape` is in fixed words."""
        self.unreadable[api] += 1
        self.warn_once(f"infold cannot read a request to the {api} API, and folds nothing in it: it has {shape}")

    def warn_once(self, message: str) -> None:
        if self.advises and message not in self._said:
            self._said.add(message)
            log.warning("%s", message)


def describe(error: Exception) -> str:
    """Another's exception may quote a tool result, so only its type and place are logged."""
    if isinstance(error, InfoldError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno} in {frame.name}"
