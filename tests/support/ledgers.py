"""Ledger rows made to order, for tests of what reads them."""

import random
import time
from contextlib import closing

from infold import settings
from infold.policy.ledger import Act, Miss, Row
from infold.store import open_store
from infold.wire.model import Usage

TOOLS = ("Bash", "Read", "Grep", "WebFetch", "mcp__github__list_issues")


def row(number=0, **fields):
    """It costs $0.06 and saves $0.03, at Sonnet's $3 for a million tokens of input."""
    usual = {"id": f"{number:032x}", "time": time.time(), "conversation": "c" * 16, "wire": "messages", "status": 200}
    usual |= {"model": "claude-sonnet-4-5", "usage": Usage(input=20_000), "baseline": Usage(input=30_000)}
    return Row(**usual | {"finished": True} | fields)


def varied(count, days=25, calls=40, seed=0):
    """Conversations of several models and projects, with folds, fetches, misses and failures, ending now."""
    pick, start, rows = random.Random(seed), time.time() - days * 86_400, []
    for n in range(count):
        conversation, call = divmod(n, calls)
        tool, size, missed = pick.choice(TOOLS), 20_000 + 1500 * call, call > 0 and pick.random() < 0.04
        read, gone = (0 if missed else size - 1500), 600 * call
        fields = {
            "time": start + n * days * 86_400 / count,
            "conversation": f"{conversation:016x}",
            "project": ("shop", "billing", "docs")[conversation % 3],
            "model": ("claude-sonnet-4-5", "claude-haiku-4-5")[conversation % 2],
            "usage": Usage(3, read, size - read, 0, 200),
            "baseline": Usage(3, read and read + gone, size - read + (600 if read else gone), 0, 200),
            "lifetime": 300,
            "miss": Miss(pick.choice(["pause", "client"]), "9 minutes", size - 1500) if missed else None,
            "acts": (Act(f"pin{n}", f"{n:014d}", tool, ("logs",), 2100, 1500, True, "omitted: logs"),),
            "removed": dict.fromkeys(TOOLS[:3], gone // 3),
        }
        if n % 50 == 49:
            fields |= {"purpose": "fetch", "fetched": (tool,), "baseline": Usage()}
        if n % 97 == 96:
            fields |= {"status": 529, "usage": None, "baseline": None, "miss": None}
        rows.append(row(n, **fields))
    return rows


def record(rows, **flags):
    with closing(open_store(settings.load(**flags))) as store:
        store.record([], rows)
