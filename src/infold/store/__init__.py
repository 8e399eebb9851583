"""Originals, pins and the ledger, behind one small interface."""

from infold.errors import SettingError
from infold.settings import Settings
from infold.store.database import Database
from infold.store.sqlite import SQLite
from infold.store.store import Store

__all__ = ["Store", "open_store"]


def open_store(settings: Settings) -> Store:
    """Connects on first use, so a fault in the store cannot keep a proxy from starting."""
    cap = int(settings.store_mb * 1e6)
    database = _postgres(settings.store) if settings.store else SQLite(settings.home / "store.db", cap)
    return Store(database, cap, settings.tenant)


def _postgres(url: str) -> Database:
    try:
        from infold.store.postgres import Postgres
    except ImportError:
        raise SettingError("a PostgreSQL store needs an extra; in infold's clone: pip install '.[postgres]'") from None
    return Postgres(url)
