"""Writes released/N.db and N.json.xz for the current store version. After its release, they never change."""

import json
import lzma
import shutil
import sys
import tempfile
from hashlib import sha256
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support import billed, samples
from support.dialects import DIALECTS, MESSAGES, Step

from infold.store.database import MIGRATIONS, TABLES
from infold.wire.formats import WIRES
from infold.wire.model import Answer, Usage


def read(n):
    return Step(samples.source(60, n), "Read", {"file_path": f"src/part{n}.py"})


def main(home):
    desk, requests = billed.Desk(home=home, keep_warm=True, remaining_calls=200, tenant="ann"), []
    desk.now = 1.8e9

    def keep(dialect, exchange, body):
        requests.append(
            {"wire": dialect.name, "path": dialect.path, "body": body, "sent": sha256(exchange.body).hexdigest()}
        )

    for n, dialect in enumerate(DIALECTS):  # A view that omits, a result left as it is, and a reference back.
        steps = [billed.listing(n % 2), read(0), read(0), "café \ud83d"]
        for end in range(1, len(steps) + 1):
            desk.now += 100
            body = json.dumps(dialect.request(*steps[:end], ask=f"Talk {n}."))
            exchange = desk.engine.prepare(WIRES[dialect.name], body.encode(), dialect.path)
            desk.engine.answered(exchange, Answer(200, Usage(input=9, read=5000 * end, output=7), finished=True))
        keep(dialect, exchange, body)

    steps = [read(1), read(2), *(Step("ok", arguments={"command": f"./chore {n}"}) for n in range(25))]
    desk.play(steps, gaps=[10, 10, 400, *[10] * 24, 100_000])  # Kept warm through one pause, and aged after another.
    keep(MESSAGES, desk.last, json.dumps(billed.request(*steps)))
    assert any(act.aged for row in desk.rows for act in row.acts)

    with desk.engine.store.database.transaction() as run:
        counts = {table: run(f"SELECT count(*) FROM {table}", ())[0][0] for table in TABLES}
        run("VACUUM", ())
    desk.engine.store.close()
    name = Path(__file__).parent / "released" / str(len(MIGRATIONS))
    shutil.copyfile(home / "store.db", name.with_suffix(".db"))
    expected = {"now": desk.now, "counts": counts, "requests": requests}
    name.with_suffix(".json.xz").write_bytes(lzma.compress(json.dumps(expected).encode()))
    print(counts)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
