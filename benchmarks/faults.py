"""The long fault drills, against real proxy processes on loopback. Linux only; needs the `test` extra.

    python benchmarks/faults.py [DRILL...]
    .ci/postgres python benchmarks/faults.py    # on PostgreSQL too

Each drill prints one line of figures, or fails. The tests run the same drills briefly.
"""

import asyncio
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import drills, postgres, samples
from support.dialects import MESSAGES, Step
from support.drills import MB
from support.loopback import providing
from support.replicas import replica

STORES = ["sqlite", "postgres"] if "TEST_POSTGRES_URL" in os.environ else ["sqlite"]


async def kills(provider, home, store):
    return await drills.kills(provider, 100, store)


async def races(provider, home, store):
    async with replica(provider, store=store) as one, replica(provider, store=store, mode="lossless") as two:
        return await drills.races(provider, [one, two], 100, store)


async def streams(provider, home, store):
    async with replica(provider, store=store) as proxy:
        return await drills.streams(provider, proxy, 200)


async def bombs(provider, home, store):
    async with replica(provider) as proxy:
        return {"seconds_to_refuse_1_gb": await drills.oversized(provider, proxy, 1024)}


async def soak(provider, home, store):
    figures = await drills.soak(provider, home, 20_000, store_mb=20)
    memory = figures["rss_mb"]
    assert figures["largest_store_mb"] <= figures["cap_mb"] and max(memory[5:]) <= 1.05 * max(memory[:5]), figures
    return figures


async def scale(provider, home, store):
    """A conversation of the usual size, and one of ten times that. Time is processor time; medians of five."""
    runs = [[await _conversation(provider, home / f"{size}-{n}", size) for size in (50, 500)] for n in range(5)]
    usual, large = ({name: median(run[at][name] for run in runs) for name in runs[0][at]} for at in (0, 1))
    growth = {name: round(large[name] / usual[name], 1) for name in usual}
    assert all(growth[name] <= 10 for name in ("first_ms", "next_ms", "peak_mb")), (usual, large)
    return {"usual": usual, "ten_times": large, "growth": growth}


async def _conversation(provider, home, results):
    steps = [Step(samples.source(18, n), "Read", {"file_path": f"src/step_{n}.py"}) for n in range(results + 30)]

    async def cost(bodies):
        began = sum(proxy.os.cpu_times()[:2])
        for body in bodies:
            async with proxy.post(body) as response:
                assert response.status == 200
        await asyncio.sleep(1)  # The ledger's share counts too.
        provider.received.clear()
        return round(1000 * (sum(proxy.os.cpu_times()[:2]) - began) / len(bodies), 1)

    async with replica(provider, home=home) as proxy:
        await cost([MESSAGES.request(Step(samples.source(18, -1)))])
        first = await cost([MESSAGES.request(*steps[:results])])
        later = await cost([MESSAGES.request(*steps[:results], *steps[results : results + n + 1]) for n in range(10)])
        peak = next(
            line for line in Path(f"/proc/{proxy.process.pid}/status").read_text().splitlines() if "HWM" in line
        )
    size = len(json.dumps(MESSAGES.request(*steps[:results]))) // 1000
    return {"request_kb": size, "first_ms": first, "next_ms": later, "peak_mb": int(peak.split()[1]) * 1024 // MB}


DRILLS = {"kills": STORES, "races": STORES, "streams": STORES} | dict.fromkeys(["bombs", "soak", "scale"], STORES[:1])


async def main(names):
    if unknown := set(names) - DRILLS.keys():
        sys.exit(f"There is no drill {unknown.pop()!r}. The drills are {', '.join(DRILLS)}")
    for variable in [name for name in os.environ if name.startswith("INFOLD_")]:
        del os.environ[variable]
    for name in names or DRILLS:
        for kind in DRILLS[name]:
            with tempfile.TemporaryDirectory() as home, postgres.database(kind) as store:
                os.environ["INFOLD_HOME"], began = home, time.monotonic()
                async with providing() as provider:
                    figures = await globals()[name](provider, Path(home), store)
            print(f"{name} on {kind}, {time.monotonic() - began:.0f} s: {json.dumps(figures)}", flush=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
