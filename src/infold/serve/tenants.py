"""One engine for each tenant, over one database. Engines share no pins, originals, turns, hints or ledger."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from infold.engine import Engine
from infold.engine.events import Observer
from infold.serve import apart
from infold.serve.advice import UnfoldAdvice
from infold.serve.logs import RequestLog
from infold.serve.metrics import Meter
from infold.settings import Settings
from infold.store import open_store


class Tenants:
    """Use on the event loop only. Names come from the settings, so their number is bounded."""

    def __init__(self, settings: Settings, observers: Iterable[Observer]) -> None:
        self._settings, self._observers = settings, list(observers)
        if settings.record_dir:
            from infold.measure.recorder import Recorder

            self._observers.append(Recorder(settings.record_dir))
        self.store = open_store(settings)
        self.engines: dict[str, Engine] = {}
        self.meters: dict[str, Meter] = {}

    def engine(self, tenant: str) -> Engine:
        if tenant not in self.engines:
            settings, store = replace(self._settings, tenant=tenant), replace(self.store, tenant=tenant)
            engine = Engine(settings, store, self._observers, route=apart.fold)
            if self._settings.mode != "lossless":
                engine.observers.append(UnfoldAdvice(engine.folding))
            if self._settings.log_format == "json":
                engine.observers.append(RequestLog(tenant))
            self.engines[tenant], self.meters[tenant] = engine, Meter(tenant)
            engine.observers.append(self.meters[tenant])
        return self.engines[tenant]

    def faults(self) -> Counter[str]:
        counts = [self.store.database.health.incidents, *(engine.faults.counts for engine in self.engines.values())]
        return sum((Counter(dict(each)) for each in counts), Counter())  # Copies, since other threads add to them.

    def pending(self) -> int:
        return sum(len(engine.store.arrears) for engine in self.engines.values())
