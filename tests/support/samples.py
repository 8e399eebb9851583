"""Tool output to fold."""

import json
import random
import re
from functools import lru_cache


@lru_cache(maxsize=32)
def rows(count=400, seed=0):
    """A JSON array with one failure in it: smaller as a lossless table, and much smaller as a selection."""
    pick = random.Random(seed)
    records = [
        {
            "id": f"{pick.getrandbits(48):012x}",
            "service": pick.choice(["auth", "mail"]),
            "status": "ok",
            "ms": pick.randrange(20, 90),
        }
        for _ in range(count)
    ]
    records[count // 2]["status"] = "error"
    return json.dumps(records, indent=2)


def omits(view):
    """Whether a view of `rows()` leaves rows out."""
    return len(set(re.findall(r"\b[0-9a-f]{12}\b", view))) < 300


@lru_cache(maxsize=32)
def source(functions=40, seed=0):
    pick = random.Random(seed)
    return "".join(
        f"def step_{seed}_{n}(order, limit={pick.randrange(999)}):\n"
        f"    total = sum(line.price * {pick.randrange(9999)} for line in order.lines)\n"
        f"    discount = order.coupon.rate * {pick.randrange(9999)} if order.coupon else 0\n"
        f"    return min(total - discount, limit + {pick.randrange(9999)})\n\n\n"
        for n in range(functions)
    )
