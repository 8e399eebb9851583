"""The engine's time for one turn, as a conversation grows. Usage: python benchmarks/scaling.py [MODE] [MODEL]"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import samples
from support.dialects import MESSAGES, Step

from infold import settings
from infold.engine import Engine
from infold.store import open_store
from infold.wire import formats
from infold.wire.model import Answer

LENGTHS = (100, 300, 600, 1200, 2400)
TURNS = 15


def step(n):
    if n % 3 == 0:
        return Step(samples.source(10, n), "Read", {"file_path": f"src/part_{n}.py"}, thinking=True)
    if n % 3 == 1:
        return Step(samples.rows(30, n), arguments={"command": f"./list {n}"}, thinking=True)
    return Step("ok", arguments={"command": f"./chore {n}"}, thinking=True)


def turn_time(engine, steps, model):
    """The median processor time of the last turns, in milliseconds, and the size of the last request."""
    times = []
    for length in range(len(steps) - TURNS, len(steps) + 1):
        body = json.dumps(MESSAGES.request(*steps[:length], model=model, ask=f"Task {len(steps)}.")).encode()
        began = time.thread_time()
        exchange = engine.prepare(formats.MESSAGES, body)
        times.append(time.thread_time() - began)
        engine.answered(exchange, Answer(200))
    return 1000 * statistics.median(times[1:]), len(body)


def main(mode="auto", model="claude-opus-5-6"):
    for length in LENGTHS:
        with tempfile.TemporaryDirectory() as home:
            chosen = settings.load(home=Path(home), mode=mode)
            engine = Engine(chosen, open_store(chosen))
            milliseconds, size = turn_time(engine, [step(n) for n in range(length)], model)
            engine.store.close()
        print(f"{length:5} results {size / 1e6:5.1f} MB {milliseconds:6.1f} ms {milliseconds / size * 1e6:5.1f} ms/MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
