"""Starts another tool's proxy for one run, in front of the tap."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from infold.agents.launch import PATIENCE
from infold.errors import InfoldError
from infold.measure.trials import processes


@asynccontextmanager
async def running(command: Sequence[str], upstream: str, log: Path) -> AsyncIterator[str]:
    """Gives its URL. It runs in this process's folder, since the user typed its command there."""
    port = _free_port()
    words = [word.replace("{port}", str(port)).replace("{upstream}", upstream) for word in command]
    async with processes.started(words, Path.cwd(), os.environ, log) as process:
        deadline = asyncio.get_running_loop().time() + PATIENCE
        while not await _is_listening(port):
            if process.returncode is not None or asyncio.get_running_loop().time() > deadline:
                raise InfoldError(f"the proxy {command[0]} did not start to listen: {processes.last_words(log)}")
            await asyncio.sleep(0.05)
        yield f"http://127.0.0.1:{port}"


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


async def _is_listening(port: int) -> bool:
    try:
        _, writer = await asyncio.open_connection("127.0.0.1", port)
    except OSError:
        return False
    writer.close()
    return True
