"""One tool result of each kind. The fixed goldens were recorded over these texts, so add cases, but edit none."""

import base64
import json
from dataclasses import dataclass, field
from hashlib import sha256

_WORDS = "the a van depot driver parcel takes leaves holds late early route of to and when each office clerk"


@dataclass(frozen=True)
class Result:
    text: str
    tool: str = "Bash"
    arguments: dict = field(default_factory=dict)


def ran(command, lines):
    return Result("".join(f"{line}\n" for line in lines), arguments={"command": command})


def noise(*seed, length=8):
    """Looks random, and is the same on every version of Python."""
    return sha256(repr(seed).encode()).hexdigest()[:length]


def number(*seed, below=1000):
    return int(noise(*seed), 16) % below


def parcels(count, seed=0):
    records = []
    for n in range(count):
        state = "lost" if n == count // 3 else "delivered"
        depot = ("Leeds", "Ghent", "Łódź")[number("depot", seed, n, below=3)]
        records.append({"id": noise(seed, n), "depot": depot, "state": state, "grams": 100 + number(seed, n)})
    return records


def json_rows(count=400, seed=0):
    return ran(f"./parcels --json --page {seed}", [json.dumps(parcels(count, seed), indent=1, ensure_ascii=False)])


def source(name, functions=6):
    lines = []
    for n in range(functions):
        lines.append(f"def {name}_{n}(parcel, zone):")
        for step in range(5):
            lines.append(f"    fee_{step} = tariff_{noise(name, n, step)}(parcel.grams, zone, {number(name, n, step)})")
        lines += ["    return max(fee_0, fee_4)", ""]
    return lines


def read(name, functions=6):
    return Result("\n".join(source(name, functions)), "Read", {"file_path": f"/work/post/{name}.py"})


def numbered_read():
    lines = [f"{n:6}\t{line}" for n, line in enumerate(source("rates", 3), 1)]
    return Result("\n".join(lines), "Read", {"file_path": "/work/post/rates.py"})


def log(count=150, seed=0):
    lines = []
    for n in range(count):
        time = f"2026-02-03 08:{n // 60:02}:{n % 60:02}"
        lines.append(f"{time} INFO sorter: routed parcel {noise(seed, n)} to belt {n % 4} in {20 + n % 9} ms")
    lines[count // 2] = "2026-02-03 08:01:15 ERROR sorter: belt 2 jammed, 14 parcels held"
    return ran(f"./sorter-log --shift {seed}", lines)


def _tests():
    passed = [f"tests/test_rates.py::test_zone_{noise(n)} PASSED" for n in range(120)]
    failure = [
        "tests/test_rates.py::test_islands FAILED",
        "=================== FAILURES ===================",
        "_________________ test_islands _________________",
        "E       assert 410 == 450",
        "tests/test_rates.py:88: AssertionError",
        "========= 1 failed, 120 passed in 2.31s =========",
    ]
    return ran("pytest -v", ["============= test session starts =============", *passed, *failure])


def _build():
    lines = [f"   Compiling crate_{noise(n)} v0.{n % 9}.{n % 5}" for n in range(120)]
    error = ["error[E0425]: cannot find value `zone` in this scope", "  --> src/rates.rs:41:9"]
    return ran("cargo build", [*lines, *error, "error: could not compile `post` due to 1 previous error"])


def _search():
    hits = [
        f"services/post/depots/depot_{n // 12}.py:{10 + n * 3}:    fee = tariff(parcel, zone_{noise(n)})"
        for n in range(36)
    ]
    return ran("grep -rn tariff services", hits)


def _diff():
    lines = ["diff --git a/rates.py b/rates.py", "--- a/rates.py", "+++ b/rates.py", "@@ -1 +1 @@", "-VAT = 19"]
    lines += ["+VAT = 21", "diff --git a/yarn.lock b/yarn.lock", "--- a/yarn.lock", "+++ b/yarn.lock"]
    lines += ["@@ -0,0 +1,80 @@", *(f"+  integrity sha512-{noise(n, length=40)}" for n in range(80))]
    return ran("git diff", lines)


def _commits():
    lines = []
    for n in range(60):
        lines += [f"commit {noise(n, length=40)}", "Author: Release Bot <bot@example.com>"]
        lines += [f"Date:   Tue Feb 3 08:{59 - n}:00 2026 +0000", "", f"    Raise the tariff of zone {n}", ""]
    return ran("git log", lines)


def _listing():
    rows = [f"-rw-r--r--  1 post post {1000 + number(n):6} Feb  3 08:{n:02} label_{noise(n)}.pdf" for n in range(30)]
    return ran("ls -l labels", ["total 120", *rows])


def _tree():
    lines = ["."]
    for depot in range(70):
        lines.append(f"├── depot_{depot}")
        lines += [f"│   ├── route_{noise(depot, n, length=4)}.toml" for n in range(7)]
        lines.append("│   └── README.md")
    return ran("tree", [*lines, "└── setup.py", "", "70 directories, 561 files"])


def _html():
    links = "".join(f'<li class="nav-item"><a class="nav-link" href="/zone/{n}">Zone {n}</a></li>' for n in range(40))
    style = "".join(f".c{noise(n)}{{margin:{n}px}}" for n in range(60))
    head = f"<head><title>Tariffs</title><style>{style}</style></head>"
    main = "<main><h1>Tariffs</h1><p>A parcel of up to 2 kg costs 4.10 within one zone.</p></main>"
    page = f"<!DOCTYPE html><html>{head}<body><nav><ul>{links}</ul></nav>{main}</body></html>"
    return ran("curl https://example.com/tariffs", [page])


def _xml():
    lines = ['<?xml version="1.0"?>', "<parcels>"]
    for parcel in parcels(80):
        lines += ["  <parcel>", *(f"    <{key}>{value}</{key}>" for key, value in parcel.items()), "  </parcel>"]
    return ran("./parcels --xml", [*lines, "</parcels>"])


def _yaml():
    lines = ["items:"]
    for parcel in parcels(120):
        lines += ["- kind: Parcel", *(f"  {key}: {value}" for key, value in parcel.items())]
    return ran("./parcels -o yaml", lines)


def _csv():
    rows = [",".join(map(str, parcel.values())) for parcel in parcels(300)]
    return ran("./parcels --csv", ["id,depot,state,grams", *rows])


def _blob():
    data = b"".join(sha256(bytes([n])).digest() for n in range(120))
    return ran("./label --base64", ["label:", base64.b64encode(data).decode()])


def _terminal():
    bar = "\r".join(f"\x1b[32mDownloading\x1b[0m {percent}% [{'#' * (percent // 5):20}]" for percent in range(101))
    return ran("./fetch-tariffs", [bar, "\x1b[1mSaved tariffs.db\x1b[0m"])


def _polling():
    lines = []
    for screen in range(8):
        lines.append("Refreshing run status every 3 seconds. Press Ctrl+C to quit.")
        lines += [f"{'done' if job < screen else 'busy'} build of depot {noise(job)}" for job in range(8)]
    return ran("gh run watch", lines)


def _prose():
    words = _WORDS.split()
    lines = []
    for n in range(20):
        paragraph = " ".join(words[number(n, at, below=len(words))] for at in range(130))
        lines += [f"## Route {n}", "", f"{paragraph.capitalize()}.", ""]
    return Result("\n".join(lines), "WebFetch", {"url": "https://example.com/routes"})


def _wrapped():
    inner = log(seed=7)
    header = "Chunk ID: 5f2a1c\nWall time: 0.0510 seconds\nProcess exited with code 1\nOutput:\n"
    return Result(header + inner.text, "exec_command", {"cmd": "./sorter-log"})


KINDS = {
    "blob": _blob(),
    "build": _build(),
    "commits": _commits(),
    "csv": _csv(),
    "diff": _diff(),
    "html": _html(),
    "json": json_rows(),
    "json-small": json_rows(12),
    "listing": _listing(),
    "log": log(),
    "paths": ran("find . -name '*.toml'", [f"./services/post/depot_{n // 10}/route_{n}.toml" for n in range(40)]),
    "polling": _polling(),
    "prose": _prose(),
    "read": numbered_read(),
    "search": _search(),
    "terminal": _terminal(),
    "tests": _tests(),
    "tree": _tree(),
    "wrapped": _wrapped(),
    "xml": _xml(),
    "yaml": _yaml(),
}
