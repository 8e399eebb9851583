"""Tasks whose answer is one line in the long output of a command."""

import random

from infold.measure.trials.starter.scene import (
    ANSWER,
    NOUNS,
    PYTHON,
    Recipe,
    Scene,
    answer_is,
    code_word,
    function_names,
    packed,
    printer,
)

_STATUS = '''"""Shows the import job's shards. Each call shows the job a little later, and nothing keeps the past."""

import gzip
import json
from pathlib import Path

store = Path(__file__).parent / ".store" / "status.gz"
moments = json.loads(gzip.decompress(store.read_bytes()))
print(moments[0])
store.write_bytes(gzip.compress(json.dumps(moments[1:] or moments).encode()))
'''


def _cause_in_a_log(rng: random.Random) -> Scene:
    """The errors are loud and all alike. Their cause is a quiet line well before them."""
    culprit, cause_at = code_word(rng), rng.randrange(120, 200)
    messages = {cause_at: f"INFO  deploy {culprit} applied: db.pool_size 64 -> 4"}
    for at in rng.sample([at for at in range(10, 390) if at != cause_at], 11):
        setting = rng.choice(["cache.ttl", "log.keep_days", "mail.batch", "ui.page_size"])
        messages[at] = f"INFO  deploy {code_word(rng)} applied: {setting} {rng.randrange(99)} -> {rng.randrange(99)}"
    lines = []
    for at in range(400):
        message = f"INFO  GET /{rng.choice(NOUNS)}/{rng.randrange(9000)} 200 in {rng.randrange(5, 90)} ms"
        if at > cause_at + 70 and rng.random() < 0.4:
            message = f"ERROR GET /{rng.choice(NOUNS)} 500: no free connection after 30 s"
        lines.append(f"2026-03-02 10:{at // 60:02}:{at % 60:02} {messages.get(at, message)}")
    return Scene(printer("logs", "Prints the shop's log.", {"": "\n".join(lines)}), answer_is(culprit))


def _rare_warnings(rng: random.Random) -> Scene:
    """Hundreds of warnings have one shape, and a few of them name something that no other does."""
    deprecated = function_names(rng, 7)
    named = [rng.choice(deprecated[:3]) for _ in range(260)]
    for at, rare in zip(rng.sample(range(30, 230), 4), deprecated[3:], strict=True):
        named[at] = rare
    lines = [
        f"src/{rng.choice(NOUNS)}.c:{rng.randrange(9, 900)}:{rng.randrange(5, 30)}: warning: '{name}' is deprecated"
        for name in named
    ]
    log = "\n".join(["Compiling 20 files", *lines, f"Build finished with {len(lines)} warnings"])
    return Scene(printer("build", "Builds the project.", {"": log}), answer_is(*deprecated, in_any_order=True))


def _odd_change_in_a_diff(rng: random.Random) -> Scene:
    """Every hunk makes the same change, and one makes another beside it."""
    modules = function_names(rng, 60)
    culprit = modules[rng.randrange(20, 45)]
    hunks = []
    for module in modules:
        limit, line = rng.randrange(10, 99), rng.randrange(5, 300)
        comparison = ">=" if module == culprit else ">"
        hunks.append(
            f"diff --git a/{module}.py b/{module}.py\n--- a/{module}.py\n+++ b/{module}.py\n"
            f"@@ -{line},4 +{line},4 @@ def {module}(order):\n     total = order.total()\n"
            f"-    if total > settings.get_value({limit}):\n+    if total {comparison} settings.value({limit}):\n"
            "         return None\n     return total"
        )
    files = printer("review", "Prints the change that is up for review.", {"": "\n".join(hunks)})
    return Scene(files, answer_is(f"{culprit}.py"))


def _passing_state(rng: random.Random) -> Scene:
    """Five outputs are nearly the same, and what matters shows in only one."""
    shards = [f"shard-{code_word(rng)}" for _ in range(70)]
    troubled = shards[rng.randrange(20, 50)]
    moments = []
    for moment in range(1, 6):
        states = dict.fromkeys(shards, "done" if moment == 5 else "copying")
        if moment == 3:
            states[troubled] = "restarting"
        rows = [f"{shard}  {state:<10}  node-{number % 7}" for number, (shard, state) in enumerate(states.items())]
        heading = "import: finished" if moment == 5 else f"import: running, {moment * 20}%"
        moments.append("\n".join([heading, f"{'SHARD':<13}  {'STATE':<10}  NODE", *rows]))
    return Scene({"status.py": _STATUS, ".store/status.gz": packed(moments)}, answer_is(troubled))


RECIPES = (
    Recipe(
        "cause-in-a-log",
        (
            f"The shop began to fail this morning. Read the log that `{PYTHON} logs.py` prints, find the deploy "
            f"that caused it, and write its id, and nothing else, to {ANSWER}.",
        ),
        _cause_in_a_log,
    ),
    Recipe(
        "rare-warnings",
        (
            f"Run `{PYTHON} build.py`. Write the name of every deprecated function that it warns of to {ANSWER}, "
            "each once, one to a line.",
        ),
        _rare_warnings,
    ),
    Recipe(
        "odd-change-in-a-diff",
        (
            f"`{PYTHON} review.py` prints a change that should only rename get_value to value. In one file it also "
            f"changes behaviour. Write that file's name, and nothing else, to {ANSWER}.",
        ),
        _odd_change_in_a_diff,
    ),
    Recipe(
        "passing-state",
        (
            f"Run `{PYTHON} status.py` again and again, one call at a time, until the import has finished. One shard "
            f"will have trouble on the way. Write its name, and nothing else, to {ANSWER}.",
        ),
        _passing_state,
    ),
)
