"""Engines that share one store, as the replicas of a team do. Each has a connection of its own, which can fail."""

from contextlib import contextmanager
from dataclasses import replace

from infold.engine import Engine
from infold.errors import StoreError
from infold.store import open_store

OUTAGES = ("down", "writes fail", "reads fail", "commits go unconfirmed")


class Connection:
    """A real database that presents itself as a server's, and fails as one can."""

    shared = True

    def __init__(self, database):
        self._database = database
        self.outage = ""
        self.grace = 0  # Transactions that still work, so that an outage can begin within a request.

    def __getattr__(self, name):
        return getattr(self._database, name)

    def recover(self):
        self.outage = ""
        self.health.worked(wrote=True)  # A server's connection finds that out in the background.

    @contextmanager
    def transaction(self, write=False, slow=False):
        self.grace -= 1
        outage = self.outage if self.grace < 0 else ""
        if outage in ("down", "writes fail" if write else "reads fail"):
            self._fail(outage)
        with self._database.transaction(write, slow) as run:
            yield run
        if write and outage == "commits go unconfirmed":
            self._fail(outage)

    def _fail(self, outage):
        self.health.failed(outage, readable=outage not in ("down", "reads fail"))
        raise StoreError(outage)


class Replica:
    def __init__(self, name, settings, clock):
        self.name, self._settings, self._clock = name, settings, clock
        self._start()

    def _start(self):
        store = open_store(self._settings)
        self.connection = Connection(store.database)
        self.engine = Engine(self._settings, replace(store, database=self.connection), clock=self._clock)

    def restart(self):
        """As after a crash: what was only in memory is lost, and an outage goes on."""
        outage = self.connection.outage
        self.close()
        self._start()
        self.connection.outage = outage

    def close(self):
        self.connection.close()
