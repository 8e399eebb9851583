"""Runs the agent as if the shell had: the same terminal, signals and exit status."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from infold.errors import InfoldError

_FROM_KEYBOARD = ("SIGINT", "SIGQUIT", "SIGTSTP", "SIGBREAK")
_FROM_ELSEWHERE = ("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")


async def run(command: Sequence[str], env: Mapping[str, str]) -> int:
    """The exit code, or minus the signal that ended it."""
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def relay(number: int, _: object) -> None:
        if child is None:
            early.append(number)
        # The terminal has already sent a keyboard signal to the agent, and a second Ctrl-C would end it.
        elif child.returncode is None and not (signal.Signals(number).name in _FROM_KEYBOARD and _in_foreground()):
            _send(child, number)

    numbers = [getattr(signal, name) for name in _FROM_KEYBOARD + _FROM_ELSEWHERE if hasattr(signal, name)]
    # A signal that is ignored, as under nohup, stays ignored in the agent.
    before = {number: signal.signal(number, relay) for number in numbers if signal.getsignal(number) != signal.SIG_IGN}
    try:
        try:
            # Descriptors from the shell, such as those of <(...), pass on. Python's own are not inheritable.
            child = subprocess.Popen(command, env=env, close_fds=False)
        except OSError as error:
            raise InfoldError(f"cannot run {command[0]}: {error.strerror}") from error
        for number in early:
            _send(child, number)
        return await asyncio.to_thread(_wait, child)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def exit_like(status: int) -> NoReturn:
    """End as the agent ended: shells and supervisors tell death by a signal from an exit code."""
    if status < 0 and sys.platform != "win32":
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(status if status >= 0 else 128 - status)


def _send(child: subprocess.Popen[bytes], number: int) -> None:
    """Not `send_signal`, which refuses SIGINT on Windows."""
    with suppress(OSError):  # It has ended already.
        os.kill(child.pid, number)


def _wait(child: subprocess.Popen[bytes]) -> int:
    while sys.platform != "win32" and child.returncode is None:
        _, status = os.waitpid(child.pid, os.WUNTRACED)
        if not os.WIFSTOPPED(status):
            child.returncode = os.waitstatus_to_exitcode(status)
        elif _has_terminal():
            # The shell watches only this process, so it takes the terminal back only if this one stops too.
            signal.raise_signal(signal.SIGSTOP)
            os.kill(child.pid, signal.SIGCONT)
    return child.wait()


def _foreground_group() -> int | None:
    if sys.platform != "win32":
        with suppress(OSError), Path("/dev/tty").open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno())
    return None


def _has_terminal() -> bool:
    return _foreground_group() is not None


def _in_foreground() -> bool:
    return sys.platform == "win32" or _foreground_group() == os.getpgrp()
