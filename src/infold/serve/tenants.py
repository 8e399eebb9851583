"""One engine for each tenant, over one database. Engines share no pins, originals, turns, hints or ledger."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from infold.engine import Engine
from infold.engine.events import Observer
from infold.serve.advice import UnfoldAdvice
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

    def engine(self, tenant: str) -> Engine:
        if tenant not in self.engines:
            engine = Engine(replace(self._settings, tenant=tenant), replace(self.store, tenant=tenant), self._observers)
            if self._settings.mode != "lossless":
                engine.observers.append(UnfoldAdvice(engine.folding))
            self.engines[tenant] = engine
        return self.engines[tenant]

    def faults(self) -> Counter[str]:
        return sum((engine.faults.counts.copy() for engine in self.engines.values()), Counter())
