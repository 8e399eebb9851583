"""Routine output in the formats that the line folders read, each with the name of the folder that should take it."""

from infold.folders import renderer, router, verifier
from infold.folders.protocol import Context, Hint, Section
from infold.wire.model import Call

ID = "k3j2h4g5f6d7s8"
VERBS = ["parses", "renders", "stores", "merges", "splits", "counts", "sorts", "loads", "sends", "reads"]
NOUNS = ["headers", "tokens", "users", "orders", "routes", "dates", "rows", "keys", "carts", "files"]
NAMES = [f"{verb}_{noun}" for verb in VERBS for noun in NOUNS]
FOLDERS = {folder.name: folder for folder in router.built_in()}


def section(text, *, omit=True, request="", command="./run", detail=1.0, first_line=1):
    context = Context(ID, Call("1", "Bash", {"command": command}), request)
    return Section(text, context, first_line, omit, Hint(detail))


def views(name, text, **more):
    """Each view that the folder offers, which the verifier must accept."""
    given = section(text, **more)
    rendered = []
    for layout in FOLDERS[name].fold(given):
        rendered.append(renderer.render(layout, given))
        assert verifier.fault(rendered[-1], given, layout, name) == ""
    return rendered


def brief(name, text, **more):
    """The text of the view that omits."""
    return next(view.text for view in views(name, text, **more) if view.fidelity != "lossless")


def lines(rows):
    return "".join(f"{row}\n" for row in rows)


def clock(n):
    return f"{n // 3600 + 9:02}:{n // 60 % 60:02}:{n % 60:02}"


def run(start, passing, failure, total):
    rows = [passing.format(name=name, n=n) for n, name in enumerate(NAMES, 1)]
    return lines([start, *rows[:50], failure, *rows[50:], total])


# Each run has one failing test, `refunds_twice`, with the message "balance went negative".
RUNS = {
    "pytest": run(
        "=========== test session starts ===========",
        "tests/test_shop.py::test_{name} PASSED        [ {n}%]",
        "tests/test_shop.py::test_refunds_twice FAILED [ 50%]",
        "=========== FAILURES ===========\n______ test_refunds_twice ______\n\n    def test_refunds_twice():\n"
        ">       assert refund(2)\nE       AssertionError: balance went negative\n\n"
        "FAILED tests/test_shop.py::test_refunds_twice - AssertionError: bal...\n=== 1 failed, 100 passed in 1.2s ===",
    ),
    "unittest": run(
        "test_first (shop.T.test_first) ... ok",
        "test_{name} (shop.T.test_{name}) ... ok",
        "test_refunds_twice (shop.T.test_refunds_twice) ... FAIL",
        'FAIL: test_refunds_twice (shop.T.test_refunds_twice)\nTraceback (most recent call last):\n  File "shop.py", '
        "line 9, in test\n    check()\nAssertionError: balance went negative\n\n"
        "Ran 102 tests in 0.1s\n\nFAILED (failures=1)",
    ),
    "jest": run(
        "FAIL ./shop.test.js",
        "    ✓ {name} ({n} ms)",
        "    ✕ refunds_twice (3 ms)",
        "  ● shop › refunds_twice\n\n    balance went negative\n\n      at Object.<anonymous> (shop.test.js:9:4)\n\n"
        "Tests:       1 failed, 100 passed, 101 total",
    ),
    "vitest": run(
        " RUN  v2.1.9 /shop",
        " ✓ shop.spec.ts > {name}",
        " × shop.spec.ts > refunds_twice\n   → balance went negative",
        "      Tests  1 failed | 100 passed (101)",
    ),
    "bun": run(
        "bun test v1.2.0",
        "(pass) shop > {name} [0.{n}ms]",
        "error: balance went negative\n      at <anonymous> (/shop/a.test.ts:9:4)\n(fail) shop > refunds_twice [0.3ms]",
        " 100 pass\n 1 fail\nRan 101 tests across 1 file. [20.00ms]",
    ),
    "go": run(
        "=== RUN   TestShop",
        "=== RUN   Test_{name}\n--- PASS: Test_{name} (0.00s)",
        "=== RUN   Test_refunds_twice\n    shop_test.go:9: balance went negative\n--- FAIL: Test_refunds_twice (0.00s)",
        "FAIL\nFAIL\tshop\t0.006s",
    ),
    "cargo": run(
        "running 101 tests",
        "test shop::{name} ... ok",
        "test shop::refunds_twice ... FAILED",
        "---- shop::refunds_twice stdout ----\nthread 'main' panicked at src/lib.rs:9:4:\nbalance went negative\n\n"
        "test result: FAILED. 100 passed; 1 failed; 0 ignored",
    ),
    "maven": run(
        "[INFO]  T E S T S",
        "[INFO] Running shop.{name}\n[INFO] Tests run: 3, Failures: 0, Errors: 0, Skipped: 0 - in shop.{name}",
        "[ERROR] refunds_twice  Time elapsed: 0.1 s  <<< FAILURE!\njava.lang.AssertionError: balance went negative\n"
        "\tat shop.Refunds.twice(Refunds.java:9)",
        "[ERROR] Tests run: 301, Failures: 1, Errors: 0, Skipped: 0",
    ),
    "gradle": run(
        "> Task :test",
        "ShopTest > {name}() PASSED\n",
        "ShopTest > refunds_twice() FAILED\n    java.lang.AssertionError: balance went negative\n",
        "101 tests completed, 1 failed",
    ),
    "ctest": run(
        "Test project /shop/build",
        "      Start {n}: {name}\n {n}/101 Test #{n}: {name} ..........   Passed    0.01 sec",
        "      Start 101: refunds_twice\n101/101 Test #101: refunds_twice ...***Failed  0.01 sec\n"
        "balance went negative",
        "99% tests passed, 1 tests failed out of 101",
    ),
    "googletest": run(
        "[==========] Running 101 tests from 1 test suite.",
        "[ RUN      ] Shop.{name}\n[       OK ] Shop.{name} (0 ms)",
        "[ RUN      ] Shop.refunds_twice\nshop.cc:9: Failure\nbalance went negative\n"
        "[  FAILED  ] Shop.refunds_twice (1 ms)",
        "[  PASSED  ] 100 tests.",
    ),
    "dotnet": run(
        "Starting test execution, please wait...",
        "  Passed Shop.{name} [3 ms]",
        "  Failed Shop.refunds_twice [9 ms]\n  Error Message:\n   balance went negative",
        "Total tests: 101",
    ),
    "tap": run(
        "TAP version 13",
        "ok {n} - {name}",
        "not ok 101 - refunds_twice\n  ---\n  duration_ms: 0.2\n  message: balance went negative\n  ...",
        "1..101\n# pass 100\n# fail 1",
    ),
}

HITS = lines(
    f"/code/shop/src/{noun}.py:{n * 7}:    total = price_of(cart.{NAMES[n]}) + shipping"
    for noun in NOUNS
    for n in range(1, 40)
)
PATHS = lines(f"/code/shop/src/{verb}/{name}_{n}.py" for verb in VERBS for name in NAMES[:30] for n in range(4))
LOG = lines(f"2026-03-01 {clock(n)} INFO api: GET /items/{n} status=200 took={20 + n % 9}ms" for n in range(400))
SCREEN = ["Refreshing every 3 seconds", "", "JOBS", *(f"  done: {name} of the nightly build" for name in NAMES[:12])]
DIFF = lines(
    [
        *("diff --git a/a.py b/a.py", "--- a/a.py", "+++ b/a.py", "@@ -1,101 +1,101 @@"),
        *(f" {name} = load({name!r})" for name in NAMES[:50]),
        *("-\tlimit = 1", "+\tlimit = 2"),
        *(f" {name} = load({name!r})" for name in NAMES[50:]),
        *("diff --git a/uv.lock b/uv.lock", "index 1a..2b", "--- a/uv.lock", "+++ b/uv.lock", "@@ -1,0 +1,100 @@"),
        *(f'+name = "{name}"' for name in NAMES),
    ]
)


def product(number, name):
    return lines(
        [
            f"    - listitem [ref=a{number}]:",
            f"      - generic [ref=b{number}]:",
            f'        - img "{name}" [ref=c{number}]',
            f'        - link "{name}" [ref=d{number}] [cursor=pointer]:',
            f"          - /url: https://shop.example/catalogue/products/{number}?from=list",
            f"      - paragraph [ref=e{number}]: €{number + 10}",
            f'      - button "Add to cart" [ref=f{number}] [cursor=pointer]',
        ]
    )


SNAPSHOT = "- Page Title: Shop\n- main [ref=m1]:\n  - list [ref=m2]:\n" + "".join(
    product(number, name.replace("_", " ").title()) for number, name in enumerate(NAMES)
)

SAMPLES = {name: ("tests", text) for name, text in RUNS.items()} | {
    "hits": ("search", HITS),
    "context": (
        "search",
        lines(
            f"src/2026-01-02-{noun}.md{mark}{n * 9 + step}{mark}text of {NAMES[n]}" if step < 3 else "--"
            for noun in NOUNS
            for n in range(1, 8)
            for step, mark in enumerate("-:- ")
        ),
    ),
    "find": ("paths", PATHS),
    "du": ("paths", lines(f"{n % 90 + 4}\t{path[:-3]}" for n, path in enumerate(PATHS.split()))),
    "ls -lR": (
        "listing",
        lines(
            f"./{verb}:\ntotal 8\n"
            + lines(f"-rw-r--r-- 1 ann staff {900 + n} Mar  1 09:00 {name}.py" for n, name in enumerate(NAMES))
            for verb in VERBS
        ),
    ),
    "ls -R": ("listing", lines(f"./{verb}:\n" + lines(f"{verb}_{name}.py" for name in NAMES) for verb in VERBS)),
    "tree": ("tree", lines([".", *(f"├── {v}\n" + lines(f"│   ├── {n}.py" for n in NAMES)[:-1] for v in VERBS)])),
    "npm ls": (
        "tree",
        lines(["a@1.0", *(f"├─┬ {v}@1.0\n" + lines(f"│ ├── {n}@2.1" for n in NAMES)[:-1] for v in VERBS)]),
    ),
    "log": ("log", LOG),
    "syslog": (
        "log",
        lines(f"Mar  1 {clock(n)} web sshd[{n}]: session opened for {NAMES[n % 100]}" for n in range(300)),
    ),
    "no levels": ("log", lines(f"worker {n % 7} finished batch {n} in {30 + n % 5} ms" for n in range(300))),
    "chinese": ("log", lines(f"2026-03-01 {clock(n)} 用户 {n} 登录成功" for n in range(300))),
    "gcc": (
        "build",
        lines(
            f"[{n}/100] Building C object {name}.o\nsrc/{name}.c:{n}:9: warning: unused variable 'x' [-Wunused]\n"
            f"   {n} |     int x;\n      |         ^"
            for n, name in enumerate(NAMES, 1)
        ),
    ),
    "pip": ("build", lines(f"Collecting {name}\n  Downloading {name}-1.0.whl (12 kB)" for name in NAMES)),
    "diff": ("diff", DIFF),
    "snapshot": ("snapshot", SNAPSHOT),
    "git log": (
        "commits",
        lines(
            f"commit {n * 7919:010x}{'a' * 30}\nAuthor: A <a@example.com>\nDate:   Sun Mar 1 {clock(n)} 2026 +0000\n\n"
            f"    Change how it {name}\n\n src/{name}.py | 3 ++-\n 1 file changed, 2 insertions(+), 1 deletion(-)\n"
            for n, name in enumerate(NAMES, 1)
        ),
    ),
    "watch": ("polling", lines(line for n in range(8) for line in (*SCREEN, f"  running for {n * 3}s"))),
    "progress": (
        "terminal",
        lines(f"\x1b[32m{name}\x1b[0m 10%\r{name} 100%\x1b[K\n\x1b[1A\x1b[2Kdone" for name in NAMES),
    ),
}
