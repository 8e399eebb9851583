"""The real engine for past conversations: on a scratch store, and on the clock of the one that it is playing."""

from infold.engine import Engine
from infold.settings import Settings
from infold.store import open_store

_BETWEEN_CONVERSATIONS = 25 * 3600  # Seconds. No cache lasts so long, so each conversation starts cold.


class ScratchEngine:
    def __init__(self, settings: Settings) -> None:
        """The store is that of `settings`, so its home must be a scratch folder."""
        self.now = 0.0
        self.engine = Engine(settings, open_store(settings), clock=lambda: self.now)
        self.engine.observers.clear()  # A plug-in must not take a replay for traffic.
        self.engine.faults.advises = False

    def next_start(self) -> float:
        """When the next conversation begins."""
        return self.now + _BETWEEN_CONVERSATIONS

    def close(self) -> None:
        self.engine.store.close()
