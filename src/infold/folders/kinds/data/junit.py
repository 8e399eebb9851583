"""Shows JUnit results as the text that a test runner would have printed: the totals, and each failure."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from infold.folders import quoting
from infold.folders.layouts import Rewriting
from infold.folders.lines import signals
from infold.folders.protocol import Section

_FAILED = ("failure", "error")
_PROBLEMS = (*_FAILED, "flakyFailure", "flakyError", "rerunFailure", "rerunError")
_PRINTED = ("system-out", "system-err")
_TRACE_LINES = 6  # From each end of a failure's text.
_NO_DETAIL = "  (no message)"
_NO_QUOTATION = re.compile(r"  …\d+ more lines|  \(no message\)")
_HOW = 'Unfold for the rest, as with query="select name, time from rows order by time desc limit 5"'


@dataclass(frozen=True, slots=True)
class _Problem:
    title: str
    parts: list[Element]  # Those that tell of it.


def layout(root: Element, section: Section) -> Rewriting | None:
    if root.tag not in ("testsuite", "testsuites"):
        return None
    problems = [*_of_tests(root), *_of_suites(root)]
    titles_by_detail: dict[str, list[str]] = {}
    for problem in problems:
        detail = "\n".join(line for part in problem.parts for line in _detail(part, section))
        titles_by_detail.setdefault(detail or _NO_DETAIL, []).append(problem.title)
    rows = [row for detail, titles in titles_by_detail.items() for row in (*titles, detail)]

    totals = Counter(map(_outcome, root.iter("testcase")))
    says = ", ".join(f"{number} {outcome}" for outcome, number in totals.items()) or "no tests"
    heading = f"JUnit XML shown as text: {says}. {_HOW}"
    return Rewriting(heading, "\n".join(rows), "rendering", lambda view: _reads_back(view, problems))


def _outcome(case: Element) -> str:
    tags = {child.tag for child in case}
    if not tags.isdisjoint(_FAILED):
        return "failed"
    if not tags.isdisjoint(_PROBLEMS):
        return "flaky"
    return "skipped" if "skipped" in tags else "passed"


def _of_tests(root: Element) -> Iterator[_Problem]:
    for case in root.iter("testcase"):
        problems = [child for child in case if child.tag in _PROBLEMS]
        if problems:
            name = ".".join(filter(None, (case.get("classname"), case.get("name"))))
            place = ":".join(filter(None, (case.get("file"), case.get("line"))))
            title = " ".join(f"{_outcome(case).upper()} {name} {place}".split())
            yield _Problem(title, problems + [child for child in case if child.tag in _PRINTED])


def _of_suites(root: Element) -> Iterator[_Problem]:
    """What a suite says outside any test, such as a crash while it was loading."""
    for suite in root.iter():
        if not suite.tag.startswith("testsuite"):
            continue
        for child in suite:
            if child.tag in _PROBLEMS or (child.tag in _PRINTED and signals.is_error(child.text or "")):
                yield _Problem(" ".join(f"{child.tag} of {suite.get('name', 'the run')}".split()), [child])


def _detail(element: Element, section: Section) -> Iterator[str]:
    """Its message, both ends of a trace, and each distinct line that tells of the failure."""
    lines = [line.rstrip() for line in "".join(element.itertext()).split("\n") if line.strip()]
    message = element.get("message", "").strip()
    if message and not any(message in line for line in lines):
        yield f"  {message}"
    ends = _TRACE_LINES * section.hint.detail if element.tag in _PROBLEMS else 0

    seen: set[str] = set()
    hidden = 0
    for at, line in enumerate(lines):
        is_near_end = min(at, len(lines) - 1 - at) < ends
        tells = signals.is_error(line) or line.startswith(("E ", ">")) or (message and message in line)
        if not is_near_end and (not tells or line in seen):
            hidden += 1
            continue
        if hidden:
            yield f"  …{hidden} more lines"
        yield f"  {line}"
        seen.add(line)
        hidden = 0
    if hidden:
        yield f"  …{hidden} more lines"


def _reads_back(view: str, problems: list[_Problem]) -> bool:
    passages: dict[str, list[str]] = {}
    for problem in problems:
        text = "\n".join(f"{part.get('message', '')}\n{''.join(part.itertext())}" for part in problem.parts)
        passages.setdefault(problem.title, []).append(text)
    rows = ["" if _NO_QUOTATION.fullmatch(row) else row for row in view.split("\n")[1:] if row]
    return quoting.is_quoted(rows, passages, required=passages)
