"""A long `git log`: the newest commits whole, and one line for each of the rest."""

import re
from collections.abc import Iterator
from itertools import pairwise

from infold import markers
from infold.folders.lines import selection, signals
from infold.folders.protocol import Declined, Section, View

_COMMIT = re.compile(r"\ufeff?commit ([0-9a-f]{7,64})\b(.*)")
_FIELD = re.compile(r"(Author|AuthorDate|Commit|CommitDate|Date|Merge): +(.*)")
_CHANGED = re.compile(
    r" \S.{0,400}? \| ++(?:\d|Bin)|[ACDMRT]\d{0,3}\t|[\d-]++\t[\d-]++\t| (?:create|delete|rename|mode) |[\w.@/-]++$"
)
_SUMMARY = re.compile(r" (\d+) files? changed(?:, (\d+) insertions?\(\+\))?(?:, (\d+) deletions?\(-\))?$")
_DATE = re.compile(r"\w{3} (\w{3} \d\d?) [\d:]{8} (\d{4})|(\d{4}-\d\d-\d\d)")
_WHOLE = 5
_FEWEST = 15
_HASH = 10  # Characters, which git takes for the whole.


class CommitsFolder:
    name = "commits"

    def fold(self, section: Section) -> Iterator[View]:
        if not re.search(r"(?m)^\ufeff?commit [0-9a-f]{7}.*+\n(?:Author|Merge):", section.text[:600]):
            raise Declined("does not start as git log does")
        if "\ndiff --git " in section.text:
            raise Declined("it has patches")
        lines = selection.lines_of(section)
        starts = [at for at, line in enumerate(lines) if _COMMIT.match(line)]
        if not section.may_omit or len(starts) < _FEWEST * section.hint.detail:
            return
        wanted = set(signals.matching(lines, signals.asked(section.context), 6))
        spans = list(pairwise([*starts, len(lines)]))[int(_WHOLE * section.hint.detail) :]
        says = (
            f"the other {len(spans)} commits as short hash, subject, and files and lines changed, under their date and"
            " author; unfold with a hash or file name as query for more"
        )
        shown = [*lines[: spans[0][0]], markers.marker(section.id, says)]
        heading = ""
        for start, stop in spans:
            by, *rest = _brief([line.rstrip() for line in lines[start:stop]], {at - start for at in wanted})
            shown += [by, *rest] if by != heading else rest
            heading = by
        yield View(selection.join(shown, section.text), "rendering")


def _brief(lines: list[str], wanted: set[int]) -> list[str]:
    """Who and when, the commit's line, and any of its lines that were asked about or are not git's own."""
    fields: dict[str, str] = {}
    subject = changed = ""
    extra = []
    for at, line in enumerate(lines[1:], 1):
        if field := _FIELD.match(line):
            fields.setdefault(field[1].replace("AuthorDate", "Date"), field[2])
        elif summary := _SUMMARY.match(line):
            changed = f" ({summary[1]} file{'s' * (summary[1] != '1')} +{summary[2] or 0} -{summary[3] or 0})"
        elif line.startswith("    ") and not subject:
            subject = line.strip()
        elif line and (at in wanted or _stands_out(line)):
            extra.append(line)
    date = _DATE.match(fields.get("Date", ""))
    when = " ".join(filter(None, date.groups())) if date else fields.get("Date", "")
    name, _, refs = lines[0].partition(" ")[2].partition(" ")
    title = " ".join(filter(None, [name[:_HASH], refs, subject]))
    return [f"{when}, {fields.get('Author', '').partition(' <')[0]}:", title + changed, *extra]


def _stands_out(line: str) -> bool:
    if line.startswith("    "):
        return "BREAKING" in line or signals.is_failure(line)
    return not _CHANGED.match(line)
