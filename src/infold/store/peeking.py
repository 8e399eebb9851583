"""A look at the local store that never creates it, upgrades it or sets it aside."""

import sqlite3
from contextlib import closing

from infold.settings import Settings


def ledger_times(settings: Settings) -> list[float]:
    """The time of each row of the ledger, oldest first. Empty if there is no local store that can be read."""
    file = (settings.home / "store.db").absolute()
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as connection:
            found = connection.execute("SELECT used FROM ledger WHERE tenant = ? ORDER BY used", (settings.tenant,))
            return [used for (used,) in found]
    except sqlite3.Error:
        return []
