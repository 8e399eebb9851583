"""Puts the stand-in for `systemctl` on a PATH."""

import os
import shlex
import shutil
import signal
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

ACTIVATOR = shutil.which("systemd-socket-activate")


@contextmanager
def standing_in(programs, temporary):
    """Yields a function that kills the service, and returns once its ports are held again."""
    if not ACTIVATOR:
        pytest.skip("needs systemd-socket-activate")
    command = shlex.join([sys.executable, "-S", str(Path(__file__).with_name("systemctl.py")), ACTIVATOR])
    (programs / "systemctl").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (programs / "systemctl").chmod(0o755)

    def kill_service():
        log = temporary / "service.log"
        listened = log.read_text().count("Listening on")
        os.kill(int((temporary / "service.pid").read_text()), signal.SIGKILL)
        while log.read_text().count("Listening on") == listened:
            time.sleep(0.05)

    try:
        yield kill_service
    finally:
        with suppress(FileNotFoundError, ProcessLookupError):
            os.killpg(int((temporary / "socket.pid").read_text()), signal.SIGKILL)
