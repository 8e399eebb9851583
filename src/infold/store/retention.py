"""How long each kind of row is kept, and what goes first when the store is over its cap."""

from infold.store.database import Run, renew_generation
from infold.store.store import Store

DAY = 86_400
DAYS_KEPT = {"originals": 30, "turns": 30, "pins": 90, "ledger": 400, "notes": 400}  # From last use.

# Under pressure, each table loses what has been unused for this long, in this order. A conversation brings its
# originals back by itself, but a lost pin costs it the cache, so pins go last.
_EVICTIONS = (
    ("turns", DAY),
    ("originals", DAY),
    ("ledger", 30 * DAY),
    ("pins", 30 * DAY),
    ("turns", 0),
    ("originals", 2 * 3600),
    ("ledger", 0),
    ("pins", DAY),
    ("originals", 0),
    ("pins", 0),
)
_HIGH, _LOW = 0.9, 0.75  # Shares of the cap: start evicting above one, and stop below the other.


def expire(store: Store, now: float) -> None:
    with store.database.transaction(write=True) as run:
        for table, days in DAYS_KEPT.items():
            _delete(run, table, now - days * DAY)


def keep_under_cap(store: Store, now: float) -> None:
    if store.database.size() <= _HIGH * store.cap:
        return
    for table, unused in _EVICTIONS:
        while store.database.size() > _LOW * store.cap:
            with store.database.transaction(write=True) as run:
                [(count,)] = run(f"SELECT count(*) FROM {table} WHERE used <= ?", (now - unused,))
                if not count:
                    break
                [(cutoff,)] = run(f"SELECT used FROM {table} ORDER BY used LIMIT 1 OFFSET ?", (count // 10,))
                _delete(run, table, cutoff)
    store.database.shrink()


def purge(store: Store, before: float, everything: bool) -> dict[str, int]:
    """Deletes what holds text from conversations, and with `everything` the figures too. Returns counts by table."""
    with store.database.transaction(write=True) as run:
        tables = DAYS_KEPT if everything else ("originals", "pins", "turns")
        deleted = {table: _delete(run, table, before) for table in tables}
    store.database.shrink()
    return deleted


def _delete(run: Run, table: str, until: float) -> int:
    count = int(run(f"SELECT count(*) FROM {table} WHERE used <= ?", (until,))[0][0])
    run(f"DELETE FROM {table} WHERE used <= ?", (until,))
    if count and table in ("originals", "pins"):
        renew_generation(run)
    return count
