"""The marked block of an instruction file. The file is the only state, and whatever the user did to it stands.

    <!-- infold:begin -->
    ## Lessons from past sessions
    - The rule, which the user may reword. <!-- ID MILLISECONDS -->
    <!-- infold:end ID ID -->

A rule's comment holds its id and when it was written. The last line lists every id written so far, so that a rule
which the user deletes stays deleted.
"""

import difflib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from infold import atomic, charsets, tokens
from infold.errors import InfoldError

COMMENT_TOKENS = 22  # What a rule's id and time add to it, in its own line and the last.

_BEGIN = "<!-- infold:begin -->"
_HEADING = "## Lessons from past sessions"
_END = re.compile(r"<!-- infold:end((?: [0-9a-f]{8})*) -->")
_RULE = re.compile(r"<!-- ([0-9a-f]{8}) (\d{1,15}) -->")
_LINE_ENDS = ("\n", "\r\n", "\r")
_FENCE = re.compile(r"[ \t]*(`{3,}(?=[^`]*$)|~{3,})(.*)", re.DOTALL)
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


@dataclass(frozen=True, slots=True)
class Applied:
    id: str
    text: str
    since: float


class Instructions:
    """An instruction file as it was when read. It need not exist."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._bytes = self._read()
        self._encoding = charsets.of(self._bytes)
        try:
            self.text = self._bytes.decode(self._encoding, "surrogateescape")
        except UnicodeError as error:
            raise InfoldError(f"cannot read {path}: {error}") from error
        self._lines = _LINE.findall(self.text)
        self._span = self._find_block()

    def applied(self) -> list[Applied]:
        if not self._span:
            return []
        start, stop = self._span
        return [rule for rule in map(_rule_in, self._lines[start:stop]) if rule]

    def written_ids(self) -> list[str]:
        """Of every rule that was ever written, whether it is still there or not."""
        if not self._span:
            return []
        last_line = self._lines[self._span[1]]
        listed = _END.findall(last_line)[0].split()
        present = [rule.id for rule in self.applied()]
        return list(dict.fromkeys(listed + present))

    def merged(
        self, rules: Iterable[tuple[str, str]], now: float, cap: int, retired: Collection[str] = ()
    ) -> tuple[str, list[str]]:
        """The text with as many new rules, given as (id, text) and best first, as fit the cap; and their ids."""
        ending = self._usual_ending()
        lines, start, stop = self._with_block(ending)
        old = lines[start:stop]
        body = [line for line in old if not _is_retired(line, retired)]
        ids = self.written_ids()
        added = []
        for id, text in rules:
            if id in ids:
                continue
            line = f"- {text} <!-- {id} {int(now * 1000)} -->{ending}"
            if tokens.count("".join([*body, line, _end([*ids, id])])) > cap:
                break
            body.append(line)
            ids.append(id)
            added.append(id)
        if body == old:
            return self.text, []
        lines[start : stop + 1] = [*body, _end(ids) + _ending_of(lines[stop])]
        return "".join(lines), added

    def _usual_ending(self) -> str:
        endings = [_ending_of(line) for line in self._lines]
        return max(_LINE_ENDS, key=endings.count)

    def _with_block(self, ending: str) -> tuple[list[str], int, int]:
        """The lines, with an empty block after them if they have none, and the indexes of its two marker lines."""
        lines = list(self._lines)
        if self._span:
            return lines, *self._span
        if self.text.strip("\ufeff"):
            if not self.text.endswith(_LINE_ENDS):
                lines.append(ending)
            lines.append(ending)  # A blank line sets the block apart.
        start = len(lines)
        lines += [_BEGIN + ending, _HEADING + ending, _end([]) + ending]
        return lines, start, len(lines) - 1

    def diff(self, text: str) -> str:
        lines = difflib.unified_diff(
            _bare_lines(self.text), _bare_lines(text), str(self.path), str(self.path), n=1, lineterm=""
        )
        return "\n".join(lines).encode(errors="replace").decode()

    def write(self, text: str) -> None:
        """All or nothing. A link, such as CLAUDE.md to AGENTS.md, stays a link."""
        if self._read() != self._bytes:
            raise InfoldError(f"{self.path} changed while the transcripts were being read. Run this again")
        if self.path.exists() and not os.access(self.path, os.W_OK):
            raise InfoldError(f"cannot write {self.path}: it is read-only")
        try:
            atomic.write(self.path, text.encode(self._encoding, "surrogateescape"), atomic.ORDINARY)
        except OSError as error:
            raise InfoldError(f"cannot write {self.path}: {error.strerror}") from error

    def _read(self) -> bytes:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise InfoldError(f"cannot read {self.path}: {error.strerror}") from error

    def _find_block(self) -> tuple[int, int] | None:
        """The indexes of the two marker lines. One that is indented, in a sentence or in a fence is only a quote."""
        lines = [line.lstrip("\ufeff").rstrip() for line in self._lines]
        marks = [at for at in _outside_fences(lines) if lines[at] == _BEGIN or _END.fullmatch(lines[at])]
        if not marks:
            return None
        if len(marks) != 2 or lines[marks[0]] != _BEGIN or lines[marks[1]] == _BEGIN:
            where = ", ".join(str(at + 1) for at in marks)
            raise InfoldError(
                f"{self.path} should have one infold:begin line and then one infold:end: see line {where}"
            )
        return marks[0], marks[1]


def _rule_in(line: str) -> Applied | None:
    comment = _RULE.search(line)
    if not comment:
        return None
    text = _RULE.sub("", line).strip().removeprefix("- ")
    return Applied(comment[1], text, since=int(comment[2]) / 1000)


def _is_retired(line: str, retired: Collection[str]) -> bool:
    rule = _rule_in(line)
    return rule is not None and rule.id in retired


def _bare_lines(text: str) -> list[str]:
    return [line.rstrip("\r\n") for line in _LINE.findall(text)]


def _ending_of(line: str) -> str:
    return line.removeprefix(line.rstrip("\r\n"))


def _end(ids: list[str]) -> str:
    return " ".join(["<!-- infold:end", *ids, "-->"])


def _outside_fences(lines: list[str]) -> Iterator[int]:
    fence, opened = "", 0
    for at, line in enumerate(lines):
        found = _FENCE.match(line)
        if not fence and found:
            fence, opened = found[1], at
        elif not fence:
            yield at
        elif found and found[1].startswith(fence) and not found[2]:
            fence = ""
    if fence:  # Never closed. Our block was added after it, and must be found again.
        yield from range(opened, len(lines))
