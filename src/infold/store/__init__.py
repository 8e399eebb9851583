"""Originals, pins and the ledger, behind one small interface."""

from infold.settings import Settings
from infold.store.sqlite import SQLite
from infold.store.store import Store

__all__ = ["Store", "open_store"]


def open_store(settings: Settings) -> Store:
    """Connects on first use, so a fault in the store cannot keep a proxy from starting."""
    return Store(SQLite(settings.home / "store.db"), int(settings.store_mb * 1e6), settings.tenant)
