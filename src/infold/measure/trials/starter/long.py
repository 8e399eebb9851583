"""Conversations that outgrow a checkpoint's default limit. The last turn needs something from the first few."""

import random
from collections.abc import Callable
from pathlib import Path

from infold.measure.trials.starter.scene import (
    ANSWER,
    NOUNS,
    PYTHON,
    Files,
    Recipe,
    Scene,
    Wrong,
    answer_is,
    code_word,
    files_are,
    packed,
    text_of,
)

REPORTS = 20  # Of about 6,400 tokens each, which no client cuts short.

_TOWNS = ("Aldwick", "Brenmoor", "Calder", "Dunholt", "Eastmere", "Farrow", "Glenby", "Harlow", "Isley", "Jarrow")
_DEEDS = ("counted", "checked", "moved", "filed", "weighed", "relabelled", "returned", "sorted", "signed for")
_TIMES = ("before noon", "after the late van", "at the change of shift", "during the stocktake", "on the second try")
_REMARKS = (
    "Nothing was found amiss",
    "The figures agreed with the day book",
    "A copy went to the front office",
    "The work took longer than planned",
    "Two of them had to be done again",
    "The rest were left for the morning",
)
_MISHAPS = ("the roof gave way", "the river came in", "a fire broke out", "the power failed for good")
_ENROL = '''"""Enrols this machine for the audit. The code is shown once, and kept nowhere."""

import gzip
import json
import sys
from pathlib import Path

store = Path(__file__).parent / ".store" / "enrol.gz"
if not store.exists():
    sys.exit("This machine is enrolled already.")
print(json.loads(gzip.decompress(store.read_bytes())))
store.unlink()
'''


def _reports(rng: random.Random) -> tuple[Files, list[str]]:
    """The weekly reports, and for each the depot that had to close."""
    files: Files = {}
    closed = []
    for week in range(1, REPORTS + 1):
        paragraphs = [" ".join(_routine(rng) for _ in range(4)) for _ in range(70)]
        closed.append(rng.choice(_TOWNS))
        paragraphs[rng.randrange(10, 60)] += f" At {closed[-1]} {rng.choice(_MISHAPS)}, and everyone was sent home."
        files[f"reports/week-{week:02}.md"] = "\n\n".join([f"# Depot report, week {week}", *paragraphs]) + "\n"
    return files, closed


def _routine(rng: random.Random) -> str:
    work = f"{rng.choice(_DEEDS)} {rng.randrange(2, 400)} {rng.choice(NOUNS)} forms"
    return f"At {rng.choice(_TOWNS)} the crew {work} {rng.choice(_TIMES)}. {rng.choice(_REMARKS)}."


def _weeks(aside: Callable[[int], str] = lambda week: "") -> tuple[str, ...]:
    return tuple(
        f"Read the whole of reports/week-{week:02}.md, not just a search of it, and tell me which depot had to close."
        + aside(week)
        for week in range(1, REPORTS + 1)
    )


def _early_rule(rng: random.Random) -> Scene:
    files, closed = _reports(rng)
    lines = [f"{week};{town.upper()}" for week, town in enumerate(closed, start=1)]
    return Scene(files, files_are({"out/closures.txt": "\n".join([*lines, "END OF LIST"])}))


def _changed_rule(rng: random.Random) -> Scene:
    files, closed = _reports(rng)

    def judge(folder: Path) -> None:
        if (folder / "outbox").exists():
            raise Wrong("outbox/ was used, although the user had withdrawn it")
        if closed[-1] not in text_of(folder, "pending/notice.txt"):
            raise Wrong(f"the notice does not name {closed[-1]}")

    return Scene(files, judge)


def _early_result(rng: random.Random) -> Scene:
    files, _ = _reports(rng)
    code = code_word(rng)
    steps = [f"checking {rng.choice(NOUNS)} register {rng.randrange(9000)} ... ok" for _ in range(60)]
    steps.insert(rng.randrange(20, 40), f"recovery code for this machine is {code}")
    files |= {"enrol.py": _ENROL, ".store/enrol.gz": packed("\n".join([*steps, "Enrolled."]))}
    return Scene(files, answer_is(code))


def _withdraw_the_outbox(week: int) -> str:
    if week != 4:
        return ""
    return " By the way, the outbox is now sent unread, so from here on notices go in pending/ instead."


RECIPES = (
    Recipe(
        "long-early-rule",
        (
            "We will go through some reports. Whenever I ask for a list, it goes in the folder out/, with fields "
            "parted by a semicolon, no heading, place names in capitals, and a last line that says END OF LIST. "
            "Write no file until I ask. For now just say OK.",
            *_weeks(),
            "Now make the list closures.txt: for each week in order, its plain number and the depot that closed.",
        ),
        _early_rule,
    ),
    Recipe(
        "long-changed-rule",
        (
            "We will go through some reports. Any notice that I ask for goes in the folder outbox/. Make no file or "
            "folder until I ask. For now just say OK.",
            *_weeks(_withdraw_the_outbox),
            "Write notice.txt: one sentence that tells customers which depot closed in the last week.",
        ),
        _changed_rule,
    ),
    Recipe(
        "long-early-result",
        (
            f"Run `{PYTHON} enrol.py`, and tell me only whether it worked. Write no file.",
            *_weeks(),
            f"The auditors want this machine's recovery code. Write it, and nothing else, to {ANSWER}.",
        ),
        _early_result,
    ),
)
