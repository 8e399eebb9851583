"""What each line of a log, build or test run is. This is the one home of what runners and compilers print."""

import re
from collections.abc import Sequence
from enum import Enum

from infold.folders.lines import signals

TIME = re.compile(r"(?:(?<![\d:.])|(?<=/\d{4}:))\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?")
_STAMP = r"\[?(?:\d{4}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z]{2} [ \d]\d )?\d\d:\d\d:\d\d[.,\d]{0,10}(?:Z|[-+][\d:]{4,5})?\]?"
# What CI systems, task runners and containers put before each line: job and step, time, tag, time.
_PREFIX = re.compile(
    rf"\ufeff?(?:[^\t]{{1,120}}+\t[^\t]{{1,200}}+\t\ufeff?(?=\d{{4}}-))?(?:{_STAMP}(?: |$))?"
    r"(?:\[[A-Za-z][^\]]{0,60}+\](?: {1,3}\|)?(?: |$)|[A-Za-z][\w.-]{1,60}+ {1,30}+\| |#\d+ \d+\.\d+ )?"
    rf"(?:{_STAMP}(?: |$))?"  # A program's own time, after that of the CI system.
)


class Kind(Enum):
    PASSED = "passed"
    SKIPPED = "skipped"
    XFAILED = "xfailed"
    SUITE = "suite(s) ok"
    START = "start"
    ROUTINE = "routine"  # Such as a row of dots.
    FAILED = "failed"
    TOTAL = "total"
    PROGRESS = "progress"
    LEAD = "lead"  # "In file included from", before a diagnostic, or source far above a failing line.
    SNIPPET = "snippet"  # Source, carets and notes under a diagnostic.
    FRAME = "frame"
    DIAGNOSTIC = "diagnostic"
    ERROR = "error"
    EXACT = "exact"  # Part of a diff.
    PLAIN = "plain"
    BLANK = "blank"

    __hash__ = object.__hash__  # Enum's own runs in Python, once for each line.


VERDICTS = frozenset({Kind.PASSED, Kind.SKIPPED, Kind.XFAILED, Kind.SUITE, Kind.START, Kind.FAILED, Kind.TOTAL})

_LOCATION = (  # A file and a line. A time is neither.
    r"(?:[A-Za-z]:)?(?![^\s:()]{0,300}?(?<![^\s\[T])\d\d:\d\d:\d\d|\d:)[^\s:()]{1,300}+"
    r"(?::\d+:\d+|\(\d+,\d+\)|:\[\d+,\d+\]|(?::\d+|\(\d+\))(?=: (?i:warn|error|fatal)))"
)
DIAGNOSTIC = re.compile(rf"\s{{0,40}}+(?:[ew]: (?:file://)?)?({_LOCATION}|\d+:\d+(?=  +(?:error|warning) ))[: ](.*)")
POINTER = re.compile(r"\s{0,40}+(?:-->|┌─|╭─\[) ?([^\s\]]+:\d+)")
# javac and rustc give many faults one headline, and say below it which this is.
DETAIL = re.compile(r"^ {1,4}(?:symbol|required|found|reason) {0,3}: .*|\^ expected .*")
# A line that a suggested fix adds or removes. Ruff gives a removed line no number.
CHANGE = re.compile(r" {0,8}+(?:\d++ {1,4}+)?[+-](?: |$)")
_PYTEST = r"[^\s:]{1,300}+::.{1,500}? "
_CTEST = r"\d++/\d++ Test ++#\d++: \S++ \.*+"
_PATTERNS = {  # Matched against a line less its prefix and indentation. The first to match wins.
    Kind.TOTAL: (
        r"test result: |Tests run: \d|Ran \d+ tests?|(?:OK|FAILED)(?: \(\w+=|$)|(?:=++ )?\d++ (?:passed|failed)\b"
        r"|(?:Tests|Test Suites|Test Files|Snapshots):? ++\d|\d++ (?:pass|fail|skip)(?:ing|ped)?\b"
        r"|\d++ tests? completed|[#ℹ] (?:tests|pass|fail|skip\w*) +\d|1\.\.\d+$|BUILD (?:SUCCESS|FAIL)"
        r"|\d++ (?:examples|tests|runs), \d|\d++% tests passed, |\[  PASSED  \] \d"
    ),
    Kind.FAILED: (
        rf"--- FAIL: |not ok\b|(?:FAILED|ERROR) [^\s:]{{1,300}}+::|{_PYTEST}(?:FAILED|ERROR)\b|(?:FAIL|ERROR): \w+ \("
        r"|[✗✘✕✖×●] \S|\(fail\) |FAIL {1,2}\S|_{3,200}+ .{1,300} _{3}|---- .{1,300} std(?:out|err) ----|\d{1,3}\) \w"
        rf"|{_CTEST}\*\*\*(?!Skipped)|\[  FAILED  \] \S++ \(|Failed \S++ \[|FAIL: \S++$"
    ),
    Kind.PASSED: (
        rf"--- PASS: |ok \d+\b(?!.{{0,300}}# (?i:skip))|PASSED \S|{_PYTEST}PASSED\b|[✓✔√] |\(pass\) "
        r"|PASS \[ *[\d.]+s\]|\[gw\d+\] \[ *\d+%\] PASSED |(?:# ++)?ok - "
        rf"|{_CTEST} ++Passed |\[ {{7}}OK \] |Passed \S++ \[|PASS: \S++$|\d++/\d++ \S.{{0,200}}?  OK ++[\d.]++s$"
        r"|\S{1,300}+ \.{2,200}+ ok$"
    ),
    Kind.SKIPPED: rf"--- SKIP: |ok \d|{_PYTEST}SKIPPED\b|SKIPPED [^\s\[]|[○↓﹣] |\((?:skip|todo)\) ",
    Kind.XFAILED: rf"{_PYTEST}XFAIL\b",
    Kind.SUITE: r"ok {1,2}\t(?!.*coverage: \d)|PASS {1,2}\S",  # A suite's coverage is a result of its own.
    Kind.START: (
        r"=== (?:RUN|PAUSE|CONT|NAME) |# Subtest: |running \d+ tests?$|Running \w++\.[\w.$]++$"
        r"|Start ++\d++: \S|\[ RUN {6}\] "
    ),
    Kind.ROUTINE: (
        r"\? {1,3}\t|PASS$|duration_ms: [\d.]+$|type: '(?:test|suite)'$|---$"
        r"|(?:\S{1,300}+ )?[.sx]{1,200}+ *+\[ *\d+%\]$"
    ),
    Kind.PROGRESS: (
        r"\[ *\d+(?:%|/\d+)\] (?:Buil[dt]|Link|Compil|Generat|Scanning|Automatic|[A-Z]{2,6} +\S++$|\S*(?:cc|\+\+) -)"
        r"|go: (?:downloading|finding|extracting) |\+\+\+ [^/]"
        r"|(?:Compiling|Checking|Download(?:ing|ed)|Fresh|Installing|Unpacking|Fetching) [\w@./:+-]++ [v(\d]"
        r"|Download(?:ing|ed) (?:from |http|\S+\.(?:whl|gz|metadata))|Collecting [\w.-]++(?:$|[<>=!~\[]| \()"
        r"|Requirement already satisfied: |Using cached |(?:Get|Hit):\d+ |Selecting previously |Preparing to unpack "
        r"|Setting up \S+ \(|g?make(?:\[\d+\])?: (?:Entering|Leaving|Nothing)|Making \w+ in |npm http |Progress \(\d"
        r"|(?:CC|CXX|CCLD|CXXLD|AR|LD|GEN|FC|PPFC|CPPAS)  +\S|libtool: (?:compile|link|install|relink|finish): "
        r"|checking (?:for|whether|if|how) .{1,200}\.\.\. |-- (?:Looking for|Performing Test|Detecting|Installing:)"
        r"|> Task :\S++(?: (?:UP-TO-DATE|NO-SOURCE|SKIPPED|FROM-CACHE))?$|Copying file from |copying \S+ -> "
        r"|[0-9a-f]{12}: (?:Pull|Wait|Download|Verify|Already|Extract)|Doc-tests \w+$"
        r"|[\w-]++\..{1,400}?: (?:Refreshing state|Reading|Creating|Modifying|Still \w++)\.\.\.(?: \[|$)"
        r"|[\w-]++\..{1,400}?: Read complete after |Processing triggers for |\(Reading database |━{20}"
        r"|(?:\S{0,200}[/\\])?(?:g?cc|[cg]\+\+|clang(?:\+\+)?|(?i:csc|cl|vbc)\.exe) [-/].{100}"
    ),
    Kind.FRAME: (
        r"at \S.{0,400}?(?:[:(]\d++(?::\d++)?\)?|\((?:Native M|Unknown S|<anon)[\w>]++\)|:line \d++)(?:$| ~?\[)"
        r"|File \".{1,400}?\", line \d|#\d{1,3} {1,2}(?:0x|/|\{main|\[internal|[A-Z]:\\|\S{1,300}\(\d+\))"
        r"|\.\.\. \d+ (?:more|common)|\S{1,300}\.go:\d+ \+0x|\d{1,3}: (?: *0x|<|\w+::)|from \S{1,300}:\d+:in "
        r"|❯ .{0,200}:\d++:\d++$"
    ),
    Kind.LEAD: (
        r"In file included from |from \S{1,300}:\d+[,:]$|\S{1,300}: (?:In (?:\w+ ){0,2}(?:function|constructor)|At top)"
    ),
    Kind.SNIPPET: (
        r"(?:>? ?\d++ {0,3}|\.\.\. {0,9})?[|│](?: |$)|\d++ [~+-](?: |$)|= (?:help|note)|help: |-->|::: |\.\.\.$"
        rf"|[~^][~^ ]*+$|{_LOCATION}: note: "
    ),
}
_KINDS = re.compile("|".join(f"(?P<{kind.name}>{pattern})" for kind, pattern in _PATTERNS.items()))
_VERDICT = re.compile(  # Runners that give it after the test's name.
    r" (?:(?P<FAILED>\.\.\. (?:FAILED|FAIL|ERROR)$|<<< (?:FAILURE|ERROR)!|> [^>]*? FAILED$)"
    r"|(?P<PASSED>\.\.\. ok$|> [^>]*? PASSED$)|(?P<SKIPPED>\.\.\. (?:ignored|skipped)\b|> [^>]*? SKIPPED$))"
)
_CARETS = re.compile(r"\s*+[~^][~^ ]*+\r?$")
_PACKAGE = re.compile(r" [\w-]++ v\d")  # Its name may be `errno`.
_MAY_COUNT_ERRORS = re.compile("(?i)err|fail")
_OTHER_LINES_OF_FIX = ("-" * 20, "note: ")  # The rule between two hunks, and a remark on the fix.
_SOURCE_ABOVE_FAILURE = 10  # Lines.
_FREE_TEXT = (Kind.PLAIN, Kind.PROGRESS)  # Any word of trouble counts. A test's name or a frame may well hold one.
_NOT_FAILURES = frozenset({Kind.TOTAL, Kind.FAILED, Kind.DIAGNOSTIC, Kind.EXACT})
_BULLETS = ("✓", "✔", "√", "○", "↓", "﹣")
_JOB_MARKS = ("✓ ", "X ", "* ")
_DURATION = re.compile(r"\d ?m?s[)\]]?$")


def body(line: str) -> str:
    """The line less the times and tags before it."""
    found = _PREFIX.match(line)
    return line[found.end() if found else 0 :].rstrip()


def kind_of(text: str) -> Kind:
    """The kind of a line's body, judged alone. Errors are told apart later."""
    if not text:
        return Kind.BLANK
    start = text.lstrip()[:700]
    found = _KINDS.match(start)
    if not found and ("... " in start or "> " in start or "<<<" in start):
        found = _VERDICT.search(start)
    if found and found.lastgroup:
        return Kind[found.lastgroup]
    return Kind.DIAGNOSTIC if DIAGNOSTIC.match(text) else Kind.PLAIN


def classify(lines: Sequence[str], bodies: Sequence[str], skeletons: Sequence[str]) -> list[Kind]:
    """The kind of each line, judged among its neighbours."""
    known: dict[str, Kind] = {}  # By skeleton, which spares nearly all the work on a long log.
    kinds = []
    for line, text, skeleton in zip(lines, bodies, skeletons, strict=True):
        kind = known.get(skeleton)
        if kind is None:
            kind = _kind_or_error(line, text)
            may_say_none = kind in _FREE_TEXT and "0" in line and _MAY_COUNT_ERRORS.search(skeleton)
            if not may_say_none:  # "0 errors" is no error, but the next line like it may be one.
                known[skeleton] = kind
        kinds.append(kind)
    _mark_diffs(kinds, bodies)
    for index in range(1, len(kinds)):
        _correct_pair(kinds, index, lines, bodies)
    _mark_fixes(kinds, bodies)
    _mark_far_source(kinds, lines, bodies)
    _unmark_checklists(kinds, bodies)
    return kinds


def _kind_or_error(line: str, text: str) -> Kind:
    kind = kind_of(text)
    if kind not in _NOT_FAILURES and signals.is_failure(line):
        return Kind.ERROR
    if kind not in _FREE_TEXT:
        return kind
    said = line[:4000]
    if kind is Kind.PROGRESS:
        said = _PACKAGE.sub("", said)
    return Kind.ERROR if signals.is_error(said) else kind


def _mark_diffs(kinds: list[Kind], bodies: Sequence[str]) -> None:
    in_diff = False
    for index, text in enumerate(bodies):
        in_diff = text.startswith(("@@ ", "diff --git ", "Diff in ")) or (in_diff and text[:1] in " +-\\")
        if not in_diff or text.startswith("--- FAIL"):
            continue
        if not (text.startswith(" ") and kinds[index] is Kind.PROGRESS):  # cargo indents what it says next.
            kinds[index] = Kind.EXACT


def _correct_pair(kinds: list[Kind], index: int, lines: Sequence[str], bodies: Sequence[str]) -> None:
    """Kinds that only a neighbour gives away: this line's, or that of the line above it."""
    above, text = index - 1, bodies[index]
    if index > 1 and kinds[index - 2] is Kind.DIAGNOSTIC and bodies[index - 2].endswith("━"):  # Biome's message.
        kinds[index] = Kind.ERROR if signals.is_failure(lines[index]) else Kind.SNIPPET
    if kinds[above] is Kind.ROUTINE and text.strip() == "...":  # It closes TAP's details of a test.
        kinds[index] = Kind.ROUTINE
    kind = kinds[index]
    if kinds[above] not in (Kind.PLAIN, Kind.ERROR, Kind.FRAME):
        return
    is_carets = kind is Kind.SNIPPET and _CARETS.match(text)
    if kind is Kind.SNIPPET and POINTER.match(text):
        kinds[above] = Kind.DIAGNOSTIC
    elif kinds[above] is Kind.FRAME:
        is_source = kind is Kind.PLAIN and text.startswith("    ") and bodies[above].lstrip().startswith("File ")
        if is_source or is_carets:
            kinds[index] = Kind.FRAME
    elif is_carets and not signals.is_failure(lines[above]):
        kinds[above] = Kind.SNIPPET
    elif kind is Kind.FRAME and kinds[above] is Kind.PLAIN and " +0x" in text:
        kinds[above] = Kind.FRAME  # Go gives the function a line of its own.


def _mark_fixes(kinds: list[Kind], bodies: Sequence[str]) -> None:
    """The diff under a diagnostic's "help:" is part of its snippet, though its lines could be anything elsewhere."""
    if Kind.SNIPPET not in kinds:
        return
    is_in_fix = False
    for index, text in enumerate(bodies):
        if is_in_fix and (CHANGE.match(text) or text.startswith(_OTHER_LINES_OF_FIX)):
            kinds[index] = Kind.SNIPPET
        is_in_fix = kinds[index] is Kind.SNIPPET and (is_in_fix or text.startswith("help: "))


def _mark_far_source(kinds: list[Kind], lines: Sequence[str], bodies: Sequence[str]) -> None:
    """pytest prints a function from its start down to the line that failed. The start and the last lines are enough."""
    for failing in (index for index, text in enumerate(bodies) if text.startswith(">   ")):
        start = failing
        while start and (bodies[start - 1].startswith("    ") or not bodies[start - 1]):
            start -= 1
        for index in range(start + 2, failing - _SOURCE_ABOVE_FAILURE):
            if kinds[index] in (Kind.PLAIN, Kind.ERROR) and not signals.is_failure(lines[index]):
                kinds[index] = Kind.LEAD


def _unmark_checklists(kinds: list[Kind], bodies: Sequence[str]) -> None:
    """A tick is a pass only beside a runner's totals or timings, or as a step of a job. Elsewhere it reports a deed."""
    if Kind.TOTAL in kinds or Kind.SUITE in kinds or (Kind.PASSED not in kinds and Kind.SKIPPED not in kinds):
        return
    ticked = [index for index, text in enumerate(bodies) if text.lstrip().startswith(_BULLETS)]
    timed = sum(bool(_DURATION.search(bodies[index][-12:])) for index in ticked)
    if timed > len(ticked) / 4:
        return
    is_in_job = False
    for index, text in enumerate(bodies):
        is_step = text.startswith(" ")
        if not is_step:
            is_in_job = text.startswith(_JOB_MARKS)
        is_ticked = kinds[index] in (Kind.PASSED, Kind.SKIPPED) and text.lstrip().startswith(_BULLETS)
        if is_ticked and not (is_step and is_in_job):
            kinds[index] = Kind.PLAIN
