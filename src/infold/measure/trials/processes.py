"""Runs a command with no terminal, and leaves none of its processes behind."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from infold.errors import InfoldError
from infold.phrasing import plain

_GRACE = 5  # Seconds for a process to end its own children, once it has been asked to stop.
_TAIL_BYTES = 600


async def run(command: str | Sequence[str], cwd: Path, env: Mapping[str, str], log: Path, given: str = "") -> int:
    """The exit code. `given` is its standard input, and both of its outputs are added to `log`."""
    async with started(command, cwd, env, log, given) as process:
        return await process.wait()


@asynccontextmanager
async def started(
    command: str | Sequence[str], cwd: Path, env: Mapping[str, str], log: Path, given: str = ""
) -> AsyncIterator[asyncio.subprocess.Process]:
    """A string is a line for the shell."""
    # Files, not pipes: a server that the command leaves running would hold a pipe open for ever.
    with TemporaryFile() as stdin, log.open("ab") as output:
        stdin.write(given.encode())
        stdin.seek(0)
        options: dict[str, Any] = {"stdin": stdin, "stdout": output, "stderr": output, "start_new_session": True}
        options |= {"cwd": cwd, "env": {**env, "PWD": str(cwd)}}  # Some agents trust PWD over the real folder.
        try:
            if isinstance(command, str):
                process = await asyncio.create_subprocess_shell(command, **options)
            else:
                process = await asyncio.create_subprocess_exec(*command, **options)
        except OSError as error:
            raise InfoldError(f"cannot run {error.filename or command[0]}: {error.strerror}") from None
    try:
        yield process
    finally:
        await _end(process)


def last_words(log: Path) -> str:
    """The end of a command's output, on one line."""
    with suppress(OSError):
        tail = log.read_bytes()[-_TAIL_BYTES:].decode(errors="replace")
        return plain(" ".join(tail.split())) or "it printed nothing"
    return "it printed nothing"


async def _end(process: asyncio.subprocess.Process) -> None:
    try:
        if process.returncode is None:
            _stop_group(process, force=False)
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), _GRACE)
    finally:
        _stop_group(process, force=True)
    await process.wait()


def _stop_group(process: asyncio.subprocess.Process, force: bool) -> None:
    if sys.platform != "win32":
        with suppress(OSError):  # All of them have ended.
            os.killpg(process.pid, signal.SIGKILL if force else signal.SIGTERM)
    elif process.returncode is None:
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True)
