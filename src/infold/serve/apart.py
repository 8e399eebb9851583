"""Folds one very large result in a process of its own.

A pattern that scans megabytes holds Python's lock for a second or more, and every stream in the process would stand
still. The memory that such a fold needs also goes back to the system, and running out of it costs only that view.
"""

import io
import pickle
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from infold.engine import extensions
from infold.engine.faults import Faults, describe
from infold.errors import InfoldError
from infold.folders import router
from infold.folders.protocol import Context, Folded, Folder, Hint, Shown
from infold.wire.model import Call

LARGE = 1_500_000  # Characters. Below this, starting a process takes longer than the fold.

_COMMAND = ("-P", "-c", f"import {__name__} as apart; apart.main()")  # -P: never import from the agent's project.


class Abandoned(BaseException):
    """The proxy is ending. This is no fault of a folder's, so nothing may catch it and pin the result unfolded."""


class Apart:
    def __init__(self) -> None:
        self._one_at_a_time = threading.Lock()  # Each process may take a gigabyte.
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False

    def fold(
        self, original: str, context: Context, shown: Sequence[Shown], folders: Sequence[Folder], faults: Faults
    ) -> Folded:
        """The proxy's route for every result. The other process loads the installed folders by itself."""
        if not LARGE < len(original) <= router.MAX_SIZE:
            return router.fold(original, context, shown, folders)

        self._stop_if_closed()
        folded: Folded | None
        folded, met = pickle.loads(self._run(_job(original, context, shown, folders)))
        for where, cause in met:
            faults.report(where, InfoldError(cause))
        return folded or Folded(original, reason="a folder failed")

    def close(self) -> None:
        """Ends the fold that is under way and those that wait, since their clients have gone."""
        self._closed = True
        if process := self._process:
            process.kill()

    def _run(self, job: bytes) -> bytes:
        with self._one_at_a_time:
            self._stop_if_closed()
            process = self._process = subprocess.Popen(
                [sys.executable, *_COMMAND],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # So that Ctrl-C in the agent's terminal does not reach it.
            )
            if self._closed:  # `close` came while the process was starting.
                process.kill()
            answer, _ = process.communicate(job)
        self._stop_if_closed()
        if process.returncode:
            raise InfoldError(f"the process that folds a very large result ended with code {process.returncode}")
        return answer

    def _stop_if_closed(self) -> None:
        if self._closed:
            raise Abandoned


def _job(original: str, context: Context, shown: Sequence[Shown], folders: Sequence[Folder]) -> bytes:
    hints = defaultdict(Hint, {folder.name: context.hint_for(folder.name) for folder in folders})
    job = io.BytesIO()
    pickler = pickle.Pickler(job)
    pickler.dispatch_table = dict.fromkeys((Call, Shown), _fields_only)
    pickler.dump((original, replace(context, hint_for=hints.__getitem__), shown))
    return job.getvalue()


def main() -> None:
    answer, sys.stdout = sys.stdout.buffer, sys.stderr  # A plug-in may print.
    original, context, shown = pickle.load(sys.stdin.buffer)
    faults, folded = _Met(), None
    with faults.contained("folders"):
        folded = router.fold(original, context, shown, extensions.folders(faults))
    pickle.dump((folded, faults.met), answer)
    answer.flush()


class _Met(Faults):
    """Keeps faults for the proxy to count and log."""

    def __init__(self) -> None:
        super().__init__()
        self.met: list[tuple[str, str]] = []

    def report(self, where: str, error: Exception) -> None:
        self.met.append((where, describe(error)))


def _fields_only(value: Any) -> tuple[type, tuple[Any, ...]]:
    """An index that is cached on an object holds hashes of strings, and those differ between processes."""
    return type(value), tuple(getattr(value, field.name) for field in fields(value))
