"""What the proxy says of itself, at /healthz, /readyz and /metrics, and the upkeep that no request prompts."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from aiohttp import web

from infold import __version__
from infold.errors import StoreError
from infold.policy import prices
from infold.runtime.bookkeeper import Bookkeeper
from infold.serve import guard, metrics
from infold.serve.tenants import Tenants
from infold.settings import Settings
from infold.store.database import Unusable

_TICK = 1.0  # Seconds between looks at a store that has failed, and the least between two checks.
_ANSWER_WITHIN = 0.5


class Status:
    def __init__(self, settings: Settings, tenants: Tenants, books: Bookkeeper) -> None:
        self._settings, self._tenants, self._books = settings, tenants, books
        self._health = tenants.store.database.health
        self._check: asyncio.Future[None] | None = None
        self._checked = float("-inf")
        self.refusals: Counter[int] = Counter()
        self.draining = False
        self._serving = 0

    @property
    def is_busy(self) -> bool:
        """Whether a drain has anything to wait for."""
        return self._serving > 0 or self._books.unanswered > 0

    @contextmanager
    def serving(self) -> Iterator[None]:
        self._serving += 1
        try:
            yield
        finally:
            self._serving -= 1

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/healthz", self._alive), web.get("/readyz", self._ready), web.get("/metrics", self._metrics)]

    async def open(self) -> None:
        """Only a store of a newer version stops the start: any other fault may pass, and requests can do without."""
        try:
            await asyncio.to_thread(self._tenants.store.generation)
        except Unusable:
            raise
        except StoreError as error:
            self._tenants.engine(self._settings.tenant).faults.report("store", error)

    async def upkeep(self) -> None:
        """Writes what an outage put off as soon as the store is back, even if no request follows."""
        while True:
            await asyncio.sleep(_TICK)
            if self._health.state != "ok":
                await self._look()
            elif self._tenants.pending():
                self.catch_up()
                await self._books.settled()

    def catch_up(self) -> None:
        for engine in self._tenants.engines.values():
            self._books.later(engine, engine.store.catch_up)

    async def _look(self) -> None:
        """One check at a time, however many ask, and no probe waits long for it."""

        def check() -> None:
            with suppress(StoreError):  # The database has noted it.
                self._tenants.store.check()

        is_checking = self._check is not None and not self._check.done()
        if not is_checking and time.monotonic() - self._checked >= _TICK:
            self._check = asyncio.ensure_future(asyncio.to_thread(check))
            self._checked = time.monotonic()
        if self._check:
            await asyncio.wait([self._check], timeout=_ANSWER_WITHIN)

    def _report(self, request: web.Request, status: int) -> web.Response:
        word = "ok" if self._health.state == "ok" else "degraded"
        if self.draining:
            word = "draining"
        report: dict[str, object] = {"status": word, "store": self._health.state}
        if not self._settings.tokens or guard.tenant_of(request) is not None:
            report |= {"version": __version__, "faults": self._tenants.faults(), "pending": self._tenants.pending()}
            if self._health.cause:
                report["cause"] = self._health.cause
        return web.json_response(report, status=status)

    async def _alive(self, request: web.Request) -> web.Response:
        return self._report(request, 200)

    async def _ready(self, request: web.Request) -> web.Response:
        """An outage of the shared store leaves a replica ready, or it would take them all out of service at once."""
        await self._look()
        health = self._health
        never_reached = self._tenants.store.database.shared and not health.reached
        unready = self.draining or never_reached or ("strict" in request.query and health.state != "ok")
        return self._report(request, 503 if unready else 200)

    async def _metrics(self, request: web.Request) -> web.Response:
        await self._look()
        tenant, state = guard.tenant_of(request), self._health.state
        meters = [meter for name, meter in self._tenants.meters.items() if tenant in (None, guard.MONITOR, name)]
        shared: dict[str, metrics.Series] = {
            "faults": {(where,): count for where, count in ({"store": 0} | self._tenants.faults()).items()},
            "refusals": {(str(status),): count for status, count in self.refusals.items()},
            "unreadable": {(api,): count for api, count in self._tenants.unreadable().items()},
            "in_flight": {(): self._books.unanswered},
            "store_readable": {(): state != "down"},
            "store_writable": {(): state == "ok"},
            "store_pending_writes": {(): self._tenants.pending()},
        }
        body = await asyncio.to_thread(metrics.exposition, meters, shared, prices.chosen(self._settings.prices))
        return web.Response(body=body, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})
