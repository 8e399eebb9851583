"""A long `git log`: the newest commits whole, and one line for each of the rest, under its date and author."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

from infold.folders.kinds.data import summaries
from infold.folders.kinds.data.columns import Column
from infold.folders.layouts import Entry, Group, Layout, Regrouping
from infold.folders.lines import signals
from infold.folders.lines.splitting import lines_of
from infold.folders.protocol import Declined, Section

_OPENING = re.compile(r"(?m)^\ufeff?commit [0-9a-f]{7}.*+\n(?:Author|Merge):")
_COMMIT = re.compile(r"\ufeff?commit ([0-9a-f]{7,64})\b ?(.*)")
_FIELD = re.compile(r"(Author|AuthorDate|Commit|CommitDate|Date|Merge): +(.*)")
_CHANGED_FILE = re.compile(
    r" \S.{0,400}? \| ++(?:\d|Bin)|[ACDMRT]\d{0,3}\t|[\d-]++\t[\d-]++\t| (?:create|delete|rename|mode) |[\w.@/-]++$"
)
_SUMMARY = re.compile(r" (\d+) files? changed(?:, (\d+) insertions?\(\+\))?(?:, (\d+) deletions?\(-\))?$")
_DAY = re.compile(r"\w{3} (\w{3} \d\d?) [\d:]{8} (\d{4})|(\d{4}-\d\d-\d\d)(?!T)")
_WHOLE = 5  # Commits.
_FEWEST = 15  # Commits. A shorter log stays whole.
_SHORT_HASH = "{:.10}"  # git accepts ten characters in place of the whole hash.


class CommitsFolder:
    name = "commits"

    def fold(self, section: Section) -> Iterator[Layout]:
        if not _OPENING.search(section.text, 0, 600):
            raise Declined("does not start as git log does")
        if "\ndiff --git " in section.text:
            raise Declined("it has patches")
        lines = [line.rstrip() for line in lines_of(section)]
        starts = [index for index, line in enumerate(lines) if _COMMIT.match(line)]
        if not section.may_omit or len(starts) < _FEWEST * section.hint.detail:
            return

        asked = set(signals.named(lines, section.context))
        older = starts[int(_WHOLE * section.hint.detail) :]
        commits = [_read(lines, range(start, stop), asked) for start, stop in pairwise([*older, len(lines)])]
        groups = []
        for _, run in groupby(commits, key=lambda commit: commit.byline.quotes):
            alike = list(run)
            groups.append(Group(alike[0].byline, [entry for commit in alike for entry in commit.entries]))
        heading = (
            f"the other {len(commits)} commits as short hash and subject, under their date and author."
            f" Unfold for their bodies and file names{_counts_by_author(lines)}"
        )
        yield Regrouping(heading, groups, whole_lines=older[0])


def _counts_by_author(lines: list[str]) -> str:
    """A name stands once over a run of commits, so a model that counts names gets too few."""
    authors = [_name(line.partition(":")[2]) for line in lines if line.startswith("Author:")]
    if len(set(authors)) in (1, len(authors)):
        return ""
    column = Column(("author",), authors, range(len(authors)))
    return f". Of all {len(authors)}: {summaries.of_all([column], len(authors))}"


def _name(author: str) -> str:
    return author.partition(" <")[0].strip()


@dataclass
class _Commit:
    byline: Entry
    entries: list[Entry] = field(default_factory=list)


def _read(lines: list[str], commit: range, asked: set[int]) -> _Commit:
    """Its own row, and any of its lines that were asked about or are not git's own."""
    fields: dict[str, int] = {}
    subject = summary = None
    notable = []
    for index in commit[1:]:
        line = lines[index]
        if found := _FIELD.match(line):
            fields.setdefault(found[1].replace("AuthorDate", "Date"), index)
        elif _SUMMARY.match(line):
            summary = index
        elif line.startswith("    ") and subject is None:
            subject = index
        elif line and (index in asked or _stands_out(line)):
            notable.append(index)

    byline = _byline(lines, fields, commit.start)
    row = _row(lines, commit.start, subject, summary)
    entries = [row, *(Entry((lines[index],), (index,)) for index in notable)]
    return _Commit(byline, [replace(entry, sources=(*byline.sources, *entry.sources)) for entry in entries])


def _byline(lines: list[str], fields: dict[str, int], start: int) -> Entry:
    values = {name: lines[index].partition(":")[2].strip() for name, index in fields.items()}
    date = values.get("Date", "")
    day = _DAY.match(date)
    when = tuple(filter(None, day.groups())) if day else (date,)
    author = _name(values.get("Author", ""))
    form = " ".join("{}" for _ in when) + ", {}:"
    return Entry((*when, author), (start, *fields.values()), form)


def _row(lines: list[str], start: int, subject: int | None, summary: int | None) -> Entry:
    name, _, refs = lines[start].partition(" ")[2].partition(" ")
    quotes, form = [name], _SHORT_HASH
    if refs:
        quotes.append(refs)
        form += " {}"
    if subject is not None:
        quotes.append(lines[subject].strip())
        form += " {}"
    if summary is not None and (counts := _SUMMARY.match(lines[summary])):
        files, added, removed = counts.groups()
        quotes += filter(None, (files, added, removed))
        form += " ({} file" if files == "1" else " ({} files"
        form += " +{}" if added else ""
        form += " -{})" if removed else ")"
    sources = [index for index in (subject, summary) if index is not None]
    return Entry(tuple(quotes), (*sources, start), form)


def _stands_out(line: str) -> bool:
    if line.startswith("    "):
        return "BREAKING" in line or signals.is_failure(line)
    return not _CHANGED_FILE.match(line)
