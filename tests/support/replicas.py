"""`infold proxy` as a real process, which a test can kill, starve or lock out."""

import asyncio
import json
import os
import re
import sys
import tempfile
from contextlib import asynccontextmanager, suppress
from functools import lru_cache

import aiohttp
import psutil

from support import samples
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


class Replica:
    def __init__(self, provider, client, log, settings, as_user):
        self.provider, self.client, self._log = provider, client, log
        named = {"port": 0, "upstream": provider.url} | settings
        self._env = os.environ | {
            f"INFOLD_{name.upper()}": str(value) for name, value in named.items() if value is not None
        }
        self._command = [*_AS_USER * as_user, sys.executable, "-m", "infold", "proxy"]
        self.process = self.url = None

    async def spawn(self):
        self.process = await asyncio.create_subprocess_exec(
            *self._command, stdout=asyncio.subprocess.PIPE, stderr=self._log, env=self._env
        )

    async def start(self):
        await self.spawn()
        self.greeting = (await self.process.stdout.readline()).decode()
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
async def replica(provider, as_user=False, **settings):
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "ab") as log:  # noqa: PTH123
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as client:
            one = Replica(provider, client, log, settings, as_user)
            try:
                await one.start()
                yield one
            finally:
                await one.kill()
