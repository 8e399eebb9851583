"""Records goldens.

    python tests/released/record.py views/log conversations/anchors   # These cases of current/.
    python tests/released/record.py --all                             # All of current/.

`--release` wrote fixed/. It ran on commit a128ad0, through `.ci/postgres`, and refuses to overwrite what is there.
"""

import json
import lzma
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from released import apis, conversations, goldens, surface
from released.conversations import CASES
from released.results import KINDS
from released.session import Session
from support import postgres

NAMES = [*(f"views/{kind}" for kind in KINDS), *(f"conversations/{name}" for name in CASES)]


def write(file, data):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)


def record_current(name, scratch):
    group, case = name.split("/")
    text = goldens.view(case) if group == "views" else goldens.outline(CASES[case], scratch / case)
    write(goldens.CURRENT / f"{name}.txt", text.encode())


def write_fixed(name, value):
    write(goldens.FIXED / f"{name}.json", json.dumps(value, indent=1).encode() + b"\n")


def record_release(scratch):
    write_fixed("grammar", goldens.grammar())
    write_fixed("python", surface.python(surface.own_names))
    write_fixed("commands", surface.commands())
    write_fixed("settings", surface.settings())
    (scratch / "session").mkdir()
    write_fixed("session", Session(scratch / "session").describe())
    for wire in apis.PATHS:
        write_fixed(f"written/{wire}", goldens.written(CASES[f"{wire}-first-sight"], scratch / wire))
    with postgres.database() as url:
        for case in CASES.values():
            record_pinned(case, scratch / "pinned", url)
        dump = [Path(os.environ["TEST_POSTGRES_BIN"], "pg_dump"), "--inserts", "--no-owner", url]
        write(goldens.FIXED / "postgres.sql.xz", lzma.compress(subprocess.check_output(dump)))
    write(goldens.FIXED / "sqlite.db.xz", lzma.compress((scratch / "pinned/store.db").read_bytes()))


def record_pinned(case, home, url):
    """Each case is a tenant of its own, so that none learns from another."""
    calls = case.calls()
    sent = conversations.send(case, calls, home=home, tenant=case.name)
    assert sent == conversations.send(case, calls, home=home, tenant=case.name, store=url)
    pairs = {goldens.fingerprint(call.body): goldens.fingerprint(body) for call, body in zip(calls, sent, strict=True)}
    results = zip(apis.results_in(case.wire, calls[-1].body), apis.results_in(case.wire, sent[-1]), strict=True)
    openings = {n: text[:160] for n, (original, text) in enumerate(results) if text != original}
    write_fixed(f"pinned/{case.name}", {"sent for each request": pairs, "how the last views open": openings})


def main(arguments, scratch):
    os.environ["INFOLD_HOME"] = str(scratch / "home")
    if arguments == ["--release"]:
        if goldens.FIXED.exists():
            sys.exit("fixed/ is recorded already, and never changes")
        record_release(scratch)
        return
    names = NAMES if arguments == ["--all"] else arguments
    if not names or not set(names) <= set(NAMES):
        sys.exit(f"name --all, or some of: {' '.join(NAMES)}")
    for name in names:
        record_current(name, scratch)


if __name__ == "__main__":
    for variable in [name for name in os.environ if name.startswith("INFOLD_")]:
        del os.environ[variable]
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1:], Path(folder))
