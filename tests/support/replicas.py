"""`infold proxy` as a real process, which a test can kill, starve or lock out."""

import asyncio
import json
import os
import re
import sys
import tempfile
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from pathlib import Path

import aiohttp
import psutil

from support import commands, samples
from support.dialects import MESSAGES, Step, results_in

# Root reads and writes whatever a file's mode says, unless it gives that up.
_AS_USER = ["setpriv", "--bounding-set=-dac_override"] if os.name == "posix" and os.geteuid() == 0 else []


@lru_cache(maxsize=64)
def listing(seed):
    """A result whose view omits."""
    return Step(samples.rows(800, seed), arguments={"command": f"./list.sh {seed}"})


async def until(condition, seconds=60):
    async with asyncio.timeout(seconds):
        while not (await met if asyncio.iscoroutine(met := condition()) else met):
            await asyncio.sleep(0.03)


class _Forked:
    """A process from `support.commands`, which is awaited as one of asyncio's is."""

    def __init__(self, process):
        self._process = process
        self.pid, self.kill, self.terminate = process.pid, process.kill, process.terminate

    async def first_line(self):
        return await asyncio.to_thread(self._process.stdout.readline)

    async def wait(self):
        code = await asyncio.to_thread(self._process.wait)
        self._process.__exit__(None, None, None)
        return code


class Replica:
    def __init__(self, provider, client, log, settings, as_user, forked):
        self.provider, self.client, self._log = provider, client, log
        named = {"port": 0, "upstream": provider.url} | settings
        self._env = os.environ | {
            f"INFOLD_{name.upper()}": str(value) for name, value in named.items() if value is not None
        }
        self._launcher = _AS_USER if as_user else []
        self._forked = forked
        self.process = self.url = None

    async def spawn(self):
        """Returns a function that waits for the first line of output."""
        if self._forked:
            with Path(os.devnull).open() as nothing:
                process = commands.start(["proxy"], self._env, nothing, self._log, launcher=self._launcher)
            self.process = _Forked(process)
            return self.process.first_line
        command = [*self._launcher, sys.executable, "-m", "infold", "proxy"]
        self.process = await asyncio.create_subprocess_exec(
            *command, stdout=asyncio.subprocess.PIPE, stderr=self._log, env=self._env
        )
        return self.process.stdout.readline

    async def start(self):
        first_line = await self.spawn()
        self.greeting = (await first_line()).decode()
        assert self.greeting, self.log
        self.url = re.search(r"http://\S+", self.greeting)[0]

    async def kill(self):
        if self.process:
            with suppress(ProcessLookupError):
                self.process.kill()
            await self.process.wait()

    @property
    def log(self):
        with open(self._log.name, encoding="utf-8") as file:  # noqa: PTH123
            return file.read()

    @property
    def os(self):
        return psutil.Process(self.process.pid)

    def post(self, body, **more):
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        return self.client.post(self.url + MESSAGES.path, data=data, **more)

    async def views(self, *results, **more):
        """What the provider was sent for each result."""
        async with self.post(MESSAGES.request(*results, **more)) as response:
            assert response.status == 200, await response.text()
            await response.read()
        return results_in(MESSAGES, self.provider.received[-1].body)

    async def get(self, path, **more):
        async with self.client.get(self.url + path, **more) as response:
            return response.status, await response.text()

    async def health(self):
        return json.loads((await self.get("/healthz"))[1])

    async def recovered(self):
        async def caught_up():
            health = await self.health()
            return health["status"] == "ok" and not health["pending"]

        await until(caught_up)


@asynccontextmanager
async def replica(provider, as_user=False, forked=False, **settings):
    """A forked one starts a second sooner. `support.commands` says which tests cannot use it."""
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "ab") as log:  # noqa: PTH123
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as client:
            one = Replica(provider, client, log, settings, as_user, forked)
            try:
                await one.start()
                yield one
            finally:
                await one.kill()
