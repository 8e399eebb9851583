"""How long the dashboard's pages take on a long ledger: python benchmarks/dashboard.py [ROWS [DAYS [CALLS]]]

CALLS is the length of each conversation. Processor time is given too, since it depends less on what else is running.
"""

import asyncio
import re
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import aiohttp

from infold import markers, settings
from infold.serve.dashboard.alone import serving
from infold.store import open_store

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import ledgers, samples

ORIGINALS = 10_000


def store_originals(chosen):
    """Of about 20 KB each. Every other one has a character beyond ASCII."""
    bodies = [samples.source(95, seed) + "→" * (seed % 2) for seed in range(100)]
    texts = (f"{bodies[n % 100]}\n# copy {n}\n" for n in range(ORIGINALS))
    size = 0
    with closing(open_store(chosen)) as store:
        for text in texts:
            store.save({markers.id_of(text): text}, [], time.time())
            size += len(text)
    print(f"{ORIGINALS:,} originals, {size / 1e6:.0f} MB of text")


async def main(count=50_000, days=25, calls=40):
    with tempfile.TemporaryDirectory() as folder:
        ledgers.record(ledgers.varied(count, days, calls), home=folder)
        chosen = settings.Settings(home=Path(folder))
        store_originals(chosen)
        async with serving(chosen) as (door, url), aiohttp.ClientSession(raise_for_status=True) as client:

            async def timed(what, page="", query="", **headers):
                wall, processor = time.perf_counter(), time.process_time()
                async with client.get(door.link(url).replace("/?", f"/{page}?") + query, headers=headers) as response:
                    text = await response.text()
                wall, processor = time.perf_counter() - wall, time.process_time() - processor
                print(f"{what:28} {wall * 1000:6.0f} ms {processor * 1000:6.0f} ms of processor")
                return text

            await timed("first overview")
            ledgers.record([ledgers.row(count)], home=folder)
            version = re.search(r'data-version="(.*?)"', await timed("overview after a new row"))[1]
            await timed("poll with no change", **{"If-None-Match": version.replace("&#34;", '"')})
            await timed("conversations, by cost", "conversations", "&sort=cost")
            await timed("results", "results")
            await timed("one conversation", "inspect", f"&id={3:016x}")
            await timed("one result", "inspect", f"&id={3:014d}")
            print(re.search(r"Searched .*? originals", await timed("search with no hit", "inspect", "&id=absent"))[0])
            await timed("search with a page of hits", "inspect", "&id=coupon")
            await timed("CSV", "export.csv")


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
