"""Shows the events of `go test -json` as the run that they describe: totals, and all that failing tests printed."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from infold.folders.kinds.data.values import Run, Stray
from infold.folders.layouts import Rewriting
from infold.folders.lines import signals
from infold.folders.protocol import Section

_CHATTER = ("=== RUN", "=== PAUSE", "=== CONT", "=== NAME", "--- PASS")
_VERDICTS = ("--- FAIL", "--- SKIP", "--- PASS")
_OUTCOMES = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_HOW = "Unfold for passing tests and times"


@dataclass(slots=True)
class _Test:
    """Or, with no name, what a package printed outside its tests."""

    name: str
    outcome: str = "unfinished"
    printed: list[str] = field(default_factory=list)

    @property
    def lines(self) -> list[str]:
        return [line for line in "".join(self.printed).split("\n") if line.strip()]

    @property
    def made_verdicts(self) -> tuple[str, str]:
        """Lines that name it where the view has no verdict of its own."""
        return f"--- {self.name}: {self.outcome}", f"--- PASS: {self.name}"


def recognises(pieces: list[Any]) -> bool:
    events = [item for piece in pieces if isinstance(piece, Run) for item in piece.items]
    return (
        all(isinstance(piece, Run | Stray) for piece in pieces)
        and all("Action" in event and all(type(value) in (str, bytes) for value in event.values()) for event in events)
        and any("Output" in event and "Package" in event for event in events)
    )


def layout(pieces: list[Any], section: Section) -> Rewriting:
    tests = _tests(pieces)
    asked = signals.asked(section.context)
    rows = [row for test in tests for row in _shown(test, test.name.lower() in asked)]
    totals = Counter(test.outcome for test in tests if test.name)
    says = ", ".join(f"{number} {outcome}" for outcome, number in totals.items()) or "no tests"
    body = "".join(f"{row}\n" for row in rows)
    return Rewriting(
        f"go test -json shown as text: {says}. {_HOW}", body, "rendering", lambda view: _follows(view, tests)
    )


def _tests(pieces: list[Any]) -> list[_Test]:
    """Package by package, since parallel tests interleave. A package's own lines follow its tests."""
    packages: dict[str | int, dict[str, _Test]] = {}
    for number, piece in enumerate(pieces):
        if isinstance(piece, Stray):
            packages[number] = {"": _Test("", printed=[piece.text])}
            continue
        for event in piece.items:
            name = str(event.get("Test", ""))
            test = packages.setdefault(str(event.get("Package", "")), {}).setdefault(name, _Test(name))
            test.printed.append(str(event.get("Output", "")))
            if event["Action"] in _OUTCOMES and test.outcome != "failed":  # A later run does not undo a failure.
                test.outcome = _OUTCOMES[event["Action"]]
    found = []
    for tests in packages.values():
        found += sorted(tests.values(), key=lambda test: not test.name)  # The package's own output comes last.
    return found


def _shown(test: _Test, is_asked_for: bool) -> list[str]:
    lines = test.lines
    said = [line for line in lines if not line.lstrip().startswith(_CHATTER)]
    if not test.name:
        return said
    without_verdict, passing = test.made_verdicts
    if test.outcome == "passed" and not is_asked_for:
        errors = {signals.shape(line): line for line in said if signals.is_error(line)}
        return [passing, *errors.values()] if errors else []
    verdicts = [line for line in lines if line.lstrip().startswith(_VERDICTS)] or [without_verdict]
    return verdicts + [line for line in said if line not in verdicts]


def _follows(view: str, tests: list[_Test]) -> bool:
    """Whether the rows come test by test, each from the test whose verdict is above it, with no failure missing."""
    rows = view.split("\n")[1:-1]
    position = 0
    for test in tests:
        unused = Counter([*test.lines, *test.made_verdicts])
        start = position
        # A test's rows open with its verdict. Only a package's own lines have none.
        may_open = position < len(rows) and (not test.name or rows[position].lstrip().startswith("--- "))
        while may_open and position < len(rows) and unused[rows[position]] > 0:
            unused[rows[position]] -= 1
            position += 1
        if test.name and test.outcome == "failed" and position == start:
            return False
    return position == len(rows)
