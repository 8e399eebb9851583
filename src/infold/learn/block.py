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
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from infold import charsets, tokens
from infold.errors import InfoldError

COMMENT_TOKENS = 22  # What a rule's id and time add to it, in its own line and the last.

_BEGIN = "<!-- infold:begin -->"
_HEADING = "## Lessons from past sessions"
_END = re.compile(r"<!-- infold:end((?: [0-9a-f]{8})*) -->")
_RULE = re.compile(r"<!-- ([0-9a-f]{8}) (\d{1,15}) -->")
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
        lines = self._lines[slice(*self._span)] if self._span else []
        return [
            Applied(found[1], _RULE.sub("", line).strip().removeprefix("- "), int(found[2]) / 1000)
            for line in lines
            if (found := _RULE.search(line))
        ]

    def written_ids(self) -> list[str]:
        end = _END.search(self._lines[self._span[1]]) if self._span else None
        return list(dict.fromkeys([*(end[1].split() if end else ()), *(rule.id for rule in self.applied())]))

    def merged(
        self, rules: Iterable[tuple[str, str]], now: float, cap: int, retired: Collection[str] = ()
    ) -> tuple[str, list[str]]:
        """The text with as many new rules, given as (id, text) and best first, as fit the cap; and their ids."""
        ending = max(("\n", "\r\n", "\r"), key=[line[len(line.rstrip("\r\n")) :] for line in self._lines].count)
        if self._span:
            start, stop = self._span
            before, old, after = self._lines[:start], self._lines[start:stop], self._lines[stop:]
            close = after.pop(0)
        else:
            before, old, after, close = [*self._lines], [_BEGIN + ending, _HEADING + ending], [], ending
            if self.text.strip("\ufeff"):
                before.append(ending * (1 if self.text.endswith(("\n", "\r")) else 2))
        body = [line for line in old if not ((found := _RULE.search(line)) and found[1] in retired)]
        ids, added = self.written_ids(), []
        for id, text in (rule for rule in rules if rule[0] not in ids):
            line = f"- {text} <!-- {id} {int(now * 1000)} -->{ending}"
            if tokens.count("".join([*body, line, _end([*ids, id])])) > cap:
                break
            body.append(line)
            ids.append(id)
            added.append(id)
        if body == old:
            return self.text, []
        return "".join([*before, *body, _end(ids) + close[len(close.rstrip("\r\n")) :], *after]), added

    def diff(self, text: str) -> str:
        old, new = ([line.rstrip("\r\n") for line in _LINE.findall(version)] for version in (self.text, text))
        lines = difflib.unified_diff(old, new, str(self.path), str(self.path), n=1, lineterm="")
        return "\n".join(lines).encode(errors="replace").decode()

    def write(self, text: str) -> None:
        """All or nothing. A link, such as CLAUDE.md to AGENTS.md, stays a link."""
        real = Path(os.path.realpath(self.path))
        try:
            real.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=real.parent, prefix=".infold-") as folder:
                draft = Path(folder, real.name)
                with draft.open("wb") as file:
                    file.write(text.encode(self._encoding, "surrogateescape"))
                    file.flush()
                    os.fsync(file.fileno())
                if real.exists():
                    if not os.access(real, os.W_OK):
                        raise InfoldError(f"cannot write {self.path}: it is read-only")
                    shutil.copymode(real, draft)
                if self._read() != self._bytes:
                    raise InfoldError(f"{self.path} changed while the transcripts were being read. Run this again")
                draft.replace(real)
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
