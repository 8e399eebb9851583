"""Shows JUnit results and lint reports as the text that their tools would have printed."""

from collections import Counter
from collections.abc import Iterator
from os.path import commonprefix
from xml.etree.ElementTree import Element

from infold import markers
from infold.folders.lines import signals
from infold.folders.protocol import Section, View

_FAILED = ("failure", "error", "flakyFailure", "flakyError", "rerunFailure", "rerunError")
_TRACE_LINES = 6  # From each end of a failure's text.
_FINDINGS = ("violation", "error", "issue", "warning", "problem")
_PLACES = 12  # For each distinct diagnostic.


def junit(root: Element, section: Section) -> View | None:
    if root.tag not in ("testsuite", "testsuites"):
        return None
    totals: Counter[str] = Counter()
    failures: dict[str, list[str]] = {}
    for case in root.iter("testcase"):
        problems = [child for child in case if child.tag in _FAILED]
        skipped = case.find("skipped") is not None
        failed = any(problem.tag in _FAILED[:2] for problem in problems)
        totals["failed" if failed else "flaky" if problems else "skipped" if skipped else "passed"] += 1
        if problems:
            name = ".".join(filter(None, (case.get("classname"), case.get("name"))))
            place = ":".join(filter(None, (case.get("file"), case.get("line"))))
            printed = [child for child in case if child.tag in ("system-out", "system-err")]
            detail = "\n".join(line for part in problems + printed for line in _detail(part, section))
            failures.setdefault(detail, []).append(f"{'FAILED' if failed else 'FLAKY'} {name} {place}".rstrip())
    lines = [line for detail, names in failures.items() for line in (*names, detail)]
    for suite in (element for element in root.iter() if element.tag.startswith("testsuite")):
        for child in suite:  # What a suite says outside any test, such as a crash while it was loading.
            if child.tag in _FAILED or (child.tag.startswith("system-") and signals.is_error(child.text or "")):
                lines += [f"{child.tag} of {suite.get('name', 'the run')}", *_detail(child, section)]
    says = ", ".join(f"{number} {outcome}" for outcome, number in totals.items()) or "no tests"
    heading = markers.marker(section.id, f"JUnit XML shown as text: {says}. Unfold for passing tests and times")
    return View("\n".join([heading, *lines]), "rendering")


def _detail(element: Element, section: Section) -> Iterator[str]:
    lines = [line.rstrip() for line in "".join(element.itertext()).split("\n") if line.strip()]
    message = element.get("message", "").strip()
    if message and not any(message in line for line in lines):
        yield f"  {message}"
    ends = _TRACE_LINES * section.hint.detail * (element.tag in _FAILED)
    seen: set[str] = set()
    hidden = 0
    for at, line in enumerate(lines):
        telling = signals.is_error(line) or line.startswith(("E ", ">")) or (message and message in line)
        if min(at, len(lines) - 1 - at) < ends or (telling and line not in seen):
            yield from [f"  …{hidden} more lines"] * bool(hidden) + [f"  {line}"]
            seen.add(line)
            hidden = 0
        else:
            hidden += 1
    yield from [f"  …{hidden} more lines"] * bool(hidden)


def lint(root: Element, section: Section) -> View | None:
    """Checkstyle, PMD, cppcheck, Android lint and their like: each distinct diagnostic once, with its places."""
    findings = list(_findings(root, ""))
    if len(findings) < 5 or not all(file and message for _, message, file, _ in findings):
        return None
    if sum(element.tag not in (*_FINDINGS, "file", "location") for element in root.iter()) > len(findings):
        return None
    files = list(dict.fromkeys(file for _, _, file, _ in findings))
    shared = commonprefix(files)  # noqa: RUF071 (The paths may be another system's.)
    shared = shared[: max(shared.rfind("/"), shared.rfind("\\")) + 1]
    rules: dict[str, dict[str, list[tuple[str, str]]]] = {}
    for rule, message, file, line in findings:
        rules.setdefault(rule, {}).setdefault(message, []).append((file[len(shared) :], line))
    says = f"{root.tag} report shown as text: {len(findings)} findings in {len(files)} files"
    lines = [
        markers.marker(section.id, says + f" under {shared}" * bool(shared) + ". Unfold with a query for the rest")
    ]
    most = int(min(_PLACES * section.hint.detail, len(findings)))
    terms = signals.asked(section.context)
    asked = {files[at][len(shared) :] for at in signals.matching(files, terms, 3)}
    for rule, messages in rules.items():
        lines.append(f"{rule} ×{sum(map(len, messages.values()))}".lstrip())
        share = max(most // len(messages), 4)
        lines += [f"  {message} {_places(places, share, asked)}" for message, places in messages.items()]
    return View("\n".join(lines), "rendering")


def _places(places: list[tuple[str, str]], most: int, asked: set[str]) -> str:
    by_file: dict[str, list[str]] = {}
    for file, line in places:
        by_file.setdefault(file, []).append(line)
    shown = [(file, lines[:_PLACES]) for at, (file, lines) in enumerate(by_file.items()) if at < most or file in asked]
    more = len(places) - sum(len(lines) for _, lines in shown)
    return (
        "at "
        + " ".join(f"{file}:{','.join(lines)}".rstrip(":") for file, lines in shown)
        + f" …{more} more" * bool(more)
    )


def _findings(element: Element, file: str) -> Iterator[tuple[str, str, str, str]]:
    """The rule with its severity, the message, the file and the line."""
    if element.tag not in _FINDINGS:
        file = _first(element.attrib, "name", "path") if element.tag == "file" else file
        for child in element:
            yield from _findings(child, file)
        return
    location = element.find("location")
    known = ({} if location is None else location.attrib) | element.attrib
    priority = f"priority {known['priority']}" if "priority" in known else ""
    rule = f"{known.get('severity', priority)} {_first(known, 'rule', 'source', 'id', 'code', 'type')}".strip()
    message = " ".join((_first(known, "message", "msg", "reason") or element.text or "").split())
    yield rule, message, _first(known, "file", "filename") or file, _first(known, "line", "beginline")


def _first(attributes: dict[str, str], *names: str) -> str:
    return next((attributes[name] for name in names if attributes.get(name)), "")
