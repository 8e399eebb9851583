"""Shows the events of `go test -json` as the run that they describe: totals, and all that failing tests printed."""

from collections import Counter
from typing import Any

from infold import markers
from infold.folders.kinds.data.values import Run, Stray
from infold.folders.lines import signals
from infold.folders.protocol import Section, View

_CHATTER = ("=== RUN", "=== PAUSE", "=== CONT", "=== NAME", "--- PASS")
_OUTCOMES = {"pass": "passed", "fail": "failed", "skip": "skipped"}


def recognises(pieces: list[Any]) -> bool:
    events = [item for piece in pieces if isinstance(piece, Run) for item in piece.items]
    return (
        all(isinstance(piece, Run | Stray) for piece in pieces)
        and all("Action" in event and all(type(value) in (str, bytes) for value in event.values()) for event in events)
        and any("Output" in event and "Package" in event for event in events)
    )


def view(pieces: list[Any], section: Section) -> View:
    printed: dict[tuple[str, str], list[str]] = {}  # By package and test, since parallel tests interleave.
    outcomes: dict[tuple[str, str], str] = {}
    for number, piece in enumerate(pieces):
        if isinstance(piece, Stray):
            printed[f"\0{number}", ""] = [piece.text]
            continue
        for event in piece.items:
            test = (str(event.get("Package", "")), str(event.get("Test", "")))
            printed.setdefault(test, []).append(str(event.get("Output", "")))
            if event["Action"] in _OUTCOMES and outcomes.get(test) != "failed":  # A later run does not undo a failure.
                outcomes[test] = _OUTCOMES[event["Action"]]
    asked = signals.asked(section.context)
    by_package: dict[str, list[str]] = {}
    for package, name in sorted(printed, key=lambda test: not test[1]):
        lines = [line for line in "".join(printed[package, name]).split("\n") if line.strip()]
        outcome = outcomes.get((package, name), "unfinished") if name else ""
        by_package.setdefault(package, []).extend(_shown(name, outcome, lines, name.lower() in asked))
    totals = Counter(outcomes.get(test, "unfinished") for test in printed if test[1])
    says = ", ".join(f"{number} {outcome}" for outcome, number in totals.items()) or "no tests"
    heading = markers.marker(section.id, f"go test -json shown as text: {says}. Unfold for passing tests and times")
    packages = dict.fromkeys(package for package, _ in printed)
    return View(
        "\n".join([heading, *(line for package in packages for line in by_package[package])]) + "\n", "rendering"
    )


def _shown(name: str, outcome: str, lines: list[str], asked: bool) -> list[str]:
    said = [line for line in lines if not line.lstrip().startswith(_CHATTER)]
    if outcome == "passed" and not asked:
        said = list({signals.shape(line): line for line in said if signals.is_error(line)}.values())
        return [f"--- PASS: {name}", *said] if said else []
    verdicts = [line for line in lines if line.lstrip().startswith(("--- FAIL", "--- SKIP", "--- PASS"))]
    if name and not verdicts:
        verdicts = [f"--- {name}: {outcome}"]
    return verdicts * bool(name) + [line for line in said if not (name and line in verdicts)]
