"""Test runs, builds and logs: telling them from each other, and from source code, by a sample of their lines."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from infold.calls import reads
from infold.folders.layouts import Layout
from infold.folders.lines import linekinds, signals, source, starts, thinning
from infold.folders.lines.linekinds import Kind
from infold.folders.lines.splitting import lines_of
from infold.folders.protocol import Declined, Section
from infold.wire.model import Call

_STAMPED = re.compile(
    r"^(?:\[ {0,8}\d+\.\d+s?\]|\W?1\d{9}|[VDIWE]/\w|(?:npm|yarn|pnpm) [a-zA-Z]+!? )"
    r"|\d(?::\d\d:\d\d|\d{3}[-/.年]\d\d?[-/.月]\d\d)"
    r"|\b(?:level=\w|(?:TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|FATAL|CRITICAL|SEVERE)[ \]:|])"
)
_OPENS_VALUE = re.compile(r"[\"'(]")
_NUMBERED = re.compile(r" {0,8}\d+(?:\t|→|[:-](?!\d)| ?\| )")
_OPENING = re.compile(r"(?m)^(?:=+ test session starts|TAP version|bun test v| ?RUN +v\d|-+\n T E S T S)")
_RUNNER = re.compile(
    r"(?<![\w./-])(?:(?P<tests>test|pytest|unittest|jest|vitest|tox|rspec|bats)"
    r"|build|lint|check|clippy|install|make|ninja|tsc|mypy|ruff|eslint|mvn|gradle)(?![\w./-])"
)
_BULLET = re.compile(r"\s*+(?:[^\x00-\x7f]|\d+\)) ")  # Checklists and status tables have these too.
_BULKY = 3000  # Characters.
_OPENING_READ = 12_000  # Characters.
_TESTS = (Kind.PASSED, Kind.SKIPPED, Kind.XFAILED, Kind.SUITE, Kind.START, Kind.FAILED)
_BUILD = (Kind.PROGRESS, Kind.DIAGNOSTIC, Kind.LEAD)


class Judgement(NamedTuple):
    folder: str  # Empty if the text is for none of the three.
    why: str  # What the others say when they decline it.


_TEST_RUN = Judgement("tests", "it is a test run")
_A_BUILD = Judgement("build", "it is a build")
_UNRECOGNISED = Judgement("", "no times, levels, verdicts or diagnostics, and its lines are not alike")


class _OutputFolder:
    """The three folders fold alike. They have their own names so that feedback on one kind does not loosen all."""

    name: str

    def fold(self, section: Section) -> Iterator[Layout]:
        judgement = kind_of(section.text, section.context.call)
        if judgement.folder != self.name:
            raise Declined(judgement.why)
        lines = lines_of(section)
        if section.may_omit:
            thinned = thinning.thin(section, lines)
            if thinned.gaps or thinned.cuts:
                yield thinned
        if shortened := starts.shorten(section, lines):
            yield shortened


class TestsFolder(_OutputFolder):
    __test__ = False  # pytest would collect it by its name.
    name = "tests"


class BuildFolder(_OutputFolder):
    name = "build"


class LogFolder(_OutputFolder):
    name = "log"


def kind_of(text: str, call: Call) -> Judgement:
    command = (reads.command_of(call) or "")[:500]
    judgement = _judge(signals.sample(text, 8), text[:_OPENING_READ], command)
    if judgement == _UNRECOGNISED and len(text) > _BULKY and reads.is_shell(call):
        return Judgement("log", "it is a command's bulky output")  # Only routine lines go, so a wrong guess is cheap.
    return judgement


class _Signs:
    """How many lines of a sample speak for each kind of output."""

    def __init__(self, sample: tuple[str, ...]) -> None:
        self.kinds = Counter[Kind]()
        self.stamped = self.code = self.verdicts = self.pointers = 0
        for line in sample:
            body = linekinds.body(line)
            kind = linekinds.kind_of(body)
            self.kinds[kind] += 1
            if kind is Kind.PLAIN and _is_stamped(line, body):
                self.stamped += 1
            elif kind is Kind.PLAIN and source.is_code(body):
                self.code += 1
            elif kind in _TESTS and not _BULLET.match(body):
                self.verdicts += 1
            if linekinds.POINTER.match(body) or "^^" in body or "= help: " in body:
                self.pointers += 1
        if self.kinds[Kind.PASSED] > len(sample) * 0.6:
            self.verdicts = max(self.verdicts, self.kinds[Kind.PASSED])
        self.build = sum(self.kinds[kind] for kind in _BUILD)


@lru_cache(maxsize=8)  # The three folders ask in turn.
def _judge(sample: tuple[str, ...], opening: str, command: str) -> Judgement:
    size = len(sample)
    if size < 3 or sum(bool(_NUMBERED.match(line)) for line in sample) > size * 0.7:
        return Judgement("", "too few lines, or numbered like a file that was read")
    signs = _Signs(sample)
    if _OPENING.search(opening, 0, 600) or (signs.kinds[Kind.TOTAL] and signs.code < size / 2):
        return _TEST_RUN
    if signs.code > size / 4:
        return Judgement("", "it looks like source code")
    if signs.verdicts >= max(3, signs.build):
        return _TEST_RUN
    quotes_source = signs.build + signs.pointers > 0 and signs.kinds[Kind.SNIPPET] > 2
    if signs.build + 2 * signs.pointers >= 3 or quotes_source:
        return _A_BUILD
    is_stamped = signs.stamped + signs.kinds[Kind.FRAME] >= size * 0.3
    if is_stamped or (not signs.code and (_is_repetitive(sample) or _cycles(opening))):
        return Judgement("log", "it is a log")
    if signs.code > size / 10:
        return Judgement("", "it may be source code")
    runner = _RUNNER.search(command)
    if runner and (signs.verdicts or signs.build):
        return _TEST_RUN if runner["tests"] else _A_BUILD
    return _UNRECOGNISED


def _is_stamped(line: str, body: str) -> bool:
    """Whether a time, level or tag starts the line. One inside quotes or brackets may be a value in source code."""
    if len(body) < len(line.rstrip()) and not line.startswith(" "):
        return True
    if line.startswith((" ", "\t", "{")):
        return False
    found = _STAMPED.search(line, 0, 80)
    return found is not None and not _OPENS_VALUE.search(line, 0, found.start())


def _is_repetitive(sample: tuple[str, ...]) -> bool:
    """Lines of words and numbers that differ in little but the numbers."""
    worded = [line for line in sample if line.count(" ") > 1 and re.search(r"\d", line)]
    if len(worded) < max(12, len(sample) * 0.6):
        return False
    shapes = [" ".join(signals.shape(line).split()[:5]) for line in worded]
    return len(set(shapes)) <= len(shapes) * 0.6 and sum(" " in shape for shape in shapes) > len(shapes) / 2


def _cycles(text: str) -> bool:
    """A block of many lines that comes again with other numbers, which a sample is too small to show."""
    lines = [line for line in dict.fromkeys(text.split("\n")) if " " in line]
    forms = set(signals.skeletons(lines))
    return len(lines) >= 60 and 10 <= len(forms) <= len(lines) / 2
