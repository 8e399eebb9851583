"""One engine for each tenant, over one database. Engines share no pins, originals, turns, hints or ledger."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from aiohttp import web

from infold.engine import Engine
from infold.engine.events import Observer
from infold.engine.folding import Route
from infold.serve import guard
from infold.serve.advice import UnfoldAdvice
from infold.serve.logs import RequestLog
from infold.serve.metrics import Meter
from infold.settings import Settings
from infold.store import open_store


class Tenants:
    """Use on the event loop only. Names come from the settings, so their number is bounded."""

    def __init__(self, settings: Settings, observers: Iterable[Observer], route: Route) -> None:
        self._settings = settings
        self._observers = list(observers)
        self._route = route
        if settings.record_dir:
            from infold.measure.recorder import Recorder

            self._observers.append(Recorder(settings.record_dir))
        self.store = open_store(settings)
        self.engines: dict[str, Engine] = {}
        self.meters: dict[str, Meter] = {}

    def engine(self, tenant: str) -> Engine:
        if tenant not in self.engines:
            self.meters[tenant] = Meter(tenant)
            settings = replace(self._settings, tenant=tenant)
            store = replace(self.store, tenant=tenant)
            self.engines[tenant] = Engine(settings, store, self._observers_for(tenant), route=self._route)
        return self.engines[tenant]

    def default_engine(self) -> Engine:
        return self.engine(self.store.tenant)

    def engine_for(self, request: web.Request) -> Engine:
        """The engine of the tenant whose token the guard saw."""
        tenant = guard.tenant_of(request)
        return self.default_engine() if tenant is None else self.engine(tenant)

    def faults(self) -> Counter[str]:
        total = Counter(dict(self.store.database.health.incidents))  # Copies, since other threads add to them.
        for engine in self.engines.values():
            total.update(dict(engine.faults.counts))
        return total

    def unreadable(self) -> Counter[str]:
        total: Counter[str] = Counter()
        for engine in self.engines.values():
            total.update(dict(engine.faults.unreadable))
        return total

    def pending(self) -> int:
        """How many writes an outage of the store has put off."""
        return sum(len(engine.store.arrears) for engine in self.engines.values())

    def _observers_for(self, tenant: str) -> list[Observer]:
        observers = [*self._observers, self.meters[tenant]]
        if self._settings.mode != "lossless":
            observers.append(UnfoldAdvice(lambda: self.engines[tenant].folding))
        if self._settings.log_format == "json":
            observers.append(RequestLog(tenant))
        return observers
