"""Test runs, builds and logs: telling them from each other, and from source code, by a sample of their lines."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from infold.calls import reads
from infold.folders.layouts import Layout
from infold.folders.lines import linekinds, signals, source, starts, thinning
from infold.folders.lines.linekinds import Kind
from infold.folders.lines.splitting import lines_of
from infold.folders.protocol import Declined, Section
from infold.wire.model import Call

_STAMPED = re.compile(
    r"\d:\d\d:\d\d|\d{4}[-/.年]\d\d?[-/.月]\d\d|^\[ {0,8}\d+\.\d+s?\]|^\W?1\d{9}|\blevel=\w|^[VDIWE]/\w"
    r"|\b(?:TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|FATAL|CRITICAL|SEVERE)[ \]:|]|^(?:npm|yarn|pnpm) [a-zA-Z]+!? "
)
_NUMBERED = re.compile(r" {0,8}\d+(?:\t|→|[:-](?!\d)| ?\| )")
_OPENING = re.compile(r"(?m)^(?:=+ test session starts|TAP version|bun test v| ?RUN +v\d|-+\n T E S T S)")
_RUNNER = re.compile(
    r"(?<![\w./-])(?:(test|pytest|unittest|jest|vitest|tox|rspec|bats)|build|lint|check|clippy|install|make|ninja|tsc"
    r"|mypy|ruff|eslint|mvn|gradle)(?![\w./-])"
)
_BULLET = re.compile(r"\s*+(?:[^\x00-\x7f]|\d+\)) ")  # Checklists and status tables have these too.
_BULKY = 8000  # Characters.
_UNRECOGNISED = "no times, levels, verdicts or diagnostics, and its lines are not alike"
_TESTS = (Kind.PASSED, Kind.SKIPPED, Kind.XFAILED, Kind.SUITE, Kind.START, Kind.FAILED)
_BUILD = (Kind.PROGRESS, Kind.DIAGNOSTIC, Kind.LEAD)


class _Output:
    name: str

    def fold(self, section: Section) -> Iterator[Layout]:
        kind, why = kind_of(section.text, section.context.call)
        if kind != self.name:
            raise Declined(why)
        lines = lines_of(section)
        if section.may_omit:
            yield thinning.thin(section, lines)
        if view := starts.shorten(section, lines):
            yield view


class TestsFolder(_Output):
    __test__ = False
    name = "tests"


class BuildFolder(_Output):
    name = "build"


class LogFolder(_Output):
    name = "log"


def kind_of(text: str, call: Call) -> tuple[str, str]:
    """Which folder the text is for, and why the others should decline it."""
    command = (reads.command_of(call) or "")[:500]
    kind, why = _judge(signals.sample(text, 8), text[:12_000], command)
    if why == _UNRECOGNISED and len(text) > _BULKY and reads.is_shell(call):
        return "log", "it is a command's bulky output"  # Every rare form of line stays, so a wrong guess is cheap.
    return kind, why


@lru_cache(maxsize=8)  # The three folders ask in turn.
def _judge(sample: tuple[str, ...], opening: str, command: str) -> tuple[str, str]:
    size = len(sample)
    if size < 3 or sum(bool(_NUMBERED.match(line)) for line in sample) > size * 0.7:
        return "", "too few lines, or numbered like a file that was read"
    bodies = [linekinds.body(line) for line in sample]
    kinds = [linekinds.kind_of(body) for body in bodies]
    counts = Counter(kinds)
    plain = [at for at, kind in enumerate(kinds) if kind is Kind.PLAIN]
    stamped = {at for at in plain if _is_stamped(sample[at], bodies[at])}
    code = sum(source.is_code(bodies[at]) for at in plain if at not in stamped)
    tests = sum(kind in _TESTS and not _BULLET.match(body) for kind, body in zip(kinds, bodies, strict=True))
    tests = max(tests, counts[Kind.PASSED] if counts[Kind.PASSED] > size * 0.6 else 0)
    build = sum(counts[kind] for kind in _BUILD)
    if _OPENING.search(opening, 0, 600) or (counts[Kind.TOTAL] and code < size / 2):
        return "tests", "it is a test run"
    if code > size / 4:
        return "", "it looks like source code"
    if tests >= max(3, build):
        return "tests", "it is a test run"
    pointers = sum(bool(linekinds.POINTER.match(body)) or "^^" in body or "= help: " in body for body in bodies)
    if build + 2 * pointers >= 3 or (build + pointers and counts[Kind.SNIPPET] > 2):
        return "build", "it is a build"
    if len(stamped) + counts[Kind.FRAME] >= size * 0.3 or (not code and (_is_repetitive(sample) or _cycles(opening))):
        return "log", "it is a log"
    if code <= size / 10 and (tests or build) and (runner := _RUNNER.search(command)):
        return ("tests", "it is a test run") if runner[1] else ("build", "it is a build")
    return "", _UNRECOGNISED if code <= size / 10 else "it may be source code"


def _is_stamped(line: str, body: str) -> bool:
    if len(body) < len(line.rstrip()) and line[:1] != " ":
        return True
    found = _STAMPED.search(line, 0, 80)
    return found is not None and line[:1] not in " \t{" and not re.search(r"[\"'(]", line[: found.start()])


def _is_repetitive(sample: tuple[str, ...]) -> bool:
    """Lines of words and numbers that differ in little but the numbers."""
    worded = [line for line in sample if line.count(" ") > 1 and re.search(r"\d", line)]
    if len(worded) < max(12, len(sample) * 0.6):
        return False
    shapes = [" ".join(signals.shape(line).split()[:5]) for line in worded]
    return len(set(shapes)) <= len(shapes) * 0.6 and sum(shape.count(" ") > 0 for shape in shapes) > len(shapes) / 2


def _cycles(text: str) -> bool:
    """A block of many lines that comes again with other numbers, which a sample is too small to show."""
    lines = [line for line in dict.fromkeys(text.split("\n")) if " " in line]
    forms = set(signals.skeletons(lines))
    return len(lines) >= 60 and 10 <= len(forms) <= len(lines) / 2
