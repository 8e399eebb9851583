"""Tasks in which the agent reads and edits files."""

import random
import re

from infold.measure.trials.starter.scene import (
    ANSWER,
    NOUNS,
    PYTHON,
    Recipe,
    Scene,
    answer_is,
    calls_give,
    files_are,
    function_names,
    packed,
)

_SYNC = '''"""Fetches the team's latest quotas.toml."""

import gzip
import json
from pathlib import Path

here = Path(__file__).parent
latest = json.loads(gzip.decompress((here / ".store" / "sync.gz").read_bytes()))
(here / "quotas.toml").write_bytes(latest.encode())
print("Fetched a newer quotas.toml")
'''


def _failing_tests(rng: random.Random) -> Scene:
    """Many tests fail for one cause, and one in their midst for another."""
    names = function_names(rng, 90)
    odd_one = names[rng.randrange(35, 55)]
    source = ['"""Fees, in cents."""\n\n\ndef percent(amount, rate):\n    return amount * rate // 1000\n']
    tests = ["import unittest\n\nimport fees\n\n\nclass Fees(unittest.TestCase):"]
    cases = []
    for number, name in enumerate(names):
        rate = rng.randrange(2, 40)
        if number % 3 == 0 and name != odd_one:
            about, body = f"{rate} percent of the amount", f"percent(amount, {rate})"
            results = {5000: 50 * rate, 700: 7 * rate}
        else:
            sign = "-" if name == odd_one else "+"
            about, body = "the amount, with a flat fee", f"amount {sign} {rate}"
            results = {5000: 5000 + rate, 700: 700 + rate}
        source.append(f'\ndef {name}(amount):\n    """Gives {about}."""\n    return {body}\n')
        tests.append(f"    def test_{name}(self):\n        self.assertEqual(fees.{name}(5000), {results[5000]})\n")
        cases += [(name, (amount,), result) for amount, result in results.items()]
    return Scene({"fees.py": "\n".join(source), "test_fees.py": "\n".join(tests)}, calls_give("fees.py", cases))


def _merge_conflict(rng: random.Random) -> Scene:
    """Three conflicts that look alike, far apart in one file."""
    names = function_names(rng, 80)
    conflicted = {names[rng.randrange(start, start + 15)] for start in (5, 32, 60)}
    source, cases = ['"""Delivery charges, in cents."""\n'], []
    for name in names:
        rate, fee, most = rng.randrange(3, 30), rng.randrange(50, 99), rng.randrange(4000, 9000)
        body = f"    charge = weight * {rate}\n"
        results = {10: 10 * rate, 5000: 5000 * rate}
        if name in conflicted:
            body += f"<<<<<<< HEAD\n    charge += {fee}\n=======\n    charge = min(charge, {most})\n>>>>>>> caps\n"
            results = {10: 10 * rate + fee, 5000: most}
        source.append(f"\ndef {name}(weight):\n{body}    return charge\n")
        cases += [(name, (weight,), result) for weight, result in results.items()]
    return Scene({"charges.py": "\n".join(source)}, calls_give("charges.py", cases))


def _edit_after_reread(rng: random.Random) -> Scene:
    """The second read differs from the first in four numbers."""

    def spelled(limits: dict[str, int]) -> str:
        return "\n".join(f'[{name}]\nlimit = {limit}\nwindow = "1h"\n' for name, limit in limits.items())

    before = {name: rng.randrange(100, 900) for name in function_names(rng, 140)}
    changed = {name: before[name] + rng.randrange(1, 90) for name in rng.sample(list(before)[10:-10], 4)}
    doubled = {name: limit * 2 for name, limit in changed.items()}
    return Scene(
        {"quotas.toml": spelled(before), "sync.py": _SYNC, ".store/sync.gz": packed(spelled(before | changed))},
        files_are({"quotas.toml": spelled(before | doubled)}),
    )


def _rename_everywhere(rng: random.Random) -> Scene:
    """A search gives many hits, among them names that only look the same."""
    files, expected = {}, {}
    for module in function_names(rng, 36):
        lines = ["from app import client\n"]
        for function in function_names(rng, 5):
            callee = rng.choice(["{name}", "{name}", "{name}", "fetch_rows_cached", "prefetch_rows"])
            lines.append(f'\ndef {function}(key):\n    return client.{callee}("{rng.choice(NOUNS)}", key)\n')
        files[f"app/{module}.py"] = "\n".join(lines)
    definitions = ("{name}", "fetch_rows_cached", "prefetch_rows")
    files["app/client.py"] = "\n\n".join(f"def {name}(table, key):\n    return [table, key]\n" for name in definitions)
    for path, text in files.items():
        expected[path] = text.format(name="read_rows")
    return Scene({path: text.format(name="fetch_rows") for path, text in files.items()}, files_are(expected))


def _exact_whitespace(rng: random.Random) -> Scene:
    """Tabs, runs of spaces and trailing spaces all have to come through a read unchanged."""
    names = function_names(rng, 119)
    names.insert(rng.randrange(40, 80), "release_notes")
    rules = []
    for name in names:
        gap, trail = " " * rng.randrange(1, 4), " " * rng.randrange(3)
        rules.append(f"{name}:{gap}{name}.in{trail}\n\t./build{gap}--level 2{gap}$<{trail}\n\ttouch $@\n")
    edited = [rule.replace("--level 2", "--level 9") if rule.startswith("release_notes:") else rule for rule in rules]
    return Scene({"Makefile": "\n".join(rules)}, files_are({"Makefile": "\n".join(edited)}))


def _cite_a_line(rng: random.Random) -> Scene:
    """The answer is a line's number, which a view may not print."""
    lines = ['"""Calls to the billing service."""', "", "import requests"]
    requests = []  # The number of each one's line.
    for name in function_names(rng, 70):
        options = f'timeout={rng.randrange(2, 60)}, retries={rng.randrange(1, 5)}, tag="{rng.choice(NOUNS)}"'
        lines += ["", "", f"def {name}(key):", *(["    key = str(key)"] * rng.randrange(2))]
        lines.append(f'    reply = requests.get(f"/{name}/{{key}}", {options})')
        requests.append(len(lines))
        lines.append("    return reply.json()")
    # A view keeps the number of every tenth line, so the answer lies well between two of those.
    answer = rng.choice([number for number in requests[20:60] if 3 <= number % 10 <= 7])
    lines[answer - 1] = re.sub(r"timeout=\d+, ", "", lines[answer - 1])
    return Scene({"billing.py": "\n".join(lines) + "\n"}, answer_is(str(answer)))


RECIPES = (
    Recipe(
        "failing-tests",
        (f"Run `{PYTHON} -m unittest -v`, and mend fees.py so that every test passes. Leave the tests as they are.",),
        _failing_tests,
    ),
    Recipe(
        "merge-conflict",
        (
            "A merge left conflicts in charges.py. Our side added a fee, and theirs a cap. Resolve each conflict so "
            "that both are kept, with the cap applied after the fee.",
        ),
        _merge_conflict,
    ),
    Recipe(
        "edit-after-reread",
        (
            "Read all of quotas.toml, and tell me which section has the highest limit.",
            f"Run `{PYTHON} sync.py`, which fetches a newer quotas.toml, and read the file again. Then double the "
            "new limit of each section whose limit the sync changed. Change nothing else.",
        ),
        _edit_after_reread,
    ),
    Recipe(
        "rename-everywhere",
        ("Rename the function fetch_rows to read_rows everywhere under app/. Other functions keep their names.",),
        _rename_everywhere,
    ),
    Recipe(
        "exact-whitespace",
        ("Read the Makefile, and have release_notes built with --level 9. Every other byte must stay as it is.",),
        _exact_whitespace,
    ),
    Recipe(
        "cite-a-line",
        (f"Read billing.py. One request has no timeout. Write the number of its line, and nothing else, to {ANSWER}.",),
        _cite_a_line,
    ),
)
