"""Shows the XML of Checkstyle, PMD, cppcheck, Android lint and their like: each diagnostic once, with its places."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from infold.folders.kinds import paths
from infold.folders.layouts import Rewriting
from infold.folders.lines import signals
from infold.folders.protocol import Section

_FINDINGS = ("violation", "error", "issue", "warning", "problem")
_FEWEST_FINDINGS = 5
_PLACES = 12  # For each distinct diagnostic.
_RULE_ROW = re.compile(r"(?:(?P<rule>\S.*) )?×(?P<count>\d+)")
_MORE = re.compile(r" …(\d+) more$")


class _Finding(NamedTuple):
    rule: str  # With its severity.
    message: str
    file: str
    line: str


def layout(root: Element, section: Section) -> Rewriting | None:
    findings = list(_findings(root, ""))
    if len(findings) < _FEWEST_FINDINGS or not all(finding.file and finding.message for finding in findings):
        return None
    other_elements = sum(1 for element in root.iter() if element.tag not in (*_FINDINGS, "file", "location"))
    if other_elements > len(findings):
        return None

    files = list(dict.fromkeys(finding.file for finding in findings))
    folder = paths.folder_of_all(files)
    findings = [finding._replace(file=finding.file.removeprefix(folder)) for finding in findings]
    asked = {files[at].removeprefix(folder) for at in signals.matching(files, signals.asked(section.context), 3)}
    most = int(min(_PLACES * section.hint.detail, len(findings)))

    rows = []
    for rule, messages in _grouped(findings).items():
        rows.append(f"{rule} ×{sum(map(len, messages.values()))}".lstrip())
        share = max(most // len(messages), 4)
        rows += [f"  {message} at {_places(alike, share, asked)}" for message, alike in messages.items()]

    heading = f"{root.tag} report shown as text: {len(findings)} findings in {len(files)} files"
    if folder:
        heading += f" under {folder}"
    heading += ". Unfold with a query for the rest"
    return Rewriting(heading, "\n".join(rows), "rendering", lambda view: _reads_back(view, findings))


def _grouped(findings: list[_Finding]) -> dict[str, dict[str, list[_Finding]]]:
    rules: dict[str, dict[str, list[_Finding]]] = {}
    for finding in findings:
        rules.setdefault(finding.rule, {}).setdefault(finding.message, []).append(finding)
    return rules


def _by_file(findings: list[_Finding]) -> dict[str, list[str]]:
    lines: dict[str, list[str]] = {}
    for finding in findings:
        lines.setdefault(finding.file, []).append(finding.line)
    return lines


def _place(file: str, lines: list[str]) -> str:
    return f"{file}:{','.join(lines[:_PLACES])}".rstrip(":")


def _places(findings: list[_Finding], most_files: int, asked: set[str]) -> str:
    files = enumerate(_by_file(findings).items())
    shown = [(file, lines) for at, (file, lines) in files if at < most_files or file in asked]
    more = len(findings) - sum(len(lines[:_PLACES]) for _, lines in shown)
    places = " ".join(_place(file, lines) for file, lines in shown)
    return f"{places} …{more} more" if more else places


def _reads_back(view: str, findings: list[_Finding]) -> bool:
    """Each row's places must be its own, and with those that it only counts, must add up to all that there are."""
    rules = _grouped(findings)
    counts = Counter(finding.rule for finding in findings)
    unread: dict[str, list[_Finding]] = {}
    for row in view.split("\n")[1:]:
        if rule_row := _RULE_ROW.fullmatch(row):
            rule = rule_row["rule"] or ""
            if unread or counts.pop(rule, None) != int(rule_row["count"]):
                return False
            unread = rules[rule]
            continue
        message = next(iter(unread), None)
        if message is None or not _lists(row.removeprefix(f"  {message} at"), unread.pop(message)):
            return False
    return not unread and not counts


def _lists(places: str, findings: list[_Finding]) -> bool:
    more = _MORE.search(places)
    total = int(more[1]) if more else 0
    rest = _MORE.sub("", places) + " "
    for file, lines in _by_file(findings).items():
        place = " " + _place(file, lines)
        if rest.startswith(place + " "):
            rest = rest.removeprefix(place)
            total += len(lines[:_PLACES])
    return rest == " " and total == len(findings)


def _findings(element: Element, file: str) -> Iterator[_Finding]:
    if element.tag not in _FINDINGS:
        if element.tag == "file":
            file = _first(element.attrib, "name", "path")
        for child in element:
            yield from _findings(child, file)
        return
    location = element.find("location")
    known = ({} if location is None else location.attrib) | element.attrib
    priority = f"priority {known['priority']}" if "priority" in known else ""
    rule = f"{known.get('severity', priority)} {_first(known, 'rule', 'source', 'id', 'code', 'type')}".strip()
    message = " ".join((_first(known, "message", "msg", "reason") or element.text or "").split())
    yield _Finding(rule, message, _first(known, "file", "filename") or file, _first(known, "line", "beginline"))


def _first(attributes: dict[str, str], *names: str) -> str:
    return next((attributes[name] for name in names if attributes.get(name)), "")
