"""How long each kind of row is kept, and what goes first when the store is over its cap."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass

from infold.store.database import ROW_BYTES, TABLES, Run, renew_generation
from infold.store.store import LONE, SEAL, Store

DAY = 86_400
DAYS_KEPT = {"originals": 30, "turns": 30, "pins": 400, "ledger": 400, "notes": 400}  # From last use.
DAYS_UNSIGNED_PINS_KEPT = 90  # For a tenant that has never used a model which binds thinking.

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
_SPARED = 0.001  # Seconds. Eviction takes nothing that was used later than it began.
_STEPS = 60  # One transaction deletes about the cap divided by this, so that other writers get their turn.


@dataclass(frozen=True, slots=True)
class InUse:
    """What running conversations refer to."""

    originals: Collection[str] = ()
    pins: Collection[str] = ()


def expire(store: Store, now: float) -> None:
    with store.database.transaction(write=True, slow=True) as run:
        for table, days in DAYS_KEPT.items():
            _delete(run, table, now - days * DAY, None)
        # A conversation with signed thinking cannot be resumed without its pins. Others only lose their cache.
        signing = {tenant for (tenant,) in run("SELECT DISTINCT tenant FROM pins WHERE identity = ?", (SEAL,))}
        for (tenant,) in run("SELECT DISTINCT tenant FROM pins", ()):
            if tenant not in signing:
                _delete(run, "pins", now - DAYS_UNSIGNED_PINS_KEPT * DAY, tenant)


def keep_under_cap(store: Store, now: float, in_use: Callable[[], InUse] = InUse) -> bool:
    """Takes from the tenants that hold the most, so that none can push out a smaller one's rows.

    What is in use stays, so the store may still be too full afterwards. Returns whether it has room.
    """
    database = store.database
    if database.size() <= _HIGH * store.cap or database.health.state != "ok":
        return True
    spared = in_use()
    store.mark_used(spared.originals, spared.pins, now + _SPARED)
    database.shrink()  # Which also settles a size that was an estimate.
    while (size := database.size()) > _LOW * store.cap:
        held = usage(store)
        level = _level(sorted(held.values()), held.total() * _LOW * store.cap / size)
        freed = sum(_evict(store, tenant, amount - level, now) for tenant, amount in held.items() if amount > level)
        database.shrink()
        if not freed:
            break
    return database.size() <= _HIGH * store.cap


def purge(store: Store, before: float, everything: bool, all_tenants: bool = False) -> dict[str, int]:
    """Deletes what holds text from conversations, and with `everything` the figures too. Returns counts by table."""
    with store.database.transaction(write=True, slow=True) as run:
        tables = DAYS_KEPT if everything else ("originals", "pins", "turns")
        deleted = {table: _delete(run, table, before, None if all_tenants else store.tenant) for table in tables}
    store.database.shrink()
    return deleted


def tenants(store: Store) -> set[str]:
    with store.database.transaction(slow=True) as run:
        return {tenant for (tenant,) in run(" UNION ".join(f"SELECT tenant FROM {table}" for table in TABLES), ())}


def usage(store: Store) -> Counter[str]:
    """Bytes of rows, for each tenant of the database."""
    held: Counter[str] = Counter()
    for table in TABLES:
        with store.database.transaction(slow=True) as run:
            held.update(dict(run(f"SELECT tenant, sum({ROW_BYTES}) FROM {table} GROUP BY tenant", ())))
    return held


def _level(amounts: list[int], room: float) -> int:
    """The most that any one may keep, if all are to fit. `amounts` ascend."""
    for at, amount in enumerate(amounts):
        if amount > (share := room / (len(amounts) - at)):
            return int(share)
        room -= amount
    return max(amounts, default=0)


def _evict(store: Store, tenant: str, amount: int, now: float) -> int:
    freed = 0
    for table, unused in _EVICTIONS:
        # The oldest rows, until their sizes add up to a given number of bytes.
        sizes = f"SELECT used, sum({ROW_BYTES}) AS size FROM {table} WHERE tenant = ? AND used <= ? GROUP BY used"
        totals = f"SELECT used, size, sum(size) OVER (ORDER BY used) AS total FROM ({sizes}) AS sizes"
        oldest = f"SELECT max(used), max(total) FROM ({totals}) AS totals WHERE total - size < ?"
        while freed < amount:
            with store.database.transaction(write=True, slow=True) as run:
                [(cutoff, step)] = run(oldest, (tenant, now - unused, min(amount - freed, store.cap // _STEPS)))
                if cutoff is None:
                    break
                _delete(run, table, cutoff, tenant)
            freed += int(step)
    return freed


def _delete(run: Run, table: str, until: float, tenant: str | None) -> int:
    """A tenant of None is all of them."""
    unused = "used <= ?" + ("" if tenant is None else " AND tenant = ?")
    rows = f"FROM {table} WHERE {unused}"
    parameters = (until,) if tenant is None else (until, tenant)
    if table == "originals":  # A lone pin protects no cache, so it is kept no longer than an original.
        run(f"DELETE FROM pins WHERE identity = ? AND {unused}", (LONE, *parameters))
    if count := int(run(f"SELECT count(*) {rows}", parameters)[0][0]):
        run(f"DELETE {rows}", parameters)
        if table in ("originals", "pins"):
            renew_generation(run)
    return count
