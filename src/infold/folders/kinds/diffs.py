"""Unified diffs. Changed lines stay exact; what goes is lock and generated files, and context far from any change."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from infold.folders.layouts import Layout, Selection, Whole
from infold.folders.lines import selection
from infold.folders.lines.splitting import lines_of
from infold.folders.protocol import Declined, Section

_OPENS = re.compile(r"(?m)^\ufeff?(?:diff -|--- .*+\n\+\+\+ |@@ -\d)")
_HUNK = re.compile(r"@@ -\d{1,9}(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? @@")
_GENERATED = re.compile(
    r"(?:\.lock|\.lockb|-lock\.(?:json|ya?ml)|\.lock\.(?:json|hcl)|\.lockfile|shrinkwrap\.json|/go\.(?:work\.)?sum"
    r"|Package\.resolved|\.min\.(?:js|css)|\.(?:js|css)\.map|\.pb\.(?:go|cc|h)|_pb2(?:_grpc)?\.pyi?|\.g\.dart"
    r"|[._]generated\.\w+)\"?\s*$"
)
_SAYS_GENERATED = re.compile(r"[+ ]\W{1,6}(?:Code generated .{0,200}DO NOT EDIT|@generated\b)")
_CONTEXT = 3  # Lines, as git shows by default.
_FAR = 12  # A shorter run of spare context is not worth a marker.


@dataclass(slots=True)
class _File:
    start: int
    path: str
    rows: list[int] = field(default_factory=list)  # The lines of its hunks, with their headers.


class DiffFolder:
    name = "diff"

    def fold(self, section: Section) -> Iterator[Layout]:
        if not _is_diff(section.text):
            raise Declined("does not start as a diff")
        if section.may_omit:
            layout = _without_spare_lines(section)
            if layout.gaps:
                yield layout
        yield Whole()


def _is_diff(text: str) -> bool:
    """A patch of a commit comes after its message, which may be long."""
    is_commit = text.startswith(("commit ", "From ", "\ufeffcommit ", "\ufeffFrom "))
    opening = _OPENS.search(text, 0, len(text) if is_commit else 3000)
    return opening is not None and (is_commit or opening.start() < 200)


def _without_spare_lines(section: Section) -> Selection:
    lines = lines_of(section)
    hidden: set[int] = set()
    generated: dict[int, str] = {}  # What each gap holds that is a generated file, by its start.
    for file in _files(lines):
        if _is_generated(file, lines, section):
            signs = [lines[index][:1] for index in file.rows]
            generated[file.start + 1] = f"this generated file's changes, +{signs.count('+')} -{signs.count('-')}"
            hidden.update(range(file.start + 1, file.rows[0]), file.rows)
        else:
            hidden.update(_spare_context(file, lines, int(_CONTEXT * section.hint.detail)))

    def describe(start: int, stop: int) -> str:
        return generated.get(start, f"{stop - start} unchanged lines")

    return selection.select(section, set(range(len(lines))) - hidden, describe, lines)


def _files(lines: list[str]) -> list[_File]:
    """A hunk's header says how long it is, so whatever follows a diff is never taken for part of it."""
    files = [_File(0, "")]
    old = new = 0
    for at, line in enumerate(lines):
        sign = line[:1]
        if (old > 0 or new > 0) and sign in " +-\\\r":
            if sign not in ("+", "\\"):
                old -= 1
            if sign not in ("-", "\\"):
                new -= 1
            files[-1].rows.append(at)
            continue
        old = new = 0
        if hunk := _HUNK.match(line):
            old, new = int(hunk[1] or 1), int(hunk[2] or 1)
            files[-1].rows.append(at)
        elif line.lstrip("\ufeff").startswith("diff -"):
            files.append(_File(at, line[-300:]))
        elif line.startswith("+++ ") and (files[-1].rows or not files[-1].path):
            files.append(_File(at, line.partition("\t")[0][-300:]))
    return [file for file in files if file.rows]


def _is_generated(file: _File, lines: list[str], section: Section) -> bool:
    """Not where the call names the file: then it is what the agent wants to see."""
    if file.rows[0] - file.start > 8 or section.hint.detail > 1:
        return False
    if not _GENERATED.search(file.path) and not any(_SAYS_GENERATED.match(lines[at]) for at in file.rows[:6]):
        return False
    name = re.split(r"[/ ]", file.path.strip('" \r'))[-1]
    return not any(name in text for text in section.context.call.strings())


def _spare_context(file: _File, lines: list[str], margin: int) -> Iterator[int]:
    if not any(lines[at].startswith(("+", "-")) for at in file.rows):
        return  # A word diff, whose changed lines carry no sign.
    for is_context, rows in groupby(file.rows, lambda index: _is_context(lines[index])):
        run = list(rows)
        if is_context and len(run) - 2 * margin >= _FAR:
            yield from run[margin : len(run) - margin]


def _is_context(line: str) -> bool:
    return line[:1] in " \r" and "[-" not in line and "{+" not in line
