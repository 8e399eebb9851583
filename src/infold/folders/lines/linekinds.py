"""What each line of a log, build or test run is. This is the one home of what runners and compilers print."""

import re
from collections.abc import Sequence
from enum import Enum

from infold.folders.lines import signals

TIME = re.compile(r"(?:(?<![\d:.])|(?<=/\d{4}:))\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?")
_STAMP = r"\[?(?:\d{4}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z]{2} [ \d]\d )?\d\d:\d\d:\d\d[.,\d]{0,10}(?:Z|[-+][\d:]{4,5})?\]?"
# What CI systems, task runners and containers put before each line: job and step, time, tag.
_PREFIX = re.compile(
    rf"\ufeff?(?:[^\t]{{1,120}}+\t[^\t]{{1,200}}+\t\ufeff?(?=\d{{4}}-))?(?:{_STAMP}(?: |$))?"
    r"(?:\[[A-Za-z][^\]]{0,60}+\](?: {1,3}\|)?(?: |$)|[A-Za-z][\w.-]{1,60}+ {1,30}+\| |#\d+ \d+\.\d+ )?"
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


_LOCATION = (
    r"(?:[A-Za-z]:)?[^\s:()]{1,300}+(?::\d+:\d+|\(\d+,\d+\)|:\[\d+,\d+\]|(?::\d+|\(\d+\))(?=: (?i:warn|error|fatal)))"
)
DIAGNOSTIC = re.compile(rf"\s{{0,40}}+(?:[ew]: (?:file://)?)?({_LOCATION}|\d+:\d+(?=  +(?:error|warning) ))[: ](.*)")
POINTER = re.compile(r"\s{0,40}+(?:-->|┌─|╭─\[) ?([^\s\]]+:\d+)")
# javac and rustc give many faults one headline, and say below it which this is.
DETAIL = re.compile(r"^ {1,4}(?:symbol|required|found|reason) {0,3}: .*|\^ expected .*")
_PYTEST = r"[^\s:]{1,300}+::.{1,500}? "
_PATTERNS = {  # Matched against a line less its prefix and indentation. The first to match wins.
    Kind.TOTAL: (
        r"test result: |Tests run: \d|Ran \d+ tests?|(?:OK|FAILED)(?: \(\w+=|$)|(?:=++ )?\d++ (?:passed|failed)\b"
        r"|(?:Tests|Test Suites|Test Files|Snapshots):? ++\d|\d++ (?:pass|fail|skip)(?:ing|ped)?\b"
        r"|\d++ tests? completed|[#ℹ] (?:tests|pass|fail|skip\w*) +\d|1\.\.\d+$|BUILD (?:SUCCESS|FAIL)"
        r"|\d++ (?:examples|tests|runs), \d"
    ),
    Kind.FAILED: (
        rf"--- FAIL: |not ok\b|(?:FAILED|ERROR) [^\s:]{{1,300}}+::|{_PYTEST}(?:FAILED|ERROR)\b|(?:FAIL|ERROR): \w+ \("
        r"|[✗✘✕✖×●] \S|\(fail\) |FAIL {1,2}\S|_{3,200}+ .{1,300} _{3}|---- .{1,300} std(?:out|err) ----|\d{1,3}\) \w"
    ),
    Kind.PASSED: (
        rf"--- PASS: |ok \d+\b(?!.{{0,300}}# (?i:skip))|PASSED \S|{_PYTEST}PASSED\b|[✓✔√] |\(pass\) "
        r"|PASS \[ *[\d.]+s\]|\[gw\d+\] \[ *\d+%\] PASSED "
    ),
    Kind.SKIPPED: rf"--- SKIP: |ok \d|{_PYTEST}SKIPPED\b|SKIPPED \S|[○↓﹣] |\((?:skip|todo)\) ",
    Kind.XFAILED: rf"{_PYTEST}XFAIL\b",
    Kind.SUITE: r"ok {1,2}\t|PASS {1,2}\S",
    Kind.START: r"=== (?:RUN|PAUSE|CONT|NAME) |# Subtest: |running \d+ tests?$",
    Kind.ROUTINE: r"\? {1,3}\t|PASS$|duration_ms: [\d.]+$|---$|(?:\S{1,300}+ )?[.sx]{1,200}+ *+\[ *\d+%\]$",
    Kind.PROGRESS: (
        r"\[ *\d+(?:%|/\d+)\] (?:Buil[dt]|Link|Compil|Generat|Scanning|Automatic|[A-Z]{2,6} +\S++$|\S*(?:cc|\+\+) -)"
        r"|go: (?:downloading|finding|extracting) |\+\+\+ [^/]|[+-] [\w.-]++==\d"
        r"|(?:Compiling|Checking|Download(?:ing|ed)|Fresh|Adding|Installing|Unpacking|Fetching) [\w@./:+-]++ [v(\d]"
        r"|Download(?:ing|ed) (?:from |http|\S+\.(?:whl|gz|metadata))|Collecting [\w.-]++(?:$|[<>=!~\[]| \()"
        r"|Requirement already satisfied: |Using cached |(?:Get|Hit):\d+ |Selecting previously |Preparing to unpack "
        r"|Setting up \S+ \(|g?make(?:\[\d+\])?: (?:Entering|Leaving|Nothing)|Making \w+ in |npm http |Progress \(\d"
        r"|(?:CC|CXX|CCLD|CXXLD|AR|LD|GEN|FC|PPFC|CPPAS)  +\S|libtool: (?:compile|link|install|relink|finish): "
        r"|checking (?:for|whether|if|how) .{1,200}\.\.\. |-- (?:Looking for|Performing Test|Detecting|Installing:)"
        r"|> Task :\S++(?: (?:UP-TO-DATE|NO-SOURCE|SKIPPED|FROM-CACHE))?$|Copying file from |copying \S+ -> "
        r"|[0-9a-f]{12}: (?:Pull|Wait|Download|Verify|Already|Extract)|Doc-tests \w+$"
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
_LISTED = 10
_FREE_TEXT = (Kind.PLAIN, Kind.PROGRESS)  # Any word of trouble counts. A test's name or a frame may well hold one.
_NOT_FAILURES = frozenset({Kind.TOTAL, Kind.FAILED, Kind.DIAGNOSTIC, Kind.EXACT})


def body(line: str) -> str:
    found = _PREFIX.match(line)
    return line[found.end() if found else 0 :].rstrip()


def kind_of(text: str) -> Kind:
    """The kind of a line's body, judged alone. Errors are told apart later."""
    if not text:
        return Kind.BLANK
    start = text.lstrip()[:700]
    if found := _KINDS.match(start) or (
        ("... " in start or "> " in start or "<<<" in start) and _VERDICT.search(start)
    ):
        return Kind[found.lastgroup or "PLAIN"]
    return Kind.DIAGNOSTIC if DIAGNOSTIC.match(text) else Kind.PLAIN


def classify(lines: Sequence[str], bodies: Sequence[str], skeletons: Sequence[str]) -> list[Kind]:
    known: dict[str, Kind] = {}
    kinds = []
    for line, text, skeleton in zip(lines, bodies, skeletons, strict=True):
        kind = known.get(skeleton)
        if kind is None:
            kind = kind_of(text)
            if kind in _FREE_TEXT:
                said = _PACKAGE.sub("", line[:4000]) if kind is Kind.PROGRESS and " v" in line else line[:4000]
                kind = Kind.ERROR if signals.is_error(said) or signals.is_failure(line) else kind
            elif kind not in _NOT_FAILURES and signals.is_failure(line):
                kind = Kind.ERROR
            if kind not in _FREE_TEXT or "0" not in line or not re.search("(?i)err|fail", skeleton):
                known[skeleton] = kind  # Otherwise it may say "0 errors", and the next one like it may not.
        kinds.append(kind)
    _correct(kinds, lines, bodies)
    _shorten_listings(kinds, lines, bodies)
    return kinds


def _correct(kinds: list[Kind], lines: Sequence[str], bodies: Sequence[str]) -> None:
    """Kinds that only a neighbour gives away."""
    in_diff = False
    for at, text in enumerate(bodies):
        in_diff = text.startswith(("@@ ", "diff --git ", "Diff in ")) or (in_diff and text[:1] in " +-\\")
        if in_diff and not text.startswith("--- FAIL") and (text[:1] != " " or kinds[at] is not Kind.PROGRESS):
            kinds[at] = Kind.EXACT
        elif at > 1 and kinds[at - 2] is Kind.DIAGNOSTIC and bodies[at - 2].endswith("━"):
            kinds[at] = Kind.ERROR if signals.is_failure(lines[at]) else Kind.SNIPPET  # Biome's message.
        if not at or kinds[at - 1] not in (Kind.PLAIN, Kind.ERROR, Kind.FRAME):
            continue
        if kinds[at] is Kind.SNIPPET and POINTER.match(text):
            kinds[at - 1] = Kind.DIAGNOSTIC
        elif kinds[at - 1] is Kind.FRAME:
            is_source = text.startswith("    ") and bodies[at - 1].lstrip().startswith("File ")
            if (is_source and kinds[at] is Kind.PLAIN) or (kinds[at] is Kind.SNIPPET and _CARETS.match(text)):
                kinds[at] = Kind.FRAME
        elif kinds[at] is Kind.SNIPPET and _CARETS.match(text) and not signals.is_failure(lines[at - 1]):
            kinds[at - 1] = Kind.SNIPPET
        elif kinds[at] is Kind.FRAME and kinds[at - 1] is Kind.PLAIN and " +0x" in text:
            kinds[at - 1] = Kind.FRAME  # Go gives the function a line of its own.


def _shorten_listings(kinds: list[Kind], lines: Sequence[str], bodies: Sequence[str]) -> None:
    """pytest prints a function from its start down to the line that failed. The start and the last lines are enough."""
    for failing in (at for at, text in enumerate(bodies) if text.startswith(">   ")):
        start = failing
        while start and (bodies[start - 1].startswith("    ") or not bodies[start - 1]):
            start -= 1
        for at in range(start + 2, failing - _LISTED):
            if kinds[at] in (Kind.PLAIN, Kind.ERROR) and not signals.is_failure(lines[at]):
                kinds[at] = Kind.LEAD
